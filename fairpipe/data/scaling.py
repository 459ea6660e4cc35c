"""Putting a table's columns on one scale, whatever their units, tails and stray values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

MAX_LEVELS = 254  # of a category. With "missing", they fit the byte that trees read.
_FURTHEST = 8.0  # in standard deviations: no value counts as further out
_REGULAR = 0.97  # a column that correlates so well with its normal scores is only standardised
_KNOTS = 65
_ROWS = 100_000  # enough for quantiles


@dataclass(frozen=True)
class Scaling:
    """A column of numbers is standardised, or ranked if its mean and spread would mislead.

    Ranks become normal scores. Categories are one-hot coded. A missing number becomes 0, and
    has a column of its own if any was missing in training.
    """

    knots: np.ndarray  # [columns, 2, knots]: values, and what they become
    levels: np.ndarray  # [columns]: how many categories; 0 for numbers
    has_gaps: np.ndarray  # [columns]

    @classmethod
    def fit(cls, table: np.ndarray, levels: np.ndarray) -> Self:
        sample = table[:: 1 + len(table) // _ROWS]
        knots = [_knots(column[~np.isnan(column)].astype(np.float64)) for column in sample.T]
        return cls(np.reshape(knots, (-1, 2, _KNOTS)), levels, np.isnan(table).any(axis=0))

    @property
    def widths(self) -> np.ndarray:
        return np.maximum(self.levels, 1) + self.has_gaps

    def __call__(self, table: np.ndarray) -> np.ndarray:
        """float32 [rows, widths.sum()]"""
        scaled = np.zeros((len(table), self.widths.sum()), np.float32)
        for index, end in enumerate(np.cumsum(self.widths)):
            column, start = table[:, index], end - self.widths[index]
            missing = np.isnan(column)
            if self.levels[index]:
                scaled[~missing, start + column[~missing].astype(int)] = 1
            else:
                scaled[:, start] = np.nan_to_num(np.interp(column, *self.knots[index]))
            if self.has_gaps[index]:
                scaled[:, end - 1] = missing
        return scaled


def _knots(values: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return np.zeros((2, _KNOTS))
    scores = ndtri((np.cumsum(counts) - counts / 2) / len(values))
    size = np.abs(distinct).max()
    shrunk = values / size  # whose squares cannot overflow
    correlation = np.corrcoef(np.sort(shrunk), np.repeat(scores, counts))[0, 1]
    if len(distinct) > 2 and correlation > _REGULAR and size < 1e300:
        scores = np.linspace(-_FURTHEST, _FURTHEST, _KNOTS)
        return np.stack([size * (shrunk.mean() + shrunk.std() * scores), scores])
    kept = np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS))
    return np.stack([distinct[kept], scores[kept] - np.average(scores, weights=counts)])
