"""JSON: an object for each row, whose keys may come and go. Only JSON Lines is streamed."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import filterfalse, islice
from typing import Any

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Batch, Column
from fairpipe.tables.files import InputFile
from fairpipe.tables.headers import Header, folded
from fairpipe.tables.json_shapes import records_of
from fairpipe.tables.limits import MAX_JSON_BYTES, MB
from fairpipe.tables.options import ReadOptions
from fairpipe.tables.source import TextSource

_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (*_LINES_SUFFIXES, ".json")
_LINES_PER_BATCH = 1024
_NOT_SPACE = re.compile(r"\S")


class JsonSource(TextSource):
    def __init__(
        self, file: InputFile, encoding: ReadOptions, wanted: Sequence[str], every_column: bool
    ) -> None:
        super().__init__(file, encoding)
        self.check_lines(MAX_JSON_BYTES)
        self._whole = None if self._is_lines() else self._whole_records(wanted)
        self._keys: dict[str, str] = {}  # each spelling, and the column that it belongs to
        self._first_spellings: dict[str, str] = {}
        for _ in self._records():
            if not every_column and Header(list(self._keys)).count_found(wanted) == len(wanted):
                break
        if not self._keys:
            raise self.empty()
        self.header = Header(list(dict.fromkeys(self._keys.values())))

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        keys = {position: self.header.names[position] for position in positions}
        for numbers, records in self._records():
            columns = {at: Column([one.get(key) for one in records]) for at, key in keys.items()}
            yield Batch(np.array(numbers), columns)

    def _records(self) -> Iterator[tuple[Sequence[int], list[dict[str, Any]]]]:
        for numbers, records in self._lines() if self._whole is None else _cut(self._whole):
            if any(self._keys.get(key) != key for key in set().union(*records)):
                records = list(map(self._respelt, records, numbers))
            yield numbers, records

    def _lines(self) -> Iterator[tuple[Sequence[int], list[dict[str, Any]]]]:
        with self.opened() as file:
            lines = ((at, line) for at, line in enumerate(file, 1) if not line.isspace())
            while chunk := list(islice(lines, _LINES_PER_BATCH)):
                yield [number for number, _ in chunk], self._parsed(chunk)

    def _is_lines(self) -> bool:
        """pandas' default is one line too: an object of objects, whatever the file is called."""
        with self.opened() as file:
            lines = list(islice(filterfalse(str.isspace, file), 2))
        if len(lines) < 2 and self.file.suffix not in _LINES_SUFFIXES:
            return not lines
        try:
            first = json.loads(lines[0])
        except (IndexError, ValueError, RecursionError):
            return False
        return type(first) is dict and (len(lines) > 1 or set(map(type, first.values())) != {dict})

    def _whole_records(self, wanted: Sequence[str]) -> list[dict[str, Any]]:
        if self.file.local.stat().st_size > MAX_JSON_BYTES:
            raise FairpipeError(
                f"{self.path} is over {MAX_JSON_BYTES // MB} MB, the limit for JSON without a "
                "whole object on each line. Save it as JSON Lines, CSV or Parquet."
            )
        with self.opened() as file:
            text, values, at = file.read(), [], 0
        decoder = json.JSONDecoder()
        try:
            while start := _NOT_SPACE.search(text, at):  # jq prints one value after another
                value, at = decoder.raw_decode(text, start.start())
                values.append(value)
        except (ValueError, RecursionError) as error:
            raise FairpipeError(
                f"{self.path}, line {getattr(error, 'lineno', 1):,}: not valid JSON "
                f"({getattr(error, 'msg', error)}). Mend it, or export it again."
            ) from None
        whole = values[0] if len(values) == 1 else values
        records = records_of(whole, wanted, str(self.path), self.notes)
        for number, record in enumerate(records, 1):
            if not isinstance(record, dict):
                raise FairpipeError(
                    f"{self.path}, row {number:,}: not a JSON object. Each row needs the names of "
                    'its columns, as in {"text": "...", "label": "..."}.'
                )
        return records

    def _respelt(self, record: dict[str, Any], number: int) -> dict[str, Any]:
        """A new key is an old one in another case or spacing, unless its line has them both."""
        for key in record:
            if key not in self._keys:
                first = self._first_spellings.setdefault(folded(key), key)
                self._keys[key] = key if first in record else first
                if self._keys[key] != key:
                    self.notes.append(f"has the key {key!r} too, which was read as {first!r}")
            if (column := self._keys[key]) != key and column in record:
                raise FairpipeError(
                    f"{self.path}, line {number:,} has both {column!r} and {key!r}, and earlier "
                    "lines have one or the other. Rename one of them."
                )
        return {self._keys[key]: value for key, value in record.items()}

    def _parsed(self, chunk: list[tuple[int, str]]) -> list[dict[str, Any]]:
        try:  # one call for many lines is several times quicker
            records = json.loads("[" + ",".join(line for _, line in chunk) + "]")
        except (ValueError, RecursionError):
            records = []
        if len(records) == len(chunk) and set(map(type, records)) == {dict}:
            return records
        return [self._record(number, line) for number, line in chunk]

    def _record(self, number: int, line: str) -> dict[str, Any]:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = f"not valid JSON ({getattr(error, 'msg', error)})"
        else:
            if isinstance(record, dict):
                return record
            cause = "not a JSON object"
        raise FairpipeError(
            f"{self.path}, line {number:,}: {cause}. JSON Lines has one whole object on each "
            'line, such as {"text": "...", "label": "..."}.'
        )


def _cut(records: list[dict[str, Any]]) -> Iterator[tuple[Sequence[int], list[dict[str, Any]]]]:
    for start in range(0, len(records), _LINES_PER_BATCH):
        chunk = records[start : start + _LINES_PER_BATCH]
        yield range(start + 1, start + 1 + len(chunk)), chunk
