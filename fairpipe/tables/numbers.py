"""Columns of numbers, and of whole vectors such as embeddings."""

import re

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Column, as_float64
from fairpipe.tables.spellings import NO_WORDS, MissingWords, missing_advice

_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_BOOLEANS = {"true": "1", "false": "0"}


class NumberReader:
    """Parses all the numeric columns of one table, which must share one decimal mark."""

    def __init__(self, delimiter: str = ",", missing: MissingWords = NO_WORDS) -> None:
        self._missing = missing
        # Marks known to be decimal. In a semicolon-delimited file, 1.234 often means 1234.
        self._decimal_marks = {"," if delimiter == ";" else "."}
        self._first_seen: dict[str, str] = {}  # the first cell with each mark, for messages

    def vectors(self, column: Column) -> np.ndarray:
        """Parse the column as [rows, width], with NaN for missing values."""
        numbers = column.floats()
        if numbers is None:
            numbers = self._parse(column)
        for sentinel in self._missing.numbers:
            numbers = np.where(numbers == sentinel, np.nan, numbers)
        numbers = numbers.reshape(len(column), -1)
        column.refuse(np.isinf(numbers).any(axis=1), "is infinite. Mend it, or leave it empty.")
        return numbers

    def scalars(self, column: Column) -> np.ndarray:
        """Parse a column of single numbers as float64 [rows]."""
        numbers = self.vectors(column)
        if numbers.shape[1] != 1:
            raise FairpipeError(f"{column.describe(0)} is a list. Give one number.")
        return as_float64(numbers[:, 0])

    def finish(self) -> list[str]:
        """Raise if the table's decimal marks are mixed or ambiguous. Otherwise return any notes."""
        if len(seen := self._first_seen) > 1:
            raise FairpipeError(
                f"{seen[',']} has a comma, but {seen['.']} has a point. Use one decimal mark "
                "throughout, and no thousands separators."
            )
        for mark in seen.keys() - self._decimal_marks:
            raise FairpipeError(
                f"{seen[mark]} may have a decimal {'comma' if mark == ',' else 'point'} or a "
                "thousands separator. Save the table with commas between the columns, a decimal "
                "point and no separators."
            )
        return ["commas in numbers were read as decimal marks"] if "," in seen else []

    def _parse(self, column: Column) -> np.ndarray:
        texts = column.texts()
        if "" in texts or self._missing.keys:
            texts = [text if text and text not in self._missing.words else "nan" for text in texts]
        try:
            numbers = np.fromiter(map(float, texts), np.float64, len(texts))
        except ValueError:
            rows = [self._parse_cell(text.strip(), column, row) for row, text in enumerate(texts)]
            check_widths(np.array(list(map(len, rows))), len(rows[0]), column)
            return np.array(rows)
        is_settled = "." in self._decimal_marks and "." in self._first_seen
        if not is_settled and "." in "".join(texts) and column.has_text():
            for row, text in enumerate(texts):
                self._note_mark(".", text.strip(), column, row)
        return numbers

    def _parse_cell(self, text: str, column: Column, row: int) -> list[float]:
        text = text.replace("\N{MINUS SIGN}", "-")
        if not text or text in self._missing:
            return [np.nan]
        if text.startswith("[") and text.endswith("]"):
            parts = text[1:-1].replace(",", " ").split()
        else:
            mark = "," if _DECIMAL_COMMA.fullmatch(text) else "."
            self._note_mark(mark, text, column, row)
            parts = [text.replace(mark, ".")]
        try:
            return [float(_BOOLEANS.get(part.lower(), part)) for part in parts]
        except ValueError:
            raise FairpipeError(
                f"{column.describe(row)} is not a number. Write plain numbers, with no units or "
                f"thousands separators. If it means no value, add {missing_advice([text[:40]])}; "
                "if a feature's numbers are names, add --categorical."
            ) from None

    def _note_mark(self, mark: str, text: str, column: Column, row: int) -> None:
        if mark in text:
            if not _MAYBE_THOUSANDS.fullmatch(text):
                self._decimal_marks.add(mark)
            if mark not in self._first_seen:
                self._first_seen[mark] = column.describe(row)


def check_widths(widths: np.ndarray, expected: int, column: Column) -> None:
    """Raise unless every row holds `expected` numbers. `widths` has each row's count."""
    if (is_wrong := (widths != expected) | (widths == 0)).any():
        problem = f"holds {widths[is_wrong][0]} number(s), but every row needs {max(expected, 1)}."
        column.refuse(is_wrong, problem)
