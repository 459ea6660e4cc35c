"""Records: a flat row of counts for each run, and a Parquet file for each repeat.

Choices, intervals, claims, tables and figures are all queries on a data frame of these rows. A
record holds only counts and no corpus data, so it can be committed.

A count table is [class, group, predicted class]. The test rows are cut into `BLOCKS` blocks that
are the same in every repeat, and no unit spans two blocks. In a cross-validation, each fold is
tested on some of the blocks and has zeros in the others, so the sum over folds is the repeat's
table.
"""

import json
import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairpipe.errors import FairpipeError
from fairpipe.storage import atomic_file

BLOCKS = 20
# Two kinds of file: the grid searches, and the single model under `loss` in params.yaml.
# CONFIGURED is also the `method` of that model's records.
KINDS = REPEAT, CONFIGURED = "repeat", "configured"


@dataclass(frozen=True, kw_only=True)
class Record:
    # The rows
    dataset: str  # its key in params.yaml
    corpus: str  # equal for datasets that come from the same corpus
    setting: str  # as reported, such as "stereo-0.8"
    origin: str  # "generated", "stand-in", "real", "paper" or "own"
    description: str  # of the corpus, with its caveats
    class_names: list[str]
    group_names: list[str]
    test_rows_key: str  # equal for runs whose blocks hold the same rows, which can be paired
    repeat: int  # the repeat's seed
    fold: int  # 0 without cross-validation
    train: np.ndarray  # the number of training rows: [class, group]

    # What was trained
    encoder: str
    finetuned: bool  # the encoder was trained; otherwise a head on frozen features
    method: str
    label: str
    family: str  # "paper", "baseline", "ours" or "other"
    colour: str
    infers_group: bool
    cross_validates: bool  # it has out-of-fold predictions, so reports use `fit_choice`
    config: dict[str, Any]
    machine: str
    preset: str
    params_key: str  # equal for repeats of the same params

    # The results
    status: str  # "ok", "collapsed" or "diverged"
    epoch: float
    fit_choice: bool  # `fit` would choose this run from the method's grid
    dev: np.ndarray  # a count table
    # [block, class, group, predicted class], on the whole test pool; uint8 if it fits.
    test: np.ndarray
    # The count table of the skewed test sample, if the setting draws one as the papers do.
    # Reports then reweight `test` to this table's cell proportions.
    drawn: np.ndarray | None = None
    drawn_last: np.ndarray | None = None  # the last epoch's count table, on the setting's test rows
    details: dict[str, Any]  # learning curves, probes' scores and the like, as JSON values


_JSON = "config", "details"
_COUNTS = "train", "dev", "test", "drawn", "drawn_last"


def as_frame(records: Iterable[Record]) -> pd.DataFrame:
    return pd.DataFrame([vars(record) for record in records])


@dataclass(frozen=True)
class RecordFolder:
    """A file `<kind>-<seed>.parquet` for each finished repeat."""

    path: Path

    def file(self, kind: str, seed: int) -> Path:
        return self.path / f"{kind}-{seed}.parquet"

    def files(self, kinds: Sequence[str] = KINDS) -> list[Path]:
        return sorted(file for kind in kinds for file in self.path.glob(f"{kind}-*.parquet"))

    def write(self, kind: str, records: Sequence[Record]) -> Path:
        """Write the records of one repeat, and return the file."""
        columns = {name: [vars(record)[name] for record in records] for name in vars(records[0])}
        for name in _JSON:
            columns[name] = [json.dumps(value) for value in columns[name]]
        for name in _COUNTS:
            flat = [None if counts is None else counts.ravel() for counts in columns[name]]
            columns[name] = pa.array(flat, pa.list_(pa.float32()))  # sums of weights are not whole
        with atomic_file(file := self.file(kind, records[0].repeat)) as scratch:
            pq.write_table(pa.table(columns), scratch, compression="zstd", compression_level=15)
        return file

    def add(self, file: Path) -> None:
        with atomic_file(self.path / file.name) as scratch:
            shutil.copyfile(file, scratch)

    def stale(
        self, keys: Collection[str], seeds: Collection[int], kinds: Sequence[str] = KINDS
    ) -> list[Path]:
        """The files that were made with other params, or whose seed is no longer listed."""
        stamps = {file: _key_and_seed(file) for file in self.files(kinds)}
        return [
            file for file, (key, seed) in stamps.items() if key not in keys or seed not in seeds
        ]

    def read(self, kinds: Sequence[str] = KINDS) -> pd.DataFrame:
        """Read a frame with one `Record` per row. Refuse repeats of different params or rows."""
        if not self.files([REPEAT]):
            raise FairpipeError(f"there are no records in {self.path}. Run `make repro` first.")
        hint = "so they cannot be averaged. Delete the older ones, or train again."
        for kind in kinds:
            by_key = {_key_and_seed(file)[0]: str(file) for file in self.files([kind])}
            if len(by_key) > 1:
                raise FairpipeError(
                    f"{' and '.join(by_key.values())} have different params, {hint}"
                )
        records = read_records(self.files(kinds))
        for dataset, keys in records.groupby("dataset").test_rows_key:
            if keys.nunique() > 1:
                raise FairpipeError(f"{self.path} has repeats on different {dataset} rows, {hint}")
        return records


def read_records(files: Iterable[Path]) -> pd.DataFrame:
    return pd.concat(map(_read_file, files), ignore_index=True)


def _read_file(path: Path) -> pd.DataFrame:
    with pq.ParquetFile(path) as file:
        others = [name for name in file.schema_arrow.names if name not in _COUNTS]
        frame = file.read(others, use_threads=False).to_pandas()
        cells = list(zip(frame.class_names.map(len), frame.group_names.map(len), strict=True))
        for name in _COUNTS:
            # Read in batches, since a whole file's counts are large until converted to uint8.
            batches = file.iter_batches(64, columns=[name], use_threads=False)
            flats = (flat for batch in batches for flat in np.asarray(batch[name]))
            tables = [_reshape(name, flat, *size) for flat, size in zip(flats, cells, strict=True)]
            frame[name] = pd.Series(tables, dtype=object)
    for name in _JSON:
        frame[name] = frame[name].map(json.loads)
    for name in ("class_names", "group_names"):
        frame[name] = frame[name].map(list)
    return frame


def _reshape(name: str, flat: np.ndarray | None, classes: int, groups: int) -> np.ndarray | None:
    if flat is None:
        return None
    if name != "test":
        shape = (classes, groups) if name == "train" else (classes, groups, classes)
        return flat.astype(float).reshape(shape)
    # `test` takes most of the memory, above all with many classes. Use uint8 if the counts fit.
    small = flat.clip(max=255).astype(np.uint8)
    return (small if (small == flat).all() else flat.copy()).reshape(-1, classes, groups, classes)


def _key_and_seed(file: Path) -> tuple[str, int]:
    try:
        key, seed = pd.read_parquet(file, columns=["params_key", "repeat"]).iloc[0]
    except (ValueError, IndexError) as error:
        raise FairpipeError(f"{file} is damaged: restore it from git, or delete it.") from error
    return key, seed
