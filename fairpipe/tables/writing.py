"""Writing a table batch by batch, in the format that the file's suffix names."""

import csv
import datetime
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from fairpipe.errors import FairpipeError
from fairpipe.storage import atomic_file
from fairpipe.tables.columns import Column, text_of
from fairpipe.tables.json_files import JSON_SUFFIXES
from fairpipe.tables.strings import quoted

Batches = Iterable[Sequence[Column]]

DELIMITERS = {".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767
_EXACT_IN_EXCEL = 10**15
_NEEDS_ESCAPE = re.compile(r"\r|_(?=x[0-9A-Fa-f]{4}_)")  # XML drops a CR; Excel's escape is _x000D_
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SIGNED_NUMBER = r" *[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?%? *"
_FORMULA = re.compile(rf"(?!{_SIGNED_NUMBER}\Z)([\t\r]|\s*[-+=@＝＋－＠].)", re.DOTALL)


def escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula, but not to -3."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_table(
    path: Path, names: Sequence[str], batches: Batches, escape_formulas: bool = True
) -> int:
    """Write the table. Return how many CSV or TSV cells look like formulas, escaped or not.

    `path` is left untouched unless every batch was written.
    """
    suffix = path.suffix.lower()
    if suffix not in (*DELIMITERS, *JSON_SUFFIXES, ".parquet", ".xlsx") or path.is_dir():
        raise FairpipeError(
            f"cannot write a table to {path}. Name a file that ends in .csv, .tsv, .parquet, "
            ".jsonl or .xlsx."
        )
    if suffix in (*JSON_SUFFIXES, ".parquet") and len(set(names)) < len(names):
        [(name, count)] = Counter(names).most_common(1)
        raise FairpipeError(
            f"{path} cannot hold {count} columns named {name!r}. Rename them, or write a CSV file."
        )
    with atomic_file(path) as scratch:
        try:
            if suffix in DELIMITERS:
                delimiter = DELIMITERS[suffix]
                return _write_delimited(scratch, names, batches, delimiter, escape_formulas)
            if suffix in JSON_SUFFIXES:
                _write_json_lines(scratch, names, batches)
            elif suffix == ".parquet":
                _write_parquet(scratch, names, batches)
            else:
                _write_workbook(scratch, names, batches)
        except UnicodeEncodeError as error:
            raise FairpipeError(
                f"cannot write {path}: {quoted([error.object])} holds half of a Unicode "
                "character. Mend that text, or write JSON Lines."
            ) from None
    return 0


def _rows(batches: Batches) -> Iterator[tuple[Any, ...]]:
    for columns in batches:
        yield from zip(*(column.values() for column in columns), strict=True)


def _write_delimited(
    path: Path, names: Sequence[str], batches: Batches, delimiter: str, escape: bool
) -> int:
    formulas = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        for batch in chain([[Column([name]) for name in names]], batches):
            columns = [column.texts() for column in batch]
            found = sum(1 for _ in filter(_FORMULA.match, chain.from_iterable(columns)))
            if found and escape:
                columns = [list(map(escape_formula, column)) for column in columns]
            writer.writerows(zip(*columns, strict=True))
            formulas += found
    return formulas


def _write_json_lines(path: Path, names: Sequence[str], batches: Batches) -> None:
    # backslashreplace writes a lone surrogate exactly as JSON would escape it.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for row in _rows(batches):
            cells = (None if isinstance(cell, float) and math.isnan(cell) else cell for cell in row)
            record = dict(zip(names, cells, strict=True))
            file.write(json.dumps(record, ensure_ascii=False, default=text_of) + "\n")


def _write_parquet(path: Path, names: Sequence[str], batches: Batches) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def typed(column: Column) -> pa.Array:
        if isinstance(column.cells, list):  # untyped: a later batch could hold another type
            return pa.array(column.texts(), pa.string())
        is_arrow = isinstance(column.cells, pa.Array)
        return column.cells if is_arrow else pa.array(column.cells, from_pandas=True)

    tables = (pa.table(list(map(typed, batch)), names) for batch in batches)
    first = next(tables)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_workbook(path: Path, names: Sequence[str], batches: Batches) -> None:
    import openpyxl
    from openpyxl.cell.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any, number: int) -> Any:
        if value is None or _excel_holds(value):
            return value
        text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text_of(value))
        if len(text.encode("utf-16-le")) > 2 * _CELL_CHARACTERS or _NOT_XML.search(text):
            raise FairpipeError(
                f"row {number:,} has a text that no workbook can hold: over {_CELL_CHARACTERS:,} "
                "characters, or a control character. Write CSV or Parquet."
            )
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"  # or a text that begins with = would become a formula
        return written

    try:
        for number, row in enumerate(chain([names], _rows(batches)), 1):
            if number > _SHEET_ROWS or len(row) > _SHEET_COLUMNS:
                raise FairpipeError("the table is too large for a workbook. Write CSV or Parquet.")
            sheet.append([cell(value, number) for value in row])
    finally:
        book.save(path)  # the only way to make openpyxl remove its temporary file


def _excel_holds(value: Any) -> bool:
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return getattr(value, "tzinfo", None) is None
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and abs(value) < _EXACT_IN_EXCEL
