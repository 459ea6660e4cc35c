"""The result of an audit."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fairpipe.evaluation import metrics
from fairpipe.evaluation.estimates import Interval
from fairpipe.evaluation.intervals import cell_rates, sampling_floor, score_intervals
from fairpipe.tables.headers import listed

OVERALL = ("accuracy", "macro_f1")
BY_GROUP = ("gap_rms", "gap_mean", "worst_recall", "demographic_parity", "equalised_odds")
SMALL_CELL_ROWS = 30  # with fewer, a recall's interval can be wider than ±0.18


def json_number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def json_interval(interval: Interval) -> dict[str, float | None]:
    return {end: json_number(value) for end, value in vars(interval).items()}


class Audit:
    """Scores as attributes (NaN where undefined), their `intervals`, and `to_dict()` for the rest.

    `counts` is [class, group, predicted class]. Rows with no group count towards accuracy and
    macro-F1 only.
    """

    accuracy: float
    macro_f1: float
    gap_rms: float
    gap_mean: float
    worst_recall: float
    demographic_parity: float
    equalised_odds: float

    def __init__(
        self,
        classes: list[str],
        groups: list[str],
        counts: np.ndarray,
        ungrouped: np.ndarray,
        notes: Sequence[str],
    ) -> None:
        self.classes, self.groups, self.counts = classes, groups, counts
        self.rows_without_group = int(ungrouped.sum())
        self.rows = int(counts.sum()) + self.rows_without_group
        self.sizes = counts.sum(axis=-1)  # [class, group]
        self.class_gaps = metrics.class_gaps(metrics.cell_recalls(counts))
        self.rates = cell_rates(counts)
        self.sampling_floor = sampling_floor(counts)

        overall = by_group = score_intervals(counts)
        if self.rows_without_group:
            overall = score_intervals((counts.sum(axis=1) + ungrouped)[:, None])
        self.intervals = {name: overall[name] for name in OVERALL}
        self.intervals |= {name: by_group[name] for name in BY_GROUP}
        for name, interval in self.intervals.items():
            setattr(self, name, interval.value)
        self.notes = [*notes, *self._caveats(ungrouped.sum(axis=1) > 0)]

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values: what `fairpipe audit --json` prints."""
        cells = [
            {
                "class": self.classes[label],
                "group": self.groups[group],
                "rows": int(rows),
                "too_small": bool(rows < SMALL_CELL_ROWS),
                **{name: json_interval(rates[label, group]) for name, rates in self.rates.items()},
            }
            for (label, group), rows in np.ndenumerate(self.sizes)
        ]
        return {
            "rows": self.rows,
            "rows_without_group": self.rows_without_group,
            **{name: json_number(one.value) for name, one in self.intervals.items()},
            "intervals": {name: json_interval(one) for name, one in self.intervals.items()},
            "sampling_floor": {k: json_number(v) for k, v in vars(self.sampling_floor).items()},
            "classes": self.classes,
            "groups": self.groups,
            "class_gaps": dict(zip(self.classes, map(json_number, self.class_gaps), strict=True)),
            "cells": cells,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        scores = ", ".join(f"{name}={one.value:.3f}" for name, one in self.intervals.items())
        return f"Audit(rows={self.rows}, {scores})"

    def _caveats(self, has_ungrouped: np.ndarray) -> list[str]:
        caveats = []
        if self.rows_without_group:
            caveats.append(
                f"{self.rows_without_group:,} of the {self.rows:,} scored rows have no group: they "
                "count in accuracy and macro-F1, and are left out of gaps"
            )
        grouped = self.sizes.sum(axis=1) > 0
        labelled = grouped | has_ungrouped
        if groupless := [self.classes[label] for label in np.flatnonzero(labelled & ~grouped)]:
            caveats.append(f"classes in which no row has a group have no gap: {listed(groupless)}")
        if len(self.groups) == 1:
            caveats.append(f"there is only one group, {listed(self.groups)}, and so no gap")
        elif (gapless := np.flatnonzero(grouped & np.isnan(self.class_gaps))).size:
            names = listed([self.classes[label] for label in gapless])
            caveats.append(f"classes with rows in only one group have no gap: {names}")
        if labelled.sum() == 1:
            caveats.append(f"every label is {self.classes[labelled.argmax()]!r}")
        kinds = {
            "cells with no rows have no recall, and are left out of gaps": self.sizes == 0,
            f"cells too small to judge (under {SMALL_CELL_ROWS} rows)": (self.sizes > 0)
            & (self.sizes < SMALL_CELL_ROWS),
        }
        for kind, cells in kinds.items():
            found = np.argwhere(cells & grouped[:, None])
            if names_of_cells := [f"{self.classes[c]} × {self.groups[g]}" for c, g in found]:
                caveats.append(f"{kind}: {listed(names_of_cells)}")
        return caveats
