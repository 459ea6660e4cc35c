"""A criterion's gap with its interval, over the cells that have enough rows to be judged."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fairpipe.evaluation.blocks import Blocks
from fairpipe.evaluation.bounds import Bounds, Rates, difference, shortfall
from fairpipe.evaluation.criteria import Criterion, Term
from fairpipe.evaluation.estimate import LEVEL, Draws, Estimate, Interval, bonferroni, repeat_margin
from fairpipe.evaluation.metrics import class_gaps, ratio

SMALL_GAP = 0.05  # a gap whose whole interval is under this is called small
_PLAUSIBLE_Z = 2.0  # how many standard errors a true value may be from the observed one


@dataclass(frozen=True)
class SamplingFloor:
    """The gap that a perfectly fair model would show on cells of these sizes."""

    mean: float
    p95: float


@dataclass(frozen=True)
class GroupDifference:
    """How far apart two groups are in one rate of one class."""

    index: int  # into `Gap.terms`
    rate: str
    label: int
    lowest: int
    highest: int
    gap: Interval  # with Bonferroni's correction for the number of pairs


@dataclass(frozen=True, eq=False)
class Gap:
    """A criterion's gap over the cells with at least `min_rows` units; NaN if there is none.

    Arrays are [term, group], after an axis of repeats if the blocks have one.
    """

    blocks: Blocks
    criterion: Criterion
    min_rows: int = 0
    class_count: int | None = None  # of true classes; any further ones occur only as predictions

    @cached_property
    def terms(self) -> list[Term]:
        terms = self.criterion.terms(self.blocks.rows.shape[-2])
        labelled = range(self.class_count or self.blocks.rows.shape[-2])
        return [term for term in terms if term[0] != "recall" or term[1] in labelled] or terms

    @cached_property
    def cells(self) -> Rates:
        """Every cell's rate, even if it is too small to judge."""
        return Rates(*self._stacked(lambda rate: np.stack(astuple(self.blocks.rates(rate)))))

    @cached_property
    def judged(self) -> np.ndarray:
        """A mask of the cells that are large enough to be judged."""
        return (self.cells.units >= self.min_rows) & (self.cells.units > 0)

    @property
    def left_out(self) -> list[tuple[int, int]]:
        """The term and group of each cell that is too small to judge, or empty."""
        return [(term, group) for term, group in np.argwhere(~self.judged).tolist()]

    @cached_property
    def rates(self) -> Rates:
        """The cells' rates, with NaN for those that are not judged."""
        return self.cells.only(self.judged)

    @cached_property
    def by_repeat(self) -> np.ndarray:
        return np.atleast_1d(self.criterion.compare(self.rates.value))

    @property
    def value(self) -> float:
        return float(self.by_repeat.mean())

    @cached_property
    def interval(self) -> Interval:
        by_term = self.by_term
        joined = Bounds(*map(self.criterion.join, (by_term.value, by_term.low, by_term.high)))
        if self.criterion.widest:
            return joined.over_repeats()
        # Keep the per-term lower bound, so a tiny cell's noise cannot hide a significant gap.
        lows = np.atleast_1d(joined.low)
        min_low = max(float(lows.mean() - repeat_margin(lows)), 0)
        return self.estimate.interval().clipped(min_low, 1)

    @property
    def beyond_chance(self) -> bool | None:
        return None if np.isnan(self.value) else self.interval.low > 0

    @cached_property
    def estimate(self) -> Estimate:
        return Estimate.from_draws(self.draws(), self.blocks.rows_key, self.blocks.dof)

    def draws(self) -> Draws:
        """Bootstrap draws for the lower and the upper bound of the gap.

        Noise only widens a true gap of zero, so an ordinary bootstrap never covers it. The low
        draws subtract that bias, taken at the least favourable true rates. The high draws keep it,
        since a small cell with an observed gap of zero may have a wide true gap.
        """
        gap, rates = self.criterion.compare, self.rates.value
        errors = self._stacked(self.blocks.errors) + 0 * rates  # NaN where not judged
        truth = _least_favourable(rates, errors)
        bias = gap(truth + errors) - gap(truth)
        return Draws(gap(rates), (gap(rates) - bias).T, gap(rates - errors).T)

    @cached_property
    def by_term(self) -> Bounds:
        """Each term's gap. Only the lower bounds need correcting for the number of pairs."""
        single, joint = self.rates.bounds(), self._simultaneous
        value = self.criterion.term_gaps(self.rates.value)
        low, high = np.empty((2, *value.shape))
        no_self = np.where(np.eye(self.judged.shape[-1]), np.nan, 0)  # no group against itself
        for index in range(len(self.terms)):
            low[..., index] = np.fmax.reduce(self._pairs(joint, index).low + no_self, (-2, -1))
            high[..., index] = np.fmax.reduce(self._pairs(single, index).high + no_self, (-2, -1))
        return Bounds(value, low.clip(0, value), high.clip(value, 1))

    @cached_property
    def floor(self) -> SamplingFloor:
        """Simulate the gap of a fair model, which has each term's overall rate in every group."""
        shape = -1, *self.judged.shape[-2:]
        sizes, rates = self.rates.size.reshape(shape), self.rates.value.reshape(shape)
        overall = np.nan_to_num(ratio(np.nansum(rates * sizes, (0, 2)), sizes.sum(axis=(0, 2))))
        # Sort by size and rate, so that no draw depends on the order of classes or groups.
        rows = np.sort(np.ceil(sizes.mean(axis=0) - 1e-6).astype(np.int64))
        order = np.lexsort([overall.round(9), *rows.T])
        rows, overall = rows[order, :, None], overall[order, None, None].round(9).clip(0, 1)
        events = np.random.default_rng(0).binomial(rows, overall, (*shape[1:], self.blocks.draws))
        gaps = self.criterion.compare(np.moveaxis(ratio(events, rows), -1, 0))
        return SamplingFloor(float(gaps.mean()), float(np.quantile(gaps, LEVEL)))

    @cached_property
    def worst(self) -> GroupDifference | None:
        return next(iter(self.widest(1)), None)

    def widest(self, count: int) -> list[GroupDifference]:
        """The difference between the extreme groups in each of the `count` widest terms."""
        widths = self.criterion.term_gaps(self.rates.value)
        differences = []
        for index in np.argsort(-widths.round(12), stable=True)[:count]:
            if widths[index] >= 0:
                order = np.argsort(self.rates.value[index], stable=True)[: self.judged[index].sum()]
                differences.append(self._between(index, order[0], order[-1]))
        return differences

    def most_significant(self) -> GroupDifference | None:
        """The difference with the highest lower bound, if above 0. It may not be the widest."""
        if not (self.by_term.low > 0).any():
            return None
        index = np.nanargmax(self.by_term.low)
        lows = self._pairs(self._simultaneous, index).low
        highest, lowest = np.unravel_index(np.nanargmax(lows), lows.shape)
        return self._between(index, lowest, highest)

    def _between(self, index: Any, lowest: Any, highest: Any) -> GroupDifference:
        gap = self._pairs(self._simultaneous, index)[highest, lowest].clipped(0, 1)
        rate, label = self.terms[index]
        return GroupDifference(int(index), rate, label, int(lowest), int(highest), gap)

    def _stacked(self, array_for_rate: Callable[[str], np.ndarray]) -> np.ndarray:
        """Gather each rate's array [..., class, group] into one array [..., term, group]."""
        parts = []
        for rate in dict(self.terms):
            labels = [label for name, label in self.terms if name == rate]  # always consecutive
            parts.append(array_for_rate(rate)[..., labels[0] : labels[-1] + 1, :])
        return np.concatenate(parts, axis=-2) if len(parts) > 1 else parts[0]

    @cached_property
    def _simultaneous(self) -> Bounds:
        """The rates' bounds, with Bonferroni's correction for the number of pairs of groups."""
        groups = self.judged.sum(axis=-1)
        pairs = (groups * (groups - 1) // 2).sum(axis=-1).max()
        return self.rates.bounds(bonferroni(int(pairs)))

    def _pairs(self, bounds: Bounds, index: Any) -> Bounds:
        """One term's gap between every ordered pair of groups: [..., higher, lower]."""
        compare = shortfall if self.criterion.ratio else difference
        term = bounds.take(np.s_[..., index, :])
        return compare(term.take(np.s_[..., None]), term.take(np.s_[..., None, :]))


def _least_favourable(rates: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The plausible true rates whose gaps noise would inflate most.

    Each term's gap is made as narrow as is plausible, and groups near an extreme are tied at it.
    """
    gaps, noise = class_gaps(rates)[..., None], class_gaps(errors)[..., None]
    narrowest = gaps - noise.mean(axis=0) - _PLAUSIBLE_Z * noise.std(axis=0)
    middle = np.fmin.reduce(rates, axis=-1, keepdims=True) + gaps / 2
    reach = np.abs(rates - middle) + _PLAUSIBLE_Z * errors.std(axis=0)
    offsets = np.minimum(reach, np.maximum(narrowest, 0) / 2)
    return middle + np.where((rates - middle).round(12) < 0, -offsets, offsets)
