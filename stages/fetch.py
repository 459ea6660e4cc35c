from fairpipe.experiment.prepare import fetch_everything
from stages import run

if __name__ == "__main__":
    run(fetch_everything)
