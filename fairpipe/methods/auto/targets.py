"""What the models learn: each row's class and, where it is known, its group."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

_PSEUDO_ROWS = 0.5  # a cell: they keep an empty one's share above zero


@dataclass(frozen=True)
class Targets:
    labels: np.ndarray
    groups: np.ndarray  # -1 for unknown
    weights: np.ndarray  # float32; 0 for rows that are held out
    shape: tuple[int, int]

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.labels[rows], self.groups[rows], self.weights[rows], self.shape)

    def only(self, rows: np.ndarray) -> Self:
        """The other rows weigh nothing. Unlike taking rows, it spares a copy of the features."""
        return replace(self, weights=self.weights * rows)

    @cached_property
    def possible(self) -> np.ndarray:
        """The groups that each row may be in: [group, row]."""
        return (self.groups == np.arange(self.shape[1])[:, None]) | (self.groups < 0)

    @cached_property
    def in_class(self) -> np.ndarray:
        """[class, row]"""
        return (self.labels == np.arange(self.shape[0])[:, None]).astype(np.float32)

    @cached_property
    def cell_sizes(self) -> np.ndarray:
        """Smoothed weight [class, group]. A class shares out its rows without a group."""
        weighted = self.in_class * self.weights
        known = (weighted * (self.groups >= 0)) @ self.possible.T + _PSEUDO_ROWS
        unknown = weighted @ (self.groups < 0)
        return known * (1 + unknown / known.sum(axis=1))[:, None]


def additive_loss(
    scores: np.ndarray, cell_bias: np.ndarray, targets: Targets
) -> tuple[float, np.ndarray, np.ndarray]:
    """−Σ log P(y, g | x), if log P(k, g | x) is a class's score + a group's score + a cell's bias.

    `scores` is [row, classes + groups]. The gradients of both come back too. A row without a
    group counts with P(y | x).
    """
    classes, groups = (_odds(part) for part in np.split(scores.T.copy(), [targets.shape[0]]))
    cells, weights = np.exp(cell_bias - cell_bias.max()).astype(np.float32), targets.weights
    by_class, own_class = classes * (cells @ groups), (classes * targets.in_class).sum(axis=0)
    own_groups = groups * targets.possible * (cells.T @ targets.in_class)
    total, own = by_class.sum(axis=0), own_groups.sum(axis=0)
    loss = (weights * (np.log(total) - np.log(own) - np.log(own_class))).sum(dtype=np.float64)
    share, posterior = weights / total, own_groups * (weights / own)
    gradient = np.concatenate(
        [
            by_class * share - targets.in_class * weights,
            groups * (cells.T @ classes) * share - posterior,
        ]
    )
    bias_gradient = cells * ((classes * share) @ groups.T) - targets.in_class @ posterior.T
    return float(loss), gradient.T.copy(), bias_gradient


def _odds(scores: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(scores - scores.max(axis=0), -30))
