"""A batch of one column's values, in the type that the source stored them in.

Columns are lists and NumPy arrays, because importing pandas would double a small audit's time.
"""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.strings import quoted


def text_of(value: object) -> str:
    """A value as CSV text. None and NaN become empty, but the string "NaN" is kept."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def as_float64(numbers: np.ndarray) -> np.ndarray:
    """Convert through decimal text, so that a float32 0.7 becomes 0.7 and not 0.699999988."""
    if numbers.dtype == np.float32 and len(numbers) > 1000:
        import pyarrow as pa  # several times as fast as NumPy at formatting numbers

        return pa.array(numbers).cast(pa.large_string()).cast(pa.float64()).to_numpy()
    is_narrow = numbers.dtype in (np.float16, np.float32)
    return (numbers.astype(str) if is_narrow else numbers).astype(np.float64)


@dataclass
class Column:
    cells: Any  # a list of Python values of any type, or a NumPy array
    # Where the cells came from, for messages:
    name: str = ""
    file: str = ""
    row_numbers: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.cells)

    def values(self) -> list[Any]:
        if isinstance(self.cells, list):
            return self.cells
        is_float32 = self.cells.dtype in (np.float16, np.float32) and self.cells.ndim == 1
        return (as_float64(self.cells) if is_float32 else self.cells).tolist()

    def texts(self) -> list[str]:
        values = self.values()
        return values if set(map(type, values)) == {str} else list(map(text_of, values))

    def has_text(self) -> bool:
        return not self._is_numeric() and any(isinstance(v, str) and v for v in self.values())

    def distinct(self) -> tuple[np.ndarray, list[str]]:
        """Each row's position among the distinct spellings, and those spellings."""
        if self._is_numeric() and self.cells.ndim == 1:
            numbers = np.unique(self.cells)
            return np.searchsorted(numbers, self.cells), Column(numbers).texts()
        positions: dict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(positions.__getitem__, self.texts()), np.int32, len(self))
        return codes, list(positions)

    def floats(self) -> np.ndarray | None:
        """The values as [rows] or [rows, width] if the source stored numbers, otherwise None."""
        if self.has_text():
            return None
        try:
            numbers = self.cells if self._is_numeric() else np.array(self.values())
        except ValueError:  # lists of unequal length
            return None
        return numbers if numbers.dtype.kind in "biuf" and numbers.ndim <= 2 else None

    def describe(self, row: int) -> str:
        number = row + 1 if self.row_numbers is None else self.row_numbers[row]
        text = type(self)(self.cells[row : row + 1]).texts()
        return f"{self.file}, row {number:,}, column {self.name!r}: {quoted(text)}".lstrip(", ")

    def refuse(self, faulty: np.ndarray, fault: str) -> None:
        """Raise for the first faulty row, if there is one."""
        if faulty.any():
            raise FairpipeError(f"{self.describe(int(faulty.argmax()))} {fault}")

    def _is_numeric(self) -> bool:
        return type(self.cells) is np.ndarray and self.cells.dtype.kind in "biuf"


@dataclass(frozen=True)
class RowBatch:
    """Consecutive rows of a table."""

    row_numbers: np.ndarray  # as a spreadsheet or an editor would number them
    columns: dict[int, Column]  # by position in the header

    def __len__(self) -> int:
        return len(self.row_numbers)
