"""Turning inputs into the matrices that the base models read."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from fairpipe.data.inputs import MIN_UNITS, Inputs
from fairpipe.data.scaling import Scaling
from fairpipe.methods.auto.ngrams import FactoredMatrix, Ngrams, NgramSets, units_with

_VECTOR_VARIANCE = 32  # embeddings are scaled to this total variance, that of 32 table columns
_MAX_TABLE_COLUMNS = 256  # a sparse matrix with at most this many columns is read as a table
_MIN_DENSITY = 0.25  # in a wider one, only columns with this share of non-zeros join the table
_MAX_WEIGHTS = 2**22  # per kind of n-gram: n-grams × (classes + groups)


@dataclass(frozen=True)
class Features:
    """The same rows, in the form that each kind of base model needs."""

    inputs: Inputs
    table: np.ndarray  # for trees
    levels: np.ndarray  # each column's number of categories
    dense: np.ndarray  # the scaled table and the embeddings, side by side
    blocks: list[FactoredMatrix]  # wide, sparse features


@dataclass(frozen=True)
class Featuriser:
    """Turns `Inputs` into `Features`. It is fitted without labels, so all folds can share it."""

    scaling: Scaling
    ngrams: Ngrams
    centre: np.ndarray  # the embeddings' mean
    spread: np.ndarray  # [1]: the embeddings' scale
    full_columns: np.ndarray  # the columns of a sparse input that are read as a table
    typical: np.ndarray  # each sparse column's median non-zero magnitude

    @classmethod
    def fit(cls, inputs: Inputs, units: np.ndarray, outputs: int) -> tuple[Self, Features]:
        empty = np.zeros(0, np.int64)
        full, typical = empty, empty
        if inputs.sparse is not None:
            full, typical = _sparse_columns(inputs.sparse, units)
        table = _table(inputs, full)
        levels = np.array(inputs.levels or [0] * table.shape[1], np.int64)
        centre, variance = empty, 1.0
        if inputs.vectors is not None:
            sample = inputs.vectors[:: 1 + len(inputs) // 20_000]
            centre, variance = sample.mean(axis=0), float(sample.var(axis=0).sum()) or 1.0
        sets = None if inputs.texts is None else NgramSets.of(inputs.texts)
        limit = min(2**18, _MAX_WEIGHTS // outputs)
        ngrams = Ngrams(empty, empty, empty) if sets is None else Ngrams.fit(sets, units, limit)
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
        if len(self.typical) > _MAX_TABLE_COLUMNS:
            blocks.append([_tanh_normalised(inputs.sparse, self.typical)])
        return Features(inputs, table, self.scaling.levels, dense, blocks)


def _table(inputs: Inputs, full_columns: np.ndarray) -> np.ndarray:
    if inputs.sparse is not None:
        return inputs.sparse[:, full_columns].toarray()
    return np.zeros((len(inputs), 0)) if inputs.table is None else inputs.table


def _sparse_columns(matrix: Any, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns to read as a table, and each column's median magnitude (inf if rare)."""
    columns = abs(sparse.csc_array(matrix, dtype=np.float64))
    columns.eliminate_zeros()
    nonzeros = np.diff(columns.indptr)
    column_ids = np.repeat(np.arange(len(nonzeros)), nonzeros)
    ordered = np.append(columns.data[np.lexsort((columns.data, column_ids))], 1)
    is_common = units_with([columns], units) >= MIN_UNITS
    typical = np.where(is_common, ordered[columns.indptr[:-1] + nonzeros // 2], np.inf)
    densest = np.sort(np.argsort(-nonzeros, kind="stable")[:_MAX_TABLE_COLUMNS])
    if len(nonzeros) > _MAX_TABLE_COLUMNS:
        densest = densest[nonzeros[densest] >= _MIN_DENSITY * matrix.shape[0]]
    return densest, typical


def _tanh_normalised(matrix: Any, typical: np.ndarray) -> sparse.csr_array:
    """Scale each value by its column's median, squash it with tanh, and L2-normalise the rows."""
    rows = sparse.csr_array(matrix)
    values = np.tanh(rows.data / typical[rows.indices] / 2).astype(np.float32)
    rows = sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)).clip(1e-6), np.diff(rows.indptr))
    return rows
