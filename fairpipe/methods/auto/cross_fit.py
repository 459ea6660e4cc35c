"""Training `auto`: fit base models in folds, blend them, and search for decision rules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from fairpipe.data.inputs import Inputs
from fairpipe.data.splitting import cells_of, fold_rows
from fairpipe.evaluation.metrics import effective_sample_sizes
from fairpipe.methods.auto import fit_learners
from fairpipe.methods.auto.features import Features, Featuriser
from fairpipe.methods.auto.learners import BaseLearner, ClassGroupLogits, GivenScores
from fairpipe.methods.auto.model import AutoModel, allowed_groups, terms_to_blend
from fairpipe.methods.auto.rule_rates import RateEstimator
from fairpipe.methods.auto.rule_search import fit_rule_path, plain_rule
from fairpipe.methods.auto.targets import Fold, Targets
from fairpipe.methods.auto.trees import Trees
from fairpipe.methods.auto.wrapped import Wrapped, is_frozen
from fairpipe.training.problem import Problem, Rows

FOLDS = 5
_MAX_ROWS, _MAX_SCORES = 60_000, 400_000  # caps on the sample's rows, and on its rows × classes
_DEV_PSEUDO_ROWS = 20  # smooths dev's cell shares towards those of all rows, so that none is zero


def cross_fit(
    inputs: Inputs, rows: Rows, is_dev: np.ndarray, problem: Problem, seed: int
) -> tuple[AutoModel, np.ndarray]:
    """Return the model, and each row's out-of-fold P(class, group | x) as [class, group, row].

    `rows` gives the labels, groups, units and weights; a group of -1 is unknown. No base model
    trains on the rows marked `is_dev`, but the blend and the rules do. If there are any, the
    probabilities and macro-F1 are adjusted to their class × group proportions.
    """
    shape, rng = problem.shape, np.random.default_rng(seed)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
    targets = Targets(rows.labels, rows.groups, weights.astype(np.float32), shape)
    assert rows.units is not None
    units = np.unique_inverse(rows.units).inverse_indices
    cells, fold_of = cells_of(rows.labels, rows.groups), np.full(len(rows), -1)
    fold_of[~is_dev] = fold_rows(cells[~is_dev], units[~is_dev], FOLDS, seed)
    held_out = [fold_of == fold for fold in np.unique(fold_of[~is_dev])]
    folds = [  # with only one unit, there is nothing else to train on
        Fold(targets.only(~is_dev & ~mask if len(held_out) > 1 else mask), targets.only(mask))
        for mask in held_out
    ]

    # Train the base models.
    featuriser, features = Featuriser.fit(inputs, units, sum(shape))
    members, terms = {}, []
    for name, models in _base_models(features, folds, problem, rows.weights, rng):
        members[name] = type(models[0]).mean(models)
        scorers = [*models, members[name]]  # the folds' mean scores the dev rows
        terms.append(_held_out_terms(scorers, [*held_out, is_dev], features, shape))
    terms, allowed = terms_to_blend(terms, inputs), allowed_groups(inputs, shape[1])
    del features

    # Fit the blend to their out-of-fold scores, on a sample of the rows.
    kept, scale = _sample_rows(cells, min(_MAX_ROWS, max(_MAX_SCORES // shape[0], 10_000)), rng)
    sample = replace(targets[kept], weights=targets.weights[kept] * scale)
    sampled = [ClassGroupLogits(classes[kept], groups[kept]) for classes, groups in terms]
    wraps_model = inputs.scores is not None or problem.estimator is not None
    blend = fit_learners.fit_blend(
        sampled, sample, allowed_groups(inputs[kept], shape[1]), wraps_model
    )
    joint = calibrated = blend(terms, allowed)
    shares = overall_shares = targets.cell_sizes / targets.cell_sizes.sum()
    if is_dev.any():
        shares = targets.only(is_dev).cell_sizes + _DEV_PSEUDO_ROWS * overall_shares
        shares /= shares.sum()
        blend = replace(blend, bias=blend.bias + np.log(shares / overall_shares))
        joint = blend(terms, allowed)

    # Search for the rules.
    known = rows.groups >= 0
    sizes = effective_sample_sizes(
        rows.labels[known], rows.groups[known], units[known], weights[known], shape
    )
    rates = RateEstimator.of(joint[..., kept], calibrated[..., kept], sample, shares, sizes)
    model = AutoModel(featuriser, members, blend, np.zeros(0), np.zeros(0), point=0)
    return _with_rules(model, rates, inputs[kept], problem), joint


def _base_models(
    features: Features,
    folds: list[Fold],
    problem: Problem,
    weights: np.ndarray | None,
    rng: np.random.Generator,
) -> Iterator[tuple[str, Sequence[BaseLearner]]]:
    """Yield the name of each kind of base model that suits the inputs, and its model per fold."""
    if features.inputs.scores is not None:
        yield "scores", [GivenScores()] * len(folds)
    if (estimator := problem.estimator) is not None:
        classes = np.arange(problem.shape[0]) if problem.classes is None else problem.classes
        raw = features.inputs.raw
        yield "estimator", [Wrapped.fit(estimator, raw, fold, classes, weights) for fold in folds]
    if features.dense.size:
        yield "linear", fit_learners.fit_linear(features, folds)
        yield "perceptron", fit_learners.fit_mlp(features, folds, rng)
    if features.blocks:
        yield "sparse", fit_learners.fit_sparse_linear(features, folds)
    if Trees.is_suitable(features.table):
        yield "trees", Trees.fit(features, folds, rng)


def _held_out_terms(
    models: list[BaseLearner], masks: list[np.ndarray], features: Features, shape: tuple[int, int]
) -> ClassGroupLogits:
    """Score each mask's rows with its model, and return the logits in the original row order."""
    pairs = zip(models, masks, strict=True)
    parts = [model.terms(features, mask, shape) for model, mask in pairs if mask.any()]
    order = np.argsort(np.nonzero(masks)[1])
    return ClassGroupLogits(*(np.concatenate(term)[order] for term in zip(*parts, strict=True)))


def _with_rules(
    model: AutoModel, rates: RateEstimator, inputs: Inputs, problem: Problem
) -> AutoModel:
    """Fit the decision rules and add them to `model`. `inputs` holds the rows used in `rates`."""
    classes, groups = problem.shape
    goal, joint = problem.goal, rates.joint.numpy()
    argmax_rule = np.tile(np.array([[1], [0]], np.float32), (classes, 1, groups))  # a = 1, b = 0
    if inputs.scores is not None and inputs.groups is not None:
        # Weighting the softmax of the repaired model's scores equals offsetting those scores.
        centred = inputs.scores - inputs.scores.mean(axis=1, keepdims=True)
        spread = centred.std(axis=0).mean() or 1
        score_joint = softmax(centred / spread, axis=1).T[:, None] * joint.sum(axis=0)
        rates = replace(rates, joint=rates.joint.new_tensor(score_joint))
        rules = fit_rule_path(
            rates, argmax_rule, centred.argmax(axis=1), goal, multiplicative_only=True
        )
        offsets = spread * np.log(rules[:, :, 0], dtype=np.float64).transpose(0, 2, 1)
        return replace(model, rules=rules, offsets=np.pad(offsets, [(0, 0), (0, 1), (0, 0)]))
    start = argmax_rule if groups == 1 else plain_rule(rates)
    is_repair = inputs.scores is not None or is_frozen(problem.estimator)
    model = replace(model, rules=start[None], offsets=np.zeros((int(is_repair), 1, classes)))
    plain = model.scores(inputs, joint).argmax(axis=1)
    return replace(model, rules=fit_rule_path(rates, start, plain, goal, multiplicative_only=False))


def _sample_rows(
    cells: np.ndarray, max_rows: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Sample about `max_rows` rows, keeping small cells whole. Return ids and sampling weights."""
    sizes = np.bincount(cells)
    limit = sizes.max()
    while np.minimum(sizes, limit).sum() > max_rows and limit > 1:
        limit = int(0.9 * limit)
    keep_probability = np.minimum(limit / sizes, 1)[cells]
    kept = np.flatnonzero(rng.random(len(cells)) < keep_probability)
    scale = sizes[cells[kept]] / np.bincount(cells[kept])[cells[kept]]
    return kept, scale.astype(np.float32)
