import shutil
from pathlib import Path

import numpy as np
import pytest

import fairpipe
from fairpipe.evaluation.records import Run
from fairpipe.training import store
from fairpipe.training.store import RunStore, source_digest


def run_with(seed):
    predictions = {"dev": np.array([0, 1, seed], dtype=np.uint8)}
    return Run("vanilla", {"rho": 0.1}, seed, "ok", 3, predictions, {"history": [0.5]})


def test_runs_come_back_as_they_were_stored():
    RunStore("key").add([run_with(1), run_with(2)])
    first, second = RunStore("key").runs()
    assert (first.config, first.details, second.seed) == ({"rho": 0.1}, {"history": [0.5]}, 2)
    assert second.predictions["dev"].tolist() == [0, 1, 2]
    assert RunStore("another key").runs() == []


@pytest.mark.parametrize("kept", [0, 0.1, 0.5, 0.99])
def test_a_truncated_block_is_dropped_with_a_message_and_the_others_stay(kept, capsys):
    runs = RunStore("key")
    runs.add([run_with(1)])
    (damaged,) = runs.folder.iterdir()
    runs.add([run_with(2)])
    damaged.write_bytes(damaged.read_bytes()[: int(kept * damaged.stat().st_size)])
    assert [run.seed for run in runs.runs()] == [2]
    assert "is damaged" in capsys.readouterr().err


def test_the_first_format_still_opens():
    runs = RunStore("key")
    runs.folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("runs_format_1.npz"), runs.folder)
    (run,) = runs.runs()
    assert (run.method, run.config, run.seed, run.epoch) == ("vanilla", {"rho": 0.1}, 7, 3)
    assert run.predictions["dev"].tolist() == [0, 1, 7]


@pytest.mark.parametrize(
    ("file", "added", "retrains"),
    [
        ("methods/ldam.py", "LIMIT = 1", True),
        ("methods/counts.py", "LIMIT = 1", True),
        ("training/layers.py", "LIMIT = 1", True),
        ("evaluation/metrics.py", "LIMIT = 1", True),
        ("methods/ldam.py", "# a comment", False),
        ("methods/adv.py", "LIMIT = 1", False),
        ("reporting/build.py", "LIMIT = 1", False),
    ],
)
def test_a_run_is_keyed_on_the_code_that_decides_it(file, added, retrains, tmp_path, monkeypatch):
    before = source_digest("fairpipe.methods.ldam")
    package = shutil.copytree(Path(fairpipe.__file__).parent, tmp_path / "fairpipe")
    with (package / file).open("a") as source:
        source.write(added)
    monkeypatch.setattr(store, "_ROOT", tmp_path)
    monkeypatch.setattr(store, "_parsed", store._parsed.__wrapped__)
    assert (source_digest("fairpipe.methods.ldam") != before) == retrains
