"""Records: a flat row of counts for each run, and a Parquet file for each repeat.

Choices, intervals, claims, tables and figures are all queries on a data frame of these rows. A
record holds nothing of a corpus but counts, so it can be committed.

A count table is [class, group, predicted class]. The test rows are cut into `BLOCKS` blocks that
are the same in every repeat, and a unit lies in one block. Where a repeat is a cross-validation,
a fold's test rows are some of the blocks and its other blocks are zero. The sum over the folds is
then the repeat's table.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairpipe.storage import atomic_file

BLOCKS = 20


@dataclass(frozen=True, kw_only=True)
class Record:
    # The rows
    dataset: str  # its key in params.yaml
    corpus: str  # equal for datasets that are cut from one corpus
    setting: str  # as reported, such as "stereo-0.8"
    origin: str  # "generated", "stand-in", "real", "paper" or "own"
    description: str  # of the corpus, with its caveats
    class_names: list[str]
    group_names: list[str]
    test_rows_key: str  # equal for runs whose blocks hold the same rows, which can be paired
    repeat: int  # its seed
    fold: int  # 0 without cross-validation
    train: np.ndarray  # rows: [class, group]

    # What was trained
    encoder: str
    finetuned: bool  # a token-level run, and not a head on frozen features
    method: str
    label: str
    family: str  # "paper", "baseline", "ours" or "other"
    colour: str
    infers_group: bool
    cross_validates: bool  # so it is reported at `fit_choice`, as `fit` would save it
    config: dict[str, Any]
    machine: str
    preset: str
    params_key: str  # equal for repeats of the same params

    # How it did
    status: str  # "ok", "collapsed" or "diverged"
    epoch: float
    fit_choice: bool  # `fit` would choose this run among its method's
    dev: np.ndarray  # a count table
    test: np.ndarray  # [block, class, group, predicted class], on the whole test pool
    # Where a setting skews its test rows as the papers do: the table of the rows that it drew.
    # `test` is then weighted to the shares of these cells.
    drawn: np.ndarray | None = None
    drawn_last: np.ndarray | None = None  # the last epoch's, on the papers' own test rows
    details: dict[str, Any]  # learning curves, probes' scores and the like, as JSON values


_JSON = "config", "details"
_COUNTS = "train", "dev", "test", "drawn", "drawn_last"


def as_frame(records: Iterable[Record]) -> pd.DataFrame:
    return pd.DataFrame([vars(record) for record in records])


def write_records(path: Path, records: Iterable[Record]) -> None:
    rows = [vars(record) for record in records]
    columns: dict[str, Any] = {key.name: [row[key.name] for row in rows] for key in fields(Record)}
    for name in _JSON:
        columns[name] = [json.dumps(value) for value in columns[name]]
    for name in _COUNTS:
        flat = [None if counts is None else counts.ravel() for counts in columns[name]]
        columns[name] = pa.array(flat, pa.list_(pa.float32()))  # sums of weights are not whole
    with atomic_file(path) as scratch:
        pq.write_table(pa.table(columns), scratch, compression="zstd", compression_level=15)


def read_records(paths: Iterable[Path]) -> pd.DataFrame:
    """A row for each run, with the columns and values of a `Record`."""
    return pd.concat(map(_read_file, sorted(paths)), ignore_index=True)


def _read_file(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    for name in _JSON:
        frame[name] = frame[name].map(json.loads)
    for name in ("class_names", "group_names"):
        frame[name] = frame[name].map(list)
    cells = list(zip(frame.class_names.map(len), frame.group_names.map(len), strict=True))
    for name in _COUNTS:
        tables = [_shaped(name, *pair) for pair in zip(frame[name], cells, strict=True)]
        frame[name] = pd.Series(tables, dtype=object)
    return frame


def _shaped(name: str, flat: np.ndarray | None, cells: tuple[int, int]) -> np.ndarray | None:
    table = *cells, cells[0]
    shape = {"train": cells, "test": (-1, *table)}.get(name, table)
    # The test tables are most of the memory, so they stay float32.
    return None if flat is None else (flat if name == "test" else flat.astype(float)).reshape(shape)
