"""Confidence intervals for rates, for their minimum, and for their differences and ratios."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairpipe.evaluation.estimate import LEVEL, Interval, bonferroni, quantile, repeat_margin
from fairpipe.evaluation.metrics import ratio

_NEWTON_STEPS = 8


@dataclass(frozen=True)
class Bounds:
    """Intervals as arrays of one shape, NaN where undefined. Indexing gives one `Interval`."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __getitem__(self, index: int | tuple[int, ...]) -> Interval:
        return Interval(float(self.value[index]), float(self.low[index]), float(self.high[index]))

    def take(self, index: Any) -> "Bounds":
        return Bounds(self.value[index], self.low[index], self.high[index])

    def over_repeats(self) -> Interval:
        """The interval of the mean over repeats. It is no narrower, since they share test rows."""
        value, low, high = (np.atleast_1d(part) for part in (self.value, self.low, self.high))
        mean, margin = float(value.mean()), repeat_margin(value)
        below = np.hypot(mean - low.mean(), margin)
        above = np.hypot(high.mean() - mean, margin)
        return Interval(mean, mean - below, mean + above).clipped(0, 1)


@dataclass(frozen=True)
class Rates:
    """Rates and their sample sizes, as arrays of one shape whose last axis is the group."""

    value: np.ndarray  # NaN where there are no rows
    size: np.ndarray  # the effective sample size
    rows: np.ndarray
    units: np.ndarray

    def take(self, index: Any) -> "Rates":
        return Rates(self.value[index], self.size[index], self.rows[index], self.units[index])

    def only(self, kept: np.ndarray) -> "Rates":
        """A copy whose rates are NaN wherever `kept` is false."""
        return Rates(np.where(kept, self.value, np.nan), self.size * kept, self.rows, self.units)

    def bounds(self, level: float = LEVEL) -> Bounds:
        """Likelihood-ratio bounds with a continuity correction, which are close to Clopper-Pearson.

        Wilson's bounds undercover at the high levels that Bonferroni's correction needs. Importing
        scipy for its beta distribution would make a small audit a third slower.
        """
        limit = ratio(np.asarray(quantile(level) ** 2 / 2), self.size)
        # The lower bound of a rate is 1 minus the upper bound of its complement.
        rate = np.array([1 - self.value, self.value]) + ratio(np.asarray(0.5), self.size)
        with np.errstate(all="ignore"):
            entropy = -rate * np.log(rate) - (1 - rate) * np.log(1 - rate)
            logit = np.log(rate / (1 - rate)) + np.sqrt(2 * limit / (rate * (1 - rate)))
            for _ in range(_NEWTON_STEPS):  # solves KL(rate, bound) = limit for the bound's logit
                divergence = np.logaddexp(0, logit) - rate * logit - entropy
                logit -= (divergence - limit) / (1 / (1 + np.exp(-logit)) - rate)
            upper = np.where(rate > 1 - 1e-12, 1, 1 / (1 + np.exp(-logit)))
        return Bounds(self.value, 1 - upper[0], upper[1])

    def lowest(self) -> Interval:
        """The lowest rate of any cell. Its upper bound is corrected for the number of cells."""
        cells = int((self.size > 0).sum(axis=(-2, -1)).max())
        parts = self.value, self.bounds().low, self.bounds(bonferroni(cells)).high
        return Bounds(*(np.fmin.reduce(part, axis=(-2, -1)) for part in parts)).over_repeats()


def difference(first: Bounds, second: Bounds) -> Bounds:
    """The interval of first - second for independent rates, by Newcombe's method."""
    value = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Bounds(value, value - below, value + above)


def quotient(first: Bounds, second: Bounds) -> Bounds:
    """The interval of first / second for independent rates, even zero ones (Donner and Zou)."""

    def lower_bound(top: Bounds, bottom: Bounds) -> np.ndarray:
        product = top.value * bottom.value
        top_term = top.low * (2 * top.value - top.low)
        bottom_term = bottom.high * (2 * bottom.value - bottom.high)
        root = np.sqrt(np.maximum(product**2 - top_term * bottom_term, 0))
        return top_term / np.maximum(product + root, 1e-300)

    with np.errstate(divide="ignore"):
        high = 1 / lower_bound(second, first)
    return Bounds(ratio(first.value, second.value), lower_bound(first, second), high)


def shortfall(higher: Bounds, lower: Bounds) -> Bounds:
    """The interval of 1 - lower / higher. Its value is 0 where both rates are 0."""
    share = quotient(lower, higher)
    value = np.where(higher.value + lower.value == 0, 0, 1 - share.value)
    return Bounds(value, 1 - share.high, 1 - share.low)
