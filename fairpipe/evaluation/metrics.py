"""Every score, from one table of counts: class x group x predicted class.

Functions take any leading axes, so that one call scores many runs or many resamples.
Counts may be sums of weights.
"""

from dataclasses import dataclass

import numpy as np


def count_table(
    labels: np.ndarray,
    groups: np.ndarray,
    predictions: np.ndarray,
    shape: tuple[int, int],
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Counts [class, group, predicted class] from integer codes; `shape` is (classes, groups)."""
    class_count, group_count = shape
    cells = labels.astype(np.int64) * group_count + groups
    flat = np.bincount(cells * class_count + predictions, weights, class_count**2 * group_count)
    return flat.reshape(class_count, group_count, class_count)


def cell_counts(labels: np.ndarray, groups: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Rows in each cell: [class, group]."""
    cells = labels.astype(np.int64) * shape[1] + groups
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def effective_sample_sizes(
    labels: np.ndarray,
    groups: np.ndarray,
    units: np.ndarray,
    weights: np.ndarray,
    shape: tuple[int, int],
) -> np.ndarray:
    """Kish's effective size of each cell [class, group], merging a unit's rows within a cell."""
    cells = shape[0] * shape[1]
    keys = units.astype(np.int64) * cells + labels * shape[1] + groups
    pairs, pair_of_row = np.unique(keys, return_inverse=True)
    sums = np.bincount(pair_of_row, weights)
    totals, squares = (np.bincount(pairs % cells, sums**power, cells) for power in (1, 2))
    return np.nan_to_num(ratio(totals**2, squares)).reshape(shape)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, giving NaN without a warning where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def nanmean(values: np.ndarray) -> np.ndarray:
    """The mean over the last axis, ignoring NaN; NaN if all values are NaN."""
    return ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def cell_hits(counts: np.ndarray) -> np.ndarray:
    """Correct predictions: [..., class, group]."""
    return np.einsum("...cgc->...cg", counts)


def cell_recalls(counts: np.ndarray) -> np.ndarray:
    """Each cell's recall [..., class, group]; NaN for a cell with no rows."""
    return ratio(cell_hits(counts), counts.sum(axis=-1))


def class_gaps(recalls: np.ndarray) -> np.ndarray:
    """The range of any rate over groups: [..., class]; NaN with fewer than two groups."""
    spread = np.fmax.reduce(recalls, axis=-1) - np.fmin.reduce(recalls, axis=-1)
    return np.where((~np.isnan(recalls)).sum(axis=-1) >= 2, spread, np.nan)


def gap_rms(recalls: np.ndarray) -> np.ndarray:
    return np.sqrt(nanmean(class_gaps(recalls) ** 2))


def gap_mean(recalls: np.ndarray) -> np.ndarray:
    return nanmean(class_gaps(recalls))


def accuracy(counts: np.ndarray) -> np.ndarray:
    return ratio(cell_hits(counts).sum(axis=(-2, -1)), counts.sum(axis=(-3, -2, -1)))


def macro_f1(counts: np.ndarray) -> np.ndarray:
    """The mean F1 of the classes that occur as a label or a prediction, as in scikit-learn."""
    hits = cell_hits(counts).sum(axis=-1)
    support, predicted = counts.sum(axis=(-2, -1)), counts.sum(axis=(-3, -2))
    return nanmean(ratio(2 * hits, support + predicted))


def dto(f1: np.ndarray | float, gap: np.ndarray | float) -> np.ndarray:
    """Distance to the optimum: a macro-F1 of 1 with no gap."""
    return np.hypot(1 - f1, gap)


@dataclass(frozen=True)
class Scores:
    """The headline scores of one set of predictions. An undefined gap is NaN."""

    accuracy: float
    macro_f1: float
    gap_rms: float
    gap_mean: float

    @classmethod
    def from_counts(cls, counts: np.ndarray) -> "Scores":
        recalls = cell_recalls(counts)
        values = accuracy(counts), macro_f1(counts), gap_rms(recalls), gap_mean(recalls)
        return cls(*map(float, values))

    @property
    def gap(self) -> float:
        """The gap of the default criterion."""
        return self.gap_rms

    @property
    def dto(self) -> float:
        return float(dto(self.macro_f1, self.gap))
