from fairpipe.experiment.report import summary
from stages import run

if __name__ == "__main__":
    run(summary)
