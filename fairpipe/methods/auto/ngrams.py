"""Hashed word and character n-grams. Only their CRC-32 hashes are kept, so a model has no text."""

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
_MAX_LETTERS = 30  # longer words are cut to this length for character n-grams
_UNITS_AT_ONCE = 20_000

FactoredMatrix = list[Any]  # a feature matrix, stored as the list of its factors


@dataclass(frozen=True)
class Ngrams:
    """The vocabulary: sorted hashes of the n-grams found in at least MIN_UNITS training units.

    A text's character n-grams are those of its words. So their matrix is the product of two far
    smaller ones, texts by words and words by n-grams, and is never built.
    """

    terms: np.ndarray  # word unigrams and bigrams
    pieces: np.ndarray  # character n-grams
    most_words: np.ndarray  # words read per text; empty (no limit) except in format version 2

    @classmethod
    def fit(cls, sets: "NgramSets", units: np.ndarray, most: int) -> Self:
        """Keep at most the `most` commonest word n-grams, and as many character n-grams."""
        unpruned = cls(np.unique(sets.terms.columns), np.unique(sets.pieces.columns), units[:0])
        kept = []
        for hashes, block in zip((unpruned.terms, unpruned.pieces), unpruned(sets), strict=True):
            counts = units_with(block, units)
            commonest = np.argsort(-counts, kind="stable")[:most]
            kept.append(np.sort(hashes[commonest[counts[commonest] >= MIN_UNITS]]))
        return cls(kept[0], kept[1], unpruned.most_words)

    def __call__(self, sets: "NgramSets") -> list[FactoredMatrix]:
        """Return two feature blocks: word n-grams, then character n-grams."""
        words = sets.words.matrix(np.arange(len(sets.pieces.ends) - 1))
        return [[sets.terms.matrix(self.terms)], [words, sets.pieces.matrix(self.pieces)]]


def units_with(block: FactoredMatrix, units: np.ndarray) -> np.ndarray:
    """Count the units in which each feature is non-zero. No value may be negative."""
    membership = sparse.csr_array((np.ones(len(units), np.float32), (units, np.arange(len(units)))))
    counts = np.zeros(block[-1].shape[1], np.int64)
    for start in range(0, membership.shape[0], _UNITS_AT_ONCE):
        product = reduce(matmul, block, membership[start : start + _UNITS_AT_ONCE])
        counts += np.bincount(product.indices, minlength=len(counts))
    return counts


@dataclass(frozen=True)
class _IntSets:
    """A set of integers for each row, stored like a CSR matrix's indices and row pointers."""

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
        """Indicator matrix [rows, known]. Rows are L2-normalised before unknown values drop out."""
        positions = np.searchsorted(known, self.columns).astype(np.int32)
        kept = np.append(known, known.dtype.type(0))[positions] == self.columns
        kept &= positions < len(known)
        sizes = np.diff(self.ends)
        values = np.repeat(np.maximum(sizes, 1).astype(np.float32) ** -0.5, sizes)
        ends = np.append(0, np.cumsum(kept))[self.ends].astype(np.int32)
        return sparse.csr_array((values[kept], positions[kept], ends), (len(sizes), len(known)))


@dataclass(frozen=True)
class NgramSets:
    terms: _IntSets  # each row's word n-gram hashes
    words: _IntSets  # each row's words, as row indices into `pieces`
    pieces: _IntSets  # each distinct word's character n-gram hashes

    @classmethod
    def of(cls, texts: np.ndarray, most_words: int | None = None) -> Self:
        """Hash the n-grams of `texts` [rows, columns]. Each column has its own vocabulary."""
        from fairpipe.encoders.hashing import words_of  # a table's model needs no encoder

        word_ids: dict[tuple[int, str], int] = {}
        words, ends = array("I"), [0]

        def terms() -> Iterator[set[int]]:
            for row in texts:
                hashes, ids = set(), set()
                for column, text in enumerate(row):
                    tokens = words_of(text)[:most_words]
                    ids |= {word_ids.setdefault((column, word), len(word_ids)) for word in tokens}
                    pairs = map(" ".join, pairwise(["", *tokens, ""]))
                    hashes |= _hashes([*tokens, *pairs], column)
                words.extend(sorted(ids))
                ends.append(len(words))
                yield hashes

        return cls(
            _IntSets.of(terms()),
            _IntSets(np.array(words, np.uint32), np.array(ends)),
            _IntSets.of(_hashes(_char_ngrams(word), column) for column, word in word_ids),
        )


def _char_ngrams(word: str) -> list[str]:
    word = f"<{word[:_MAX_LETTERS]}>"
    return [word[at : at + size] for size in _LENGTHS for at in range(len(word) - size + 1)]


def _hashes(terms: list[str], column: int) -> set[int]:
    return {crc32(term.encode(errors="replace"), column) for term in terms}
