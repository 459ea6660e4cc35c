"""A user's table as a `Dataset`, checked and split: for `fit`, `repair`, `compare` and `own:`."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fairpipe.data.copies import TRIED_COLUMNS, copied_inputs, interpolated_cells, related_notes
from fairpipe.data.dataset import DEV, SPLITS, TEST, TRAIN, Dataset, TableOrigin
from fairpipe.data.leaks import leak_notes
from fairpipe.data.source import GroupColumns, InputColumns, ScoreColumns, columns_by_class
from fairpipe.data.spec import TableSpec
from fairpipe.data.splitting import cells_of, completed_splits, leaking_rows, related_rows
from fairpipe.errors import FairpipeError
from fairpipe.tables import MISSING, Categories, Table, joined_groups, read_table
from fairpipe.tables.bins import binned, edges_by_column, quartile_edges
from fairpipe.tables.categories import check_sizes, name_key
from fairpipe.tables.headers import file_name, folded, listed
from fairpipe.tables.notes import skipped_notes

SKIPPED = "skipped"
_SPELLINGS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["dev", "development", "val", "valid", "validation"], DEV),
    **dict.fromkeys(["test", "testing"], TEST),
}


def read_dataset(spec: TableSpec, vectors: np.ndarray | None = None) -> Dataset:
    """The rows come as train, then dev, then test, so that a split needs no copy.

    `vectors` has a row for each data row of the file.
    """
    edges = edges_by_column(spec.bins, spec.groups)
    if spec.continuous and len(spec.groups) != 1:
        raise FairpipeError(
            f"--continuous needs one --group column of numbers, not {listed(spec.groups)}."
        )
    numeric = list(spec.groups if spec.continuous else edges)
    named = [name for name in spec.groups if name not in numeric]
    table = read_table(
        spec.file,
        texts=spec.texts,
        categories=[spec.label, *named, *filter(None, [spec.split])],
        features=spec.features,
        categorical=spec.categorical,
        exclude=spec.exclude,
        numbers=[*numeric, *spec.scores, *filter(None, [spec.weight])],
        identifiers=[] if spec.unit is None else [spec.unit],
        options=spec.reading,
    )
    try:
        if vectors is not None and len(vectors) != len(table):
            raise FairpipeError(
                f"it has {len(table):,} rows, but there are {len(vectors):,} vectors. Give one for "
                "each row, in the same order."
            )
        for name in set(numeric) - set(edges):
            edges[name] = quartile_edges(table.numbers[name], name)
        cut = {name: binned(table.numbers[name], edges[name], name) for name in edges}
        table.categories.update(cut)
        table.notes.extend(note for column in cut.values() for note in column.notes)
        return _checked(_dataset(table, spec, edges, vectors))
    except FairpipeError as error:
        where = file_name(spec.file) if str(spec.file) == "-" else spec.file
        raise FairpipeError(f"{where}: {error}") from None


def _dataset(
    table: Table, spec: TableSpec, edges: Mapping[str, Sequence[float]], vectors: np.ndarray | None
) -> Dataset:
    others = [*spec.groups, *spec.texts, *spec.scores, spec.split, spec.unit, spec.weight]
    if table.positions[spec.label] in [table.positions[name] for name in others if name]:
        raise FairpipeError(f"column {spec.label!r} is the label, so it can have no other role.")
    labels = table.categories[spec.label]
    groups = joined_groups([table.categories[name] for name in spec.groups])
    text_columns = np.array([table.texts[name] for name in spec.texts], object).T
    texts = ["\n".join(row) for row in text_columns]
    features = table.features if table.feature_columns else None
    weights = table.numbers[spec.weight] if spec.weight else np.ones(len(table))
    if (weights < 0).any() or np.isinf(weights).any():
        raise FairpipeError(f"the weights in {spec.weight!r} must be finite and not negative.")
    splits = np.full(len(table), TRAIN, "U7")
    if spec.split:
        splits = _given_splits(table.categories[spec.split], table)

    lacking = {"label": labels.codes == MISSING}
    if spec.scores:
        lacking["score"] = np.isnan([table.numbers[name] for name in spec.scores]).any(axis=0)
    elif texts and features is None and vectors is None:
        lacking["text"] = np.array([not folded(text) for text in texts])
    if spec.use_group:
        lacking["group"] = groups.codes == MISSING
    if spec.split:
        lacking["split"] = splits == SKIPPED
    if spec.weight:
        lacking["weight"] = ~(weights > 0)
    usable, notes = np.ones(len(table), bool), list(table.notes)
    for what, rows in lacking.items():
        notes += skipped_notes(**{what: rows & usable})
        usable &= ~rows
    if not usable.any():
        raise FairpipeError(f"every row lacks its {' or '.join(lacking)}. Check the column names.")
    _check_classes_and_groups(labels.select(usable), groups.select(usable))

    cells = cells_of(labels.codes, groups.codes)
    compared = [part for part in (features, vectors) if part is not None]
    compared += [table.numbers[name] for name in spec.scores if compared]
    numbers = np.column_stack(compared) if len(compared) > 1 else next(iter(compared), None)
    copies = copied_inputs(texts, numbers, cells)
    units = related_rows([copies, *table.identifiers.values()], len(table))
    splits[~usable] = SKIPPED
    if (leaking := leaking_rows(splits, units) & usable).any():
        splits[leaking] = SKIPPED
        notes.append(f"skipped {leaking.sum():,} row(s) whose copy or unit is in a later split too")
    absent = [split for split in (DEV, TEST) if split not in splits]
    if spec.split:
        notes += [f"no row is marked {split}, so some were taken from train" for split in absent]
    splits = completed_splits(splits, cells, units, spec.shares, spec.seed)

    order = np.concatenate([np.flatnonzero(splits == split) for split in SPLITS])
    named = [*labels.select(weights != 0).names, *groups.select(weights != 0).names]
    labels, groups = labels.select(order), groups.select(order)
    unscored = list((Counter(named) - Counter(labels.names + groups.names)).keys())
    source = InputColumns(texts=spec.texts, features=table.feature_columns, reading=spec.reading)
    scores = _score_columns(spec, labels.names)
    read_groups = GroupColumns(columns=spec.groups, bins=edges, names=groups.names)
    if features is not None:
        seen = order[splits[order] != TEST]
        codes = {name: table.categories[name].codes[seen] for name in spec.groups}
        notes += leak_notes(features[seen], source.features, labels.codes[: len(seen)], codes)
    return Dataset(
        texts=[texts[row] for row in order] if texts else None,
        text_columns=text_columns[order] if len(spec.texts) > 1 else None,
        features=None if features is None else features[order],
        vectors=None if vectors is None else vectors[order],
        scores=scores and np.column_stack([table.numbers[name][order] for name in scores.columns]),
        labels=labels.codes.astype(np.int64),
        groups=groups.codes.astype(np.int64),
        splits=splits[order],
        units=units[order],
        weights=weights[order] / weights[order].mean() if spec.weight else None,
        attribute=table.numbers[spec.groups[0]][order] if spec.continuous else None,
        class_names=labels.names,
        group_names=groups.names,
        origin="own",
        description=f"Your own rows, from {file_name(spec.file)}.",
        notes=notes,
        dev_is_drawn=DEV in absent,
        source=source.model_copy(
            update={"scores": scores, "groups": read_groups if spec.use_group else None}
        ),
        classes_are_text=labels.is_text
        and (not (table.is_delimited and _spell_values(labels.names))),
        unscored=unscored,
        file=TableOrigin(file_name(spec.file), table.sha256, table.row_numbers),
        file_rows=order,
    )


def _score_columns(spec: TableSpec, classes: list[str]) -> ScoreColumns | None:
    if len(spec.scores) == 1 and len(classes) == 2:
        return ScoreColumns(columns=spec.scores, threshold=spec.threshold)
    if spec.threshold is not None:
        raise FairpipeError("--threshold is for two classes and one --score, the positive class's.")
    return ScoreColumns(columns=columns_by_class(spec.scores, classes)) if spec.scores else None


def _spell_values(names: list[str]) -> bool:
    """Whether they are all whole numbers, all decimals or all booleans, plainly written."""
    try:
        values = [json.loads(name.lower()) for name in names]
    except ValueError:
        return False
    is_plain = [str(value).lower() for value in values] == [name.lower() for name in names]
    return is_plain and set(map(type, values)) in ({int}, {float}, {bool})


def _check_classes_and_groups(labels: Categories, groups: Categories) -> None:
    check_sizes(labels, groups, len(labels.names))
    for column, needs in ((labels, "a classifier needs two classes"), (groups, "a gap needs two")):
        if len(column.names) < 2:
            raise FairpipeError(
                f"column {column.column!r} holds only {listed(column.names)}, and {needs}. "
                "Name another column, or add rows."
            )


def _given_splits(column: Categories, table: Table) -> np.ndarray:
    splits = np.array([*(_SPELLINGS.get(name_key(name), "") for name in column.names), SKIPPED])
    if unknown := [name for name, split in zip(column.names, splits, strict=False) if not split]:
        raise FairpipeError(
            f"the split column {column.column!r} holds {listed(unknown)}, first in row "
            f"{table.row_numbers[np.argmax(splits[column.codes] == '')]:,}. "
            "Use train, dev (or validation) and test."
        )
    return splits[column.codes]  # MISSING picks the last


def _checked(dataset: Dataset) -> Dataset:
    """Refuse splits that are too small, and note what else is amiss."""
    assert dataset.units is not None
    for split in SPLITS:
        sizes = dataset.sizes(split)
        if (sizes.sum(axis=1) > 0).sum() < (2 if split == TRAIN else 1) or not sizes[:, :-1].any():
            raise FairpipeError(
                f"the {split} split has {sizes.sum():,} row(s), {sizes[:, :-1].sum():,} with a "
                f"group: too few. Copies, and rows that share a unit, stay in one split, and there "
                f"are {len(np.unique(dataset.units)):,} such sets. Add rows, or check the split "
                "and unit columns."
            )
    notes = []
    if ungrouped := int((dataset.groups == MISSING).sum()):
        notes.append(
            f"{ungrouped:,} of {len(dataset):,} rows have no group: they help to train, by their "
            "estimated chance of each group, and are left out of the test gaps"
        )
    notes += related_notes(dataset.units)
    untrained = np.flatnonzero(~dataset.sizes(TRAIN)[:, :-1].any(axis=0))
    if groups := [dataset.group_names[group] for group in untrained]:
        notes.append(f"no training row is in the group(s) {listed(groups)}")
    for split in SPLITS:
        absent = np.flatnonzero(dataset.sizes(split).sum(axis=1) == 0)
        if classes := [dataset.class_names[label] for label in absent]:
            notes.append(f"the {split} split has no row of {listed(classes)}")
    return _with_interpolated_rows_related(dataset.noting(*notes))


def _with_interpolated_rows_related(dataset: Dataset) -> Dataset:
    """Rows that SMOTE made are no evidence: such a cell's test rows count as one unit."""
    assert dataset.source is not None and dataset.units is not None
    numbers = dataset.vectors
    if dataset.features is not None:
        is_number = np.flatnonzero(np.equal(dataset.source.levels, 0))
        numbers = dataset.features[:, is_number[:TRIED_COLUMNS]]
    if numbers is None:
        return dataset
    cells, units, names = cells_of(dataset.labels, dataset.groups), dataset.units.copy(), []
    for cell in interpolated_cells(numbers, cells):
        units[(cells == cell) & (dataset.splits == TEST)] = units.max() + 1
        row = int(np.argmax(cells == cell))
        names.append(dataset.cell_name(dataset.labels[row], dataset.groups[row]))
    note = (
        f"many rows of the cell(s) {listed(names)} lie between other rows, as SMOTE makes them. "
        "Such cells cannot be judged, and they mislead the choice. Give the original rows instead"
    )
    return replace(dataset, units=units).noting(note) if names else dataset
