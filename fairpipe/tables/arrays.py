"""Columns that are passed in Python: lists, arrays, Series and data frames of any library."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import combinations
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas, is_pandas_dataframe, is_pandas_series

from fairpipe.errors import FairpipeError
from fairpipe.tables.bins import binned, edges_by_column
from fairpipe.tables.categories import Categories, CategoryReader, joined_groups
from fairpipe.tables.columns import ArrowColumn, Batch, Cells, Column, NumberColumn
from fairpipe.tables.headers import Header
from fairpipe.tables.identifiers import IdentifierReader
from fairpipe.tables.numbers import NumberReader
from fairpipe.tables.source import Source
from fairpipe.tables.spellings import NO_WORDS

_FEW_ROWS = 10_000  # up to here Python's values are quicker than importing and calling Arrow
_NOT_FOR_ARROW = (nw.Object, nw.Unknown, nw.Int128, nw.UInt128)
_MANY_TEXTS = 254  # more different values than a model tells apart as categories


class FrameSource(Source):
    """A data frame or a dict of columns, as a file of one batch."""

    def __init__(self, frame: Any) -> None:
        super().__init__("the data frame")
        if not (columns := frame_columns(frame)):
            raise FairpipeError("expected a data frame, or a dict of columns, with some columns.")
        self.header, self._columns = Header(list(columns)), list(columns.values())

    def batches(self, positions: Sequence[int]) -> list[Batch]:
        names = self.header.names
        columns = {at: _column(self._columns[at], names[at]) for at in positions}
        rows = len(columns[positions[0]])
        for at, column in columns.items():
            if len(column) != rows:
                raise FairpipeError(
                    f"{names[at]} has {len(column):,} rows, but {names[positions[0]]} has {rows:,}."
                )
        if not rows:
            raise FairpipeError("the data frame has no rows.")
        return [Batch(1 + np.arange(rows), columns)]


def frame_columns(values: Any) -> dict[str, Any] | None:
    """The columns of a data frame or a dict, by name. None for anything else."""
    if (columns := _named_columns(values)) is None:
        return None
    if len(by_name := dict(columns)) < len(columns):
        raise FairpipeError("the data frame has two columns of one name. Rename one.")
    return by_name


def categorical_columns(columns: Mapping[str, Any]) -> list[str]:
    """The names of those whose type says that they hold categories."""
    types = {name: getattr(_series(column), "dtype", None) for name, column in columns.items()}
    return [name for name, dtype in types.items() if dtype in (nw.Categorical, nw.Enum)]


def text_columns(columns: Mapping[str, Any]) -> list[str]:
    """The names of those that hold prose: many different values, of several words each."""

    def is_prose(column: Column) -> bool:
        texts = list(filter(None, column.texts())) if column.has_text() else []
        phrases = sum(" " in text.strip() or not text.isascii() for text in texts)
        return len(set(texts)) > min(_MANY_TEXTS, len(texts) / 2) and phrases > len(texts) / 2

    categorical = categorical_columns(columns)
    others = [name for name in columns if name not in categorical]
    return [name for name in others if is_prose(_column(columns[name], name))]


def categories_of(values: Any, name: str, rows: int | None = None) -> Categories:
    """Labels or predictions. None, NaN and each library's null are missing."""
    advice = "Turn probabilities or one-hot rows into classes first."
    reader = CategoryReader(name)
    reader.add(_one_column(values, name, rows, "name", advice))
    return reader.finish()


def numbers_of(values: Any, name: str, rows: int | None = None) -> np.ndarray:
    """Scores or weights in float64, with NaN for what is missing."""
    advice = "From predict_proba, pass the positive class's column, as in [:, 1]."
    column = _one_column(values, name, rows, "number", advice)
    reader = NumberReader()
    numbers = reader.scalars(Cells(column, name, range(1, len(column) + 1)))
    reader.finish()
    return numbers


def identifiers_of(values: Any, name: str, rows: int) -> np.ndarray:
    """A code for each different value, or MISSING."""
    reader = IdentifierReader(name, NO_WORDS)
    reader.add(_one_column(values, name, rows, "value", "Join them into one."))
    return reader.finish()


def groups_of(values: Any, rows: int) -> Categories:
    return joined_groups(group_columns_of(values, rows, {}))


def group_columns_of(
    values: Any, rows: int, bins: Mapping[str, Sequence[float]]
) -> list[Categories]:
    """Each column of `sensitive_features`, cut into its `bins` if it has any."""
    if not (columns := columns_of(values, "sensitive_features", rows)):
        raise FairpipeError("sensitive_features has no columns.")
    if len(columns) == len(bins) == 1 and columns[0][0] == "sensitive_features":
        columns = [(str(*bins), columns[0][1])]  # a lone array has no name of its own
    edges = edges_by_column(bins, [name for name, _ in columns])
    return [
        binned(numbers_of(column, name, rows), edges[name], name)
        if name in edges
        else categories_of(column, name, rows)
        for name, column in columns
    ]


def columns_of(values: Any, name: str, rows: int | None = None) -> list[tuple[str, Column]]:
    """Split a container into named columns. `rows` tells a list of columns from a list of rows."""
    if (named := _named_columns(values)) is not None:
        return [(key, _column(column, key)) for key, column in named]
    if _is_list_of_columns(values, rows):
        keys, parts = [getattr(column, "name", None) for column in values], values
    else:
        column = _column(values, name)
        first = column.cells[0] if len(column) else None
        if getattr(column.cells, "ndim", 1) == 2:
            keys, parts = [], column.cells.T
        elif isinstance(first, Mapping):  # a struct in each row
            keys, structs = list(first), column.values()
            parts = [[struct and struct.get(key) for struct in structs] for key in keys]
        elif isinstance(first, tuple):
            fields = getattr(getattr(values, "dtype", None), "names", None)
            keys = list(fields or getattr(values, "names", ()))  # of an array or a MultiIndex
            parts = [values[field] for field in fields] if fields else _unzipped(column, name)
        else:
            return [(name, column)]
    if None in keys or len(set(keys)) < len(parts):
        keys = [f"{name}[{at}]" for at in range(len(parts))]
    return [(str(key), _column(part, name)) for key, part in zip(keys, parts, strict=True)]


def pairing_notes(**named_inputs: Any) -> list[str]:
    """Warn where pandas would have paired the rows by their index, and not by position."""
    indexes: dict[str, Any] = {}
    for name, values in named_inputs.items():
        parts = dict(enumerate(values)) if _is_list_of_columns(values, None) else values
        for key, part in parts.items() if isinstance(parts, Mapping) else [(None, values)]:
            if is_pandas_series(part) or is_pandas_dataframe(part):
                indexes[name if key is None else f"{name}[{key!r}]"] = part.index
    return [
        f"the indexes of {first} and {second} hold the same labels in another order, and rows "
        "were paired by position. To pair them by label, reindex one by the other"
        for first, second in combinations(indexes, 2)
        if _is_reordered(indexes[first], indexes[second])
    ][:1]


def _is_reordered(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
        return False
    same_labels = first.isin(second).all() and second.isin(first).all()
    return bool(same_labels and first.tolist() != second.tolist())  # `equals` also compares types


def _named_columns(values: Any) -> list[tuple[str, Any]] | None:
    if hasattr(values, "nnz"):  # one kind of sparse matrix is a dict
        return None
    # pandas hands out its columns three times as fast as narwhals, which counts for a single row.
    if isinstance(values, Mapping) or is_pandas_dataframe(values):
        return [(str(key), column) for key, column in values.items()]
    if hasattr(type(values), "column_names"):  # an Arrow RecordBatch, a Hugging Face Dataset
        return [(key, values[key]) for key in values.column_names]
    frame = nw.from_native(values, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise FairpipeError("a LazyFrame has no rows yet. Pass its .collect().")
    if not isinstance(frame, nw.DataFrame):
        return None
    return [(str(series.name), series.to_native()) for series in frame.iter_columns()]


def _is_list_of_columns(values: Any, rows: int | None) -> bool:
    first: Any = values[0] if isinstance(values, list | tuple) and values else None
    if not hasattr(first, "__len__") or np.ndim(first) != 1:
        return False
    return len(first) == rows != len(values) or _series(first) is not None


def _unzipped(column: Column, name: str) -> list[Any]:
    try:
        return list(map(list, zip(*column.cells, strict=True)))
    except (TypeError, ValueError):
        raise FairpipeError(f"the rows of {name} must all be tuples of one length.") from None


def _one_column(values: Any, name: str, rows: int | None, what: str, advice: str) -> Column:
    columns = columns_of(values, name)
    if len(columns) == 1:  # such as a dict that holds a matrix
        columns = columns_of(columns[0][1], name)
    if len(columns) != 1:
        raise FairpipeError(
            f"{name} must hold one {what} for each row, but has {len(columns)} columns. {advice}"
        )
    [(_, column)] = columns
    if not len(column):
        raise FairpipeError(f"{name} must hold one {what} for each row, but is empty.")
    if rows not in (None, len(column)):
        raise FairpipeError(f"{name} has {len(column):,} rows, but there are {rows:,} labels.")
    return column


def _series(values: Any) -> Any:
    """As a narwhals Series, or None if it is no Series."""
    series = nw.from_native(values, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def _column(values: Any, name: str) -> Column:
    if isinstance(values, Column):
        return values
    if hasattr(values, "to_pylist"):
        return ArrowColumn(values)
    dtype = getattr(values, "dtype", None)
    if hasattr(dtype, "na_value") and not is_pandas_series(values):  # an Index, or an array
        values = get_pandas().Series(values)
    if is_pandas_series(values) and hasattr(getattr(dtype, "categories", None), "closed"):
        values = values.cat.rename_categories(str)  # pd.cut's bins, spelt as they are shown
    if not isinstance(dtype, np.dtype) and (series := _series(values)) is not None:
        if series.dtype.is_float():
            return NumberColumn(series.to_numpy())
        if len(series) > _FEW_ROWS and series.dtype not in _NOT_FOR_ARROW:
            return ArrowColumn(series.to_arrow())
        return _python_column(series.to_list())
    array = _array(values, name)
    if np.ma.isMaskedArray(array) and array.ndim == 1 and not array.dtype.names:
        return _python_column(list(array))
    if array.dtype.kind in "biuf" and not np.ma.isMaskedArray(array):
        return NumberColumn(array)
    if array.ndim == 2:
        return Column(array)
    # NumPy would give nanoseconds as integers.
    return _python_column(list(array) if array.dtype.kind in "mM" else array.tolist())


def _array(values: Any, name: str) -> np.ndarray:
    # Left to choose a type, NumPy turns a NaN among strings into "nan".
    dtype = object if isinstance(values, Sequence) else None
    try:
        array = values if np.ma.isMaskedArray(values) else np.asarray(values, dtype)
    except (RuntimeError, TypeError, ValueError) as error:  # such as a tensor on a GPU
        raise FairpipeError(f"{name} cannot be made a NumPy array ({error}). Pass one.") from None
    if not array.ndim:
        raise FairpipeError(
            f"{name} must be a list, an array or a Series with one value for each row, not "
            f"{type(values).__name__}."
        )
    if array.ndim > 2:
        raise FairpipeError(f"{name} must be rows or columns, but has the shape {array.shape}.")
    return array


def _python_column(cells: list[Any]) -> Column:
    is_plain = set(map(type, cells)) <= {str, int, float, bool, type(None)}
    return Column(cells if is_plain else list(map(_python_value, cells)))


def _python_value(cell: Any) -> Any:
    """Python's own value for any library's scalar, and None for its null."""
    if isinstance(cell, np.floating):
        return float(str(cell))  # a float32 0.1 stays 0.1
    if isinstance(cell, np.datetime64 | np.timedelta64) and "[ns]" in cell.dtype.name:
        cell = cell.astype(f"{cell.dtype.kind}8[us]")
    if hasattr(cell, "tolist"):  # NumPy's and torch's; a masked value gives None
        return cell.tolist()
    if hasattr(cell, "as_py"):  # Arrow's
        return cell.as_py()
    is_null = type(cell).__name__ in ("NAType", "NaTType")  # pandas'
    return None if is_null or (isinstance(cell, Decimal) and cell.is_nan()) else cell
