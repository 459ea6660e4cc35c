"""JSON Lines, which is streamed, and the shapes in which one JSON value holds a table."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse, islice
from typing import Any

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Batch, Column, text_of
from fairpipe.tables.files import InputFile
from fairpipe.tables.headers import Header, folded, listed
from fairpipe.tables.options import ReadOptions
from fairpipe.tables.source import TextSource

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_ROWS_PER_BATCH = 1024
_NOT_SPACE = re.compile(r"\S")


class JsonSource(TextSource):
    """Each row is an object, and its keys may come and go."""

    def __init__(
        self, file: InputFile, options: ReadOptions, wanted: Sequence[str], every_column: bool
    ) -> None:
        super().__init__(file, options)
        self._records = None if self._is_lines() else self._records_of(self._value(), wanted)
        self._columns: dict[str, str] = {}  # the column of each key, as it is spelt
        for _ in self._chunks():
            if not every_column and self._columns.keys() >= set(wanted):
                break
        if not self._columns:
            raise self.empty()
        self.header = Header(list(dict.fromkeys(self._columns.values())))

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        keys = {position: self.header.names[position] for position in positions}
        for numbers, rows in self._chunks():
            columns = {at: Column([row.get(key) for row in rows]) for at, key in keys.items()}
            yield Batch(np.array(numbers), columns)

    def _chunks(self) -> Iterator[tuple[Sequence[int], Sequence[dict[str, Any]]]]:
        with self.opened() as file:
            lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
            numbered = lines if self._records is None else enumerate(self._records, 1)
            while chunk := list(islice(numbered, _ROWS_PER_BATCH)):
                numbers, rows = zip(*chunk, strict=True)
                if self._records is None:
                    rows = self._parsed(rows, numbers)
                if not _all_are(dict, list(rows)):
                    number = numbers[[type(row) is dict for row in rows].index(False)]
                    raise FairpipeError(
                        f"{self.path}, row {number:,}: not a JSON object. Each row needs the names "
                        'of its columns, as in {"text": "...", "label": "..."}.'
                    )
                if any(self._columns.get(key) != key for key in set().union(*rows)):
                    rows = tuple(map(self._with_usual_keys, rows, numbers))
                yield numbers, rows

    def _parsed(self, lines: Sequence[str], numbers: Sequence[int]) -> Any:
        try:  # one call for many lines is several times quicker
            if len(rows := json.loads(f"[{','.join(lines)}]")) == len(lines):
                return rows
        except (ValueError, RecursionError):
            pass
        return list(map(self._value, lines, numbers))  # to find the faulty line

    def _with_usual_keys(self, row: dict[str, Any], number: int) -> dict[str, Any]:
        """A new key is an old one in another case or spacing, unless its row has them both."""
        for key in filterfalse(self._columns.__contains__, row):
            alike = (old for old in self._columns if old not in row and folded(old) == folded(key))
            self._columns[key] = column = self._columns.get(next(alike, key), key)
            if column != key:
                self.notes.append(f"has the key {key!r} too, which was read as {column!r}")
        if len(renamed := {self._columns[key]: cell for key, cell in row.items()}) < len(row):
            raise FairpipeError(
                f"{self.path}, row {number:,} has two keys that differ only in case or spacing, "
                "and earlier rows have one or the other. Rename one of them."
            )
        return renamed

    def _is_lines(self) -> bool:
        """pandas' default is a single line too: an object of objects, whatever the suffix."""
        with self.opened() as file:
            lines = list(islice(filterfalse(str.isspace, file), 2))
        if len(lines) < 2 and self.file.suffix not in JSON_SUFFIXES[:2]:
            return not lines
        try:
            first = json.loads(lines[0])
        except (IndexError, ValueError, RecursionError):
            return not lines
        return type(first) is dict and (len(lines) > 1 or not _all_are(dict, [*first.values()]))

    def _value(self, text: str | None = None, line: int | None = None) -> Any:
        """Of one line or of the whole file. Values one after another, as from jq, are a list."""
        if text is None:
            with self.opened() as file:
                text = file.read()
        values, end, decoder = [], 0, json.JSONDecoder()
        try:
            while start := _NOT_SPACE.search(text, end):
                value, end = decoder.raw_decode(text, start.start())
                values.append(value)
        except (ValueError, RecursionError) as error:
            raise FairpipeError(
                f"{self.path}, line {line or getattr(error, 'lineno', 1):,}: not valid JSON "
                f"({getattr(error, 'msg', error)}). Mend it, or export it again."
            ) from None
        return values[0] if len(values) == 1 else values

    def _records_of(self, value: Any, wanted: Sequence[str]) -> list[Any]:
        """An object for each row. A lone object that holds no table is one row."""
        exact = [name for name in wanted if "*" not in name] or wanted  # `*` matches any key

        def found(names: Iterable[Any]) -> int:
            return Header(list(map(text_of, names))).count_found(exact)

        if _all_are(list, value):
            if not found(value[0]):
                raise FairpipeError(f'{self.path} has no header. Save it with orient="records".')
            return self._named(value[0], value[1:])
        if not isinstance(value, dict):
            return value if isinstance(value, list) else [value]
        inner = list(value.values())
        if _all_are(dict, inner) and found(inner[0]) > found(value):  # pandas' orient="index"
            return _with_index(inner, list(value))
        if _all_are(dict, inner):  # orient="columns"
            index = list(dict.fromkeys(key for column in inner for key in column))
            rows = [[column.get(key) for column in inner] for key in index]
            return _with_index(self._named(list(value), rows), index)
        if not found(value) and _all_are(list, [value.get("columns"), value.get("data")]):
            return _with_index(self._named(value["columns"], value["data"]), value.get("index"))
        if not found(value) and (tables := [key for key in value if _all_are(dict, value[key])]):
            if len(tables) > 1:
                raise FairpipeError(f"{self.path} holds several tables ({listed(tables)}).")
            self.notes.append(f"was read from the rows under {tables[0]!r}")
            return value[tables[0]]
        if _all_are(list, inner) and len(set(map(len, inner))) == 1:
            self.notes.append("is one object of lists, which were read as columns")
            return self._named(list(value), list(map(list, zip(*inner, strict=True))))
        if found(key for key in value if isinstance(value[key], list | dict)) > 1:
            raise FairpipeError(
                f"{self.path} is one object, whose values are not all columns of one length. Save "
                "a list of objects, one for each row; or name it .jsonl if it is a single row."
            )
        return [value]

    def _named(self, header: list[Any], rows: list[Any]) -> list[dict[str, Any]]:
        if len(set(names := list(map(text_of, header)))) < len(names):
            raise FairpipeError(f"{self.path} has two columns of one name. Rename one.")
        for number, row in enumerate(rows, 1):
            if not isinstance(row, list) or len(row) != len(names):
                raise FairpipeError(
                    f"{self.path}, row {number:,} does not have a value for each of the "
                    f"{len(names)} columns. Put null where there is none."
                )
        return [dict(zip(names, row, strict=True)) for row in rows]


def _all_are(kind: type, values: Any) -> bool:
    return isinstance(values, list) and set(map(type, values)) == {kind}


def _with_index(records: list[dict[str, Any]], index: Any) -> list[dict[str, Any]]:
    """pandas' index becomes a column, unless it only counts the rows."""
    if not isinstance(index, list) or len(index) != len(records):
        return records
    if list(map(str, index)) == list(map(str, range(len(records)))):
        return records
    return [{"index": key} | record for key, record in zip(index, records, strict=True)]
