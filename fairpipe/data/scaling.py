"""Scaling a table's columns, robustly to heavy tails and outliers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

MAX_LEVELS = 254  # categories in a column; with "missing" they fit the trees' one-byte bins
_CLIP_SD = 8.0  # standardised values are clipped to this many standard deviations
_MIN_NORMALITY = 0.97  # a column that correlates more with its normal scores is standardised
_KNOTS = 65
_SAMPLE_ROWS = 100_000  # enough for quantiles


@dataclass(frozen=True)
class Scaling:
    """Standardises near-normal columns, and maps other numeric ones to normal scores by rank.

    Categories are one-hot coded. A missing value becomes 0, and gets an indicator column if the
    column had missing values in training.
    """

    knots: np.ndarray  # [columns, 2, knots]: the inputs and outputs of a piecewise linear map
    levels: np.ndarray  # [columns]: how many categories; 0 for numbers
    has_gaps: np.ndarray  # [columns]: whether any training value was missing

    @classmethod
    def fit(cls, table: np.ndarray, levels: np.ndarray) -> Self:
        sample = table[:: 1 + len(table) // _SAMPLE_ROWS]
        knots = [_knots(column[~np.isnan(column)].astype(np.float64)) for column in sample.T]
        return cls(np.reshape(knots, (-1, 2, _KNOTS)), levels, np.isnan(table).any(axis=0))

    @property
    def widths(self) -> np.ndarray:
        return np.maximum(self.levels, 1) + self.has_gaps

    def __call__(self, table: np.ndarray) -> np.ndarray:
        """The scaled table: float32 [rows, widths.sum()]."""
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
    max_abs = np.abs(distinct).max()
    rescaled = values / max_abs  # so that squaring cannot overflow
    correlation = np.corrcoef(np.sort(rescaled), np.repeat(scores, counts))[0, 1]
    if len(distinct) > 2 and correlation > _MIN_NORMALITY and max_abs < 1e300:
        scores = np.linspace(-_CLIP_SD, _CLIP_SD, _KNOTS)
        return np.stack([max_abs * (rescaled.mean() + rescaled.std() * scores), scores])
    kept = np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS))
    return np.stack([distinct[kept], scores[kept] - np.average(scores, weights=counts)])
