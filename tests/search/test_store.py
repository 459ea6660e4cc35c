import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import fairpipe
from fairpipe.methods import all_methods
from fairpipe.methods.ldam import LdamClassWeighted
from fairpipe.search import cache_keys
from fairpipe.search.runs import Run
from fairpipe.search.store import RunStore
from fairpipe.storage import cache_folder

STORE = RunStore()


def run_with(seed):
    predictions = {"dev": np.array([0, 1, seed], dtype=np.uint8)}
    scores = {"dev": np.full((3, 2), seed / 4, np.float16)}
    return Run("vanilla", {"rho": 0.1}, seed, "ok", 3, predictions, {"history": [0.5]}, scores)


def test_runs_come_back_as_they_were_stored():
    STORE.save("key", [run_with(1), run_with(2)])
    first, second = STORE.load("key")
    assert (first.config, first.details, second.seed) == ({"rho": 0.1}, {"history": [0.5]}, 2)
    assert second.predictions["dev"].tolist() == [0, 1, 2]
    assert second.scores["dev"].tolist() == [[0.5, 0.5]] * 3
    assert STORE.load("another key") == []


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_truncated_block_is_dropped_with_a_message_and_the_others_stay(kept, capsys):
    STORE.save("key", [run_with(1)])
    (damaged,) = cache_folder("runs", "key").iterdir()
    STORE.save("key", [run_with(2)])
    damaged.write_bytes(damaged.read_bytes()[: int(kept * damaged.stat().st_size)])
    assert [run.seed for run in STORE.load("key")] == [2]
    assert "is damaged" in capsys.readouterr().err


@pytest.mark.parametrize("version", [1, 2])
def test_every_format_still_opens(version):
    (folder := cache_folder("runs", "key")).mkdir(parents=True)
    shutil.copy(Path(__file__).with_name(f"runs_format_{version}.npz"), folder)
    (run,) = STORE.load("key")
    assert (run.method, run.config, run.seed, run.epoch) == ("vanilla", {"rho": 0.1}, 7, 3)
    assert run.predictions["dev"].tolist() == [0, 1, 7]
    scores = {split: values.tolist() for split, values in run.scores.items()}
    assert scores == ({} if version == 1 else {"dev": [[1.75, 1.75]] * 3})


def key_now():
    return cache_keys.code_key.__wrapped__(LdamClassWeighted)


def test_a_run_is_keyed_on_the_versions_of_the_solvers(monkeypatch):
    before, version = key_now(), cache_keys.version
    monkeypatch.setattr(
        cache_keys, "version", lambda name: "0" if name == "scipy" else version(name)
    )
    assert key_now() != before


@pytest.mark.parametrize(
    ("file", "retrains"),
    [
        ("methods/ldam.py", True),
        ("methods/reweighting.py", True),  # a base class
        ("methods/class_weights.py", True),
        ("training/layers.py", True),
        ("evaluation/metrics.py", True),
        ("search/runner.py", True),
        ("methods/adv.py", False),
        ("methods/auto/method.py", False),
    ],
)
def test_a_run_is_keyed_on_the_code_that_decides_it(file, retrains, monkeypatch):
    before, read, changed = key_now(), Path.read_bytes, Path(fairpipe.__file__).parent / file
    assert changed.exists()
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path == changed))
    assert (key_now() != before) == retrains


def test_the_key_covers_what_a_built_in_methods_own_code_imports():
    plumbing = r"errors|hardware|progress|schema|storage"
    for method in all_methods().values():
        files = cache_keys.code_files(method)
        own = Path(sys.modules[method.__module__].__file__)
        for file in own.parent.glob("*.py") if own.parent.name != "methods" else [own]:
            for module in re.findall(r"from fairpipe\.([\w.]+) import", file.read_text("utf-8")):
                path = Path(fairpipe.__file__).parent / f"{module.replace('.', '/')}.py"
                path = path if path.exists() else path.with_suffix("") / "__init__.py"
                assert path in files or re.fullmatch(plumbing, module), (method.name, module)
