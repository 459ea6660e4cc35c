"""Reading Python inputs: arrays, sparse matrices, texts and data frames, and their labels."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from fairpipe.data.checks import with_data_warnings
from fairpipe.data.columns import InputColumns
from fairpipe.data.dataset import TRAIN, Dataset
from fairpipe.data.duplicates import as_numbers, duplicate_ids
from fairpipe.data.inputs import Inputs
from fairpipe.data.splitting import cells_of
from fairpipe.errors import FairpipeError
from fairpipe.fitting.calibrated import joined_texts
from fairpipe.fitting.serving import PredictionPass
from fairpipe.tables import MISSING, Categories, TableReader, arrays, read_table
from fairpipe.tables.categories import check_sizes
from fairpipe.tables.features import FeatureColumn, feature_matrix
from fairpipe.tables.identifiers import is_identifier
from fairpipe.tables.spellings import MissingWords
from fairpipe.tables.strings import quoted


def dataset_of(
    X: Any, y: Any, sensitive_features: Any, sample_weight: Any, is_wrapped: bool
) -> tuple[Dataset, np.ndarray]:
    """Return the dataset to fit on, and the user's original label for each class code."""
    if y is None:
        raise FairpipeError("FairClassifier requires y to be passed, but the target y is None.")
    others = {"sensitive_features": sensitive_features, "sample_weight": sample_weight}
    notes = arrays.index_mismatch_notes(X=X, y=y, **others)
    if is_wrapped:
        columns, inputs = _wrapped_columns(X), Inputs(raw=_indexable(X))
    else:
        columns, inputs, reading_notes = _read_training_inputs(X)
        notes += reading_notes
    y = _labels(y)
    if len(y) != len(inputs):
        raise FairpipeError(f"X and y have inconsistent numbers of samples: {len(inputs), len(y)}.")
    weights = _weights(sample_weight, len(y))
    kept: Any = slice(None) if weights is None or weights.all() else weights > 0
    inputs = inputs[kept]
    classes, codes = np.unique(y[kept], return_inverse=True)
    if len(classes) < 2:
        raise FairpipeError("y has only one class, and a classifier needs two.")
    labels = Categories(codes, list(map(str, classes)), "y")

    groups = None
    if sensitive_features is not None:
        groups = arrays.groups_of(sensitive_features, len(y)).select(kept)
    if groups is not None and len(groups.names) > 1:
        check_sizes(labels, groups, len(classes))
    else:
        notes.append("sensitive_features does not name two groups, so a plain model is trained.")
        groups = Categories(np.zeros_like(codes), ["everybody"], "sensitive_features")

    texts = [] if inputs.texts is None else joined_texts(inputs)
    features = inputs.table if inputs.sparse is None else inputs.sparse
    units = duplicate_ids(
        list(map(str, inputs.raw)) if columns.wrapped == "text" else texts,
        as_numbers(inputs.raw) if is_wrapped else features,
        cells_of(codes, groups.codes),
    )
    dataset = Dataset(
        texts=texts or None,
        text_columns=inputs.texts,
        features=features,
        raw=inputs.raw,
        labels=codes,
        groups=groups.codes.astype(np.int64),
        splits=np.full(len(codes), TRAIN),
        units=units,
        weights=None if weights is None else weights[kept],
        class_names=labels.names,
        group_names=groups.names,
        origin="own",
        description="Your own rows, from Python.",
        notes=[*notes, *groups.notes],
        dev_split_is_random=True,
        columns=columns,
        classes_are_text=isinstance(classes[0], str),
    )
    return with_data_warnings(dataset, {groups.column: groups.codes}), classes


def inputs_for(X: Any, serving: PredictionPass) -> tuple[Inputs, list[str]]:
    """Return inputs to predict from, and notes. Match a frame by name and an array by position."""
    columns = serving.model.columns
    if columns.wrapped:
        return Inputs(raw=_indexable(X)), []
    frame, wanted = arrays.frame_columns(X), columns.names
    order = columns.given or tuple(wanted)
    has_categories = any(feature.categories is not None for feature in columns.features)
    if not (columns.texts or columns.scores or has_categories):
        if frame is None:
            return _matrix_inputs(_matrix(X), columns), []
        if order == numbered(len(order)) and not frame.keys() >= {*wanted, "x0"}:
            return _matrix_inputs(_matrix(np.asarray(X)), columns), []  # fitted without names
    if frame is None:
        values = np.asarray(X, object)
        has_order = len(order) == 1 or columns.given or not (columns.texts or columns.scores)
        if not has_order or values.ndim not in (1, 2) or values.size != len(values) * len(order):
            raise FairpipeError(f"the model reads {quoted(wanted)}. Pass a data frame with those.")
        frame = dict(zip(order, values.reshape(len(values), len(order)).T, strict=True))
    if absent := [name for name in wanted if name not in frame]:
        raise FairpipeError(f"X lacks the column(s) {quoted(absent)}, which the model reads.")
    file = TableReader({name: frame[name] for name in wanted}, wanted, options=columns.reading)
    [batch] = file.batches()
    inputs, usable = serving.read(file, batch)
    if columns.scores and not usable.all():
        lacking = " or ".join(serving.lacking)
        raise FairpipeError(f"{(~usable).sum():,} row(s) of X have no {lacking}. Leave those out.")
    serving.lacking.clear()  # in Python, an empty text is predicted like any other
    return inputs, file.notes()


def numbered(width: int) -> tuple[str, ...]:
    """Return the names x0, x1, ... for an array's columns."""
    return tuple(f"x{index}" for index in range(width))


def _read_training_inputs(X: Any) -> tuple[InputColumns, Inputs, list[str]]:
    """Read X for fitting. Return the description of its columns, its inputs, and notes."""
    if _is_texts(X):
        name = _text_name(X)
        texts = np.array(read_table({name: X}, texts=[name]).texts[name], object)
        return InputColumns(texts=(name,)), Inputs(texts=texts[:, None]), []
    if (frame := arrays.frame_columns(X)) is None:
        matrix = _matrix(X)
        if sparse.issparse(matrix):
            columns = InputColumns(sparse_width=matrix.shape[1])
            return columns, _matrix_inputs(matrix, columns), []
        names = numbered(matrix.shape[1])
        ids = [name for name, col in zip(names, matrix.T, strict=True) if is_identifier(name, col)]
        ids = ids if len(ids) < len(names) else []
        features = tuple(FeatureColumn(name) for name in names if name not in ids)
        columns = InputColumns(features=features, given=names)
        notes = [f"left out {quoted(ids)}: row numbers or other identifiers"] if ids else []
        return columns, _matrix_inputs(matrix, columns), notes
    text_cols, categorical = arrays.text_columns(frame), arrays.categorical_columns(frame)
    feature_names = ["*"] if len(text_cols) < len(frame) else []
    table = read_table(frame, texts=text_cols, features=feature_names, categorical=categorical)
    inputs = Inputs(
        table=table.features if table.feature_columns else None,
        texts=np.array([table.texts[name] for name in text_cols], object).T if text_cols else None,
    )
    columns = InputColumns(texts=text_cols, features=table.feature_columns, given=tuple(frame))
    return columns, inputs, table.notes


def _matrix(X: Any) -> Any:
    return check_array(X, "csr", dtype=(np.float64, np.float32), ensure_all_finite="allow-nan")


def _matrix_inputs(matrix: Any, columns: InputColumns) -> Inputs:
    left_out = len(columns.given) - len(columns.features) if columns.given else 0
    if matrix.shape[1] != (width := columns.sparse_width or len(columns.levels) + left_out):
        raise FairpipeError(
            f"X has {matrix.shape[1]} features, but FairClassifier is expecting {width} features "
            "as input."
        )
    if columns.sparse_width:
        matrix = sparse.csr_array(matrix)
        if np.isnan(matrix.data).any():
            raise FairpipeError("a sparse X cannot hold NaN. Pass a dense one, or fill them in.")
        return Inputs(sparse=matrix)
    table = matrix.toarray() if sparse.issparse(matrix) else matrix
    if left_out:
        table = table[:, np.isin(columns.given, columns.names)]
    if codes := MissingWords(columns.reading.missing).numbers:
        table = np.where(np.isin(table, np.array(codes, table.dtype)), np.nan, table)
    if columns.rejects_missing and np.isnan(table).any():
        raise FairpipeError("X holds NaN, which a model of format 1 cannot read. Fit it again.")
    return Inputs(table=feature_matrix(table), levels=columns.levels)


def _wrapped_columns(X: Any) -> InputColumns:
    """Describe a wrapped estimator's X. Record features or a text only if a file can supply it."""
    if _is_texts(X):
        return InputColumns(wrapped="text", texts=(_text_name(X),))
    raw = _indexable(X)
    if sparse.issparse(raw) or raw.ndim != 2:
        return InputColumns(wrapped="other", sparse_width=raw.shape[1] if raw.ndim == 2 else None)
    is_frame = hasattr(raw, "columns")
    has_names = is_frame and all(isinstance(name, str) for name in raw.columns)
    names = tuple(raw.columns) if has_names else numbered(raw.shape[1])
    is_numeric = all(dtype.kind in "biuf" for dtype in (raw.dtypes if is_frame else [raw.dtype]))
    if not is_numeric or is_frame != has_names:
        return InputColumns(wrapped="other", given=names)
    features = tuple(map(FeatureColumn, names))
    return InputColumns(wrapped="frame" if is_frame else "array", features=features, given=names)


def _weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise FairpipeError(f"sample_weight has the shape {weights.shape}. Give one for each row.")
    if weights.min() < 0 or not weights.any():
        raise FairpipeError("no sample_weight may be negative, and not every weight zero.")
    return weights


def _labels(y: Any) -> np.ndarray:
    """Return y as an array of its own type: scikit-learn would cast nullable integers to floats."""
    if not (sparse.issparse(y) or type(y) is np.ndarray):
        if missing := int((arrays.categories_of(y, "y").codes == MISSING).sum()):
            raise FairpipeError(f"y has {missing:,} missing label(s) or NaN. Leave those rows out.")
        is_list = isinstance(y, list | tuple)
        y = np.asarray(y, object if is_list else None)
        if y.dtype == object:
            if len(are_text := {isinstance(label, str) for label in y.flat}) > 1:
                raise FairpipeError("y mixes text with other labels. Give all of them one type.")
            y = y if are_text == {True} and not is_list else np.array(y.tolist())
    y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(y)
    return y


def _indexable(X: Any) -> Any:
    """Return X in a container whose rows can be indexed by position."""
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "to_pandas"):  # Polars and Arrow
        return X.to_pandas()
    return X if hasattr(X, "iloc") else np.asarray(X, object if _is_texts(X) else None)


def _text_name(X: Any) -> str:
    return str(getattr(X, "name", None) or "text")


def _is_texts(X: Any) -> bool:
    if sparse.issparse(X) or arrays.frame_columns(X) is not None or getattr(X, "ndim", 1) != 1:
        return False
    values = X.to_pylist() if hasattr(X, "to_pylist") else X
    is_sequence = hasattr(X, "__iter__") and not isinstance(X, str)
    return is_sequence and any(isinstance(value, str) for value in values)
