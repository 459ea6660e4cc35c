"""Labelled rows with their groups and splits: what every reader returns."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from fairpipe.data.inputs import Inputs, take_rows
from fairpipe.data.source import InputColumns
from fairpipe.storage import digest

SPLITS = TRAIN, DEV, TEST = "train", "dev", "test"
TRAIN_POOL = "train_pool"  # the rows that a setting's train was drawn from
Origin = Literal["generated", "stand-in", "real", "paper", "own"]
RowIds = dict[str, np.ndarray]  # by split

_FINGERPRINT_ROWS = 4096  # bounds the memory that hashing wide features takes
_ROW_ARRAYS = (
    *("features", "vectors", "text_columns", "scores", "raw"),
    *("labels", "groups", "splits", "units", "weights", "attribute", "file_rows"),
)


@dataclass(frozen=True)
class TableOrigin:
    """The file that a user's rows came from."""

    name: str
    sha256: str
    row_numbers: np.ndarray  # of every data row, skipped ones too, as a spreadsheet shows them


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """One entry a row. `splits` names the pool from which a setting may draw the row."""

    texts: list[str] | None = field(default=None, repr=False)
    features: Any = field(default=None, repr=False)  # [rows, width]; from Python it may be sparse
    vectors: np.ndarray | None = field(default=None, repr=False)  # an encoder's, or the user's
    labels: np.ndarray
    groups: np.ndarray  # -1 where unknown
    splits: np.ndarray
    units: np.ndarray | None = None  # equal for rows that are not independent
    weights: np.ndarray | None = None  # survey weights
    attribute: np.ndarray | None = None  # the number that `groups` are bins of; NaN where unknown
    class_names: list[str]
    group_names: list[str]
    origin: Origin
    description: str
    notes: list[str] = field(default_factory=list)
    dev_is_drawn: bool = False  # at random from train, and not chosen by the data's author

    # Only a user's table has these.
    source: InputColumns | None = None
    classes_are_text: bool = True  # otherwise their names spell numbers or booleans
    text_columns: np.ndarray | None = field(default=None, repr=False)  # those that `texts` joins
    scores: np.ndarray | None = None  # an existing model's, as given: [rows, score columns]
    raw: Any = field(default=None, repr=False)  # X as it came, for a wrapped estimator
    unscored: list[str] = field(default_factory=list)  # classes and groups that were skipped whole
    file: TableOrigin | None = None
    file_rows: np.ndarray | None = None  # each row's place among the file's data rows

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of classes and of groups."""
        return len(self.class_names), len(self.group_names)

    @property
    def inputs(self) -> Inputs:
        """What a model may read."""
        texts, source = self.text_columns, self.source or InputColumns()
        if texts is None and self.texts is not None:
            texts = np.array(self.texts, object)[:, None]
        return Inputs(
            table=None if source.sparse_width else self.features,
            sparse=self.features if source.sparse_width else None,
            levels=() if source.wrapped else source.levels,
            vectors=self.vectors,
            texts=texts,
            scores=self.scores,
            groups=self.groups if source.groups else None,
            raw=self.raw,
        )

    @property
    def row_ids(self) -> RowIds:
        return {split: np.flatnonzero(self.splits == split) for split in SPLITS}

    def sizes(self, split: str) -> np.ndarray:
        """[class, group], with a last column for the rows that have no group."""
        rows = self.splits == split
        sizes = np.zeros((self.shape[0], self.shape[1] + 1), dtype=np.int64)
        np.add.at(sizes, (self.labels[rows], self.groups[rows]), 1)
        return sizes

    def cell_name(self, label: int, group: int) -> str:
        return f"{self.class_names[label]} / {self.group_names[group]}"

    def take(self, rows: np.ndarray) -> Self:
        arrays = {name: getattr(self, name) for name in _ROW_ARRAYS}
        taken = {name: take_rows(part, rows) for name, part in arrays.items() if part is not None}
        texts = None if self.texts is None else [self.texts[row] for row in rows]
        return replace(self, texts=texts, **taken)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=[*self.notes, *notes])

    def fingerprint(self, row_ids: np.ndarray) -> str:
        """A key for the content of these rows, in this order."""
        rows = np.asarray(row_ids, dtype=np.int64)
        if self.texts is not None:
            inputs = [self.texts[row] for row in rows]
        else:
            numbers = self.vectors if self.features is None else self.features
            assert numbers is not None
            inputs = [
                digest(numbers[rows[start : start + _FINGERPRINT_ROWS]])
                for start in range(0, len(rows), _FINGERPRINT_ROWS)
            ]
        return digest(inputs, self.labels[rows], self.groups[rows])
