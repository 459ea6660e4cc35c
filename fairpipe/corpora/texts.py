"""What the readers of text corpora share."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairpipe.data.dataset import TRAIN, Dataset, Origin
from fairpipe.data.settings import default_splits

Row = tuple[str, int, int]  # text, label, group


def text_corpus(
    rows: Sequence[Row], classes: list[str], groups: list[str], origin: Origin, description: str
) -> Dataset:
    """Build an unsplit dataset, in which every row is marked as train."""
    return Dataset(
        texts=[text for text, _, _ in rows],
        labels=np.array([label for _, label, _ in rows], dtype=np.int64),
        groups=np.array([group for _, _, group in rows], dtype=np.int64),
        splits=np.full(len(rows), TRAIN),
        class_names=classes,
        group_names=groups,
        origin=origin,
        description=description,
    )


def with_default_splits(corpus: Dataset, seed: int) -> Dataset:
    return replace(corpus, splits=default_splits(corpus.labels, corpus.groups, corpus.texts, seed))


def read_csv(file: Path) -> list[dict[str, str]]:
    # HappyDB's second file has a few bytes that are not UTF-8.
    with file.open(encoding="utf-8", errors="replace", newline="") as lines:
        return list(csv.DictReader(lines))
