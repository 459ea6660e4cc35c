"""Reading with Arrow: Parquet, a folder of Parquet files, Feather and Arrow streams."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Column, RowBatch
from fairpipe.tables.files import InputFile, files_in
from fairpipe.tables.headers import Header
from fairpipe.tables.source import Source
from fairpipe.tables.strings import quoted

_ROWS_PER_BATCH = 8192


class ArrowColumn(Column):
    """A column kept as an Arrow array, which is faster and preserves its type in Parquet output."""

    def __init__(self, cells: Any) -> None:
        # Convert Polars' categoricals, which Arrow can neither decode nor write to Parquet.
        if pa.types.is_dictionary(cells.type) and pa.types.is_string_view(cells.type.value_type):
            cells = pa.array(cells.to_pylist(), pa.string())
        super().__init__(cells)

    def values(self) -> list[Any]:
        cells = self.cells
        if pa.types.is_float32(cells.type):  # or its 0.1 would become 0.10000000149011612
            cells = cells.cast(pa.string()).cast(pa.float64())
        try:
            return cells.to_pylist()
        except (OverflowError, ValueError) as error:
            raise FairpipeError(f"a value of type {cells.type} cannot be read ({error}).") from None

    def has_text(self) -> bool:
        return "string" in str(self.cells.type)

    def distinct(self) -> tuple[np.ndarray, list[str]]:
        cells = self.cells
        if pa.types.is_dictionary(cells.type):  # it may list values that no row has
            cells = cells.dictionary_decode()
        try:
            encoded = cells.dictionary_encode(null_encoding="encode")
        except pa.ArrowNotImplementedError:
            return super().distinct()
        return encoded.indices.to_numpy(), ArrowColumn(encoded.dictionary).texts()

    def floats(self) -> np.ndarray | None:
        if self.has_text():
            return None
        cells = self.cells.to_numpy(zero_copy_only=False)
        if cells.dtype.kind in "mM":  # times in nanoseconds would pass for integers
            return None
        return Column(list(cells) if cells.dtype == object else cells).floats()


class ArrowSource(Source):
    def __init__(self, file: InputFile, kind: str) -> None:
        """`kind` is "Parquet" or "Feather"."""
        super().__init__(file.path)
        self._file, self._kind = file, kind
        with self._explaining_errors():
            if kind == "Feather":
                opener = pa.ipc.open_file if file.start().startswith(b"ARR") else pa.ipc.open_stream
                table = opener(pa.memory_map(str(file.local))).read_all()
                table.validate(full=True)  # otherwise corrupt data crashes Arrow
                self._dataset = ds.dataset(table)
            elif file.local.is_dir():
                self._dataset = self._open_folder(file.local.absolute())
            else:
                self._dataset = ds.dataset(str(file.local.absolute()))
        self.header = Header(self._dataset.schema.names)

    def batches(self, positions: Sequence[int]) -> Iterator[RowBatch]:
        names, rows = [self.header.names[at] for at in positions], 0
        with self._explaining_errors():
            for batch in self._dataset.to_batches(
                names, batch_size=_ROWS_PER_BATCH, batch_readahead=1, fragment_readahead=1
            ):
                if len(batch):
                    columns = zip(positions, map(ArrowColumn, batch.columns), strict=True)
                    yield RowBatch(rows + 1 + np.arange(len(batch)), dict(columns))
                    rows += len(batch)

    def _open_folder(self, folder: Path) -> ds.Dataset:
        """Open Parquet files as one table. Subfolders such as year=2024 become a string column."""
        if any(any(folder.glob(log)) for log in ("_delta_log", ".hoodie", "*/*.metadata.json")):
            raise FairpipeError(
                f"{self.path} is a Delta, Hudi or Iceberg table, whose files include deleted "
                "rows. Export its current rows as Parquet."
            )
        files = [file for file in files_in(folder) if InputFile(file).is_parquet()]
        if not files:
            raise FairpipeError(f"{self.path} is a folder with no Parquet files. Name one file.")
        others = sorted(file.name for file in set(files_in(folder)) - set(files))
        ignored_note = f", leaving {quoted(others, 4)}" if others else ""
        self.notes.append(f"was read as one table of {len(files):,} Parquet file(s){ignored_note}")
        schemas = list(map(pq.read_schema, files))
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        for file, file_schema in zip(files, schemas, strict=True):
            if absent := sorted(set(schema.names) - set(file_schema.names)):
                raise FairpipeError(f"{file} lacks {quoted(absent)}, which other files have.")
        subfolders = (part for file in files for part in file.relative_to(folder).parent.parts)
        keys = dict.fromkeys(name.partition("=")[0] for name in subfolders if "=" in name)
        added = pa.schema((key, pa.string()) for key in keys if key not in schema.names)
        return ds.dataset(
            list(map(str, files)),
            pa.schema([*schema, *added]),
            partitioning=ds.partitioning(added, flavor="hive"),
            partition_base_dir=str(folder),
        )

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise FairpipeError(
                f"{self.path} is not a whole {self._kind} file ({error}). Export it again."
            ) from None
