"""What the test rows say about the chosen model, beside the plain one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairpipe.auditing.changes import Changes
from fairpipe.auditing.jsonable import jsonable
from fairpipe.auditing.result import Audit
from fairpipe.data.dataset import TEST, Dataset
from fairpipe.evaluation.criteria import RECALL, Criterion, criterion_named
from fairpipe.evaluation.estimate import Interval
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.metrics import cell_counts
from fairpipe.evaluation.sample import Sample
from fairpipe.evaluation.scores import Scored
from fairpipe.evaluation.verdict import judge
from fairpipe.fitting.candidates import SearchResults
from fairpipe.fitting.model import Model
from fairpipe.search.choice import LIKELY_HALF_WIDTHS, Candidate
from fairpipe.tables import MISSING
from fairpipe.tables.strings import quoted

_TYPICAL_RECALL = 0.8
_SLIGHT_LOSS = 0.005


@dataclass(frozen=True)
class RateChange:
    """One rate of one cell, under the plain model and under the chosen one."""

    rate: str
    label: str | None  # None for a group's accuracy
    group: str
    before: float
    after: float
    rows: int


@dataclass(frozen=True)
class Evaluation:
    chosen: Audit
    plain: Audit  # the very same object if the plain model was chosen

    @cached_property
    def changes(self) -> Changes:
        return Changes(self.plain, self.chosen)

    @property
    def changed_rows(self) -> int:
        return int((self.chosen.predictions != self.plain.predictions).sum())

    @property
    def notes(self) -> list[str]:
        notes = [f"on test, {note}" for note in self.chosen.notes]
        if self.chosen.abandoned:
            notes.append(f"on test, the model recognised no row of {quoted(self.chosen.abandoned)}")
        return notes

    @property
    def min_named_rows(self) -> int:
        """Of a cell that the headline may name. The choice had more of its rows than test has."""
        return max(self.chosen.goal.min_rows // 3, 1)

    @property
    def has_tiny_cells(self) -> bool:
        return bool(np.isnan(self._rates(self._aim)).any())

    @property
    def worst_served(self) -> RateChange | None:
        """The plain model's worst-served cell."""
        return self._cell(self._aim, self._aim.served(self._rates(self._aim)[0]))

    @property
    def effect(self) -> str:
        """Whether fitting helped, in the words of the card's headline."""
        before, after = (
            np.fmin.reduce(self._aim.served(rates), None) for rates in self._rates(self._aim)
        )
        change = self.changes.overall["gap"]
        if self.chosen.goal.min_recall is not None and after > before:
            return "helped"
        if not change.value < 0:
            return "did not help"
        if after < before:
            return "narrowed the gap, but left some cell worse off than any was before"
        if after == before:
            return "did not help the worst-served cell"
        return "helped" if change.high < 0 else "probably helped"

    @property
    def losses(self) -> list[RateChange]:
        """The cell whose recall fell most, and the three groups whose accuracy did."""
        before, after = self._rates(RECALL)
        groups = [
            RateChange("accuracy", None, row["group"], row["plain_accuracy"], row["accuracy"], 0)
            for row in sorted(self.group_changes, key=lambda row: row["change"].value)
        ]
        changes = filter(None, [self._cell(RECALL, after - before), *groups[:3]])
        return [change for change in changes if change.after < change.before - _SLIGHT_LOSS]

    @property
    def group_changes(self) -> list[dict[str, Any]]:
        return [
            {
                "group": new.name,
                "rows": new.rows,
                "plain_accuracy": old.intervals["accuracy"].value,
                "accuracy": new.intervals["accuracy"].value,
                "change": self._paired(self.changes.by_group[new.name]["accuracy"]),
            }
            for old, new in zip(self.plain.group_scores, self.chosen.group_scores, strict=True)
            if new.rows
        ]

    def floor_is_out_of_reach(self, candidates: list[Candidate]) -> bool:
        """Whether neither test nor any candidate's held-out rows show `min_recall`."""
        floor = replace(self.chosen.goal, max_gap=None)
        is_likely = any(
            c.eligible and not c.shortfall(floor, LIKELY_HALF_WIDTHS) for c in candidates
        )
        return floor.min_recall is not None and not is_likely and self.chosen.verdict != "met"

    def to_dict(self) -> dict[str, Any]:
        return self.chosen.to_dict() | {
            "plain": self.plain.to_dict(),
            "changes": {
                name: jsonable(self._paired(change))
                for name, change in self.changes.overall.items()
                if not np.isnan(change.value)
            },
            "changed_rows": self.changed_rows,
            "group_changes": [
                row | {"change": jsonable(row["change"])} for row in self.group_changes
            ],
        }

    @property
    def _aim(self) -> Criterion:
        """Whose rates say how well a cell is served: the floor's, if there is one."""
        goal = self.chosen.goal
        has_floor = goal.min_recall is not None
        return criterion_named("equal_opportunity", goal.positive) if has_floor else goal.criterion

    def _rates(self, criterion: Criterion) -> np.ndarray:
        """[plain or chosen, term, group], with NaN for a tiny cell."""
        before, after = (audit.scored.gap(criterion).cells for audit in (self.plain, self.chosen))
        is_known = np.minimum(before.units, after.units) >= self.min_named_rows
        return np.where(is_known, [before.value, after.value], np.nan)

    def _cell(self, criterion: Criterion, ranks: np.ndarray) -> RateChange | None:
        """The cell that is lowest in `ranks` [term, group]."""
        if np.isnan(ranks).all():
            return None
        term, group = np.unravel_index(np.nanargmin(ranks), ranks.shape)
        gap = self.plain.scored.gap(criterion)
        rate, label = gap.terms[term]
        before, after = self._rates(criterion)[:, term, group]
        names = rate.replace("_", " "), self.chosen.classes[label], self.chosen.groups[group]
        return RateChange(*names, before, after, int(gap.cells.units[term, group]))

    def _paired(self, change: Interval) -> Interval:
        return Interval(0.0, 0.0, 0.0) if self.chosen is self.plain else change


def evaluate(trained: SearchResults, model: Model, index: int) -> Evaluation:
    """`index` is the model's place among the candidates."""
    inputs = trained.dataset.inputs[trained.plan.rows[TEST]]
    scores = model.decide(inputs, trained.plan.compute.device)[0]
    chosen = audit_test(trained, scores.argmax(axis=1))
    return Evaluation(
        chosen, audit_test(trained, _predictions(trained, model, 0)) if index else chosen
    )


def audit_test(trained: SearchResults, predictions: np.ndarray) -> Audit:
    dataset, goal = trained.dataset, trained.plan.goal
    names = dataset.class_names, dataset.group_names
    sample, codes = _test_sample(trained), predictions.astype(np.int64)
    return Audit(sample, codes, *names, goal, unscored=dataset.unscored)


def smallest_passing_max_gaps(trained: SearchResults, model: Model) -> list[float | None]:
    """For each point of the frontier, the `--max-gap` above which test says "met", if any."""
    points, goal = model.choice.frontier if model.choice else (), trained.plan.goal
    predictions = [_predictions(trained, model, point.index) for point in points]
    bounds: list[float | None] = []
    for scored in Scored.from_rows(_test_sample(trained), *predictions) if points else ():
        gap = scored.gap(goal.criterion, goal.min_rows)
        bound = float(np.fmax.reduce(gap.by_term.low, initial=gap.interval.high))
        is_met = 0 <= bound < 1 and not trained.dataset.unscored
        if is_met:
            findings = judge(scored, replace(goal, max_gap=np.nextafter(bound, 1)))
            is_met = all(finding.result == "met" for finding in findings)
        bounds.append(bound if is_met else None)
    return bounds


def _test_sample(trained: SearchResults) -> Sample:
    data = trained.dataset
    whole = Sample(data.labels, data.groups, data.shape, data.units, data.weights)
    return whole.select(trained.plan.rows[TEST])


def _predictions(trained: SearchResults, model: Model, index: int) -> np.ndarray:
    """On test, of another candidate. A repair's thresholds are rounded, so those are applied."""
    if model.thresholds:
        inputs = trained.dataset.inputs[trained.plan.rows[TEST]]
        return model.at(index, "").decide(inputs)[0].argmax(axis=1)
    return trained.run_of[trained.plan.configs[index]].predictions[TEST].astype(np.int64)


def small_cell_notes(dataset: Dataset, goal: Goal) -> list[str]:
    """A warning, before training, if even a fair model is unlikely to show `--max-gap`."""
    rows = np.flatnonzero((dataset.splits == TEST) & (dataset.groups != MISSING))
    if goal.max_gap is None or not len(rows):
        return []
    units = rows if dataset.units is None else dataset.units[rows]
    labels, groups, _ = np.unique([dataset.labels[rows], dataset.groups[rows], units], axis=1)
    sizes = cell_counts(labels, groups, dataset.shape)
    if (showable := smallest_certifiable_gap(sizes, goal)) < goal.max_gap:
        return []
    limit = "no bound at all" if np.isnan(showable) else f"a bound of about {showable:.2f} at best"
    return [
        f"the test cells are too small for --max-gap {goal.max_gap:g}: the smallest has "
        f"{sizes.min():,} independent row(s), and a fair model could expect to show {limit}. "
        "Add rows to the smallest cells, merge them, or raise the bound"
    ]


def smallest_certifiable_gap(sizes: np.ndarray, goal: Goal) -> float:
    """About the upper bound that a perfectly fair model would get on cells [class, group]."""
    classes = np.arange(len(sizes))
    counts = np.zeros((*sizes.shape, len(sizes)), dtype=np.int64)
    counts[classes, :, classes] = hits = np.rint(_TYPICAL_RECALL * sizes)
    counts[classes, :, classes - 1] = sizes - hits
    gap = Scored.from_counts(counts).gap(goal.criterion, goal.min_rows)
    return np.nan if gap.left_out else min(gap.floor.mean + gap.interval.high - gap.value, 1.0)
