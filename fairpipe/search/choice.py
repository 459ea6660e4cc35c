"""Model selection, shared by `fit`, `repair`, `choose` and `FairClassifier`.

It uses only scores on held-out rows. The first candidate is always the plain model, which for a
repair is the model being repaired.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import AliasChoices, Field
from scipy.special import chdtrc

from fairpipe.evaluation import metrics
from fairpipe.evaluation.gap import SMALL_GAP, Gap
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.scores import Scored
from fairpipe.methods.small_cells import large_enough
from fairpipe.schema import Params

MIN_GAP_WORTH_FIXING = 0.02
KEPT_RECALL = 0.5  # the share of the plain model's recall that every class must keep
# The slack needed to meet a bound safely, or probably, in half-widths of the 95% interval. Safe is
# one for noise on test, plus a half because the best of many candidates looks better than it is.
SAFE_HALF_WIDTHS, LIKELY_HALF_WIDTHS = 1.5, 0.5
REPAIR_GAP_WEIGHT = 1.5  # the gap counts for more in a repair, whose purpose is to close it
_SIGNIFICANCE = 0.01
_SELECTION_BIAS = 1.25  # standard errors by which the best of many noisy candidates is overrated

Outcome = Literal[
    "nothing_to_fix", "too_few_rows", "no_gap_measurable", "plain_is_best", "replaced"
]


class Candidate(Params):
    """A model's held-out scores. Saved frontiers hold these, so old field names must still load."""

    index: int = Field(validation_alias=AliasChoices("index", "rule"))  # among the trained models
    macro_f1: float
    gap: float
    margin: float = 0  # from the gap to the upper end of its 95% interval, at the test set's size
    error: float = 0  # the root mean square of its rates' standard errors
    eligible: bool = True  # it sacrifices no class: see `_keeps_classes`
    beyond_chance: bool | None = None  # the gap is significant; None in models of format 2
    verifiable: bool = True  # all cells are large enough to judge, and no class has zero recall
    misses_a_class: bool = False  # a class that has enough rows to judge has zero recall
    helps: bool = False  # the worst-served cell gains, and far more than any group loses
    class_gap: float = 0  # the highest lower confidence limit of any one class's gap
    recall: float | None = None  # of the positive class, in the group where it is lowest
    recall_margin: float = 0
    thresholds: tuple[float, ...] = ()  # by group, for a repair of one score with --use-group

    @property
    def dto(self) -> float:
        return float(metrics.dto(self.macro_f1, self.gap))

    def shortfall(self, goal: Goal, half_widths: float) -> float:
        """Return the worst violation of the goal's bounds, with `half_widths` of slack required."""
        misses = [0.0]
        if goal.max_gap is not None:
            misses.append(max(self.gap + half_widths * self.margin, self.class_gap) - goal.max_gap)
        if goal.min_recall is not None:
            misses.append(goal.min_recall - (self.recall or 0) + half_widths * self.recall_margin)
        return max(misses)

    def verdict(self, goal: Goal) -> str:
        """Return the verdict for a model with no test rows. "met" allows for selection bias."""
        if self.shortfall(goal, -1):
            return "not met"
        is_safe = self.verifiable and not self.shortfall(goal, SAFE_HALF_WIDTHS)
        return "met" if is_safe else "too few rows to tell"


@dataclass(frozen=True)
class Decision:
    chosen: Candidate
    outcome: Outcome
    reason: str


def choose(candidates: Sequence[Candidate], goal: Goal, gap_weight: float = 1) -> Decision:
    """Select a candidate. The plain model is kept if its gap is insignificant or negligible.

    Otherwise take the best macro-F1 within the goal's bounds. With no bounds, take the lowest DTO
    among the models that beat the plain one without levelling down. In that last comparison the gap
    is multiplied by `gap_weight`.
    """
    plain = candidates[0]
    is_fair = plain.eligible and not _has_gap(plain, goal)
    if is_fair and (goal.min_recall is None or not plain.shortfall(goal, SAFE_HALF_WIDTHS)):
        if plain.misses_a_class:
            reason = "The plain model shows no gap, but no model that was tried finds every class."
            return Decision(plain, "plain_is_best", reason)
        if plain.gap + plain.margin < (goal.max_gap or SMALL_GAP) and plain.verifiable:
            return Decision(plain, "nothing_to_fix", "There is nothing to fix on held-out rows.")
        reason = "Held-out rows show no clear gap, but they are too few to rule one out."
        return Decision(plain, "too_few_rows", reason)
    if goal.max_gap is not None or goal.min_recall is not None:
        best, reason = _best_within_bounds(frontier(candidates), goal)
        return Decision(best, "plain_is_best" if best is plain else "replaced", reason)
    # Corrected for selection bias, the winner must not be clearly worse than the plain model.
    to_beat = plain.dto - max(_SELECTION_BIAS * plain.error - MIN_GAP_WORTH_FIXING, 0)
    better = [other for other in candidates if other.eligible and other.dto < to_beat]
    if helpful := [other for other in better if other.helps]:
        reason = (
            "Of the models that serve the worst-served cell better than the plain model does, it "
            "had the best balance of macro-F1 and gap on held-out rows."
        )
        distances = [metrics.dto(other.macro_f1, gap_weight * other.gap) for other in helpful]
        best = helpful[int(np.argmin(distances))]
        if any(not other.helps and other.gap < best.gap - MIN_GAP_WORTH_FIXING for other in better):
            reason += (
                " The gap that is left can only be narrowed by making a group worse off, which "
                "a --max-gap allows."
            )
        return Decision(best, "replaced", reason)
    reason = "On held-out rows, no other model had a clearly better balance of macro-F1 and gap."
    if any(other.gap < plain.gap - MIN_GAP_WORTH_FIXING for other in better):
        reason = (
            "Its gap can only be closed by making a group worse off: on held-out rows, no model "
            "with a smaller gap did enough for the worst-served cell. A --max-gap overrides this."
        )
    return Decision(plain, "plain_is_best", reason)


def frontier(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the plain model, then the eligible Pareto-optimal models by decreasing gap."""
    kept: list[Candidate] = []
    for new in sorted(candidates, key=lambda other: (-other.macro_f1, other.gap, other.index)):
        beaten = any(old.gap <= new.gap and (old.recall or 0) >= (new.recall or 0) for old in kept)
        if new.eligible and not beaten:
            kept.append(new)
    others = [other for other in kept if other is not candidates[0]]
    return [candidates[0], *sorted(others, key=lambda other: -other.gap)]


def explain_plain_from_test(plain: Candidate, gap: Gap, goal: Goal) -> Decision:
    """Explain keeping the plain model. Only the test `gap`'s interval can rule out a gap."""
    if not ((gap.cells.rows > 0).sum(axis=-1) > 1).any():
        reason = "No class has test rows in two groups, so gaps cannot be compared."
        return Decision(plain, "no_gap_measurable", reason)
    limit, high = goal.max_gap or SMALL_GAP, gap.interval.high
    if not high < limit:
        could_be = f"it could be as wide as {high:.2f}" if high >= 0 else "the cells are too small"
        reason = (
            "There are too few rows to tell whether it needs a fix: held-out rows show no clear "
            f"gap, but on test {could_be}. Add rows to the smallest cells."
        )
        return Decision(plain, "too_few_rows", reason)
    if gap.beyond_chance:
        reason = f"On test its gap is under {limit:g}, and on held-out rows too slight to fix."
        return Decision(plain, "plain_is_best", reason)
    reason = f"There is nothing to fix: on test, its gap's interval lies under {limit:g}."
    return Decision(plain, "nothing_to_fix", reason)


def _has_gap(plain: Candidate, goal: Goal) -> bool:
    negligible = min(MIN_GAP_WORTH_FIXING, (goal.max_gap or 1) / 2)
    # Format 2 lacks `beyond_chance`. Its margins are for a quarter of the rows, so twice as wide.
    is_clear = plain.gap > plain.margin / 2 if plain.beyond_chance is None else plain.beyond_chance
    return is_clear and plain.gap > negligible


def _best_within_bounds(candidates: Sequence[Candidate], goal: Goal) -> tuple[Candidate, str]:
    """Return the best macro-F1 at the safest slack that any candidate meets, and the reason."""
    bounds = [] if goal.max_gap is None else [f"a gap under {goal.max_gap:g}"]
    if goal.min_recall is not None:
        bounds.append(f"a recall of at least {goal.min_recall:g} in every group")
    asked, eligible = " and ".join(bounds), [other for other in candidates if other.eligible]
    for half_widths, how in (
        (SAFE_HALF_WIDTHS, "safely"),
        (LIKELY_HALF_WIDTHS, "probably, though not safely"),
        (0, "narrowly"),
    ):
        if within := [other for other in eligible if not other.shortfall(goal, half_widths)]:
            reason = f"Of the models that had {asked} on held-out rows ({how}), it had the best"
            return max(within, key=lambda other: other.macro_f1), f"{reason} macro-F1."
    nearest = min(eligible or candidates, key=lambda other: other.shortfall(goal, 0))
    return nearest, f"No model had {asked} on held-out rows. This one came nearest."


# From counts to candidates


def measure(
    counts: np.ndarray, sizes: np.ndarray, goal: Goal, widening: float | None = None
) -> list[Candidate]:
    """Score each model from `counts` [model, class, group, predicted class].

    The last group holds the rows that have none. `sizes` [class, group] are the cells' effective
    sample sizes. `widening` is how many times wider intervals will be on the test rows; None skips
    the intervals, which are slow and needed only for a bound.
    """
    grouped, criterion = counts[:, :, :-1], goal.criterion
    effective = grouped * np.nan_to_num(metrics.ratio(sizes, grouped[0].sum(axis=-1)))[..., None]
    rows = criterion.fractions(effective)[1]  # [model, term, group]
    has_hits = metrics.cell_hits(counts).sum(axis=-1) > 0  # [model, class]
    is_missed = ~has_hits & (sizes.sum(axis=1) >= max(goal.min_rows, 1))
    verifiable = has_hits.all(axis=1) & (rows > goal.min_rows - 0.5).all(axis=(1, 2))
    # A cell that is too small for a verdict can still show a wide gap, and gain from a fix.
    verdict_rows = rows * large_enough(rows, goal.min_rows)
    rows = rows * large_enough(rows, goal.min_rows // 3)
    rates = np.where(rows > 0, metrics.ratio(*criterion.fractions(grouped)), np.nan)
    recalls = np.where(
        large_enough(sizes, goal.min_rows // 3), metrics.cell_recalls(grouped), np.nan
    )

    scores: dict[str, Sequence[object]] = {
        "macro_f1": metrics.macro_f1(counts).tolist(),
        "gap": np.nan_to_num(criterion.compare(rates)).tolist(),
        "error": _standard_errors(rates, rows).tolist(),
        "eligible": _keeps_classes(counts, goal).tolist(),
        "verifiable": verifiable.tolist(),
        "misses_a_class": is_missed.any(axis=1).tolist(),
        "beyond_chance": (_p_values(rates, rows) < _SIGNIFICANCE).tolist(),
        "helps": _avoids_levelling_down(criterion.served(rates), recalls).tolist(),
    }
    candidates = []
    for index, table in enumerate(effective):
        fields = {name: values[index] for name, values in scores.items()}
        if widening is not None:
            fields |= _interval_fields(
                Scored.from_counts(table), verdict_rows[index], sizes, goal, widening
            )
        candidates.append(Candidate.model_validate({"index": index} | fields))
    return candidates


def _keeps_classes(counts: np.ndarray, goal: Goal) -> np.ndarray:
    """Mark the models that lose no class that the plain model keeps, and as few as possible.

    A class is lost if its recall is zero, or under `KEPT_RECALL` times the plain model's. Otherwise
    a model could win by never predicting a class, which leaves no gap in it.
    """
    hits = metrics.cell_hits(counts).sum(axis=-1)  # [model, class]
    # Meeting `min_recall` for one class may rightly cost the other classes much of their recall.
    min_hits = KEPT_RECALL * hits[0] if goal.min_recall is None else 0
    is_lost = (counts[0].sum(axis=(1, 2)) > 0) & ((hits == 0) | (hits < min_hits))
    loses_no_more = ~(is_lost & ~is_lost[0]).any(axis=1)
    lost = is_lost.sum(axis=1)
    return loses_no_more & (lost == lost[loses_no_more].min())


def _standard_errors(rates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    smoothed = (rates * rows + 1) / (rows + 2)
    variances = metrics.ratio(smoothed * (1 - smoothed), rows).reshape(len(rates), -1)
    return np.nan_to_num(metrics.nanmean(variances)) ** 0.5


def _p_values(rates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Pearson's test that each term's rate is the same in all groups."""
    pooled = metrics.ratio(np.nansum(rates * rows, axis=-1), rows.sum(axis=-1))[..., None]
    squares = metrics.ratio(rows * (rates - pooled) ** 2, pooled * (1 - pooled))
    dof = np.maximum(np.isfinite(squares).sum(axis=-1) - 1, 0).sum(axis=-1)
    return chdtrc(np.maximum(dof, 1), np.nansum(squares, axis=(-2, -1)))


def _avoids_levelling_down(served: np.ndarray, recalls: np.ndarray) -> np.ndarray:
    """Mark the models that do not level down. `served` is [model, term, group]; higher is better.

    The worst cell must gain over twice the largest loss in any group's balanced accuracy, and no
    model with a clearly smaller loss may have a higher gain - 2 * loss. A cell whose rate is 0
    under every model is left out.
    """
    served = np.where((served > 0).any(axis=0), served, np.nan)
    worst = np.fmin.reduce(served, axis=(1, 2))
    accuracies = metrics.nanmean(recalls.swapaxes(1, 2))  # [model, group]
    losses = np.fmax.reduce(accuracies[0] - accuracies, axis=1, initial=0)
    gains, slight = worst - worst[0], MIN_GAP_WORTH_FIXING / 2
    surplus = gains - 2 * losses
    is_wasteful = ((losses[:, None] > losses + slight) & (surplus[:, None] < surplus)).any(axis=1)
    return (gains > slight) & (surplus > 0) & ~is_wasteful


def _interval_fields(
    scored: Scored, rows: np.ndarray, sizes: np.ndarray, goal: Goal, widening: float
) -> dict[str, object]:
    """Return the fields that bounds are checked on. `rows` [term, group] is 0 if not judged."""
    gap = scored.gap(goal.criterion, int(rows[rows > 0].min(initial=goal.min_rows)))
    fields: dict[str, object] = {
        "margin": widening * np.nan_to_num(gap.interval.high - gap.value, nan=1),
        "class_gap": np.fmax.reduce(gap.by_term.low, initial=0),
    }
    if goal.min_recall is not None:
        bounds = scored.rates("recall").bounds()
        judged = large_enough(sizes[goal.positive], goal.min_rows // 3)
        recalls, lows = bounds.value[goal.positive, judged], bounds.low[goal.positive, judged]
        safest = (recalls - SAFE_HALF_WIDTHS * widening * (recalls - lows)).min(initial=1)
        lowest = recalls.min(initial=1)
        fields |= {"recall": lowest, "recall_margin": (lowest - safest) / SAFE_HALF_WIDTHS}
    return fields
