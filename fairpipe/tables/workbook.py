"""Excel workbooks (.xlsx), read by calamine, which is over ten times as fast as openpyxl."""

import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import openpyxl
from openpyxl.utils import column_index_from_string
from python_calamine import CalamineError, SheetVisibleEnum, load_workbook

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Column, RowBatch, text_of
from fairpipe.tables.files import InputFile
from fairpipe.tables.headers import ROWS_SEARCHED, find_header
from fairpipe.tables.source import Source
from fairpipe.tables.strings import quoted

MAX_SHEET_CELLS = 50_000_000  # calamine allocates every cell up to the last row and column used
_BAD_FILE = (BadZipFile, CalamineError, EOFError, LookupError, OSError, RuntimeError, zlib.error)
_FILLED_CELL = re.compile(r'c r="([A-Z]{1,3})(\d+)"[^>/]*>')
_ERROR_OR_ZEROS = re.compile(r' t="e"|formatCode="00+"')
_UNCOMPUTED = re.compile(r"</f>(?:<v ?/>|<v></v>)?</c>")


class WorkbookSource(Source):
    def __init__(self, file: InputFile, wanted: Sequence[str]) -> None:
        super().__init__(file.path)
        try:
            has_errors_or_zeros = self._inspect(file)
            with file.local.open("rb") as stream, load_workbook(stream) as book:
                tabs = book.sheets_metadata
                tabs.sort(key=lambda tab: tab.visible != SheetVisibleEnum.Visible)
                sheets = [book.get_sheet_by_name(tab.name) for tab in tabs]
        except _BAD_FILE as error:
            raise FairpipeError(f"{self.path} is not a whole .xlsx workbook ({error}).") from None
        headers = {}
        for sheet in (sheet for sheet in sheets if sheet.start):
            rows = [list(map(text_of, row)) for row in islice(_rows(sheet), ROWS_SEARCHED)]
            if (header := find_header(rows, wanted)).names:
                headers[sheet] = header
        if not headers:
            raise self.empty()
        self._sheet, self.header = max(headers.items(), key=lambda item: item[1].score(wanted)[0])
        self._displayed = _errors_and_codes(file, self._sheet.name) if has_errors_or_zeros else {}
        self.skipped["above the header"] = self.header.rows_above
        if others := [sheet.name for sheet in headers if sheet is not self._sheet]:
            self.notes.append(f"was read from sheet {self._sheet.name!r}, leaving {quoted(others)}")

    def batches(self, positions: Sequence[int]) -> Iterator[RowBatch]:
        rows = self._data_rows()
        while chunk := list(islice(rows, self.rows_per_batch)):
            columns = {at: Column([row[at] for _, row in chunk]) for at in positions}
            yield RowBatch(np.array([number for number, _ in chunk]), columns)

    def _data_rows(self) -> Iterator[tuple[int, list[Any]]]:
        merged = {  # merged cells, which take the value of the cell above
            (index, at)
            for (top, at), (bottom, _) in self._sheet.merged_cell_ranges or []
            for index in range(top + 1, bottom + 1)
            if top > self.header.rows_above
        }
        if merged:
            self.notes.append("has merged cells, whose values were given to each of their rows")
        above: list[Any] = []
        for index, row in islice(enumerate(_rows(self._sheet)), self.header.rows_above + 1, None):
            if merged or self._displayed:
                row = [
                    above[at] if (index, at) in merged else self._displayed.get((index, at), cell)
                    for at, cell in enumerate(row)
                ]
            above = row
            if not self.skips([] if row.count(None) == len(row) else list(map(text_of, row))):
                yield index + 1, row

    def _inspect(self, file: InputFile) -> bool:
        """Refuse a workbook too large for memory. Return whether to call `_errors_and_codes`."""
        with ZipFile(file.local) as book:
            file.check_unpacked_size(sum(part.file_size for part in book.infolist()))
            names = [name for name in book.namelist() if re.search(r"sheet\w*\.xml$|styles", name)]
            parts = [book.read(name).decode("latin-1") for name in names]
        for xml in parts:
            cells = _FILLED_CELL.findall(xml) or [("A", 1)]
            last = max({letters for letters, _ in cells}, key=column_index_from_string)
            if int(cells[-1][1]) * column_index_from_string(last) > MAX_SHEET_CELLS:
                raise FairpipeError(
                    f"{self.path} has values as far as column {last} and row "
                    f"{int(cells[-1][1]):,}. Delete any stray cell, or save the table as CSV."
                )
            if "</f>" in xml and _UNCOMPUTED.search(re.sub(r't="str".*?</c>', "", xml)):
                self.notes.append("has formulas with no saved value, which were read as empty")
        return any(map(_ERROR_OR_ZEROS.search, parts))


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """Yield the sheet's rows, padded on the left so that they start at column A."""
    for row in sheet.iter_rows():
        is_empty = row.count("") == len(row)  # a stray cell may lie a million rows down
        yield [None] * sheet.start[1] + ([None] * len(row) if is_empty else list(map(_typed, row)))


def _typed(cell: Any) -> Any:
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)  # Excel holds every number as a float
    return None if cell == "" else cell


def _errors_and_codes(file: InputFile, sheet: str) -> dict[tuple[int, int], str]:
    """The displayed text, by (row, column), of errors (#N/A) and zero-padded numbers (007).

    calamine reports neither, so openpyxl reads them.
    """
    displayed = {}
    with file.local.open("rb") as stream:
        rows = openpyxl.load_workbook(stream, read_only=True, data_only=True)[sheet]
        rows.reset_dimensions()  # some programs save wrong dimensions
        for cell in (cell for row in rows for cell in row if cell.value is not None):
            is_code = type(cell.value) is int and re.fullmatch("00+", cell.number_format)
            if is_code or cell.data_type == "e":
                digits = len(cell.number_format) if is_code else 0
                displayed[cell.row - 1, cell.column - 1] = str(cell.value).zfill(digits)
    return displayed
