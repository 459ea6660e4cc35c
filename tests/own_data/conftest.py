import json
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from fairpipe.cli import main


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    def refused(self, *phrases):
        """Exit status 2, with one message that holds the phrases."""
        assert (self.status, self.out, self.err.count("fairpipe: error:")) == (2, "", 1)
        for phrase in phrases:
            assert phrase in self.err


@pytest.fixture
def fairpipe(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        status = 0
        try:
            main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture
def quick_training(monkeypatch):
    """For tests of what surrounds the training."""
    from fairpipe.training.problem import TrainingParams

    quick = TrainingParams(hidden=8, epochs=3, batch_size=64, learning_rate=0.05)
    monkeypatch.setattr("fairpipe.fitting.plan.default_training", lambda rows: quick)
    monkeypatch.setattr("fairpipe.pages.charts.chart", lambda *_: SimpleNamespace(png=b""))
    monkeypatch.setattr("fairpipe.methods.auto.cross_fit.FOLDS", 3)
    monkeypatch.setattr("fairpipe.methods.auto.rule_search._STEPS", 40)
    monkeypatch.setattr("fairpipe.methods.auto.fit_learners._MAX_EPOCHS", 2)
    monkeypatch.setattr("fairpipe.methods.auto.trees._MIN_ROWS", 10**9)
