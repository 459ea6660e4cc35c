from fairpipe.experiment.prepare import filter_corpus
from stages import run

if __name__ == "__main__":
    run(filter_corpus)
