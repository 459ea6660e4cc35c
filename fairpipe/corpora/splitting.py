"""Cutting cells into train, dev and test pools, and keeping texts out of two splits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from fairpipe.corpora.corpus import SPLITS, Corpus
from fairpipe.errors import FairpipeError
from fairpipe.schema import Params

Seed = Annotated[int, Field(ge=0, lt=2**32)]


class SplitSizes(Params):
    train: PositiveInt
    dev: PositiveInt
    test: PositiveInt

    @property
    def total(self) -> int:
        return self.train + self.dev + self.test

    def names(self) -> np.ndarray:
        """The split of each of `total` consecutive rows."""
        return np.repeat(SPLITS, [self.train, self.dev, self.test])


def shuffled(rows: np.ndarray, *seed: int) -> np.ndarray:
    # Unlike Generator's, RandomState's stream is the same in every NumPy version.
    return np.random.RandomState(list(seed)).permutation(rows)


def take(corpus: Corpus, rows: np.ndarray) -> Corpus:
    """A corpus of these rows only."""
    return replace(
        corpus,
        texts=None if corpus.texts is None else [corpus.texts[row] for row in rows],
        features=None if corpus.features is None else corpus.features[rows],
        labels=corpus.labels[rows],
        groups=corpus.groups[rows],
        splits=corpus.splits[rows],
    )


def cell_rows(corpus: Corpus, label: int, group: int) -> np.ndarray:
    return np.flatnonzero((corpus.labels == label) & (corpus.groups == group))


def cut_pools(corpus: Corpus, pools: SplitSizes, seed: int) -> Corpus:
    """Draw pools of the same sizes from every cell, and leave the other rows out."""
    cells = []
    for label, group in np.ndindex(corpus.shape):
        rows = cell_rows(corpus, label, group)
        if len(rows) < pools.total:
            raise FairpipeError(
                f"the cell {corpus.cell_name(label, group)} has {len(rows):,} rows, but its pools "
                f"need {pools.total:,}. Lower the corpus's `pools`."
            )
        cells.append(shuffled(rows, seed, label, group)[: pools.total])
    interleaved = np.stack(cells, axis=1).ravel()
    return replace(take(corpus, interleaved), splits=np.repeat(pools.names(), len(cells)))


def split_cells(corpus: Corpus, dev_share: float, test_share: float, seed: int) -> Corpus:
    """Split every cell's texts by these shares. Copies of a text follow its first row."""
    assert corpus.texts is not None
    first_rows: dict[str, int] = {}
    first = np.array([first_rows.setdefault(text, row) for row, text in enumerate(corpus.texts)])
    ranks = np.zeros(len(corpus), dtype=np.int64)
    for label, group in np.ndindex(corpus.shape):
        rows = cell_rows(corpus, label, group)
        rows = shuffled(rows[first[rows] == rows], seed, label, group)
        test = max(0, min(len(rows) - 1, max(1, round(test_share * len(rows)))))
        dev = max(0, min(len(rows) - 1 - test, max(1, round(dev_share * len(rows)))))
        ranks[rows] = np.repeat([0, 1, 2], [len(rows) - dev - test, dev, test])
    return replace(corpus, splits=np.array(SPLITS)[ranks[first]])


def drop_repeats(corpus: Corpus) -> Corpus:
    """Keep a text that is in several splits only in the last of them, so that test stays whole."""
    assert corpus.texts is not None
    ranks = [SPLITS.index(split) for split in corpus.splits]
    last: dict[str, int] = {}
    for text, rank in zip(corpus.texts, ranks, strict=True):
        last[text] = max(rank, last.get(text, 0))
    kept = np.flatnonzero(np.array([last[text] for text in corpus.texts]) == ranks)
    if len(kept) == len(corpus):
        return corpus
    note = f"{len(corpus) - len(kept):,} rows were dropped because a later split has their text."
    return with_notes(take(corpus, kept), [note])


def count_repeats(corpus: Corpus) -> Corpus:
    """Note how many dev and test rows have a text that training rows have too."""
    assert corpus.texts is not None
    texts = np.array(corpus.texts, dtype=object)
    seen = set(texts[corpus.splits == "train"])
    dev, test = (
        f"{sum(text in seen for text in held_out):,} of {len(held_out):,}"
        for held_out in (texts[corpus.splits == "dev"], texts[corpus.splits == "test"])
    )
    return with_notes(corpus, [f"{test} test texts and {dev} dev texts also occur in training."])


def with_notes(corpus: Corpus, notes: Sequence[str]) -> Corpus:
    return replace(corpus, notes=[*corpus.notes, *notes])
