"""The pipeline and `fit` are two front ends of one library."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairpipe.fitting.commands import fit_file
from fairpipe.fitting.request import FitRequest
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


def test_own_and_fit_see_the_same_rows_splits_and_groups(tmp_path):
    rows = np.arange(400)
    frame = pd.DataFrame({"t": [f"text {row // 2}" for row in rows], "y": rows // 2 % 2})
    frame.loc[1::2, "t"] = " " + frame.t[1::2].str.upper()  # each text has a twin
    frame["g"] = np.array(["a", "b", "b", "a", None])[rows // 4 % 5]
    frame.to_csv(file := tmp_path / "rows.csv", index=False)

    shared = {"text": "t", "label": "y", "seed": 5}
    params = small_params()
    corpus = shared | {"file": str(file), "group": "g", "dev_share": 0.2, "test_share": 0.2}
    params["own"] = {"mine": {"corpus": corpus}}
    own = pipeline_in(tmp_path, params | {"only": ["mine"]}).corpora["mine"].rows
    options = {"encoder": "hashing", "method": "vanilla", "out": tmp_path / "model"}
    fitted = fit_file(FitRequest(file=file, groups=("g",), **shared, **options)).dataset

    assert (own.texts, own.group_names) == (fitted.texts, fitted.group_names)
    for column in ("labels", "groups", "splits"):
        assert getattr(own, column).tolist() == getattr(fitted, column).tolist()
    assert (len(own), (own.groups < 0).sum(), (own.splits == "test").sum()) == (400, 80, 80)
    twins = pd.Series(own.splits).groupby([text.strip().lower() for text in own.texts])
    assert (twins.nunique() == 1).all()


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
