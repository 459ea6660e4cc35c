"""Hashed word and character n-grams. Only their checksums are kept, so a model holds no text."""

import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self
from zlib import crc32

import numpy as np
from scipy import sparse

from fairpipe.encoders.hashing import _TOKEN

_LENGTHS = 3, 4, 5  # of a character n-gram
_MOST_WORDS = 1000  # read from one text
_MOST_LETTERS = 30  # read from one word


@dataclass(frozen=True)
class Ngrams:
    """The n-grams that at least two training texts share, as sorted checksums.

    A text's character n-grams are those of its words. So their matrix is the product of two far
    smaller ones, texts by words and words by n-grams, and is never built.
    """

    terms: np.ndarray  # words and pairs of words
    pieces: np.ndarray  # character n-grams

    @classmethod
    def fit(cls, counted: "Counted", most: int) -> Self:
        texts_with = np.bincount(counted.words.columns, minlength=len(counted.pieces.ends) - 1)
        repeats = np.repeat(texts_with, np.diff(counted.pieces.ends))
        return cls(counted.terms.shared(most), counted.pieces.shared(most, repeats))

    def __call__(self, counted: "Counted") -> list[list[sparse.csr_array]]:
        """Two blocks of features, each as the factors of its matrix."""
        words = counted.words.matrix(np.arange(len(counted.pieces.ends) - 1))
        return [[counted.terms.matrix(self.terms)], [words, counted.pieces.matrix(self.pieces)]]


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

    def shared(self, most: int, repeats: np.ndarray | None = None) -> np.ndarray:
        """The commonest numbers, sorted. `repeats` says how often each entry counts."""
        found, counts = np.unique(self.columns, return_counts=True)
        if repeats is not None:
            counts = np.bincount(np.searchsorted(found, self.columns), repeats)
        commonest = np.argsort(-counts, kind="stable")[:most]
        return np.sort(found[commonest[counts[commonest] > 1]])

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
class Counted:
    terms: _Sets  # of each row
    words: _Sets  # of each row, as numbers of the rows of `pieces`
    pieces: _Sets  # of each distinct word

    @classmethod
    def of(cls, texts: np.ndarray) -> Self:
        """`texts` is [rows, columns]. The same word in another column is another word."""
        numbers: dict[tuple[int, str], int] = {}
        words, ends = array("I"), [0]

        def terms() -> Iterator[set[int]]:
            for row in texts:
                found, own = set(), set()
                for column, text in enumerate(row):
                    tokens = _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())
                    tokens = tokens[:_MOST_WORDS]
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
    word = f"<{word[:_MOST_LETTERS]}>"
    return [word[at : at + size] for size in _LENGTHS for at in range(len(word) - size + 1)]


def _checksums(terms: list[str], column: int) -> set[int]:
    return {crc32(term.encode(errors="replace"), column) for term in terms}
