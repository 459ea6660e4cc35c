"""CSV and TSV, with any of the usual delimiters.

The standard library's strict parser is slower than Arrow's, but Arrow's lets a quote that is never
closed swallow the rest of the file without a word.
"""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, TextIO

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Batch, Column, TextColumn, rows_per_batch
from fairpipe.tables.files import InputFile
from fairpipe.tables.headers import ROWS_SEARCHED, find_header, listed
from fairpipe.tables.limits import MAX_COLUMNS, MAX_FIELD_CHARACTERS
from fairpipe.tables.options import ReadOptions
from fairpipe.tables.source import TextSource

DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"


class DelimitedSource(TextSource):
    def __init__(
        self, file: InputFile, encoding: ReadOptions, wanted: Sequence[str], every_column: bool
    ) -> None:
        super().__init__(file, encoding)
        self.check_lines()
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
        readings = {
            delimiter: found
            for delimiter in DELIMITERS
            if (found := find_header(self._first_rows(delimiter), wanted))
        }
        if not readings:
            raise self.empty()
        self.delimiter, found = max(readings.items(), key=lambda reading: reading[1].merit)
        self.header, self._above = found.header, found.row
        if self._above:
            self.skipped["above the header"] = self._above
        if len(self.header.names) == 1:
            self.delimiter = _NO_DELIMITER
        # With one column an empty cell is a blank line, and a copy must keep its rows aligned.
        self._keeps_blanks = every_column and len(self.header.names) == 1
        self._dialect: dict[str, Any] = {"delimiter": self.delimiter, "strict": True}
        if self.delimiter == "\t" and self._quotes_are_text():
            self._dialect["quoting"] = csv.QUOTE_NONE
            self.notes.append("does not quote its fields, so quotation marks were read as text")
        elif self.delimiter != "\t" and {name[:1] for name in self.header.names[1:]} == {" "}:
            self._dialect["skipinitialspace"] = True
            self.notes.append("has spaces after its delimiters, which were dropped")

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        width = len(self.header.names)
        with self.opened() as file:
            reader = self._after_header(file, self._dialect)
            next_row = self._above + 2
            while True:
                rows: list[list[str]] = []
                try:
                    rows.extend(islice(reader, rows_per_batch(width)))
                except csv.Error as error:
                    raise self._unparsable(next_row + len(rows), error) from None
                if not rows:
                    return
                numbers = np.arange(next_row, next_row + len(rows))
                next_row += len(rows)
                if not self._all_regular(rows):
                    kept = list(map(self._is_data, rows, numbers.tolist()))
                    rows = [row for row, keep in zip(rows, kept, strict=True) if keep]
                    numbers = numbers[kept]
                if rows:
                    columns: dict[int, Column] = {
                        at: TextColumn([row[at] for row in rows]) for at in positions
                    }
                    yield Batch(numbers, columns)

    def _first_rows(self, delimiter: str) -> list[list[str]]:
        rows: list[list[str]] = []
        # A wrong delimiter may fail to parse; the right one fails again later, with a row number.
        with self.opened() as file, suppress(csv.Error):
            for row in islice(csv.reader(file, delimiter=delimiter), ROWS_SEARCHED):
                if len(row) > MAX_COLUMNS and not rows:
                    raise FairpipeError(
                        f"{self.path} has over {MAX_COLUMNS:,} columns, the limit. Check that "
                        "each row has a line of its own."
                    )
                rows.append(row[:MAX_COLUMNS])
        if rows and any("\0" in cell for cell in rows[0]):
            raise self.undecodable()
        return rows

    def _after_header(self, file: TextIO, dialect: dict[str, Any]) -> Iterator[list[str]]:
        # A title is free text, so it is not held to the strict rules.
        for _ in islice(csv.reader(file, delimiter=dialect["delimiter"]), self._above + 1):
            pass
        return csv.reader(file, **dialect)

    def _quotes_are_text(self) -> bool:
        """Many TSV files quote nothing: each line is a row, and a text may begin with a quote."""
        width, unquoted = len(self.header.names), False
        with self.opened() as file:
            for row in self._after_header(file, {"delimiter": "\t", "quoting": csv.QUOTE_NONE}):
                if len(row) not in (0, width):
                    return False
                unquoted = unquoted or any(map(_is_badly_quoted, row))
        return unquoted

    def _all_regular(self, rows: list[list[str]]) -> bool:
        """The quick check that spares most batches a look at each row."""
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
        names = self.header.names
        if self._keeps_blanks and not "".join(row).strip():
            row[:] = row or [""]
            return True
        if not "".join(row).strip():
            self.skipped["blank"] += 1
            return False
        if self.header.is_repeated_by(row):
            self.skipped["repeating the header"] += 1
            return False
        if len(row) < len(names) and not "".join(names[len(row) :]).strip():
            row += [""] * (len(names) - len(row))  # only the header ends in a delimiter
        if len(row) < len(names) or "".join(row[len(names) :]).strip():
            raise FairpipeError(
                f"{self.path}, row {number:,}: {len(row)} field(s), but the header has "
                f"{len(names)}. The row reads {listed(row, 4)}. Delete it if it is not data; "
                f"otherwise put quotes round each value that holds {self.delimiter!r} or a line "
                "break, and keep the delimiters of empty cells."
            )
        return True

    def _unparsable(self, row: int, error: csv.Error) -> FairpipeError:
        if "field limit" in str(error):
            cause = f"a field has over {MAX_FIELD_CHARACTERS:,} characters, or an unclosed quote"
        else:
            cause = "a quoted field is never closed, or goes on after its closing quote"
        return FairpipeError(
            f"{self.path}, row {row:,}: {cause}. Mend the row; a quotation mark inside a quoted "
            'field is written twice ("").'
        )


def _is_badly_quoted(cell: str) -> bool:
    if not cell.startswith('"'):
        return False
    return len(cell) < 2 or not cell.endswith('"') or '"' in cell[1:-1].replace('""', "")
