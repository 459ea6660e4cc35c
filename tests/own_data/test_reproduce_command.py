import sys
from pathlib import Path
from types import SimpleNamespace


def test_options_reach_the_experiment(fairpipe, monkeypatch):
    calls = []
    experiment = SimpleNamespace(reproduce=lambda **options: calls.append(options))
    monkeypatch.setitem(sys.modules, "fairpipe.experiment.reproduce", experiment)
    assert fairpipe("reproduce --profile sample --params p.yaml --paper wang --out o").status == 0
    assert calls == [
        {"out": Path("o"), "profile": "sample", "params_file": Path("p.yaml"), "paper": "wang"}
    ]
