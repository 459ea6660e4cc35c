"""A user's table, checked and split, ready to encode."""

from dataclasses import dataclass

import numpy as np

from fairpipe.auditing.rows import check_sizes, skipped_notes
from fairpipe.corpora.corpus import SPLIT_SPELLINGS, SPLITS
from fairpipe.errors import FairpipeError
from fairpipe.fitting.request import FitRequest
from fairpipe.fitting.splitting import (
    DEV,
    SHARES,
    TEST,
    TRAIN,
    cells_of,
    deal,
    leaking_rows,
    related_rows,
)
from fairpipe.tables import MISSING, Categories, Table, joined_groups, read_table
from fairpipe.tables.categories import name_key, recoded
from fairpipe.tables.headers import folded, listed

_SPLIT_NAMES = {spelling: SPLITS.index(split) for spelling, split in SPLIT_SPELLINGS.items()}


@dataclass(frozen=True)
class Dataset:
    """The rows in use: train, then dev, then test, so that a split is a slice and needs no copy."""

    labels: Categories
    groups: Categories
    units: np.ndarray  # equal for rows that share a text or a unit
    texts: list[str]  # empty if there are features instead
    features: np.ndarray  # [rows, width]
    feature_widths: dict[str, int]
    file_rows: np.ndarray  # the number of every row of the file, in its order
    file_splits: np.ndarray  # and its split, or MISSING if it is not in use
    notes: list[str]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.labels.names), len(self.groups.names)

    def rows_of(self, split: int) -> slice:
        ends = np.cumsum([0, *(np.sum(self.file_splits == one) for one in SHARES)])
        return slice(int(ends[split]), int(ends[split + 1]))

    def sizes(self, split: int) -> np.ndarray:
        """[class, group], with a last column for the rows that have no group."""
        rows = self.rows_of(split)
        sizes = np.zeros((self.shape[0], self.shape[1] + 1), dtype=np.int64)
        np.add.at(sizes, (self.labels.codes[rows], self.groups.codes[rows]), 1)
        return sizes


def read_dataset(request: FitRequest) -> Dataset:
    table = read_table(
        request.file,
        texts=[name for name in (request.text, request.unit) if name is not None],
        categories=[request.label, *request.groups, *filter(None, [request.split])],
        features=request.features,
    )
    try:
        return _dataset(table, request)
    except FairpipeError as error:
        raise FairpipeError(f"{request.file}: {error}") from None


def _check_roles(table: Table, request: FitRequest) -> None:
    others = [*request.groups, request.text, request.split, request.unit]
    if table.positions[request.label] in [table.positions[name] for name in others if name]:
        raise FairpipeError(f"column {request.label!r} is the label, so it can have no other role.")


def _dataset(table: Table, request: FitRequest) -> Dataset:
    _check_roles(table, request)
    labels = table.categories[request.label]
    groups = joined_groups([table.categories[name] for name in request.groups])
    texts = [] if request.text is None else table.texts[request.text]
    given = _given_splits(table.categories[request.split]) if request.split else None

    lacking = {"label": labels.codes == MISSING}
    if texts:
        lacking["text"] = np.array([not folded(text) for text in texts]) & ~lacking["label"]
    if given is not None:
        lacking["split"] = (given == MISSING) & ~np.any(list(lacking.values()), axis=0)
    notes = table.notes + skipped_notes(**lacking)
    usable = np.flatnonzero(~np.any(list(lacking.values()), axis=0))
    if not len(usable):
        raise FairpipeError(f"every row lacks its {' or '.join(lacking)}. Check the column names.")
    _check_classes_and_groups(labels.select(usable), groups.select(usable))

    units = related_rows(list(table.texts.values()), len(table))
    cells = cells_of(labels.codes, groups.codes)
    splits = np.full(len(table), MISSING, dtype=np.int8)
    if given is None:
        splits[usable] = deal(cells[usable], units[usable], SHARES, request.seed)
    else:
        splits[usable] = _completed(
            given[usable], cells[usable], units[usable], request.seed, notes
        )
    order = np.concatenate([np.flatnonzero(splits == split) for split in SHARES])
    dataset = Dataset(
        labels=labels.select(order),
        groups=groups.select(order),
        units=units[order],
        texts=[texts[row] for row in order] if texts else [],
        features=table.features[order],
        feature_widths=table.feature_widths,
        file_rows=table.row_numbers,
        file_splits=splits,
        notes=notes,
    )
    _check_splits(dataset)
    notes += _remarks(dataset)
    return dataset


def _check_classes_and_groups(labels: Categories, groups: Categories) -> None:
    check_sizes(labels, groups, len(labels.names))
    for column, needs in ((labels, "a classifier needs two classes"), (groups, "a gap needs two")):
        if len(column.names) < 2:
            raise FairpipeError(
                f"column {column.column!r} holds only {listed(column.names)}, and {needs}. "
                "Name another column, or add rows."
            )


def _given_splits(column: Categories) -> np.ndarray:
    if unknown := [name for name in column.names if name_key(name) not in _SPLIT_NAMES]:
        raise FairpipeError(
            f"the split column {column.column!r} holds {listed(unknown)}. "
            "Use train, dev (or validation) and test."
        )
    return recoded(column.codes, [_SPLIT_NAMES[name_key(name)] for name in column.names])


def _completed(
    splits: np.ndarray, cells: np.ndarray, units: np.ndarray, seed: int, notes: list[str]
) -> np.ndarray:
    """The user's splits, without leaks, and with any that they lack cut from train."""
    if (leaking := leaking_rows(splits, units)).any():
        splits[leaking] = MISSING
        notes.append(f"skipped {leaking.sum():,} row(s) whose text or unit is in a later split too")
    train = splits == TRAIN
    absent = [split for split in (DEV, TEST) if split not in splits]
    if absent and train.any():
        shares = {split: SHARES[split] for split in (TRAIN, *absent)}
        splits[train] = deal(cells[train], units[train], shares, seed)
        notes += [
            f"no row is marked {SPLITS[one]}, so some were taken from train" for one in absent
        ]
    return splits


def _check_splits(dataset: Dataset) -> None:
    for split, name in enumerate(SPLITS):
        sizes = dataset.sizes(split)
        if (sizes.sum(axis=1) > 0).sum() < (2 if split == TRAIN else 1) or not sizes[:, :-1].any():
            raise FairpipeError(
                f"the {name} split has {sizes.sum():,} row(s), {sizes[:, :-1].sum():,} with a "
                f"group: too few. Rows that share a text or a unit stay in one split, and there "
                f"are {len(np.unique(dataset.units)):,} such sets. Add rows, or check --split and "
                "--unit."
            )


def _remarks(dataset: Dataset) -> list[str]:
    rows, remarks = len(dataset.units), []
    if ungrouped := int((dataset.groups.codes == MISSING).sum()):
        remarks.append(
            f"{ungrouped:,} of {rows:,} rows have no group: they help to train and choose, "
            "by their estimated chance of each group, and are left out of the test gaps"
        )
    if related := int((np.bincount(dataset.units)[dataset.units] > 1).sum()):
        remarks.append(f"{related:,} rows share a text or a unit with another, in the same split")
    for split, name in enumerate(SPLITS):
        absent = np.flatnonzero(dataset.sizes(split).sum(axis=1) == 0)
        if classes := [dataset.labels.names[label] for label in absent]:
            remarks.append(f"the {name} split has no row of {listed(classes)}")
    return remarks
