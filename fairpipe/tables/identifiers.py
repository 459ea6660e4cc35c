"""Detecting and coding identifier columns, such as row numbers, author ids or patient ids."""

import re
from collections.abc import Sequence

import numpy as np

from fairpipe.tables.categories import MISSING
from fairpipe.tables.spellings import name_key

_SIMPLE_ASCII = re.compile(r"[\w@#/:-]*", re.ASCII)  # for these, `name_key` is just `str.lower`
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid|key|number|no)|id .*|(row|index|idx|unnamed|index level|rownum|rowid)?"
)
# Dates, and numbers with a unit or a currency sign. These must not be silently dropped as ids.
_QUANTITY = re.compile(r"\d+[-/.]\d\d?[-/.]\d+(T.*)?|\W{0,2}[\d.,:'’]+\D{0,4}")
_FEW_VALUES, _MANY_VALUES = 12, 254
# About 1 in 20,000 columns of measurements has this many consecutive pairs and no duplicates.
_MIN_CONSECUTIVE = 20


def is_identifier(name: str, values: np.ndarray) -> bool:
    """Whether a numeric column is an identifier, judged by its name or its values.

    Row numbers have many consecutive pairs and hardly any duplicates. Integer measurements have
    about half as many duplicates as consecutive pairs.
    """
    if (values[:100] % 1 > 0).any():  # a quick answer for most columns of a wide table
        return False
    values = values[~np.isnan(values)]
    if len(values) <= _FEW_VALUES or (values % 1).any():
        return False
    steps = np.diff(np.unique(values))
    distinct, consecutive = len(steps) + 1, (steps == steps.min(initial=np.inf)).sum()
    ties = len(values) - distinct
    return consecutive >= _MIN_CONSECUTIVE + 10 * ties or _is_named_id(name, distinct, len(values))


def is_text_identifier(name: str, spellings: Sequence[str], rows: int) -> bool:
    """Whether a text column holds identifiers such as A-1042, given its distinct values."""
    if _is_named_id(name, len(spellings), rows):
        return True
    is_not_id = any(" " in text or _QUANTITY.fullmatch(text) for text in spellings[:_MANY_VALUES])
    return len(spellings) > max(0.9 * rows, 4 * _FEW_VALUES) and not is_not_id


def _is_named_id(name: str, distinct: int, rows: int) -> bool:
    """Whether the name suggests an id and the values are many: a store_id with few is not one."""
    words = " ".join(_WORD.findall(name)).lower()
    is_id = _ID_NAME.fullmatch(words) and (words or not name.strip(" #"))
    return bool(is_id) and distinct > max(_FEW_VALUES, min(rows / 2, _MANY_VALUES))


def identifier_hashes(names: Sequence[str]) -> np.ndarray:
    """A 64-bit hash of each name, to save memory: ten million names would take a gigabyte.

    With that many, the probability of a collision, which merges two units, is 3 in a million.
    """
    keys = map(str.lower if _SIMPLE_ASCII.fullmatch("".join(names)) else name_key, names)
    return np.fromiter(map(hash, map(str.encode, keys)), np.int64, len(names))


def identifier_codes(batches: list[np.ndarray], missing: Sequence[str] = ()) -> np.ndarray:
    """Turn hashes into codes in order of first appearance, independent of the hash values."""
    hashes = np.concatenate(batches)
    known = ~np.isin(hashes, identifier_hashes(["", *missing]))
    _, first_rows, by_hash = np.unique(hashes[known], return_index=True, return_inverse=True)
    codes = np.full(len(hashes), MISSING, np.int32)
    codes[known] = np.argsort(np.argsort(first_rows))[by_hash]
    return codes
