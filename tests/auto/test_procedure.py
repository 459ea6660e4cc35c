"""The default method from rows to a frontier, on generated rows whose truth is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from fairpipe.data.inputs import Inputs
from fairpipe.evaluation.criteria import CRITERIA, RECALL, criterion_named
from fairpipe.evaluation.metrics import count_table, macro_f1
from fairpipe.experiment.params import LossParams
from fairpipe.experiment.params_file import load_params
from fairpipe.experiment.plan import configured_model, searched_configs
from fairpipe.methods import method_named, train_block
from fairpipe.methods.auto.model import gains
from fairpipe.methods.auto.training import cross_fit
from fairpipe.training.predictor import Predictor
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.workers import ComputeParams

SKEWED = np.array([[800, 200], [200, 800]])


def rows_with(sizes, seed=0):
    """One feature for each class and one for each group, under noise."""
    rng, (classes, groups) = np.random.default_rng(seed), np.shape(sizes)
    cells = rng.permutation(np.repeat(np.arange(classes * groups), np.ravel(sizes)))
    labels, members = np.divmod(cells, groups)
    means = np.hstack([np.eye(classes)[labels] * 1.2, np.eye(groups)[members] * 2.5])
    return Rows((means + rng.normal(size=means.shape)).astype(np.float32), labels, members)


def vectors(rows):
    return Inputs(vectors=rows.features)


def fresh_counts(model, sizes, inputs=vectors):
    """At each point of the frontier."""
    rows = rows_with(10 * np.array(sizes), seed=1)
    joint = np.concatenate(list(model.joint(inputs(rows))), axis=2)
    predictions = (gains(rule, joint).argmax(axis=0) for rule in model.rules)
    shape = np.shape(sizes)
    return np.array([count_table(rows.labels, rows.groups, one, shape) for one in predictions])


@pytest.mark.parametrize("name", CRITERIA)
def test_the_frontier_closes_each_criterions_gap_on_fresh_rows(name):
    sizes, criterion = [[1500, 500], [200, 1200]], criterion_named(name, positive=1)
    rows = rows_with(sizes)
    fitted = cross_fit(vectors(rows), rows, (2, 2), 0, criterion=criterion, emphases=[1, 4])
    counts = fresh_counts(fitted.model, sizes)
    gaps, f1 = criterion.gap(counts), macro_f1(counts)
    assert gaps[0] > 0.1 and gaps[-1] < 0.06 and f1[-1] > 0.62
    distances = np.hypot(1 - f1, gaps)
    # A precision here rests on about 80 predictions, too few to find the very best point.
    slack = 0.05 if name == "precision" else 0.01
    assert distances[fitted.model.point] < min(distances[0], distances.min() + slack)


def test_many_classes_and_groups_with_rare_and_empty_cells_and_most_groups_unknown():
    sizes = [[900, 200, 150], [150, 900, 0], [200, 150, 900], [60, 60, 200]]
    rows = rows_with(sizes)
    hidden = replace(rows, groups=np.where(np.arange(len(rows)) % 5 < 3, -1, rows.groups))
    model = cross_fit(vectors(rows), hidden, (4, 3), 0).model
    plain, chosen = fresh_counts(model, sizes)[[0, model.point]]
    assert RECALL.gap(chosen) < RECALL.gap(plain) / 3
    recalls = [np.einsum("cgc->c", one) for one in (plain, chosen)]
    assert (recalls[1] > recalls[0] / 2).all()


def test_unbiased_rows_keep_the_plain_rule():
    rows = rows_with([[500, 500], [500, 500]])
    fitted = cross_fit(vectors(rows), rows, (2, 2), 0)
    assert (fitted.shows_gap, fitted.model.point) == (False, 0)


def test_probabilities_follow_the_weights():
    rows = rows_with(SKEWED)
    weighted = replace(rows, weights=np.where(rows.labels, 1.0, 9.0))
    model = cross_fit(Inputs(table=rows.features), weighted, (2, 2), 0).model
    fresh = rows_with(SKEWED * [[9], [1]], seed=1)
    assert model.decide(Inputs(table=fresh.features))[1][:, 1].mean() == pytest.approx(
        0.1, abs=0.01
    )


def test_copies_of_a_unit_are_never_scored_by_a_model_that_saw_one():
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(120), 8)
    labels, groups = rng.integers(2, size=(2, 120))[:, units]
    rows = Rows(rng.normal(size=(120, 40)).astype(np.float32)[units], labels, groups, units=units)
    fitted = cross_fit(vectors(rows), rows, (2, 2), 0)
    assert (fitted.predictions(0) == labels).mean() < 0.7  # the labels are noise


def as_words(rows):
    words = [" ".join(f"w{i}x{round(x)}" for i, x in enumerate(row)) for row in rows.features]
    return Inputs(texts=np.array(words, object)[:, None])


def as_sparse(rows):
    columns = (np.arange(4) * 100 + (rows.features * 2).round() + 50).astype(int).ravel()
    ends = np.arange(0, len(columns) + 1, 4)
    return Inputs(sparse=sparse.csr_array((columns + 1.0, columns, ends), (len(rows), 10**5)))


def as_scores(rows):
    return Inputs(scores=rows.features[:, :2] + rows.features[:, 2:] / 2)


@pytest.mark.parametrize(
    ("inputs", "estimator"),
    [
        (as_words, None),
        (as_sparse, None),
        (lambda rows: Inputs(table=np.exp(4 * rows.features)), None),
        (lambda rows: replace(as_scores(rows), groups=rows.groups), None),
        (lambda rows: replace(as_scores(rows), table=rows.features[:, 2:]), None),
        (lambda rows: Inputs(raw=rows.features), LogisticRegression()),
    ],
)
def test_every_kind_of_input_gives_a_fair_model_that_survives_saving(inputs, estimator, tmp_path):
    rows = rows_with(SKEWED)
    model = cross_fit(inputs(rows), rows, (2, 2), 0, estimator=estimator).model
    model.save(tmp_path / "model")
    loaded = Predictor.load(tmp_path / "model")
    assert np.array_equal(loaded.logits(inputs(rows)), model.logits(inputs(rows)))
    plain, chosen = fresh_counts(loaded, SKEWED, inputs)[[0, loaded.point]]
    assert RECALL.gap(plain) > 0.3 and RECALL.gap(chosen) < 0.1 and macro_f1(chosen) > 0.76


@pytest.mark.parametrize("sizes", [[[1], [1]], [[2, 1], [0, 3]], [[9, 9], [0, 0], [1, 0]]])
def test_a_handful_of_rows_gives_finite_probabilities(sizes):
    rows = rows_with(sizes)
    inputs = Inputs(table=np.column_stack([rows.features, np.full((len(rows), 2), [1, np.nan])]))
    scores, chances = cross_fit(inputs, rows, np.shape(sizes), 0).model.decide(inputs)
    assert np.isfinite(scores).all() and chances.sum(axis=1) == pytest.approx(1)


def test_the_registered_method_aims_at_devs_shares():
    problem = Problem(rows_with(SKEWED * [[3], [1]]), rows_with([[200] * 2] * 2, seed=2), (2, 2))
    config = method_named("auto")()
    [trained] = train_block([config], problem, TrainingParams(), 0, ComputeParams())
    fresh = rows_with([[2000] * 2] * 2, seed=1)
    scores, chances = trained.predictor.decide(config.inputs(fresh))
    assert chances[:, 1].mean() == pytest.approx(0.5, abs=0.02)
    counts = count_table(fresh.labels, fresh.groups, scores.argmax(axis=1), (2, 2))
    assert macro_f1(counts) > 0.78 and RECALL.gap(counts) < 0.06


def test_params_that_set_the_keys_of_auto_logit_under_auto_get_it(tmp_path):
    def searched(path):
        return searched_configs(load_params(path), "tweets", "stereo_80")["auto"]

    (changes := tmp_path / "params.yaml").write_text("profiles: {demo: {grids: {auto: {tau: 2}}}}")
    assert [(one.tau, one.dropout) for one in searched(changes)] == [(2, 0), (2, 0.3)]
    released = searched(Path(__file__).parents[1] / "experiment/params_format_1.yaml")
    assert [one.name for one in released] == ["auto_logit"] * 6
    assert [one.name for one in searched(None)] == ["auto"]
    assert configured_model(LossParams(method="auto", tau=2)) == method_named("auto_logit")(tau=2)
    assert configured_model(LossParams(method="auto", rho=3)).name == "auto"
