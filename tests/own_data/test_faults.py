"""Kills, a full disk and damaged models: nothing half-written is ever taken for finished."""

import multiprocessing
import os
import pkgutil
import resource
import shutil
import signal
from pathlib import Path

import pytest

from fairpipe.search import runner
from fairpipe.storage import cache_folder
from tests.own_data.generated import biased_rows, frame_of

FIT = "fit a.csv --label label --group group --features x* --out model --method auto_logit"
PREDICT = "predict model a.csv --out p.csv"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def model(fairpipe, quick_training):
    frame_of(*biased_rows(300)).to_csv("a.csv", index=False)
    assert fairpipe(FIT).status == 0
    return contents("model")


def kill_fit(fairpipe, monkeypatch, command, target, calls):
    def doomed_fit():
        original, counted = pkgutil.resolve_name(target), []

        def killing(*arguments):
            counted.append(arguments)
            if len(counted) == calls:
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*arguments)

        monkeypatch.setattr(target, killing)
        fairpipe(command)

    child = multiprocessing.get_context("fork").Process(target=doomed_fit)
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("target", "calls", "survives"),
    [
        ("fairpipe.search.runner.train_block", 2, True),
        ("fairpipe.fitting.card.write_table", 1, True),
        ("pathlib.Path.rename", 2, False),  # between moving the old model out and the new one in
    ],
)
def test_a_killed_fit_leaves_a_whole_model_or_none_and_a_rerun_gives_the_same(
    fairpipe, model, monkeypatch, target, calls, survives
):
    kill_fit(fairpipe, monkeypatch, f"{FIT} --seed 1", target, calls)
    if survives:
        assert contents("model") == model
    else:
        fairpipe(PREDICT).refused("not a saved model")
    assert fairpipe(FIT).status == 0
    assert contents("model") == model
    assert {path.name for path in Path().iterdir()} == {"a.csv", "model"}


def test_a_killed_fit_resumes_and_then_leaves_no_weights_in_the_cache(fairpipe, model, monkeypatch):
    train_block, trained = runner.train_block, []
    kill_fit(fairpipe, monkeypatch, FIT, "fairpipe.search.runner.train_block", 3)
    kept = list(cache_folder("runs").glob("*/*.npz"))
    assert len(kept) == 2
    kept[0].write_bytes(kept[0].read_bytes()[:100])
    monkeypatch.setattr(
        runner, "train_block", lambda *job: trained.append(job) or train_block(*job)
    )
    assert fairpipe(FIT).status == 0
    assert len(trained) == 2  # the damaged block, and the one that was killed
    assert contents("model") == model
    assert not list(cache_folder("runs").iterdir())


def test_a_fit_on_other_rows_takes_nothing_from_a_killed_one(fairpipe, model, monkeypatch):
    kill_fit(
        fairpipe, monkeypatch, FIT.replace("x*", "x0,x1"), "fairpipe.fitting.card.atomic_folder", 1
    )
    assert "7 of 7 runs to train" in fairpipe(FIT).err
    assert contents("model") == model


def test_fitting_features_needs_no_cache(fairpipe, model, monkeypatch):
    monkeypatch.setenv("FAIRPIPE_CACHE", "a.csv/cache")
    assert fairpipe(FIT).status == 0
    assert contents("model") == model


@pytest.mark.parametrize(
    "command", [f"{FIT} --seed 1", PREDICT, PREDICT.replace("p.csv", "p.parquet")]
)
def test_a_full_disk_is_one_message_and_keeps_the_old_model(fairpipe, model, command):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, before[1]))
    try:
        run = fairpipe(command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    run.refused("no space left")
    assert contents("model") == model
    assert {path.name for path in Path().iterdir()} == {"a.csv", "model"}


def test_a_damaged_model_is_refused_and_can_be_fitted_again(fairpipe, model):
    for name in ("model.json", "weights.safetensors"):
        whole = model[name]
        for damaged in (b"", whole[: len(whole) // 2], whole[:-5] + b"wrong"):
            Path("model", name).write_bytes(damaged)
            fairpipe(PREDICT).refused("is damaged", name)
        Path("model", name).unlink()
        fairpipe(PREDICT).refused("is damaged", name)
        Path("model", name).write_bytes(whole)
    Path("model/model.json").write_bytes(b"")
    assert fairpipe(FIT).status == 0
    assert contents("model") == model


def test_a_newer_format_asks_for_an_upgrade(fairpipe, model):
    newer = model["model.json"].replace(b'"format_version": 3', b'"format_version": 4')
    Path("model/model.json").write_bytes(newer)
    fairpipe(PREDICT).refused("Upgrade fairpipe")


def test_a_model_is_never_written_over_other_files(fairpipe, model):
    Path("model/thesis.txt").write_text("mine")
    fairpipe(FIT).refused("thesis.txt")
    shutil.rmtree("model")
    Path("model").mkdir()
    Path("model/model.json").write_text('{"format": "layers-model"}')
    fairpipe(FIT).refused("not a fairpipe model's")
    assert list(contents("model")) == ["model.json"]
    fairpipe(FIT.replace("out model", "out a.csv")).refused("is the input file")
    fairpipe(FIT.replace("out model", "out model/model.json")).refused("is a file")
    fairpipe(FIT.replace("out model", "out model/model.json/new")).refused("cannot write in")
    fairpipe(FIT.replace("out model", "out .")).refused("a.csv")
