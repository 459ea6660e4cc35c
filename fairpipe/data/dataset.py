"""`Dataset`: labelled rows with their groups and splits, which every reader returns.

A cell is one class in one group. A unit is a cluster of related rows, such as one author's.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from fairpipe.data.columns import InputColumns
from fairpipe.data.inputs import Inputs, take_rows
from fairpipe.storage import digest

SPLITS = TRAIN, DEV, TEST = "train", "dev", "test"
SKIPPED = "skipped"  # a row of a user's file that is in no split
TRAIN_POOL = "train_pool"  # the rows that a setting's training rows are sampled from
# Synthetic data, a substitute for the papers' corpus, other real data, the papers', or a user's.
Origin = Literal["generated", "stand-in", "real", "paper", "own"]
RowIds = dict[str, np.ndarray]  # by split

_FINGERPRINT_ROWS = 4096  # bounds the memory that hashing wide features takes


@dataclass(frozen=True)
class SourceFile:
    """The file that a user's rows came from, and how it was used."""

    data_file: str
    data_sha256: str
    label: str
    group_columns: tuple[str, ...]
    split: str  # how the rows were split, in words
    row_numbers: np.ndarray  # every data row's number, as a spreadsheet shows it
    splits: np.ndarray  # the split of each of those rows


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Each array has an entry for each row. A setting samples its rows within each split."""

    texts: list[str] | None = field(default=None, repr=False)
    features: Any = field(default=None, repr=False)  # [rows, width]; from Python it may be sparse
    vectors: np.ndarray | None = field(default=None, repr=False)  # encoded texts, or the user's
    labels: np.ndarray
    groups: np.ndarray  # -1 where unknown
    splits: np.ndarray
    units: np.ndarray | None = None  # equal for rows that are not independent
    weights: np.ndarray | None = None  # survey weights
    attribute: np.ndarray | None = None  # the continuous value binned into `groups`, or NaN
    class_names: list[str]
    group_names: list[str]
    origin: Origin
    description: str
    notes: list[str] = field(default_factory=list)
    dev_split_is_random: bool = False  # dev was sampled from train, not marked in the data

    # Only a user's table has these.
    columns: InputColumns = field(default_factory=InputColumns)
    classes_are_text: bool = True  # False if the labels were numbers or booleans
    text_columns: np.ndarray | None = field(default=None, repr=False)  # `texts` before joining
    scores: np.ndarray | None = None  # an existing model's raw scores: [rows, score columns]
    raw: Any = field(default=None, repr=False)  # the unconverted X, for a wrapped estimator
    unscored: list[str] = field(default_factory=list)  # classes and groups that lost every row
    has_synthetic_rows: bool = False  # such as rows made by SMOTE
    file: SourceFile | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of classes and of groups."""
        return len(self.class_names), len(self.group_names)

    @property
    def inputs(self) -> Inputs:
        """What a model may read."""
        texts, columns = self.text_columns, self.columns
        if texts is None and self.texts is not None:
            texts = np.array(self.texts, object)[:, None]
        return Inputs(
            table=None if columns.sparse_width else self.features,
            sparse=self.features if columns.sparse_width else None,
            levels=() if columns.wrapped else columns.levels,
            vectors=self.vectors,
            texts=texts,
            scores=self.scores,
            groups=self.groups if columns.groups else None,
            raw=self.raw,
        )

    @property
    def row_ids(self) -> RowIds:
        return {split: np.flatnonzero(self.splits == split) for split in SPLITS}

    def sizes(self, split: str) -> np.ndarray:
        """The split's row counts [class, group], with a last column for rows without a group."""
        rows = self.splits == split
        sizes = np.zeros((self.shape[0], self.shape[1] + 1), dtype=np.int64)
        np.add.at(sizes, (self.labels[rows], self.groups[rows]), 1)
        return sizes

    def cell_name(self, label: int, group: int) -> str:
        return f"{self.class_names[label]} / {self.group_names[group]}"

    def take(self, rows: np.ndarray) -> Self:
        arrays = {name: part for name, part in vars(self).items() if hasattr(part, "shape")}
        taken = {name: take_rows(part, rows) for name, part in arrays.items()}
        texts = None if self.texts is None else [self.texts[row] for row in rows]
        return replace(self, texts=texts, **taken)

    def with_notes(self, *notes: str) -> Self:
        return replace(self, notes=[*self.notes, *notes])

    def fingerprint(self, row_ids: np.ndarray) -> str:
        """A hash of these rows' texts (or else numbers), labels and groups, in this order."""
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
