"""What Python users pass: arrays, sparse matrices, texts and data frames, with their labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from fairpipe.data.copies import copied_inputs, related_notes
from fairpipe.data.dataset import TRAIN, Dataset
from fairpipe.data.inputs import Inputs
from fairpipe.data.leaks import leak_notes
from fairpipe.data.source import InputColumns
from fairpipe.data.splitting import cells_of
from fairpipe.errors import FairpipeError
from fairpipe.fitting.serving import Serving
from fairpipe.tables import MISSING, Categories, TableFile, arrays, read_table
from fairpipe.tables.categories import check_sizes
from fairpipe.tables.features import FeatureColumn, feature_matrix
from fairpipe.tables.headers import listed
from fairpipe.tables.identifiers import is_identifier
from fairpipe.tables.spellings import MissingWords

_NUMBERS: Any = {
    "accept_sparse": "csr",
    "dtype": (np.float64, np.float32),
    "ensure_all_finite": "allow-nan",
}


def dataset_of(
    X: Any, y: Any, sensitive_features: Any, sample_weight: Any, owner: BaseEstimator
) -> tuple[Dataset, np.ndarray]:
    """Rows to fit on, and the user's label for each class code. `owner` learns X's width."""
    if y is None:
        raise FairpipeError("FairClassifier requires y to be passed, but the target y is None.")
    others = {"sensitive_features": sensitive_features, "sample_weight": sample_weight}
    notes = arrays.pairing_notes(X=X, y=y, **others)
    source, inputs = _read_for_fitting(X, owner, notes)
    y = check_array(
        column_or_1d(_labels(y), warn=True), ensure_2d=False, dtype=None, input_name="y"
    )
    check_classification_targets(y)
    if len(y) != len(inputs):
        raise FairpipeError(f"X and y have inconsistent numbers of samples: {len(inputs), len(y)}.")
    weights = _weights(sample_weight, len(y))
    kept = slice(None) if weights is None or weights.all() else weights > 0
    inputs, (classes, labels) = inputs[kept], np.unique(y[kept], return_inverse=True)
    if len(classes) < 2:
        raise FairpipeError("y has only one class, and a classifier needs two.")
    names = list(map(str, classes))
    groups = _groups(sensitive_features, len(y), kept, Categories(labels, names, "y"), notes)

    texts = None if inputs.texts is None else ["\n".join(row) for row in inputs.texts]
    features = inputs.table if inputs.sparse is None else inputs.sparse
    compared = (texts or [], features) if inputs.raw is None else _comparable(inputs.raw)
    units = copied_inputs(*compared, cells_of(labels, groups.codes))
    if inputs.table is not None:
        notes += leak_notes(inputs.table, source.features, labels, {groups.column: groups.codes})
    dataset = Dataset(
        texts=texts,
        text_columns=inputs.texts,
        features=features,
        raw=inputs.raw,
        labels=labels,
        groups=groups.codes.astype(np.int64),
        splits=np.full(len(labels), TRAIN),
        units=units,
        weights=None if weights is None else weights[kept],
        class_names=names,
        group_names=groups.names,
        origin="own",
        description="Your own rows, from Python.",
        notes=notes + related_notes(units),
        dev_is_drawn=True,
        source=source,
        classes_are_text=isinstance(classes[0], str),
    )
    return dataset, classes


def inputs_for(X: Any, serving: Serving, owner: BaseEstimator) -> tuple[Inputs, list[str]]:
    """For predicting. A frame's columns are found by name, and an array's by position."""
    source = serving.model.source
    if source.wrapped:
        return Inputs(raw=_indexable(X)), []
    columns, wanted = arrays.frame_columns(X), source.columns
    given = list(source.given or wanted)
    is_numbers = not (
        source.texts or source.scores or any(c.categories is not None for c in source.features)
    )
    is_numbered = source.sparse_width or given == _numbered(len(given))
    if is_numbers and (columns is None or (is_numbered and not columns.keys() >= {*wanted, "x0"})):
        checker = type(owner)()  # that knows the width, and not the names
        checker.n_features_in_ = source.sparse_width or len(source.levels) + len(given) - len(
            wanted
        )
        matrix = X if columns is None else np.asarray(X)
        return _matrix_inputs(validate_data(checker, matrix, reset=False, **_NUMBERS), source), []
    if columns is None:
        cells = np.asarray(X, object)
        has_order = len(given) == 1 or source.given or not (source.texts or source.scores)
        if not has_order or cells.ndim not in (1, 2) or cells.size != len(cells) * len(given):
            raise FairpipeError(f"the model reads {listed(wanted)}. Pass a data frame with those.")
        columns = dict(zip(given, cells.reshape(len(cells), len(given)).T, strict=True))
    if absent := [name for name in wanted if name not in columns]:
        raise FairpipeError(f"X lacks the column(s) {listed(absent)}, which the model reads.")
    file = TableFile({name: columns[name] for name in wanted}, wanted, options=source.reading)
    [batch] = file.batches()
    inputs, present = serving.read(file, batch)
    if source.scores and not present.all():
        lacking = " or ".join(serving.lacking)
        raise FairpipeError(f"{(~present).sum():,} row(s) of X have no {lacking}. Leave those out.")
    serving.lacking.clear()  # here an empty text is a text
    return inputs, file.notes()


def _read_for_fitting(X: Any, owner: Any, notes: list[str]) -> tuple[InputColumns, Inputs]:
    if owner.estimator is not None:
        return _wrapped_source(X, owner), Inputs(raw=_indexable(X))
    if _is_texts(X):
        name = str(getattr(X, "name", None) or "text")
        table = read_table({name: X}, texts=[name])
        return InputColumns(texts=(name,)), Inputs(
            texts=np.array(table.texts[name], object)[:, None]
        )
    if (columns := arrays.frame_columns(X)) is None:
        matrix = validate_data(owner, X, **_NUMBERS)
        source = InputColumns(sparse_width=matrix.shape[1])
        if not sparse.issparse(matrix):
            names = _numbered(matrix.shape[1])
            kept = [
                n for n, column in zip(names, matrix.T, strict=True) if not is_identifier(n, column)
            ]
            if left_out := [name for name in names if kept and name not in kept]:
                notes.append(f"left out {listed(left_out)}: row numbers or other identifiers")
            features = tuple(map(FeatureColumn, kept or names))
            source = InputColumns(features=features, given=tuple(names))
        return source, _matrix_inputs(matrix, source)
    if not columns:
        raise FairpipeError("X has no columns.")
    owner.n_features_in_, owner.feature_names_in_ = len(columns), np.array(list(columns), object)
    categorical = arrays.categorical_columns(columns)
    texts = [name for name in arrays.text_columns(columns) if name not in categorical]
    features_wanted = ["*"] if len(texts) < len(columns) else []
    table = read_table(columns, texts=texts, features=features_wanted, categorical=categorical)
    notes += table.notes
    source = InputColumns(texts=texts, features=table.feature_columns, given=tuple(columns))
    return source, Inputs(
        table=table.features if table.feature_columns else None,
        texts=np.array([table.texts[name] for name in texts], object).T if texts else None,
    )


def _matrix_inputs(matrix: Any, source: InputColumns) -> Inputs:
    if source.sparse_width:
        matrix = sparse.csr_array(matrix)
        if np.isnan(matrix.data).any():
            raise FairpipeError("a sparse X cannot hold NaN. Pass a dense one, or fill them in.")
        return Inputs(sparse=matrix)
    table = matrix.toarray() if sparse.issparse(matrix) else matrix
    if len(source.given) > len(source.features):
        table = table[:, np.isin(source.given, source.columns)]
    if codes := MissingWords(source.reading.missing).numbers:
        table = np.where(np.isin(table, np.array(codes, table.dtype)), np.nan, table)
    if source.refuses_gaps and np.isnan(table).any():
        raise FairpipeError("X holds NaN, which a model of format 1 cannot read. Fit it again.")
    return Inputs(table=feature_matrix(table), levels=source.levels)


def _wrapped_source(X: Any, owner: BaseEstimator) -> InputColumns:
    """With columns, if `fairpipe predict` could make such an X from a file."""
    raw = _indexable(X)
    if _is_texts(raw):
        return InputColumns(wrapped="text", texts=(str(getattr(X, "name", None) or "text"),))
    if raw.ndim == 2:
        validate_data(owner, raw, skip_check_array=True)
    if isinstance(raw, np.ndarray) and raw.ndim == 2 and raw.dtype.kind in "biuf":
        features = tuple(map(FeatureColumn, _numbered(raw.shape[1])))
        return InputColumns(wrapped="array", features=features)
    if hasattr(owner, "feature_names_in_") and all(dtype.kind in "biuf" for dtype in raw.dtypes):
        return InputColumns(wrapped="frame", features=tuple(map(FeatureColumn, raw.columns)))
    return InputColumns(wrapped="other")


def _comparable(raw: Any) -> tuple[list[str], Any]:
    """A wrapped estimator's X as texts or as numbers, in which copied rows can be found."""
    if sparse.issparse(raw):
        return [], raw
    if _is_texts(raw):
        return list(map(str, raw)), None
    if hasattr(raw, "iloc") and raw.ndim == 2:
        columns = [column for _, column in raw.items()]
        coded = [c if c.dtype.kind == "f" else c.astype(str).factorize()[0] for c in columns]
        return [], np.column_stack(coded).astype(float)
    return [], raw if raw.ndim == 2 and raw.dtype.kind in "biuf" and raw.size else None


def _groups(values: Any, rows: int, kept: Any, labels: Categories, notes: list[str]) -> Categories:
    """One group for everybody, with a note, if there are no two to compare."""
    groups = None if values is None else arrays.groups_of(values, rows).select(kept)
    if groups is None or len(groups.names) < 2:
        lack = "was not given" if groups is None else "has fewer than two groups"
        notes.append(f"sensitive_features {lack}, so a plain model is trained.")
        return replace(labels, codes=np.zeros_like(labels.codes), names=["everybody"])
    check_sizes(labels, groups, len(labels.names))
    notes += groups.notes
    if unknown := int((groups.codes == MISSING).sum()):
        notes.append(f"{unknown:,} rows have no group: their chances of each are estimated")
    return groups


def _weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise FairpipeError(f"sample_weight has the shape {weights.shape}. Give one for each row.")
    if weights.min() < 0 or not weights.any():
        raise FairpipeError("no sample_weight may be negative, and not every weight zero.")
    return weights


def _labels(y: Any) -> Any:
    """As an array of their own type: scikit-learn would make floats of nullable integers."""
    if sparse.issparse(y) or type(y) is np.ndarray:
        return y
    if missing := int((arrays.categories_of(y, "y").codes == MISSING).sum()):
        raise FairpipeError(f"y has {missing:,} missing label(s) or NaN. Leave those rows out.")
    is_list = isinstance(y, list | tuple)
    array = np.asarray(y, dtype=object if is_list else None)
    if array.dtype != object:
        return array
    if len(kinds := {isinstance(label, str) for label in array.flat}) > 1:
        raise FairpipeError("y mixes text with other labels. Give all of them one type.")
    return array if kinds == {True} and not is_list else np.array(array.tolist())


def _indexable(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "to_pandas"):  # Polars' and Arrow's
        return X.to_pandas()
    return X if hasattr(X, "iloc") else np.asarray(X, object if _is_texts(X) else None)


def _numbered(width: int) -> list[str]:
    return [f"x{place}" for place in range(width)]


def _is_texts(X: Any) -> bool:
    if sparse.issparse(X) or arrays.frame_columns(X) is not None or getattr(X, "ndim", 1) != 1:
        return False
    cells = X.to_pylist() if hasattr(X, "to_pylist") else X
    is_sequence = hasattr(X, "__iter__") and not isinstance(X, str)
    return is_sequence and any(isinstance(cell, str) for cell in cells)
