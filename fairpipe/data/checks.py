"""Warnings about a user's data: leaking features, missing groups, duplicates and SMOTE rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from fairpipe.data.dataset import TEST, Dataset
from fairpipe.data.duplicates import SMOTE_COLUMNS, as_numbers, interpolated_cells
from fairpipe.data.splitting import cells_of
from fairpipe.tables import MISSING
from fairpipe.tables.features import column_offsets
from fairpipe.tables.strings import quoted

# Limits of the search for a feature that leaks the label or the group:
_MAX_ROWS, _MAX_BINS, _ROWS_PER_BIN = 20_000, 256, 10
_MAX_RELATIVE_ERROR = 0.05  # relative to always predicting the majority value


def with_data_warnings(dataset: Dataset, group_columns: Mapping[str, np.ndarray]) -> Dataset:
    """Add warnings to the dataset's notes. `group_columns` has each group column's codes."""
    assert dataset.units is not None
    notes = list(_leak_notes(dataset, group_columns))
    if ungrouped := int((dataset.groups == MISSING).sum()):
        notes.append(
            f"{ungrouped:,} of {len(dataset):,} rows have no group: they help to train, by their "
            "estimated chance of each group, and are left out of the test gaps"
        )
    sizes = np.bincount(dataset.units)
    if len(shared := sizes[sizes > 1]):
        notes.append(
            f"{shared.sum():,} rows are copies of each other or share a unit. Each of their "
            f"{len(shared):,} sets stays in one split, and counts as one unit in the intervals"
        )
    return _with_smote_marked(dataset.with_notes(*notes))


def _with_smote_marked(dataset: Dataset) -> Dataset:
    """Make the test rows of each SMOTE-oversampled cell one unit, as they are not independent."""
    assert dataset.units is not None
    numbers = dataset.vectors if dataset.raw is None else as_numbers(dataset.raw)
    if isinstance(dataset.features, np.ndarray):
        is_number = np.equal(dataset.columns.levels, 0)
        numbers = dataset.features[:, np.flatnonzero(is_number)[:SMOTE_COLUMNS]]
    cells, units, names = cells_of(dataset.labels, dataset.groups), dataset.units.copy(), []
    if not isinstance(numbers, np.ndarray) or not (found := interpolated_cells(numbers, cells)):
        return dataset
    for cell in found:
        units[(cells == cell) & (dataset.splits == TEST)] = units.max() + 1
        row = np.argmax(cells == cell)
        names.append(dataset.cell_name(dataset.labels[row], dataset.groups[row]))
    return replace(dataset, units=units, has_synthetic_rows=True).with_notes(
        f"many rows of the cell(s) {quoted(names)} lie between other rows, as SMOTE makes them. "
        "Such cells cannot be judged, and they mislead the choice. Give the original rows instead"
    )


def _leak_notes(dataset: Dataset, group_columns: Mapping[str, np.ndarray]) -> Iterator[str]:
    if not isinstance(dataset.features, np.ndarray):
        return
    features, rows = dataset.columns.features, np.flatnonzero(dataset.splits != TEST)
    rows = rows[:: 1 + len(rows) // _MAX_ROWS]
    for feature, offset in zip(features, column_offsets(features), strict=True):
        if feature.width > 1:
            continue
        bins = _bins(dataset.features[rows, offset])
        if _leaks(bins, dataset.labels[rows]):
            yield (
                f"the feature {feature.name!r} alone gives the label away. If it is not known "
                "before the label is, leave it out: the test scores would be too good"
            )
        for name, codes in group_columns.items():
            if _leaks(bins, codes[rows]):
                yield (
                    f"the feature {feature.name!r} alone gives the group {name!r} away, so the "
                    "model in effect reads the group. If it must not, leave that feature out"
                )


def _bins(values: np.ndarray) -> np.ndarray:
    """Each value's bin: one for each distinct value, or quantile bins if there are too many."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    max_bins = min(_MAX_BINS, len(values) // _ROWS_PER_BIN)
    quantiles = (np.cumsum(sizes) - sizes) * max_bins // len(values)
    return codes if len(sizes) <= max_bins else quantiles[codes]


def _leaks(bins: np.ndarray, targets: np.ndarray) -> bool:
    """Whether each bin's majority target predicts the targets almost perfectly."""
    known = targets != MISSING
    counts = np.zeros((bins.max() + 1, max(targets.max(), 0) + 1))
    np.add.at(counts, (bins[known], targets[known]), 1)
    errors = known.sum() - counts.max(axis=1).sum()
    base_errors = known.sum() - counts.sum(axis=0).max()  # from predicting the majority
    return bool(base_errors >= _ROWS_PER_BIN and errors <= _MAX_RELATIVE_ERROR * base_errors)
