"""Feature columns as they come: numbers, vectors and categories, any of them with gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.categories import MISSING, Categories, CategoryReader
from fairpipe.tables.columns import Batch, Column
from fairpipe.tables.headers import listed
from fairpipe.tables.identifiers import is_identifier, is_text_identifier
from fairpipe.tables.numbers import NumberReader, looks_like_number
from fairpipe.tables.spellings import MissingWords, missing_advice, often_missing

_NARROW = 64  # a wider table is held in single precision
_VOTERS = 2000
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
    """In the precision of a table of this width."""
    if width <= _NARROW:
        return table.astype(np.float64)
    return table.clip(-1e38, 1e38).astype(np.float32) if table.itemsize > 4 else table.astype("f4")


class FeatureReader:
    """Collects batches into one matrix, with NaN for a gap and a code for a category.

    Unless `is_category` says which it is, a column holds numbers if most of its first cells do.
    """

    def __init__(
        self, numbers: NumberReader, missing: MissingWords, is_category: Mapping[int, bool]
    ) -> None:
        self._numbers, self._missing, self._declared = numbers, missing, is_category
        self._is_category = dict(is_category)
        self._blocks: dict[int, list[np.ndarray]] = {position: [] for position in numbers.columns}
        self._words = {
            at: CategoryReader(name, missing, np.inf) for at, name in numbers.columns.items()
        }
        self.left_out: list[str] = []
        self._row_numbers: list[np.ndarray] = []
        self.notes: list[str] = []

    def add(self, batch: Batch) -> None:
        self._row_numbers.append(batch.row_numbers)
        for position, blocks in self._blocks.items():
            column = batch.columns[position]
            if position not in self._is_category and (votes := self._votes(column)):
                self._is_category[position] = 2 * sum(votes) <= len(votes)
            if self._is_category.get(position) is False:
                block = self._numbers.read_feature(batch, position)
                is_large = block.shape[1] == 1 and (abs(block) > 2**24).any()  # it may be an id
                width = max(block.shape[1], len(self._blocks))
                blocks.append(block if is_large else storable(block, width))
            else:
                self._words[position].add(column)

    def finish(self) -> tuple[np.ndarray, list[FeatureColumn]]:
        rows, parts, columns = sum(map(len, self._row_numbers)), [], []
        for position, name in self._numbers.columns.items():
            if position not in self._declared and self._is_identifier(position, name, rows):
                self.left_out.append(name)
                self.notes.append(f"column {name!r} holds identifiers, so it is not a feature")
            elif blocks := self._blocks[position]:
                parts.append(blocks)
                columns.append(FeatureColumn(name, blocks[0].shape[1]))
                self._check_gaps_before(position, rows - sum(map(len, blocks)))
            else:
                words = self._words[position].finish()
                if position not in self._declared:
                    self._check_guess(words)
                self.notes += words.notes
                parts.append([np.where(words.codes == MISSING, np.nan, words.codes)[:, None]])
                columns.append(FeatureColumn(name, 1, tuple(words.names)))
        width = sum(column.width for column in columns)
        table = np.full((rows, width), np.nan, storable(np.zeros(0), width).dtype)
        for blocks, start in zip(parts, first_places(columns), strict=True):
            end = rows  # from the last row up: a column's first batches may have been empty
            while blocks:
                block = storable(blocks.pop(), width)
                table[end - len(block) : end, start : start + block.shape[1]] = block
                end -= len(block)
        return table, columns

    def _is_identifier(self, position: int, name: str, rows: int) -> bool:
        if blocks := self._blocks[position]:
            return blocks[0].shape[1] == 1 and is_identifier(name, np.concatenate(blocks)[:, 0])
        return is_text_identifier(name, self._words[position].spellings(), rows)

    def _votes(self, column: Column) -> list[bool]:
        """Whether each of its first telling cells is a number."""
        if column.floats() is not None:
            return [True]
        texts = [text for text in map(str.strip, column.texts()) if text][:_VOTERS]
        silent = {text for text in texts if text in self._missing} | set(often_missing(texts))
        return [looks_like_number(text) for text in texts if text not in silent]

    def _check_gaps_before(self, position: int, rows: int) -> None:
        """Before a column's first number, only gaps may have come."""
        if rows and (words := self._words[position].finish()).names:
            self._refuse_word(words, words.codes != MISSING)

    def _check_guess(self, words: Categories) -> None:
        is_number = np.array([*map(looks_like_number, words.names), False])[words.codes]
        filled = words.codes != MISSING
        if 2 * is_number.sum() > filled.sum():
            self._refuse_word(words, filled & ~is_number)
        if len(words.names) > max(filled.sum() / 2, _FEW_NAMES):
            raise FairpipeError(
                f"column {words.column!r} has {len(words.names):,} different values in "
                f"{filled.sum():,} rows, such as {listed(words.names[:3])}: ids, dates, texts or "
                "numbers with units. Name it with --exclude or --text, or write plain numbers."
            )

    def _refuse_word(self, words: Categories, suspects: np.ndarray) -> None:
        row = int(suspects.argmax())
        word = words.names[words.codes[row]]
        raise FairpipeError(
            f"row {np.concatenate(self._row_numbers)[row]:,}, column {words.column!r}: "
            f"{listed([word])} is not a number, and most of the column is. If it means no value, "
            f"add {missing_advice([word])}; if the numbers are names, add --categorical."
        )
