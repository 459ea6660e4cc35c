import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairpipe.fitting.calibrated import fit_calibration
from tests.own_data.generated import biased_rows, frame_of, long_tailed_rows

FIT = "fit a.csv --label label --group group --features x* --out model"
SCORES = ("rows", "accuracy", "macro_f1", "gap_rms", "gap_mean", "intervals", "cells")


def save(rows, **options):
    frame = frame_of(*biased_rows(rows, **options))
    frame.to_csv("a.csv", index=False)
    return frame


def test_fit_halves_the_gap_and_predict_then_audit_agree_with_it(fairpipe):
    frame = save(3000)
    result = fairpipe(f"{FIT} --json").json
    assert result["gap_rms"] < result["plain"]["gap_rms"] / 2
    assert result["outcome"] == "replaced"

    frame[pd.read_csv("model/splits.csv").split == "test"].to_csv("test.csv", index=False)
    assert fairpipe("predict model test.csv --out p.csv").status == 0
    audit = fairpipe("audit p.csv --label label --prediction prediction --group group --json").json
    assert [audit[name] for name in SCORES] == [result[name] for name in SCORES]

    card = Path("model/card.md").read_text()
    assert hashlib.sha256(Path("a.csv").read_bytes()).hexdigest() in card
    for part in ("Rows in each cell", "## Selection", "Accuracy in each group", "## Limits"):
        assert part in card
    assert card.split("\n\n")[1].startswith("**Fitting helped: on 60")
    assert "frontier.png" in card and Path("model/frontier.png").read_bytes()[1:4] == b"PNG"


@pytest.mark.parametrize(
    ("options", "said"),
    [("", "There are too few rows"), ("--max-gap 0.25", "There is nothing to fix")],
)
def test_on_unbiased_data_the_plain_model_stays(fairpipe, quick_training, options, said):
    save(2000, skew=0.5)
    run = fairpipe(f"{FIT} {options}")
    assert run.status == 0
    assert f"Chosen: the plain model. {said}" in run.out
    assert "more than chance" not in run.out


def test_tiny_groups_decide_neither_the_choice_nor_the_headline(fairpipe, quick_training):
    frame = save(4000)
    frame.loc[:89, "group"] = [f"tiny {row % 10}" for row in range(90)]
    frame.to_csv("a.csv", index=False)
    result = fairpipe(f"{FIT} --json").json
    assert result["outcome"] == "replaced"
    assert result["gap"]["value"] < result["plain"]["gap"]["value"] / 2 < result["gap_rms"]
    assert {cell["group"][:4] for cell in result["gap"]["left_out"]} == {"tiny"}
    headline = Path("model/card.md").read_text(encoding="utf-8").split("\n\n")[1]
    assert "'tiny" not in headline.split("**")[1] and "under 10 test rows are left out" in headline


def test_the_headline_names_a_worst_served_cell_that_is_too_small_for_a_verdict(
    fairpipe, quick_training
):
    frame = frame_of(*biased_rows(3000))
    rare = frame.index[(frame.label == "yes") & (frame.group == "a")]
    frame.drop(rare[100:]).to_csv("a.csv", index=False)
    headline = " ".join(fairpipe(FIT).out.split())
    assert "'yes' for the worst-served group, 'a'" in headline and "on only 20 rows" in headline


@pytest.mark.parametrize("related_by", ["", "--unit person"])
def test_a_cell_of_a_few_related_rows_meets_no_bound(fairpipe, quick_training, related_by):
    frame = save(1500, skew=0.98).assign(person=lambda rows: rows.id)
    rare = frame[(frame.label == "yes") == (frame.group == "a")]
    more = pd.concat([rare] * 39, ignore_index=True)
    if related_by:
        more["x5"] += np.arange(len(more)) / 1e4
    frame = pd.concat([frame, more], ignore_index=True)
    frame.to_csv("a.csv", index=False)
    run = fairpipe(f"{FIT} --json --max-gap 0.9 {related_by}")
    assert (run.status, run.json["verdict"]) == (3, "too few rows to tell")
    assert f"{40 * len(rare):,} rows are copies of each other or share a unit" in run.err
    assert (pd.read_csv("model/splits.csv").split.groupby(frame.id).nunique() == 1).all()


def test_test_rows_decide_nothing(fairpipe, quick_training):
    frame = save(1000).assign(s=np.resize(["train", "train", "dev", "test"], 1000))
    models = []
    for flipped in (False, True):
        if flipped:
            frame.loc[frame.s == "test", ["x0", "x1"]] *= -50
        frame.to_csv("a.csv", index=False)
        fairpipe(f"{FIT} --split s --max-gap 0.2")
        models.append(Path("model/model.json").read_text())  # it holds the weights' hash
    assert models[0] == models[1]


@pytest.mark.parametrize(
    ("options", "status", "verdict", "warned"),
    [
        ("--max-gap 0.5", 0, "met", False),
        ("--max-gap 0.02 --method vanilla", 3, "not met", True),
        ("--max-gap 0.08", 3, "too few rows to tell", True),
    ],
)
def test_only_met_exits_0_and_the_model_is_always_saved(
    fairpipe, quick_training, options, status, verdict, warned
):
    save(2500)
    run = fairpipe(f"{FIT} --json {options}")
    assert (run.status, run.json["verdict"]) == (status, verdict)
    assert ("too small for --max-gap" in run.err.partition("Training")[0]) == warned
    assert Path("model/weights.safetensors").exists()


def test_twelve_long_tailed_classes_in_five_groups_lose_no_class(fairpipe, quick_training):
    features, labels, groups = long_tailed_rows(9000)
    pd.DataFrame({"x": list(features), "label": labels, "group": groups}).to_parquet("a.parquet")
    result = fairpipe(f"{FIT} --json --max-gap 0.1".replace("a.csv", "a.parquet")).json
    cells = pd.json_normalize(result["cells"])
    hits = (cells["recall.value"] * cells.rows).groupby(cells["class"]).sum()
    assert len(hits) == 12
    assert (hits > 0).all()
    assert result["verdict"] != "met"


def test_a_class_and_a_group_of_one_row_and_users_markup(fairpipe, quick_training):
    frame = save(400)
    frame.loc[0, "label"], frame.loc[1, "group"] = "<b>rare</b>", "NA"
    frame.to_csv("a.csv", index=False)
    run = fairpipe(f"{FIT} --json --max-gap 0.9")
    assert "the test split has no row of '<b>rare</b>'" in run.err
    assert "NA" in run.json["groups"]
    assert run.json["verdict"] == "too few rows to tell"
    assert "<b>rare" not in Path("model/card.html").read_text()


@pytest.mark.slow
def test_every_method_can_be_swept_with_the_same_result_in_workers(fairpipe):
    from fairpipe.methods import all_methods

    save(150, width=4)
    everything = fairpipe(f"{FIT} --json --method all").json["candidates"]
    frozen = {name for name, one in all_methods().items() if one.reads == "features"}
    assert {one["name"].split()[0] for one in everything} == {*frozen, "plain", "auto"} - {
        "vanilla"
    }
    assert "perturb_sentence" in frozen
    assert all(
        one in everything for one in fairpipe(f"{FIT} --json --method iw").json["candidates"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method atuo", "Did you mean 'auto'"),
        ("--criterion precision --positive maybe", "the classes are"),
        ("--max-gap 5", "at most 1"),
        ("--max-gap nan", "at most 1"),
        ("--seed -1", "whole number"),
        ("--encoder hashing", "cannot go with --features"),
    ],
)
def test_bad_options_are_refused(fairpipe, options, message):
    save(50)
    fairpipe(f"{FIT} {options}").refused(message)


def test_calibration_recovers_the_true_probabilities():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(20_000, 3))
    labels = (features + rng.gumbel(size=features.shape)).argmax(axis=1)
    temperature, bias = fit_calibration(4 * (features + np.array([1, 0, -1])), labels)
    assert temperature == pytest.approx(4, rel=0.05)
    assert bias == pytest.approx([-1, 0, 1], abs=0.06)


def test_a_model_that_predicts_one_class_meets_no_bound(fairpipe, quick_training):
    rows = np.arange(6000)
    columns = {"x": rows % 2, "y": rows % 5 == 0, "g": rows % 3 == 0}  # all three are independent
    pd.DataFrame(columns).to_csv("noise.csv", index=False)
    options = "--features x --label y --group g --method balanced --max-gap 0.1"
    done = fairpipe(f"fit noise.csv {options} --out model --json")
    assert (done.status, done.json["verdict"], done.json["gap_rms"]) == (3, "not met", 0)
    assert done.json["outcome"] == "plain_is_best"
