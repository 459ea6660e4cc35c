"""Bounds on single rates, on the lowest of many, and on differences and ratios between groups."""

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
        """The mean over repeats, if it has several. They share their rows, so it is no narrower."""
        value, low, high = (np.atleast_1d(part) for part in (self.value, self.low, self.high))
        mean, margin = float(value.mean()), repeat_margin(value)
        below = np.hypot(mean - low.mean(), margin)
        above = np.hypot(high.mean() - mean, margin)
        return Interval(mean, mean - below, mean + above).clipped(0, 1)


@dataclass(frozen=True)
class Rates:
    """Rates and the evidence behind them, as arrays of one shape whose last axis is the group."""

    value: np.ndarray  # NaN without rows
    size: np.ndarray  # how many independent, equally weighted rows would be as precise
    rows: np.ndarray
    units: np.ndarray

    def take(self, index: Any) -> "Rates":
        return Rates(self.value[index], self.size[index], self.rows[index], self.units[index])

    def only(self, kept: np.ndarray) -> "Rates":
        """With the other rates undefined."""
        return Rates(np.where(kept, self.value, np.nan), self.size * kept, self.rows, self.units)

    def bounds(self, level: float = LEVEL) -> Bounds:
        """Likelihood-ratio bounds with a continuity correction: close to Clopper and Pearson's.

        Wilson's bounds cover too little at the high levels that Bonferroni's correction asks for.
        Importing scipy for its beta distribution would make a small audit a third slower.
        """
        limit = ratio(np.asarray(quantile(level) ** 2 / 2), self.size)
        # The lower bound of a rate is 1 minus the upper bound of its complement.
        seen = np.array([1 - self.value, self.value]) + ratio(np.asarray(0.5), self.size)
        with np.errstate(all="ignore"):
            entropy = -seen * np.log(seen) - (1 - seen) * np.log(1 - seen)
            logit = np.log(seen / (1 - seen)) + np.sqrt(2 * limit / (seen * (1 - seen)))
            for _ in range(_NEWTON_STEPS):  # solves KL(seen, bound) = limit, in the logit
                divergence = np.logaddexp(0, logit) - seen * logit - entropy
                logit -= (divergence - limit) / (1 / (1 + np.exp(-logit)) - seen)
            upper = np.where(seen > 1 - 1e-12, 1, 1 / (1 + np.exp(-logit)))
        return Bounds(self.value, 1 - upper[0], upper[1])

    def lowest(self) -> Interval:
        """The lowest rate of any class and group. Its upper bound allows for their number."""
        cells = int((self.size > 0).sum(axis=(-2, -1)).max())
        parts = self.value, self.bounds().low, self.bounds(bonferroni(cells)).high
        return Bounds(*(np.fmin.reduce(part, axis=(-2, -1)) for part in parts)).over_repeats()


def difference(first: Bounds, second: Bounds) -> Bounds:
    """Of independent rates, by Newcombe's rule."""
    value = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Bounds(value, value - below, value + above)


def quotient(first: Bounds, second: Bounds) -> Bounds:
    """Of independent rates, by Donner and Zou's rule, which allows for rates of zero."""

    def least(top: Bounds, bottom: Bounds) -> np.ndarray:
        product = top.value * bottom.value
        of_top = top.low * (2 * top.value - top.low)
        of_bottom = bottom.high * (2 * bottom.value - bottom.high)
        root = np.sqrt(np.maximum(product**2 - of_top * of_bottom, 0))
        return of_top / np.maximum(product + root, 1e-300)

    with np.errstate(divide="ignore"):
        high = 1 / least(second, first)
    return Bounds(ratio(first.value, second.value), least(first, second), high)


def shortfall(higher: Bounds, lower: Bounds) -> Bounds:
    """1 - lower / higher, and 0 where both are 0."""
    share = quotient(lower, higher)
    value = np.where(higher.value + lower.value == 0, 0, 1 - share.value)
    return Bounds(value, 1 - share.high, 1 - share.low)
