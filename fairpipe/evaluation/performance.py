"""Accuracy, macro-F1, AUC and calibration error, for rows that may be weighted or related."""

from dataclasses import dataclass

import numpy as np

from fairpipe.evaluation import metrics
from fairpipe.evaluation.criteria import RATES
from fairpipe.evaluation.estimates import Interval, normal_quantile
from fairpipe.evaluation.gaps import Predictions
from fairpipe.evaluation.intervals import score_intervals
from fairpipe.evaluation.noise import f1_influence
from fairpipe.evaluation.old_sample import Sample, Statistic
from fairpipe.evaluation.rates import Rates, bounded_rates

CALIBRATION_BINS = 10
_CLEARLY_OFF = 3  # standard errors, beyond which noise adds nothing to a bin's absolute error
_THRESHOLDS = 101


@dataclass(frozen=True)
class ThresholdCurves:
    thresholds: np.ndarray
    rates: dict[str, np.ndarray]  # of the positive class: [threshold, group]


def overall_intervals(model: Predictions) -> dict[str, Interval]:
    """accuracy and macro_f1, over all rows."""
    sample = model.sample
    confusion = model.counts.sum(axis=1) + model.ungrouped
    if not sample.is_simple:
        pooled = sample.pooled()
        confusion = _confusion(pooled, model.codes)[:, 0]
        accuracy, f1 = pooled.mean(model.codes == sample.labels), macro_f1(pooled, model.codes)
        row_variance = np.nansum(metrics.ratio(f1.influence**2, f1.shares), keepdims=True)
        rows = min(accuracy.effective_rows()[0], f1.effective_rows(row_variance)[0])
        confusion = confusion * min(rows, 1 / (f1.shares**2).sum()) / confusion.sum()
    # Classes go by their counts, so that no draw depends on a name.
    keys = [np.diag(confusion)[None], np.sort(confusion, axis=0), np.sort(confusion.T, axis=0)]
    order = np.lexsort(np.vstack(keys).round(6))
    found = score_intervals(confusion[order][:, None, order])
    return {name: found[name] for name in ("accuracy", "macro_f1")}


def group_accuracies(model: Predictions) -> Rates:
    sample = model.sample
    if sample.is_simple:
        hits, rows = metrics.cell_hits(model.counts).sum(axis=0), model.counts.sum(axis=(0, 2))
        return bounded_rates(hits, rows)
    known = sample.groups >= 0
    return as_rates(sample.select(known).mean((model.codes == sample.labels)[known]))


def as_rates(share: Statistic) -> Rates:
    """Bounds for a statistic between 0 and 1, as for a rate of its effective rows."""
    rows = share.effective_rows()
    if share.sample.has_related_rows:  # which are never worth more than unrelated ones
        unrelated = Sample(share.sample.labels, share.sample.groups, share.sample.shape)
        alone = Statistic(unrelated, share.value, share.influence, share.shares)
        rows = np.minimum(rows, alone.effective_rows())
    bounds = bounded_rates(share.value * rows, np.where(np.isnan(share.value), 0, rows))
    return Rates(share.value, bounds.low, bounds.high)


def macro_f1(pooled: Sample, codes: np.ndarray) -> Statistic:
    counts = _confusion(pooled, codes)
    weights = np.ones(len(codes)) if pooled.weights is None else pooled.weights
    influence = weights * f1_influence(counts)[pooled.labels, codes]
    return Statistic(pooled, metrics.macro_f1(counts)[None], influence, weights / weights.sum())


def auc(pooled: Sample, positive: int, scores: np.ndarray) -> Statistic:
    """The area under the ROC curve, with DeLong's influences. Ties count half."""
    sides = (pooled.labels == positive).view(np.int8)
    totals = np.bincount(sides, pooled.weights, 2)
    if not totals.all():
        return Statistic(pooled, np.full(1, np.nan), *np.zeros((2, len(scores))))
    shares = (1 if pooled.weights is None else pooled.weights) / totals[sides]
    influence = _placements(scores, sides, shares)
    area = np.clip((influence * shares)[sides == 1].sum().round(12), 0, 1)
    influence -= area
    influence *= shares
    return Statistic(pooled, area[None], influence, shares)


def calibration_error(pooled: Sample, positive: int, scores: np.ndarray) -> Interval:
    """The expected calibration error: how far outcomes are from scores, over equal-width bins.

    Noise only ever adds to it, so the lower bound takes off what each doubtful bin may have got.
    """
    bins = np.searchsorted(np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS, scores, "right")
    bins = bins.astype(np.int8)
    misses = (pooled.labels == positive) - scores
    mean = pooled.mean(misses)
    margin = mean.margin()[0]
    offsets = np.bincount(bins, mean.shares * misses, CALIBRATION_BINS).round(12)
    squares = np.bincount(bins, mean.influence**2, CALIBRATION_BINS)
    del mean
    misses *= np.sign(offsets)[bins]
    value, margin = np.abs(offsets).sum(), max(margin, pooled.mean(misses).margin()[0])
    errors = margin / normal_quantile() * np.sqrt(squares / max(squares.sum(), 1e-24))
    inflation = np.sqrt(2 / np.pi) * errors[np.abs(offsets) < _CLEARLY_OFF * errors].sum()
    return Interval(float(value), value - inflation - margin, value + margin).clipped(0, 1)


def are_probabilities(scores: np.ndarray) -> bool:
    return not ((scores < 0).any() or (scores > 1).any())


def threshold_curves(sample: Sample, positive: int, scores: np.ndarray) -> ThresholdCurves:
    """Each group's rates, had the threshold been anywhere in the scores' range."""
    thresholds = np.linspace(scores.min(), scores.max(), _THRESHOLDS)
    cells = np.searchsorted(thresholds[1:], scores, "right") * 2 + (sample.labels == positive)
    cells *= sample.shape[1] + 1
    cells += sample.groups + 1  # the first slice counts the rows that have no group
    shape = _THRESHOLDS, 2, sample.shape[1] + 1
    steps = np.bincount(cells, sample.weights, int(np.prod(shape))).reshape(shape)[..., 1:]
    passed = np.cumsum(steps[::-1], axis=0)[::-1]  # [threshold, is positive, group]
    parts = passed[:, 1], passed[0, 1], passed.sum(axis=1), passed[0].sum(axis=0)
    rates = {name: metrics.ratio(*fraction(*parts)) for name, fraction in RATES.items()}
    return ThresholdCurves(thresholds, rates)


def _confusion(pooled: Sample, codes: np.ndarray) -> np.ndarray:
    return metrics.count_table(pooled.labels, pooled.groups, codes, pooled.shape, pooled.weights)


def _placements(scores: np.ndarray, sides: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each row, the share of the other side that it is rightly ranked against."""
    order = np.argsort(scores)
    ranks = np.zeros(len(scores), np.int32)  # equal scores share one
    ranks[order[1:]] = np.cumsum(np.diff(scores[order]) != 0, dtype=np.int32)
    del order
    placements = np.empty(len(scores))
    for side in (0, 1):
        own = sides == side
        tied = np.bincount(ranks[~own], shares[~own], ranks.max() + 1)
        below = (np.cumsum(tied) - tied / 2)[ranks[own]]
        placements[own] = below if side else 1 - below
    return placements
