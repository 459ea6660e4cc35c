"""What Arrow reads: Parquet, Feather, and a folder of Parquet files."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import ArrowColumn, Batch, Column
from fairpipe.tables.files import InputFile, files_in
from fairpipe.tables.headers import Header, listed
from fairpipe.tables.source import Source

_ROWS_PER_BATCH = 8192


class _ArrowSource(Source):
    kind: str

    def __init__(self, file: InputFile) -> None:
        super().__init__(file.path)
        self.file = file
        with self._explained():
            self.header = Header(self._schema().names)

    @abstractmethod
    def _schema(self) -> pa.Schema: ...

    @abstractmethod
    def _read(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]: ...

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        done = 0
        with self._explained():
            for whole in self._read(positions):
                for start in range(0, len(whole), _ROWS_PER_BATCH):
                    batch = whole.slice(start, _ROWS_PER_BATCH)
                    columns: list[Column] = list(map(ArrowColumn, batch.columns))
                    numbers = done + 1 + np.arange(len(batch))
                    yield Batch(numbers, dict(zip(positions, columns, strict=True)))
                    done += len(batch)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise FairpipeError(
                f"{self.path} is not a whole {self.kind} ({error}). Export it again."
            ) from None


class ParquetSource(_ArrowSource):
    kind = "Parquet file"

    def _schema(self) -> pa.Schema:
        with pq.ParquetFile(self.file.local) as file:
            return file.schema_arrow

    def _read(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        names = self.header.names
        wanted = [names[at] for at in positions]
        by_name = len(set(names)) == len(names)
        with pq.ParquetFile(self.file.local, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(_ROWS_PER_BATCH, columns=wanted if by_name else None):
                yield batch.select(wanted if by_name else positions)


class FeatherSource(_ArrowSource):
    """Arrow's own format, as a file or as a stream."""

    kind = "Feather file"

    def _schema(self) -> pa.Schema:
        self._is_stream = not self.file.start().startswith(b"ARROW1")
        with self.file.local.open("rb") as file:
            return (pa.ipc.open_stream if self._is_stream else pa.ipc.open_file)(file).schema

    def _read(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        options = pa.ipc.IpcReadOptions(included_fields=list(positions))
        with self.file.local.open("rb") as file:
            if self._is_stream:
                batches = pa.ipc.open_stream(file, options=options)
            else:
                reader = pa.ipc.open_file(file, options=options)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            for batch in batches:
                batch.validate(full=True)  # Arrow trusts these bytes, and would crash on bad ones
                yield batch


class FolderSource(_ArrowSource):
    """Folders such as year=2024 give a column, whose values stay as typed: 007 is not 7."""

    kind = "folder of Parquet files"

    def _schema(self) -> pa.Schema:
        import pyarrow.dataset as ds

        files, folder = self._parquet_files(), self.file.local
        schemas = [pq.read_schema(file) for file in files]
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
        self._dataset = ds.dataset(
            [str(file.absolute()) for file in files],
            pa.schema([*schema, *added]),
            format="parquet",
            partitioning=ds.partitioning(pa.schema(added), flavor="hive"),
            partition_base_dir=str(folder.absolute()),
        )
        return self._dataset.schema

    def _read(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        columns = [self.header.names[at] for at in positions]
        return self._dataset.to_batches(
            columns=columns, batch_size=_ROWS_PER_BATCH, fragment_readahead=1
        )

    def _parquet_files(self) -> list[Path]:
        folder = self.file.local
        logs = ("_delta_log", ".hoodie", "metadata/*.metadata.json")
        if any(any(folder.glob(log)) for log in logs):
            raise FairpipeError(
                f"{self.path} is a Delta, Hudi or Iceberg table, whose files include deleted "
                "rows. Export its current rows as Parquet."
            )
        files = {file: _is_parquet(file) for file in files_in(folder)}
        if not (count := sum(files.values())):
            raise FairpipeError(f"{self.path} is a folder with no Parquet files. Name one file.")
        others = [file.name for file, is_parquet in files.items() if not is_parquet]
        leaving = f", leaving {listed(others, 4)}" if others else ""
        self.notes.append(f"was read as one table of {count:,} Parquet file(s){leaving}")
        return [file for file, is_parquet in files.items() if is_parquet]


def _is_parquet(path: Path) -> bool:
    if path.suffix.lower() == ".parquet" or not path.is_file():
        return path.suffix.lower() == ".parquet"
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"
