"""The model card, for `fit`, `repair`, `choose` and `save`. Its wording is in card.md.jinja."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fairpipe import pages
from fairpipe.auditing import page
from fairpipe.auditing.changes import Changes
from fairpipe.auditing.jsonable import json_interval
from fairpipe.auditing.result import Audit
from fairpipe.evaluation.estimate import Interval
from fairpipe.fitting import PLAIN_METHOD
from fairpipe.fitting.head import Head
from fairpipe.fitting.model import CARD, FRONTIER_FIGURE, Choice, Model
from fairpipe.pages.numbers import number
from fairpipe.search import choice as rule
from fairpipe.storage import write_json, write_text
from fairpipe.version import __version__


@dataclass(frozen=True)
class Move:
    """How one rate of one cell changed from the plain model to the chosen one."""

    rate: str
    label: str | None  # None for a group's accuracy
    group: str
    before: float
    after: float
    rows: int


@dataclass(frozen=True)
class Tested:
    chosen: Audit
    plain: Audit
    changes: Changes
    changed_rows: int

    @property
    def worst_served(self) -> Move | None:
        """The plain model's worst-served cell: by the criterion, or by the floor that was set."""
        goal, terms, (before, after) = self.chosen.goal, self.plain.judged.terms, self._rates
        if goal.min_recall is not None:
            recalls = [move for move in self._recalls if move.label == self._name(goal.positive)]
            return min(recalls, key=lambda move: move.before, default=None)
        if np.isnan(before).all():
            return None
        cell = np.unravel_index(np.nanargmin(goal.criterion.served(before)), before.shape)
        (rate, label), group = terms[cell[0]], self.chosen.groups[cell[1]]
        rows = self.plain.judged.cells.units[cell]
        return Move(
            rate.replace("_", " "), self._name(label), group, before[cell], after[cell], rows
        )

    @property
    def worst_gain(self) -> float:
        """How much better the worst-served cell is served, even if it is now another cell."""
        before, after = map(self.chosen.goal.criterion.served, self._rates)
        return float(np.fmin.reduce(after, axis=None) - np.fmin.reduce(before, axis=None))

    @property
    def losses(self) -> list[Move]:
        """The cell whose recall fell most, and then each group whose accuracy fell."""
        accuracies = [
            Move(
                "accuracy", None, row["group"], row["plain_accuracy"], row["accuracy"], row["rows"]
            )
            for row in self.group_changes
        ]
        cells, groups = (
            sorted(moves, key=lambda move: move.after - move.before)
            for moves in (self._recalls, accuracies)
        )
        return [move for move in cells[:1] + groups[:3] if move.after < move.before - 0.005]

    @property
    def group_changes(self) -> list[dict[str, Any]]:
        return [
            {
                "group": new.name,
                "rows": new.rows,
                "plain_accuracy": old.intervals["accuracy"].value,
                "accuracy": new.intervals["accuracy"].value,
                "change": self.paired(self.changes.by_group[new.name]["accuracy"]),
            }
            for old, new in zip(self.plain.group_scores, self.chosen.group_scores, strict=True)
            if new.rows
        ]

    def paired(self, change: Interval) -> Interval:
        """Exactly 0 if the chosen model is the plain one."""
        return Interval(0.0, 0.0, 0.0) if self.chosen is self.plain else change

    def to_dict(self) -> dict[str, Any]:
        overall = self.changes.overall.items()
        return self.chosen.to_dict() | {
            "plain": self.plain.to_dict(),
            "changes": {
                name: json_interval(self.paired(change))
                for name, change in overall
                if not np.isnan(change.value)
            },
            "changed_rows": self.changed_rows,
            "group_changes": [
                row | {"change": json_interval(row["change"])} for row in self.group_changes
            ],
            "verdict": self.chosen.verdict,
        }

    @property
    def _least_rows(self) -> int:
        """A cell that is named may be too small to judge: the choice had more of its rows."""
        return max(self.chosen.goal.min_rows // 3, 1)

    @property
    def _rates(self) -> np.ndarray:
        """The criterion's: [plain or chosen, term, group]."""
        before, after = self.plain.judged.cells, self.chosen.judged.cells
        is_known = np.minimum(before.units, after.units) >= self._least_rows
        return np.where(is_known, [before.value, after.value], np.nan)

    @property
    def _recalls(self) -> list[Move]:
        before, after = (audit.scored.rates("recall") for audit in (self.plain, self.chosen))
        moves = []
        for cell in map(tuple, np.argwhere(before.units >= self._least_rows)):
            label, group = self._name(cell[0]), self.chosen.groups[cell[1]]
            values = before.value[cell], after.value[cell], before.units[cell]
            moves.append(Move("recall", label, group, *values))
        return moves

    def _name(self, label: Any) -> str:
        return self.chosen.classes[label]


@dataclass(frozen=True)
class Card:
    model: Model
    outcome: str | None = None
    reason: str = ""
    facts: dict[str, Any] = field(default_factory=dict)  # what is known of its making, as JSON
    test: Tested | None = None
    notes: list[str] = field(default_factory=list)

    def markdown(self, brief: bool = False) -> str:
        """The brief card is what the commands print."""
        decider = self.model.decider
        return pages.render(
            "fitting/card.md.jinja",
            **vars(self),
            brief=brief,
            source=self.model.source,
            choice=self.model.choice,
            is_plain=bool(self.model.choice and self.model.choice.method == PLAIN_METHOD),
            members=[] if isinstance(decider, Head) else list(decider.members),
            page=page,
            number=number,
            interval=page.interval_text,
            rule=rule,
            version=__version__,
        )

    def to_dict(self) -> dict[str, Any]:
        """The chosen model's audit on test, and then what is particular to fitting."""
        choice = self.model.choice
        found = choice.model_dump(mode="json", exclude={"searched", "encoder"}) if choice else {}
        found |= {"verdict": None, "continuous": None}
        found |= (
            self.test.to_dict() if self.test else {"held_out_verdict": choice and choice.verdict}
        )
        found |= {"thresholds": self.model.thresholds} if self.model.thresholds else {}
        return found | self.facts | {
            "outcome": self.outcome,
            "reason": self.reason or found.get("reason"),
            "frontier": self.model.frontier_rows,
            "columns": self.model.source.columns,
            "fairpipe_version": __version__,
            "notes": self.notes,
        }  # fmt: skip

    def write_into(self, folder: Path) -> None:
        """The model, and the card as Markdown, HTML and JSON."""
        self.model.write_into(folder)
        if (choice := self.model.choice) and len(choice.frontier) > 1:
            from fairpipe.pages.charts import chart  # matplotlib is slow to import

            figure = chart([lambda axes: _draw_frontier(axes, choice)], (4.8, 3))
            (folder / FRONTIER_FIGURE).write_bytes(figure.png)
        markdown = self.markdown()
        write_text(folder / f"{CARD}.md", markdown)
        write_text(folder / f"{CARD}.html", pages.to_html(markdown, "Model card", folder))
        write_json(folder / f"{CARD}.json", self.to_dict())


def _draw_frontier(axes: Any, choice: Choice) -> None:
    points = choice.frontier
    gaps, scores = [point.gap for point in points], [point.macro_f1 for point in points]
    axes.plot(gaps, scores, ".", color="#56B4E9", label="other rules")
    axes.plot(gaps[0], scores[0], "o", color="black", label="plain")
    if point := choice.point:
        axes.plot(point.gap, point.macro_f1, "*", color="#D55E00", markersize=12, label="chosen")
    if choice.max_gap is not None:
        axes.axvline(choice.max_gap, color="grey", linewidth=0.8, label="--max-gap")
    axes.set(xlabel=choice.gap_name, ylabel="macro-F1", xlim=(0, None))
