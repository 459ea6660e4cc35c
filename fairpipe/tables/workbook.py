"""Excel workbooks (.xlsx)."""

import datetime
import re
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
from openpyxl.utils import range_boundaries

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Batch, Column, rows_per_batch, text_of
from fairpipe.tables.headers import ROWS_SEARCHED, Header, find_header, listed
from fairpipe.tables.source import Source

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# Excel marks a formula whose result is an empty text with t="str".
_UNCOMPUTED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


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
        merged = self._merged_cells(sheet)
        shown: dict[int, tuple[int, Any]] = {}  # by column: a merged cell's last row, and its value
        for number, row in islice(enumerate(_rows(sheet), 1), self._above + 1, None):
            row += [None] * (len(self.header.names) - len(row))
            shown |= {at: (last, row[at]) for at, last in merged.get(number, [])}
            for at, (last, value) in shown.items():
                if number <= last:
                    row[at] = value
            texts = list(map(text_of, row))
            if not "".join(texts).strip():
                self.skipped["blank"] += 1
            elif self.header.is_repeated_by(texts):
                self.skipped["repeating the header"] += 1
            else:
                yield number, row

    def _merged_cells(self, sheet: Any) -> dict[int, list[tuple[int, int]]]:
        """By first row: the column and last row of each. Also notes formulas that have no value.

        openpyxl shows both as empty cells, unless it holds the whole workbook in memory.
        """
        merged: dict[int, list[tuple[int, int]]] = {}
        uncomputed = 0
        for xml in _xml_pieces(sheet):
            uncomputed += len(_UNCOMPUTED.findall(xml))
            for area in _MERGED.findall(xml):
                column, first, _, last = range_boundaries(area.decode())
                if self._above + 1 < first < last and column <= len(self.header.names):
                    merged.setdefault(first, []).append((column - 1, last))
        if merged:
            self.notes.append("has merged cells, whose values were given to each of their rows")
        if uncomputed:
            self.notes.append(
                f"has {uncomputed:,} formula(s) with no saved value, which were read as empty. "
                "Open it in a spreadsheet and save it to compute them"
            )
        return merged

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with self.path.open("rb") as file:
                try:
                    with warnings.catch_warnings(action="ignore"):  # about styles, which go unused
                        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                except (AttributeError, IndexError, TypeError, ValueError) as error:
                    raise BadZipFile(error) from None  # how openpyxl fails on an unexpected part
                with closing(book):
                    yield book
        except (BadZipFile, KeyError, OSError, SyntaxError, zlib.error) as error:
            raise FairpipeError(
                f"{self.path} is not a whole .xlsx workbook ({error}). Unpack it if it is an "
                "archive; otherwise save it again as .xlsx or CSV."
            ) from None


def _xml_pieces(sheet: Any) -> Iterator[bytes]:
    """Cut between rows, so that no cell is in two pieces."""
    rest = b""
    with sheet._get_source() as xml:
        while chunk := xml.read(2**20):
            piece, _, rest = (rest + chunk).rpartition(b"row>")
            yield piece
    yield rest


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs state too few, which would cut the sheet short
    return ([_shown(cell) for cell in row] for row in sheet.iter_rows())


def _shown(cell: Any) -> Any:
    """Excel keeps 007 as 7 with the format 000, a day as its midnight, and a CR as _x000D_."""
    if isinstance(cell.value, str):
        return cell.value.replace("_x000D_", "\r")
    is_midnight = isinstance(cell.value, datetime.datetime) and cell.value.time() == datetime.time()
    if is_midnight and "h" not in cell.number_format.lower():
        return cell.value.date()
    is_whole = type(cell.value) is int
    if is_whole and len(cell.number_format) > 1 and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value
