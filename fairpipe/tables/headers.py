"""Finding the header among a file's first rows, and a column in the header."""

import difflib
import re
from collections.abc import Sequence

from fairpipe.tables.strings import casefold_key, quoted

ROWS_SEARCHED = 50


class Header:
    """Column names exactly as in the file. They may be duplicated or empty."""

    def __init__(self, names: Sequence[str], rows_above: int = 0) -> None:
        self.names, self.rows_above = list(names), rows_above
        self._by_casefold_key: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._by_casefold_key.setdefault(casefold_key(name), []).append(position)

    def matches(self, wanted: str) -> list[int]:
        """A name's positions: exact matches, else case-insensitive, else with `*` wildcards."""
        if found := self._by_casefold_key.get(casefold_key(wanted)):
            return [position for position in found if self.names[position] == wanted] or found
        if "*" not in wanted:
            return []
        pattern = re.compile(".*".join(map(re.escape, casefold_key(wanted).split("*"))))
        return [at for at, name in enumerate(self.names) if pattern.fullmatch(casefold_key(name))]

    def score(self, wanted: Sequence[str]) -> tuple[int, int]:
        """How many of the wanted names it has, and how many named columns."""
        found = sum(bool(self.matches(name)) for name in wanted)
        return found, sum(bool(name.strip()) for name in self.names)

    def is_repeated_by(self, row: Sequence[str]) -> bool:
        """Whether the row repeats the header, as in concatenated files. Ignores outer quotes."""
        return len(row) == len(self.names) > 1 and all(
            casefold_key(cell).strip('"') == casefold_key(name).strip('"')
            for cell, name in zip(row, self.names, strict=True)
        )

    def advice(self, wanted: str) -> str:
        """The hint for an error about a missing column: the closest name, and the columns."""
        columns = f"Its columns are {quoted(self.names, 12)}."
        if nearest := difflib.get_close_matches(casefold_key(wanted), self._by_casefold_key, n=1):
            return f"Did you mean {self.names[self._by_casefold_key[nearest[0]][0]]!r}? {columns}"
        return f"{columns} If it has no header, add a row of names."


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> Header:
    """The first row with the most wanted names or, if none has any, the most non-empty cells."""
    best, best_score = Header([]), (0, 0)
    for index, row in enumerate(rows):
        score = (header := Header(row, index)).score(wanted)
        if not score[1]:
            continue
        # A one-cell match may be a title, so prefer a wider row: "id,reviews" over "Reviews".
        is_weak = best_score[0] == 0 or best_score[1] == 1
        if score[0] > best_score[0] or (is_weak and score > best_score):
            best, best_score = header, score
        elif best_score[0] == len(wanted):
            break
    return best
