"""The default method from rows to a frontier, judged on fresh rows."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from fairpipe.data.inputs import Inputs
from fairpipe.evaluation.criteria import RECALL, criterion_named
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.metrics import cell_recalls, dto, macro_f1
from fairpipe.methods.auto.method import POINTS, Auto
from fairpipe.training.problem import Rows
from tests.auto.problems import BALANCED, SKEWED, counts_on, rows_with, trained, vectors
from tests.problems import saved_and_loaded

CAREFUL = slice(1, 25)  # the points that may not level down


def fresh(sizes, **options):
    return rows_with(10 * np.array(sizes), seed=1, **options)


@pytest.mark.parametrize(
    "name", ["recall", "precision", "equalized_odds", "demographic_parity", "disparate_impact"]
)
def test_the_frontier_closes_each_criterions_gap_and_lifts_the_worst_cell(name):
    sizes, criterion = [[1500, 500], [200, 1200]], criterion_named(name, positive=1)
    counts = counts_on(fresh(sizes), trained(rows_with(sizes), goal=Goal(criterion=criterion)))
    gaps, f1, worst = criterion.gap(counts), macro_f1(counts), criterion.worst_rate(counts)
    assert gaps[0] > 0.1 and gaps[f1 > 0.65].min() < 0.05
    best = 1 + dto(f1, gaps)[CAREFUL].argmin()
    assert gaps[best] < 0.6 * gaps[0] and worst[best] > worst[0] + 0.03


def test_a_group_is_not_spoilt_to_match_one_that_cannot_be_helped():
    sizes, signal = [[1200] * 3] * 2, [1.4, 4.2, 1.7]
    counts = counts_on(fresh(sizes, signal=signal), trained(rows_with(sizes, signal=signal)))
    accuracies = cell_recalls(counts).mean(axis=1)  # [point, group]
    assert (accuracies[CAREFUL] > accuracies[0] - 0.02).all()
    gaps = RECALL.gap(counts)
    assert gaps[-1] < 0.6 * gaps[0]  # for whoever asks for it with a bound


def test_many_classes_and_groups_with_rare_and_empty_cells_and_most_groups_unknown():
    sizes = [[900, 200, 150], [150, 900, 0], [200, 150, 900], [60, 60, 200]]
    rows = rows_with(sizes)
    hidden = replace(rows, groups=np.where(np.arange(len(rows)) % 5 < 3, -1, rows.groups))
    plain, fair = counts_on(fresh(sizes), trained(hidden))[[0, BALANCED]]
    assert RECALL.gap(fair) < RECALL.gap(plain) / 2.5
    assert (np.einsum("cgc->c", fair) > np.einsum("cgc->c", plain) / 2).all()


def test_a_floor_on_recall_is_met_in_every_group_from_barely_to_amply():
    sizes = [[900, 200, 400], [150, 900, 400], [120, 150, 500]]
    results = trained(rows_with(sizes), goal=Goal(positive=2, min_recall=0.7))
    counts = counts_on(fresh(sizes), results)
    lowest, f1 = cell_recalls(counts)[:, 2].min(axis=1), macro_f1(counts)
    assert lowest[0] < 0.5 and lowest.max() > 0.85
    assert f1[lowest > 0.7].max() > f1[0] - 0.06
    assert RECALL.gap(counts)[lowest > 0.75].min() < 0.1


def test_probabilities_follow_the_weights():
    rows = rows_with(SKEWED)
    model = trained(replace(rows, weights=np.where(rows.labels, 1e-4, 9e-4)))[0].predictor
    chances = model.decide(vectors(rows_with(SKEWED * [[9], [1]], seed=1)))[1]
    assert chances[:, 1].mean() == pytest.approx(0.1, abs=0.01)


def test_copies_of_a_unit_are_never_scored_by_a_model_that_saw_one():
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(120), 8)
    labels, groups = rng.integers(2, size=(2, 120))[:, units]
    rows = Rows(rng.normal(size=(120, 40)).astype(np.float32)[units], labels, groups, units=units)
    assert (trained(rows)[0].held_out == labels).mean() < 0.7  # the labels are noise


def as_words(rows):
    words = [" ".join(f"w{i}x{round(x)}" for i, x in enumerate(row)) for row in rows.features]
    return Inputs(texts=np.array(words, object)[:, None])


def as_sparse(rows):
    columns = (np.arange(4) * 100 + (rows.features * 2).round() + 50).astype(int).ravel()
    ends = np.arange(0, len(columns) + 1, 4)
    return Inputs(sparse=sparse.csr_array((columns + 1.0, columns, ends), (len(rows), 10**5)))


def as_scores(rows):
    return Inputs(scores=rows.features[:, :2] + rows.features[:, -2:] / 2)


@pytest.mark.parametrize(
    "inputs",
    [
        as_words,
        as_sparse,
        lambda rows: Inputs(table=np.exp(4 * rows.features)),
        lambda rows: replace(as_scores(rows), groups=rows.groups),
        lambda rows: Inputs(scores=as_scores(rows).scores / 1e4, table=rows.features[:, 2:]),
    ],
)
def test_every_kind_of_input_gives_a_fair_model_that_survives_saving(inputs):
    results, new = trained(rows_with(SKEWED), inputs), fresh(SKEWED)
    loaded = replace(saved_and_loaded(results[BALANCED].predictor), point=7)
    assert np.array_equal(loaded.logits(inputs(new)), results[7].predictor.logits(inputs(new)))
    assert loaded.logits(inputs(new)[:1]) == pytest.approx(loaded.logits(inputs(new))[:1], abs=1e-6)
    plain, fair = counts_on(new, results, inputs)[[0, BALANCED]]
    assert RECALL.gap(plain) > 0.3 and RECALL.gap(fair) < 0.1 and macro_f1(fair) > 0.76
    if (given := inputs(new).scores) is not None:
        assert np.array_equal(results[0].predictor.predict(inputs(new)), given.argmax(axis=1))


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_repair_with_the_group_is_a_threshold_for_each_group_at_any_scale(scale):
    def inputs(rows):
        margins = rows.features[:, 1] - rows.features[:, 0] + np.array([-1, 1, 0, 0])[rows.groups]
        return Inputs(scores=np.outer(scale * margins, [0, 1]), groups=rows.groups)

    sizes = [[800, 200, 200, 3], [200, 800, 0, 0]]  # two groups have only one class
    results, new = trained(rows_with(sizes), inputs), fresh(sizes)
    model, given = results[BALANCED].predictor, inputs(new)
    thresholds = model.offsets[BALANCED, new.groups] @ [1, -1]
    assert np.array_equal(model.predict(given), given.scores[:, 1] > thresholds)
    assert not model.offsets[0].any()
    before, after = counts_on(new, results, inputs)[[0, BALANCED]]
    assert RECALL.gap(after) < RECALL.gap(before) / 4 and RECALL.worst_rate(after) > 0.7


@pytest.mark.parametrize("sizes", [[[1], [1]], [[2, 1], [0, 3]], [[9, 9], [0, 0], [1, 0]]])
def test_a_handful_of_rows_gives_finite_probabilities(sizes):
    def inputs(rows):
        return Inputs(table=np.column_stack([rows.features, np.full((len(rows), 2), [1, np.nan])]))

    results = trained(rows := rows_with(sizes), inputs, shape=np.shape(sizes))
    assert len(results) == len(results[0].predictor.rules) == POINTS
    assert np.isfinite(results[0].predictor.rules).all()
    scores, chances = results[-1].predictor.decide(inputs(rows))
    assert np.isfinite(scores).all() and chances.sum(axis=1) == pytest.approx(1)


def test_a_given_dev_set_is_not_trained_on_and_sets_the_shares():
    train, dev = rows_with(SKEWED * [[3], [1]]), rows_with([[200] * 2] * 2, seed=2)
    results, new = trained(train, dev=dev), fresh([[200] * 2] * 2)
    model = results[BALANCED].predictor
    assert np.array_equal(results[BALANCED].held_out[len(train) :], model.predict(vectors(dev)))
    assert model.decide(vectors(new))[1][:, 1].mean() == pytest.approx(0.5, abs=0.02)
    counts = counts_on(new, results)[BALANCED]
    assert macro_f1(counts) > 0.78 and RECALL.gap(counts) < 0.06


def test_without_ngrams_it_reads_the_vectors_alone():
    rows = replace(rows := rows_with(SKEWED), texts=as_words(rows).texts[:, 0])
    assert Auto().inputs(rows).parts.keys() == {"vectors", "texts"}
    assert Auto(ngrams=False).inputs(rows).parts.keys() == {"vectors"}
