"""AUC, calibration error and threshold curves, for rows that may be weighted or clustered."""

from dataclasses import dataclass

import numpy as np

from fairpipe.evaluation.blocks import Jackknife
from fairpipe.evaluation.bounds import Rates
from fairpipe.evaluation.criteria import RATES
from fairpipe.evaluation.estimate import Interval, quantile
from fairpipe.evaluation.metrics import ratio
from fairpipe.evaluation.sample import Sample

CALIBRATION_BINS = 10
UNDEFINED = Interval(np.nan, np.nan, np.nan)
_BIAS_CUTOFF_Z = 3  # a bin's absolute error is taken as unbiased beyond this many standard errors
_THRESHOLDS = 101


@dataclass(frozen=True)
class ThresholdCurves:
    thresholds: np.ndarray
    rates: dict[str, np.ndarray]  # of the positive class: [threshold, group]


def are_probabilities(scores: np.ndarray) -> bool:
    return not ((scores < 0).any() or (scores > 1).any())


def auc(sample: Sample, positive: int, scores: np.ndarray) -> Interval:
    """The area under the ROC curve, with ties counting half.

    Its interval is a binomial one, at the effective sample size that DeLong's variance implies.
    """
    if (delong := _delong(sample, positive, scores)) is None:
        return UNDEFINED
    area, residuals, shares = delong
    jackknives = [Jackknife(residuals, shares)]
    if sample.unit_codes is not None:  # use the larger of the per-row and per-unit variances
        jackknives.append(Jackknife(sample.by_unit(residuals), sample.by_unit(shares)))
    inverse = max(j.t_corrected(j.inverse_size(area, j.kish), j.kish) for j in jackknives)
    size = np.array([1 / inverse])
    return Rates(area[None], size, size, size).bounds()[0]


def auc_change(sample: Sample, positive: int, before: np.ndarray, after: np.ndarray) -> Interval:
    old, new = _delong(sample, positive, before), _delong(sample, positive, after)
    if old is None or new is None:
        return UNDEFINED
    change = float(new[0] - old[0])
    margin = Jackknife(sample.by_unit(new[1] - old[1]), sample.by_unit(new[2])).margin()
    return Interval(change, change - margin, change + margin)


def calibration_error(sample: Sample, positive: int, scores: np.ndarray) -> Interval:
    """The expected calibration error, over equal-width bins.

    Noise biases it upwards, so the lower bound subtracts the bias of each bin with an error near 0.
    """
    if not len(scores):
        return UNDEFINED
    edges = np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS
    bins = np.searchsorted(edges, scores, "right").astype(np.int8)
    weights = np.ones(len(scores)) if sample.weights is None else sample.weights
    shares, residuals = weights / weights.sum(), (sample.labels == positive) - scores
    offsets = np.bincount(bins, shares * residuals, CALIBRATION_BINS).round(12)
    squares = np.bincount(bins, (shares * (residuals - offsets.sum())) ** 2, CALIBRATION_BINS)
    margin = max(
        Jackknife(sample.by_unit(shares * (each - shares @ each)), sample.by_unit(shares)).margin()
        for each in (residuals, residuals * np.sign(offsets)[bins])
    )
    errors = margin / quantile() * np.sqrt(squares / max(squares.sum(), 1e-24))
    inflation = np.sqrt(2 / np.pi) * errors[np.abs(offsets) < _BIAS_CUTOFF_Z * errors].sum()
    value = float(np.abs(offsets).sum())
    return Interval(value, value - inflation - margin, value + margin).clipped(0, 1)


def threshold_curves(sample: Sample, positive: int, scores: np.ndarray) -> ThresholdCurves:
    """Each group's rates at evenly spaced thresholds over the range of the scores."""
    thresholds = np.linspace(scores.min(), scores.max(), _THRESHOLDS)
    cells = np.searchsorted(thresholds[1:], scores, "right") * 2 + (sample.labels == positive)
    cells *= sample.shape[1] + 1
    cells += sample.groups + 1  # the first slice counts the rows that have no group
    shape = _THRESHOLDS, 2, sample.shape[1] + 1
    steps = np.bincount(cells, sample.weights, int(np.prod(shape))).reshape(shape)[..., 1:]
    passed = np.cumsum(steps[::-1], axis=0)[::-1]  # [threshold, is positive, group]
    parts = passed[:, 1], passed[0, 1], passed.sum(axis=1), passed[0].sum(axis=0)
    rates = {name: ratio(*fraction(*parts)) for name, fraction in RATES.items()}
    return ThresholdCurves(thresholds, rates)


def _delong(
    sample: Sample, positive: int, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The AUC, each row's weighted residual from it, and each row's share of its class's weight."""
    sides = (sample.labels == positive).view(np.int8)
    totals = np.bincount(sides, sample.weights, 2)
    if not totals.all():
        return None
    shares = (1 if sample.weights is None else sample.weights) / totals[sides]
    order = np.argsort(scores)
    ranks = np.zeros(len(scores), np.int32)  # equal scores share a rank
    ranks[order[1:]] = np.cumsum(np.diff(scores[order]) != 0, dtype=np.int32)
    del order
    placements = np.empty(len(scores))  # the share of the other class that a row ranks correctly
    for side in (0, 1):
        in_side = sides == side
        tied = np.bincount(ranks[~in_side], shares[~in_side], ranks.max() + 1)
        below = (np.cumsum(tied) - tied / 2)[ranks[in_side]]
        placements[in_side] = below if side else 1 - below
    area = np.clip((placements * shares)[sides == 1].sum().round(12), 0, 1)
    placements -= area
    placements *= shares
    return area, placements, shares
