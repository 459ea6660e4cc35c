"""Every container gives the plain answer, or a refusal that names the cause."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from fairpipe.errors import FairpipeError
from fairpipe.tables import MISSING
from fairpipe.tables.arrays import categories_of, groups_of, index_mismatch_notes, numbers_of

WORDS = ["b", "a", None, "b"]
BIG = [2**53 + 1, 2**53, None, 2**53 + 1]  # equal as floats
FLOATS = [0.7, 0.1, None, 0.7]
TRUTHS = [True, False, None, True]
DAYS = [datetime.date(2024, 3, day) if day else None for day in (2, 1, 0, 2)]
TIMES = [datetime.datetime(2024, 3, day, 9) if day else None for day in (2, 1, 0, 2)]
MASK = [False, False, True, False]
OTHERS = ["x", "y", "x", "y"]


def with_null(values, null):
    return [null if value is None else value for value in values]


def encoded(values, **how):
    """In two chunks, each with a dictionary of its own."""
    parts = (pa.array(part, pa.string()) for part in (values[:1], [], values[1:]))
    return pa.chunked_array([part.dictionary_encode(**how) for part in parts])


def names_in(column):
    assert set(column.codes) - {MISSING} == set(range(len(column.names)))
    return [None if code == MISSING else column.names[code] for code in column.codes]


ONE_COLUMN = {
    "tuple": (tuple(WORDS), WORDS),
    **{
        f"list with {type(null).__name__}": (with_null(WORDS, null), WORDS)
        for null in (
            *(None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")),
            *(np.ma.masked, Decimal("NaN")),
        )
    },
    "list of lists": ([[word] for word in WORDS], WORDS),
    "dict of one column": ({"g": WORDS}, WORDS),
    "numpy object": (np.array(BIG, object), BIG),
    "numpy float32": (np.array(FLOATS, np.float32), FLOATS),
    "numpy float16": (np.array(FLOATS, np.float16), FLOATS),
    "numpy bytes": (np.array(with_null(WORDS, ""), "S"), WORDS),
    "numpy StringDType": (np.array(WORDS, np.dtypes.StringDType(na_object=None)), WORDS),
    "numpy StringDType with NaN": (
        np.array(with_null(WORDS, np.nan), np.dtypes.StringDType(na_object=np.nan)),
        WORDS,
    ),
    "numpy masked words": (np.ma.array(with_null(WORDS, "z"), mask=MASK), WORDS),
    "numpy masked integers": (np.ma.array(with_null(BIG, 0), mask=MASK), BIG),
    "numpy masked float32": (np.ma.array(with_null(FLOATS, 9), np.float32, mask=MASK), FLOATS),
    "numpy matrix": (np.array([FLOATS], float).T.view(np.matrix), FLOATS),
    "numpy structured": (np.array([(word,) for word in WORDS], [("g", object)]), WORDS),
    "numpy days": (np.array(DAYS, "M8[D]"), DAYS),
    "numpy nanoseconds": (np.array(TIMES, "M8[ns]"), TIMES),
    **{
        f"pandas {dtype}": (pd.Series(values, dtype=dtype), values)
        for values, dtypes in [
            (WORDS, ["object", "string", "category"]),
            (BIG, ["Int64", "int64[pyarrow]"]),
            (FLOATS, ["float64", "Float32"]),
            (TRUTHS, ["boolean"]),
            (TIMES, ["datetime64[ns]", "timestamp[ns][pyarrow]"]),
        ]
        for dtype in dtypes
    },
    "pandas Index": (pd.Index(BIG, "Int64"), BIG),
    "pandas DataFrame": (pd.DataFrame({"g": WORDS}), WORDS),
    "pandas unused category": (pd.Categorical(WORDS, ["z", "b", "a"]), WORDS),
    "pandas cut": (
        pd.cut(pd.Series([5, 1, 99, 5]), [0, 2, 9]),
        ["(2, 9]", "(0, 2]", None, "(2, 9]"],
    ),
    "pandas periods": (pd.PeriodIndex(DAYS, freq="D"), DAYS),
    "pandas time zone": (pd.to_datetime(TIMES, utc=True), [t and f"{t}+00:00" for t in TIMES]),
    "pandas sparse": (pd.Series(FLOATS, dtype="Sparse[float]"), FLOATS),
    "pandas Arrow dictionary": (pd.arrays.ArrowExtensionArray(encoded(WORDS)), WORDS),
    "pandas row called columns": (pd.Series(WORDS, ["columns", "b", "c", "d"]), WORDS),
    "Arrow integers": (pa.array(BIG), BIG),
    "Arrow float32": (pa.array(with_null(FLOATS, np.nan), pa.float32()), FLOATS),
    "Arrow booleans": (pa.array(TRUTHS), TRUTHS),
    "Arrow days": (pa.array(DAYS), DAYS),
    "Arrow string view": (pa.array(WORDS, pa.string_view()), WORDS),
    "Arrow slice": (pa.array(["z", *WORDS]).dictionary_encode()[1:], WORDS),
    "Arrow chunks": (pa.chunked_array([BIG[:2], BIG[2:]]), BIG),
    "Arrow dictionaries": (encoded(WORDS), WORDS),
    "Arrow null in the dictionary": (encoded(WORDS, null_encoding="encode"), WORDS),
    "Arrow Table": (pa.table({"g": encoded(WORDS)}), WORDS),
    "Arrow RecordBatch": (pa.record_batch({"g": BIG}), BIG),
    **{
        f"Polars {dtype}": (pl.Series(values, dtype=dtype), values)
        for values, dtype in [
            *((WORDS, kind) for kind in (pl.String, pl.Categorical, pl.Enum([*"zba"]), pl.Object)),
            *((BIG, kind) for kind in (pl.Int64, pl.UInt64, pl.Int128)),
            *[(FLOATS, pl.Float32), (TRUTHS, pl.Boolean), (DAYS, pl.Date), (TIMES, pl.Datetime)],
        ]
    },
    "Polars DataFrame": (pl.DataFrame({"g": BIG}), BIG),
}
PAIRS = list(zip(WORDS, OTHERS, strict=True))
TWO_COLUMNS = {
    "rows": PAIRS,
    "dict": {"g": encoded(WORDS), "h": pl.Series(OTHERS)},
    "numpy 2-d": np.array(PAIRS, object),
    "numpy masked": np.ma.array(np.array(PAIRS, str), mask=[[hide, False] for hide in MASK]),
    "numpy structured": np.array([(g or "", h) for g, h in PAIRS], "U1,S1"),
    "numpy masked structured": np.ma.array(
        np.array(PAIRS, "U1,U1"), mask=[(hide, False) for hide in MASK]
    ),
    "pandas DataFrame": pd.DataFrame(PAIRS, dtype="category"),
    "list of Series": [pd.Series(WORDS, name="g"), pl.Series(OTHERS)],
    "list of arrays": [np.array(WORDS), OTHERS],
    "pandas MultiIndex": pd.MultiIndex.from_arrays([WORDS, OTHERS]),
    "pandas tuples": pd.Series(PAIRS),
    "Arrow Table": pa.table([encoded(WORDS), encoded(OTHERS)], names=["g", "h"]),
    "Arrow RecordBatch": pa.record_batch({"g": WORDS, "h": OTHERS}),
    "Arrow struct": pa.array([{"g": g, "h": h} for g, h in PAIRS]),
    "Polars DataFrame": pl.DataFrame({"g": WORDS, "h": OTHERS}).cast(pl.Categorical),
    "Polars struct": pl.DataFrame({"g": WORDS, "h": OTHERS}).to_struct(),
}


@pytest.mark.parametrize("case", ONE_COLUMN)
def test_one_column_gives_the_plain_answer(case):
    values, plain = ONE_COLUMN[case]
    expected = [None if value is None else str(value) for value in plain]
    assert names_in(categories_of(values, "y_true")) == expected
    assert names_in(groups_of(values, 4)) == expected
    if plain in (FLOATS, TRUTHS, BIG):
        np.testing.assert_array_equal(numbers_of(values, "y_score", 4), np.array(plain, float))
    else:
        with pytest.raises(FairpipeError, match=r"^row 1, column 'y_score'.* is not a number"):
            numbers_of(values, "y_score", 4)


@pytest.mark.parametrize("case", TWO_COLUMNS)
def test_two_columns_are_crossed_as_groups_and_refused_as_labels(case):
    assert names_in(groups_of(TWO_COLUMNS[case], 4)) == ["b / x", "a / y", None, "b / y"]
    with pytest.raises(FairpipeError, match=r"one value for each row, but has \d columns"):
        categories_of(TWO_COLUMNS[case], "y_true")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pl.LazyFrame({"g": WORDS}), r"LazyFrame.*collect\(\)"),
        (set(OTHERS), "not set"),
        ("abab", "not str"),
        (iter(WORDS), "not list_iterator"),
        (sparse.csr_array(np.eye(4)), "not csr_array"),
        (np.zeros((4, 1, 1)), "not the shape"),
        ([], "is empty"),
        (pd.DataFrame(PAIRS, columns=["g", "g"]), "two columns of one name"),
        (pd.DataFrame(), "(no|0) columns"),
        (pa.array(WORDS[:3]), "has 3 rows, but there are 4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_column_is_refused(values, message):
    for read in (lambda: groups_of(values, 4), lambda: numbers_of(values, "y_score", 4)):
        with pytest.raises(FairpipeError, match=message):
            read()


def test_scores_are_one_finite_number_a_row():
    with pytest.raises(FairpipeError, match=r"predict_proba.*\[:, 1\]"):
        numbers_of(np.ones((4, 2)), "y_score", 4)
    with pytest.raises(FairpipeError, match=r"row 2.*infinite"):
        numbers_of([1, np.inf], "sample_weight", 2)
    with pytest.raises(FairpipeError, match="is a list"):
        numbers_of(pd.Series([[0.2, 0.8]]), "y_score", 1)


def test_only_the_same_index_in_another_order_is_noted():
    y = pd.Series(OTHERS, index=[5, 6, 7, 8])
    for other in (y, y.to_frame(), y.reset_index(drop=True), y[:3], OTHERS, None):
        assert not index_mismatch_notes(y_true=y, groups=other)
    for other in (y[::-1], y[::-1].to_frame(), {"g": y[::-1]}, [y[::-1]]):
        [note] = index_mismatch_notes(y_true=y.reset_index(drop=True), y_pred=y, groups=other)
        assert "indexes of y_pred and groups" in note
        assert "paired by position" in note
