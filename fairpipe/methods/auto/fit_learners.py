"""Training the linear models, the MLP and the blend, all by maximum likelihood.

A row with an unknown group contributes P(class | x), which is the sum over the groups.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.optimize
import torch
from torch import Tensor

from fairpipe.methods.auto.features import Features
from fairpipe.methods.auto.learners import (
    ClassGroupLogits,
    Linear,
    Mlp,
    SparseLinear,
    block_product,
)
from fairpipe.methods.auto.model import Blend, blend_features
from fairpipe.methods.auto.ngrams import FactoredMatrix
from fairpipe.methods.auto.targets import Fold, Targets
from fairpipe.training.adam import Adam

# Ridge penalties, for rows of unit norm. They need no tuning: the blend rescales the scores.
_DENSE_PENALTY, _SPARSE_PENALTY, _BIAS_PENALTY, _BLEND_PENALTY = 1.0, 2.0, 0.1, 2.0
_COVARIANCE_ROWS, _VALIDATION_ROWS = 20_000, 5000
_WIDTH, _DROPOUT = 96, 0.3
_BATCH, _LEARNING_RATE, _MAX_EPOCHS = 320, 3e-3, 30
_INPUT_NORM = 6.0  # the MLP's inputs are scaled to this root-mean-square norm


def fit_linear(features: Features, folds: Sequence[Fold]) -> list[Linear]:
    """Fit ridge logistic regression per fold, in the PCA basis so that L-BFGS converges quickly."""
    sample = features.dense[:: 1 + len(features.dense) // _COVARIANCE_ROWS].astype(np.float64)
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    axes, variances = axes.astype(np.float32), variances.clip(1e-9)[:, None]
    blocks, penalty = [[features.dense, axes]], _DENSE_PENALTY * variances.sum()
    return [
        Linear(axes @ _regression(blocks, variances * train.weights.sum(), penalty, train))
        for train, _ in folds
    ]


def fit_sparse_linear(features: Features, folds: Sequence[Fold]) -> list[SparseLinear]:
    """Fit logistic regression on the sparse features in each fold, with a penalty per feature.

    As in NBSVM (Wang and Manning 2012), a feature is penalised less the more its rate differs
    between classes or between groups, so a few informative words can have large weights.
    """
    ones = np.ones((len(features.dense), 1), np.float32)
    squares = [_transposed([part.power(2) for part in block], ones) for block in features.blocks]
    present = [[part != 0 for part in block] for block in features.blocks]
    models = []
    for train, _ in folds:
        in_class = train.in_class * train.weights
        in_group = (train.possible_groups & (train.groups >= 0)) * train.weights
        penalties = []
        for block, summed_squares in zip(present, squares, strict=True):
            variance = np.hstack([_rate_variance(block, in_class), _rate_variance(block, in_group)])
            squared_norm = (variance * summed_squares).sum(axis=0) / len(ones)
            penalties.append(_SPARSE_PENALTY * squared_norm.clip(1e-9) / variance)
        weight = _regression(features.blocks, np.vstack(squares), np.vstack(penalties), train)
        models.append(SparseLinear(weight))
    return models


def fit_mlp(features: Features, folds: Sequence[Fold], rng: np.random.Generator) -> list[Mlp]:
    """Train one MLP per fold, all at once, with early stopping on their total held-out loss.

    The returned weights are a running average of Adam's iterates.
    """
    dense, targets = features.dense, folds[0].train
    scale = _INPUT_NORM / (float(np.sqrt(np.einsum("ij,ij->i", dense, dense).mean())) or 1)
    train = np.stack([fold.train.weights for fold in folds])
    held_out = np.stack([fold.held_out.weights for fold in folds])
    layer = len(folds), _WIDTH
    shapes = (dense.shape[1], *layer), layer, (*layer, sum(targets.shape))
    start = [rng.normal(0, 0.07, shape) for shape in shapes]
    start.append(np.log([fold.train.cell_sizes for fold in folds]))
    weights = [_tensor(part) for part in start]
    averaged, adam = [weight.clone() for weight in weights], Adam(weights, beta2=0.99)

    def loss(weights: list[Tensor], rows: np.ndarray, by_fold: np.ndarray, mask: Any = 1) -> Tensor:
        """`by_fold` [fold, row] holds the row weights, and `mask` is the dropout mask."""
        hidden, bias, output, cell_bias = weights
        sums = _product([[dense[rows] * scale]], hidden.flatten(1)).view(-1, *layer)
        active = (sums + bias).relu() * mask  # [row, fold, width]
        scores = (active.flatten(1) @ torch.block_diag(*output)).T.contiguous()
        losses = _additive_losses(scores.view(len(folds), -1, len(rows)), cell_bias, targets[rows])
        return (losses * _tensor(by_fold[:, rows])).sum()

    rows, validation = (np.flatnonzero(part.any(axis=0)) for part in (train, held_out))
    validation = rng.permutation(validation)[:_VALIDATION_ROWS]
    steps = int(np.clip(len(rows) / _BATCH, 10, 200))  # in an epoch
    history: list[tuple[float, list[np.ndarray]]] = []
    for epoch in range(_MAX_EPOCHS):
        batches = np.resize(rng.permutation(rows), (steps, min(_BATCH, len(rows))))
        for index, batch in enumerate(batches):
            kept = (rng.random((len(batch), 1, _WIDTH), np.float32) > _DROPOUT) / (1 - _DROPOUT)
            adam.step(loss(weights, batch, train, _tensor(kept)), _LEARNING_RATE)
            for mean, weight in zip(averaged, weights, strict=True):
                mean.lerp_(weight.detach(), 1 / (steps if epoch else index + 1))
        arrays = [part.numpy().copy() for part in averaged[:3]]
        history.append((loss(averaged, validation, held_out).item(), arrays))
        if epoch > 1 and history[-1][0] > 0.999 * history[-3][0]:
            break
    hidden, bias, output = min(history, key=lambda entry: entry[0])[1]
    return list(map(Mlp, hidden.swapaxes(0, 1) * scale, bias, output))


def fit_blend(
    members: Sequence[ClassGroupLogits],
    targets: Targets,
    allowed: np.ndarray | None,
    rescale_first: bool,
) -> Blend:
    """Fit the blend, with a ridge penalty towards the base models' mean.

    `allowed` comes from `allowed_groups`. `rescale_first` standardises the first base model's
    scores: use it for a user's own model, whose scores may have any scale.
    """
    # Standardise.
    terms, scores = blend_features(members)
    centres = [term.mean(axis=2, keepdims=True) for term in terms]
    terms = [term - centre for term, centre in zip(terms, centres, strict=True)]
    scales = np.ones(len(terms))
    if rescale_first:
        scales[:2] = [term.std() or 1 for term in terms[:2]]
    centre = scores.mean(axis=1)
    spread = scores.std(axis=1).clip(0.1 * np.repeat(scales, targets.shape * len(members)))
    features = [_tensor(term / scale) for term, scale in zip(terms, scales, strict=True)]
    standard_scores = _tensor((scores - centre[:, None]) / spread[:, None])

    # Fit the change from the starting slopes, mixing and bias. A logit of -50 rules a group out.
    sizes, weights = targets.cell_sizes, _tensor(targets.weights)
    start_slope, start_bias = 1 / len(members), np.log(sizes)
    ruled_out = 0 if allowed is None else _tensor(-50.0 * ~allowed)
    labels = torch.tensor(targets.labels).long().expand(1, sizes.shape[1], -1)
    other_groups = _tensor(-50.0 * ~targets.possible_groups)
    penalties = _BLEND_PENALTY, _BLEND_PENALTY * len(scores), _BIAS_PENALTY

    def loss(*changes: Any) -> Tensor:
        blend = Blend(start_slope + changes[0], changes[1], _tensor(start_bias) + changes[2])
        logits = blend.logits(features, standard_scores) + ruled_out
        observed = (logits.gather(0, labels)[0] + other_groups).logsumexp(dim=0)
        ridge = sum(p * change.square().sum() for p, change in zip(penalties, changes, strict=True))
        return (weights * (logits.logsumexp(dim=(0, 1)) - observed)).double().sum() + ridge / 2

    curvatures = [
        np.array([0.1 * targets.weights.sum() * term.numpy().var() for term in features]),
        np.repeat(sizes.reshape(-1, 1) / 2, len(scores), axis=1),
        sizes / 2 + 1,
    ]
    curvatures = [curvature + ridge for curvature, ridge in zip(curvatures, penalties, strict=True)]
    slopes, mixing, bias = _minimise(loss, curvatures, 2e-6)

    # Undo the standardising.
    slopes, mixing = (start_slope + slopes) / scales, mixing / spread
    shift = sum(slope * mean[..., 0] for slope, mean in zip(slopes, centres, strict=True))
    return Blend(slopes, mixing, start_bias + bias - shift - (mixing @ centre).reshape(bias.shape))


def _regression(
    blocks: list[FactoredMatrix], squares: np.ndarray, penalty: Any, train: Targets
) -> np.ndarray:
    """Fit ridge logistic regression of class and group. `squares` is each feature's Σ x²."""
    sizes, weights = train.cell_sizes, _tensor(train.weights)
    shares = np.concatenate([sizes.sum(axis=1), sizes.sum(axis=0)]) / sizes.sum()
    curvature = penalty + squares * (0.6 * shares * (1 - shares) + 1e-3)
    ridge, start_bias = _tensor(np.asarray(penalty)), _tensor(np.log(sizes))

    def loss(weight: Tensor, bias: Tensor) -> Tensor:
        scores = _product(blocks, weight).T.contiguous()
        fit = (weights * _additive_losses(scores, start_bias + bias, train)).double().sum()
        return fit + ((ridge * weight * weight).sum() + _BIAS_PENALTY * bias.square().sum()) / 2

    return _minimise(loss, [curvature, sizes / 2 + 1], 2e-4)[0]


def _minimise(
    loss: Callable[..., Tensor], curvatures: Sequence[np.ndarray], tolerance: float
) -> list[np.ndarray]:
    """Minimise `loss` with SciPy's L-BFGS, starting from zeros, and return the solution's arrays.

    `curvatures` estimates the Hessian's diagonal. Preconditioning with it saves most iterations.
    """
    scale = _tensor(np.concatenate([curvature**-0.5 for curvature in curvatures], axis=None))

    def arrays(point: Tensor) -> list[Tensor]:
        parts = (point * scale).split([template.size for template in curvatures])
        return [part.view(template.shape) for part, template in zip(parts, curvatures, strict=True)]

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        point = _tensor(values).requires_grad_()
        value = loss(*arrays(point))
        return value.item(), torch.autograd.grad(value, point)[0].numpy()

    options = {"ftol": tolerance, "maxiter": 100, "maxcor": 5, "maxls": 10}
    result = scipy.optimize.minimize(
        objective, np.zeros(len(scale)), jac=True, method="L-BFGS-B", options=options
    )
    return [part.numpy() for part in arrays(_tensor(result.x))]


def _additive_losses(scores: Tensor, cell_bias: Tensor, targets: Targets) -> Tensor:
    """Each row's −log P(y, g | x), if a cell's logit is its class's score + its group's + a bias.

    `scores` is [..., classes + groups, row], and `cell_bias` [..., class, group].
    """
    classes, groups = (
        (part - part.detach().amax(dim=-2, keepdim=True)).clamp_min(-30).exp()
        for part in scores.split(list(targets.shape), dim=-2)
    )
    cells, in_class = cell_bias.exp(), _tensor(targets.in_class)
    total = (classes * (cells @ groups)).sum(dim=-2)
    observed = (groups * _tensor(targets.possible_groups) * (cells.mT @ in_class)).sum(dim=-2)
    return total.log() - observed.log() - (classes * in_class).sum(dim=-2).log()


class _BlockProduct(torch.autograd.Function):
    """`block_product` with a gradient. NumPy's and SciPy's products are faster than torch's."""

    @staticmethod
    def forward(context: Any, blocks: list[FactoredMatrix], weight: Tensor) -> Tensor:
        context.blocks = blocks
        return _tensor(block_product(blocks, weight.numpy()))

    @staticmethod
    def backward(context: Any, *by_row: Tensor) -> tuple[None, Tensor]:
        parts = [_transposed(block, by_row[0].numpy()) for block in context.blocks]
        return None, _tensor(np.concatenate(parts) if len(parts) > 1 else parts[0])


_product: Any = _BlockProduct.apply


def _transposed(block: FactoredMatrix, by_row: np.ndarray) -> np.ndarray:
    """Return blockᵀ @ `by_row`."""
    for factor in block:
        by_row = factor.T @ by_row
    return by_row


def _rate_variance(present: FactoredMatrix, members: np.ndarray) -> np.ndarray:
    """Each feature's smoothed variance of log rate across the sets of rows `members` [set, row]."""
    counts = _transposed(present, members.T.astype(np.float32))
    shares = (counts.sum(axis=0) + 1) / (counts.sum() + len(members))
    rates = np.log(counts / shares + len(members))
    return np.broadcast_to((rates.std(axis=1, keepdims=True) + 0.1) ** 2, counts.shape)


def _tensor(array: np.ndarray) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32)
