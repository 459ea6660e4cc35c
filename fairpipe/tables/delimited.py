"""CSV and TSV, with any of the usual delimiters.

Only the standard library's parser is strict enough. After an unclosed quote, Arrow's reads the
rest of the file as one field, and pandas' pads a short row with missing values.
"""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress, islice
from typing import Any, TextIO

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Column, RowBatch
from fairpipe.tables.files import InputFile
from fairpipe.tables.headers import ROWS_SEARCHED, find_header
from fairpipe.tables.options import ReadOptions
from fairpipe.tables.source import TextSource
from fairpipe.tables.strings import quoted

MAX_FIELD_CHARACTERS = 10_000_000
_NO_DELIMITER = "\x1f"  # for one-column files, so that commas do not split their values


class DelimitedSource(TextSource):
    def __init__(
        self, file: InputFile, options: ReadOptions, wanted: Sequence[str], every_column: bool
    ) -> None:
        super().__init__(file, options)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
        headers = {mark: find_header(self._first_rows(mark), wanted) for mark in ",;\t|"}
        delimiter, self.header = max(headers.items(), key=lambda item: item[1].score(wanted))
        if not (names := self.header.names):
            raise self.empty()
        self.skipped["above the header"] = self.header.rows_above
        self.delimiter = delimiter if len(names) > 1 else _NO_DELIMITER
        # With one column, a blank line is an empty cell. Keep it so that output rows match input.
        self._keeps_blanks = every_column and len(names) == 1
        self._dialect: dict[str, Any] = {"strict": True}
        if self.delimiter == "\t" and self._quotes_are_text():
            self._dialect["quoting"] = csv.QUOTE_NONE
            self.notes.append("does not quote its fields, so quotation marks were read as text")
        elif self.delimiter != "\t" and {name[:1] for name in names[1:]} == {" "}:
            self._dialect["skipinitialspace"] = True
            self.notes.append("has spaces after its delimiters, which were dropped")

    def batches(self, positions: Sequence[int]) -> Iterator[RowBatch]:
        with self.opened() as file:
            reader, first = self._below_header(file, **self._dialect), self.header.rows_above + 2
            while rows := self._next_rows(reader, first):
                numbers = first + np.arange(len(rows))
                first += len(rows)
                if not self._are_regular(rows):
                    kept = list(map(self._is_data, rows, numbers.tolist()))
                    rows, numbers = list(compress(rows, kept)), numbers[kept]
                if rows:
                    yield RowBatch(numbers, {at: Column([r[at] for r in rows]) for at in positions})
                rows.clear()  # freeing them before parsing more saves a fifth of the time

    def _first_rows(self, delimiter: str) -> list[list[str]]:
        rows: list[list[str]] = []
        # A wrong delimiter may fail to parse. The right one fails again later, with a row number.
        with self.opened() as file, suppress(csv.Error):
            rows.extend(islice(csv.reader(file, delimiter=delimiter), ROWS_SEARCHED))
            if rows and "\0" in "".join(rows[0]):
                raise UnicodeError
        return rows

    def _below_header(self, file: TextIO, **dialect: Any) -> Iterator[list[str]]:
        # Skip the header and any title rows without strict parsing: a title is free text.
        list(islice(csv.reader(file, delimiter=self.delimiter), self.header.rows_above + 1))
        return csv.reader(file, delimiter=self.delimiter, **dialect)

    def _next_rows(self, reader: Iterator[list[str]], first: int) -> list[list[str]]:
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, self.rows_per_batch))
        except csv.Error as error:
            raise FairpipeError(
                f"{self.path}, row {first + len(rows):,}: a quoted field is never closed, or goes "
                f"on after its closing quote ({error}). Mend the row; a quotation mark inside a "
                'quoted field is written twice ("").'
            ) from None
        return rows

    def _quotes_are_text(self) -> bool:
        """Whether quotation marks are literal text, as in TSV files that never quote a field."""
        is_unquoted = False
        with self.opened() as file, suppress(csv.Error):
            for row in self._below_header(file, quoting=csv.QUOTE_NONE):
                if len(row) not in (0, len(self.header.names)):
                    return False
                is_unquoted = is_unquoted or any(map(_is_badly_quoted, row))
        return is_unquoted

    def _are_regular(self, rows: list[list[str]]) -> bool:
        """A quick test that no row is ragged, blank or a repeated header, to skip row checks."""
        lines, names = list(map("".join, rows)), self.header.names
        text, header = ("".join(cells).replace(" ", "").lower() for cells in (lines, names))
        is_full = set(map(len, rows)) == {len(names)} and all(map(str.strip, lines))
        return is_full and header not in text and "\N{BYTE ORDER MARK}" not in text

    def _is_data(self, row: list[str], number: int) -> bool:
        """Whether to keep the row. Pads it if it lacks only unnamed columns; raises if ragged."""
        names = self.header.names
        if not self._keeps_blanks and self.skips(row):
            return False
        if row and "".join(names[len(row) :] + row[len(names) :]).strip():
            raise FairpipeError(
                f"{self.path}, row {number:,}: {len(row)} field(s), but the header has "
                f"{len(names)}. The row reads {quoted(row, 4)}. Delete it if it is not data; "
                f"otherwise put quotes round each value that holds {self.delimiter!r} or a line "
                "break, and keep the delimiters of empty cells."
            )
        row += [""] * (len(names) - len(row))
        return True


def _is_badly_quoted(cell: str) -> bool:
    if not cell.startswith('"'):
        return False
    return len(cell) < 2 or not cell.endswith('"') or '"' in cell[1:-1].replace('""', "")
