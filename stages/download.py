from fairpipe.experiment.prepare import download
from stages import run

if __name__ == "__main__":
    run(download)
