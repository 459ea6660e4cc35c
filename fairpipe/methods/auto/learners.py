"""The base models that are blended, as NumPy arrays. `fit_learners.py` trains them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from fairpipe.methods.auto.features import Features
from fairpipe.methods.auto.ngrams import FactoredMatrix

Shape = tuple[int, int]  # classes, groups
RowIndex = np.ndarray | slice


class ClassGroupLogits(NamedTuple):
    """A base model's two terms. They sum to log P(class, group | x), up to cell and row biases."""

    classes: np.ndarray  # [row, class, 1]
    groups: np.ndarray  # [row, class or 1, group]

    @classmethod
    def additive(cls, scores: np.ndarray, classes: int) -> Self:
        return cls(scores[:, :classes, None], scores[:, None, classes:])


class BaseLearner(Protocol):
    def terms(self, features: Features, rows: RowIndex, shape: Shape) -> ClassGroupLogits: ...

    @classmethod
    def mean(cls, folds: Sequence[Self]) -> Self:
        """Merge the folds' models into one whose logits are the mean of theirs."""


@dataclass(frozen=True)
class GivenScores:
    """The scores of the model that is being repaired."""

    def terms(self, features: Features, rows: RowIndex, shape: Shape) -> ClassGroupLogits:
        assert features.inputs.scores is not None
        scores = features.inputs.scores[rows].astype(np.float32)
        return ClassGroupLogits(scores[..., None], np.zeros((len(scores), 1, shape[1]), np.float32))

    @classmethod
    def mean(cls, folds: Sequence[Self]) -> Self:
        return cls()


@dataclass(frozen=True)
class Linear:
    weight: np.ndarray  # [features, classes + groups]

    def terms(self, features: Features, rows: RowIndex, shape: Shape) -> ClassGroupLogits:
        return ClassGroupLogits.additive(features.dense[rows] @ self.weight, shape[0])

    @classmethod
    def mean(cls, folds: Sequence[Self]) -> Self:
        return cls(np.mean([fold.weight for fold in folds], axis=0))


class SparseLinear(Linear):
    def terms(self, features: Features, rows: RowIndex, shape: Shape) -> ClassGroupLogits:
        return ClassGroupLogits.additive(
            block_product(features.blocks, self.weight)[rows], shape[0]
        )


@dataclass(frozen=True)
class Mlp:
    """One hidden layer of ReLUs."""

    hidden: np.ndarray  # [features, width]
    bias: np.ndarray  # [width]
    output: np.ndarray  # [width, classes + groups]

    def terms(self, features: Features, rows: RowIndex, shape: Shape) -> ClassGroupLogits:
        active = np.maximum(features.dense[rows] @ self.hidden + self.bias, 0)
        return ClassGroupLogits.additive(active @ self.output, shape[0])

    @classmethod
    def mean(cls, folds: Sequence[Self]) -> Self:
        return cls(
            np.hstack([fold.hidden for fold in folds]),
            np.hstack([fold.bias for fold in folds]),
            np.vstack([fold.output for fold in folds]) / len(folds),
        )


def block_product(blocks: list[FactoredMatrix], weight: np.ndarray) -> np.ndarray:
    """Multiply the blocks, concatenated by columns, by `weight`."""
    scores: Any = 0
    for block in blocks:
        product, weight = np.split(weight, [block[-1].shape[1]])
        for factor in reversed(block):
            product = factor @ product
        scores = scores + product
    return scores
