from fairpipe.experiment.report import section
from stages import run

if __name__ == "__main__":
    run(section)
