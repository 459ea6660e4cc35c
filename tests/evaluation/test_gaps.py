from dataclasses import astuple

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from fairpipe.evaluation import performance
from fairpipe.evaluation.changes import Changes
from fairpipe.evaluation.comparisons import Scored, paired_difference
from fairpipe.evaluation.criteria import CRITERIA, criterion_named
from fairpipe.evaluation.gaps import Gap, Predictions, judged_gap
from fairpipe.evaluation.intervals import corrected_gap, gap_interval
from fairpipe.evaluation.metrics import count_table
from fairpipe.evaluation.records import Truth
from fairpipe.evaluation.old_sample import Sample
from tests.evaluation.builders import counts_of, random_rows

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def width(interval):
    return interval.high - interval.low


def test_tiny_cells_neither_make_nor_hide_the_gap():
    counts = counts_of([[600, 800, 0, 1], [800, 600, 1, 0]], [1000, 1000, 1, 1])
    gap = Gap.from_counts(counts)
    assert (gap.value, gap.corrected) == pytest.approx((0.2, 0.2), abs=0.002)
    assert gap.beyond_chance and 0.16 < gap.interval.low < gap.interval.high < 0.24
    assert gap.left_out == [(0, 2), (0, 3), (1, 2), (1, 3)]
    assert Gap.from_counts(counts, min_rows=1).value == 1
    unjudged = Gap.from_counts(counts, min_rows=1001)
    assert np.isnan([*astuple(unjudged.interval), unjudged.corrected]).all()
    assert unjudged.beyond_chance is unjudged.worst is None


def test_the_worst_class_is_named_however_many_dilute_it():
    hits = np.full((20, 2), 800)
    hits[7, 1] = 500
    gap = Gap.from_counts(counts_of(hits, 1000))
    assert gap.value == pytest.approx(0.3 / 20**0.5)
    assert (gap.worst.label, gap.worst.lowest, gap.worst.highest) == (7, 1, 0)
    assert gap.worst.gap.low > 0.2


@pytest.mark.parametrize("name", CRITERIA)
def test_plain_rows_give_the_count_tables_numbers_and_copies_count_once(name):
    labels, groups, predictions = rows = random_rows(3, 2, rows=900)
    criterion, counts = criterion_named(name, 1), count_table(*rows, (3, 2))
    gap = judged_gap(Sample(labels, groups, (3, 2)), predictions, criterion)
    assert astuple(gap.interval) == pytest.approx(
        astuple(gap_interval(counts, criterion)), abs=0.01
    )
    assert gap.corrected == pytest.approx(corrected_gap(counts, criterion), abs=0.002)

    labels, groups, predictions, units = (one.repeat(7) for one in (*rows, np.arange(900)))
    copied = judged_gap(Sample(labels, groups, (3, 2), units), predictions, criterion)
    np.testing.assert_allclose(copied.cells.effective_rows, gap.cells.rows)
    assert astuple(copied.interval) == pytest.approx(astuple(gap.interval))


def test_a_cell_from_one_unit_cannot_be_judged():
    labels, groups, predictions = random_rows(2, 2)
    units = np.where((labels == 1) & (groups == 0), 0, np.arange(1, 3001))
    gap = judged_gap(Sample(labels, groups, (2, 2), units), predictions)
    assert gap.left_out == [(1, 0)]
    assert gap.cells.effective_rows[1, 0] == pytest.approx(1)


def test_units_whose_rows_are_unrelated_cost_little():
    labels, groups, predictions = random_rows(2, 2, rows=8000)
    units = np.arange(8000) // 20
    plain, related = (
        judged_gap(Sample(labels, groups, (2, 2), one), predictions) for one in (None, units)
    )
    assert 0.95 < width(related.interval) / width(plain.interval) < 1.25


def test_weights_cost_about_what_kish_says():
    labels, groups, predictions = random_rows(2, 2, rows=20_000)
    weights = np.random.default_rng(1).exponential(size=20_000)  # which halves the evidence
    cells = judged_gap(Sample(labels, groups, (2, 2), weights=weights), predictions).cells
    np.testing.assert_allclose(cells.effective_rows, cells.rows / 2, rtol=0.1)


def test_auc_equals_scikit_learns_with_ties_and_weights_and_is_as_wide_as_a_bootstrap():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(2, size=1500), rng.exponential(size=1500)
    scores = (labels + rng.normal(size=1500)).round()

    def area(rows):
        sample = Sample(labels, np.zeros_like(labels), (2, 1), weights=weights).select(rows)
        return performance.as_rates(performance.auc(sample, 1, scores[rows]))[0]

    found = area(slice(None))
    assert found.value == pytest.approx(roc_auc_score(labels, scores, sample_weight=weights))
    drawn = [area(rng.integers(1500, size=1500)).value for _ in range(150)]
    assert width(found) == pytest.approx(3.92 * np.std(drawn), rel=0.2)


def test_a_paired_change_agrees_with_the_pipelines_bootstrap_and_is_never_certain():
    labels, groups, before = random_rows(2, 2, rows=8000)
    after = np.where(np.arange(8000) < 200, labels, before)
    sample = Sample(labels, groups, (2, 2))
    models = Predictions(sample, before), Predictions(sample, after)
    change = Changes(*models).gap()
    assert change.value == pytest.approx(models[1].gap().value - models[0].gap().value)
    truth = Truth(labels, groups, (2, 2), "rows")
    pair = Scored(truth, after[None]), Scored(truth, before[None])
    for name, found in (Changes(*models).overall() | {"gap_rms": change}).items():
        # Student's t for the few rows that differ makes it the wider one.
        assert 0.95 < width(found) / width(paired_difference(*pair, name)) < 1.25
    same = Changes(models[0], models[0]).overall()["accuracy"]
    assert same.low < same.value == 0 < same.high < 0.001
