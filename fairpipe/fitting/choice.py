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
MARGIN = 1.5  # times dev's own: test's interval needs one, and the pick of many looks too good

Outcome = Literal["nothing_to_fix", "no_gap_measurable", "plain_is_best", "replaced"]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model as the choice sees it."""

    name: str
    counts: np.ndarray  # on dev: [class, group, predicted class], with no group as the last one
    healthy: bool = True  # it neither diverged nor collapsed to one class

    @property
    def grouped(self) -> np.ndarray:
        return self.counts[:, :-1]

    @cached_property
    def macro_f1(self) -> float:
        return float(metrics.macro_f1(self.counts))

    @cached_property
    def gap(self) -> float:
        """Noise-corrected; NaN if dev has no class with two groups."""
        return corrected_gap(self.grouped)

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
        gap = score_intervals(self.grouped)["gap_rms"]
        return gap.value + MARGIN * (gap.high - gap.value) < bound


@dataclass(frozen=True)
class Decision:
    index: int  # of the chosen candidate
    outcome: Outcome
    reason: str


def choose(
    candidates: Sequence[Candidate], plain_on_train: np.ndarray, max_gap: float | None
) -> Decision:
    """The first candidate is the plain model; `plain_on_train` is its `grouped` counts on train."""
    plain = candidates[0]
    eligible = _eligible(candidates)
    if not _has_gap(plain, plain_on_train, max_gap):
        if plain not in eligible:
            best = min(eligible, key=lambda one: one.distance)
            reason = "The plain model shows no gap, but it abandons a class that this one keeps."
            return Decision(candidates.index(best), "replaced", reason)
        if np.isnan(plain.gap):
            reason = "No class has dev rows in two groups, so gaps cannot be compared."
            return Decision(0, "no_gap_measurable", reason)
        return Decision(
            0,
            "nothing_to_fix",
            "There is nothing to fix that these rows can show: on train and dev, the plain "
            "model's gap is negligible or within sampling noise.",
        )
    if max_gap is None:
        best = min(eligible, key=lambda one: one.distance)
        reason = "On dev it came closest to a macro-F1 of 1 with no noise-corrected gap."
    elif clearing := [one for one in eligible if one.clears(max_gap)]:
        best = max(clearing, key=lambda one: one.macro_f1)
        reason = f"It had the best dev macro-F1 of those with a gap safely under {max_gap:g}."
    else:
        best = min(eligible, key=lambda one: (np.nan_to_num(one.gap), -one.macro_f1))
        reason = f"No dev gap was safely under {max_gap:g}; its noise-corrected gap was the lowest."
    return Decision(
        candidates.index(best), "plain_is_best" if best is plain else "replaced", reason
    )


def _eligible(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those that keep every class that the plain model keeps, and as many others as any does."""
    plain = candidates[0]
    kept = ~plain.abandoned(plain)
    sound = [one for one in candidates[1:] if one.healthy and not one.abandoned(plain)[kept].any()]
    lost = {one: one.abandoned(plain).sum() for one in [plain, *sound]}
    return [one for one, count in lost.items() if count == min(lost.values())]


def _has_gap(plain: Candidate, on_train: np.ndarray, max_gap: float | None) -> bool:
    """The plain model never saw a group, so its training rows are fair evidence too.

    Dev alone is asked as well, because a model that knows train by heart has no gap there.
    """
    negligible = NEGLIGIBLE_GAP if max_gap is None else min(NEGLIGIBLE_GAP, max_gap / 2)
    return any(
        corrected_gap(counts) > negligible and score_intervals(counts)["gap_rms"].low > 0
        for counts in (plain.grouped, plain.grouped + on_train)
    )
