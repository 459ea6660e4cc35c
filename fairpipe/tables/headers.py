"""Finding the header among a file's first rows, and a column in the header."""

import difflib
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairpipe.errors import FairpipeError

ROWS_SEARCHED = 50
_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b\u2060"))


def encodable(text: str) -> str:
    """Replace lone surrogates, as in a tweet that was cut short: tokenisers reject them."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def tidied(name: str) -> str:
    """Without the differences that nobody can see: spacing and the Unicode form."""
    return " ".join(unicodedata.normalize("NFC", encodable(name)).translate(_INVISIBLE).split())


def folded(name: str) -> str:
    """A key that ignores case, spacing and full-width letters."""
    return tidied(unicodedata.normalize("NFKC", name)).casefold()


def file_name(path: Path) -> str:
    """A file's name for a report, with any bytes that are not text replaced."""
    name = "stdin" if path == Path("-") else path.name or path.resolve().name
    return os.fsencode(name).decode(errors="replace")


def listed(names: Sequence[str], most: int = 8) -> str:
    """Users' names for a message: quoted, and cut short if long or many."""
    shown = [repr(name if len(name) <= 40 else name[:37] + "...") for name in names[:most]]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(shown) + rest


class Header:
    """Column names as typed. They may repeat or be empty."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.may_be_data = False  # the first row of a file in which no wanted name was found
        self._by_folded_name: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._by_folded_name.setdefault(folded(name), []).append(position)

    def matches(self, wanted: str) -> list[int]:
        """Exact matches; failing those, any in another case; failing those, `*` is a wildcard."""
        if alike := self._by_folded_name.get(folded(wanted)):
            return [position for position in alike if self.names[position] == wanted] or alike
        if "*" not in wanted:
            return []
        pattern = re.compile(".*".join(map(re.escape, folded(wanted).split("*"))))
        return [at for at, name in enumerate(self.names) if pattern.fullmatch(folded(name))]

    def count_found(self, wanted: Sequence[str]) -> int:
        return sum(bool(self.matches(name)) for name in wanted)

    def is_repeated_by(self, row: Sequence[str]) -> bool:
        """As in files that were joined end to end, where a byte-order mark hides a first quote."""
        if not len(row) == len(self.names) > 1:
            return False
        if row[-1].strip().lower() != self.names[-1].strip().lower():  # quick, for most rows
            return False
        return all(
            folded(cell).strip('"') == folded(name).strip('"')
            for cell, name in zip(row, self.names, strict=True)
        )

    def not_found(self, wanted: str, file: object) -> FairpipeError:
        nearest = difflib.get_close_matches(folded(wanted), self._by_folded_name, n=1)
        guess = [self.names[self._by_folded_name[name][0]] for name in nearest]
        hint = f" Did you mean {listed(guess)}?" if guess else ""
        names = listed(self.names, 12)
        cure = " If it has no header, add a row of names." * (self.may_be_data and not guess)
        return FairpipeError(
            f"{file} has no column {wanted!r}.{hint} Its columns are {names}.{cure}"
        )


@dataclass(frozen=True)
class FoundHeader:
    header: Header
    row: int  # how many rows lie above it
    score: tuple[int, int]  # wanted names found, and named columns: compares ways to read a file


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> FoundHeader | None:
    """The first row with the most wanted names; the fullest, if none has any. None if all blank."""
    found: list[FoundHeader] = []
    for index, row in enumerate(rows):
        if filled := sum(bool(cell.strip()) for cell in row):
            header = Header(row)
            found.append(FoundHeader(header, index, (header.count_found(wanted), filled)))
            if len(found) > 1 and (above := found[-2]).score[0] == len(wanted):
                # A lone name over a wider row that has it too is a title: "Reviews", "id,reviews".
                return found[-1] if above.score[1] == 1 and found[-1].score > above.score else above
    best = max(found, key=lambda row: (row.score[0], row.score[0] or row.score[1]), default=None)
    if best and not best.score[0]:
        best.header.may_be_data = True
    return best
