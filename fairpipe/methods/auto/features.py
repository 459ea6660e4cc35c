"""Turning inputs into the matrices that the base models read."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from fairpipe.data.inputs import MIN_UNITS, Inputs
from fairpipe.data.scaling import Scaling
from fairpipe.methods.auto.ngrams import Block, Ngrams, NgramSets, units_with

_VECTOR_VARIANCE = 32  # in all: as much as this many columns of a table
_NARROW = 256  # columns: a sparse matrix this narrow is read as a table,
_FULL = 0.25  # and so is any column with this share of values that are not zero
_MAX_WEIGHTS = 2**22  # in a block of n-grams, over all classes and groups


@dataclass(frozen=True)
class Features:
    """The same rows, as each kind of model reads them."""

    inputs: Inputs
    table: np.ndarray  # for trees
    levels: np.ndarray  # each column's number of categories
    dense: np.ndarray  # the scaled table beside the vectors
    blocks: list[Block]  # wide, sparse features


@dataclass(frozen=True)
class Featuriser:
    """Makes `Features`. It is fitted to inputs alone, so every fold can share it."""

    scaling: Scaling
    ngrams: Ngrams
    centre: np.ndarray  # of the vectors
    spread: np.ndarray  # [1]
    full_columns: np.ndarray  # of a sparse matrix
    typical: np.ndarray  # each sparse column's median size, where it is not zero

    @classmethod
    def fit(cls, inputs: Inputs, units: np.ndarray, outputs: int) -> tuple[Self, Features]:
        none = np.zeros(0, np.int64)
        full, typical = none, none
        if inputs.sparse is not None:
            full, typical = _sparse_columns(inputs.sparse, units)
        table = _table(inputs, full)
        levels = np.array(inputs.levels or [0] * table.shape[1], np.int64)
        centre, variance = none, 1.0
        if inputs.vectors is not None:
            sample = inputs.vectors[:: 1 + len(inputs) // 20_000]
            centre, variance = sample.mean(axis=0), float(sample.var(axis=0).sum()) or 1.0
        sets = None if inputs.texts is None else NgramSets.of(inputs.texts)
        most = min(2**18, _MAX_WEIGHTS // outputs)
        ngrams = Ngrams(none, none, none) if sets is None else Ngrams.fit(sets, units, most)
        spread = np.sqrt([variance / _VECTOR_VARIANCE], dtype=np.float32)
        featuriser = cls(Scaling.fit(table, levels), ngrams, centre, spread, full, typical)
        return featuriser, featuriser(inputs, sets)

    def __call__(self, inputs: Inputs, sets: NgramSets | None = None) -> Features:
        table = _table(inputs, self.full_columns)
        dense, blocks = self.scaling(table), []
        if inputs.vectors is not None:
            dense = np.concatenate([dense, inputs.vectors], axis=1, dtype=np.float32)
            vectors = dense[:, -len(self.centre) :]
            vectors -= self.centre
            vectors /= self.spread
        if inputs.texts is not None:
            blocks += self.ngrams(sets or NgramSets.of(inputs.texts, *self.ngrams.most_words))
        if len(self.typical) > _NARROW:
            blocks.append([_squashed(inputs.sparse, self.typical)])
        return Features(inputs, table, self.scaling.levels, dense, blocks)


def _table(inputs: Inputs, full_columns: np.ndarray) -> np.ndarray:
    if inputs.sparse is not None:
        return inputs.sparse[:, full_columns].toarray()
    return np.zeros((len(inputs), 0)) if inputs.table is None else inputs.table


def _sparse_columns(matrix: Any, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which columns to read as a table, and every column's median size: infinite if it is rare."""
    columns = abs(sparse.csc_array(matrix, dtype=np.float64))
    columns.eliminate_zeros()
    filled = np.diff(columns.indptr)
    owners = np.repeat(np.arange(len(filled)), filled)
    ordered = np.append(columns.data[np.lexsort((columns.data, owners))], 1)
    is_common = units_with([columns], units) >= MIN_UNITS
    typical = np.where(is_common, ordered[columns.indptr[:-1] + filled // 2], np.inf)
    fullest = np.sort(np.argsort(-filled, kind="stable")[:_NARROW])
    if len(filled) > _NARROW:
        fullest = fullest[filled[fullest] >= _FULL * matrix.shape[0]]
    return fullest, typical


def _squashed(matrix: Any, typical: np.ndarray) -> sparse.csr_array:
    """Each value against its column's typical one, with a bound; then rows of length 1."""
    rows = sparse.csr_array(matrix)
    values = np.tanh(rows.data / typical[rows.indices] / 2).astype(np.float32)
    rows = sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)).clip(1e-6), np.diff(rows.indptr))
    return rows
