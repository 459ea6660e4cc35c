from fairpipe.experiment.train import finetune
from stages import run

if __name__ == "__main__":
    run(finetune)
