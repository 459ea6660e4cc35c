"""Columns that are passed in Python: lists, arrays, Series and data frames of any library."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas, is_pandas_dataframe, is_pandas_series

from fairpipe.errors import FairpipeError
from fairpipe.tables.bins import binned, edges_by_column
from fairpipe.tables.categories import Categories, CategoryReader, joined_groups
from fairpipe.tables.columns import Column, RowBatch
from fairpipe.tables.headers import Header
from fairpipe.tables.identifiers import identifier_codes, identifier_hashes
from fairpipe.tables.numbers import NumberReader
from fairpipe.tables.source import Source

_MAX_CATEGORIES = 254  # the most categories that a model keeps for one column


class FrameSource(Source):
    """Presents a data frame or a dict of columns as a table with a single batch."""

    def __init__(self, frame: Any) -> None:
        super().__init__("the data frame")
        if not (columns := frame_columns(frame)):
            raise FairpipeError("expected a data frame, or a dict of columns, with some columns.")
        self.header, self._columns = Header(list(columns)), list(columns.values())

    def batches(self, positions: Sequence[int]) -> list[RowBatch]:
        columns = {at: _column(self._columns[at], self.header.names[at]) for at in positions}
        if len(lengths := set(map(len, columns.values()))) > 1:
            raise FairpipeError(f"the columns have different numbers of rows: {sorted(lengths)}.")
        return [RowBatch(1 + np.arange(rows), columns) for rows in lengths if rows]


def frame_columns(values: Any) -> dict[str, Any] | None:
    """The columns of a data frame or a dict, by name. None for anything else."""
    if hasattr(values, "nnz"):  # one kind of sparse matrix is a dict
        return None
    # pandas' own items() is three times as fast as narwhals, which matters for one-row inputs.
    if isinstance(values, Mapping) or is_pandas_dataframe(values):
        pairs = list(values.items())
    elif hasattr(type(values), "column_names"):  # an Arrow table or a Hugging Face Dataset
        pairs = [(name, values[name]) for name in values.column_names]
    elif isinstance(frame := nw.from_native(values, pass_through=True), nw.DataFrame):
        pairs = [(series.name, series.to_native()) for series in frame.iter_columns()]
    elif isinstance(frame, nw.LazyFrame):
        raise FairpipeError("a LazyFrame has no rows yet. Pass its .collect().")
    else:
        return None
    if len(columns := {str(name): column for name, column in pairs}) < len(pairs):
        raise FairpipeError("the data frame has two columns of one name. Rename one.")
    return columns


def categorical_columns(columns: Mapping[str, Any]) -> list[str]:
    """The names of the columns that have a categorical dtype."""
    types = {name: getattr(_series(column), "dtype", None) for name, column in columns.items()}
    return [name for name, dtype in types.items() if dtype in (nw.Categorical, nw.Enum)]


def text_columns(columns: Mapping[str, Any]) -> list[str]:
    """The names of the columns of free text: many distinct values, mostly of several words."""

    def is_prose(column: Column) -> bool:
        texts = list(filter(None, column.texts())) if column.has_text() else []
        phrases = sum(" " in text.strip() or not text.isascii() for text in texts)
        return len(set(texts)) > min(_MAX_CATEGORIES, len(texts) / 2) and phrases > len(texts) / 2

    categorical = categorical_columns(columns)
    others = [name for name in columns if name not in categorical]
    return [name for name in others if is_prose(_column(columns[name], name))]


def categories_of(values: Any, name: str, rows: int | None = None) -> Categories:
    """Read labels or predictions as categories. None, NaN and any library's null are missing."""
    advice = "Turn probabilities or one-hot rows into classes first."
    reader = CategoryReader(name)
    reader.add(_one_column(values, name, rows, advice))
    return reader.finish()


def numbers_of(values: Any, name: str, rows: int | None = None) -> np.ndarray:
    """Read scores or weights as float64, with NaN for missing values."""
    advice = "From predict_proba, pass the positive class's column, as in [:, 1]."
    reader = NumberReader()
    numbers = reader.scalars(_one_column(values, name, rows, advice))
    reader.finish()
    return numbers


def identifiers_of(values: Any, name: str, rows: int) -> np.ndarray:
    """Each row's integer code, one for each distinct identifier, or MISSING."""
    column = _one_column(values, name, rows, "Join them into one.")
    return identifier_codes([identifier_hashes(column.texts())])


def groups_of(values: Any, rows: int) -> Categories:
    return joined_groups(group_columns_of(values, rows, {}))


def group_columns_of(
    values: Any, rows: int, bins: Mapping[str, Sequence[float]]
) -> list[Categories]:
    """Read each column of `sensitive_features` as categories, binning those named in `bins`."""
    if not (columns := _split_columns(values, "sensitive_features", rows)):
        raise FairpipeError("sensitive_features has no columns.")
    if list(columns) == ["sensitive_features"] and len(bins) == 1:  # an array has no name
        columns = {str(name): values for name in bins}
    edges = edges_by_column(bins, list(columns))
    return [
        binned(numbers_of(column, name, rows), edges[name], name)
        if name in edges
        else categories_of(column, name, rows)
        for name, column in columns.items()
    ]


def index_mismatch_notes(**inputs: Any) -> list[str]:
    """A warning if two pandas inputs have the same index labels in different orders."""
    indexes: dict[str, Any] = {}
    for name, values in inputs.items():
        parts = dict(enumerate(values)) if _is_list_of_columns(values, None) else values
        for key, part in parts.items() if isinstance(parts, Mapping) else [(None, values)]:
            if is_pandas_series(part) or is_pandas_dataframe(part):
                indexes[name if key is None else f"{name}[{key!r}]"] = part.index
    for (first, one), (second, other) in combinations(indexes.items(), 2):
        if not one.equals(other) and set(one) == set(other) and list(one) != list(other):
            return [
                f"the indexes of {first} and {second} hold the same labels in another order, and "
                "rows were paired by position. To pair them by label, reindex one by the other"
            ]
    return []


def _split_columns(values: Any, name: str, rows: int | None = None) -> dict[str, Any]:
    """Split any container into named columns. `rows` tells a list of columns from one of rows."""
    if (columns := frame_columns(values)) is not None:
        return columns
    if _is_list_of_columns(values, rows):
        keys, parts = [getattr(part, "name", None) for part in values], list(values)
    else:
        column = _column(values, name)
        cells = column.cells
        first = cells[0] if len(cells) else None
        if isinstance(first, dict):  # a struct in each row
            return {key: [row and row.get(key) for row in cells] for key in first}
        if isinstance(first, tuple):  # a structured array, a MultiIndex or a Series of tuples
            cells = np.array(cells, object)
        if getattr(cells, "ndim", 1) == 1:
            return {name: column}
        fields = getattr(getattr(values, "dtype", None), "names", None)
        keys, parts = list(fields or getattr(values, "names", ())), list(cells.T)
    if None in keys or len(set(keys)) < len(parts):
        keys = [f"{name}[{at}]" for at in range(len(parts))]
    return dict(zip(map(str, keys), parts, strict=True))


def _is_list_of_columns(values: Any, rows: int | None) -> bool:
    if not (isinstance(values, list | tuple) and values and np.ndim(values[0]) == 1):
        return False
    return len(values[0]) == rows != len(values) or _series(values[0]) is not None


def _one_column(values: Any, name: str, rows: int | None, advice: str) -> Column:
    columns = _split_columns(values, name)
    if len(columns) == 1:  # such as a dict that holds a matrix
        columns = _split_columns(next(iter(columns.values())), name)
    if len(columns) != 1:
        raise FairpipeError(
            f"{name} must hold one value for each row, but has {len(columns)} columns. {advice}"
        )
    column = _column(next(iter(columns.values())), name)
    if not len(column):
        raise FairpipeError(f"{name} must hold one value for each row, but is empty.")
    if rows not in (None, len(column)):
        raise FairpipeError(f"{name} has {len(column):,} rows, but there are {rows:,} labels.")
    return Column(column.cells, name)


def _series(values: Any) -> nw.Series[Any] | None:
    series = nw.from_native(values, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def _column(values: Any, name: str) -> Column:
    """Convert to a `Column` that holds a numeric array, a list of Python values or a 2-d array."""
    if isinstance(values, Column):
        return values
    dtype = getattr(values, "dtype", None)
    if hasattr(values, "to_pylist"):  # an Arrow array
        is_float = str(values.type) in ("float", "double")
        values = np.asarray(values) if is_float else values.to_pylist()
    elif hasattr(dtype, "na_value") and not is_pandas_series(values):  # an Index or extension array
        values = get_pandas().Series(values)
    if is_pandas_series(values) and hasattr(getattr(dtype, "categories", None), "closed"):
        values = values.cat.rename_categories(str)  # pd.cut's intervals, as pandas prints them
    if not isinstance(dtype, np.dtype) and (series := _series(values)) is not None:
        values = series.to_numpy() if series.dtype.is_float() else series.to_list()
    try:  # Without a dtype, NumPy turns a NaN among strings into "nan".
        array = np.asarray(values, object if isinstance(values, Sequence) else None)
    except (RuntimeError, TypeError, ValueError) as error:  # such as a tensor on a GPU
        raise FairpipeError(f"{name} cannot be made a NumPy array ({error}). Pass one.") from None
    if array.ndim not in (1, 2):
        actual = f"the shape {array.shape}" if array.ndim else type(values).__name__
        raise FairpipeError(f"{name} must be a list, an array or a Series of rows, not {actual}.")
    if np.ma.isMaskedArray(values):
        return _column(list(values) if array.dtype.kind == "f" else values.tolist(), name)
    if array.dtype.kind in "biuf" or array.ndim == 2:
        return Column(array)
    cells = list(array) if array.dtype.kind in "mM" else array.tolist()
    are_builtin = set(map(type, cells)) <= {str, int, float, bool, type(None)}
    return Column(cells if are_builtin else list(map(_python_value, cells)))


def _python_value(cell: Any) -> Any:
    """Convert any library's scalar to a built-in Python value, and its null to None."""
    if isinstance(cell, np.floating):
        return float(str(cell))  # a float32 0.1 stays 0.1
    if isinstance(cell, np.datetime64 | np.timedelta64) and "[ns]" in cell.dtype.name:
        cell = cell.astype(f"{cell.dtype.kind}8[us]")  # or it would become an integer
    if hasattr(cell, "tolist"):  # a NumPy or torch scalar; a masked value gives None
        return cell.tolist()
    if hasattr(cell, "as_py"):  # an Arrow scalar
        return cell.as_py()
    return None if type(cell).__name__ == "NAType" or cell != cell else cell
