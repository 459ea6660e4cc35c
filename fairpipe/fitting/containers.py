"""What Python users pass as X, as a model's inputs: arrays, sparse matrices, texts and frames."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from fairpipe.data.inputs import Inputs
from fairpipe.errors import FairpipeError
from fairpipe.fitting.reading import InputReader
from fairpipe.fitting.source import Source, kept_categories
from fairpipe.tables.arrays import batch_of, frame_columns
from fairpipe.tables.columns import Column
from fairpipe.tables.features import FeatureColumn, FeatureReader, storable
from fairpipe.tables.headers import listed
from fairpipe.tables.numbers import NumberReader
from fairpipe.tables.spellings import NO_WORDS

_NUMBERS: Any = {
    "accept_sparse": "csr",
    "dtype": (np.float64, np.float32),
    "ensure_all_finite": "allow-nan",
}
_MANY_VALUES = 254


def source_of(X: Any, owner: BaseEstimator) -> tuple[Source, Inputs, list[str]]:
    """For fitting: what the model reads, X as its inputs, and notes. `owner` learns X's width."""
    if owner.estimator is not None:
        return _wrapped_source(X, owner), Inputs(raw=_indexable(X)), []
    if _is_texts(X):
        source = Source(texts=(str(getattr(X, "name", None) or "text"),))
        return source, *inputs_for(X, source, owner)
    if (columns := frame_columns(X)) is None:
        matrix = validate_data(owner, X, **_NUMBERS)
        width = matrix.shape[1]
        is_sparse = sparse.issparse(matrix)
        source = Source(sparse_width=width) if is_sparse else Source(features=_numbered(width))
        return source, _matrix_inputs(matrix, source), []
    if not columns:
        raise FairpipeError("X has no columns.")
    owner.n_features_in_, owner.feature_names_in_ = len(columns), np.array(list(columns), object)
    batch, names = batch_of(columns), list(columns)
    declared = {at: True for at, one in enumerate(columns.values()) if _is_categorical(one)}
    texts = [at for at, one in batch.columns.items() if at not in declared and _is_prose(one)]
    numbers = NumberReader("", {at: name for at, name in enumerate(names) if at not in texts}, ",")
    reader = FeatureReader(numbers, NO_WORDS, declared)
    reader.add(batch)
    table, found = reader.finish()
    features, notes = kept_categories(table, found, slice(None))
    source = Source(texts=tuple(names[at] for at in texts), features=features)
    inputs = Inputs(
        table=table if features else None,
        levels=source.levels,
        texts=np.array([batch.columns[at].texts() for at in texts], object).T if texts else None,
    )
    return source, inputs, numbers.finish() + reader.notes + notes


def inputs_for(X: Any, source: Source, owner: BaseEstimator) -> tuple[Inputs, list[str]]:
    """For predicting. A frame's columns are found by name, and an array's by position."""
    if source.wrapped:
        return Inputs(raw=_indexable(X)), []
    columns, wanted = frame_columns(X), source.columns
    is_numbers = not (source.texts or source.scores or any(source.levels))
    is_numbered = source.sparse_width or source.features == _numbered(len(source.features))
    if is_numbers and (columns is None or (is_numbered and not columns.keys() >= {*wanted, "x0"})):
        checker = type(owner)()  # that knows the width, and not the names
        checker.n_features_in_ = source.sparse_width or len(source.levels)
        matrix = validate_data(
            checker, X if columns is None else np.asarray(X), reset=False, **_NUMBERS
        )
        return _matrix_inputs(matrix, source), []
    if columns is None:
        cells = np.asarray(X, object)
        has_order = len(wanted) == 1 or not (source.texts or source.scores)
        if not has_order or cells.ndim not in (1, 2) or cells.size != len(cells) * len(wanted):
            raise FairpipeError(f"the model reads {listed(wanted)}. Pass a data frame with those.")
        columns = dict(zip(wanted, cells.reshape(len(cells), len(wanted)).T, strict=True))
    if absent := [name for name in wanted if name not in columns]:
        raise FairpipeError(f"X lacks the column(s) {listed(absent)}, which the model reads.")
    reader = InputReader(source)
    inputs, present = reader.read(batch_of({name: columns[name] for name in wanted}))
    if source.scores and not present.all():
        raise FairpipeError(f"{(~present).sum():,} row(s) of X have no score. Leave those out.")
    return inputs, reader.finish()


def comparable(raw: Any) -> tuple[list[str], Any]:
    """A wrapped estimator's X as texts or as numbers, in which copied rows can be found."""
    if sparse.issparse(raw):
        return [], raw
    if _is_texts(raw):
        return list(map(str, raw)), None
    if hasattr(raw, "iloc") and raw.ndim == 2:
        from pandas.util import hash_array

        columns = (column.astype(str).to_numpy(object) for _, column in raw.items())
        return [], np.column_stack([hash_array(column) >> np.uint64(12) for column in columns])
    return [], raw if raw.ndim == 2 and raw.dtype.kind in "biuf" and raw.size else None


def _matrix_inputs(matrix: Any, source: Source) -> Inputs:
    if source.sparse_width:
        matrix = sparse.csr_array(matrix)
        if np.isnan(matrix.data).any():
            raise FairpipeError("a sparse X cannot hold NaN. Pass a dense one, or fill them in.")
        return Inputs(sparse=matrix)
    table = storable(matrix.toarray() if sparse.issparse(matrix) else matrix, matrix.shape[1])
    if source.refuses_gaps and np.isnan(table).any():
        raise FairpipeError("X holds NaN, which a model of format 1 cannot read. Fit it again.")
    return Inputs(table=table)


def _wrapped_source(X: Any, owner: BaseEstimator) -> Source:
    """With columns, if `fairpipe predict` could make such an X from a file."""
    raw = _indexable(X)
    if _is_texts(raw):
        return Source(wrapped="text", texts=(str(getattr(X, "name", None) or "text"),))
    if raw.ndim == 2:
        validate_data(owner, raw, skip_check_array=True)
    if isinstance(raw, np.ndarray) and raw.ndim == 2 and raw.dtype.kind in "biuf":
        return Source(wrapped="array", features=_numbered(raw.shape[1]))
    if hasattr(owner, "feature_names_in_") and all(one.kind in "biuf" for one in raw.dtypes):
        return Source(wrapped="frame", features=tuple(map(FeatureColumn, raw.columns)))
    return Source(wrapped="other")


def _indexable(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "to_pandas"):  # Polars' and Arrow's
        return X.to_pandas()
    return X if hasattr(X, "iloc") else np.asarray(X, object if _is_texts(X) else None)


def _numbered(width: int) -> tuple[FeatureColumn, ...]:
    return tuple(FeatureColumn(f"x{place}") for place in range(width))


def _is_texts(X: Any) -> bool:
    if sparse.issparse(X) or frame_columns(X) is not None or getattr(X, "ndim", 1) != 1:
        return False
    cells = X.to_pylist() if hasattr(X, "to_pylist") else X
    return (
        hasattr(X, "__iter__") and not isinstance(X, str) and any(isinstance(c, str) for c in cells)
    )


def _is_categorical(column: Any) -> bool:
    return str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum"))


def _is_prose(column: Column) -> bool:
    """Many different values of several words each."""
    if not column.has_text():
        return False
    texts = [text for text in column.texts() if text]
    spaces = sum(" " in text.strip() or not text.isascii() for text in texts)
    return len(set(texts)) > min(_MANY_VALUES, len(texts) / 2) and spaces > len(texts) / 2
