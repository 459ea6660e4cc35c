from fairpipe.experiment.reproduce import run_dataset
from stages import run

if __name__ == "__main__":
    run(run_dataset)
