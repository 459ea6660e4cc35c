"""Labelled rows with their groups and splits: what every reader returns."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fairpipe.errors import FairpipeError
from fairpipe.storage import atomic_folder, digest, write_json

SPLITS = ("train", "dev", "test")
SPLIT_SPELLINGS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing"], "test"),
}
Origin = Literal["generated", "stand-in", "real", "paper", "own"]

_FINGERPRINT_ROWS = 4096  # bounds the memory that hashing wide features takes


@dataclass(frozen=True, kw_only=True, eq=False)
class Corpus:
    """One entry a row. `splits` names the pool from which a setting may draw the row."""

    texts: list[str] | None = field(default=None, repr=False)
    features: np.ndarray | None = field(default=None, repr=False)  # [rows, width]
    labels: np.ndarray
    groups: np.ndarray
    splits: np.ndarray
    class_names: list[str]
    group_names: list[str]
    origin: Origin
    description: str
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of classes and of groups."""
        return len(self.class_names), len(self.group_names)

    def cell_name(self, label: int, group: int) -> str:
        return f"{self.class_names[label]} / {self.group_names[group]}"

    def fingerprint(self, row_ids: np.ndarray) -> str:
        """A key for the content of these rows, in this order."""
        rows = np.asarray(row_ids, dtype=np.int64)
        if self.texts is not None:
            inputs = [self.texts[row] for row in rows]
        else:
            assert self.features is not None
            inputs = [
                digest(self.features[rows[start : start + _FINGERPRINT_ROWS]])
                for start in range(0, len(rows), _FINGERPRINT_ROWS)
            ]
        return digest(inputs, self.labels[rows], self.groups[rows])

    def save(self, folder: Path) -> None:
        columns = {"label": self.labels, "group": self.groups, "split": self.splits.tolist()}
        if self.texts is not None:
            columns["text"] = self.texts
        about = ("class_names", "group_names", "origin", "description", "notes")
        with atomic_folder(Path(folder)) as scratch:
            pq.write_table(pa.table(columns), scratch / "rows.parquet")
            write_json(scratch / "corpus.json", {name: getattr(self, name) for name in about})
            if self.features is not None:
                np.save(scratch / "features.npy", self.features)

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        folder = Path(folder)
        try:
            rows = pq.read_table(folder / "rows.parquet")
            about = json.loads((folder / "corpus.json").read_text(encoding="utf-8"))
            has_text = "text" in rows.column_names
            features = None if has_text else np.load(folder / "features.npy", mmap_mode="r")
        except (OSError, ValueError, EOFError) as error:
            raise FairpipeError(
                f"the corpus in {folder} is missing or damaged ({error}). "
                "Delete the folder and run the pipeline again."
            ) from error
        return cls(
            texts=rows["text"].to_pylist() if has_text else None,
            features=features,
            labels=np.array(rows["label"], dtype=np.int64),
            groups=np.array(rows["group"], dtype=np.int64),
            splits=np.array(rows["split"].to_pylist()),
            **about,
        )
