"""Feature columns as they come: numbers, vectors and categories, any of them with gaps."""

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

_NARROW = 64  # a wider table is held in float32
_FEW_NAMES = 50
_NUMBER_OR_LIST = re.compile(  # it may still be refused when it is read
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


def feature_matrix(*blocks: np.ndarray) -> np.ndarray:
    """Blocks [rows, width] side by side: in float64, or in float32 if that makes a wide table."""
    if sum(block.shape[1] for block in blocks) <= _NARROW:
        return np.concatenate(blocks, axis=1, dtype=np.float64)
    with np.errstate(over="ignore"):
        matrix = np.concatenate(blocks, axis=1, dtype=np.float32)
    return matrix.clip(-1e38, 1e38, out=matrix)


class FeatureReader:
    """Collects one column. Unless it `is_categorical`, it holds numbers if most of its cells do."""

    def __init__(self, is_categorical: bool, numbers: NumberReader, missing: MissingWords) -> None:
        self._is_categorical, self._numbers, self._missing = is_categorical, numbers, missing
        self._blocks: list[np.ndarray] = []  # if the first batch shows that it holds numbers
        self._words: CategoryReader | None = None  # otherwise
        self.notes: list[str] = []

    def add(self, column: Column) -> None:
        if not (self._blocks or self._words):
            self._name, self._file = column.name, column.file
            if self._is_categorical or (
                column.floats() is None and not self._is_mostly_numbers(*column.distinct())
            ):
                self._words = CategoryReader(column.name, self._missing, limit=np.inf)
        if self._words:
            self._words.add(column)
        else:
            self._blocks.append(block := self._numbers.vectors(column))
            check_widths(np.array([block.shape[1]]), self._blocks[0].shape[1], column)

    def finish(self, row_numbers: np.ndarray) -> tuple[FeatureColumn, np.ndarray] | None:
        """The column and its values [rows, width], or None if it holds identifiers."""
        if self._words:
            codes, spellings = self._words.distinct()
            if self._is_categorical:
                return self._as_categories(self._words.finish())
            if is_text_identifier(self._name, spellings, len(codes)):
                return None
            if not self._is_mostly_numbers(codes, spellings):
                return self._as_categories(self._words.finish())
            first_rows = row_numbers[np.unique(codes, return_index=True)[1]]
            distinct = Column(spellings, self._name, self._file, first_rows)
            self._blocks = [self._numbers.vectors(distinct)[codes]]
        values = np.concatenate(self._blocks)
        self._blocks.clear()
        if values.shape[1] == 1 and is_identifier(self._name, values[:, 0].astype(np.float64)):
            return None
        return FeatureColumn(self._name, values.shape[1]), values

    def _as_categories(self, words: Categories) -> tuple[FeatureColumn, np.ndarray]:
        filled = int((words.codes != MISSING).sum())
        if not self._is_categorical and len(words.names) > max(filled / 2, _FEW_NAMES):
            raise FairpipeError(
                f"column {self._name!r} has {len(words.names):,} different values in {filled:,} "
                f"rows, such as {quoted(words.names[:3])}: names, dates, texts or numbers with "
                "units. Name it with --exclude or --text, or write plain numbers."
            )
        self.notes += words.notes
        values = np.where(words.codes == MISSING, np.nan, words.codes)[:, None]
        return FeatureColumn(self._name, 1, tuple(words.names)), values

    def _is_mostly_numbers(self, codes: np.ndarray, spellings: Sequence[str]) -> bool:
        """Gaps do not count, nor do words such as NA that may stand for gaps."""
        votes = 0
        for text, rows in zip(map(str.strip, spellings), np.bincount(codes), strict=True):
            if text and text not in self._missing and not na_like_values([text]):
                votes += rows if _NUMBER_OR_LIST.fullmatch(text) else -rows
        return votes > 0
