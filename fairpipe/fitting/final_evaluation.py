"""Evaluating the chosen model on the test rows, and comparing it with the plain model."""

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
    plain: Audit  # the same object as `chosen` if the plain model was chosen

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
        """The minimum size of a cell in the headline. Test is smaller than the held-out set."""
        return max(self.chosen.goal.min_rows // 3, 1)

    @property
    def has_tiny_cells(self) -> bool:
        return bool(np.isnan(self._rates(self._criterion)).any())

    @property
    def worst_served(self) -> RateChange | None:
        """The plain model's worst-served cell."""
        return self._lowest_cell(
            self._criterion, self._criterion.served(self._rates(self._criterion)[0])
        )

    @property
    def effect(self) -> str:
        """Whether fitting helped, in the words of the card's headline."""
        before, after = (
            np.fmin.reduce(self._criterion.served(rates), None)
            for rates in self._rates(self._criterion)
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
        """The largest drops: one cell's in recall, and up to three groups' in accuracy."""
        before, after = self._rates(RECALL)
        groups = [
            RateChange("accuracy", None, row["group"], row["plain_accuracy"], row["accuracy"], 0)
            for row in sorted(self.group_changes, key=lambda row: row["change"].value)
        ]
        changes = filter(None, [self._lowest_cell(RECALL, after - before), *groups[:3]])
        return [change for change in changes if change.after < change.before - _SLIGHT_LOSS]

    @property
    def group_changes(self) -> list[dict[str, Any]]:
        return [
            {
                "group": new.name,
                "rows": new.rows,
                "plain_accuracy": old.intervals["accuracy"].value,
                "accuracy": new.intervals["accuracy"].value,
                "change": self._zero_if_plain(self.changes.by_group[new.name]["accuracy"]),
            }
            for old, new in zip(self.plain.group_scores, self.chosen.group_scores, strict=True)
            if new.rows
        ]

    def min_recall_is_out_of_reach(self, candidates: list[Candidate]) -> bool:
        """Whether `min_recall` is unlikely for every candidate, and the test verdict is not met."""
        recall_goal = replace(self.chosen.goal, max_gap=None)
        is_likely = any(
            c.eligible and not c.shortfall(recall_goal, LIKELY_HALF_WIDTHS) for c in candidates
        )
        return recall_goal.min_recall is not None and not is_likely and self.chosen.verdict != "met"

    def to_dict(self) -> dict[str, Any]:
        return self.chosen.to_dict() | {
            "plain": self.plain.to_dict(),
            "changes": {
                name: jsonable(self._zero_if_plain(change))
                for name, change in self.changes.overall.items()
                if not np.isnan(change.value)
            },
            "changed_rows": self.changed_rows,
            "group_changes": [
                row | {"change": jsonable(row["change"])} for row in self.group_changes
            ],
        }

    @property
    def _criterion(self) -> Criterion:
        """The criterion that ranks cells: positive recall with `min_recall`, or else the goal's."""
        goal = self.chosen.goal
        by_recall = goal.min_recall is not None
        return criterion_named("equal_opportunity", goal.positive) if by_recall else goal.criterion

    def _rates(self, criterion: Criterion) -> np.ndarray:
        """Return rates [plain or chosen, term, group], with NaN where a cell is too small."""
        before, after = (audit.scored.gap(criterion).cells for audit in (self.plain, self.chosen))
        is_known = np.minimum(before.units, after.units) >= self.min_named_rows
        return np.where(is_known, [before.value, after.value], np.nan)

    def _lowest_cell(self, criterion: Criterion, ranks: np.ndarray) -> RateChange | None:
        """Return the change in the cell that is lowest in `ranks` [term, group]."""
        if np.isnan(ranks).all():
            return None
        term, group = np.unravel_index(np.nanargmin(ranks), ranks.shape)
        gap = self.plain.scored.gap(criterion)
        rate, label = gap.terms[term]
        before, after = self._rates(criterion)[:, term, group]
        names = rate.replace("_", " "), self.chosen.classes[label], self.chosen.groups[group]
        return RateChange(*names, before, after, int(gap.cells.units[term, group]))

    def _zero_if_plain(self, change: Interval) -> Interval:
        return Interval(0.0, 0.0, 0.0) if self.chosen is self.plain else change


def evaluate(trained: SearchResults, model: Model, index: int) -> Evaluation:
    """Audit the chosen model, which is candidate `index`, and the plain model on test."""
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
    """For each frontier point, return the `--max-gap` above which test gives "met", or None."""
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
    """Return candidate `index`'s test predictions, using a repair's rounded thresholds if any."""
    if model.thresholds:
        inputs = trained.dataset.inputs[trained.plan.rows[TEST]]
        return model.with_rule(index, "").decide(inputs)[0].argmax(axis=1)
    return trained.run_of[trained.plan.configs[index]].predictions[TEST].astype(np.int64)


def small_cell_notes(dataset: Dataset, goal: Goal) -> list[str]:
    """Return a warning if the test cells are too small for even a fair model to meet --max-gap."""
    rows = np.flatnonzero((dataset.splits == TEST) & (dataset.groups != MISSING))
    if goal.max_gap is None or not len(rows):
        return []
    units = rows if dataset.units is None else dataset.units[rows]
    labels, groups, _ = np.unique([dataset.labels[rows], dataset.groups[rows], units], axis=1)
    sizes = cell_counts(labels, groups, dataset.shape)
    if (min_gap := smallest_certifiable_gap(sizes, goal)) < goal.max_gap:
        return []
    limit = "no bound at all" if np.isnan(min_gap) else f"a bound of about {min_gap:.2f} at best"
    return [
        f"the test cells are too small for --max-gap {goal.max_gap:g}: the smallest has "
        f"{sizes.min():,} independent row(s), and a fair model could expect to show {limit}. "
        "Add rows to the smallest cells, merge them, or raise the bound"
    ]


def smallest_certifiable_gap(sizes: np.ndarray, goal: Goal) -> float:
    """Estimate a perfectly fair model's upper confidence limit, for `sizes` [class, group]."""
    classes = np.arange(len(sizes))
    counts = np.zeros((*sizes.shape, len(sizes)), dtype=np.int64)
    counts[classes, :, classes] = hits = np.rint(_TYPICAL_RECALL * sizes)
    counts[classes, :, classes - 1] = sizes - hits
    gap = Scored.from_counts(counts).gap(goal.criterion, goal.min_rows)
    return np.nan if gap.left_out else min(gap.floor.mean + gap.interval.high - gap.value, 1.0)
