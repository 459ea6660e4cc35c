"""Finding a feature that is the label or the group under another name."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairpipe.tables.features import FeatureColumn, first_places

_MOST_ROWS, _MOST_BINS, _ROWS_A_BIN = 20_000, 256, 10
_LEFT_OVER = 0.05  # of the errors of always guessing the commonest value


def leak_notes(
    table: np.ndarray,
    columns: Sequence[FeatureColumn],
    labels: np.ndarray,
    groups: Mapping[str, np.ndarray],
) -> list[str]:
    """`groups` holds the codes of each group column."""
    rows, notes = slice(None, None, 1 + len(table) // _MOST_ROWS), []
    for column, place in zip(columns, first_places(columns), strict=True):
        if column.width > 1:
            continue
        bins = _bins(table[rows, place])
        if _gives_away(bins, labels[rows]):
            notes.append(
                f"the feature {column.name!r} alone gives the label away. If it is not known "
                "before the label is, leave it out: the test scores would be too good"
            )
        notes += [
            f"the feature {column.name!r} alone gives the group {name!r} away, so the model "
            "in effect reads the group. If it must not, leave that feature out"
            for name, codes in groups.items()
            if _gives_away(bins, codes[rows])
        ]
    return notes


def _bins(values: np.ndarray) -> np.ndarray:
    """A code for each value, or for each of as many equal shares as the rows allow."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    most = min(_MOST_BINS, len(values) // _ROWS_A_BIN)
    return (
        codes if len(sizes) <= most else ((np.cumsum(sizes) - sizes) * most // len(values))[codes]
    )


def _gives_away(bins: np.ndarray, targets: np.ndarray) -> bool:
    known = targets >= 0
    counts = np.zeros((bins.max() + 1, max(targets.max(), 0) + 1))
    np.add.at(counts, (bins[known], targets[known]), 1)
    errors = known.sum() - counts.max(axis=1).sum()
    blind_errors = known.sum() - counts.sum(axis=0).max()
    return bool(blind_errors >= _ROWS_A_BIN and errors <= _LEFT_OVER * blind_errors)
