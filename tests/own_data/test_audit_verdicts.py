"""A verdict covers everyone; floors on recall; the four-fifths rule; audits without labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairpipe import audit
from fairpipe.auditing.page import opening
from fairpipe.errors import FairpipeError
from tests.own_data.test_audit_review import (
    AUDIT,
    FAIR,
    TINY,
    UNFAIR,
    audited,
    rows_of,
    save,
    words,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

UNLABELLED = "audit a.csv --group g --criterion disparate_impact"


@pytest.mark.parametrize("bound", ["--max-gap 0.1", "--min-recall 0.7"])
@pytest.mark.parametrize(
    "skipped",
    [{"g": "c", "p": None}, {"g": "c", "y": None}, {"g": "c", "w": 0}, {"y": "c", "p": None}],
)
def test_a_group_or_class_whose_rows_were_all_skipped_was_not_judged(fairpipe, bound, skipped):
    table = rows_of(FAIR).assign(w=1)
    line = f"{AUDIT} --weight w --positive 1 {bound}"
    save(table)
    assert fairpipe(line).status == 0
    save(pd.concat([table.astype(object), table.head(50).assign(**skipped)]))
    run = fairpipe(line)
    assert run.status == 3
    assert "too few rows to tell" in words(run) and "no row could be scored for 'c'" in words(run)


def test_one_class_over_the_bound_breaks_it_however_many_are_fair():
    labels, groups = np.arange(56_000) % 28, np.arange(56_000) // 28 % 2
    right = np.arange(56_000) // 56 < np.where((labels == 5) & (groups == 0), 500, 900)
    found = audit(
        labels, np.where(right, labels, 27 - labels), sensitive_features=groups, max_gap=0.1
    )
    assert found.gap.high < 0.1 and found.verdict == "not met"
    assert "the gap is over the bound for '5'" in opening(found)


@pytest.mark.parametrize(
    ("cells", "bounds", "verdict"),
    [
        (FAIR, "--min-recall 0.75", "met"),
        (FAIR, "--min-recall 0.79", "too few rows to tell"),
        (FAIR, "--min-recall 0.85", "not met"),
        (FAIR | TINY, "--min-recall 0.75", "too few rows to tell"),
        (FAIR | {(0, "b"): (5, 0)}, "--min-recall 0.75", "met"),  # only the positive class counts
        (UNFAIR, "--min-recall 0.5 --max-gap 0.1", "not met"),
        (UNFAIR, "--min-recall 0.7 --max-gap 0.3", "not met"),
        (UNFAIR, "--min-recall 0.5 --max-gap 0.3", "met"),
    ],
)
def test_a_floor_on_recall_has_the_gaps_verdicts(fairpipe, cells, bounds, verdict):
    save(rows_of(cells))
    run = fairpipe(f"{AUDIT} {bounds} --json")
    assert (run.json["verdict"], run.status) == (verdict, 0 if verdict == "met" else 3)


@pytest.mark.parametrize("floor", ["0", "1", "80", "-0.5", "nan"])
def test_an_impossible_floor_is_refused_before_the_file_is_read(fairpipe, floor):
    fairpipe(f"{AUDIT} --min-recall={floor}").refused("min_recall", "above 0 and under 1")


@pytest.mark.parametrize(("selected", "verdict"), [(1000, "met"), (810, None), (700, "not met")])
def test_disparate_impact_with_a_bound_of_a_fifth_is_the_four_fifths_rule(selected, verdict):
    decisions = np.r_[np.arange(2000) < 1000, np.arange(2000) < selected]
    options = {"criterion": "disparate_impact", "max_gap": 0.2}
    found = audit(y_pred=decisions, sensitive_features=np.repeat(["a", "b"], 2000), **options)
    assert found.gap.value == pytest.approx(1 - selected / 1000)
    assert found.verdict == (verdict or "too few rows to tell")
    assert found.verdict in set(found.by_group.four_fifths)


@pytest.mark.parametrize("model", ["--prediction p", "--score s"])
def test_without_labels_the_selection_rates_are_the_same_and_the_rest_is_null(fairpipe, model):
    save(rows_of(UNFAIR).assign(s=lambda table: 0.2 + 0.6 * table.p))
    line = f"{UNLABELLED} {model} --max-gap 0.2"
    blind, whole = fairpipe(f"{line} --json").json, fairpipe(f"{line} --label y --json").json
    assert blind.keys() == whole.keys()
    for key in ("gap", "verdict", "demographic_parity", "reference", "rows"):
        assert blind[key] == whole[key]
    assert blind["by_group"]["b"]["selection_ratio"] == pytest.approx(0.4 / 0.6)
    assert blind["accuracy"] is blind["gap_rms"] is blind["by_group"]["b"]["recall"] is None
    run = fairpipe(f"{line} --out report")
    assert run.status == 3 and "rule is not met for 'b'" in words(run)
    assert "accuracy" not in run.out + Path("report/audit.md").read_text()


def test_models_are_compared_without_labels(fairpipe):
    save(rows_of(UNFAIR).assign(new=lambda table: table.p.mask(table.g == "b", table.index % 2)))
    found = fairpipe(f"{UNLABELLED} --prediction p --prediction new --json").json
    change = found["differences"]["new"]
    assert change["gap"]["value"] == pytest.approx(1 / 6 - 1 / 3) and change["gap"]["high"] < 0
    assert [group["outcome"] for group in change["by_group"].values()][1] == "gained"


def test_what_needs_labels_says_so(fairpipe):
    save(rows_of(UNFAIR).assign(s=np.linspace(0, 1, 4000)))
    fairpipe("audit a.csv --group g --prediction p").refused("needs labels", "disparate_impact")
    fairpipe(f"{UNLABELLED} --prediction p --min-recall 0.8").refused("needs labels")
    fairpipe(f"{UNLABELLED} --prediction s").refused("--score")
    with pytest.raises(FairpipeError, match="needs labels"):
        audit(None, [0, 1], sensitive_features=["a", "b"], criterion="equalized_odds")


def test_the_words_about_chance_agree_with_the_intervals():
    rng, said = np.random.default_rng(0), set()
    for _ in range(25):
        sizes = rng.choice([30, 60, 900], 6)
        hits = rng.binomial(sizes, rng.choice([0.8, 0.88], 6))
        cells = zip(np.ndindex(2, 3), zip(sizes, hits, strict=True), strict=True)
        found = audited(rows_of(dict(cells)))
        sure = "more than chance" in opening(found)
        assert sure == found.gap.beyond_chance == (found.gap.low > 0)
        assert not (sure and "perfectly fair" in opening(found))
        said.add(sure)
    assert said == {True, False}


def test_no_change_is_wider_than_the_two_audits_allow():
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(2, size=(2, 160))
    models = {name: np.where(rng.random(160) < 0.8, labels, 1 - labels) for name in ("old", "new")}
    found = audit(labels, models, sensitive_features=groups)
    old, new = ({"gap": model.gap} | model.intervals for model in found.models.values())
    for name, change in found.differences["new"].overall.items():
        assert new[name].low - old[name].high <= change.low < change.high
        assert change.high <= new[name].high - old[name].low


def test_a_list_of_group_columns_is_a_table_of_them():
    table = rows_of(UNFAIR).assign(h=lambda table: table.index % 2)
    as_list, as_table = (
        audit(table.y, table.p, sensitive_features=groups).to_dict()
        for groups in ([table.g, table.h], table[["g", "h"]])
    )
    assert as_list == as_table
