"""Numbers and intervals as JSON values, in which whatever is undefined is null."""

import math
from collections.abc import Mapping
from typing import Any

from fairpipe.evaluation.estimate import Interval
from fairpipe.evaluation.gap import Gap


def json_number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def json_interval(interval: Interval) -> dict[str, float | None]:
    return {end: json_number(value) for end, value in vars(interval).items()}


def json_scores(intervals: Mapping[str, Interval]) -> dict[str, Any]:
    """Each score as a number, and then all their intervals."""
    values = {name: json_number(score.value) for name, score in intervals.items()}
    return values | {"intervals": {name: json_interval(score) for name, score in intervals.items()}}


def json_gap(gap: Gap, classes: list[str], groups: list[str]) -> dict[str, Any]:
    worst = gap.worst and {
        "class": classes[gap.worst.label],
        "rate": gap.worst.rate,
        "lowest_group": groups[gap.worst.lowest],
        "highest_group": groups[gap.worst.highest],
        **json_interval(gap.worst.gap),
    }
    bounds = gap.cells.bounds()
    left_out = [
        {
            "class": classes[gap.terms[term][1]],
            "group": groups[group],
            "rows": int(gap.cells.rows[term, group]),
            "units": int(gap.cells.units[term, group]),
            "rate": gap.terms[term][0],
            **json_interval(bounds[term, group]),
        }
        for term, group in gap.left_out
    ]
    return {
        "criterion": gap.criterion.name,
        **json_interval(gap.interval),
        "beyond_chance": gap.beyond_chance,
        "left_out": left_out,
        "min_rows": gap.min_rows,
        "worst": worst,
    }
