"""Cutting a column of numbers, such as age, into groups."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.categories import MISSING, Categories
from fairpipe.tables.strings import casefold_key, quoted


def binned(numbers: np.ndarray, edges: Sequence[float], column: str) -> Categories:
    """Put numbers into bins that include their lower edge. Empty bins are dropped with a note."""
    cuts = np.asarray(edges, dtype=np.float64).ravel()
    if not (len(cuts) and np.isfinite(cuts).all() and (np.diff(cuts) > 0).all()):
        raise FairpipeError(f"the bins of {column!r} need edges that rise, such as 30,45,60.")
    edge_texts = [f"{cut:.12g}" for cut in cuts]
    inner = [f"{low} to under {high}" for low, high in pairwise(edge_texts)]
    names = [f"under {edge_texts[0]}", *inner, f"{edge_texts[-1]} and over"]
    codes = np.searchsorted(round_edges_like(numbers, cuts), numbers, "right").astype(np.int32)
    codes[np.isnan(numbers)] = MISSING
    sizes = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
    empty = [repr(name) for name, size in zip(names, sizes, strict=True) if not size]
    notes = (f"column {column!r}: no row falls in the bin {' or '.join(empty)}",) if empty else ()
    return Categories(codes, names, column, notes).select(np.ones(len(codes), bool))


def quartile_edges(numbers: np.ndarray, column: str) -> list[float]:
    """The quartiles, rounded up to observed values for readable names. Ties may leave fewer."""
    distinct = np.unique(known := numbers[~np.isnan(numbers)])
    if len(distinct) < 2:
        raise FairpipeError(f"{column!r} cannot be cut into bins: it has fewer than two values.")
    edges = np.quantile(known, [0.25, 0.5, 0.75], method="higher")
    # An edge at the lowest value would leave the bin under it empty.
    return np.unique(edges.clip(min=distinct[1])).tolist()


def edges_by_column(
    bins: Mapping[str, Sequence[float]], groups: Sequence[str]
) -> dict[str, Sequence[float]]:
    """Key `bins` by the group columns' exact names, and refuse bins for any other column."""
    columns = {casefold_key(name): name for name in groups}
    if stray := [str(name) for name in bins if casefold_key(str(name)) not in columns]:
        raise FairpipeError(
            f"there are bins for {quoted(stray)}, but the group columns are {quoted(groups)}. "
            "Name it as a group too."
        )
    return {columns[casefold_key(str(name))]: edges for name, edges in bins.items()}


def round_edges_like(numbers: np.ndarray, edges: np.ndarray | float) -> np.ndarray:
    """Round the edges to float32 if the numbers are float32 values, so that 0.7 equals 0.7."""
    with np.errstate(over="ignore"):
        is_float32 = np.array_equal(numbers, numbers.astype(np.float32), equal_nan=True)
        return np.asarray(edges, np.float32 if is_float32 else np.float64).astype(np.float64)
