"""The differences between two models on the same rows, overall and by group."""

from dataclasses import replace
from typing import Any

import numpy as np

from fairpipe.auditing.jsonable import jsonable
from fairpipe.auditing.result import POSITIVE_RATES, Audit
from fairpipe.evaluation import score_metrics
from fairpipe.evaluation.estimate import Interval
from fairpipe.evaluation.scores import NAMES, Scored, typical_size

_OUTCOMES = {1: "gained", -1: "lost", 0: "no clear change"}


class Changes:
    """The second model's scores minus the first's, on the same rows.

    Each interval is clipped to the range that the two audits' intervals imply. The outcomes
    "gained" and "lost" have a Bonferroni correction for the number of groups or cells.
    """

    def __init__(self, before: Audit, after: Audit) -> None:
        sample, goal, groups = after.sample, after.goal, after.groups
        old, new = Scored.from_rows(sample, before.predictions, after.predictions)
        self.rows, self.labelled = after.rows, after.labelled

        old_gap, new_gap = (replace(after.judged, blocks=side.blocks) for side in (old, new))
        gap = new_gap.estimate.change_from(old_gap.estimate, typical_size(new_gap.rates.size))
        self.overall = {"gap": gap.limited_by(before.judged.interval, after.judged.interval)}
        for name in NAMES:
            if name in after.intervals and self.labelled:
                self.overall[name] = new.change_from(old, name)

        by_rate = {}
        self.recalls: dict[tuple[str, str], Interval] = {}  # by class and group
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
            for target, rows in zip([self.overall, *self.by_group.values()], subsets, strict=True):
                scores = before.scores[rows], after.scores[rows]
                target["auc"] = score_metrics.auc_change(
                    sample.select(rows), goal.positive or 0, *scores
                )
        parts = [(self.overall, before.intervals, after.intervals)] + [
            (self.by_group[first.name], first.intervals, second.intervals)
            for first, second in zip(before.group_scores, after.group_scores, strict=True)
        ]
        for changes, first, second in parts:
            for name in changes.keys() & first.keys():
                changes[name] = changes[name].limited_by(first[name], second[name])

    def group_outcome(self, group: str) -> str:
        """Return the outcome in the group's accuracy, or without labels in its selection rate."""
        change = next(iter(self.by_group[group].values()), score_metrics.UNDEFINED)
        return _OUTCOMES[change.direction(len(self.by_group))]

    def cell_outcome(self, cell: tuple[str, str]) -> str:
        return _OUTCOMES[self.recalls[cell].direction(len(self.recalls))]

    def groups_that(self, outcome: str) -> list[str]:
        return [group for group in self.by_group if self.group_outcome(group) == outcome]

    def cells_that(self, outcome: str) -> list[str]:
        return [" × ".join(cell) for cell in self.recalls if self.cell_outcome(cell) == outcome]

    def to_dict(self) -> dict[str, Any]:
        by_group = {
            group: changes | {"outcome": self.group_outcome(group)}
            for group, changes in self.by_group.items()
        }
        cells = [
            {"class": key[0], "group": key[1], "recall": recall, "outcome": self.cell_outcome(key)}
            for key, recall in self.recalls.items()
        ]
        return jsonable({"rows": self.rows, **self.overall, "by_group": by_group, "cells": cells})
