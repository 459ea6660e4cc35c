"""What each method is for, shown on generated rows in which the group predicts the class."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from fairpipe.errors import FairpipeError
from fairpipe.methods import all_methods, blocks, expand, method_named, train_block
from fairpipe.methods.leace import fit_eraser
from fairpipe.methods.nullspace import NullspaceParams, group_directions
from fairpipe.methods.svm import OneVsRest
from fairpipe.training.problem import TrainingParams
from fairpipe.training.workers import ComputeParams
from tests.problems import held_out_scores, problem_with, rows_with, saved_and_loaded

SKEWED = problem_with([[850, 150], [150, 850]], dev_cell=300)
TRAINING = TrainingParams(hidden=16, epochs=5, learning_rate=0.02)


def trained(name, problem=SKEWED, training=TRAINING, **fields):
    config = method_named(name)(**fields)
    return train_block([config], problem, training, 0, ComputeParams(device="cpu"))[0]


@pytest.fixture(scope="module")
def plain():
    return held_out_scores(trained("vanilla").predictor, (2, 2))


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("balanced", {}),
        ("group_dro", {"step": 0.01}),
        ("dfr", {}),
        ("leace", {}),
        ("logit_adjust", {}),
        ("postprocess", {}),
        ("auto_logit", {}),
        ("ldam_reg", {"rho": 30}),
        ("perturb_sentence", {"epsilon": 0.45}),
    ],
)
def test_the_gap_is_at_least_halved_and_accuracy_kept(name, fields, plain):
    scores = held_out_scores(trained(name, **fields).predictor, (2, 2))
    assert plain.gap_rms > 0.3
    assert scores.gap_rms < plain.gap_rms / 2
    assert scores.accuracy > plain.accuracy


@pytest.mark.parametrize("hidden", [0, 8])
@pytest.mark.parametrize(
    "name", [name for name, one in all_methods().items() if one.reads == "features"]
)
def test_any_classes_and_groups_with_empty_cells_and_the_network_survives_saving(name, hidden):
    problem = problem_with([[60, 0, 9], [5, 40, 9], [0, 0, 30], [1, 20, 20]], dev_cell=10)
    training = TrainingParams(hidden=hidden, epochs=3, batch_size=32, learning_rate=0.05)
    block = blocks(expand(method_named(name)), 1)[0]
    result = train_block(block, problem, training, 0, ComputeParams(device="cpu"))[0]
    logits = result.predictor.logits(problem.dev.features)
    assert result.status == "ok"
    assert logits.shape == (len(problem.dev), 4)
    assert np.array_equal(saved_and_loaded(result.predictor).logits(problem.dev.features), logits)


@pytest.mark.parametrize("balanced", [True, False])
@pytest.mark.parametrize("c", [0.01, 10])
def test_the_svm_solves_linear_svcs_problem_on_projected_rows(c, balanced):
    rows = rows_with([[200, 40], [100, 30]])
    removed = np.linalg.qr(np.random.default_rng(0).normal(size=(12, 3)))[0].T
    projected = rows.features - rows.features @ removed.T @ removed
    weights = "balanced" if balanced else None
    expected = LinearSVC(C=c, class_weight=weights, dual=False, tol=1e-10).fit(
        projected, rows.groups
    )
    solution = OneVsRest(rows.features, rows.groups, c, balanced).solve(removed)[1]
    assert solution == pytest.approx([*expected.coef_[0], *expected.intercept_], abs=1e-4)


def test_inlp_keeps_only_directions_that_work_on_dev_and_hides_the_group():
    train, dev = SKEWED.train, SKEWED.dev
    found = group_directions(train, dev, 11, NullspaceParams(rounds=30, threshold=0.6), seed=0)
    assert 1 <= len(found) <= 3
    assert found @ found.T == pytest.approx(np.eye(len(found)), abs=1e-9)
    projected = dev.features - dev.features @ found.T @ found
    assert probe(dev.features, dev.groups) > 0.9
    assert probe(projected, dev.groups) < 0.62


def test_inlp_closes_the_gap_as_it_removes_directions_from_the_hidden_layer():
    none, some, many = (
        held_out_scores(trained("inlp", directions=count).predictor, (2, 2)) for count in (0, 3, 8)
    )
    assert many.gap_rms < some.gap_rms < none.gap_rms
    assert many.gap_rms < none.gap_rms / 2


def test_inlp_can_learn_its_directions_on_the_balanced_pool():
    problem = replace(problem_with([[300, 0], [0, 300]]), pool=rows_with([[300, 300], [300, 300]]))
    linear = TrainingParams(hidden=0)
    gaps = [
        held_out_scores(
            trained("inlp", problem, linear, learn_on=rows, refit="svm").predictor, (2, 2)
        )
        for rows in ("train", "pool")
    ]
    assert gaps[1].gap_rms < gaps[0].gap_rms / 2


def test_leace_erases_the_group_and_keeps_the_class():
    eraser, dev = fit_eraser(SKEWED, seed=0), SKEWED.dev
    erased = dev.features @ eraser.weight.T + eraser.bias
    assert probe(erased, dev.groups) < 0.58
    assert probe(erased, dev.labels) > probe(dev.features, dev.labels) - 0.02


def test_dfr_holds_out_rows_of_every_cell_of_train():
    held = method_named("dfr")(held_out=0.2).held_out_rows(SKEWED, seed=0)
    assert replace(SKEWED, train=SKEWED.train.take(held)).counts.tolist() == [[170, 30], [30, 170]]


def test_an_unknown_method_is_refused_with_the_nearest_name():
    with pytest.raises(FairpipeError, match="Did you mean 'ldam_reg'"):
        method_named("ldam-reg")


def probe(features, targets):
    half = len(targets) // 2
    model = LogisticRegression().fit(features[:half], targets[:half])
    return model.score(features[half:], targets[half:])
