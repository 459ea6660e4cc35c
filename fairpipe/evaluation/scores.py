"""A model's scores with their intervals, and comparisons between models on the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fairpipe.evaluation import metrics
from fairpipe.evaluation.blocks import Blocks
from fairpipe.evaluation.bounds import Bounds, Rates
from fairpipe.evaluation.criteria import (
    DEMOGRAPHIC_PARITY,
    EQUALIZED_ODDS,
    MEAN_RECALL,
    RECALL,
    Criterion,
)
from fairpipe.evaluation.estimate import (
    Draws,
    Estimate,
    Interval,
    apply_monotone,
    bonferroni,
    centre_and_deviation,
    quantile,
    zero_event_upper_bound,
)
from fairpipe.evaluation.gap import Gap
from fairpipe.evaluation.sample import Sample, count_blocks

GAPS = {gap.score_name: gap for gap in (RECALL, MEAN_RECALL, DEMOGRAPHIC_PARITY, EQUALIZED_ODDS)}
HIGHER_IS_BETTER = frozenset({"accuracy", "macro_f1", "worst_recall"})
NAMES = ("accuracy", "macro_f1", *GAPS, "worst_recall", "dto")
REFERENCE_POINT = 0.5  # the hypervolume is measured from this macro-F1 and this fairness

_NEGLIGIBLE_GAIN = 0.1  # the worst-off groups' gain, as a fraction of the best-off groups' loss
# The maximum of tied, noisy points has an upward bias b, and in a bootstrap draw √2 b. Only the
# difference can be measured. This factor turns it into √2 b, which the lower bound subtracts.
_TIED_BIAS_FACTOR = np.sqrt(2) / (np.sqrt(2) - 1)


@dataclass(frozen=True, eq=False)
class Scored:
    """The scores of one model, or their means over repeats. Reuse it: it caches its draws."""

    blocks: Blocks
    _gaps: dict[tuple[Criterion, int, int | None], Gap] = field(default_factory=dict, init=False)
    _estimates: dict[str, Estimate] = field(default_factory=dict, init=False)

    @classmethod
    def from_counts(cls, counts: np.ndarray) -> "Scored":
        """Score independent rows, from their count table [class, group, predicted class]."""
        return cls(count_blocks(counts))

    @classmethod
    def from_rows(cls, sample: Sample, *predictions: np.ndarray) -> list["Scored"]:
        """Score several models on the same rows, so that their differences are paired."""
        return [cls(blocks) for blocks in sample.blocks(*predictions)]

    @classmethod
    def from_blocks(
        cls, tables: np.ndarray, rows_key: str, shares: np.ndarray | None = None
    ) -> "Scored":
        """Score counts [repeat, block, class, group, predicted], reweighted to cell `shares`."""
        return cls(Blocks.from_tables(tables, rows_key, shares))

    def rates(self, rate: str) -> Rates:
        return self.blocks.rates(rate)

    def gap(
        self, criterion: Criterion = RECALL, min_rows: int = 0, class_count: int | None = None
    ) -> Gap:
        key = criterion, min_rows, class_count
        return self._gaps.setdefault(key, Gap(self.blocks, *key))

    def by_repeat(self, name: str) -> np.ndarray:
        if name == "dto":
            return metrics.dto(self.by_repeat("macro_f1"), self.by_repeat(RECALL.score_name))
        if name in GAPS:
            return self.gap(GAPS[name]).by_repeat
        return np.atleast_1d(self._score(name))

    def value(self, name: str) -> float:
        return float(self.by_repeat(name).mean())

    def estimate(self, name: str) -> Estimate:
        if name in GAPS:
            return self.gap(GAPS[name]).estimate
        if name not in self._estimates:
            self._estimates[name] = self._estimate(self._draws(name))
        return self._estimates[name]

    def interval(self, name: str) -> Interval:
        if name in GAPS:
            return self.gap(GAPS[name]).interval
        if name == "worst_recall":
            return self.rates("recall").lowest()
        return self.estimate(name).interval().clipped(0, np.sqrt(2) if name == "dto" else 1)

    def change_from(self, before: "Scored", name: str) -> Interval:
        """This model's score minus the other's, no wider than their own intervals allow."""
        sizes = self.rates("accuracy" if name in ("accuracy", "macro_f1") else "recall").size
        change = self.estimate(name).change_from(before.estimate(name), typical_size(sizes))
        return change.limited_by(before.interval(name), self.interval(name))

    def rate_changes(self, before: "Scored", rate: str) -> Bounds:
        """This model's rates [class, group] minus the other's."""
        new, old = self.rates(rate), before.rates(rate)
        errors = self.blocks.errors(rate) - before.blocks.errors(rate)
        margin = np.maximum(quantile() * errors.std(axis=0), zero_event_upper_bound(new.size))
        value = new.value - old.value
        low = np.maximum(value - margin, new.bounds().low - old.bounds().high)
        high = np.minimum(value + margin, new.bounds().high - old.bounds().low)
        return Bounds(value, low, high)

    def mean_recall(self, labels: np.ndarray, groups: np.ndarray) -> Estimate:
        """The mean recall of the cells (labels[i], groups[i])."""
        value = self.blocks.values("recall")[..., labels, groups].mean(axis=-1)
        draws = (value - self.blocks.errors("recall")[..., labels, groups].mean(axis=-1)).T
        return self._estimate(Draws(value, draws, draws))

    def _estimate(self, draws: Draws) -> Estimate:
        return Estimate.from_draws(draws, self.blocks.rows_key, self.blocks.dof)

    def _draws(self, name: str) -> Draws:
        if name == "dto":
            return _dto_draws(self._draws("macro_f1"), self.gap().draws())
        value = self._score(name)
        if name == "worst_recall":  # noise biases a minimum downwards, most when cells are tied
            errors = self.blocks.errors("recall")
            low = np.fmin.reduce(self.blocks.values("recall") - errors, axis=(-2, -1))
            return Draws(value, low.T, (value - np.fmin.reduce(errors, axis=(-2, -1))).T)
        if name == "accuracy":
            errors = self.blocks.errors("accuracy")[..., 0, 0]
        else:  # linearised, since F1's curvature would bias the draws of small classes
            slopes = 2 / (1 + self.blocks.values("jaccard")) ** 2
            errors = metrics.nanmean((slopes * self.blocks.errors("jaccard"))[..., 0])
        return Draws(value, (value - errors).T, (value - errors).T)

    def _score(self, name: str) -> np.ndarray:
        if name == "macro_f1":
            jaccard = self.blocks.values("jaccard")[..., 0]
            return metrics.nanmean(2 * jaccard / (1 + jaccard))
        rate = {"accuracy": "accuracy", "worst_recall": "recall"}[name]
        return np.fmin.reduce(self.blocks.values(rate), axis=(-2, -1))


def typical_size(sizes: np.ndarray) -> float:
    """The mean size of the cells that have rows."""
    return float(sizes.sum() / max(np.count_nonzero(sizes), 1))


def _dto_draws(f1: Draws, gap: Draws) -> Draws:
    """Draws of the DTO. The low draws use its tangent at the gap's lower bound.

    The tangent never exceeds the DTO. With the DTO itself, noise around a true gap of zero would
    raise every draw.
    """
    centre, deviation = centre_and_deviation(gap.low, -1)
    angle = np.arctan2(np.maximum(centre - quantile() * deviation, 0), 1 - f1.value)[..., None]
    low = np.cos(angle) * (1 - f1.high) + np.sin(angle) * gap.low
    return Draws(metrics.dto(f1.value, gap.value), low, metrics.dto(f1.low, gap.high))


def accuracy_estimate(hits: np.ndarray, rows: np.ndarray, rows_key: str) -> Estimate:
    """Estimate accuracy from the correct predictions [repeat, block] and each block's `rows`."""
    tables = np.zeros((*hits.shape, 2, 1, 2))
    tables[..., 0, 0, :] = np.stack([hits, rows - hits], axis=-1)
    return Scored.from_blocks(tables, rows_key).estimate("accuracy")


def not_worse_than_best(methods: Mapping[str, Scored], metric: str) -> set[str]:
    """The best method and those not significantly worse, with Bonferroni's correction."""
    sign = 1 if metric in HIGHER_IS_BETTER else -1
    scores = {
        name: scored.estimate(metric) * sign
        for name, scored in methods.items()
        if not np.isnan(scored.value(metric))
    }
    if len(scores) < 2:
        return set(scores)
    best, level = max(scores.values(), key=lambda score: score.value), bonferroni(len(scores) - 1)
    return {name for name, score in scores.items() if (best - score).interval(level).low <= 0}


def levels_down(method: Scored, baseline: Scored) -> bool:
    """Whether the gap narrowed only by making a group worse off.

    That is, the groups with the baseline's highest recall in each class lost recall significantly,
    and those with its lowest gained almost nothing.
    """
    if not method.value(RECALL.score_name) < baseline.value(RECALL.score_name):
        return False
    before, after = (
        recalls.reshape(-1, *recalls.shape[-2:]).mean(axis=0)
        for recalls in (baseline.blocks.values("recall"), method.blocks.values("recall"))
    )
    classes = np.flatnonzero(~np.isnan(metrics.class_gaps(before)))
    best = classes, np.nanargmax(before[classes], axis=-1)
    worst = classes, np.nanargmin(before[classes], axis=-1)
    if (after - before)[worst].mean() > _NEGLIGIBLE_GAIN * (before - after)[best].mean():
        return False
    change = method.mean_recall(*best) - baseline.mean_recall(*best)
    return change.interval().high < 0


def hypervolume_estimate(points: Sequence[Scored]) -> Estimate:
    """The area that a frontier's points dominate, corrected for the upward bias of a maximum."""

    def area(*scores: np.ndarray) -> np.ndarray:
        return hypervolume(np.array(scores[::2]), 1 - np.array(scores[1::2]))

    arguments = [
        (point.estimate(metric), sign)
        for point in points
        for metric, sign in (("macro_f1", 1), (RECALL.score_name, -1))
    ]
    estimate = apply_monotone(area, *arguments)
    centred = [score.high - np.median(score.high) + score.value for score, _ in arguments]
    bias = max(float(np.median(area(*centred))) - estimate.value, 0)
    return replace(estimate, low=estimate.low - _TIED_BIAS_FACTOR * bias, high=estimate.high - bias)


def hypervolume(f1: np.ndarray, fairness: np.ndarray) -> np.ndarray:
    """The area dominated above `REFERENCE_POINT`, at most 0.25. Axis 0 indexes the points."""
    order = np.argsort(-f1, axis=0)
    widths = np.take_along_axis(np.clip(f1, REFERENCE_POINT, 1), order, axis=0) - REFERENCE_POINT
    heights = (
        np.take_along_axis(np.clip(fairness, REFERENCE_POINT, 1), order, axis=0) - REFERENCE_POINT
    )
    steps = np.diff(np.maximum.accumulate(heights, axis=0), axis=0, prepend=0)
    return (widths * steps).sum(axis=0)
