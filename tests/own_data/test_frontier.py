"""The default method's frontier in the card, `fairpipe choose`, and `fairpipe repair`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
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


def test_choose_gives_the_model_that_fit_would_and_no_verdict(fairpipe, quick_training):
    frame_of(*biased_rows(4000)).to_csv("a.csv", index=False)
    parity = f"{FIT} --criterion demographic_parity"
    first = fairpipe(f"{parity} --json").json
    gaps = [point["gap"] for point in first["frontier"]]
    assert gaps == sorted(gaps, reverse=True) and gaps[0] > 0.5 and gaps[-1] < 0.1
    card = Path("model/card.md").read_text()
    assert "frontier.png" in card and Path("model/frontier.png").is_file()
    assert "estimates each row's group" in card and "balanced" in card and first["infers_group"]

    chosen = fairpipe("choose model --max-gap 0.45 --out looser")
    assert chosen.status == 0 and "voids the verdict" in " ".join(chosen.out.split())
    fairpipe(f"{parity} --max-gap 0.45")
    weights = [Path(one, "weights.safetensors").read_bytes() for one in ("model", "looser")]
    assert weights[0] == weights[1]
    new = frame_of(*biased_rows(5000, seed=1))
    result = fresh_audit(fairpipe, "looser", new, criterion="demographic_parity")
    assert first["gap"]["value"] < result["gap"]["value"] < 0.45

    assert fairpipe("choose looser --max-gap 1e-9 --out strict --json").status == 3
    fairpipe("choose model --max-gap 0.1 --out model").refused("new folder")
    fairpipe(f"{FIT} --method balanced")
    assert "estimates each row's group" not in Path("model/card.md").read_text()
    fairpipe("choose model --max-gap 0.1 --out other").refused("has no frontier")


def scored(rows, seed=0):
    """By a model that leans on the group's feature."""
    frame = frame_of(*biased_rows(rows, seed))
    return frame.assign(p=expit(2 * frame.x0 + 0.6 * frame.x1 - 2.9))


@pytest.mark.parametrize(
    ("options", "score"),
    [
        ("--use-group", lambda p: p),
        ("--use-group", lambda p: (300 + 550 * p).round()),
        ("--features x1,x2", lambda p: p),
    ],
)
def test_repair_closes_the_gap_of_given_scores(fairpipe, quick_training, options, score):
    frame, new = (one.assign(p=score(one.p)) for one in (scored(5000), scored(10_000, 1)))
    frame.to_csv("a.csv", index=False)
    result = fairpipe(f"{REPAIR} --score p {options}").json
    assert result["plain"]["gap_rms"] > 0.15
    assert result["infers_group"] == (options != "--use-group")
    fresh = fresh_audit(fairpipe, "model", new)
    assert fresh["gap_rms"] < 0.07 and fresh["macro_f1"] > 0.79


def test_scores_that_are_only_shifted_by_group_count_as_repaired(fairpipe, quick_training):
    frame = frame_of(*biased_rows(3000, skew=0.5))
    frame.assign(p=expit(2 * frame.x0 - 3 + 2 * (frame.group == "a"))).to_csv("a.csv", index=False)
    result = fairpipe(f"{REPAIR} --score p --use-group").json
    assert result["outcome"] == "replaced" and result["gap_rms"] < result["plain"]["gap_rms"] / 2


def test_a_repair_that_uses_the_group_is_a_threshold_for_each(fairpipe, quick_training):
    frame = scored(3000).assign(age=lambda rows: np.where(rows.group == "a", 25, 60))
    frame.to_csv("a.csv", index=False)
    command = REPAIR.replace("--group group", "--group age --bins age=40")
    assert fairpipe(f"{command} --score p --use-group").status == 0
    assert "reads each row's group" in Path("model/card.md").read_text()
    new = pd.DataFrame({"p": [*np.linspace(0, 1, 50)] * 2, "age": np.repeat([18, 70], 50)})
    young, old = (load("model").predict(new) == "yes").reshape(2, 50).astype(int)
    assert np.diff(young).tolist().count(1) == np.diff(old).tolist().count(1) == 1
    assert young.sum() > old.sum() + 5

    Path("new.csv").write_text("p,age\n0.9,\n,30\n")
    assert "1 row(s) have no score" in fairpipe("predict model new.csv --out p.csv").err
    assert pd.read_csv("p.csv").prediction.fillna("").tolist() == ["yes", ""]
    Path("new.csv").write_text("p,age\n90,30\n")
    fairpipe("predict model new.csv --out q.csv").refused("row 2, column 'p'", "from 0 to 1")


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
