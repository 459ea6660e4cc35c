"""What the models learn: each row's class and, where it is known, its group."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

_PSEUDO_ROWS = 0.5  # added to each cell, so that an empty cell's share is above zero


@dataclass(frozen=True)
class Targets:
    labels: np.ndarray
    groups: np.ndarray  # -1 for unknown
    weights: np.ndarray  # float32; 0 for rows that are held out
    shape: tuple[int, int]

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.labels[rows], self.groups[rows], self.weights[rows], self.shape)

    def only(self, rows: np.ndarray) -> Self:
        """Zero the weights outside the mask `rows`. Unlike indexing, this needs no feature copy."""
        return replace(self, weights=self.weights * rows)

    @cached_property
    def possible_groups(self) -> np.ndarray:
        """The groups that each row may be in: [group, row]."""
        return (self.groups == np.arange(self.shape[1])[:, None]) | (self.groups < 0)

    @cached_property
    def in_class(self) -> np.ndarray:
        """One-hot labels: [class, row]."""
        return (self.labels == np.arange(self.shape[0])[:, None]).astype(np.float32)

    @cached_property
    def cell_sizes(self) -> np.ndarray:
        """Smoothed weights [class, group]. A class's rows of unknown group are split pro rata."""
        weighted = self.in_class * self.weights
        known = (weighted * (self.groups >= 0)) @ self.possible_groups.T + _PSEUDO_ROWS
        unknown = weighted @ (self.groups < 0)
        return known * (1 + unknown / known.sum(axis=1))[:, None]


class Fold(NamedTuple):
    train: Targets
    held_out: Targets
