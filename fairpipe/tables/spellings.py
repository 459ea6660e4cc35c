"""Recognising different spellings of one value, and words that mean a missing value."""

import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from fairpipe.tables.strings import casefold_key, quoted

MIDNIGHT = " 00:00:00"  # a timestamp at midnight equals its date
# 1.0 is 1. But 1.000 may be a thousand, and 1.10 and 007 may be codes, so those stay as typed.
_WHOLE_NUMBER = re.compile(r"([-+]?\d+)([.,](?!000$)0+)?")
_SCIENTIFIC = re.compile(r"[-+]?\d\.\d+e\+0\d")  # as numpy.savetxt writes every number
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d.*")
_NA_LIKE = {"na", "n/a", "#n/a", "nan", "nat", "<na>", "-", "--", "?", "."}
_NA_LIKE |= {"null", "(null)", "[null]", "none", "nil", "\\n", "n.a."}  # \N, in lower case
_NA_LIKE |= {"#value!", "#ref!", "#div/0!", "#name?", "#num!", "#null!"}  # Excel's


def name_key(name: str) -> str:
    """A key that is equal for spellings of one value, such as "Yes" and "yes", or 1 and 1.0."""
    key = casefold_key(name)
    if _DATE_AND_TIME.fullmatch(key):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(key.upper())
            return str(time.astimezone(UTC) if time.tzinfo else time).removesuffix(MIDNIGHT)
    if _SCIENTIFIC.fullmatch(key):
        key = str(float(key))
    if whole := _WHOLE_NUMBER.fullmatch(key):
        return "0" if whole[1] == "-0" else whole[1].removeprefix("+")
    return key


def natural_order(key: str) -> list[tuple[str, int, str]]:
    """A sort key that compares digits as numbers, so that class 2 comes before class 10."""
    return [(text, len(digits), digits) for text, digits in re.findall(r"(\D*)(\d*)", key)]


class MissingWords:
    """The words of `--missing`, in any of their spellings."""

    def __init__(self, words: Sequence[str] = ()) -> None:
        self.words = set(words)  # as typed, for a fast exact match
        self.keys = set(map(name_key, words)) - {""}
        self.numbers: list[float] = []
        for key in self.keys:
            with suppress(ValueError):
                self.numbers.append(float(key.replace(",", ".")))
        self._longest = 30 + max(map(len, words)) if words else -1  # longer texts skip `name_key`

    def __contains__(self, text: str) -> bool:
        return len(text) <= self._longest and name_key(text) in self.keys


NO_WORDS = MissingWords()


def na_like_values(texts: Iterable[str]) -> list[str]:
    """The texts that often mean a missing value. They may be real values too: NA is Namibia."""
    return [text for text in texts if text.lower() in _NA_LIKE]


def missing_advice(words: Sequence[str]) -> str:
    return f"--missing {shlex.quote(','.join(words[:8]))}"


def na_like_notes(column: str, words: Sequence[str]) -> list[str]:
    note = (
        f"column {column!r}: {quoted(words)} counts as a value; only an empty cell is missing. "
        f"If it means no value, add {missing_advice(words)} (in Python, pass None)"
    )
    return [note] if words else []
