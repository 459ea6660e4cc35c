"""What the models that are blended have in common."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from fairpipe.methods.auto.design import Views
from fairpipe.methods.auto.targets import Targets


class Terms(NamedTuple):
    """Their sum is a member's log P(class, group | x), but for a constant for each cell and row."""

    classes: np.ndarray  # [row, class, 1]
    groups: np.ndarray  # [row, class or 1, group]

    @classmethod
    def additive(cls, scores: np.ndarray, classes: int) -> Self:
        return cls(scores[:, :classes, None], scores[:, None, classes:])


class Member(Protocol):
    def terms(self, views: Views, rows: np.ndarray | slice, shape: tuple[int, int]) -> Terms: ...

    @classmethod
    def mean(cls, folds: Sequence[Self]) -> Self:
        """One model whose terms are the mean of the folds'."""


# Trains on the first targets, and may stop early by the second.
Learner = Callable[[Targets, Targets, np.random.Generator], Member]
