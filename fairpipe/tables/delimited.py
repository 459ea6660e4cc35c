"""CSV and TSV, with any of the usual delimiters.

The standard library's parser is slower than Arrow's, but Arrow's lets a quote that is never closed
swallow the rest of the file without an error.
"""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress, islice
from typing import Any, TextIO

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Batch, TextColumn, rows_per_batch
from fairpipe.tables.files import InputFile
from fairpipe.tables.headers import ROWS_SEARCHED, find_header, listed
from fairpipe.tables.limits import MAX_FIELD_CHARACTERS
from fairpipe.tables.options import ReadOptions
from fairpipe.tables.source import TextSource

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # a single column keeps its commas


class DelimitedSource(TextSource):
    def __init__(
        self, file: InputFile, options: ReadOptions, wanted: Sequence[str], every_column: bool
    ) -> None:
        super().__init__(file, options)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
        headers = {
            delimiter: found
            for delimiter in _DELIMITERS
            if (found := find_header(self._first_rows(delimiter), wanted))
        }
        if not headers:
            raise self.empty()
        delimiter, found = max(headers.items(), key=lambda item: item[1].score)
        self.header, self._rows_above = found.header, found.row
        if found.row:
            self.skipped["above the header"] = found.row
        self.delimiter = delimiter if len(self.header.names) > 1 else _NO_DELIMITER
        # With one column an empty cell is a blank line, and a copy must keep its rows aligned.
        self._keeps_blanks = every_column and len(self.header.names) == 1
        self._dialect: dict[str, Any] = {"strict": True}
        if self.delimiter == "\t" and self._quotes_are_text():
            self._dialect["quoting"] = csv.QUOTE_NONE
            self.notes.append("does not quote its fields, so quotation marks were read as text")
        elif self.delimiter != "\t" and {name[:1] for name in self.header.names[1:]} == {" "}:
            self._dialect["skipinitialspace"] = True
            self.notes.append("has spaces after its delimiters, which were dropped")

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        with self.opened() as file:
            reader, first = self._below_header(file, **self._dialect), self._rows_above + 2
            while rows := self._next_rows(reader, first):
                numbers = np.arange(first, first := first + len(rows))
                if not self._are_regular(rows):
                    kept = list(map(self._is_data, rows, numbers.tolist()))
                    rows, numbers = list(compress(rows, kept)), numbers[kept]
                if rows:
                    yield Batch(
                        numbers, {at: TextColumn([row[at] for row in rows]) for at in positions}
                    )
                rows.clear()  # freed before the next are parsed, which saves a fifth of the time

    def _first_rows(self, delimiter: str) -> list[list[str]]:
        rows: list[list[str]] = []
        # A wrong delimiter may fail to parse. The right one fails again later, with a row number.
        with self.opened() as file, suppress(csv.Error):
            rows.extend(islice(csv.reader(file, delimiter=delimiter), ROWS_SEARCHED))
        if rows and "\0" in "".join(rows[0]):
            raise self.undecodable()
        return rows

    def _below_header(self, file: TextIO, **dialect: Any) -> Iterator[list[str]]:
        # A title is free text, so it is not held to the strict rules.
        list(islice(csv.reader(file, delimiter=self.delimiter), self._rows_above + 1))
        return csv.reader(file, delimiter=self.delimiter, **dialect)

    def _next_rows(self, reader: Iterator[list[str]], first: int) -> list[list[str]]:
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, rows_per_batch(len(self.header.names))))
        except csv.Error as error:
            raise FairpipeError(
                f"{self.path}, row {first + len(rows):,}: a quoted field is never closed, or goes "
                f"on after its closing quote ({error}). Mend the row; a quotation mark inside a "
                'quoted field is written twice ("").'
            ) from None
        return rows

    def _quotes_are_text(self) -> bool:
        """Many TSV files quote nothing: each line is a row, and a text may begin with a quote."""
        is_unquoted = False
        with self.opened() as file, suppress(csv.Error):
            for row in self._below_header(file, quoting=csv.QUOTE_NONE):
                if len(row) not in (0, len(self.header.names)):
                    return False
                is_unquoted = is_unquoted or any(map(_is_badly_quoted, row))
        return is_unquoted

    def _are_regular(self, rows: list[list[str]]) -> bool:
        """A quick check of a whole batch, which spares most of them a look at each row."""
        lines = list(map("".join, rows))
        text, header = (
            "".join(cells).replace(" ", "").lower() for cells in (lines, self.header.names)
        )
        return (
            set(map(len, rows)) == {len(self.header.names)}
            and all(map(str.strip, lines))
            and header not in text
            and "\N{BYTE ORDER MARK}" not in text
        )

    def _is_data(self, row: list[str], number: int) -> bool:
        """Also pads a row that lacks only unnamed columns, as under a header that ends in `,`."""
        names = self.header.names
        if self._keeps_blanks and not row:
            row.append("")
        if not self._keeps_blanks and self.skips(row):
            return False
        if "".join(names[len(row) :] + row[len(names) :]).strip():
            raise FairpipeError(
                f"{self.path}, row {number:,}: {len(row)} field(s), but the header has "
                f"{len(names)}. The row reads {listed(row, 4)}. Delete it if it is not data; "
                f"otherwise put quotes round each value that holds {self.delimiter!r} or a line "
                "break, and keep the delimiters of empty cells."
            )
        row += [""] * (len(names) - len(row))
        return True


def _is_badly_quoted(cell: str) -> bool:
    if not cell.startswith('"'):
        return False
    return len(cell) < 2 or not cell.endswith('"') or '"' in cell[1:-1].replace('""', "")
