"""Which cells are large enough to count towards a gap, in `auto` and in model selection."""

import numpy as np


def large_enough(rows: np.ndarray, min_rows: int) -> np.ndarray:
    """Mask the cells whose size, in `rows` [..., group], is at least `min_rows`.

    A rare cell is often the one that matters. So where fewer than two groups qualify, the limit
    drops to the second largest size, but not below `min_rows` / 3. If that leaves no two groups to
    compare anywhere, it may drop to 1.
    """
    second_largest = np.sort(rows, axis=-1)[..., -min(2, rows.shape[-1]), None]
    lowest_limit = max(min_rows // 3, 1) if (second_largest >= min_rows // 3).any() else 1
    return rows >= second_largest.clip(lowest_limit, max(min_rows, lowest_limit)) - 1e-6
