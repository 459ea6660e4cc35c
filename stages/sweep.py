from fairpipe.experiment.train import sweep
from stages import run

if __name__ == "__main__":
    run(sweep)
