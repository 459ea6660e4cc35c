"""Feature columns as they come: numbers, vectors and categories, any of them with gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.categories import MISSING, CategoryReader
from fairpipe.tables.columns import Cells
from fairpipe.tables.headers import listed
from fairpipe.tables.identifiers import is_identifier, is_text_identifier
from fairpipe.tables.numbers import NumberReader, check_width, looks_like_number, not_a_number
from fairpipe.tables.spellings import MissingWords, often_missing

_NARROW = 64  # a wider table is held in float32
_CELLS_SAMPLED = 2000
_FEW_NAMES = 50


@dataclass(frozen=True)
class FeatureColumn:
    name: str
    width: int = 1  # how many numbers a cell holds
    categories: tuple[str, ...] | None = None  # in the order of their codes; None for numbers


def first_places(columns: Sequence[FeatureColumn]) -> list[int]:
    """Where each column starts in the matrix."""
    return [0, *accumulate(column.width for column in columns)][:-1]


def storable(table: np.ndarray, width: int) -> np.ndarray:
    """As float64, or as float32 if the table is wide."""
    if width <= _NARROW:
        return table.astype(np.float64)
    return table.clip(-1e38, 1e38).astype(np.float32) if table.itemsize > 4 else table.astype("f4")


class FeatureReader:
    """Collects one column of a table that has `table_width` of them.

    Unless it `is_categorical`, it holds numbers if most of its first filled cells do.
    """

    def __init__(
        self,
        name: str,
        is_categorical: bool,
        table_width: int,
        numbers: NumberReader,
        missing: MissingWords,
    ) -> None:
        self._name, self._is_categorical, self._table_width = name, is_categorical, table_width
        self._numbers, self._missing = numbers, missing
        self._holds_numbers = False if is_categorical else None
        self._waiting: list[Cells] = []  # until a filled cell shows the kind
        self._words = CategoryReader(name, missing, limit=np.inf)
        self._first_word: FairpipeError | None = None  # raised if most cells prove to be numbers
        self._rows = 0
        self.blocks: list[np.ndarray] = []  # [rows, width]: NaN for a gap, a code for a category
        self.notes: list[str] = []

    def add(self, cells: Cells) -> None:
        self._rows += len(cells.column)
        self._waiting.append(cells)
        if self._holds_numbers is None:
            self._holds_numbers = self._has_mostly_numbers(cells)
        if self._holds_numbers is not None:
            self._read_waiting()

    def finish(self) -> FeatureColumn | None:
        """None if the column holds identifiers."""
        self._read_waiting()
        if self._holds_numbers:
            width = self.blocks[0].shape[1]
            is_id = width == 1 and is_identifier(self._name, np.concatenate(self.blocks)[:, 0])
            return None if is_id else FeatureColumn(self._name, width)
        spellings = self._words.spellings()
        if not self._is_categorical and is_text_identifier(self._name, spellings, self._rows):
            return None
        words = self._words.finish()
        self.notes += words.notes
        self.blocks = [np.where(words.codes == MISSING, np.nan, words.codes)[:, None]]
        if self._first_word:
            sizes = np.bincount(words.codes + 1, minlength=len(words.names) + 1)[1:]
            if 2 * sizes[list(map(looks_like_number, words.names))].sum() > sizes.sum():
                raise self._first_word
            if len(words.names) > max(sizes.sum() / 2, _FEW_NAMES):
                raise FairpipeError(
                    f"column {self._name!r} has {len(words.names):,} different values in "
                    f"{sizes.sum():,} rows, such as {listed(words.names[:3])}: names, dates, texts "
                    "or numbers with units. Name it with --exclude or --text, or write plain "
                    "numbers."
                )
        return FeatureColumn(self._name, 1, tuple(words.names))

    def _has_mostly_numbers(self, cells: Cells) -> bool | None:
        """None if it has only gaps, and words such as NA that may stand for gaps."""
        if cells.column.floats() is not None:
            return True
        texts = list(map(str.strip, cells.column.texts()))
        sample = list(filter(None, texts))[:_CELLS_SAMPLED]
        gaps = {text for text in sample if text in self._missing}.union(often_missing(sample))
        filled = [text for text in sample if text not in gaps]
        if words := [text for text in filled if not looks_like_number(text)]:
            self._first_word = not_a_number(words[0], cells.describe(texts.index(words[0])))
        return 2 * len(words) < len(filled) if filled else None

    def _read_waiting(self) -> None:
        for cells in self._waiting:
            if not self._holds_numbers:
                self._words.add(cells.column)
                continue
            block = self._numbers.vectors(cells)
            check_width(width := block.shape[1], (self.blocks or [block])[0].shape[1], cells)
            may_be_ids = width == 1 and (abs(block) > 2**24).any()  # float32 would merge them
            self.blocks.append(storable(block, 1 if may_be_ids else max(width, self._table_width)))
        self._waiting.clear()


def feature_matrix(
    columns: Sequence[FeatureColumn], readers: Sequence[FeatureReader], rows: int
) -> np.ndarray:
    width = sum(column.width for column in columns)
    matrix = np.empty((rows, width), storable(np.zeros(0), width).dtype)
    for column, reader, start in zip(columns, readers, first_places(columns), strict=True):
        end = rows
        while reader.blocks:  # each is freed as it is copied
            block = storable(reader.blocks.pop(), width)
            matrix[end - len(block) : end, start : start + column.width] = block
            end -= len(block)
    return matrix
