"""A number with its uncertainty, in a form that can be added, subtracted and transformed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fairpipe.evaluation.estimate import Interval

LEVEL = 0.95
_SPREAD_DRAWS = 200


class DifferentRows(ValueError):
    """Results that were scored on different rows cannot be paired."""


def normal_quantile(level: float = LEVEL, comparisons: int = 1) -> float:
    """The z of a two-sided interval, with Bonferroni's allowance for several comparisons."""
    return NormalDist().inv_cdf(1 - (1 - level) / (2 * comparisons))


@cache
def student_quantile(freedom: int, level: float = LEVEL) -> float:
    """The t of a two-sided interval."""
    from scipy.special import stdtrit  # slow to import, and an audit has one seed

    return float(stdtrit(freedom, (1 + level) / 2))


def seed_shifts(values: np.ndarray) -> np.ndarray:
    """Deviations over axis 0, scaled so that their norm is the 95% t margin of the mean."""
    seeds = len(values)
    deviations = values - values.mean(axis=0)
    if seeds == 1:
        return deviations
    return deviations * student_quantile(seeds - 1) / np.sqrt(seeds * (seeds - 1))


class Variation(NamedTuple):
    """What differed between the runs behind an estimate. Equal variations are paired run by run."""

    name: str
    freedom: int


@dataclass(frozen=True)
class Estimate:
    """A score, and draws of what its true value could be.

    Noise inflates a gap by an amount that depends on the unknown truth, so there are two sets
    of draws: `low` bounds the truth from below and `high` from above. Draw i
    resamples the rows alike in all estimates with the same `rows`, which pairs their differences.

    A spread is [runs, 1 + some draws]. Its first column holds the runs' deviations, scaled so that
    their norm is a standard error. The others hold what the rows' noise alone makes of them.
    """

    value: float
    low: np.ndarray  # [draws]
    high: np.ndarray  # [draws]
    rows: str  # the fingerprint of the scored rows
    spreads: Mapping[Variation, np.ndarray] = field(default_factory=dict)

    @classmethod
    def exact(cls, value: float, rows: str = "") -> "Estimate":
        return cls(value, np.array([value]), np.array([value]), rows)

    @classmethod
    def over_repeats(cls, repeats: Sequence["Estimate"]) -> "Estimate":
        """The mean of one estimate for each repeat or seed, all on the same rows."""
        count = len(repeats)
        if count == 1:
            return repeats[0]
        outcomes = np.array([np.r_[repeat.value, repeat._row_errors()] for repeat in repeats])
        spread = (outcomes - outcomes.mean(axis=0)) / np.sqrt(count * (count - 1))
        return cls(
            float(outcomes[:, 0].mean()),
            np.mean([repeat.low for repeat in repeats], axis=0),
            np.mean([repeat.high for repeat in repeats], axis=0),
            repeats[0].rows,
            {Variation("repeats", count - 1): spread},
        )

    def over_folds(self, without_each: np.ndarray) -> "Estimate":
        """A pooled score with the jackknife's spread, from its value without each fold.

        Folds share no rows, so all of the rows' noise shows in that spread.
        """
        count = len(without_each)
        deviations = np.nan_to_num(without_each.mean() - without_each) * np.sqrt(count - 1)
        spread = np.column_stack([deviations, np.tile(self._row_errors(), (count, 1))])
        return replace(self, spreads={Variation("folds", count - 1): spread / np.sqrt(count)})

    def as_noisy_as(self, means: Sequence["Estimate"], name: str) -> "Estimate":
        """One run's score, with the pooled spread of the single runs behind `means`."""
        spreads = [spread for mean in means for spread in mean.spreads.values()]
        freedom = sum(len(spread) - 1 for spread in spreads)
        if not freedom:
            return self
        pooled = [each * np.sqrt(len(each) * (len(each) - 1) / freedom) for each in spreads]
        return replace(self, spreads={Variation(name, freedom): np.concatenate(pooled)})

    def interval(self, level: float = LEVEL) -> Interval:
        """Over the rows, and over the repeats or folds."""
        return total([[self]], level)

    def margins(self, level: float = LEVEL) -> tuple[np.ndarray, np.ndarray]:
        """The middles of the low and of the high draws, and how far the bounds lie from them.

        Each part of the variance gets its own quantile, normal or Student's (Banerjee's rule).
        Row noise that differs between runs is in both the draws and the spreads, and counts once.
        """
        lowest, low, high, highest = self._percentiles
        normal = normal_quantile(level)
        of_rows = (np.array([low - lowest, highest - high]) * normal / normal_quantile()) ** 2
        of_runs = of_both = 0.0
        for variation, spread in self.spreads.items():
            variances = (spread**2).sum(axis=0)
            of_runs += student_quantile(variation.freedom, level) ** 2 * variances[0]
            of_both += normal**2 * variances[1:].mean()
        squares = np.maximum(of_rows, np.maximum(of_rows - of_both, 0) + of_runs)
        return np.array([low, high]), np.sqrt(squares)

    @cached_property
    def _percentiles(self) -> tuple[float, ...]:
        """The tail and the median of the low draws, then the median and the tail of the high."""
        places = np.linspace(0, 1, len(self.low))  # np.quantile's overhead would dominate a report
        lower = np.interp([(1 - LEVEL) / 2, 0.5], places, np.sort(self.low))
        return *lower, *np.interp([0.5, (1 + LEVEL) / 2], places, np.sort(self.high))

    def _row_errors(self) -> np.ndarray:
        # The second half of the draws mirrors the first.
        used = min(_SPREAD_DRAWS, -(-len(self.low) // 2))
        draws = (self.low + self.high) / 2
        return draws[:used] - draws.mean()

    def __add__(self, other: "Estimate | float") -> "Estimate":
        if isinstance(other, Estimate):
            return monotone(np.add, (self, 1), (other, 1))
        return monotone(lambda value: value + other, (self, 1))

    def __mul__(self, factor: float) -> "Estimate":
        return monotone(lambda value: value * factor, (self, 1 if factor >= 0 else -1))

    def __neg__(self) -> "Estimate":
        return self * -1

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        return self + -other


def monotone(function: Callable[..., np.ndarray], *arguments: tuple[Estimate, int]) -> Estimate:
    """A function of estimates, each given with 1 if the function rises with it, -1 if it falls."""
    estimates = [estimate for estimate, _ in arguments]
    if len({estimate.rows for estimate in estimates}) > 1:
        raise DifferentRows("these results were scored on different rows and cannot be compared")
    values = np.array([[estimate.value] for estimate in estimates])  # [arguments, 1]
    shapes = {key: spread.shape for each in estimates for key, spread in each.spreads.items()}
    spreads = {}
    for key, shape in shapes.items():
        steps = np.array([each.spreads.get(key, np.zeros(shape)).ravel() for each in estimates]) / 2
        spreads[key] = (function(*(values + steps)) - function(*(values - steps))).reshape(shape)
    return Estimate(
        value=float(function(*values)[0]),
        low=function(*(each.low if sign > 0 else each.high for each, sign in arguments)),
        high=function(*(each.high if sign > 0 else each.low for each, sign in arguments)),
        rows=estimates[0].rows,
        spreads=spreads,
    )


def total(corpora: Iterable[Iterable[Estimate]], level: float = LEVEL) -> Interval:
    """The sum of estimates, grouped by the independent corpora that they come from.

    Terms from the same rows are paired, by row and by repeat. Other rows of the same corpus may
    overlap in unknown ways, so their margins add up, which holds for any correlation.
    """
    value, middles, squares = 0.0, np.zeros(2), np.zeros(2)
    for terms in corpora:
        paired: dict[str, Estimate] = {}
        for term in terms:
            paired[term.rows] = paired[term.rows] + term if term.rows in paired else term
        value += sum(part.value for part in paired.values())
        if np.isnan(value):
            return Interval(np.nan, np.nan, np.nan)
        middle, margin = np.sum([part.margins(level) for part in paired.values()], axis=0)
        middles += middle
        squares += margin**2
    low, high = middles + np.sqrt(squares) * [-1, 1]
    return Interval(value, min(float(low), value), max(float(high), value))
