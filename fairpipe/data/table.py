"""A user's table as a `Dataset`, checked and split: for `fit`, `repair`, `compare` and `own:`."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fairpipe.data.checks import with_data_warnings
from fairpipe.data.columns import GroupColumns, InputColumns
from fairpipe.data.dataset import DEV, SKIPPED, SPLITS, TEST, TRAIN, Dataset, SourceFile
from fairpipe.data.duplicates import duplicate_ids
from fairpipe.data.score_columns import ScoreColumns
from fairpipe.data.splitting import add_missing_splits, cells_of, connected_row_ids, leaking_rows
from fairpipe.errors import FairpipeError
from fairpipe.tables import MISSING, Categories, ReadOptions, Table, joined_groups, read_table
from fairpipe.tables.bins import binned, edges_by_column, quartile_edges
from fairpipe.tables.categories import check_sizes
from fairpipe.tables.notes import skipped_notes
from fairpipe.tables.spellings import name_key
from fairpipe.tables.strings import casefold_key, file_name, quoted

_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["dev", "development", "val", "valid", "validation"], DEV),
    **dict.fromkeys(["test", "testing"], TEST),
}


@dataclass(frozen=True, kw_only=True)
class TableSpec:
    """Which column has which role, and how to split. The fields are named after the flags."""

    file: Path
    label: str
    group: tuple[str, ...]
    text: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    score: tuple[str, ...] = ()
    threshold: float | None = None
    use_group: bool = False
    split: str | None = None
    unit: str | None = None
    weight: str | None = None
    bins: dict[str, tuple[float, ...]] = field(default_factory=dict)  # edges, by group column
    continuous: bool = False
    encoding: str | None = None
    missing: tuple[str, ...] = ()
    dev_share: float = 0.2
    test_share: float = 0.2
    seed: int = 0


def read_dataset(spec: TableSpec, vectors: np.ndarray | None = None) -> Dataset:
    """Read and split a table, with rows ordered train, dev, test. `vectors` is in file order."""
    edges = edges_by_column(spec.bins, spec.group)
    if spec.continuous and len(spec.group) != 1:
        raise FairpipeError(f"--continuous needs one --group column, not {quoted(spec.group)}.")
    numeric = list(spec.group if spec.continuous else edges)
    categorical_groups = [name for name in spec.group if name not in numeric]
    table = read_table(
        spec.file,
        texts=spec.text,
        categories=[spec.label, *categorical_groups, *filter(None, [spec.split])],
        features=spec.features,
        categorical=spec.categorical,
        exclude=spec.exclude,
        numbers=[*numeric, *spec.score, *filter(None, [spec.weight])],
        identifiers=[] if spec.unit is None else [spec.unit],
        options=ReadOptions(spec.encoding, spec.missing),
    )
    try:
        if vectors is not None and len(vectors) != len(table):
            raise FairpipeError(
                f"it has {len(table):,} rows, but there are {len(vectors):,} vectors. Give one for "
                "each row, in the same order."
            )
        for name in numeric:
            edges[name] = edges.get(name) or quartile_edges(table.numbers[name], name)
            table.categories[name] = binned(table.numbers[name], edges[name], name)
            table.notes.extend(table.categories[name].notes)
        return _dataset(table, spec, edges, vectors)
    except FairpipeError as error:
        where = file_name(spec.file) if str(spec.file) == "-" else spec.file
        raise FairpipeError(f"{where}: {error}") from None


def _dataset(
    table: Table, spec: TableSpec, edges: Mapping[str, Sequence[float]], vectors: np.ndarray | None
) -> Dataset:
    others = [*spec.group, *spec.text, *spec.score, spec.split, spec.unit, spec.weight]
    if table.positions[spec.label] in [table.positions[name] for name in others if name]:
        raise FairpipeError(f"column {spec.label!r} is the label, so it can have no other role.")
    labels = table.categories[spec.label]
    groups = joined_groups([table.categories[name] for name in spec.group])
    text_columns = np.array([table.texts[name] for name in spec.text], object).T
    texts = ["\n".join(row) for row in text_columns]
    features = table.features if table.feature_columns else None
    weights = table.numbers[spec.weight] if spec.weight else np.ones(len(table))
    if (weights < 0).any() or np.isinf(weights).any():
        raise FairpipeError(f"the weights in {spec.weight!r} must be finite and not negative.")

    # Skip the rows that lack something.
    splits = _marked_splits(table, spec.split) if spec.split else np.full(len(table), TRAIN, "U7")
    lacking = {"label": labels.codes == MISSING}
    if spec.score:
        lacking["score"] = np.isnan([table.numbers[name] for name in spec.score]).any(axis=0)
    elif texts and features is None and vectors is None:
        lacking["text"] = np.array([not casefold_key(text) for text in texts])
    if spec.use_group:
        lacking["group"] = groups.codes == MISSING
    lacking |= {"split": splits == SKIPPED, "weight": ~(weights > 0)}
    usable, notes = np.ones(len(table), bool), list(table.notes)
    for what, rows in lacking.items():
        notes += skipped_notes(**{what: rows & usable})
        usable &= ~rows
    if not usable.any():
        lacked = " or ".join(what for what, rows in lacking.items() if rows.any())
        raise FairpipeError(f"every row lacks its {lacked}. Check the column names.")
    _check_classes_and_groups(labels.select(usable), groups.select(usable))
    splits[~usable] = SKIPPED

    # Split, keeping duplicates and units together. Equal scores alone do not make rows duplicates.
    numbers = [part for part in (features, vectors) if part is not None]
    if numbers and len(numbers) + len(spec.score) > 1:
        numbers = [np.column_stack([*numbers, *(table.numbers[name] for name in spec.score)])]
    cells = cells_of(labels.codes, groups.codes)
    copies = duplicate_ids(texts, numbers[0] if numbers else None, cells)
    units = connected_row_ids([copies, *table.identifiers.values()], len(table))
    if (leaking := leaking_rows(splits, units) & usable).any():
        splits[leaking] = SKIPPED
        notes.append(f"skipped {leaking.sum():,} row(s) whose copy or unit is in a later split too")
    absent = [split for split in (DEV, TEST) if split not in splits]
    if spec.split:
        notes += [f"no row is marked {split}, so some were taken from train" for split in absent]
    shares = {TRAIN: 1 - spec.dev_share - spec.test_share, DEV: spec.dev_share}
    splits = add_missing_splits(splits, cells, units, shares | {TEST: spec.test_share}, spec.seed)

    order = np.concatenate([np.flatnonzero(splits == split) for split in SPLITS])
    in_file = Counter(labels.select(weights != 0).names + groups.select(weights != 0).names)
    labels, groups = labels.select(order), groups.select(order)
    scores = ScoreColumns.named(spec.score, labels.names, spec.threshold) if spec.score else None
    score_values = [table.numbers[name][order] for name in scores.columns] if scores else []
    group_inputs = GroupColumns(columns=spec.group, bins=edges, names=groups.names)
    dataset = Dataset(
        texts=[texts[row] for row in order] if texts else None,
        text_columns=text_columns[order] if len(spec.text) > 1 else None,
        features=None if features is None else features[order],
        vectors=None if vectors is None else vectors[order],
        scores=np.column_stack(score_values) if score_values else None,
        labels=labels.codes.astype(np.int64),
        groups=groups.codes.astype(np.int64),
        splits=splits[order],
        units=units[order],
        weights=weights[order] / weights[order].mean() if spec.weight else None,
        attribute=table.numbers[spec.group[0]][order] if spec.continuous else None,
        class_names=labels.names,
        group_names=groups.names,
        origin="own",
        description=f"Your own rows, from {file_name(spec.file)}.",
        notes=notes,
        dev_split_is_random=DEV in absent,
        columns=InputColumns(
            texts=spec.text,
            features=table.feature_columns,
            scores=scores,
            groups=group_inputs if spec.use_group else None,
            reading=ReadOptions(spec.encoding, spec.missing),
        ),
        classes_are_text=labels.is_text and not (table.is_delimited and _all_literal(labels.names)),
        unscored=list(in_file - Counter(labels.names + groups.names)),
        file=_source_file(table, spec, splits),
    )
    group_columns = {name: table.categories[name].codes[order] for name in spec.group}
    return with_data_warnings(_with_splits_checked(dataset), group_columns)


def _source_file(table: Table, spec: TableSpec, splits: np.ndarray) -> SourceFile:
    how = f"by the column {spec.split!r}" if spec.split else "at random within each cell"
    how += f", with each {spec.unit!r} in one split" if spec.unit else ""
    name, numbers = file_name(spec.file), table.row_numbers
    return SourceFile(name, table.sha256, spec.label, spec.group, how, numbers, splits)


def _all_literal(names: list[str]) -> bool:
    """Whether the names are all integers, all floats or all booleans, as Python prints them."""
    try:
        values = [json.loads(name.lower()) for name in names]
    except ValueError:
        return False
    round_trips = [str(value).lower() for value in values] == [name.lower() for name in names]
    return round_trips and set(map(type, values)) in ({int}, {float}, {bool})


def _check_classes_and_groups(labels: Categories, groups: Categories) -> None:
    check_sizes(labels, groups, len(labels.names))
    for column, needs in ((labels, "a classifier needs two classes"), (groups, "a gap needs two")):
        if len(column.names) < 2:
            raise FairpipeError(
                f"column {column.column!r} holds only {quoted(column.names)}, and {needs}. "
                "Name another column, or add rows."
            )


def _marked_splits(table: Table, name: str) -> np.ndarray:
    column = table.categories[name]
    by_code = [_SPLIT_NAMES.get(name_key(value), "") for value in column.names]
    splits = np.array([*by_code, SKIPPED])[column.codes]  # MISSING picks the last
    if unknown := [value for value, split in zip(column.names, by_code, strict=True) if not split]:
        raise FairpipeError(
            f"the split column {column.column!r} holds {quoted(unknown)}, first in row "
            f"{table.row_numbers[np.argmax(splits == '')]:,}. Use train, dev and test."
        )
    return splits


def _with_splits_checked(dataset: Dataset) -> Dataset:
    """Refuse a split that is too small, and note the classes and groups that one lacks."""
    assert dataset.units is not None
    notes = []
    for split in SPLITS:
        sizes = dataset.sizes(split)
        has_class, has_group = sizes.any(axis=1), sizes[:, :-1].any(axis=0)
        if has_class.sum() < (2 if split == TRAIN else 1) or not has_group.any():
            raise FairpipeError(
                f"the {split} split has {sizes.sum():,} row(s), {sizes[:, :-1].sum():,} with a "
                f"group: too few. Copies, and rows that share a unit, stay in one split, and there "
                f"are {len(np.unique(dataset.units)):,} such sets. Add rows, or check the split "
                "and unit columns."
            )
        if classes := [dataset.class_names[label] for label in np.flatnonzero(~has_class)]:
            notes.append(f"the {split} split has no row of {quoted(classes)}")
        groups = [dataset.group_names[group] for group in np.flatnonzero(~has_group)]
        if groups and split == TRAIN:
            notes.append(f"the group(s) {quoted(groups)} have no training rows")
    return dataset.with_notes(*notes)
