from fairpipe.experiment.plan import validate
from stages import run

if __name__ == "__main__":
    run(validate)
