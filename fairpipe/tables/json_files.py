"""Reading JSON Lines, which is streamed, and JSON files that hold a whole table in one value."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse, islice
from typing import Any

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Column, RowBatch
from fairpipe.tables.files import InputFile
from fairpipe.tables.headers import Header
from fairpipe.tables.options import ReadOptions
from fairpipe.tables.source import TextSource
from fairpipe.tables.strings import casefold_key, quoted

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_ROWS_PER_BATCH = 1024


class JsonSource(TextSource):
    """A table with a JSON object for each row. Rows need not have the same keys."""

    def __init__(
        self, file: InputFile, options: ReadOptions, wanted: Sequence[str], every_column: bool
    ) -> None:
        super().__init__(file, options)
        self._records = None  # JSON Lines are parsed as they are needed
        if not self._is_lines():
            with self.opened() as text:
                self._records = self._records_of(self._parse(text.read()), wanted)
        self._column_of: dict[str, str] = {}  # JSON key -> column name
        for _ in self._chunks():
            if not every_column and self._column_of.keys() >= set(wanted):
                break
        if not self._column_of:
            raise self.empty()
        self.header = Header(list(dict.fromkeys(self._column_of.values())))

    def batches(self, positions: Sequence[int]) -> Iterator[RowBatch]:
        keys = {position: self.header.names[position] for position in positions}
        for numbers, rows in self._chunks():
            columns = {at: Column([row.get(key) for row in rows]) for at, key in keys.items()}
            yield RowBatch(np.array(numbers), columns)

    def _chunks(self) -> Iterator[tuple[Sequence[int], Sequence[dict[str, Any]]]]:
        with self.opened() as file:
            lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
            numbered = lines if self._records is None else enumerate(self._records, 1)
            while chunk := list(islice(numbered, _ROWS_PER_BATCH)):
                numbers, rows = map(list, zip(*chunk, strict=True))
                if self._records is None:
                    rows = self._parse_lines(rows, numbers)
                if not _all_are(dict, rows) or any(
                    self._column_of.get(key) != key for key in set().union(*rows)
                ):
                    rows = list(map(self._with_column_names, numbers, rows))
                yield numbers, rows

    def _parse_lines(self, lines: list[Any], numbers: list[int]) -> list[Any]:
        with suppress(ValueError, RecursionError):  # one call for many lines is far quicker
            if len(rows := json.loads(f"[{','.join(lines)}]")) == len(lines):
                return rows
        return list(map(self._parse, lines, numbers))  # to find the faulty line

    def _with_column_names(self, number: int, row: Any) -> dict[str, Any]:
        """Key the row by column name, merging keys that differ across rows in case or spacing."""
        if not isinstance(row, dict):
            raise FairpipeError(
                f"{self.path}, row {number:,}: not a JSON object. Each row needs the names of its "
                'columns, as in {"text": "...", "label": "..."}.'
            )
        known = self._column_of
        for key in filterfalse(known.__contains__, row):
            equivalents = (
                known[old]
                for old in known
                if old not in row and casefold_key(old) == casefold_key(key)
            )
            known[key] = next(equivalents, key)
            if known[key] != key:
                self.notes.append(f"has the key {key!r} too, which was read as {known[key]!r}")
        if len(renamed := {known[key]: cell for key, cell in row.items()}) < len(row):
            raise FairpipeError(
                f"{self.path}, row {number:,} has two keys that differ only in case or spacing, "
                "and earlier rows have one or the other. Rename one of them."
            )
        return renamed

    def _is_lines(self) -> bool:
        """Whether the file is JSON Lines. A lone object of objects (pandas' default) is not."""
        with self.opened() as file:
            lines = list(islice(filter(str.strip, file), 2))
        try:
            first = json.loads(lines[0])
        except (IndexError, ValueError, RecursionError):
            return not lines
        if len(lines) > 1 or not isinstance(first, dict):
            return isinstance(first, dict)
        return self.file.has_suffix(".jsonl", ".ndjson") and not _all_are(dict, [*first.values()])

    def _parse(self, text: str, line: int | None = None) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise FairpipeError(
                f"{self.path}, line {line or getattr(error, 'lineno', 1):,}: not valid JSON "
                f"({getattr(error, 'msg', error)}). Mend it, or export it again."
            ) from None

    def _records_of(self, value: Any, wanted: Sequence[str]) -> list[Any]:
        """Convert a parsed JSON value to a list of rows. An object with no table is one row."""
        exact = [name for name in wanted if "*" not in name] or wanted  # `*` matches any key

        def n_wanted(names: Iterable[Any]) -> int:
            return Header(list(map(str, names))).score(exact)[0]

        if _all_are(list, value):
            return self._records_via_pandas(value[1:], columns=value[0])
        if not isinstance(value, dict):
            return value if isinstance(value, list) else [value]
        inner = list(value.values())
        if _all_are(dict, inner) and n_wanted(inner[0]) > n_wanted(value):  # orient="index"
            return self._records_via_pandas(inner, index=list(value))
        if not n_wanted(value) and {"columns", "data"} <= value.keys():  # orient="split"
            return self._records_via_pandas(value["data"], value.get("index"), value["columns"])
        if not n_wanted(value) and (tables := [key for key in value if _all_are(dict, value[key])]):
            if len(tables) > 1:
                raise FairpipeError(f"{self.path} holds several tables ({quoted(tables)}).")
            self.notes.append(f"was read from the rows under {tables[0]!r}")
            return value[tables[0]]
        if all(isinstance(column, list | dict) for column in inner):
            return self._records_via_pandas(value)
        if n_wanted(key for key in value if isinstance(value[key], list | dict)) > 1:
            raise FairpipeError(f"{self.path} is one object, whose values are not all columns.")
        return [value]

    def _records_via_pandas(self, cells: Any, index: Any = None, columns: Any = None) -> list[Any]:
        """Convert to rows through pandas. The index becomes a column unless it is 0, 1, 2, ..."""
        import pandas as pd

        try:
            if columns is not None and set(map(len, cells)) - {len(columns)}:
                raise ValueError("its rows are not all as long as its header")
            frame = pd.DataFrame(cells, index, columns, dtype=object).rename(columns=str)
        except (TypeError, ValueError) as error:
            raise FairpipeError(f"{self.path} does not hold a table ({error}).") from None
        if frame.columns.has_duplicates:
            raise FairpipeError(f"{self.path} has no header, or two columns of one name.")
        if "index" not in frame and [*map(str, frame.index)] != [*map(str, range(len(frame)))]:
            frame = frame.reset_index()
        return frame.to_dict("records")


def _all_are(kind: type, values: Any) -> bool:
    return isinstance(values, list) and set(map(type, values)) == {kind}
