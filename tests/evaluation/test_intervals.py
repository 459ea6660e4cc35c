"""One model's intervals, from counts and from rows with units or weights."""

import tracemalloc
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import stats
from sklearn.metrics import roc_auc_score

from fairpipe.evaluation import metrics, score_metrics
from fairpipe.evaluation.bounds import Rates
from fairpipe.evaluation.criteria import CRITERIA, RATES, RECALL, criterion_named
from fairpipe.evaluation.metrics import count_table
from fairpipe.evaluation.sample import Sample
from fairpipe.evaluation.scores import NAMES, Scored
from tests.evaluation.builders import count_tables, counts_of, random_rows, seeded, width

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def from_rows(rows, shape, **design):
    labels, groups, predictions = rows
    return Scored.from_rows(Sample(labels, groups, shape, **design), predictions)[0]


@pytest.mark.parametrize("size", [1, 3, 20, 200])
def test_a_rate_is_covered_about_95_times_in_100_whatever_the_truth(size):
    events, sizes = np.arange(size + 1), np.full(size + 1, size)
    bounds = Rates(events / size, sizes, sizes, sizes).bounds()
    truths = np.linspace(0, 1, 501)[:, None]
    covered = (bounds.low <= truths) & (truths <= bounds.high)
    assert (stats.binom.pmf(events, size, truths) * covered).sum(axis=1).min() > 0.94
    exact = stats.binomtest(size // 2, size).proportion_ci()
    assert astuple(bounds[size // 2])[1:] == pytest.approx(exact, abs=0.03)


@settings(seeded, max_examples=40)
@given(count_tables)
def test_every_interval_holds_the_plain_metric_or_is_undefined(counts):
    model, recalls = Scored.from_counts(counts), metrics.cell_recalls(counts)
    plain = {
        "accuracy": metrics.accuracy(counts),
        "macro_f1": metrics.macro_f1(counts),
        "gap_rms": metrics.gap_rms(recalls),
        "gap_mean": metrics.gap_mean(recalls),
        "worst_recall": np.fmin.reduce(recalls, axis=None),
    }
    for name in NAMES:
        value, low, high = astuple(model.interval(name))
        np.testing.assert_allclose([value, model.value(name)], plain.get(name, value), atol=1e-12)
        highest = np.sqrt(2) if name == "dto" else 1
        assert 0 <= low <= value <= high <= highest or np.isnan([value, low, high]).all(), name


def test_a_few_perfect_rows_do_not_prove_fairness():
    model = Scored.from_counts(counts_of([[3, 3], [3, 3]], 3))
    assert model.value("gap_rms") == 0
    assert model.interval("gap_rms").high > 0.3
    assert model.interval("worst_recall").low < 0.4
    assert model.interval("macro_f1").low < 0.85  # which gets all 12 rows right one time in seven


def test_tiny_cells_neither_make_nor_hide_the_gap():
    model = Scored.from_counts(counts_of([[600, 800, 0, 1], [800, 600, 1, 0]], [1000, 1000, 1, 1]))
    gap = model.gap(RECALL, 30)
    assert 0.16 < gap.interval.low < gap.value == pytest.approx(0.2) and gap.interval.high < 0.24
    assert gap.left_out == [(0, 2), (0, 3), (1, 2), (1, 3)]
    assert model.gap().value == 1 and model.gap().interval.low > 0.1
    unjudged = model.gap(RECALL, 1001)
    assert np.isnan(astuple(unjudged.interval)).all()
    assert unjudged.beyond_chance is unjudged.worst is None


def test_the_worst_class_is_named_however_many_dilute_it():
    hits = np.full((20, 2), 800)
    hits[7, 1] = 500
    gap = Scored.from_counts(counts_of(hits, 1000)).gap()
    assert gap.value == pytest.approx(0.3 / 20**0.5)
    assert (gap.worst.label, gap.worst.lowest, gap.worst.highest) == (7, 1, 0)
    assert gap.worst.gap.low == gap.by_term.low[7] > 0.2


@pytest.mark.parametrize(("classes", "groups"), [(3, 2), (40, 3)])  # exact blocks, and merged ones
def test_scores_are_as_wide_as_a_bootstrap_of_the_rows(classes, groups):
    counts = count_table(*random_rows(classes, groups, rows=60_000), (classes, groups))
    drawn = np.random.default_rng(0).multinomial(60_000, counts.ravel() / 60_000, 500)
    drawn = drawn.reshape(-1, *counts.shape)
    f1, model = metrics.macro_f1(drawn), Scored.from_counts(counts)
    expected = {"accuracy": metrics.accuracy(drawn), "macro_f1": f1}
    if groups == 2:
        expected["dto"] = metrics.dto(f1, metrics.gap_rms(metrics.cell_recalls(drawn)))
    for name, draws in expected.items():
        assert width(model.interval(name)) == pytest.approx(3.92 * draws.std(), rel=0.12)


def test_the_floor_of_two_large_cells_follows_from_the_chi_distribution():
    floor = Scored.from_counts(counts_of([[1800, 1200], [1200, 1800]], 2000)).gap().floor
    scale = np.sqrt(0.75 * 0.25 / 2000)
    assert floor.mean == pytest.approx(scale * stats.chi(2).mean(), rel=0.05)
    assert floor.p95 == pytest.approx(scale * stats.chi(2).ppf(0.95), rel=0.05)


@pytest.mark.parametrize("name", CRITERIA)
def test_rows_give_their_count_tables_intervals_and_copies_count_once(name):
    rows, criterion = random_rows(3, 2, rows=900), criterion_named(name, 1)
    gap = from_rows(rows, (3, 2)).gap(criterion)
    assert gap.interval == Scored.from_counts(count_table(*rows, (3, 2))).gap(criterion).interval
    copied = from_rows(np.repeat(rows, 7, axis=1), (3, 2), units=np.arange(900).repeat(7))
    np.testing.assert_allclose(copied.gap(criterion).cells.size, gap.cells.rows)
    assert astuple(copied.gap(criterion).interval) == pytest.approx(
        astuple(gap.interval), abs=0.003
    )


def test_every_rate_counts_the_units_behind_it():
    labels, groups, predictions = rows = random_rows(3, 2, rows=300)
    units = np.random.default_rng(0).integers(120, size=300)
    model = from_rows(rows, (3, 2), units=units)
    for rate, (label, group) in ((rate, cell) for rate in RATES for cell in np.ndindex(3, 2)):
        own, given = (labels == label) * 1, (predictions == label) * 1
        counted = (RATES[rate](own * given, own, given, 1)[1] > 0) & (groups == group)
        assert model.rates(rate).units[label, group] == len(set(units[counted]))


def test_a_cell_from_one_unit_is_worth_one_row():
    labels, groups, _ = rows = random_rows(2, 2)
    units = np.where((labels == 1) & (groups == 0), 0, np.arange(1, 3001))
    gap = from_rows(rows, (2, 2), units=units).gap(RECALL, 30)
    assert gap.left_out == [(1, 0)]
    assert gap.cells.size[1, 0] == pytest.approx(1)


def test_units_whose_rows_are_unrelated_cost_little():
    rows = random_rows(2, 2, rows=8000)
    plain, related = (from_rows(rows, (2, 2), units=u) for u in (None, np.arange(8000) // 20))
    assert 0.95 < width(related.interval("gap_rms")) / width(plain.interval("gap_rms")) < 1.25


def test_weights_cost_about_what_kish_says_and_the_rows_order_nothing():
    rows = np.array(random_rows(2, 2, rows=20_000))  # too many to be blocks of their own
    weights = np.random.default_rng(1).exponential(size=20_000)  # which halves the evidence
    model = from_rows(rows, (2, 2), weights=weights)
    np.testing.assert_allclose(
        model.rates("recall").size, model.rates("recall").rows / 2, rtol=0.12
    )
    backwards = from_rows(rows[:, ::-1], (2, 2), weights=weights[::-1])
    assert astuple(backwards.interval("dto")) == pytest.approx(astuple(model.interval("dto")))


def test_blocks_of_related_rows_give_the_interval_of_their_units():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(12):
        labels, groups, predictions = np.repeat(
            random_rows(2, 2, 400, rng.integers(99)), 10, axis=1
        )
        units, tables = np.arange(400).repeat(10), np.zeros((1, 20, 2, 2, 2))
        np.add.at(tables[0], (rng.permutation(400)[units] % 20, labels, groups, predictions), 1)
        of_units = from_rows((labels, groups, predictions), (2, 2), units=units)
        of_blocks = Scored.from_blocks(tables, "rows")
        ratios.append(width(of_blocks.interval("gap_rms")) / width(of_units.interval("gap_rms")))
    assert np.mean(ratios) == pytest.approx(1.03, abs=0.12)  # ignoring units would give 0.32


def test_auc_equals_scikit_learns_with_ties_and_weights_and_is_as_wide_as_a_bootstrap():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(2, size=1500), rng.exponential(size=1500)
    scores = (labels + rng.normal(size=1500)).round()

    def area(rows):
        sample = Sample(labels, np.zeros_like(labels), (2, 1), weights=weights).select(rows)
        return score_metrics.auc(sample, 1, scores[rows])

    found = area(slice(None))
    assert found.value == pytest.approx(roc_auc_score(labels, scores, sample_weight=weights))
    drawn = [area(rng.integers(1500, size=1500)).value for _ in range(150)]
    assert width(found) == pytest.approx(3.92 * np.std(drawn), rel=0.2)


def test_a_very_large_table_takes_little_memory():
    counts = np.random.default_rng(0).poisson(0.5, (100, 100, 100))
    tracemalloc.start()
    gap = Scored.from_counts(counts).interval("gap_rms")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert gap.low == 0
    assert peak < 300e6
