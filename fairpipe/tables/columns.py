"""Some rows of one column, in the type that their source gave them."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.headers import listed


def text_of(value: object) -> str:
    """A cell as a CSV file would hold it. Null and NaN are empty; the text "NaN" is not."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


class Column:
    """Python values of any type, as JSON and workbooks hold them."""

    def __init__(self, cells: Any) -> None:
        self.cells = cells

    def __len__(self) -> int:
        return len(self.cells)

    def values(self) -> Sequence[Any]:
        return self.cells

    def texts(self) -> Sequence[str]:
        return [value if type(value) is str else text_of(value) for value in self.values()]

    def has_text(self) -> bool:
        return any(isinstance(value, str) and value for value in self.values())

    def distinct(self) -> tuple[np.ndarray, Sequence[str]]:
        """Each row's position among the distinct spellings, and those spellings."""
        positions: dict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(positions.__getitem__, self.texts()), np.int32, len(self.cells))
        return codes, list(positions)

    def floats(self) -> np.ndarray | None:
        """[rows] or [rows, width] if the file typed the cells as numbers, otherwise None."""
        try:
            numbers = np.array(self.values())
        except ValueError:  # lists of unequal length
            return None
        return numbers if numbers.dtype.kind in "biuf" and numbers.ndim <= 2 else None

    def to_arrow(self) -> Any:
        """As text: without a schema, a later batch could hold any type."""
        import pyarrow as pa

        return pa.array(self.texts(), pa.string())


class TextColumn(Column):
    """Strings only, as delimited files hold them."""

    def texts(self) -> Sequence[str]:
        return self.cells

    def floats(self) -> None:
        return None


class NumberColumn(Column):
    """A NumPy array of numbers or booleans."""

    def values(self) -> Sequence[Any]:
        return self.cells.tolist()

    def texts(self) -> Sequence[str]:
        # NumPy spells a float32 as 0.1, where Python would give 0.10000000149011612.
        return np.where(np.isnan(self.cells), "", self.cells.astype(str)).tolist()

    def has_text(self) -> bool:
        return False

    def distinct(self) -> tuple[np.ndarray, Sequence[str]]:
        values = np.unique(self.cells)
        return np.searchsorted(values, self.cells), NumberColumn(values).texts()

    def floats(self) -> np.ndarray:
        return self.cells


class TypedColumn(Column):
    """For writing: it has the type of `examples`, even in a batch where every value is missing."""

    def __init__(self, cells: Sequence[Any], examples: Sequence[Any]) -> None:
        super().__init__(cells)
        self._examples = examples

    def to_arrow(self) -> Any:
        import pyarrow as pa

        return pa.array(self.cells, pa.array(self._examples).type, from_pandas=True)


class ArrowColumn(Column):
    """An Arrow array, which is turned into Python values only where that cannot be avoided."""

    def __init__(self, cells: Any) -> None:
        import pyarrow as pa

        if isinstance(cells, pa.ChunkedArray):
            if pa.types.is_dictionary(cells.type):  # each chunk has a dictionary of its own
                cells = pa.chunked_array([chunk.dictionary_decode() for chunk in cells.chunks])
            cells = cells.combine_chunks()
        # Polars' categories, which Arrow can neither decode nor write to Parquet.
        if pa.types.is_dictionary(cells.type) and pa.types.is_string_view(cells.type.value_type):
            cells = pa.DictionaryArray.from_arrays(
                cells.indices, cells.dictionary.cast(pa.string())
            )
        super().__init__(cells)

    def values(self) -> Sequence[Any]:
        import pyarrow as pa

        cells = self.cells
        if pa.types.is_float32(cells.type):  # or its 0.1 would become 0.10000000149011612
            cells = cells.cast(pa.string()).cast(pa.float64())
        try:
            return cells.to_pylist()
        except (OverflowError, ValueError) as error:
            raise FairpipeError(
                f"a column of type {cells.type} holds a value that cannot be read "
                f"({error}). Mend it, or export that column as text."
            ) from None

    def to_arrow(self) -> Any:
        return self.cells

    def has_text(self) -> bool:
        return "string" in str(getattr(self.cells.type, "value_type", self.cells.type))

    def distinct(self) -> tuple[np.ndarray, Sequence[str]]:
        import pyarrow as pa

        cells = self.cells
        try:
            if pa.types.is_dictionary(cells.type):
                cells = cells.dictionary_decode()  # a categorical may list values that no row has
            encoded = cells.dictionary_encode(null_encoding="encode")
        except pa.ArrowNotImplementedError:
            return super().distinct()
        return encoded.indices.to_numpy(), ArrowColumn(encoded.dictionary).texts()

    def floats(self) -> np.ndarray | None:
        if self.has_text():
            return None
        numbers = self.cells.to_numpy(zero_copy_only=False)
        if numbers.dtype.kind in "biuf":
            return numbers
        return Column(list(numbers)).floats()


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a file."""

    row_numbers: np.ndarray  # as a spreadsheet or an editor would number them
    columns: dict[int, Column]  # by position in the header

    def __len__(self) -> int:
        return len(self.row_numbers)


@dataclass(frozen=True)
class Cells:
    """A batch's column with its name and row numbers, so that a message can point to a cell."""

    column: Column
    name: str
    row_numbers: Sequence[int] | np.ndarray
    file: str = ""

    def describe(self, row: int) -> str:
        where = f"{self.file}, row {self.row_numbers[row]:,}, column {self.name!r}"
        text = type(self.column)(self.column.cells[row : row + 1]).texts()[0]
        return f"{where.removeprefix(', ')}: {listed([str(text)])}"

    def refuse(self, faulty: np.ndarray, fault: str) -> None:
        """Raise for the first faulty row, if there is one."""
        if faulty.any():
            raise FairpipeError(f"{self.describe(int(faulty.argmax()))} {fault}")


def rows_per_batch(width: int) -> int:
    return max(256, 2**13 // max(width, 1))
