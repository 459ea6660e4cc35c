"""Categorical columns: labels, predictions and groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Column
from fairpipe.tables.spellings import (
    MIDNIGHT,
    NO_WORDS,
    MissingWords,
    na_like_notes,
    na_like_values,
    name_key,
    natural_order,
)
from fairpipe.tables.strings import normalised_name, quoted

MISSING = -1
MAX_CLASSES, MAX_GROUPS, MAX_CELLS = 500, 1_000, 20_000
MAX_SPELLINGS = 10_000  # stops reading a column of ids long before a large file ends
_FEW_CATEGORIES = 12  # this many classes or groups are accepted however few the rows
_BOOLEAN_AS_DIGIT = {"true": "1", "false": "0"}
_BOOLEAN_KEYS = {"true", "false", "1", "0"}


@dataclass(frozen=True)
class Categories:
    codes: np.ndarray  # each row's position in `names`, or MISSING for an empty cell
    names: list[str]
    column: str
    notes: tuple[str, ...] = ()
    is_text: bool = True  # False if the source stored the values as numbers or booleans

    def select(self, rows: np.ndarray) -> "Categories":
        """Keep these rows, and drop the categories that none of them has."""
        codes = self.codes[rows]
        used = np.bincount(codes + 1, minlength=len(self.names) + 1)[1:] > 0
        names = [name for name, keep in zip(self.names, used, strict=True) if keep]
        codes = recoded(codes, np.cumsum(used) - 1)
        return Categories(codes, names, self.column, self.notes, self.is_text)


def recoded(codes: np.ndarray, new_codes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Replace each code c by `new_codes[c]`, leaving MISSING unchanged."""
    return np.append(new_codes, MISSING).astype(np.int32)[codes]


def codes_among(column: Categories, known: Sequence[str]) -> np.ndarray:
    """Each row's position among the `known` names, or MISSING."""
    codes = codes_by_key(tuple(known))
    return recoded(column.codes, [codes.get(name_key(name), MISSING) for name in column.names])


@lru_cache(maxsize=1024)  # a served model looks up the same names on every call
def codes_by_key(names: tuple[str, ...]) -> dict[str, int]:
    """Map each name's `name_key` to its position in `names`."""
    codes = {name_key(name): code for code, name in enumerate(names)}
    if codes.keys() <= _BOOLEAN_KEYS:  # treat true and 1, and false and 0, as the same
        for word, digit in _BOOLEAN_AS_DIGIT.items():
            if (code := codes.get(word, codes.get(digit))) is not None:
                codes = {word: code, digit: code} | codes
    return codes


class CategoryReader:
    """Collects a categorical column batch by batch, using four bytes a row."""

    def __init__(
        self, column: str, missing: MissingWords = NO_WORDS, limit: float = MAX_SPELLINGS
    ) -> None:
        self._column, self._missing, self._limit = column, missing, limit
        self._spellings: dict[str, int] = {}
        self._codes: list[np.ndarray] = []
        self._is_text = False

    def add(self, column: Column) -> None:
        codes, spellings = column.distinct()
        known = [self._spellings.setdefault(text, len(self._spellings)) for text in spellings]
        self._codes.append(recoded(codes, known))
        self._is_text = self._is_text or column.has_text()
        if len(self._spellings) > self._limit:
            raise FairpipeError(
                f"column {self._column!r} has over {MAX_SPELLINGS:,} different values, such as "
                f"{quoted(spellings[:3])}: ids, texts or probabilities, where classes or groups "
                "are expected. Name another column, or put its values into a few bins."
            )

    def distinct(self) -> tuple[np.ndarray, list[str]]:
        """Each row's index among the distinct spellings of all batches, and those spellings."""
        return np.concatenate(self._codes), list(self._spellings)

    def finish(self) -> Categories:
        """Merge equivalent spellings into one category, named by its commonest spelling."""
        codes, spellings = self.distinct()
        counts = dict(zip(spellings, np.bincount(codes).tolist(), strict=True))
        keys = ["" if spelling in self._missing else name_key(spelling) for spelling in spellings]
        used = set(keys) - {""}
        if mixes_booleans := len(used) > 2 and used <= _BOOLEAN_KEYS:
            keys = [_BOOLEAN_AS_DIGIT.get(key, key) for key in keys]
        merged: dict[str, list[str]] = {key: [] for key in sorted(set(keys), key=natural_order)}
        for key, spelling in zip(keys, spellings, strict=True):
            merged[key].append(spelling)
        missing_words = [spelling for spelling in merged.pop("", []) if spelling in self._missing]

        names, notes = [], []
        for key, variants in merged.items():
            name = key if mixes_booleans else normalised_name(max(variants, key=counts.__getitem__))
            names.append(name.removesuffix(MIDNIGHT))
            if len(variants) > 1:
                notes.append(f"merged {quoted(variants)} into {name!r}")
        if len(notes) > 5:
            notes[5:] = [f"merged spellings of {len(notes) - 5} more"]
        if missing_words:
            count = sum(counts[spelling] for spelling in missing_words)
            notes.append(f"{quoted(missing_words)} was read as missing in {count:,} row(s)")
        notes = [f"column {self._column!r}: {note}" for note in notes]
        notes += na_like_notes(self._column, na_like_values(names))
        order = {key: code for code, key in enumerate(merged)}
        codes = recoded(codes, [order.get(key, MISSING) for key in keys])
        return Categories(codes, names, self._column, tuple(notes), self._is_text)


def joined_groups(columns: Sequence[Categories]) -> Categories:
    """One group for each combination that occurs. A row that lacks any part has no group."""
    joined = columns[0]
    for other in columns[1:]:
        known = (joined.codes != MISSING) & (other.codes != MISSING)
        pairs = joined.codes[known].astype(np.int64) * len(other.names) + other.codes[known]
        occurring = np.unique(pairs)
        codes = np.full(len(known), MISSING, np.int32)
        codes[known] = np.searchsorted(occurring, pairs)
        parts = zip(*np.divmod(occurring, max(len(other.names), 1)), strict=True)
        names = [f"{joined.names[first]} / {other.names[second]}" for first, second in parts]
        column = f"{joined.column} / {other.column}"
        joined = Categories(codes, names, column, joined.notes + other.notes)
    return joined


def check_sizes(labels: Categories, groups: Categories, classes: int) -> None:
    """Refuse what is too large to score, and columns that cannot be classes or groups."""
    if not groups.names:
        raise FairpipeError(f"column {groups.column!r} is empty. Name the column of groups.")
    for column, kind, limit in ((labels, "classes", MAX_CLASSES), (groups, "groups", MAX_GROUPS)):
        count, rows = len(column.names), int((column.codes != MISSING).sum())
        if count > limit or count > max(rows / 2, _FEW_CATEGORIES):
            reason = f"the limit is {limit:,}" if count > limit else "it looks like ids or measures"
            raise FairpipeError(
                f"column {column.column!r} has {count:,} different values in {rows:,} rows, such "
                f"as {quoted(column.names[:3])}: too many for {kind} ({reason}). Name another "
                "column, or put its values into a few bins."
            )
    if classes * len(groups.names) > MAX_CELLS:
        raise FairpipeError(
            f"{classes:,} classes and {len(groups.names):,} groups make more than the limit of "
            f"{MAX_CELLS:,} cells. Merge rare classes or groups."
        )
