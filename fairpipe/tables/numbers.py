"""Columns of numbers, and of whole vectors such as embeddings."""

import re
from collections.abc import Sequence

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Cells
from fairpipe.tables.spellings import NO_WORDS, MissingWords, missing_advice

_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_BOOLEANS = {"true": 1.0, "false": 0.0}
_NUMBER_LIKE = re.compile(
    r"[-+−]?[\d.,]*\d[.,]?(e[-+]?\d+)?|[-+]?inf|true|false|\[[-+\d .].*", re.I | re.DOTALL
)


def looks_like_number(text: str) -> bool:
    """Or like a list of them. It may still be refused when it is read."""
    return bool(_NUMBER_LIKE.fullmatch(text))


class NumberReader:
    """Reads all the numbers of one table, which has one decimal mark."""

    def __init__(self, delimiter: str = ",", missing: MissingWords = NO_WORDS) -> None:
        self._missing = missing
        # Marks that cannot be thousands separators. Between semicolons, 1.234 often is a thousand.
        self._decimal_marks = {"," if delimiter == ";" else "."}
        self._first_seen: dict[str, str] = {}  # a cell with each mark

    def vectors(self, cells: Cells) -> np.ndarray:
        """[rows, width], with NaN for what is missing."""
        numbers = cells.column.floats()
        numbers = self._parsed(cells) if numbers is None else numbers
        for sentinel in self._missing.numbers:
            numbers = np.where(numbers == sentinel, np.nan, numbers)
        numbers = numbers.reshape(len(cells.column), -1)
        if np.isinf(numbers).any():
            fault = "is infinite. Give a finite number, or leave the cell empty."
            cells.refuse(np.isinf(numbers).any(axis=1), fault)
        return numbers

    def scalars(self, cells: Cells) -> np.ndarray:
        """[rows] in float64. A float32 0.7 becomes 0.7, or it would miss a threshold of 0.7."""
        numbers = self.vectors(cells)
        if numbers.shape[1] != 1:
            raise FairpipeError(f"{cells.describe(0)} is a list. Give one number.")
        if numbers.dtype == np.float32 and len(numbers) > 1000:
            import pyarrow as pa  # several times as fast as NumPy at spelling numbers

            return pa.array(numbers[:, 0]).cast(pa.large_string()).cast(pa.float64()).to_numpy()
        is_narrow = numbers.dtype in (np.float16, np.float32)
        return (numbers.astype(str) if is_narrow else numbers)[:, 0].astype(np.float64)

    def finish(self) -> list[str]:
        """Refuse what only the whole table shows to be ambiguous, and return notes."""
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

    def _parsed(self, cells: Cells) -> np.ndarray:
        texts = cells.column.texts()
        if "" in texts or self._missing.keys:
            texts = [text if text and text not in self._missing.words else "nan" for text in texts]
        try:
            numbers = np.fromiter(map(float, texts), np.float64, len(texts))
        except ValueError:
            return self._parsed_one_by_one(texts, cells)
        is_settled = "." in self._decimal_marks and "." in self._first_seen
        if not is_settled and "." in "".join(texts) and cells.column.has_text():
            for row, text in enumerate(texts):
                self._note_mark(".", text.strip(), cells, row)
        return numbers

    def _parsed_one_by_one(self, texts: Sequence[str], cells: Cells) -> np.ndarray:
        rows: list[list[float]] = []
        for row, cell in enumerate(texts):
            text = cell.strip().replace("\N{MINUS SIGN}", "-")
            if not text or text in self._missing:
                parts = ["nan"]
            elif text.startswith("[") and text.endswith("]"):
                parts = text[1:-1].replace(",", " ").split()
            else:
                mark = "," if _DECIMAL_COMMA.fullmatch(text) else "."
                self._note_mark(mark, text, cells, row)
                parts = [text.replace(mark, ".")]
            try:
                rows.append([float(_BOOLEANS.get(part.lower(), part)) for part in parts])
            except ValueError:
                raise not_a_number(text, cells.describe(row)) from None
            check_width(len(parts), len(rows[0]), cells, row)
        return np.array(rows)

    def _note_mark(self, mark: str, text: str, cells: Cells, row: int) -> None:
        if mark in text:
            if not _MAYBE_THOUSANDS.fullmatch(text):
                self._decimal_marks.add(mark)
            if mark not in self._first_seen:
                self._first_seen[mark] = cells.describe(row)


def not_a_number(text: str, cell: str) -> FairpipeError:
    return FairpipeError(
        f"{cell} is not a number. Write plain numbers, with no units or thousands separators. If "
        f"it means no value, add {missing_advice([text[:40]])}; if a feature's numbers are names, "
        "add --categorical."
    )


def check_width(width: int, expected: int, cells: Cells, row: int = 0) -> None:
    if width != expected or not width:
        raise FairpipeError(
            f"{cells.describe(row)} holds {width} number(s). Every row needs as many as the first, "
            f"which has {expected}, and at least one."
        )
