"""Hashed word and character n-grams. Only their checksums are kept, so a model holds no text."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import matmul
from typing import Any, Self
from zlib import crc32

import numpy as np
from scipy import sparse

from fairpipe.data.inputs import MIN_UNITS

_LENGTHS = 3, 4, 5  # of a character n-gram
_MAX_LETTERS = 30  # read from one word
_UNITS_AT_ONCE = 20_000

Block = list[Any]  # a matrix of features, as the factors of which it is the product


@dataclass(frozen=True)
class Ngrams:
    """The n-grams that at least MIN_UNITS independent training rows have, as sorted checksums.

    A text's character n-grams are those of its words. So their matrix is the product of two far
    smaller ones, texts by words and words by n-grams, and is never built.
    """

    terms: np.ndarray  # words and pairs of words
    pieces: np.ndarray  # character n-grams
    most_words: np.ndarray  # only format 2 has one: how many words of a text it reads

    @classmethod
    def fit(cls, sets: "NgramSets", units: np.ndarray, most: int) -> Self:
        """It keeps the `most` commonest of each kind."""
        every = cls(np.unique(sets.terms.columns), np.unique(sets.pieces.columns), units[:0])
        kept = []
        for checksums, block in zip((every.terms, every.pieces), every(sets), strict=True):
            counts = units_with(block, units)
            commonest = np.argsort(-counts, kind="stable")[:most]
            kept.append(np.sort(checksums[commonest[counts[commonest] >= MIN_UNITS]]))
        return cls(kept[0], kept[1], every.most_words)

    def __call__(self, sets: "NgramSets") -> list[Block]:
        """Words and their pairs, and then character n-grams."""
        words = sets.words.matrix(np.arange(len(sets.pieces.ends) - 1))
        return [[sets.terms.matrix(self.terms)], [words, sets.pieces.matrix(self.pieces)]]


def units_with(block: Block, units: np.ndarray) -> np.ndarray:
    """How many units have each feature. No value may be negative."""
    owners = sparse.csr_array((np.ones(len(units), np.float32), (units, np.arange(len(units)))))
    counts = np.zeros(block[-1].shape[1], np.int64)
    for start in range(0, owners.shape[0], _UNITS_AT_ONCE):
        product = reduce(matmul, block, owners[start : start + _UNITS_AT_ONCE])
        counts += np.bincount(product.indices, minlength=len(counts))
    return counts


@dataclass(frozen=True)
class _Sets:
    """A set of numbers for each row."""

    columns: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[Iterable[int]]) -> Self:
        columns, ends = array("I"), [0]
        for row in rows:
            columns.extend(sorted(row))
            ends.append(len(columns))
        return cls(np.array(columns, np.uint32), np.array(ends))

    def matrix(self, known: np.ndarray) -> sparse.csr_array:
        """[rows, known], with rows of length 1 before the unknown numbers are left out."""
        places = np.searchsorted(known, self.columns).astype(np.int32)
        kept = np.append(known, known.dtype.type(0))[places] == self.columns
        kept &= places < len(known)
        sizes = np.diff(self.ends)
        values = np.repeat(np.maximum(sizes, 1).astype(np.float32) ** -0.5, sizes)
        ends = np.append(0, np.cumsum(kept))[self.ends].astype(np.int32)
        return sparse.csr_array((values[kept], places[kept], ends), (len(sizes), len(known)))


@dataclass(frozen=True)
class NgramSets:
    terms: _Sets  # of each row
    words: _Sets  # of each row, as numbers of the rows of `pieces`
    pieces: _Sets  # of each distinct word

    @classmethod
    def of(cls, texts: np.ndarray, most_words: int | None = None) -> Self:
        """`texts` is [rows, columns]. The same word in another column is another word."""
        from fairpipe.encoders.hashing import words_of  # a table's model needs no encoder

        numbers: dict[tuple[int, str], int] = {}
        words, ends = array("I"), [0]

        def terms() -> Iterator[set[int]]:
            for row in texts:
                found, own = set(), set()
                for column, text in enumerate(row):
                    tokens = words_of(text)[:most_words]
                    own |= {numbers.setdefault((column, word), len(numbers)) for word in tokens}
                    pairs = map(" ".join, pairwise(["", *tokens, ""]))
                    found |= _checksums([*tokens, *pairs], column)
                words.extend(sorted(own))
                ends.append(len(words))
                yield found

        return cls(
            _Sets.of(terms()),
            _Sets(np.array(words, np.uint32), np.array(ends)),
            _Sets.of(_checksums(_pieces(word), column) for column, word in numbers),
        )


def _pieces(word: str) -> list[str]:
    word = f"<{word[:_MAX_LETTERS]}>"
    return [word[at : at + size] for size in _LENGTHS for at in range(len(word) - size + 1)]


def _checksums(terms: list[str], column: int) -> set[int]:
    return {crc32(term.encode(errors="replace"), column) for term in terms}
