"""Reading feature columns: numbers, vectors and categories, any of which may be missing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.categories import MISSING, Categories, CategoryReader
from fairpipe.tables.columns import Column
from fairpipe.tables.identifiers import is_identifier, is_text_identifier
from fairpipe.tables.numbers import NumberReader, check_widths
from fairpipe.tables.spellings import MissingWords, na_like_values
from fairpipe.tables.strings import quoted

_MAX_FLOAT64_WIDTH = 64  # a table with more columns is stored as float32
_FEW_CATEGORIES = 50
_NUMBER_OR_LIST = re.compile(  # a loose match: parsing may still reject the text
    r"[-+−]?(\d{1,3}[\s'’](?=\d{3}\b))*[\d.,]*\d[.,]?(e[-+]?\d+)?|[-+]?inf|true|false|\[[-+\d .].*",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class FeatureColumn:
    name: str
    width: int = 1  # how many numbers a cell holds
    categories: tuple[str, ...] | None = None  # in the order of their codes; None for numbers


def column_offsets(columns: Sequence[FeatureColumn]) -> list[int]:
    """Where each column starts in the matrix."""
    return [0, *accumulate(column.width for column in columns)][:-1]


def feature_matrix(*parts: np.ndarray) -> np.ndarray:
    """Join [rows, width] arrays side by side, as float64, or float32 if the result is wide."""
    if sum(part.shape[1] for part in parts) <= _MAX_FLOAT64_WIDTH:
        return np.concatenate(parts, axis=1, dtype=np.float64)
    with np.errstate(over="ignore"):
        matrix = np.concatenate(parts, axis=1, dtype=np.float32)
    return matrix.clip(-1e38, 1e38, out=matrix)


class FeatureReader:
    """Collects one feature column. It is numeric if most cells are, unless `is_categorical`."""

    def __init__(self, is_categorical: bool, numbers: NumberReader, missing: MissingWords) -> None:
        self._is_categorical, self._numbers, self._missing = is_categorical, numbers, missing
        self._chunks: list[np.ndarray] = []  # used if the first batch is numeric
        self._categories: CategoryReader | None = None  # used otherwise
        self.notes: list[str] = []

    def add(self, column: Column) -> None:
        if not (self._chunks or self._categories):
            self._name, self._file = column.name, column.file
            if self._is_categorical or (
                column.floats() is None and not self._is_mostly_numbers(*column.distinct())
            ):
                self._categories = CategoryReader(column.name, self._missing, limit=np.inf)
        if self._categories:
            self._categories.add(column)
        else:
            self._chunks.append(chunk := self._numbers.vectors(column))
            check_widths(np.array([chunk.shape[1]]), self._chunks[0].shape[1], column)

    def finish(self, row_numbers: np.ndarray) -> tuple[FeatureColumn, np.ndarray] | None:
        """The column and its values [rows, width], or None if it holds identifiers."""
        if self._categories:
            codes, spellings = self._categories.distinct()
            if self._is_categorical:
                return self._as_categories(self._categories.finish())
            if is_text_identifier(self._name, spellings, len(codes)):
                return None
            if not self._is_mostly_numbers(codes, spellings):
                return self._as_categories(self._categories.finish())
            first_rows = row_numbers[np.unique(codes, return_index=True)[1]]
            distinct = Column(spellings, self._name, self._file, first_rows)
            self._chunks = [self._numbers.vectors(distinct)[codes]]
        values = np.concatenate(self._chunks)
        self._chunks.clear()
        if values.shape[1] == 1 and is_identifier(self._name, values[:, 0].astype(np.float64)):
            return None
        return FeatureColumn(self._name, values.shape[1]), values

    def _as_categories(self, column: Categories) -> tuple[FeatureColumn, np.ndarray]:
        filled = int((column.codes != MISSING).sum())
        if not self._is_categorical and len(column.names) > max(filled / 2, _FEW_CATEGORIES):
            raise FairpipeError(
                f"column {self._name!r} has {len(column.names):,} different values in {filled:,} "
                f"rows, such as {quoted(column.names[:3])}: names, dates, texts or numbers with "
                "units. Name it with --exclude or --text, or write plain numbers."
            )
        self.notes += column.notes
        values = np.where(column.codes == MISSING, np.nan, column.codes)[:, None]
        return FeatureColumn(self._name, 1, tuple(column.names)), values

    def _is_mostly_numbers(self, codes: np.ndarray, spellings: Sequence[str]) -> bool:
        """Whether most cells look numeric, ignoring missing values and NA-like words."""
        votes = 0
        for text, rows in zip(map(str.strip, spellings), np.bincount(codes), strict=True):
            if text and text not in self._missing and not na_like_values([text]):
                votes += rows if _NUMBER_OR_LIST.fullmatch(text) else -rows
        return votes > 0
