from fairpipe.experiment.prepare import encode
from stages import run

if __name__ == "__main__":
    run(encode)
