"""The default method's frontier in the card, `fairpipe choose`, and `fairpipe repair`."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy.special import expit, softmax

from fairpipe import audit, load
from tests.own_data.generated import biased_rows, frame_of

FIT = "fit a.csv --label label --group group --features x* --out model"
REPAIR = "repair a.csv --label label --group group --out model --json"


def fresh_audit(fairpipe, folder, frame, **options):
    frame.to_csv("new.csv", index=False)
    assert fairpipe(f"predict {folder} new.csv --out p.csv").status == 0
    predictions = pd.read_csv("p.csv").prediction
    assert load(folder).predict(frame).tolist() == predictions.tolist()
    return audit(frame.label, predictions, sensitive_features=frame.group, **options).to_dict()


def test_choose_gives_the_model_and_the_status_that_fit_would(fairpipe, quick_training):
    frame_of(*biased_rows(3000)).to_csv("a.csv", index=False)
    parity = f"{FIT} --criterion demographic_parity"
    first = fairpipe(f"{parity} --json").json
    gaps = [point["gap"] for point in first["frontier"]]
    assert gaps == sorted(gaps, reverse=True) and gaps[0] > 0.5 and gaps[-1] < 0.1
    card = Path("model/card.md").read_text(encoding="utf-8")
    assert "estimates each row's group" in card and "balanced" in card and first["infers_group"]

    for bound, status in ((0.45, 0), (0.04, 3)):
        chosen = fairpipe(f"choose model --max-gap {bound} --out chosen")
        assert "voids the verdict" in " ".join(chosen.out.split())
        assert (
            chosen.status == fairpipe(f"{parity} --max-gap {bound} --out direct").status == status
        )
        for name in ("weights.safetensors", "model.json"):
            assert Path("chosen", name).read_bytes() == Path("direct", name).read_bytes()
    card = Path("chosen/card.md").read_text(encoding="utf-8")
    assert first["data_sha256"] in card and "fairpipe choose model" in card

    fairpipe("choose model --max-gap 0.1 --out model").refused("new folder")
    fairpipe(f"{FIT} --method balanced")
    assert "estimates each row's group" not in Path("model/card.md").read_text(encoding="utf-8")
    fairpipe("choose model --max-gap 0.1 --out other").refused("has no frontier")


def test_choose_keeps_a_plain_model_that_shows_no_gap(fairpipe, quick_training):
    frame_of(*biased_rows(1500, skew=0.5)).to_csv("a.csv", index=False)
    assert fairpipe(f"{FIT} --max-gap 0.05 --json").json["method"] == "vanilla"
    chosen = fairpipe("choose model --max-gap 0.05 --out chosen --json")
    assert (chosen.json["method"], chosen.json["verdict"], chosen.status) == ("vanilla", None, 3)


def test_choose_takes_a_frontier_of_the_second_format(fairpipe):
    kept = Path(__file__).with_name("format_2")
    assert fairpipe("choose --max-gap 0.5 --out loose", kept / "repair").status == 0
    strict = fairpipe("choose --max-gap 0.05 --out strict --json", kept / "repair")
    assert strict.status == 3 and strict.json["config"]["point"] > 10
    for folder in kept / "repair", Path("strict"):  # the number is the rule's, as in the docs
        assert [load(folder).config_["point"]] == load_file(folder / "weights.safetensors")["point"]
    rows = pd.read_csv(kept / "rows.csv").dropna(subset="p")
    before, after = (load(folder).predict_proba(rows) for folder in (kept / "repair", "strict"))
    np.testing.assert_array_equal(before, after)


def scored(rows, seed=0):
    """By a model that leans on the group's feature."""
    frame = frame_of(*biased_rows(rows, seed))
    return frame.assign(p=expit(2 * frame.x0 + 0.6 * frame.x1 - 2.9))


@pytest.mark.parametrize(
    ("options", "score"),
    [
        ("--use-group", lambda p: p),
        ("--use-group --threshold 575", lambda p: (300 + 550 * p).round()),
        ("--use-group", lambda p: 0.5 + (p - 0.5) / 1e4),
        ("--features x1,x2", lambda p: p),
    ],
)
def test_repair_closes_the_gap_of_given_scores(fairpipe, quick_training, options, score):
    frame, new = (one.assign(p=score(one.p)) for one in (scored(5000), scored(10_000, 1)))
    frame.to_csv("a.csv", index=False)
    result = fairpipe(f"{REPAIR} --score p {options}").json
    test = frame[pd.read_csv("model/splits.csv").split == "test"]
    deployed = (test.p >= (575 if "575" in options else 0.5)) == (test.label == "yes")
    assert result["plain"]["accuracy"] == pytest.approx(deployed.mean())
    assert result["plain"]["gap_rms"] > 0.15
    seen = frame.drop(test.index)  # the figure's plain model is the given one too
    given = np.where(seen.p >= (575 if "575" in options else 0.5), "yes", "no")
    held_out = audit(seen.label, given, sensitive_features=seen.group)
    assert result["frontier"][0]["gap"] == pytest.approx(held_out.gap_rms)
    assert result["infers_group"] == ("--use-group" not in options)
    fresh = fresh_audit(fairpipe, "model", new)
    assert fresh["gap_rms"] < (0.07 if np.ptp(new.p) > 0.5 else 0.1) and fresh["macro_f1"] > 0.79


def test_scores_that_are_only_shifted_by_group_count_as_repaired(fairpipe, quick_training):
    frame = frame_of(*biased_rows(3000, skew=0.5))
    frame.assign(p=expit(2 * frame.x0 - 3 + 2 * (frame.group == "a"))).to_csv("a.csv", index=False)
    result = fairpipe(f"{REPAIR} --score p --use-group").json
    assert result["outcome"] == "replaced" and result["gap_rms"] < result["plain"]["gap_rms"] / 2


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_the_printed_thresholds_give_predicts_decisions(fairpipe, quick_training, positive):
    frame = scored(3000).assign(age=lambda rows: np.where(rows.group == "a", 25, 60))
    frame.assign(p=frame.p if positive == "yes" else 1 - frame.p).to_csv("a.csv", index=False)
    command = "repair a.csv --label label --group age --bins age=40 --out model --score p"
    printed = fairpipe(f"{command} --use-group --positive {positive}").out
    thresholds = json.loads(Path("model/card.json").read_text())["thresholds"]
    card = Path("model/card.md").read_text(encoding="utf-8")
    for group, threshold in thresholds.items():
        assert (
            re.search(rf"{group} +{threshold}\n", printed) and f"| {group} | {threshold} |" in card
        )
    cuts = [thresholds["under 40"], thresholds["40 and over"]]
    assert abs(cuts[0] - cuts[1]) > 0.1 and "reads each row's group" in card

    scores = [*np.linspace(0, 1, 50), *cuts, *np.nextafter(cuts, 0)]
    new = pd.DataFrame({"p": scores * 2, "age": np.repeat([18, 70], len(scores))})
    new.to_csv("new.csv", index=False)
    fairpipe("predict model new.csv --out p.csv")
    by_hand = (new.p >= np.repeat(cuts, len(scores))).tolist()
    for predictions in (pd.read_csv("p.csv").prediction, load("model").predict(new)):
        assert (predictions == positive).tolist() == by_hand


def test_a_repair_says_so_when_it_changes_nothing_or_is_given_other_inputs(
    fairpipe, quick_training
):
    frame = frame_of(*biased_rows(1500, skew=0.5))
    (frame := frame.assign(p=(100 * expit(frame.x0 - 1)).round(1))).to_csv("a.csv", index=False)
    run = fairpipe(f"{REPAIR} --score p --use-group")
    assert "its best single threshold" in run.err and len({*run.json["thresholds"].values()}) == 1
    assert "changes no decision" in Path("model/card.md").read_text(encoding="utf-8")

    fairpipe(f"{REPAIR} --score p --use-group --threshold 700").refused("on their scale")

    def predict(rows):
        rows.to_csv("new.csv", index=False)
        return fairpipe("predict model new.csv --out p.csv")

    notes = predict(pd.DataFrame({"p": [90, 90, 90, None], "group": ["a", "", "z", "a"]})).err
    assert "2 row(s) have no known group" in notes and "1 row(s) have no score" in notes
    assert pd.read_csv("p.csv").prediction.fillna("").tolist() == ["yes", "", "", ""]
    predict(frame.assign(group="")).refused("no row has a group")
    with pytest.raises(ValueError, match="have no known group"):
        load("model").predict(frame.assign(group=frame.group.shift()))
    assert "outside the range" in predict(frame.assign(p=frame.p / 100)).err
    assert "range" not in predict(frame).err
    frame.to_csv("new.csv", index=False)
    kept = Path(__file__).with_name("format_2") / "repair"
    fairpipe("predict --out q.csv", kept, "new.csv").refused("row 2, column 'p'", "from 0 to 1")


def test_repair_finds_each_classs_column_by_its_name(fairpipe, quick_training):
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(3, size=3000), rng.integers(2, size=3000)
    logits = 2 * np.eye(3)[labels] + rng.normal(size=(3000, 3)) + np.outer(groups, [1.5, 0, 0])
    frame = pd.DataFrame(softmax(logits, axis=1), columns=["p_u", "p_v", "p_w"])
    frame.assign(label=np.array([*"uvw"])[labels], group=groups).to_csv("a.csv", index=False)
    result = fairpipe(f"{REPAIR} --score p_w,p_u,p_v --use-group").json
    assert result["gap_rms"] < result["plain"]["gap_rms"] / 2 and result["accuracy"] > 0.82
    fairpipe(f"{REPAIR} --score p_u --use-group").refused("3 classes", "one for each class")
    fairpipe(f"{REPAIR} --score p_u").refused("either --use-group")
    fairpipe(f"{REPAIR} --score p_u,p_v,p_w --use-group --threshold 0.3").refused("one --score")
