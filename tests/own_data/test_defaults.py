"""What the defaults must always do: no harm, no false "met", no leak, and one model everywhere."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from fairpipe import FairClassifier, audit, load
from fairpipe.data.dataset import Dataset
from fairpipe.evaluation import metrics
from fairpipe.fitting.candidates import train_candidates
from fairpipe.fitting.plan import TrainingPlan, default_grids, default_rows
from tests.own_data.generated import biased_rows, frame_of

FIT = "fit a.csv --label label --group group --out model --json"


def predicted(fairpipe, frame):
    frame.to_csv("new.csv", index=False)
    assert fairpipe("predict model new.csv --out p.csv").status == 0
    return pd.read_csv("p.csv").prediction.to_numpy()


def random_problem(seed, rows=900):
    """2 to 4 classes, 2 to 5 groups of unequal difficulty, tiny cells, and odd scales."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 5), rng.integers(2, 6)
    shares = rng.dirichlet(np.full(np.prod(shape), 1.0))
    labels, groups = np.unravel_index(rng.choice(len(shares), rows, p=shares), shape)
    signal = rng.uniform(0.5, 3, shape[1])[groups, None] * np.eye(shape[0])[labels]
    features = np.c_[signal, rng.uniform(0, 4) * np.eye(shape[1])[groups]]
    features += rng.normal(size=features.shape)
    return Dataset(
        features=(features * 10 ** rng.uniform(-6, 6, features.shape[1])).astype(np.float32),
        labels=labels,
        groups=groups,
        splits=np.full(rows, "train"),
        class_names=list(map(str, range(shape[0]))),
        group_names=list(map(str, range(shape[1]))),
        origin="generated",
        description="",
        dev_split_is_random=True,
    )


def test_on_random_problems_the_choice_is_never_worse_than_the_plain_model(quick_training):
    replaced = 0
    for seed in range(10):
        dataset = random_problem(seed)
        rows, grids = default_rows(dataset, seed), default_grids(dataset, "auto")
        fitted = train_candidates(dataset, TrainingPlan(rows=rows, grids=grids, seed=seed))
        candidates, index = fitted.measure(grids["auto"], margins=False), fitted.choice("auto")
        assert candidates[index].dto <= candidates[0].dto
        # The same from the counts alone, over the cells that are plainly large enough.
        counts = fitted.counts["auto"][[0, index]]
        assert metrics.macro_f1(counts) == pytest.approx(
            [candidates[at].macro_f1 for at in (0, index)]
        )
        large = counts[0].sum(axis=-1) >= 30
        before, after = metrics.cell_recalls(counts)[:, large]
        assert after.min() >= np.nanmin(metrics.cell_recalls(counts[0]))
        replaced += (before != after).any()
    assert replaced >= 3


def test_a_gap_that_only_harm_can_close_is_left_unless_a_bound_asks(fairpipe, quick_training):
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(2, size=(2, 5000))
    signals = np.c_[np.where(groups, 0.5, 1.6) * (2 * labels - 1), 3 * groups]
    frame_of(signals + rng.normal(size=(5000, 2)), labels, groups).to_csv("a.csv", index=False)
    kept = fairpipe(f"{FIT} --features x*").json
    assert kept["by_group"]["a"]["accuracy"] > 0.92 and kept["gap_rms"] > 0.2
    assert "making a group worse off" in kept["reason"]

    forced = fairpipe(f"{FIT} --features x* --max-gap 0.15").json
    assert forced["changes"]["gap"]["high"] < 0
    _, headline, *_ = Path("model/card.md").read_text(encoding="utf-8").split("\n\n")
    assert "worse off" in headline and "the accuracy in 'a' fell" in headline


def test_a_row_number_is_no_feature_and_hides_no_copy(fairpipe, quick_training):
    frame = frame_of(*biased_rows(1500, skew=0.98)).drop(columns="id")
    rare = frame[(frame.label == "yes") == (frame.group == "a")]
    frame = pd.concat([frame, *[rare] * 30], ignore_index=True).assign(n=lambda rows: rows.index)
    frame.to_csv("a.csv", index=False)
    result = fairpipe(f"{FIT} --features * --exclude x4,x5 --max-gap 0.9").json
    assert result["verdict"] == "too few rows to tell"
    assert result["columns"] == ["x0", "x1", "x2", "x3"]

    X = frame.drop(columns=["label", "group"]).to_numpy()
    with pytest.warns(UserWarning, match="x6|copies|too few"):
        model = FairClassifier(max_gap=0.9).fit(X, frame.label, sensitive_features=frame.group)
    assert model.verdict_ == "too few rows to tell"
    np.testing.assert_array_equal(
        model.predict_proba(X), model.predict_proba(X * np.r_[[1] * 6, 0])
    )


def test_a_cell_that_smote_grew_meets_no_bound(fairpipe, quick_training):
    features, labels, groups = biased_rows(2400, skew=0.5)
    cell, rng = np.flatnonzero((labels == 1) & (groups == 0)), np.random.default_rng(0)
    starts = rng.choice(cell[:40], len(cell))
    steps = features[starts + 1] - features[starts]
    features[cell] = features[starts] + rng.random((len(cell), 1)) * steps
    frame_of(features, labels, groups).to_csv("a.csv", index=False)
    run = fairpipe(f"{FIT} --features x* --max-gap 0.9")
    assert run.json["verdict"] == "too few rows to tell" and "'yes / a' lie between" in run.err
    for estimator in (None, LogisticRegression()):
        with pytest.warns(UserWarning, match="lie between|too few"):
            model = FairClassifier(estimator, max_gap=0.9)
            model.fit(features, labels, sensitive_features=groups)
        assert model.verdict_ == "too few rows to tell"


def test_a_group_whose_rows_were_all_skipped_blocks_a_verdict(fairpipe, quick_training):
    frame = frame_of(*biased_rows(1500, skew=0.5))
    frame.loc[:99, ["group", "label"]] = "c", None
    frame.to_csv("a.csv", index=False)
    assert fairpipe(f"{FIT} --features x* --max-gap 0.9").json["verdict"] == "too few rows to tell"


def test_a_model_names_no_category_that_few_people_have(fairpipe, quick_training):
    frame = frame_of(*biased_rows(800)).assign(remark="none", person=np.arange(800) // 8)
    frame.loc[::2, "remark"] = "called"
    frame.loc[:3, "remark"] = "confidential matter"  # four rows
    frame.loc[8:39, "remark"] = "confidential debt"  # 32 rows of four people
    frame.to_csv("a.csv", index=False)
    assert fairpipe(f"{FIT} --features x*,remark --unit person").status == 0
    assert not any(b"confidential" in path.read_bytes() for path in Path("model").iterdir())
    features = json.loads(Path("model/model.json").read_text())["input"]["features"]
    assert features[-1]["categories"] == ["called", "none"]


def test_new_rows_are_read_as_the_training_rows_were(fairpipe, quick_training):
    frame = frame_of(*biased_rows(600)).assign(label=lambda rows: (rows.label == "yes") * 7)
    days = pd.to_timedelta(frame.label + frame.index % 9, "D")
    frame = frame.assign(
        day=pd.Timestamp("2020-01-01") + days, x0=frame.x0.mask(frame.index % 3 == 0)
    )
    coded = frame.fillna({"x0": -999})
    coded.to_csv("a.csv", index=False)
    assert fairpipe(f"{FIT} --features x*,day --missing=-999").status == 0
    expected = predicted(fairpipe, frame)
    assert predicted(fairpipe, coded).tolist() == expected.tolist()
    for rows in (frame, coded):  # whole-number labels stay numbers
        assert load("model").predict(rows).tolist() == expected.tolist()
    assert (expected == frame.label).mean() > 0.85

    fairpipe(f"{FIT} --features x* --missing=-999")
    model, X = load("model"), coded.filter(like="x")
    np.testing.assert_array_equal(model.predict_proba(X.to_numpy()), model.predict_proba(frame))


def test_a_class_that_weighs_nothing_is_never_predicted(quick_training):
    X, y, groups = biased_rows(400)
    y[:50] = 2
    model = FairClassifier().fit(X, y, sensitive_features=groups, sample_weight=y < 2)
    assert model.classes_.tolist() == [0, 1]


def test_a_loaded_model_has_the_parameters_that_it_was_fitted_with(quick_training, tmp_path):
    X, y, groups = biased_rows(600, skew=0.5)  # so that the plain model is chosen
    model = FairClassifier(method="balanced", criterion="equal_opportunity", positive=0)
    model.set_params(max_gap=0.6, min_recall=0.3, random_state=5)
    model.fit(X, y, sensitive_features=groups).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert clone(loaded).get_params() == model.get_params()
    assert (loaded.method_, loaded.verdict_) == ("vanilla", "met")


def test_the_estimator_warns_of_a_bound_that_it_cannot_show(quick_training):
    X, y, groups = biased_rows(600)
    with pytest.warns(UserWarning, match="max_gap=0.001: (not met|too few)"):
        model = FairClassifier(max_gap=0.001).fit(X, y, sensitive_features=groups)
    assert model.verdict_ != "met"


@pytest.mark.parametrize(
    "bound", ["--min-recall 0.8", "--criterion disparate_impact --max-gap 0.3"]
)
def test_a_floor_and_a_ratio_that_are_met_hold_on_fresh_rows(fairpipe, quick_training, bound):
    frame_of(*biased_rows(6000, skew=0.7)).to_csv("a.csv", index=False)
    run = fairpipe(f"{FIT} --features x* {bound}")
    assert (run.status, run.json["verdict"]) == (0, "met") and run.json["plain"]["verdict"] != "met"
    new = frame_of(*biased_rows(10_000, seed=1, skew=0.7))
    asked = {"min_recall": 0.8} if "recall" in bound else {"max_gap": 0.3}
    asked |= {"criterion": run.json["criterion"], "sensitive_features": new.group}
    assert audit(new.label, predicted(fairpipe, new), **asked).verdict == "met"


def test_a_floor_that_cannot_be_shown_overwrites_nothing(fairpipe, quick_training):
    frame_of(*biased_rows(600)).to_csv("a.csv", index=False)
    fairpipe(f"{FIT} --features x*")
    before = Path("model/card.json").read_text()
    for impossible in ("1", "0", "80", "nan"):
        fairpipe(f"{FIT} --features x* --min-recall {impossible}").refused("recall")
    run = fairpipe(f"{FIT} --features x* --min-recall 0.999")
    assert run.status == 3 and "Lower the floor" in run.err and "left as it is" in run.err
    assert Path("model/card.json").read_text() == before


def test_serving_a_model_without_a_transformer_imports_no_torch(tmp_path):
    kept = Path(__file__).parent
    script = f"""
import sys, pandas, fairpipe
from fairpipe.cli import main
for model in "format_1/text format_2/head format_2/auto format_3/auto format_3/repair".split():
    folder = {str(kept)!r} + "/" + model
    rows = folder.rpartition("/")[0] + "/rows.csv"
    main(["predict", folder, rows, "--out", "p.csv"])
    fairpipe.load(folder).predict(pandas.read_csv(rows).dropna())
assert not {{"torch", "transformers", "matplotlib"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
