"""Numbers and verdicts in words, and the helpers that an audit's templates call."""

import math
from typing import Any

import numpy as np

from fairpipe import pages
from fairpipe.evaluation.estimate import Interval
from fairpipe.evaluation.gap import SMALL_GAP, Gap, GroupDifference
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.verdict import Finding
from fairpipe.pages.numbers import interval_text, number
from fairpipe.tables.strings import quoted

_BAR_WIDTH = 20
_MAX_DIFFERENCES, _MAX_TERMS, _MAX_GROUPS = 3, 4, 12


def between(interval: Interval, digits: int = 3, *, scale: int = 1, signed: bool = False) -> str:
    """Format as "between a and b". An end near zero gets more digits, so as not to read as zero."""
    ends = []
    for end in (scale * interval.low, scale * interval.high):
        needed = -math.floor(math.log10(abs(end))) if 0 < abs(end) < 0.5 / 10**digits else digits
        ends.append(number(end, needed, signed=signed))
    return "between {} and {}".format(*ends)


def verdict_words(
    finding: Finding, goal: Goal, gap: Gap, names: tuple[list[str], list[str]], unscored: list[str]
) -> tuple[str, str]:
    """Return the verdict on one bound and its evidence. `names` holds the classes and groups."""
    classes, groups = names
    interval, bound = finding.interval, getattr(goal, finding.bound)
    subject = goal.criterion.label
    if finding.bound == "min_recall":
        subject = f"lowest recall of {quoted([classes[goal.positive or 0]])} in any group"
    reasons = [f"the {subject} is {number(interval.value)}, {between(interval)}"]
    if math.isnan(interval.value):
        reasons = [
            f"too few groups have {gap.min_rows:,} independent rows to measure the {subject}"
        ]
    elif finding.bound == "max_gap" and gap.worst and len({term[1] for term in gap.terms}) > 1:
        widest = quoted([classes[gap.worst.label]])
        reasons.append(f"it is widest for {widest}, at {number(gap.worst.gap.value)}")
    for reason, named in (
        ("taken alone, the gap is over the bound for", [classes[c] for c in finding.classes_over]),
        ("but the model never recognises", [classes[c] for c in finding.abandoned]),
        ("there are too few independent rows to judge", [groups[g] for g in finding.unjudged]),
        ("no row could be scored for", unscored),
    ):
        if named:
            reasons.append(f"{reason} {quoted(named)}")
    return f"--{finding.bound.replace('_', '-')} {bound:g}: {finding.result}", "; ".join(reasons)


def named_differences(gap: Gap) -> list[GroupDifference]:
    """Return the differences to report: wide significant ones, and always the widest."""
    widest = gap.widest(_MAX_DIFFERENCES)
    clear = [c for c in widest if c.gap.low > 0 and c.gap.value > widest[0].gap.value / 2]
    if widest[0].gap.low > 0:
        return clear
    return [*(clear or filter(None, [gap.most_significant()])), widest[0]]


def charted_cells(gap: Gap) -> list[tuple[int, int]]:
    """Return the (term, group) cells to chart: the widest terms, and their most extreme groups."""
    cells = []
    for term in sorted(np.argsort(-gap.by_term.value, stable=True)[:_MAX_TERMS].tolist()):
        rates = gap.rates.value[term]
        offsets = np.abs(rates - np.median(np.nan_to_num(gap.cells.value[term])))
        offsets += np.isin(rates, [np.fmin.reduce(rates), np.fmax.reduce(rates)])
        cells += [(term, g) for g in sorted(np.argsort(-offsets, stable=True)[:_MAX_GROUPS])]
    return cells


def bar(share: float) -> str:
    return "" if math.isnan(share) else ("█" * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, "░")


def render(template: str, **values: Any) -> pages.Markdown:
    helpers = number, interval_text, between, named_differences, charted_cells, bar, quoted
    values |= {helper.__name__: helper for helper in helpers}
    values |= {
        "quoted_name": lambda name: quoted([name]),
        "isnan": math.isnan,
        "SMALL_GAP": SMALL_GAP,
    }
    return pages.render(f"auditing/templates/{template}.md.jinja", **values)
