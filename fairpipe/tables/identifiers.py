"""Columns that only say which rows belong together, such as an author or a patient."""

import re
from collections.abc import Sequence

import numpy as np

from fairpipe.tables.categories import MISSING
from fairpipe.tables.columns import Column
from fairpipe.tables.spellings import MissingWords, doubtful_notes, name_key, often_missing

_PLAIN = re.compile(r"[\w@#/:-]*", re.ASCII)  # where the key of a name is its lower case
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid|key|number|no)|id .*|(row|index|idx|unnamed|index level|rownum|rowid)?"
)
# Dates, and numbers with a unit or a currency sign: to be mended, not silently left out.
_MEASURE = re.compile(r"\d+[-/.]\d\d?[-/.]\d+(T.*)?|\W{0,2}[\d.,:'’]+\D{0,4}")
_FEW_VALUES, _MANY_VALUES = 12, 254
_NEIGHBOURS = 20  # measurements have so many neighbours, and no tie, once in 20,000 columns


def is_identifier(name: str, values: np.ndarray) -> bool:
    """Whether a column of numbers only tells its rows apart, by its name or by its values.

    Measured whole numbers are equal about half as often as they are neighbours. Row numbers have
    neighbours, in any order of the rows, and are hardly ever equal.
    """
    if (values[:100] % 1 > 0).any():  # a quick answer for most columns of a wide table
        return False
    values = values[~np.isnan(values)]
    if len(values) <= _FEW_VALUES or (values % 1).any():
        return False
    steps = np.diff(np.unique(values))
    ties, neighbours = len(values) - len(steps) - 1, (steps == steps.min(initial=np.inf)).sum()
    return neighbours >= _NEIGHBOURS + 10 * ties or _is_named_id(name, len(steps) + 1, len(values))


def is_text_identifier(name: str, spellings: Sequence[str], rows: int) -> bool:
    """The same for a column of words, given its different values: codes such as A-1042."""
    if _is_named_id(name, len(spellings), rows):
        return True
    has_measures = any(" " in text or _MEASURE.fullmatch(text) for text in spellings[:_MANY_VALUES])
    return len(spellings) > max(0.9 * rows, 4 * _FEW_VALUES) and not has_measures


def _is_named_id(name: str, different: int, rows: int) -> bool:
    """A column such as store_id, with few values, holds categories."""
    words = " ".join(_WORD.findall(name)).lower()
    is_id = _ID_NAME.fullmatch(words) and (words or not name.strip(" #"))
    return bool(is_id) and different > max(_FEW_VALUES, min(rows / 2, _MANY_VALUES))


class IdentifierReader:
    """Keeps a 64-bit hash of each row's name, since ten million names would take a gigabyte.

    Among that many, two would share a hash, and so be one unit, in 3 files in a million.
    """

    def __init__(self, column: str, missing: MissingWords) -> None:
        self._column, self._missing = column, missing
        self._hashes: list[np.ndarray] = []
        self._doubtful: set[str] = set()

    def add(self, column: Column) -> None:
        names = column.texts()
        keys = map(str.lower if _PLAIN.fullmatch("".join(names)) else name_key, names)
        self._hashes.append(np.fromiter(map(hash, map(str.encode, keys)), np.int64, len(names)))
        self._doubtful.update(often_missing(names))

    def finish(self) -> np.ndarray:
        """Codes in the order of their first rows, so that they do not depend on the hashes."""
        hashes = np.concatenate(self._hashes)
        self._hashes.clear()
        known = ~np.isin(hashes, [hash(key.encode()) for key in ("", *self._missing.keys)])
        order = np.argsort(hashes).astype(np.uint32)
        hashes.sort()
        starts = np.append(True, hashes[1:] != hashes[:-1])
        del hashes
        first_rows = np.minimum.reduceat(order, np.flatnonzero(starts))
        is_first = np.zeros(len(order), bool)
        is_first[first_rows] = True
        by_hash = (np.cumsum(is_first & known, dtype=np.int32) - 1)[first_rows]
        codes = np.empty(len(order), np.int32)
        codes[order] = by_hash[np.cumsum(starts, dtype=np.int32) - 1]
        codes[~known] = MISSING
        return codes

    def notes(self) -> list[str]:
        words = sorted(word for word in self._doubtful if word not in self._missing)
        return doubtful_notes(self._column, words, "one identifier")
