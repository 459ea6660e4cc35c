"""What changed between two models on the same rows, and for whom."""

from typing import Any

import numpy as np

from fairpipe.auditing.jsonable import json_interval
from fairpipe.auditing.result import POSITIVE_RATES, Audit
from fairpipe.evaluation import ranking
from fairpipe.evaluation.estimate import Interval
from fairpipe.evaluation.scores import NAMES, Scored, typical_size

_OUTCOMES = {1: "gained", -1: "lost", 0: "no clear change"}


class Changes:
    """The second model minus the first. An outcome allows for the number of groups or cells.

    Both audits must be of the same rows. No interval is wider than theirs allow.
    """

    def __init__(self, before: Audit, after: Audit) -> None:
        sample, goal, groups = after.sample, after.goal, after.groups
        old, new = Scored.from_rows(sample, before.predictions, after.predictions)
        self.rows, self.labelled = after.rows, after.labelled

        gaps = [
            side.gap(goal.criterion, goal.min_rows, after.judged.class_count) for side in (old, new)
        ]
        gap = gaps[1].estimate.change_from(gaps[0].estimate, typical_size(gaps[1].rates.size))
        self.overall = {"gap": gap.limited_by(before.judged.interval, after.judged.interval)}
        for name in NAMES:
            if name in after.intervals and self.labelled:
                self.overall[name] = new.change_from(old, name)

        by_rate, self.recalls = {}, dict[tuple[str, str], Interval]()  # by class and group
        if self.labelled:
            by_rate["accuracy"] = new.rate_changes(old, "group_accuracy").take(0)
            recalls = new.rate_changes(old, "recall")
            for label, group in np.argwhere(after.sizes).tolist():
                self.recalls[after.classes[label], groups[group]] = recalls[label, group]
        if goal.positive is not None:
            for rate in POSITIVE_RATES if self.labelled else ["selection_rate"]:
                by_rate[rate] = new.rate_changes(old, rate).take(goal.positive)
        self.by_group = {
            group: {name: changes[code] for name, changes in by_rate.items()}
            for code, group in enumerate(groups)
        }

        if self.labelled and before.scores is not None and after.scores is not None:
            subsets: list[np.ndarray | slice] = [slice(None), *sample.rows_by_group()]
            for own, rows in zip([self.overall, *self.by_group.values()], subsets, strict=True):
                scores = before.scores[rows], after.scores[rows]
                own["auc"] = ranking.auc_change(sample.select(rows), goal.positive or 0, *scores)
        parts = [(self.overall, before.intervals, after.intervals)] + [
            (self.by_group[first.name], first.intervals, second.intervals)
            for first, second in zip(before.group_scores, after.group_scores, strict=True)
        ]
        for changes, first, second in parts:
            for name in changes.keys() & first.keys():
                changes[name] = changes[name].limited_by(first[name], second[name])

    def group_outcome(self, group: str) -> str:
        """In accuracy; or without labels, in how often the group is selected."""
        change = next(iter(self.by_group[group].values()), ranking.UNDEFINED)
        return _OUTCOMES[change.direction(len(self.by_group))]

    def cell_outcome(self, cell: tuple[str, str]) -> str:
        return _OUTCOMES[self.recalls[cell].direction(len(self.recalls))]

    def groups_that(self, outcome: str) -> list[str]:
        return [group for group in self.by_group if self.group_outcome(group) == outcome]

    def cells_that(self, outcome: str) -> list[str]:
        return [" × ".join(cell) for cell in self.recalls if self.cell_outcome(cell) == outcome]

    def to_dict(self) -> dict[str, Any]:
        def json(intervals: dict[str, Interval]) -> dict[str, Any]:
            return {name: json_interval(interval) for name, interval in intervals.items()}

        by_group = {
            group: json(own) | {"outcome": self.group_outcome(group)}
            for group, own in self.by_group.items()
        }
        cells = [
            {"class": cell[0], "group": cell[1], "outcome": self.cell_outcome(cell)}
            | json({"recall": recall})
            for cell, recall in self.recalls.items()
        ]
        return {"rows": self.rows, **json(self.overall), "by_group": by_group, "cells": cells}
