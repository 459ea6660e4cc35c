"""The model card, for `fit`, `repair`, `choose` and `save`. Its wording is in card.md.jinja."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import BaseModel

from fairpipe import pages
from fairpipe.auditing import page
from fairpipe.data.dataset import SPLITS, Dataset, SourceFile
from fairpipe.fitting import PLAIN_METHOD
from fairpipe.fitting.model import Choice, Model
from fairpipe.fitting.model_folder import SPLITS_FILE, check_replaceable
from fairpipe.pages.numbers import interval_text, number
from fairpipe.search import choice as selection
from fairpipe.storage import atomic_folder, write_json, write_text
from fairpipe.tables.columns import Column
from fairpipe.tables.writing import write_table
from fairpipe.version import __version__

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fairpipe.fitting.final_evaluation import Evaluation


class Provenance(BaseModel):
    """How a model was made, as far as is known. `choose` reads it back from card.json."""

    command: str | None = None
    chosen_again_by: str | None = None  # a `choose` command
    # The next five fields are copied from `SourceFile`.
    data_file: str | None = None
    data_sha256: str | None = None
    label: str | None = None
    group_columns: tuple[str, ...] = ()
    split: str | None = None
    split_rows: dict[str, int] = {}
    cell_rows: list[dict[str, str | int]] = []
    seed: int | None = None
    device: str | None = None
    met_above: list[float | None] = []  # see `smallest_passing_max_gaps`

    @classmethod
    def of(cls, dataset: Dataset, command: str | None, seed: int, device: str) -> Self:
        split_rows = {split: len(ids) for split, ids in dataset.row_ids.items()}
        sizes = {split: dataset.sizes(split) for split in SPLITS if split_rows[split]}
        groups = [*dataset.group_names, "(no group)"]
        cell_rows = [
            {"class": dataset.class_names[label], "group": groups[group]}
            | {split: int(cells[label, group]) for split, cells in sizes.items()}
            for label, group in np.argwhere(sum(sizes.values()))
        ]
        rows = {"split_rows": split_rows, "cell_rows": cell_rows}
        file = vars(dataset.file) if dataset.file else {}
        return cls(command=command, seed=seed, device=device, **rows, **file)


@dataclass(frozen=True)
class Card:
    model: Model
    decision: selection.Decision | None = None
    provenance: Provenance = field(default_factory=Provenance)
    candidates: list[dict[str, Any]] = field(default_factory=list)  # with their held-out scores
    notes: list[str] = field(default_factory=list)
    test: "Evaluation | None" = None
    continuous: dict[str, Any] | None = None  # see continuous.py
    bound_is_met: bool | None = None  # after `choose`: whether `fit` would have said "met"

    def markdown(self, brief: bool = False) -> str:
        """Render the card. The commands print the brief version."""
        is_plain = self.model.choice is not None and self.model.choice.method == PLAIN_METHOD
        if self.decision:  # plain fine-tuning is not named PLAIN_METHOD
            is_plain = self.decision.chosen.index == 0
        return pages.render(
            "fitting/card.md.jinja",
            **vars(self),
            brief=brief,
            is_plain=is_plain,
            page=page,
            number=number,
            interval=interval_text,
            selection=selection,
            version=__version__,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the choice, the test audit and the provenance as JSON values."""
        model, values = self.model, {}
        if model.choice:
            values = model.choice.model_dump(mode="json", exclude={"searched", "encoder"})
            values["held_out_verdict"] = values.pop("verdict")
        values |= {"verdict": None} | (self.test.to_dict() if self.test else {})
        values |= self.provenance.model_dump(mode="json", exclude_defaults=True)
        if self.decision:
            values |= {"outcome": self.decision.outcome, "reason": self.decision.reason}
        if model.thresholds:
            values["thresholds"] = model.thresholds
        return values | {
            "candidates": self.candidates,
            "frontier": model.frontier_rows,
            "continuous": self.continuous,
            "columns": model.columns.names,
            "fairpipe_version": __version__,
            "notes": self.notes,
        }

    def save(self, out: Path, splits: SourceFile | Path | None = None) -> None:
        """Save the model, its card, and splits.csv, which is written from `splits` or copied."""
        check_replaceable(out)
        with atomic_folder(out.resolve()) as folder:
            self.model.write_into(folder)
            if (choice := self.model.choice) and len(choice.frontier) > 1:
                from fairpipe.pages.charts import chart  # matplotlib is slow to import

                figure = chart([lambda axes: _draw_frontier(axes, choice)], (4.8, 3))
                (folder / "frontier.png").write_bytes(figure.png)
            markdown = self.markdown()
            write_text(folder / "card.md", markdown)
            write_text(folder / "card.html", pages.to_html(markdown, "Model card", folder))
            write_json(folder / "card.json", self.to_dict())
            if isinstance(splits, SourceFile):
                columns = [Column(splits.row_numbers.tolist()), Column(splits.splits.tolist())]
                write_table(folder / SPLITS_FILE, ["row", "split"], [columns])
            elif splits and splits.is_file():
                shutil.copy(splits, folder)


def _draw_frontier(axes: "Axes", choice: Choice) -> None:
    gaps, scores = zip(*((point.gap, point.macro_f1) for point in choice.frontier), strict=True)
    axes.plot(gaps, scores, ".", color="#56B4E9", label="other rules")
    axes.plot(gaps[0], scores[0], "ko", markersize=14, fillstyle="none", label="no fix")
    if point := choice.point:
        axes.plot(point.gap, point.macro_f1, "*", color="#D55E00", markersize=12, label="chosen")
    if choice.max_gap is not None:
        axes.axvline(choice.max_gap, color="grey", linewidth=0.8, label="--max-gap")
    axes.set(xlabel=choice.gap_name, ylabel="macro-F1", xlim=(0, None))
