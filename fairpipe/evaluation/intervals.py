"""95% intervals from a table of counts, and the gap that sampling alone produces.

`counts` is [class, group, predicted class], or [seed, class, group, predicted class] for a mean
over training seeds that share their rows. Equal counts always give equal intervals.
"""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from fairpipe.evaluation import metrics
from fairpipe.evaluation.estimates import LEVEL, Estimate, Interval, monotone, seed_shifts
from fairpipe.evaluation.noise import SEED, Noise, draw_count, noise_from_counts
from fairpipe.evaluation.rates import (
    Rates,
    bounded_rates,
    closest_rates,
    lowest_rate,
    widest_difference,
)

_PLAUSIBLE_ERRORS = 2.0  # how many standard errors the truth may lie from what was seen


@dataclass(frozen=True)
class SamplingFloor:
    """The gap_rms that a perfectly fair model would show on cells of these sizes."""

    mean: float
    p95: float


def score_intervals(counts: np.ndarray) -> dict[str, Interval]:
    """accuracy, macro_f1, gap_rms, gap_mean, dto, worst_recall, demographic_parity, equalised_odds.

    With more than two classes, the last two are the largest over each class against the rest.
    """
    seeds = _by_seed(counts)
    estimates = score_estimates(seeds, noise_from_counts(seeds), rows="")
    return reported_intervals(seeds, estimates)


def cell_rates(counts: np.ndarray) -> dict[str, Rates]:
    """recall, precision and false_positive_rate; index each by [class, group]."""
    return {
        name: bounded_rates(*fraction).over_seeds()
        for name, fraction in _fractions(_by_seed(counts)).items()
        if name != "selection_rate"
    }


def sampling_floor(counts: np.ndarray) -> SamplingFloor:
    """For a model with each class's overall recall in every group. NaN if no class has a gap."""
    gaps = metrics.gap_rms(_fair_recalls(_by_seed(counts)))
    return SamplingFloor(float(gaps.mean()), float(np.quantile(gaps, LEVEL)))


def corrected_gap(counts: np.ndarray) -> float:
    """gap_rms less what noise adds to it, for choosing between models.

    A fair class adds nothing on average, however small its cells, so a model gains nothing by
    giving it up. A class that is never recognised is left out, and so dilutes no other's gap.
    """
    if counts.ndim == 4:
        return float(np.mean([corrected_gap(table) for table in counts]))
    squares = metrics.class_gaps(metrics.cell_recalls(counts)) ** 2
    rows = counts.sum(axis=(1, 2))
    noise = (metrics.class_gaps(_fair_recalls(counts[None])) ** 2).mean(axis=0)
    excess = squares - noise * metrics.ratio(rows, rows - 1)  # Bessel's: the recall is estimated
    recognised = ~np.isnan(excess) & (metrics.cell_hits(counts).sum(axis=-1) > 0)
    mean = excess[recognised].mean() if recognised.any() else metrics.defined_mean(excess)
    return float(np.sqrt(np.maximum(mean, 0)))


def score_estimates(counts: np.ndarray, noise: Sequence[Noise], rows: str) -> dict[str, Estimate]:
    """The scores that can be paired, as means over seeds; `noise` has an entry for each seed."""
    seeds = [_estimates(*seed, rows) for seed in zip(counts, noise, strict=True)]
    return {name: Estimate.over_seeds([seed[name] for seed in seeds]) for name in seeds[0]}


def reported_intervals(counts: np.ndarray, estimates: dict[str, Estimate]) -> dict[str, Interval]:
    """The intervals of `estimates`, and of the scores that are extremes over cells."""
    intervals = {
        name: estimate.interval().clipped(0, np.sqrt(2) if name == "dto" else 1)
        for name, estimate in estimates.items()
    }
    # The noise of one tiny cell must not hide a gap that the large cells show beyond doubt.
    closest = closest_rates(metrics.cell_hits(counts), counts.sum(axis=-1))
    for name, gap in (("gap_rms", metrics.gap_rms), ("gap_mean", metrics.gap_mean)):
        least = gap(closest)
        intervals[name] = intervals[name].clipped(
            least.mean() - np.linalg.norm(seed_shifts(least)), 1
        )
    seeds = [_extremes(table) for table in counts]
    for name in seeds[0]:
        by_seed = np.array([astuple(seed[name]) for seed in seeds])
        intervals[name] = Rates(*by_seed.T[..., None]).over_seeds()[0]
    return intervals


def unbiased_estimate(value: float, errors: np.ndarray, rows: str) -> Estimate:
    return Estimate(float(value), value - errors, value - errors, np.zeros(1), rows)


def _by_seed(counts: np.ndarray) -> np.ndarray:
    return counts if counts.ndim == 4 else counts[None]


def _estimates(counts: np.ndarray, noise: Noise, rows: str) -> dict[str, Estimate]:
    scores, recalls = metrics.Scores.from_counts(counts), metrics.cell_recalls(counts)
    f1 = unbiased_estimate(scores.macro_f1, noise.macro_f1, rows)
    gap = _gap_estimate(metrics.gap_rms, recalls, noise.recall, rows)
    return {
        "accuracy": unbiased_estimate(scores.accuracy, noise.accuracy, rows),
        "macro_f1": f1,
        "gap_rms": gap,
        "gap_mean": _gap_estimate(metrics.gap_mean, recalls, noise.recall, rows),
        "dto": _dto_estimate(f1, gap),
    }


def _dto_estimate(f1: Estimate, gap: Estimate) -> Estimate:
    """The low draws follow a tangent at the gap's lower bound, which the distance is never under.

    On the curve itself, a noisy gap that is truly zero would lift them all.
    """
    distance = monotone(metrics.dto, (f1, -1), (gap, 1))
    angle = np.arctan2(max(gap.interval().low, 0), 1 - f1.value)
    return replace(distance, low=np.cos(angle) * (1 - f1.high) + np.sin(angle) * gap.low)


def _gap_estimate(
    gap: Callable[[np.ndarray], np.ndarray], recalls: np.ndarray, errors: np.ndarray, rows: str
) -> Estimate:
    """A plain bootstrap never covers a gap of zero, because noise only ever widens that gap.

    The low draws take off the error that noise would add to the least favourable truth.
    The high draws stay inflated: a small cell can hide a wide gap behind an observed zero.
    """
    value, truth = float(gap(recalls)), _least_favourable(recalls, errors)
    inflation = gap(truth + errors) - gap(truth)
    return Estimate(value, value - inflation, gap(recalls - errors), np.zeros(1), rows)


def _least_favourable(recalls: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The plausible recalls whose gaps noise would inflate most, centred on zero in each class.

    Each class's gap is as narrow as its noise allows, and groups near an extreme are tied there.
    """
    gaps, noise = metrics.class_gaps(recalls)[:, None], metrics.class_gaps(errors)[..., None]
    narrowest = gaps - noise.mean(axis=0) - _PLAUSIBLE_ERRORS * noise.std(axis=0)
    offsets = recalls - np.fmin.reduce(recalls, axis=-1, keepdims=True) - gaps / 2
    reach = np.abs(offsets) + _PLAUSIBLE_ERRORS * errors.std(axis=0)
    return np.copysign(np.minimum(reach, np.maximum(narrowest, 0) / 2), offsets)


def _fractions(counts: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Events and rows [..., class, group] of each rate, for one class against the rest."""
    hits, labelled = metrics.cell_hits(counts), counts.sum(axis=-1)
    predicted = np.swapaxes(counts.sum(axis=-3), -1, -2)
    in_group = np.broadcast_to(labelled.sum(axis=-2, keepdims=True), labelled.shape)
    return {
        "recall": (hits, labelled),
        "precision": (hits, predicted),
        "false_positive_rate": (predicted - hits, in_group - labelled),
        "selection_rate": (predicted, in_group),
    }


def _extremes(counts: np.ndarray) -> dict[str, Interval]:
    fractions = _fractions(counts)
    # With two classes, either one's rates mirror the other's.
    distinct = slice(1) if len(counts) == 2 else slice(None)

    def widest(*names: str) -> Interval:
        stacked = np.concatenate([np.stack(fractions[name])[:, distinct] for name in names], axis=1)
        return widest_difference(*stacked)

    return {
        "worst_recall": lowest_rate(*fractions["recall"]),
        "demographic_parity": widest("selection_rate"),
        "equalised_odds": widest("recall", "false_positive_rate"),
    }


def _fair_recalls(counts: np.ndarray) -> np.ndarray:
    """Draws [draws, class, group] of the recalls of a model that treats all groups alike."""
    sizes = counts[0].sum(axis=-1)
    overall = metrics.ratio(metrics.cell_hits(counts).sum(axis=(0, 2)), counts.sum(axis=(0, 2, 3)))
    hits = np.random.default_rng(SEED).binomial(
        sizes[..., None],
        np.nan_to_num(overall)[:, None, None],
        (*sizes.shape, draw_count(sizes.size)),
    )
    return np.moveaxis(metrics.ratio(hits, sizes[..., None]), -1, 0)
