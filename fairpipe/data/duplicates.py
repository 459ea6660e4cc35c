"""Detecting oversampled rows: duplicates, and rows that SMOTE interpolated."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairpipe.data.inputs import Inputs
from fairpipe.data.splitting import connected_row_ids

_COLUMN_RANGES = 8
_MIN_EXCESS_RATIO = 5  # observed pairs of equal rows over those expected by chance
_MAX_MIXED_SET = 20  # the most equal rows from different cells that count as duplicates
_CHUNK_VALUES = 2**22
_LONG_TEXT = 60  # characters
_MIN_IDS = 50  # fewer integers than this may all differ by chance
_SMOTE_ROWS, SMOTE_COLUMNS = 100, 32  # how many rows and columns of a cell are tested for SMOTE
_MIN_COSINE = 0.999  # for collinearity; below 1 to allow for rounding
_INTERPOLATED_SHARE = 0.15


def duplicate_ids(texts: Sequence[str], features: Any, cells: np.ndarray) -> np.ndarray:
    """An id for each row, shared by rows that are duplicates in text, features or both.

    If there are features, rows with the same short text ("none") must have equal features too.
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
    """A wrapped estimator's X as a numeric matrix for comparing rows, or None if it cannot be."""
    if hasattr(X, "iloc") and X.ndim == 2:
        columns = [column for _, column in X.items()]
        coded = [c if c.dtype.kind in "iuf" else c.astype(str).factorize()[0] for c in columns]
        return np.column_stack([np.array(column, float) for column in coded])
    return X if X.ndim == 2 and X.dtype.kind in "biuf" and X.size else None


def row_keys(features: Any) -> np.ndarray:
    """A hash of each row."""
    return _range_keys(features).sum(axis=1)


def duplicate_row_ids(features: Any, cells: np.ndarray) -> np.ndarray:
    """An id for each row, shared by rows with duplicate features, which may be sparse.

    Rows of a few categorical columns are often equal by chance. The expected number of such pairs
    is estimated from the pairs that differ in only one range of columns. Equal rows count as
    duplicates only if there are several times as many pairs as expected.
    """
    keys = _range_keys(features)
    row_hashes = keys.sum(axis=1)
    equal, pairs = _equal_pairs(row_hashes), len(row_hashes) * (len(row_hashes) - 1) / 2
    if not equal:
        return np.arange(len(row_hashes))
    expected = 0.0
    for range_hashes in keys.T:
        agreeing = _equal_pairs(range_hashes) / pairs
        if agreeing < 1:
            nearly_equal = _equal_pairs(row_hashes - range_hashes) - equal
            expected = max(expected, nearly_equal * agreeing / (1 - agreeing))
    if equal == pairs or equal <= _MIN_EXCESS_RATIO * expected:
        return np.arange(len(row_hashes))
    _, first, codes, sizes = np.unique_all(row_hashes)
    # A large set of equal rows from different cells is not duplicates but defaults, such as zeros.
    mixed = np.bincount(codes, cells != cells[first][codes]) > 0
    defaults = (mixed & (sizes > _MAX_MIXED_SET))[codes]
    return np.where(defaults, np.arange(len(row_hashes)), first[codes])


def distinct_rows(
    inputs: Inputs, cells: np.ndarray, units: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Merge duplicate rows by summing their weights, in an order that depends only on content.

    A weight of 2 is then the same as a row given twice, as scikit-learn expects. Returns the kept
    rows' ids, weights and units, and for each input row the index of its kept row.
    """
    if inputs.parts.keys() not in ({"table"}, {"sparse"}):
        return np.arange(len(cells)), weights, units, np.arange(len(cells))
    keys = np.column_stack([row_keys(*inputs.parts.values()).view(np.int64), cells, units])
    _, ids, kept_index = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    _, first, codes = np.unique(units[ids], return_index=True, return_inverse=True)
    return ids, np.bincount(kept_index, weights), first[codes], kept_index


def interpolated_cells(numbers: np.ndarray, cells: np.ndarray) -> list[int]:
    """The cells in which many rows lie on a line with their two nearest neighbours.

    SMOTE makes such rows. If all large cells have them, the features are the cause: return none.
    """
    numbers = np.nan_to_num(numbers[:, :SMOTE_COLUMNS].astype(np.float64)).clip(-1e100, 1e100)
    numbers = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0).clip(1e-100)
    large = np.flatnonzero(np.bincount(cells) >= _SMOTE_ROWS)
    shares = [_collinear_share(numbers[cells == cell]) for cell in large]
    found = large[np.greater(shares, _INTERPOLATED_SHARE)].tolist()
    return found if len(found) < len(large) else []


def _collinear_share(points: np.ndarray) -> float:
    """The share of sampled points that are collinear with their two nearest neighbours."""
    sample = points[:: len(points) // _SMOTE_ROWS][:_SMOTE_ROWS]
    squared_norms, count = (points**2).sum(axis=1), 0
    for point in sample:
        distances = squared_norms - 2 * points @ point + point @ point
        distances[distances < 1e-9] = np.inf  # the row itself, and its copies
        first = distances.argmin()
        distances[distances == distances[first]] = np.inf
        steps = points[[first, distances.argmin()]] - point
        # Whole numbers often differ in one or two columns alone, and so lie on a line by chance.
        if np.count_nonzero(steps, axis=1).min() >= 3:
            count += abs(steps[0] @ steps[1]) > _MIN_COSINE * np.linalg.norm(steps, axis=1).prod()
    return count / len(sample)


def _without_serial_numbers(features: np.ndarray) -> np.ndarray:
    """Drop columns of all-distinct integers, so that a row id does not hide a duplicate."""
    first = features[:_MIN_IDS]
    integers = np.flatnonzero((first == first.round()).all(axis=0) & (len(first) == _MIN_IDS))
    serial = [at for at in integers if _all_differ(first[:, at]) and _all_differ(features[:, at])]
    return np.delete(features, serial, axis=1) if 0 < len(serial) < features.shape[1] else features


def _all_differ(values: np.ndarray) -> bool:
    return len(np.unique(values)) == len(values)


def _range_keys(features: Any) -> np.ndarray:
    """A hash of each range of adjacent columns: [rows, ranges]. Their sum is the row's hash."""
    rows, width = features.shape
    factors = np.zeros((width, min(width, _COLUMN_RANGES)), np.uint64)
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
