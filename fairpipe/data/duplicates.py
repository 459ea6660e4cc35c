"""Finding the rows that oversampling made: copies, and points between other rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairpipe.data.inputs import Inputs
from fairpipe.data.splitting import connected_row_ids

_BLOCKS = 8
_BEYOND_CHANCE = 5  # times as many equal pairs as chance gives
_LARGEST_MIXED_SET = 20  # of copies whose labels or groups differ
_CHUNK_VALUES = 2**22
_LONG_TEXT = 60  # characters
_MIN_IDS = 50  # fewer whole numbers may all differ by chance
_SMOTE_ROWS, SMOTE_COLUMNS = 100, 32  # of each cell, that are tried for signs of SMOTE
_ON_A_LINE = 0.999  # a cosine, which allows for rounded values
_INTERPOLATED_SHARE = 0.15


def duplicate_ids(texts: Sequence[str], features: Any, cells: np.ndarray) -> np.ndarray:
    """A code that rows share only with their copies, by their texts, their features or both.

    Beside features, a short text such as "none" makes no copy unless they are equal too.
    """
    if isinstance(features, np.ndarray):
        features = _without_serial_numbers(features)
    if not texts:
        return np.arange(len(cells)) if features is None else duplicate_row_ids(features, cells)
    if features is not None:
        pairs = zip(
            texts, row_keys(features).tolist(), duplicate_row_ids(features, cells), strict=True
        )
        texts = [
            text if len(text) >= _LONG_TEXT else f"{key} {text}" if text.strip() else f"#{copy}"
            for text, key, copy in pairs
        ]
    return connected_row_ids([texts], len(cells))


def as_numbers(X: Any) -> Any:
    """What a wrapped estimator is given, as a matrix in which rows can be compared; or None."""
    if hasattr(X, "iloc") and X.ndim == 2:
        columns = [column for _, column in X.items()]
        coded = [c if c.dtype.kind in "iuf" else c.astype(str).factorize()[0] for c in columns]
        return np.column_stack([np.array(column, float) for column in coded])
    return X if X.ndim == 2 and X.dtype.kind in "biuf" and X.size else None


def row_keys(features: Any) -> np.ndarray:
    """A hash of each row."""
    return _block_keys(features).sum(axis=1)


def duplicate_row_ids(features: Any, cells: np.ndarray) -> np.ndarray:
    """A code that rows share only with their copies. `features` may be sparse.

    Rows of a few categories are often equal by chance, and then far more pairs are equal in all but
    one block of columns. Those pairs give the number of equal ones to expect. Equal rows count as
    copies only if there are many times that number.
    """
    keys = _block_keys(features)
    whole = keys.sum(axis=1)
    equal, pairs = _equal_pairs(whole), len(whole) * (len(whole) - 1) / 2
    if not equal:
        return np.arange(len(whole))
    by_chance = 0.0
    for block in keys.T:
        agreeing = _equal_pairs(block) / pairs
        if agreeing < 1:
            nearly = _equal_pairs(whole - block) - equal
            by_chance = max(by_chance, nearly * agreeing / (1 - agreeing))
    if equal == pairs or equal <= _BEYOND_CHANCE * by_chance:
        return np.arange(len(whole))
    _, first, codes, sizes = np.unique_all(whole)
    # Many equal rows of different cells hold default values, such as all zeros.
    mixed = np.bincount(codes, cells != cells[first][codes]) > 0
    defaults = (mixed & (sizes > _LARGEST_MIXED_SET))[codes]
    return np.where(defaults, np.arange(len(whole)), first[codes])


def distinct_rows(
    inputs: Inputs, cells: np.ndarray, units: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Copies as one heavier row, in an order that only their content decides.

    A weight of 2 is then the same as a row given twice, as scikit-learn expects. Returns the kept
    rows' ids, weights and units, and for each given row the position of its kept row.
    """
    if inputs.parts.keys() not in ({"table"}, {"sparse"}):
        return np.arange(len(cells)), weights, units, np.arange(len(cells))
    keys = np.column_stack([row_keys(*inputs.parts.values()).view(np.int64), cells, units])
    _, ids, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    _, first, codes = np.unique(units[ids], return_index=True, return_inverse=True)
    return ids, np.bincount(places, weights), first[codes], places


def interpolated_cells(numbers: np.ndarray, cells: np.ndarray) -> list[int]:
    """The cells in which many rows lie on a line with their two nearest neighbours.

    SMOTE makes such rows. If every cell is like that, it is the nature of the columns.
    """
    numbers = np.nan_to_num(numbers[:, :SMOTE_COLUMNS].astype(np.float64)).clip(-1e100, 1e100)
    numbers = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0).clip(1e-100)
    large = np.flatnonzero(np.bincount(cells) >= _SMOTE_ROWS)
    shares = [_share_on_lines(numbers[cells == cell]) for cell in large]
    found = large[np.greater(shares, _INTERPOLATED_SHARE)].tolist()
    return found if len(found) < len(large) else []


def _share_on_lines(points: np.ndarray) -> float:
    """Of a sample of the points, those that are collinear with their two nearest neighbours."""
    tried = points[:: len(points) // _SMOTE_ROWS][:_SMOTE_ROWS]
    lengths, on_lines = (points**2).sum(axis=1), 0
    for point in tried:
        distances = lengths - 2 * points @ point + point @ point
        distances[distances < 1e-9] = np.inf  # the row itself, and its copies
        first = distances.argmin()
        distances[distances == distances[first]] = np.inf
        steps = points[[first, distances.argmin()]] - point
        # Whole numbers often differ in one or two columns alone, and so lie on a line by chance.
        if np.count_nonzero(steps, axis=1).min() >= 3:
            on_lines += abs(steps[0] @ steps[1]) > _ON_A_LINE * np.linalg.norm(steps, axis=1).prod()
    return on_lines / len(tried)


def _without_serial_numbers(features: np.ndarray) -> np.ndarray:
    """Without columns of whole numbers that all differ: an id must not make a copy distinct."""
    first = features[:_MIN_IDS]
    whole = np.flatnonzero((first == first.round()).all(axis=0) & (len(first) == _MIN_IDS))
    serial = [at for at in whole if _all_differ(first[:, at]) and _all_differ(features[:, at])]
    return np.delete(features, serial, axis=1) if 0 < len(serial) < features.shape[1] else features


def _all_differ(values: np.ndarray) -> bool:
    return len(np.unique(values)) == len(values)


def _block_keys(features: Any) -> np.ndarray:
    """[rows, block]: a hash of each block of neighbouring columns. Their sum hashes the row."""
    rows, width = features.shape
    factors = np.zeros((width, min(width, _BLOCKS)), np.uint64)
    odd = np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) * 2 + 1
    factors[np.arange(width), np.arange(width) * factors.shape[1] // width] = odd
    keys, step = [], 1 + _CHUNK_VALUES // width
    for start in range(0, rows, step):
        chunk = features[start : start + step].copy()
        if isinstance(chunk, np.ndarray):
            chunk = _bits(chunk)
        else:
            chunk.data = _bits(chunk.data)
        keys.append(chunk @ factors)
    return np.concatenate(keys)


def _bits(values: np.ndarray) -> np.ndarray:
    bits = (values.astype(np.float64) + 0.0).view(np.uint64)  # -0 is 0
    return bits ^ (bits >> np.uint64(32))  # a product would lose the high bits


def _equal_pairs(keys: np.ndarray) -> float:
    sizes = np.unique(keys, return_counts=True)[1]
    return float((sizes * (sizes - 1) / 2).sum())
