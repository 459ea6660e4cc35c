from fairpipe.experiment.prepare import split
from stages import run

if __name__ == "__main__":
    run(split)
