from dataclasses import astuple

import numpy as np
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given, settings
from sklearn.metrics import precision_score

from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import CRITERIA, RECALL, criterion_named
from fairpipe.evaluation.metrics import Scores, count_table
from fairpipe.evaluation.scores import Scored
from tests.evaluation.builders import count_tables, counts_of, random_rows, seeded

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FAIRLEARN = {
    "equal_opportunity": fairlearn.equal_opportunity_difference,
    "false_positive_rate": fairlearn.false_positive_rate_difference,
    "precision": fairlearn.make_derived_metric(metric=precision_score, transform="difference"),
    "equalized_odds": fairlearn.equalized_odds_difference,
    "demographic_parity": fairlearn.demographic_parity_difference,
    "disparate_impact": lambda *rows, **more: 1 - fairlearn.demographic_parity_ratio(*rows, **more),
}


@pytest.mark.parametrize("name", FAIRLEARN)
@pytest.mark.parametrize(("classes", "positive", "weighted"), [(2, 0, False), (3, 2, True)])
def test_gaps_equal_fairlearn(name, classes, positive, weighted):
    labels, groups, predictions = random_rows(classes, 3, rows=600)
    weights = np.random.default_rng(0).exponential(size=600) if weighted else None
    counts = count_table(labels, groups, predictions, (classes, 3), weights)
    binary = (labels == positive).astype(int), (predictions == positive).astype(int)
    expected = FAIRLEARN[name](*binary, sensitive_features=groups, sample_weight=weights)
    criterion = criterion_named(name, positive)
    assert criterion.gap(counts) == pytest.approx(expected)
    assert Scored.from_counts(counts).gap(criterion).interval.value == pytest.approx(expected)


def test_the_default_is_the_root_mean_square_of_the_recall_gaps():
    counts = counts_of([[90, 60], [50, 90]], 100)
    assert RECALL.gap(counts) == Scores.from_counts(counts).gap == pytest.approx(0.125**0.5)
    assert criterion_named("recall", positive=1) == RECALL


def test_names_are_checked():
    assert criterion_named("equalised_odds") == criterion_named("equalized_odds")
    with pytest.raises(FairpipeError, match="Choose one of recall, equal_opportunity"):
        criterion_named("parity")
    with pytest.raises(FairpipeError, match="--positive"):
        criterion_named("precision")


@pytest.mark.parametrize("name", CRITERIA)
@settings(seeded, max_examples=10)
@given(count_tables)
def test_every_statistic_takes_weighted_counts_and_leading_axes(name, counts):
    criterion, counts = criterion_named(name, 0), counts * 1.3
    gap = Scored.from_counts(counts).gap(criterion).interval
    np.testing.assert_allclose(criterion.gap(np.stack([counts] * 2)), [gap.value] * 2, atol=1e-12)
    assert 0 <= gap.low <= gap.value <= gap.high <= 1 + 1e-9 or np.isnan(astuple(gap)).all()
    assert np.isnan(Scored.from_counts(counts).gap(criterion).floor.mean) == np.isnan(gap.value)


def test_each_criterion_sees_its_own_gap_and_no_other():
    model = Scored.from_counts(counts_of([[1800, 1400], [1600, 1600]], 2000))
    fair, unfair = (
        model.gap(criterion_named(n, 1)) for n in ("equal_opportunity", "equalized_odds")
    )
    assert (fair.interval.low, fair.beyond_chance) == (0, False)
    assert unfair.interval.low > 0.15
    assert fair.floor.p95 == pytest.approx(1.96 * np.sqrt(2 * 0.8 * 0.2 / 2000), rel=0.08)


@pytest.mark.parametrize(
    ("name", "positive", "worst"),
    [
        ("recall", 1, 0.6),
        ("equal_opportunity", 1, 0.7),
        ("false_positive_rate", 1, 0.6),  # 1 - the highest
        ("precision", 1, 0.8 / 1.2),
        ("equalized_odds", None, 0.6),
        ("demographic_parity", 0, 0.4),
        ("demographic_parity", 1, 0.375),
        ("demographic_parity", None, 0.375),
        ("disparate_impact", 1, 0.375),
    ],
)
def test_the_worst_rate_is_that_of_the_worst_served_cell(name, positive, worst):
    counts = counts_of([[95, 60, 0], [70, 80, 0]], [100, 100, 2])
    assert criterion_named(name, positive).worst_rate(counts, min_rows=30) == pytest.approx(worst)


def test_a_group_that_is_never_selected_is_served_worst():
    counts = counts_of([[90, 100], [80, 0]], 100)
    assert criterion_named("precision", 1).worst_rate(counts) == 0
    gap = Scored.from_counts(counts).gap(criterion_named("disparate_impact", 1))
    assert 0.9 < gap.interval.low < gap.value == gap.interval.high == 1
