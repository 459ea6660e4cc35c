"""Columns of numbers, and of whole vectors such as embeddings."""

import re
from collections.abc import Sequence

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Batch, Column
from fairpipe.tables.headers import listed
from fairpipe.tables.spellings import NO_WORDS, MissingWords, missing_advice

_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_BOOLEANS = {"true": 1.0, "false": 0.0}
_INFINITE = "is infinite. Give a finite number, or leave the cell empty."
_NUMBER_LIKE = re.compile(
    r"[-+−]?[\d.,]*\d[.,]?(e[-+]?\d+)?|[-+]?inf|true|false|\[[-+\d .].*", re.I
)


def looks_like_number(text: str) -> bool:
    """Or like a list of them. It may still be refused when it is read."""
    return bool(_NUMBER_LIKE.match(text) if text[:1] == "[" else _NUMBER_LIKE.fullmatch(text))


class NumberReader:
    """Turns batches into numbers. A file has one decimal mark, which its values reveal."""

    def __init__(
        self, file: str, columns: dict[int, str], delimiter: str, missing: MissingWords = NO_WORDS
    ) -> None:
        self._file, self.columns, self._missing = file, columns, missing
        self._names = dict(columns)  # the features', and those of `read_column`
        self._commas_are_decimal = delimiter == ";"
        self._points_are_decimal = delimiter != ";"  # with semicolons, 1.234 is often a thousand
        self._first: dict[str, str] = {}  # where each decimal mark was first seen
        self._widths: dict[int, int] = {}

    def read_feature(self, batch: Batch, position: int, name: str = "") -> np.ndarray:
        """[rows, width], with NaN for what is missing."""
        self._names.setdefault(position, name)
        numbers = self._numbers(batch, position).reshape(len(batch), -1)
        self._check_width(numbers.shape[1], batch, 0, position)
        self.refuse(np.isinf(numbers).any(axis=1), batch, position, _INFINITE)
        return numbers

    def refuse(self, faulty: np.ndarray, batch: Batch, position: int, fault: str) -> None:
        """By its first faulty row, if the column has one."""
        if faulty.any():
            raise FairpipeError(f"{self._place(batch, int(faulty.argmax()), position)} {fault}")

    def read_column(self, batch: Batch, position: int, name: str) -> np.ndarray:
        """[rows] of a column that is no feature, in float64, with NaN for what is missing."""
        self._names[position] = name
        numbers = self._numbers(batch, position).reshape(len(batch), -1)
        if numbers.shape[1] != 1:
            raise FairpipeError(f"{self._place(batch, 0, position)} is a list. Give one number.")
        self.refuse(np.isinf(numbers[:, 0]), batch, position, _INFINITE)
        return _as_typed(numbers[:, 0])

    def finish(self) -> list[str]:
        """Refuse what only the whole file shows to be ambiguous; return notes."""
        if "," not in self._first:
            if "." in self._first and not self._points_are_decimal:
                raise FairpipeError(
                    f"{self._first['.']} may have a decimal point or a thousands separator. Save "
                    "the numbers with no separators, or with commas between the columns."
                )
            return []
        if "." in self._first:
            raise FairpipeError(
                f"{self._first[',']} has a comma, but {self._first['.']} has a point. Use one "
                "decimal mark throughout, and no thousands separators."
            )
        if not self._commas_are_decimal:
            raise FairpipeError(
                f"{self._first[',']} may have a decimal comma or a thousands separator. Save "
                "the numbers with a decimal point and no separators."
            )
        return [f"{self._file}: commas in numbers were read as decimal marks"]

    def _numbers(self, batch: Batch, position: int) -> np.ndarray:
        column = batch.columns[position]
        numbers = column.floats()
        if numbers is None:
            numbers = self._parsed(column, batch, position)
        for sentinel in self._missing.numbers:
            numbers = np.where(numbers == sentinel, np.nan, numbers)
        return numbers

    def _parsed(self, column: Column, batch: Batch, position: int) -> np.ndarray:
        texts = column.texts()
        if "" in texts or self._missing.keys:
            texts = [text if text and text not in self._missing.words else "nan" for text in texts]
        try:
            numbers = np.fromiter(map(float, texts), np.float64, len(texts))
        except ValueError:
            return self._parsed_one_by_one(texts, batch, position)
        is_settled = self._points_are_decimal and "." in self._first
        if not is_settled and "." in "".join(texts) and column.has_text():
            for row, text in enumerate(texts):
                self._note_point(text, batch, row, position)
        return numbers

    def _parsed_one_by_one(self, texts: Sequence[str], batch: Batch, position: int) -> np.ndarray:
        rows = []
        for row, cell in enumerate(texts):
            text = cell.strip().replace("\N{MINUS SIGN}", "-")
            if text in self._missing:
                parts = ["nan"]
            elif text.startswith("[") and text.endswith("]"):
                parts = text[1:-1].replace(",", " ").split()
            elif _DECIMAL_COMMA.fullmatch(text):
                parts = [text.replace(",", ".")]
                self._commas_are_decimal |= not _MAYBE_THOUSANDS.fullmatch(text)
                if "," not in self._first:
                    self._first[","] = self._place(batch, row, position)
            else:
                parts = [text or "nan"]
                self._note_point(text, batch, row, position)
            try:
                rows.append([float(_BOOLEANS.get(part.lower(), part)) for part in parts])
            except ValueError:
                may_be_missing = self._file and len(text) < 40
                hint = f"; if it means no value, add {missing_advice([text])}"
                hint += "; if the numbers are names, add --categorical" * (position in self.columns)
                hint = hint if may_be_missing else ""
                raise FairpipeError(
                    f"{self._place(batch, row, position)} is not a number. Write plain numbers, "
                    f"with no units or thousands separators{hint}."
                ) from None
            self._check_width(len(parts), batch, row, position)
        return np.array(rows)

    def _note_point(self, text: str, batch: Batch, row: int, position: int) -> None:
        if "." in text:
            self._points_are_decimal |= not _MAYBE_THOUSANDS.fullmatch(text.strip())
            if "." not in self._first:
                self._first["."] = self._place(batch, row, position)

    def _check_width(self, width: int, batch: Batch, row: int, position: int) -> None:
        expected = self._widths.setdefault(position, width)
        if width != expected or not width:
            raise FairpipeError(
                f"{self._place(batch, row, position)} holds {width} number(s). Every row needs "
                f"as many as the first, which has {expected}, and at least one."
            )

    def _place(self, batch: Batch, row: int, position: int) -> str:
        cell = batch.columns[position].texts()[row : row + 1]
        where = f"row {batch.row_numbers[row]:,}, column {self._names[position]!r}"
        return f"{self._file}, {where}: {listed(cell)}".removeprefix(", ")


def _as_typed(numbers: np.ndarray) -> np.ndarray:
    """In float64. A float32 score of 0.7 would otherwise fall short of a threshold of 0.7."""
    if numbers.dtype == np.float32:
        import pyarrow as pa

        return pa.array(numbers).cast(pa.large_string()).cast(pa.float64()).to_numpy()
    return (numbers.astype(str) if numbers.dtype == np.float16 else numbers).astype(np.float64)
