"""Choosing among trained models, without rewarding luck or giving up. It never sees test rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from fairpipe.evaluation import metrics
from fairpipe.evaluation.intervals import corrected_gap, score_intervals

NEGLIGIBLE_GAP = 0.02
KEPT_RECALL = 0.5  # of the plain model's, in every class
THOROUGH = 1 / 3  # of the plain model's gap: on small cells, a half measure often looks whole
MARGIN = 1.5  # times dev's own: test's interval needs one, and the pick of many looks too good
_SHUFFLES, _RARE = 1999, 0.01

Outcome = Literal["nothing_to_fix", "no_gap_measurable", "plain_is_best", "replaced"]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model as the choice sees it."""

    name: str
    counts: np.ndarray  # on dev: [class, group, predicted class]
    healthy: bool = True  # it neither diverged nor collapsed to one class

    @cached_property
    def macro_f1(self) -> float:
        return float(metrics.macro_f1(self.counts))

    @cached_property
    def gap(self) -> float:
        """Noise-corrected; NaN if dev has no class with two groups."""
        return corrected_gap(self.counts)

    @property
    def distance(self) -> float:
        return float(metrics.dto(self.macro_f1, np.nan_to_num(self.gap)))

    def abandoned(self, plain: "Candidate") -> np.ndarray:
        """Which of dev's classes it never recognises, or far less often than the plain model."""
        hits, plain_hits = (metrics.cell_hits(one.counts).sum(axis=-1) for one in (self, plain))
        return (self.counts.sum(axis=(1, 2)) > 0) & (
            (hits == 0) | (hits < KEPT_RECALL * plain_hits)
        )

    def clears(self, bound: float) -> bool:
        if not metrics.gap_rms(metrics.cell_recalls(self.counts)) < bound:
            return False
        gap = score_intervals(self.counts)["gap_rms"]
        return gap.value + MARGIN * (gap.high - gap.value) < bound


@dataclass(frozen=True)
class Decision:
    index: int  # of the chosen candidate
    outcome: Outcome
    reason: str


def choose(candidates: Sequence[Candidate], plain_has_gap: bool, max_gap: float | None) -> Decision:
    """The first candidate is the plain model; `plain_has_gap` is from `shows_gap`."""
    plain = candidates[0]
    eligible = _eligible(candidates)
    if not plain_has_gap:
        if plain not in eligible:
            best = min(eligible, key=lambda one: one.distance)
            reason = "The plain model shows no gap, but it abandons a class that this one keeps."
            return Decision(candidates.index(best), "replaced", reason)
        if not plain.healthy:
            reason = "It has no gap only because it predicts one class, and no other did better."
            return Decision(0, "plain_is_best", reason)
        if np.isnan(plain.gap):
            reason = "No class has dev rows in two groups, so gaps cannot be compared."
            return Decision(0, "no_gap_measurable", reason)
        return Decision(
            0,
            "nothing_to_fix",
            "There is nothing to fix that these rows can show: on train and dev, the plain "
            "model's gap is negligible or within sampling noise.",
        )
    by_f1 = sorted(eligible, key=lambda one: -one.macro_f1)
    if max_gap is None:
        better = [one for one in eligible if one.distance < plain.distance]
        thorough = [one for one in better if one.gap <= THOROUGH * plain.gap]
        best = min(thorough or eligible, key=lambda one: one.distance)
        reason = "On dev it had the best balance of macro-F1 and noise-corrected gap."
    elif clearing := next((one for one in by_f1 if one.clears(max_gap)), None):
        best = clearing
        reason = f"It had the best dev macro-F1 of those with a gap safely under {max_gap:g}."
    else:
        best = min(by_f1, key=lambda one: np.nan_to_num(one.gap))
        reason = f"No dev gap was safely under {max_gap:g}; its noise-corrected gap was the lowest."
    if best is plain:
        return Decision(
            0, "plain_is_best", f"It has a gap, but no other model did better. {reason}"
        )
    return Decision(candidates.index(best), "replaced", reason)


def _eligible(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those that keep every class that the plain model keeps, and as many others as any does."""
    plain = candidates[0]
    kept = ~plain.abandoned(plain)
    sound = [one for one in candidates[1:] if one.healthy and not one.abandoned(plain)[kept].any()]
    lost = {one: one.abandoned(plain).sum() for one in [plain, *sound]}
    return [one for one, count in lost.items() if count == min(lost.values())]


def shows_gap(on_train: np.ndarray, on_dev: np.ndarray, max_gap: float | None) -> bool:
    """Whether the plain model has a gap, from its counts on rows whose group is known.

    It never saw a group, so its training rows are fair evidence too. Dev alone is asked as well,
    because a model that knows train by heart has no gap there.
    """
    negligible = NEGLIGIBLE_GAP if max_gap is None else min(NEGLIGIBLE_GAP, max_gap / 2)
    return any(
        metrics.gap_rms(metrics.cell_recalls(counts)) > negligible and _chance(counts) < _RARE
        for counts in (on_dev, on_dev + on_train)
    )


def _chance(counts: np.ndarray) -> float:
    """How often shuffling the groups within each class spreads its hits as unevenly.

    Pearson's statistic weighs cells by their rows. In gap_rms, a few tiny cells can hide a clear
    gap between large ones.
    """
    rng = np.random.default_rng(0)
    unevenness = np.zeros(1 + _SHUFFLES)  # as observed, then for each shuffle
    for hits, sizes in zip(metrics.cell_hits(counts), counts.sum(axis=-1), strict=True):
        if 0 < hits.sum() < sizes.sum():
            hits, sizes, recall = hits[sizes > 0], sizes[sizes > 0], hits.sum() / sizes.sum()
            tables = np.vstack(
                [hits, rng.multivariate_hypergeometric(sizes, hits.sum(), _SHUFFLES)]
            )
            squares = (tables - sizes * recall) ** 2 / (sizes * recall * (1 - recall))
            unevenness += squares.sum(axis=1)
    return float((unevenness >= unevenness[0]).mean())
