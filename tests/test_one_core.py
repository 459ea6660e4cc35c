"""The pipeline and `fit` are two front ends of one library."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairpipe import FairClassifier
from fairpipe.cli import main
from fairpipe.experiment.row_scores import write_row_scores
from tests.experiment.small import ROOT, pipeline_in, small_params, write_params
from tests.own_data.generated import biased_rows, frame_of

OUTSIDE_PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "tiny-methods"
version = "1"

[project.entry-points."fairpipe.methods"]
tilted = "tiny_methods:Tilted"
broken = "tiny_methods:Absent"
"""
OUTSIDE_METHOD = """
from fairpipe.methods.base import StackedMethod
from fairpipe.training.layers import Heads, cross_entropy
from fairpipe.training.stack import Batch


class Tilted(StackedMethod):
    name = "tilted"
    default_grid = {"tilt": [2.0]}
    tilt: float = 0.0

    def loss(self, heads: Heads, batch: Batch):
        logits = self.logits(heads, batch.inputs)
        logits[:, 1] += heads["tilt"][:, None] * (2 * batch.groups - 1)
        return cross_entropy(logits, batch.labels).mean(dim=1)
"""


@pytest.mark.filterwarnings("ignore:.*copies")
@pytest.mark.parametrize("method", ["auto", "balanced"])
def test_the_command_the_estimator_and_the_pipeline_predict_alike(tmp_path, monkeypatch, method):
    """From rows with categories, weights and copies."""
    monkeypatch.chdir(tmp_path)
    frame = frame_of(*biased_rows(1000)).drop(columns="id")
    frame = frame.assign(kind=np.resize([*"uvw"], 1000), w=1 + frame.index % 4)
    (frame := pd.concat([frame, frame[:40]], ignore_index=True)).to_csv("a.csv", index=False)

    fit = "fit a.csv --label label --group group --features x*,kind --weight w --out model"
    main([*fit.split(), f"--method={method}"])
    main(["predict", "model", "a.csv", "--out=p.csv"])
    assert json.loads(Path("model/card.json").read_text())["outcome"] == "replaced"
    by_command, is_test = (
        pd.read_csv("p.csv").prediction,
        pd.read_csv("model/splits.csv").split == "test",
    )

    seen, X = frame[~is_test], frame.drop(columns=["label", "group", "w"])
    model = FairClassifier(method=method)
    model.fit(X[~is_test], seen.label, sensitive_features=seen.group, sample_weight=seen.w / 4096)
    assert model.predict(X).tolist() == by_command.tolist()

    params = small_params(["mine", method])
    params["profiles"]["demo"]["grids"] = {"vanilla": {}, method: {}}
    corpus = {"file": "a.csv", "label": "label", "group": "group", "features": ["x*", "kind"]}
    params["own"] = {"mine": {"corpus": corpus | {"weight": "w", "dev_share": 0.2, "seed": 0}}}
    (pipeline := pipeline_in(tmp_path, params)).train("repeat", [0])
    write_row_scores(next(tmp_path.glob("data/**/*.npz")), Path("rows.parquet"), [method])
    [chosen] = pipeline.records.read().query(f"fit_choice and method == '{method}'").config
    rows = pd.read_parquet("rows.parquet").query("split == 'test'")
    rows = rows[rows.config.map(json.loads) == chosen]
    expected = by_command[pipeline.corpora["mine"].rows.file.splits == "test"]
    assert len(expected) > 150
    assert rows.prediction.tolist() == expected.tolist()


@pytest.mark.slow
def test_a_method_from_another_package_trains_in_the_pipeline_and_in_fit(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "pyproject.toml").write_text(OUTSIDE_PROJECT)
    (project / "tiny_methods.py").write_text(OUTSIDE_METHOD)
    site = tmp_path / "site"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(site)])}

    def python(*arguments):
        command = [sys.executable, "-m", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    python("pip", "install", "--no-index", "--no-build-isolation", "--target", site, project)

    params = small_params()
    params["profiles"]["demo"]["grids"] = {"vanilla": {}, "tilted": {"tilt": [0, 1.5]}}
    reproduce = (
        "fairpipe",
        "reproduce",
        "--params",
        write_params(tmp_path, params),
        "--out",
        "out",
    )
    assert "broken = tiny_methods:Absent is unusable" in python(*reproduce).stderr

    def read_results():
        return pd.read_csv(tmp_path / "out/reports/demo/results.csv", index_col=[0, 1])

    results = read_results()
    gaps = results.gap_rms["stereo-0.8"]
    assert gaps["tilted"] < gaps["vanilla"] / 2

    frame_of(*biased_rows(1500)).to_csv(tmp_path / "a.csv", index=False)
    fit = "fairpipe fit a.csv --label label --group group --features x* --out model --method tilted"
    assert "Chosen: the tilted (tilt=2.0) model" in python(*fit.split()).stdout

    source = Path(site, "tiny_methods.py")
    source.write_text(source.read_text().replace("2 * batch.groups", "3 * batch.groups"))
    python(*reproduce)
    assert not results.equals(read_results())
