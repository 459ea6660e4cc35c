"""Which cells are large enough to count, both in `auto`'s search and in the choice of a model."""

import numpy as np


def large_enough(rows: np.ndarray, min_rows: int) -> np.ndarray:
    """A mask of `rows` [..., group]. Tiny cells are noise, but a rare cell is often the point.

    So where fewer than two groups have `min_rows`, the two largest count, down to a third of that.
    If that leaves nothing at all to compare, a single row will do.
    """
    second_largest = np.sort(rows, axis=-1)[..., -min(2, rows.shape[-1]), None]
    least = max(min_rows // 3, 1) if (second_largest >= min_rows // 3).any() else 1
    return rows >= second_largest.clip(least, max(min_rows, least)) - 1e-6
