"""The commands that a researcher runs, in a copy of the checkout whose path has a space."""

import csv
import json
import re
import shutil
import sys

import pytest
import yaml

from tests.experiment.small import ROOT, command, copy_checkout, small_params, write_params

pytestmark = pytest.mark.slow


@pytest.fixture
def checkout(tmp_path):
    (folder := tmp_path / "my checkout").mkdir()
    return copy_checkout(folder, small_params())


def stages_run(done):
    return {name.split("@")[0] for name in re.findall(r"Running stage '(.+)'", done.stdout)}


def results(folder):
    with (folder / "reports/demo/results.csv").open(encoding="utf-8") as file:
        return {(row["setting"], row["method"]): row for row in csv.DictReader(file)}


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def commit(folder):
    command(folder, "git", "add", "--all")
    command(folder, "git", "commit", "--quiet", "--message", "Run")


def test_dvc_reruns_exactly_what_a_change_affects(checkout):
    pytest.importorskip("dvc")
    shutil.copytree(ROOT / "examples", checkout / "examples")
    page = (ROOT / "docs/pipeline.md").read_text(encoding="utf-8")
    params = small_params() | yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", page)[1])
    params["only"] += ["tweets", "stereo_80", "ldam_reg"]
    params["profiles"]["demo"]["seeds"] = [0]
    write_params(checkout, params)
    command(checkout, "git", "init", "--quiet")
    command(checkout, "git", "config", "user.name", "Test")
    command(checkout, "git", "config", "user.email", "test@example.org")
    assert stages_run(command(checkout, "dvc", "repro")) == {"own", "train", "page", "results"}

    # Another profile's committed reports, which an experiment must leave alone.
    shutil.copytree(checkout / "reports/demo", checkout / "reports/sample")
    lock = yaml.safe_load((checkout / "dvc.lock").read_text())
    lock["stages"] |= yaml.safe_load(yaml.safe_dump(lock["stages"]).replace("demo", "sample"))
    (checkout / "dvc.lock").write_text(yaml.safe_dump(lock, sort_keys=False))
    commit(checkout)

    # A clone makes the same pages from the records alone, with no torch.
    clone = checkout.with_name("clone")
    command(checkout, "git", "clone", "--quiet", ".", clone)
    (clone / "torch.py").write_text("raise ImportError")
    command(clone, sys.executable, "-m", "stages", "report")
    assert files(clone / "reports/demo") == files(checkout / "reports/demo")

    before = results(checkout)
    done = command(checkout, "dvc", "exp", "run", "--name", "weak", "-S", "loss.rho=0.1")
    assert stages_run(done) == {"own", "results"}
    after = results(checkout)
    moved = {method for (setting, method), row in after.items() if row != before[setting, method]}
    assert moved == {"configured"}
    assert {setting for setting, _ in after} == {"my-bios", "stereo-0.8"}
    scores = ["results.csv", "metrics.json", "frontiers.csv", "learning_curves.csv"]
    rewritten = {f"reports/demo/{name}" for name in [*scores, "records/configured-0.parquet"]}
    changed = command(checkout, "git", "diff", "--name-only", "HEAD").stdout.split()
    assert set(changed) == {"params.yaml", "dvc.lock", *rewritten}
    assert json.loads(command(checkout, "dvc", "metrics", "diff", "--json").stdout)
    plots = json.loads(command(checkout, "dvc", "plots", "diff", "--json").stdout)
    assert (len(plots["data"]), plots.get("errors")) == (2, None)


def test_a_method_added_as_the_docs_say_joins_the_comparison(checkout):
    page = (ROOT / "docs/adding-a-method.md").read_text(encoding="utf-8")
    source, line, report = re.findall(r"```(?:python|yaml)\n(.*?)```", page, re.DOTALL)
    (checkout / "fairpipe/methods/smoothed.py").write_text(source, encoding="utf-8")
    params = small_params(["tweets", "stereo_80"])
    params["profiles"]["demo"]["grids"] |= yaml.safe_load(line)
    write_params(checkout, params | yaml.safe_load(report))
    command(checkout, sys.executable, "-m", "fairpipe", "reproduce", "--out", ".")
    assert ("stereo-0.8", "smoothed") in results(checkout)
    assert "smoothed" in (checkout / "reports/demo/compare/tables/compare.tex").read_text("utf-8")


def test_dvc_is_told_of_a_change_in_vectors_or_a_local_encoder(checkout):
    (checkout / "encoder").mkdir()
    corpus = {"file": "rows.csv", "vectors": "rows.npy"}
    write_params(checkout, {"own": {"mine": {"corpus": corpus, "encoder": {"model": "encoder"}}}})
    seen = set()
    for name in "rows.csv", "rows.npy", "encoder/config.json":
        (checkout / name).write_text(name)
        command(checkout, sys.executable, "-m", "stages", "track", "mine")
        seen.add((checkout / "data/own/mine.json").read_text())
    assert len(seen) == 3
