"""What Arrow reads: Parquet, Feather, and a folder of Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import ArrowColumn, Batch, Column
from fairpipe.tables.files import InputFile, files_in
from fairpipe.tables.headers import Header, listed
from fairpipe.tables.source import Source

_ROWS_PER_BATCH = 8192


class ArrowSource(Source):
    def __init__(self, file: InputFile, kind: str) -> None:
        """`kind` is "Parquet file", "Feather file" or "folder of Parquet files"."""
        super().__init__(file.path)
        self._file, self._kind = file, kind
        with self._explained():
            if file.local.is_dir():
                self._dataset = self._folder_as_dataset(file.local)
                schema = self._dataset.schema
            else:
                with file.local.open("rb") as stream:
                    is_feather = kind == "Feather file"
                    schema = self._feather(stream).schema if is_feather else pq.read_schema(stream)
            self.header = Header(schema.names)

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        first = 1
        with self._explained():
            for whole in self._read(positions):
                for start in range(0, len(whole), _ROWS_PER_BATCH):
                    batch = whole.slice(start, _ROWS_PER_BATCH)
                    columns: list[Column] = list(map(ArrowColumn, batch.columns))
                    numbers = np.arange(first, first := first + len(batch))
                    yield Batch(numbers, dict(zip(positions, columns, strict=True)))

    def _read(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        names = [self.header.names[at] for at in positions]
        if self._file.local.is_dir():
            yield from self._dataset.to_batches(columns=names, fragment_readahead=1)
        elif self._kind == "Feather file":
            with self._file.local.open("rb") as stream:
                reader = self._feather(stream, included_fields=list(positions))
                if isinstance(reader, pa.ipc.RecordBatchFileReader):
                    reader = map(reader.get_batch, range(reader.num_record_batches))
                for batch in reader:
                    batch.validate(full=True)  # Arrow trusts these bytes, and crashes on bad ones
                    yield batch
        else:
            by_name = len(set(self.header.names)) == len(self.header.names)
            with pq.ParquetFile(self._file.local, buffer_size=2**20, pre_buffer=False) as file:
                for batch in file.iter_batches(_ROWS_PER_BATCH, columns=names if by_name else None):
                    yield batch.select(names if by_name else positions)

    def _feather(self, stream: Any, **options: Any) -> Any:
        opener = pa.ipc.open_file if self._file.start().startswith(b"ARROW") else pa.ipc.open_stream
        return opener(stream, options=pa.ipc.IpcReadOptions(**options))

    def _folder_as_dataset(self, folder: Path) -> Any:
        """Folders such as year=2024 give a column, whose values stay as typed: 007 is not 7."""
        import pyarrow.dataset as ds

        if any(any(folder.glob(log)) for log in ("_delta_log", ".hoodie", "*/*.metadata.json")):
            raise FairpipeError(
                f"{self.path} is a Delta, Hudi or Iceberg table, whose files include deleted "
                "rows. Export its current rows as Parquet."
            )
        if not (files := list(filter(_is_parquet, everything := files_in(folder)))):
            raise FairpipeError(f"{self.path} is a folder with no Parquet files. Name one file.")
        others = sorted(file.name for file in set(everything) - set(files))
        leaving = f", leaving {listed(others, 4)}" if others else ""
        self.notes.append(f"was read as one table of {len(files):,} Parquet file(s){leaving}")
        schemas = list(map(pq.read_schema, files))
        for file, schema in zip(files, schemas, strict=True):
            if differing := sorted({*schema.names} ^ {*schemas[0].names}):
                raise FairpipeError(
                    f"{file} and {files[0]} are not parts of one table: only one of them has "
                    f"{listed(differing, 4)}. Name one file, or give them the same columns."
                )
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        parts = (part for file in files for part in file.relative_to(folder).parent.parts)
        keys = dict.fromkeys(part.partition("=")[0] for part in parts if "=" in part)
        added = [pa.field(key, pa.string()) for key in keys if key not in schema.names]
        return ds.dataset(
            [str(file.absolute()) for file in files],
            pa.schema([*schema, *added]),
            format="parquet",
            partitioning=ds.partitioning(pa.schema(added), flavor="hive"),
            partition_base_dir=str(folder.absolute()),
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise FairpipeError(
                f"{self.path} is not a whole {self._kind} ({error}). Export it again."
            ) from None


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1" or path.suffix.lower() == ".parquet"
