"""Rows that may be weighted or related, and how much evidence they hold.

A statistic is linearised into each row's influence. A unit's influences are added before they are
squared, as survey statistics does for clusters, so that ten copies of a row count as one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairpipe.evaluation.estimates import normal_quantile
from fairpipe.evaluation.metrics import ratio

_STUDENT = 1.2  # t is about z (1 + this / degrees of freedom)
_LARGEST_LEVERAGE = 0.99


@dataclass(frozen=True, eq=False)
class Sample:
    """Integer codes for each row; a negative group is none. Keep it for all models on its rows."""

    labels: np.ndarray
    groups: np.ndarray
    shape: tuple[int, int]  # classes, groups
    units: np.ndarray | None = None  # rows with one code are related
    weights: np.ndarray | None = None  # survey weights: only their ratios matter

    def select(self, rows: np.ndarray | slice) -> "Sample":
        units, weights = (None if one is None else one[rows] for one in (self.units, self.weights))
        return Sample(self.labels[rows], self.groups[rows], self.shape, units, weights)

    def pooled(self) -> "Sample":
        """All rows as one group, those without a group too."""
        return replace(self, groups=np.zeros(len(self.labels), np.int8), shape=(self.shape[0], 1))

    def rows_by_group(self) -> list[np.ndarray]:
        order = np.argsort(self.groups.astype(np.int16), stable=True)  # a radix sort
        sizes = np.bincount(self.groups + 1, minlength=self.shape[1] + 1)
        return np.split(order, np.cumsum(sizes)[:-1])[1:]

    @cached_property
    def has_related_rows(self) -> bool:
        return self.units is not None and not np.diff(np.sort(self.units)).all()

    @property
    def is_simple(self) -> bool:
        return self.weights is None and not self.has_related_rows

    def mean(self, values: np.ndarray, counted: np.ndarray | None = None) -> "Statistic":
        """Each group's weighted mean over the `counted` rows. Every row must have a group."""
        weights = np.ones(len(values)) if self.weights is None else self.weights
        weights = weights if counted is None else weights * counted
        totals = self.by_group(weights)
        means = ratio(self.by_group(weights * values), totals)
        shares = weights / np.where(totals > 0, totals, 1)[self.groups]
        return Statistic(self, means, shares * (values - np.nan_to_num(means)[self.groups]), shares)

    def by_group(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.groups, values, self.shape[1])

    def by_unit(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums over each unit's rows in each group, and the group of each sum."""
        if not self.has_related_rows:
            return values, self.groups
        keys, clusters = self._clusters
        return np.bincount(clusters, values), keys % self.shape[1]

    @cached_property
    def _clusters(self) -> tuple[np.ndarray, np.ndarray]:
        keys = np.asarray(self.units, np.int64) * self.shape[1] + self.groups
        return np.unique(keys, return_inverse=True)


@dataclass(frozen=True, eq=False)
class Statistic:
    """A value for each group, and its sampling error."""

    sample: Sample
    value: np.ndarray  # [group]
    influence: np.ndarray  # [rows]: what each row adds to its group's error
    shares: np.ndarray  # [rows]: its share of the weight of the mean that it is in

    def __sub__(self, other: "Statistic") -> "Statistic":
        """The paired difference, on the same rows."""
        influence, shares = self.influence - other.influence, (self.shares + other.shares) / 2
        return Statistic(self.sample, self.value - other.value, influence, shares)

    @property
    def units(self) -> np.ndarray:
        return self._error[0]

    def effective_rows(self, row_variance: np.ndarray | None = None) -> np.ndarray:
        """How many independent, equal rows would be as precise; by default, for a rate.

        The fewer units show how alike a unit's rows are, the more they are taken to be copies.
        """
        _, variance, freedom, as_copies = self._error
        if row_variance is None:
            row_variance = self.value * (1 - self.value)
        measured = np.nan_to_num(ratio(variance, row_variance))
        share = (freedom * measured + as_copies) / (freedom + 1)
        cautious = share * (1 + _STUDENT / np.maximum(freedom, 1)) ** 2
        share = np.minimum(cautious, np.maximum(share, as_copies))
        return np.nan_to_num(ratio(np.ones_like(share), share))

    def margin(self) -> np.ndarray:
        """Half of a 95% interval. It is never 0: a few rows that agree do not show that all do."""
        _, variance, freedom, as_copies = self._error
        student = 1 + _STUDENT / np.maximum(freedom, 1)
        unseen = 2 * (as_copies / (1 + 2 * as_copies)) ** 2  # Bonett and Price's, for a difference
        return normal_quantile() * np.sqrt(np.maximum(variance * student**2, unseen) + unseen)

    @cached_property
    def _error(self) -> tuple[np.ndarray, ...]:
        """Units, the jackknife's variance, its degrees of freedom, and 1 / Kish's size in units."""
        shares, groups = self.sample.by_unit(self.shares)

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(groups, values, self.sample.shape[1])

        units, as_copies = total(shares > 0), total(shares**2)
        squares = self.sample.by_unit(self.influence)[0] / (1 - shares.clip(max=_LARGEST_LEVERAGE))
        squares[np.abs(squares) < 1e-14] = 0  # rounding is no evidence of how units vary
        squares **= 2
        variance = total(squares)
        freedom = np.nan_to_num(ratio(variance**2, total(squares**2)))  # Satterthwaite's
        freedom = np.fmin(freedom, ratio(np.ones_like(as_copies), as_copies))
        return units, variance * (1 - 1 / np.maximum(units, 1)) ** 2, freedom, as_copies
