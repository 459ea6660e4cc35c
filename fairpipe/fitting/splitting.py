"""Dealing rows to train, dev and test, cell by cell, with related rows kept together."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fairpipe.corpora.splitting import shuffled
from fairpipe.tables.categories import name_key

TRAIN, DEV, TEST = range(3)  # positions in corpora.corpus.SPLITS
SHARES = {TRAIN: 3, DEV: 1, TEST: 1}


def cells_of(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A code for each row's class and group. Having no group counts as one more group."""
    return np.unique(labels * np.int64(groups.max() + 2) + groups, return_inverse=True)[1]


def related_rows(columns: Sequence[Sequence[str]], rows: int) -> np.ndarray:
    """A code shared by rows that agree in any of the columns, even by way of other rows."""
    links = [np.arange(rows)]
    for column in columns:
        first: dict[str, int] = {}
        keys = map(name_key, column)
        links.append(
            np.array([first.setdefault(k, row) if k else row for row, k in enumerate(keys)])
        )
    ends = np.tile(links[0], len(links)), np.concatenate(links)
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(rows, rows))
    return connected_components(graph, directed=False)[1]


def deal(cells: np.ndarray, units: np.ndarray, shares: dict[int, int], seed: int) -> np.ndarray:
    """Each row's split. A unit goes whole to the split that most lacks the unit's rarest cell.

    A cell's first row goes to train, its second to test and its third to dev.
    """
    members: dict[int, list[int]] = defaultdict(list)
    for unit, cell in zip(units.tolist(), cells.tolist(), strict=True):
        members[unit].append(cell)
    sizes = np.bincount(cells).tolist()
    rarest = {unit: min(own, key=sizes.__getitem__) for unit, own in members.items()}
    order = shuffled(np.array(list(members)), seed).tolist()
    order.sort(key=lambda unit: sizes[rarest[unit]])

    filled = {split: [0] * len(sizes) for split in shares}
    dealt = np.empty(units.max() + 1, dtype=np.int8)
    for unit in order:
        cell = rarest[unit]
        half = members[unit].count(cell) / 2  # Sainte-Laguë's rule for sharing out seats
        fullness = {split: (filled[split][cell] + half) / share for split, share in shares.items()}
        split = dealt[unit] = min(sorted(shares, reverse=True), key=fullness.__getitem__)
        for own in members[unit]:
            filled[split][own] += 1
    return dealt[units]


def leaking_rows(splits: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Rows whose unit is in a later split too. Without them, test stays whole and unseen."""
    last = np.zeros(units.max() + 1, dtype=splits.dtype)
    np.maximum.at(last, units, splits)
    return splits < last[units]
