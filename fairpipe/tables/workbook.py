"""Excel workbooks (.xlsx)."""

import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import openpyxl

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Batch, Column, rows_per_batch, text_of
from fairpipe.tables.headers import ROWS_SEARCHED, Header, find_header, listed
from fairpipe.tables.source import Source


class WorkbookSource(Source):
    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        super().__init__(path)
        sheets, widths = {}, {}
        with self._opened() as book:
            for sheet in sorted(book.worksheets, key=lambda one: one.sheet_state != "visible"):
                stated_width = sheet.max_column or 0
                rows = [list(map(text_of, row)) for row in islice(_rows(sheet), ROWS_SEARCHED)]
                if found := find_header(rows, wanted):
                    sheets[sheet.title] = found
                    widths[sheet.title] = max(stated_width, *map(len, rows))
        if not sheets:
            raise self.empty()
        self._sheet, found = max(sheets.items(), key=lambda item: item[1].merit[0])
        unnamed = [""] * (widths[self._sheet] - len(found.header.names))
        self.header, self._above = Header(found.header.names + unnamed), found.row
        if self._above:
            self.skipped["above the header"] = self._above
        if others := [title for title in sheets if title != self._sheet]:
            self.notes.append(f"was read from sheet {self._sheet!r}, leaving {listed(others)}")

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        with self._opened() as book:
            rows = self._data_rows(book[self._sheet])
            while chunk := list(islice(rows, rows_per_batch(len(self.header.names)))):
                columns = {at: Column([row[at] for _, row in chunk]) for at in positions}
                yield Batch(np.array([number for number, _ in chunk]), columns)

    def _data_rows(self, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
        for number, row in islice(enumerate(_rows(sheet), 1), self._above + 1, None):
            row += [None] * (len(self.header.names) - len(row))
            texts = list(map(text_of, row))
            if not "".join(texts).strip():
                self.skipped["blank"] += 1
            elif texts == self.header.names and len(texts) > 1:
                self.skipped["repeating the header"] += 1
            else:
                yield number, row

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with self.path.open("rb") as file:
                with warnings.catch_warnings(action="ignore"):  # about styles, which go unused
                    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                with closing(book):
                    yield book
        except (BadZipFile, KeyError, OSError, SyntaxError, zlib.error) as error:
            raise FairpipeError(
                f"{self.path} is not a whole .xlsx workbook ({error}). Unpack it if it is an "
                "archive; otherwise save it again as .xlsx or CSV."
            ) from None


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs state too few, which would cut the sheet short
    return ([_shown(cell) for cell in row] for row in sheet.iter_rows())


def _shown(cell: Any) -> Any:
    """Excel keeps 007 as the number 7 with the format 000."""
    is_whole = type(cell.value) is int
    if is_whole and len(cell.number_format) > 1 and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value
