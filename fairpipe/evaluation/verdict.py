"""The verdict on `--max-gap` and `--min-recall`, shared by `audit`, `fit` and `choose`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fairpipe.evaluation.estimate import Interval
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.scores import Scored

Result = Literal["met", "not met", "too few rows to tell"]
_WORST_FIRST: list[Result | None] = ["not met", "too few rows to tell", "met", None]


@dataclass(frozen=True)
class Finding:
    """The verdict on one bound, and its reasons. Classes and groups are codes."""

    bound: Literal["max_gap", "min_recall"]
    result: Result
    interval: Interval  # of the gap, or of the lowest recall
    unjudged: list[int]  # the groups that have a cell which is empty or too small
    # Two more ways to break --max-gap:
    classes_over: list[int]  # classes whose own gap is over the bound, if the overall gap is not
    abandoned: list[int]  # classes with zero recall, which hides any gap in them


def worst_result(results: Iterable[Result | None]) -> Result | None:
    """The worst of the results, or None if there is no bound."""
    return min(results, key=_WORST_FIRST.index, default=None)


def judge(
    scored: Scored, goal: Goal, class_count: int | None = None, *, complete: bool = True
) -> list[Finding]:
    """Judge each bound. It is met if the whole interval satisfies it and no cell is too small.

    `class_count` is as in `Gap`. Pass `complete=False` if a group or class was left out.
    """
    findings = []
    if goal.max_gap is not None:
        findings.append(_judge_gap(scored, goal, goal.max_gap, class_count))
    if goal.min_recall is not None:
        findings.append(_judge_recall(scored, goal, goal.min_recall))
    for index, finding in enumerate(findings):
        if finding.result == "met" and (finding.unjudged or not complete):
            findings[index] = replace(finding, result="too few rows to tell")
    return findings


def _judge_gap(scored: Scored, goal: Goal, bound: float, class_count: int | None) -> Finding:
    gap = scored.gap(goal.criterion, goal.min_rows, class_count)
    over: list[int] = []
    abandoned: list[int] = []
    if not gap.interval.low > bound:
        over = [gap.terms[term][1] for term in np.flatnonzero(gap.by_term.low > bound)]
    if gap.interval.high < bound:
        hits, support, _ = scored.blocks.rows[..., :-1].sum(axis=-1)
        abandoned = np.flatnonzero((support >= max(goal.min_rows, 1)) & (hits == 0)).tolist()
        if goal.criterion.positive is not None and len(hits) > 2:
            abandoned = [label for label in abandoned if label == goal.criterion.positive]
    unjudged = sorted({group for _, group in gap.left_out})
    broken = gap.interval.low > bound or bool(over or abandoned)
    result = _result(broken, kept=gap.interval.high < bound)
    return Finding("max_gap", result, gap.interval, unjudged, over, abandoned)


def _judge_recall(scored: Scored, goal: Goal, bound: float) -> Finding:
    recalls = scored.rates("recall").take([goal.positive])
    judged = recalls.units >= max(goal.min_rows, 1)
    lowest, unjudged = recalls.only(judged).lowest(), np.flatnonzero(~judged).tolist()
    result = _result(broken=lowest.high < bound, kept=lowest.low >= bound)
    return Finding("min_recall", result, lowest, unjudged, [], [])


def _result(broken: bool, kept: bool) -> Result:
    return "not met" if broken else "met" if kept else "too few rows to tell"
