"""Columns that only name a row or a unit, such as an author or a patient."""

import re
from collections.abc import Sequence

import numpy as np

from fairpipe.tables.categories import MISSING
from fairpipe.tables.spellings import name_key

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

    Sorted row numbers are often one step apart and hardly ever equal. Measured whole numbers are
    equal about half as often as they are one step apart.
    """
    if (values[:100] % 1 > 0).any():  # a quick answer for most columns of a wide table
        return False
    values = values[~np.isnan(values)]
    if len(values) <= _FEW_VALUES or (values % 1).any():
        return False
    steps = np.diff(np.unique(values))
    different, neighbours = len(steps) + 1, (steps == steps.min(initial=np.inf)).sum()
    ties = len(values) - different
    return neighbours >= _NEIGHBOURS + 10 * ties or _is_named_id(name, different, len(values))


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


def identifier_hashes(names: Sequence[str]) -> np.ndarray:
    """A 64-bit hash of each name, since ten million names would take a gigabyte.

    Among that many, two would share a hash, and so be one unit, in 3 files in a million.
    """
    keys = map(str.lower if _PLAIN.fullmatch("".join(names)) else name_key, names)
    return np.fromiter(map(hash, map(str.encode, keys)), np.int64, len(names))


def identifier_codes(batches: list[np.ndarray], missing: Sequence[str] = ()) -> np.ndarray:
    """Codes in the order of their first rows, so that they do not depend on the hashes."""
    hashes = np.concatenate(batches)
    known = ~np.isin(hashes, identifier_hashes(["", *missing]))
    _, first_rows, by_hash = np.unique(hashes[known], return_index=True, return_inverse=True)
    codes = np.full(len(hashes), MISSING, np.int32)
    codes[known] = np.argsort(np.argsort(first_rows))[by_hash]
    return codes
