"""A number with its uncertainty, in a form that can be added, subtracted and transformed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

LEVEL = 0.95
DRAWS = 1024
_DEVIATION_DRAWS = 128


@dataclass(frozen=True)
class Interval:
    """A value and its confidence interval; all NaN when the value is undefined."""

    value: float
    low: float
    high: float

    def clipped(self, lowest: float, highest: float) -> "Interval":
        low, high = np.clip([self.low, self.high], lowest, highest)
        return Interval(self.value, float(low), float(high))

    def limited_by(self, before: "Interval", after: "Interval") -> "Interval":
        """Clip this interval of after - before to the range that their own intervals allow."""
        lowest = np.fmin(after.low - before.high, self.value)
        return self.clipped(lowest, np.fmax(after.high - before.low, self.value))

    def direction(self, comparisons: int = 1) -> int:
        """1 if significantly above zero, -1 if below, else 0, with Bonferroni's correction."""
        margin = self.value - self.low if self.value > 0 else self.high - self.value
        stretch = quantile(bonferroni(comparisons)) / quantile()
        return int(np.sign(self.value)) if abs(self.value) > stretch * margin else 0


def bonferroni(comparisons: int, level: float = LEVEL) -> float:
    """The confidence level that each of several intervals needs for all to hold at `level`."""
    return 1 - (1 - level) / max(comparisons, 1)


def quantile(level: float = LEVEL, dof: Any = np.inf) -> Any:
    """The critical value of a two-sided interval: z, or Student's t if `dof` is finite."""
    if np.isinf(dof).all():
        return NormalDist().inv_cdf((1 + level) / 2)
    from scipy.special import stdtrit  # slow to import, and most audits never need it

    return stdtrit(dof, (1 + level) / 2)


def zero_event_upper_bound(rows: np.ndarray | float) -> np.ndarray:
    """The Clopper-Pearson upper limit of a rate with no events in this many rows."""
    return 1 - ((1 - LEVEL) / 2) ** (1 / np.maximum(rows, 1))


def repeat_margin(values: np.ndarray) -> float:
    """The half-width of the t interval of the mean over repeats; 0 for a single repeat."""
    if len(values) == 1:
        return 0.0
    return quantile(LEVEL, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))


def centre_and_deviation(draws: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The median over the last axis, and the standard deviation below (`side` -1) or above it (1).

    An interval built from these has far less Monte Carlo error than a percentile interval.
    """
    centre = np.median(draws, axis=-1, keepdims=True)
    beyond = np.maximum(side * (draws - centre), 0)
    return centre[..., 0], np.sqrt(2 * (beyond**2).mean(axis=-1))


class Draws(NamedTuple):
    value: np.ndarray  # [repeat], or one number
    low: np.ndarray  # [repeat, draws]
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score with its bootstrap draws.

    Noise inflates a gap by an amount that depends on the unknown true gap, so there are two sets of
    draws: `low` gives the interval's lower end and `high` its upper end. Draw i uses the same
    resample in all estimates with the same `rows_key`, so their differences are paired.

    `repeat_deviations` maps a number of repeats to an array [repeat, 1 + _DEVIATION_DRAWS] of each
    repeat's deviation from the mean, scaled so that a column's norm is a standard error. Column 0
    holds the observed deviations, and the others those caused by resampling the rows alone.
    """

    value: float
    low: np.ndarray  # [draws]
    high: np.ndarray  # [draws]
    rows_key: str = ""
    dof: float = np.inf  # the degrees of freedom of the sampling variance
    repeat_deviations: Mapping[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        return cls.from_repeats([value])

    @classmethod
    def from_repeats(cls, values: Sequence[float] | np.ndarray) -> "Estimate":
        """The mean of one value per repeat, with an ordinary t interval."""
        column = np.array(values, dtype=float)[:, None]
        return cls.from_draws(Draws(column, column, column))

    @classmethod
    def from_draws(cls, draws: Draws, rows_key: str = "", dof: float = np.inf) -> "Estimate":
        """The mean over repeats that were scored on the same rows."""
        values = np.ravel(draws.value)
        repeats = len(values)
        reused = np.arange(DRAWS) % draws.low.shape[-1]  # a huge table has fewer draws
        low, high = (side.reshape(repeats, -1)[:, reused] for side in (draws.low, draws.high))
        repeat_deviations = {}
        if repeats > 1:
            middle = (low + high) / 2
            errors = middle[:, :_DEVIATION_DRAWS] - middle.mean(axis=1, keepdims=True)
            outcomes = np.column_stack([values, errors])
            repeat_deviations[repeats] = (outcomes - outcomes.mean(axis=0)) / np.sqrt(
                repeats**2 - repeats
            )
        return cls(
            float(values.mean()),
            low.mean(axis=0),
            high.mean(axis=0),
            rows_key,
            dof,
            repeat_deviations,
        )

    def interval(self, level: float = LEVEL) -> Interval:
        """Combine row-sampling and between-repeat variance, each with its own quantile (Banerjee).

        Sampling noise that differs between repeats is part of both, and is counted only once.
        """
        if np.isnan(self.value):
            return Interval(np.nan, np.nan, np.nan)
        z = quantile(level, self.dof)
        sides = centre_and_deviation(self.low, -1), centre_and_deviation(self.high, 1)
        centres, deviations = np.transpose(sides)
        sampling = (z * deviations) ** 2  # a squared half-width, like the next two
        between_repeats = overlap = 0.0
        for repeats, repeat_errors in self.repeat_deviations.items():
            variances = (repeat_errors**2).sum(axis=0)
            between_repeats += quantile(level, repeats - 1) ** 2 * variances[0]
            overlap += z**2 * variances[1:].mean()
        squares = np.maximum(sampling, np.maximum(sampling - overlap, 0) + between_repeats)
        low, high = centres + np.sqrt(squares) * [-1, 1]
        return Interval(self.value, min(float(low), self.value), max(float(high), self.value))

    def change_from(self, before: "Estimate", rows: float) -> Interval:
        """The interval of self - before. Never zero wide: models may differ beyond these `rows`."""
        value, low, high = astuple((self - before).interval())
        min_margin = float(zero_event_upper_bound(rows))
        return Interval(value, min(low, value - min_margin), max(high, value + min_margin))

    def __add__(self, other: "Estimate | float") -> "Estimate":
        if isinstance(other, Estimate):
            return apply_monotone(np.add, (self, 1), (other, 1))
        return apply_monotone(lambda value: value + other, (self, 1))

    def __mul__(self, factor: float) -> "Estimate":
        return apply_monotone(lambda value: value * factor, (self, 1 if factor >= 0 else -1))

    def __neg__(self) -> "Estimate":
        return self * -1

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        return self + -other


def apply_monotone(
    function: Callable[..., np.ndarray], *arguments: tuple[Estimate, int]
) -> Estimate:
    """Apply a monotone function to estimates, each with its sign: 1 increasing, -1 decreasing."""
    estimates = [estimate for estimate, _ in arguments]
    values = np.array([[estimate.value] for estimate in estimates])  # [arguments, 1]
    repeat_deviations = {}
    for repeats in sorted({key for estimate in estimates for key in estimate.repeat_deviations}):
        zeros = np.zeros((repeats, 1 + _DEVIATION_DRAWS))
        steps = (
            np.array([each.repeat_deviations.get(repeats, zeros).ravel() for each in estimates]) / 2
        )
        change = function(*(values + steps)) - function(*(values - steps))  # the delta method
        repeat_deviations[repeats] = change.reshape(zeros.shape)
    return Estimate(
        value=float(function(*values)[0]),
        low=function(*(each.low if sign > 0 else each.high for each, sign in arguments)),
        high=function(*(each.high if sign > 0 else each.low for each, sign in arguments)),
        rows_key=max(estimate.rows_key for estimate in estimates),
        dof=min(estimate.dof for estimate in estimates),
        repeat_deviations=repeat_deviations,
    )


def mean(corpora: Sequence[Sequence[Estimate]], *, by_corpus: bool = False) -> Estimate:
    """The mean over settings, listed by corpus. `by_corpus` gives each corpus an equal weight.

    Corpora are independent. Different test sets from one corpus may overlap in unknown ways, so
    they are treated as perfectly correlated, which is the worst case.
    """
    total, count = Estimate.exact(0), sum(map(len, corpora))
    for settings in corpora:
        weight = 1 / (len(corpora) * len(settings) if by_corpus else count)
        by_rows: dict[str, Estimate] = {}
        for estimate in settings:
            by_rows[estimate.rows_key] = estimate * weight + by_rows.get(estimate.rows_key, 0)
        orders = [np.argsort(part.low + part.high) for part in by_rows.values()]
        for part, order in zip(by_rows.values(), orders, strict=True):
            aligned = order[np.argsort(orders[0])]  # in the rank order of the first part's draws
            total += replace(part, low=part.low[aligned], high=part.high[aligned])
    return total
