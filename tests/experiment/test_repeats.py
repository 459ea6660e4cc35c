"""Repeats of small generated tweets, against scikit-learn and the planted bias."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score, recall_score

from checks.__main__ import compare
from checks.retraining import find_check
from fairpipe.cli import main
from fairpipe.corpora.generated import GeneratedTweetsParams
from fairpipe.errors import FairpipeError
from fairpipe.experiment import pipeline as pipeline_module
from fairpipe.experiment.row_scores import write_row_scores
from fairpipe.records import RecordFolder
from fairpipe.reporting.report import write_report
from fairpipe.reporting.selection import RULES, with_choices
from fairpipe.search.store import RunStore
from tests.experiment.small import ROOT, pipeline_in, record_bytes, small_params, write_params

SCORES = ["accuracy", "macro_f1", "gap_rms"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """The file's own profile and Wang et al.'s dataset must both be passed over."""
    folder = tmp_path_factory.mktemp("reproduce")
    params = small_params(["stereo_80", "skew_90"])
    params["profiles"]["chosen"] = params["profiles"]["demo"]
    del params["datasets"]["surgeon_nurse"]["section"]
    options = ["--profile", "chosen", "--params", str(write_params(folder, params))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIRPIPE_CACHE", str(folder / "cache"))
        main(["reproduce", *options, "--paper", "subramanian", "--out", str(folder)])
    return folder


@pytest.fixture(scope="module")
def results(out):
    return pd.read_csv(out / "reports/chosen/results.csv", index_col=["setting", "method"])


def quick_params(**demo):
    params = small_params(["tweets", "stereo_80", "ldam_reg"])
    params["profiles"]["demo"] |= demo
    return params


def scores_by_hand(rows, weights=None):
    recalls = [recall_score(g.label, g.prediction, average=None) for _, g in rows.groupby("group")]
    return (
        accuracy_score(rows.label, rows.prediction, sample_weight=weights),
        f1_score(rows.label, rows.prediction, average="macro", sample_weight=weights),
        np.sqrt(np.mean((recalls[0] - recalls[1]) ** 2)),
    )


def test_the_options_choose_the_profile_the_params_and_the_paper(results):
    assert set(results.index) == {
        (setting, method)
        for setting in ("stereo-0.8", "skew-90")
        for method in ("vanilla", "ldam_reg", "inlp", "configured")
    }


def test_a_row_is_the_mean_test_score_of_each_repeats_choice(out, results, tmp_path):
    drawn, pooled, corpus = [], [], GeneratedTweetsParams().build()
    for name in ("skew_90.npz", "skew_90.repeat1.npz"):
        runs, table = out / "data/chosen/runs/tweets/sweep" / name, tmp_path / "rows.parquet"
        write_row_scores(runs, table, ["ldam_reg"], chosen_only=True)
        rows = pd.read_parquet(table).query("chosen_by.str.contains('main')")
        assert list(rows.label) == [corpus.class_names[c] for c in corpus.labels[rows.corpus_row]]
        assert ((rows.logit_happy > rows.logit_sad) == (rows.prediction == "happy")).mean() > 0.99
        test, pool = (rows[rows.split == split] for split in ("test", "pool"))
        cells = [part.label + part.group for part in (test, pool)]
        weights = cells[1].map(cells[0].value_counts() / cells[1].value_counts())
        drawn.append(scores_by_hand(test))
        pooled.append(scores_by_hand(pool, weights))
    row = results.loc["skew-90", "ldam_reg"]
    assert list(row[SCORES]) == pytest.approx(np.mean(pooled, axis=0), abs=1e-4)
    assert list(row[[f"drawn_{s}" for s in SCORES]]) == pytest.approx(np.mean(drawn, 0), abs=1e-4)


def test_the_fairness_penalty_removes_most_of_the_planted_bias(out, results):
    plain, fair = (results.loc["stereo-0.8", method] for method in ("vanilla", "ldam_reg"))
    assert plain.gap_rms > 0.15  # chance gives about 0.04 on these 1,000 rows
    assert fair.gap_rms < plain.gap_rms / 2
    assert fair.accuracy > plain.accuracy - 0.03
    metrics = json.loads((out / "reports/chosen/metrics.json").read_bytes())
    assert metrics["configured"]["skew-90"]["flags"] == "collapsed"


def test_repeats_differ_in_train_and_dev_and_share_the_test_blocks(out):
    records = RecordFolder(out / "reports/chosen/records").read()
    assert records.test_rows_key.nunique() == 1
    assert len({test.sum(axis=-1).tobytes() for test in records.test}) == 1
    first, second = records.query("setting == 'stereo-0.8' and method == 'vanilla'").itertuples()
    assert np.array_equal(first.train, second.train)
    assert not np.array_equal(first.dev, second.dev)


def test_a_cross_validation_tests_every_row_once_in_each_repeat(tmp_path):
    params = small_params(["surgeon_nurse", "vanilla"])
    params["profiles"]["demo"]["datasets"]["surgeon_nurse"] |= {"folds": 3, "repeats": 2}
    (pipeline := pipeline_in(tmp_path, params)).train("repeat")
    tested = np.stack(pipeline.records.read().test).sum(axis=(2, 3, 4)).reshape(2, 3, -1)
    assert ((tested > 0).sum(axis=1) == 1).all()  # a block is in one fold
    assert tested.sum(axis=(1, 2)).tolist() == [3000, 3000]
    assert not np.array_equal(tested[0], tested[1])


def test_shuffling_the_test_labels_and_groups_changes_no_choice(out, tmp_path, monkeypatch):
    corpus = GeneratedTweetsParams().build()
    test, order = np.flatnonzero(corpus.splits == "test"), np.arange(len(corpus))
    order[test] = np.random.default_rng(0).permutation(test)
    shuffled = replace(corpus, labels=corpus.labels[order], groups=corpus.groups[order])
    monkeypatch.setattr(GeneratedTweetsParams, "build", lambda _: shuffled)
    (pipeline := pipeline_in(tmp_path)).train("repeat")
    before = with_choices(RecordFolder(out / "reports/chosen/records").read(["repeat"]))
    after = with_choices(pipeline.records.read())
    columns = ["method", "config", "epoch", "fit_choice", *RULES]
    assert after[columns].equals(before[columns])
    assert np.array_equal(list(after.dev), list(before.dev))
    assert not np.array_equal(list(after.test), list(before.test))


def test_only_what_is_new_trains(tmp_path, monkeypatch):
    params, trained, save = quick_params(seeds=[0]), [], RunStore.save
    pipeline_in(tmp_path, params).train("repeat")
    monkeypatch.setattr(RunStore, "save", lambda *given: (trained.extend(given[2]), save(*given)))
    params["profiles"]["demo"]["grids"]["ldam_reg"]["rho"].append(3)
    pipeline_in(tmp_path, params).train("repeat")
    assert [run.config["rho"] for run in trained] == [3]


def test_stale_records_go_only_when_a_new_repeat_has_ended(tmp_path, monkeypatch):
    pipeline_in(tmp_path, quick_params()).add_repeat(1)
    pipeline_in(tmp_path, quick_params()).add_repeat(0)
    before = record_bytes(tmp_path)
    assert len(before) == 4
    changed = pipeline_in(tmp_path, quick_params(seeds=[5, 0], training={"epochs": 1}))
    with pytest.raises(FairpipeError, match="made with other params"):
        changed.add_repeat(5)
    with pytest.raises(FairpipeError, match=r"Add it to profiles\.demo\.seeds"):
        changed.add_repeat(6)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(pipeline_module, "run_repeat", lambda *_: 1 / 0)
        changed.train("repeat")
    assert record_bytes(tmp_path) == before

    changed.train("repeat", [5])
    assert list(record_bytes(tmp_path)) == ["repeat-5.parquet"]
    changed.records.file("repeat", 1).write_bytes(before["repeat-1.parquet"])
    with pytest.raises(FairpipeError, match="different params"):
        changed.records.read()


def test_token_level_repeats_with_seeds_of_their_own_are_trained_checked_and_reported(tmp_path):
    params = small_params(["tweets_text", "stereo_80", "perturb_word", "sentence", "vanilla"])
    dataset = params["profiles"]["demo"]["datasets"]["tweets_text"]
    dataset["corpus"]["pools"] = {"train": 80, "dev": 30, "test": 40}
    dataset["finetune"]["training"] |= {"epochs": 1, "protected_epochs": 1}
    dataset["finetune"] |= {"seeds": [7, 8, 9]}
    variant = {"method": "perturb_word", "site": "sentence", "epsilon": 1}
    dataset["finetune"]["grids"]["stereo_80"] = {
        "perturb_word": {"epsilon": [0.1, 1]},
        "sentence": variant,
    }
    pipeline = pipeline_in(tmp_path, params)
    pipeline.add_repeat(7)
    assert list(record_bytes(tmp_path)) == ["repeat-7.parquet"]
    check = find_check(pipeline, "tweets_text.stereo_80", "perturb_word", {"epsilon": 1})
    assert compare(pipeline, [check]) == 0

    records = with_choices(pipeline.records.read())
    assert list(records.method) == ["finetuned", "perturb_word", "perturb_word", "sentence"]
    probed = records.details.map(lambda details: "probes" in details)
    assert probed.equals(records.main & (records.method != "sentence"))
    details = records.details[0]
    assert sum(details["probe_hits"]["rows"]) == np.sum(details["map"]) == 80
    assert sum(details["probe_hits"]["linear"]) / 80 == details["probes"]["linear"]

    pipeline.train("repeat", [0, 1])
    write_report(pipeline.records.read(), pipeline.reports)
    page = (pipeline.reports / "README.md").read_text("utf-8")
    assert re.search(r"\| vanilla .* frozen +\| 2 +\|\n\| fine-tuned .* trains +\| 1 ", page)


def test_repeats_on_different_rows_are_never_averaged(tmp_path, monkeypatch):
    pipeline_in(tmp_path, quick_params()).train("repeat", [0])
    other = GeneratedTweetsParams(class_strength=0.5).build()
    monkeypatch.setattr(GeneratedTweetsParams, "build", lambda _: other)
    (pipeline := pipeline_in(tmp_path, quick_params())).train("repeat", [1])
    with pytest.raises(FairpipeError, match="repeats on different tweets rows"):
        pipeline.records.read()


@pytest.mark.slow
def test_a_killed_run_keeps_its_finished_repeats_and_resumes_to_the_same_bytes(tmp_path):
    params = small_params(["tweets", "stereo_60", "stereo_80", "skew_90", "original"])
    params["profiles"]["demo"]["seeds"] = [0, 1, 2]
    pipeline_in(tmp_path / "whole", params).train("repeat")
    params["compute"]["workers"] = 2
    killed, cache = write_params(tmp_path / "killed", params).parent, tmp_path / "other cache"
    environment = os.environ | {"PYTHONPATH": str(ROOT), "FAIRPIPE_CACHE": str(cache)}
    command = [sys.executable, "-m", "stages", "train"]

    def stored():
        return {path: path.stat().st_mtime_ns for path in cache.glob("runs/*/[!.]*.npz")}

    process = subprocess.Popen(command, cwd=killed, env=environment, start_new_session=True)
    while not record_bytes(killed):
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    finished, expected = stored(), record_bytes(tmp_path / "whole")
    assert record_bytes(killed).items() < expected.items()
    subprocess.run(command, cwd=killed, env=environment, check=True)
    assert record_bytes(killed) == expected
    assert finished.items() < stored().items()
