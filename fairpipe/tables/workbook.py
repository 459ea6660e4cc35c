"""Excel workbooks (.xlsx)."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any
from zipfile import BadZipFile

import numpy as np
from python_calamine import CalamineError

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Batch, Column, rows_per_batch, text_of
from fairpipe.tables.files import InputFile
from fairpipe.tables.headers import ROWS_SEARCHED, find_header, listed
from fairpipe.tables.sheets import read_sheets
from fairpipe.tables.source import Source

_DAMAGE = (BadZipFile, CalamineError, LookupError, OSError, RuntimeError, SyntaxError, ValueError)


class WorkbookSource(Source):
    def __init__(self, file: InputFile, wanted: Sequence[str]) -> None:
        super().__init__(file.path)
        self.file = file
        try:
            sheets = read_sheets(file)
        except FairpipeError:
            raise
        except (*_DAMAGE, EOFError, zlib.error) as error:
            raise FairpipeError(
                f"{self.path} is not a whole .xlsx workbook ({error}). Save it again as .xlsx "
                "or CSV."
            ) from None
        headers = {}
        for sheet in sheets:
            rows = [list(map(text_of, row)) for _, row in islice(sheet.rows(), ROWS_SEARCHED)]
            if found := find_header(rows, wanted):
                headers[sheet] = found
        if not headers:
            raise self.empty()
        self._sheet, found = max(headers.items(), key=lambda item: item[1].merit[0])
        self.header, self._above = found.header, found.row
        if others := [sheet.name for sheet in headers if sheet is not self._sheet]:
            self.notes.append(f"was read from sheet {self._sheet.name!r}, leaving {listed(others)}")
        if self._sheet.uncomputed:
            self.notes.append(
                f"has {self._sheet.uncomputed:,} formula(s) with no saved value, which were read "
                "as empty. Open it in a spreadsheet and save it to compute them"
            )

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        rows = self._data_rows()
        while chunk := list(islice(rows, rows_per_batch(len(self.header.names)))):
            columns = {at: Column([row[at] for _, row in chunk]) for at in positions}
            yield Batch(np.array([number for number, _ in chunk]), columns)

    def _data_rows(self) -> Iterator[tuple[int, list[Any]]]:
        previous = self._sheet.row_numbers[self._above]
        if previous > 1:
            self.skipped["above the header"] = previous - 1
        merged: dict[int, dict[int, int]] = {}  # by first row, then column: the last row
        for (first, column), (last, _) in self._sheet.grid.merged_cell_ranges or []:
            if previous <= first < last and column in self._sheet.columns:
                merged.setdefault(first + 1, {})[self._sheet.columns.index(column)] = last + 1
        if merged:
            self.notes.append("has merged cells, whose values were given to each of their rows")
        shown: dict[int, tuple[int, Any]] = {}  # by column: a merged cell's last row, and its value
        for number, row in islice(self._sheet.rows(), self._above + 1, None):
            shown |= {at: (last, row[at]) for at, last in merged.get(number, {}).items()}
            for at, (last, value) in shown.items():
                row[at] = value if number <= last else row[at]
            texts = list(map(text_of, row))
            is_blank = not "".join(texts).strip()
            if blanks := number - previous - 1 + is_blank:
                self.skipped["blank"] += blanks
            previous = number
            if self.header.is_repeated_by(texts):
                self.skipped["repeating the header"] += 1
            elif not is_blank:
                yield number, row
