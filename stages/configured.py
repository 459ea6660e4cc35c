from fairpipe.experiment.train import configured
from stages import run

if __name__ == "__main__":
    run(configured)
