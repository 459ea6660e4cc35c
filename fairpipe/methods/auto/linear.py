"""Logistic regression of class and group at once, on dense features or on n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fairpipe.methods.auto.design import Views
from fairpipe.methods.auto.member import Learner, Member, Terms
from fairpipe.methods.auto.optimisers import minimise
from fairpipe.methods.auto.targets import Targets, additive_loss

# For rows of length 1. No search is needed: the blend corrects the scores' size afterwards.
_DENSE_PENALTY, _SPARSE_PENALTY = 1.0, 2.0
_BIAS_PENALTY = 0.1
_GRAM_ROWS = 20_000

Blocks = list[list[Any]]  # features side by side, each block as the factors of its matrix


@dataclass(frozen=True)
class Linear:
    weight: np.ndarray  # [features, classes + groups]

    @classmethod
    def learner(cls, views: Views) -> Learner:
        # Along the principal axes the features are uncorrelated, and a dozen steps suffice.
        sample = views.dense[:: 1 + len(views.dense) // _GRAM_ROWS].astype(np.float64)
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        axes, variances = axes.astype(np.float32), variances.clip(1e-9)[:, None]

        def learn(train: Targets, *_: object) -> Member:
            penalty = _DENSE_PENALTY * variances.sum()
            squares = variances * train.weights.sum()
            return cls(axes @ _fit([[views.dense, axes]], squares, penalty, train))

        return learn

    def terms(self, views: Views, rows: np.ndarray | slice, shape: tuple[int, int]) -> Terms:
        return Terms.additive(views.dense[rows] @ self.weight, shape[0])

    @classmethod
    def mean(cls, folds: Sequence[Self]) -> Self:
        return cls(np.mean([fold.weight for fold in folds], axis=0))


class SparseLinear(Linear):
    """A feature's weight is penalised less the more its counts differ between classes or groups.

    That is the idea of NBSVM (Wang and Manning 2012): a few telling words may weigh a lot.
    """

    @classmethod
    def learner(cls, views: Views) -> Learner:
        ones = np.ones((len(views.dense), 1), np.float32)
        squares = [_backward([[part.power(2) for part in block]], ones) for block in views.blocks]

        def learn(train: Targets, *_: object) -> Member:
            known = train.possible & (train.groups >= 0)
            penalties = []
            for block, own in zip(views.blocks, squares, strict=True):
                variance = np.hstack(
                    [_contrast(block, kind * train.weights) for kind in (train.in_class, known)]
                )
                length = (variance * own).sum(axis=0) / len(ones)
                penalties.append(_SPARSE_PENALTY * length.clip(1e-9) / variance)
            return cls(_fit(views.blocks, np.vstack(squares), np.vstack(penalties), train))

        return learn

    def terms(self, views: Views, rows: np.ndarray | slice, shape: tuple[int, int]) -> Terms:
        return Terms.additive(_forward(views.blocks, self.weight)[rows], shape[0])


def _contrast(block: list[Any], members: np.ndarray) -> np.ndarray:
    """[features, kinds]: how much a feature's log rate differs between the kinds, squared."""
    counts = members.T.astype(np.float32)
    for factor in block:
        counts = (factor != 0).T @ counts
    shares = (counts.sum(axis=0) + 1) / (counts.sum() + len(members))
    rates = np.log(counts / shares + len(members))
    return np.broadcast_to((rates.std(axis=1, keepdims=True) + 0.1) ** 2, counts.shape)


def _fit(blocks: Blocks, squares: np.ndarray, penalty: Any, train: Targets) -> np.ndarray:
    """Each weight is searched in units of its expected curvature, from its feature's `squares`."""
    sizes = train.cell_sizes
    shares = np.concatenate([sizes.sum(axis=1), sizes.sum(axis=0)]) / sizes.sum()
    unit = ((penalty + squares * (0.6 * shares * (1 - shares) + 1e-3)) ** -0.5).astype(np.float32)
    bias_unit, ridge = (sizes / 2 + 1) ** -0.5, (penalty * unit**2).astype(np.float32)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weight = point[: unit.size].reshape(unit.shape)
        bias = point[unit.size :].reshape(sizes.shape) * bias_unit
        scores = _forward(blocks, weight * unit)
        loss, by_score, by_bias = additive_loss(scores, np.log(sizes) + bias, train)
        pull = ridge * weight
        loss += float(np.vdot(pull, weight) + _BIAS_PENALTY * np.vdot(bias, bias)) / 2
        parts = (
            _backward(blocks, by_score) * unit + pull,
            (by_bias + _BIAS_PENALTY * bias) * bias_unit,
        )
        return loss, np.concatenate(parts, axis=None, dtype=np.float32)

    best = minimise(objective, np.zeros(unit.size + sizes.size, np.float32), 2e-4, steps=100)
    return best[: unit.size].reshape(unit.shape) * unit


def _forward(blocks: Blocks, weight: np.ndarray) -> np.ndarray:
    scores: Any = 0
    for block in blocks:
        product, weight = np.split(weight, [block[-1].shape[1]])
        for factor in reversed(block):
            product = factor @ product
        scores = scores + product
    return scores


def _backward(blocks: Blocks, by_row: np.ndarray) -> np.ndarray:
    parts = []
    for block in blocks:
        product = by_row
        for factor in block:
            product = (product.T @ factor).T
        parts.append(product)
    return np.concatenate(parts)
