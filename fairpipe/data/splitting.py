"""Stratified splits and folds that keep related rows together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field, PositiveInt

from fairpipe.data.dataset import DEV, SPLITS, TEST, TRAIN, Dataset
from fairpipe.errors import FairpipeError
from fairpipe.schema import Params
from fairpipe.tables.spellings import name_key

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Part = TypeVar("Part", str, int)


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


def cells_of(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A code for each row's class and group. Having no group counts as one more group."""
    return np.unique(labels * np.int64(groups.max() + 2) + groups, return_inverse=True)[1]


def connected_row_ids(columns: Sequence[Sequence[str] | np.ndarray], rows: int) -> np.ndarray:
    """Each row's connected component, where rows are linked if they agree in any column.

    A column holds texts, compared by `name_key`, or codes. Empty texts and -1 link nothing.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = [np.arange(rows)]
    for column in columns:
        first: dict[object, int] = {}
        keys = (column + 1).tolist() if isinstance(column, np.ndarray) else map(name_key, column)
        links.append(
            np.array([first.setdefault(k, row) if k else row for row, k in enumerate(keys)])
        )
    ends = np.tile(links[0], len(links)), np.concatenate(links)
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(rows, rows))
    return connected_components(graph, directed=False)[1]


def split_rows(
    cells: np.ndarray, units: np.ndarray, shares: Mapping[Part, float], seed: int
) -> np.ndarray:
    """Each row's part, a key of `shares`, stratified by cell and with every unit in one part.

    Units with rare cells are placed first, each in the part that is furthest below its share of the
    unit's rarest cell. Ties go to the later part.
    """
    members: dict[int, list[int]] = defaultdict(list)
    for unit, cell in zip(units.tolist(), cells.tolist(), strict=True):
        members[unit].append(cell)
    sizes = np.bincount(cells).tolist()
    rarest = {unit: min(codes, key=sizes.__getitem__) for unit, codes in members.items()}
    order = shuffled(np.array(list(members)), seed).tolist()
    order.sort(key=lambda unit: sizes[rarest[unit]])

    # Integer weights, so that shares of 0.6 and 0.2 give exactly the same ties as 3 and 1.
    weights = [max(round(1e6 * share / sum(shares.values())), 1) for share in shares.values()]
    filled = [[0] * len(sizes) for _ in weights]
    parts = np.empty(units.max() + 1, dtype=np.int64)
    for unit in order:
        cell = rarest[unit]
        half = members[unit].count(cell) / 2  # Sainte-Laguë apportionment
        fullness = [(row[cell] + half) / w for row, w in zip(filled, weights, strict=True)]
        part = parts[unit] = min(reversed(range(len(weights))), key=fullness.__getitem__)
        for member_cell in members[unit]:
            filled[part][member_cell] += 1
    return np.array(list(shares))[parts[units]]


def add_missing_splits(
    splits: np.ndarray, cells: np.ndarray, units: np.ndarray, shares: Mapping[str, float], seed: int
) -> np.ndarray:
    """Create any split of `shares` that has no rows yet, by taking rows from train.

    Test is taken first, so that the other rows are split as if the test rows were not there.
    """
    splits, absent = splits.astype("U7"), [name for name in shares if name not in splits]
    left = shares[TRAIN] + sum(shares[name] for name in absent)
    for name in (TEST, DEV):
        if name in absent and (train := splits == TRAIN).any():
            left -= shares[name]
            parts = {TRAIN: left, name: shares[name]}
            splits[train] = split_rows(cells[train], units[train], parts, seed)
    return splits


def fold_rows(cells: np.ndarray, units: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold, for cross-validation."""
    return split_rows(cells, units, dict.fromkeys(range(folds), 1), seed)


def resample_by_weight(weights: np.ndarray, seed: int) -> np.ndarray:
    """Sample len(weights) row ids in proportion to the weights, by systematic resampling."""
    points = (np.arange(len(weights)) + np.random.default_rng(seed).random()) * weights.mean()
    return np.searchsorted(np.cumsum(weights)[:-1], points)


def leaking_rows(splits: np.ndarray, units: np.ndarray) -> np.ndarray:
    """A mask of the rows whose unit is also in a later split (train, then dev, then test)."""
    ranks = (splits == DEV) + 2 * (splits == TEST)
    last = np.zeros(units.max() + 1, dtype=ranks.dtype)
    np.maximum.at(last, units, ranks)
    return ranks < last[units]


def balanced_pools(corpus: Dataset, pools: SplitSizes, seed: int) -> Dataset:
    """Draw the same numbers of train, dev and test rows from every cell, and drop the rest."""
    cells = []
    for label, group in np.ndindex(corpus.shape):
        rows = np.flatnonzero((corpus.labels == label) & (corpus.groups == group))
        if len(rows) < pools.total:
            raise FairpipeError(
                f"the cell {corpus.cell_name(label, group)} has {len(rows):,} rows, but its pools "
                f"need {pools.total:,}. Lower the corpus's `pools`."
            )
        cells.append(shuffled(rows, seed, label, group)[: pools.total])
    interleaved = np.stack(cells, axis=1).ravel()
    return replace(corpus.take(interleaved), splits=np.repeat(pools.names(), len(cells)))


def drop_duplicate_texts(corpus: Dataset) -> Dataset:
    """Keep a text that is in several of a corpus's published splits only in the last of them."""
    leaking = leaking_rows(corpus.splits, _text_codes(corpus))
    if not leaking.any():
        return corpus
    note = f"{leaking.sum():,} rows were dropped because a later split has their text."
    return corpus.take(np.flatnonzero(~leaking)).with_notes(note)


def note_duplicate_texts(corpus: Dataset) -> Dataset:
    """Note how many dev and test rows have a text that training rows have too."""
    codes = _text_codes(corpus)
    seen = np.isin(codes, codes[corpus.splits == TRAIN])
    dev, test = (
        f"{seen[rows].sum():,} of {rows.sum():,}"
        for rows in (corpus.splits == DEV, corpus.splits == TEST)
    )
    return corpus.with_notes(f"{test} test texts and {dev} dev texts also occur in training.")


def _text_codes(corpus: Dataset) -> np.ndarray:
    assert corpus.texts is not None
    codes: dict[str, int] = {}
    return np.array([codes.setdefault(text, len(codes)) for text in corpus.texts])
