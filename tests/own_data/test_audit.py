import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairpipe import audit
from fairpipe.errors import FairpipeError

AUDIT = "audit a.csv --label y --prediction p --group g"
Y, P, G = [0, 0, 1, 1, 0, 0, 1, 1], [0, 0, 1, 1, 0, 1, 1, 0], list("aaaabbbb")


def noisy(classes, groups, rows=1200):
    rng = np.random.default_rng(classes)
    y, g = rng.integers(classes, size=rows), rng.integers(groups, size=rows)
    p = np.where(rng.random(rows) < 0.9 - 0.3 * g / groups, y, rng.integers(classes, size=rows))
    return y, p, g


def save(**columns):
    pd.DataFrame(columns).to_csv("a.csv", index=False)


@pytest.mark.parametrize(("classes", "groups"), [(2, 2), (3, 3)])
def test_point_values_equal_fairlearns(classes, groups):
    from fairlearn import metrics as fl
    from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score

    y, p, g = noisy(classes, groups)
    result = audit(y, p, sensitive_features=g)
    rates = {
        "recall": recall_score,
        "precision": precision_score,
        "false_positive_rate": fl.false_positive_rate,
    }
    gaps, worst, parity, odds = [], [], [], []
    for label in range(classes):
        rest = {"y_true": (y == label) * 1, "y_pred": (p == label) * 1, "sensitive_features": g}
        frame = fl.MetricFrame(metrics=rates, **rest)
        for name in rates:
            np.testing.assert_allclose(result.rates[name].value[label], frame.by_group[name])
        gaps.append(frame.difference()["recall"])
        worst.append(frame.group_min()["recall"])
        parity.append(fl.demographic_parity_difference(**rest))
        odds.append(fl.equalized_odds_difference(**rest))
    expected = {
        "accuracy": accuracy_score(y, p),
        "macro_f1": f1_score(y, p, average="macro"),
        "gap_rms": np.sqrt(np.mean(np.square(gaps))),
        "gap_mean": np.mean(gaps),
        "worst_recall": min(worst),
        "demographic_parity": max(parity),
        "equalised_odds": max(odds),
    }
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected)
    assert all(one.low < one.value < one.high for one in result.intervals.values())


@pytest.mark.parametrize(
    ("labels", "predictions"),
    [
        (np.array(Y) * 2, np.array(P) * 2),
        (Y, np.array(P, dtype=float)),
        (list(map(str, Y)), np.array(P, dtype=np.float32)),
        (np.array(Y, dtype=bool), P),
        (pd.Series(Y, dtype="boolean"), pd.Series(P, dtype=bool)),
        (pd.Categorical(Y, categories=[5, 1, 0]), pd.Series(P, index=range(8, 0, -1))),
        (np.array(["NA", "None"])[Y], np.array(["na ", "NONE"])[P][:, None]),
    ],
)
def test_the_type_of_the_labels_does_not_matter(labels, predictions):
    result = audit(labels, predictions, sensitive_features=G)
    assert (result.accuracy, result.gap_rms, len(result.classes)) == (0.75, 0.5, 2)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, ""])
def test_rows_without_a_group_count_in_accuracy_and_in_no_gap(missing):
    result = audit([*Y, 0, 0], [*P, 1, 1], sensitive_features=[*G, missing, missing])
    assert (result.rows, result.accuracy, result.gap_rms) == (10, 0.6, 0.5)
    assert "2 of the 10 scored rows have no group" in result.notes[0]


def test_rows_without_a_label_or_a_prediction_are_skipped_and_counted():
    result = audit([*Y, None, 1], [*P, 1, None], sensitive_features=[*G, "c", "c"])
    assert (result.rows, result.groups) == (8, ["a", "b"])
    assert result.notes[:2] == [f"skipped 1 row(s) with no {x}" for x in ("label", "prediction")]


def test_an_empty_cell_has_no_recall_and_a_small_one_is_named():
    result = audit([*Y, 0], [*P, 0], sensitive_features=[*G, "c"]).to_dict()
    cells = {(cell["class"], cell["group"]): cell for cell in result["cells"]}
    assert cells["1", "c"]["recall"] == {"value": None, "low": None, "high": None}
    assert cells["0", "c"]["too_small"] and cells["0", "c"]["recall"]["low"] < 0.1
    assert result["gap_rms"] == 0.5
    assert "there is no row of class '1' in group 'c'" in result["notes"][0]


def test_one_group_has_no_gap_and_one_class_has_one():
    assert audit(Y, P, sensitive_features=["a"] * 8).to_dict()["gap_rms"] is None
    assert audit([1] * 8, P, sensitive_features=G).gap_rms == 0


def test_a_class_that_is_only_predicted_counts_as_wrong():
    result = audit(Y, [2, *P[1:]], sensitive_features=G)
    assert (result.accuracy, result.classes) == (0.625, ["0", "1", "2"])
    assert "no label is '2'" in result.notes[0]


def test_true_is_still_1_beside_a_class_that_is_only_predicted():
    models = {"abstains": [-1, *P[1:]], "plain": P}
    result = audit(np.array(Y, bool), models, sensitive_features=G)
    assert [model.accuracy for model in result.models.values()] == [0.625, 0.75]
    assert result.differences["plain"].overall["accuracy"].value == 0.125


@pytest.mark.parametrize(
    ("predictions", "groups", "message"),
    [
        (np.linspace(0, 1, 8), G, "probabilities"),
        (np.full((8, 2), 0.5), G, "Turn probabilities"),
        (np.array(["no", "yes"])[P], G, "no class in common"),
        (P[1:], G, "y_pred has 7 rows"),
        (P, [None] * 8, "is empty"),
    ],
)
def test_misfitting_input_is_refused(predictions, groups, message):
    with pytest.raises(FairpipeError, match=message):
        audit(Y, predictions, sensitive_features=groups)


@pytest.mark.parametrize(
    ("classes", "groups", "message"),
    [(2, 6000, "looks like ids|limit is 1,000"), (501, 2, "limit is 500"), (300, 100, "cells")],
)
def test_limits(classes, groups, message):
    rows = np.arange(6000)
    with pytest.raises(FairpipeError, match=message):
        audit(rows % classes, rows % classes, sensitive_features=rows % groups)


def test_many_classes_and_groups():
    y, p, g = noisy(40, 15, rows=20_000)
    result = audit(y, p, sensitive_features=g)
    assert result.accuracy == (y == p).mean()
    assert result.classes == list(map(str, range(40)))
    assert result.sampling_floor.mean < result.gap_rms


def test_several_group_columns_equal_the_joined_one(fairpipe):
    y, p, both = noisy(2, 6)
    save(y=y, p=p, g=both // 3, h=both % 3, both=[f"{one // 3} / {one % 3}" for one in both])
    several = fairpipe(f"{AUDIT} --group h --json").json
    assert several == fairpipe(AUDIT.replace("group g", "group both --json")).json
    assert several == audit(y, p, sensitive_features=pd.read_csv("a.csv")[["g", "h"]]).to_dict()


def test_the_command_refuses_ids_typos_and_bad_usage(fairpipe):
    save(y=Y * 10, p=P * 10, g=range(80))
    fairpipe(AUDIT).refused("a.csv", "'g' has 80 different values", "looks like ids")
    fairpipe(AUDIT.replace("group g", "group gg")).refused("Did you mean 'g'")
    fairpipe(AUDIT.replace("a.csv", "b.csv")).refused("b.csv does not exist")
    fairpipe("audit a.csv").refused("--group", "fairpipe audit --help")
    fairpipe("").refused("COMMAND")


def test_users_names_stay_text_in_every_report(fairpipe):
    names = ["<script>alert(1)</script>", "a|b *c* $d$ \x1b[2J"]
    save(y=Y, p=P, g=np.repeat(names, 4))
    run = fairpipe(f"{AUDIT} --out report")
    assert "\x1b" not in run.out + run.err
    assert "by sampling alone" in " ".join(run.out.split())
    assert "<script>alert" not in Path("report/audit.html").read_text()
    assert r"a\|b \*c\* \$d\$" in Path("report/audit.md").read_text()
    assert json.loads(Path("report/audit.json").read_text())["groups"] == names


def test_an_audit_imports_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text("y,p,g\n0,0,a\n1,0,b\n")
    line = AUDIT.replace("a.csv", "").split()
    command = [sys.executable, "-X", "importtime", "-m", "fairpipe", *line, tmp_path / "a.csv"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "sklearn", "pandas", "scipy", "pyarrow", "matplotlib"}


def test_a_class_whose_rows_have_no_group_is_named():
    notes = " ".join(audit([0, 0, 1], [0, 0, 1], sensitive_features=["a", "b", None]).notes)
    assert "class '1' has no gap" in notes
    assert "every label" not in notes


def test_arrays_of_other_kinds_are_read_as_they_are_meant():
    import pyarrow as pa

    stars = np.array([0.1, 1.1])
    result = audit(stars, stars.astype(np.float32), sensitive_features=pa.table({"g": ["a", "b"]}))
    assert (result.accuracy, result.groups) == (1, ["a", "b"])
    masked = np.ma.array([1, 2], mask=[False, True])
    assert audit([0, 1], [0, 1], sensitive_features=masked).rows_without_group == 1
    with pytest.raises(FairpipeError, match="not NoneType"):
        audit(Y, P, sensitive_features=None)


def test_a_column_scored_against_itself_is_pointed_out(fairpipe):
    pd.DataFrame({"y": Y, "g": G}).to_csv("a.csv")
    done = fairpipe("audit a.csv --label y --prediction Y --group g")
    assert "both label and prediction" in done.err
