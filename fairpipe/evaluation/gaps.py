"""The gap that headlines, choices and verdicts rest on: over the cells that can be judged."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairpipe.evaluation import intervals
from fairpipe.evaluation.criteria import RATES, RECALL, Criterion, Fraction, Term, term_fractions
from fairpipe.evaluation.estimates import LEVEL, Interval
from fairpipe.evaluation.metrics import class_gaps, count_table, ratio
from fairpipe.evaluation.old_sample import Sample, Statistic
from fairpipe.evaluation.rates import Rates, bounded_rates, widest_difference

MIN_ROWS = 30  # with fewer, a rate's interval can be wider than ±0.18
SMALL_GAP = 0.05  # a gap whose whole interval is under this is called small


@dataclass(frozen=True, eq=False)
class CellRates:
    """Some terms' rates in each group, and the evidence for them: all [term, group]."""

    value: np.ndarray
    rows: np.ndarray
    units: np.ndarray
    effective_rows: np.ndarray

    @classmethod
    def from_counts(cls, counts: np.ndarray, terms: Sequence[Term]) -> "CellRates":
        """For rows that are independent and weigh the same."""
        events, rows = term_fractions(counts, terms)
        return cls(ratio(events, rows), rows, rows, rows)

    @cached_property
    def bounds(self) -> Rates:
        bounds = bounded_rates(*self.fraction(self.effective_rows))
        return Rates(self.value, bounds.low, bounds.high)

    def fraction(self, sizes: np.ndarray) -> Fraction:
        return np.nan_to_num(self.value) * sizes, sizes


@dataclass(frozen=True)
class Contrast:
    """How far apart two groups are in one rate of one class."""

    index: int  # in the gap's terms
    rate: str
    label: int
    lowest: int
    highest: int
    gap: Interval  # allows for its having been picked among all pairs


@dataclass(frozen=True, eq=False)
class Gap:
    """A criterion's gap over the cells with at least `min_rows` units. Nothing is drawn until used.

    What cannot be measured is NaN, or None.
    """

    criterion: Criterion
    terms: list[Term]
    cells: CellRates
    min_rows: int = MIN_ROWS
    inflation: float = 1.0  # of the gap's variance, by units that span cells

    @classmethod
    def from_counts(
        cls, counts: np.ndarray, criterion: Criterion = RECALL, min_rows: int = MIN_ROWS
    ) -> "Gap":
        terms = _occurring(criterion, counts.sum(axis=(1, 2)) > 0)
        return cls(criterion, terms, CellRates.from_counts(counts, terms), min_rows)

    @cached_property
    def judged(self) -> np.ndarray:
        """[term, group]"""
        return (self.cells.units >= self.min_rows) & (self.cells.units > 0)

    @property
    def left_out(self) -> list[tuple[int, int]]:
        """The term and group of each cell that is too small to judge, or empty."""
        return [(term, group) for term, group in np.argwhere(~self.judged).tolist()]

    @cached_property
    def rates(self) -> np.ndarray:
        return np.where(self.judged, self.cells.value, np.nan)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The independent rows that each cell is worth to the gap."""
        return self.judged * self.cells.effective_rows / self.inflation

    @cached_property
    def fraction(self) -> Fraction:
        events, sizes = in_canonical_order(*self.cells.fraction(self.sizes))
        return events, sizes

    @cached_property
    def value(self) -> float:
        return float(self.criterion.compare(self.rates))

    @cached_property
    def interval(self) -> Interval:
        return self.interval_of(self.criterion.compare)

    def interval_of(self, compare: Callable[[np.ndarray], np.ndarray]) -> Interval:
        """With the terms' gaps joined in some other way, such as by their mean."""
        value = float(compare(self.rates))
        if self.criterion.rms:
            found = intervals.joined_gap_interval(*self.fraction, compare)
        else:
            found = widest_difference(*self.fraction)
        return Interval(value, min(found.low, value), max(found.high, value))

    @cached_property
    def corrected(self) -> float:
        """Less what noise adds: for choosing between models, and far cheaper than the interval."""
        return intervals.corrected_gap(self.fraction, self.criterion)

    @cached_property
    def floor(self) -> intervals.SamplingFloor:
        return intervals.sampling_floor(self.fraction, self.criterion)

    @cached_property
    def p_value(self) -> float:
        return intervals.permutation_p_value(self.fraction, self.criterion)

    @property
    def beyond_chance(self) -> bool | None:
        if np.isnan(self.value):
            return None
        return self.interval.low > 0 or self.p_value < 1 - LEVEL

    @cached_property
    def worst(self) -> Contrast | None:
        return next(iter(self.widest(1)), None)

    def widest(self, count: int) -> list[Contrast]:
        """The two ends of each of the terms with the widest gaps."""
        widths = class_gaps(self.rates)
        order = np.argsort(-widths.round(12), stable=True)[:count]
        return [self._contrast(i, self.rates[i], self.rates[i]) for i in order if widths[i] >= 0]

    def surest(self) -> Contrast | None:
        """The clearest difference. The widest may be a small group's noise."""
        if not self._pairs:
            return None
        bounds = bounded_rates(*self.cells.fraction(self.sizes), self._pairs)
        apart = np.fmax.reduce(bounds.low, axis=-1) - np.fmin.reduce(bounds.high, axis=-1)
        index = np.nanargmax(np.where(self.judged.sum(axis=-1) > 1, apart, np.nan))
        found = self._contrast(int(index), bounds.high[index], bounds.low[index])
        return found if found.lowest != found.highest and found.gap.low > 0 else None

    @property
    def _pairs(self) -> int:
        groups = self.judged.sum(axis=-1)
        return int((groups * (groups - 1) // 2).sum())

    def _contrast(self, index: int, least: np.ndarray, most: np.ndarray) -> Contrast:
        # From opposite sides, so that a tie gives two groups.
        pair = [int(np.nanargmin(least)), len(most) - 1 - int(np.nanargmax(most[::-1]))]
        lowest, highest = sorted(pair, key=lambda group: self.rates[index, group])
        events, sizes = (one[index, pair][None] for one in self.cells.fraction(self.sizes))
        gap = widest_difference(events, sizes, self._pairs)
        return Contrast(int(index), *self.terms[index], lowest, highest, gap)


class Predictions:
    """One model's predicted class codes for a sample. Keep it: it measures each rate once."""

    def __init__(self, sample: Sample, codes: np.ndarray) -> None:
        sample = Sample(sample.labels, sample.groups, sample.shape, sample.units, sample.weights)
        self.sample, self.codes = sample, codes
        # The first slice counts the rows that have no group.
        shape = sample.shape[0], sample.shape[1] + 1
        table = count_table(sample.labels, sample.groups + 1, codes, shape)
        self.counts, self.ungrouped = table[:, 1:], table[:, 0]
        self._measured: dict[Term, np.ndarray] = {}

    def gap(self, criterion: Criterion = RECALL, min_rows: int = MIN_ROWS) -> Gap:
        labelled = self.counts.sum(axis=(1, 2)) + self.ungrouped.sum(axis=1) > 0
        terms = _occurring(criterion, labelled)
        gap = Gap(criterion, terms, self.rates(terms), min_rows)
        if self.sample.has_related_rows:
            return Gap(criterion, terms, gap.cells, min_rows, self._inflation(gap))
        return gap

    def rates(self, terms: Sequence[Term]) -> CellRates:
        plain = CellRates.from_counts(self.counts, terms)
        if self.sample.is_simple:
            return plain
        for term in set(terms) - self._measured.keys():
            (rate,) = rate_statistics(self.sample, term, self.codes)
            # Related rows are never worth more than unrelated ones.
            independent = ratio(np.ones(1), rate.sample.by_group(rate.shares**2))
            effective = np.fmin(rate.effective_rows(), independent)
            self._measured[term] = np.stack([rate.value, rate.units, effective])
        value, units, effective = np.stack([self._measured[term] for term in terms], axis=1)
        return CellRates(value, plain.rows, units.astype(np.int64), effective)

    def _inflation(self, gap: Gap) -> float:
        """A person who is always predicted 1 moves the recalls of both classes at once."""
        units, influences, apart = [], [], 0.0
        for term, slopes in zip(gap.terms, _slopes(gap), strict=True):
            if slopes.any():
                (rate,) = rate_statistics(self.sample, term, self.codes)
                units.append(np.asarray(rate.sample.units))
                influences.append(rate.influence * slopes[rate.sample.groups])
                apart += (rate.sample.by_unit(influences[-1])[0] ** 2).sum()
        if apart < 1e-24:
            return 1.0
        codes = np.unique(np.hstack(units), return_inverse=True)[1]
        return max(float((np.bincount(codes, np.hstack(influences)) ** 2).sum() / apart), 1.0)


def judged_gap(
    sample: Sample, predictions: np.ndarray, criterion: Criterion = RECALL, min_rows: int = MIN_ROWS
) -> Gap:
    return Predictions(sample, predictions).gap(criterion, min_rows)


def rate_statistics(sample: Sample, term: Term, *models: np.ndarray) -> Iterator[Statistic]:
    """Each model's rate by group, on the rows that count for any of them."""
    rate, label = term
    labelled = (sample.labels == label).view(np.int8)
    fractions = [
        RATES[rate](labelled & predicted, labelled, predicted, np.ones_like(labelled))
        for predicted in ((codes == label).view(np.int8) for codes in models)
    ]
    rows = np.any([counted for _, counted in fractions], axis=0) & (sample.groups >= 0)
    some = sample.select(rows)
    return (some.mean(events[rows], counted[rows]) for events, counted in fractions)


def in_canonical_order(*tables: np.ndarray) -> np.ndarray:
    """Tables [term, group], sorted alike by their contents, so that no draw depends on a name."""
    keys = np.nan_to_num(tables).round(6)
    groups = np.lexsort(keys, axis=-1)[None]
    terms = np.lexsort(np.concatenate(np.take_along_axis(keys, groups, -1), axis=1).T)
    return np.take_along_axis(np.array(tables), groups, -1)[:, terms]


def _occurring(criterion: Criterion, labelled: np.ndarray) -> list[Term]:
    """A class that is only ever predicted has no recall to judge."""
    terms = criterion.terms(len(labelled))
    return [(rate, label) for rate, label in terms if rate != "recall" or labelled[label]] or terms


def _slopes(gap: Gap) -> np.ndarray:
    """How the gap moves with each rate [term, group], but for a factor."""
    rates = gap.rates.round(12)
    widths = np.nan_to_num(class_gaps(rates))
    if not gap.criterion.rms:
        widths = widths * np.isclose(widths, widths.max())
    top, bottom = (rates == end.reduce(rates, axis=-1, keepdims=True) for end in (np.fmax, np.fmin))
    top, bottom = (ends / np.maximum(ends.sum(axis=-1, keepdims=True), 1) for ends in (top, bottom))
    return widths[:, None] * (top - bottom)
