"""Features read alike from a data frame and from a file, and identifiers are not among them."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fairpipe.errors import FairpipeError
from fairpipe.tables import ReadOptions, TableReader, read_table
from fairpipe.tables.arrays import categorical_columns, frame_columns, text_columns

ROWS = 600
rng = np.random.default_rng(0)
MIXED = pd.DataFrame(
    {
        "day": pd.to_datetime(["2024-03-01", "2024-03-02", None, "2024-03-01"]),
        "time": pd.to_datetime(["2024-03-01 00:00", "2024-03-01 09:30", None, "2024-03-01 09:30"]),
        "zoned": pd.to_datetime(["2024-03-01 09:00"] * 4).tz_localize("Europe/Paris"),
        "flag": pd.array([True, False, None, True], "boolean"),
        "count": pd.array([3, -999, None, 4], "Int64"),
        "amount": [0.5, np.nan, -999, 2],
        "plan": ["gold", "NULL", None, "basic"],
        "zip": [10.0, 20, np.nan, 10],
    }
)
EXPECTED = [
    [0, 0, 0, 1, 3, 0.5, 1, 0],
    [1, 1, 0, 0, np.nan, np.nan, np.nan, 1],
    [np.nan, np.nan, 0, *[np.nan] * 5],
    [0, 1, 0, 1, 4, 2, 0, 0],
]
OPTIONS = ReadOptions(missing=("-999", "NULL"))


@pytest.fixture(params=["us", "ns"])  # the default units of time in pandas 3 and 2
def sources(tmp_path, request):
    times = {name: MIXED[name].dt.as_unit(request.param) for name in ("day", "time", "zoned")}
    frame = MIXED.assign(**times)
    polars = pl.from_pandas(frame)
    frame.to_csv(tmp_path / "pandas.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True, date_format="iso")
    polars.write_csv(tmp_path / "polars.csv")
    return [frame, polars, pa.table(frame), polars.to_dict(as_series=False), *tmp_path.iterdir()]


def test_a_model_fitted_on_any_source_reads_every_other_alike(sources):
    for source in sources:
        table = read_table(source, features=["*"], categorical=["zip"], options=OPTIONS)
        np.testing.assert_array_equal(table.features, EXPECTED)
        for other in sources:
            file = TableReader(other, list(MIXED), options=OPTIONS)
            [batch] = file.batches()
            np.testing.assert_array_equal(file.features(batch, table.feature_columns), EXPECTED)


def test_an_unknown_category_is_missing_and_a_vector_of_another_length_is_refused():
    rows = {"plan": ["a", "b"], "member": [True, False], "vector": np.eye(2)}
    fitted = read_table(rows, features=["*"], categorical=["member"]).feature_columns
    file = TableReader(rows | {"plan": [" B", "c"], "member": [1, 0]}, list(rows))
    features = file.features(next(file.batches()), fitted)
    np.testing.assert_array_equal(features, [[1, 1, 1, 0], [np.nan, 0, 0, 1]])
    assert "1 row(s) hold a category that the model does not know ('c')" in file.notes()[0]
    file = TableReader(rows | {"vector": np.ones((2, 3))}, list(rows))
    with pytest.raises(FairpipeError, match=r"holds 3 number\(s\) a row"):
        file.features(next(file.batches()), fitted)


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("n", np.arange(ROWS), True),
        ("n", 10**9 + 10 * rng.permutation(ROWS), True),
        ("n", rng.choice(5 * ROWS, ROWS, replace=False), True),
        ("Unnamed: 0", np.arange(ROWS) % 300, True),
        ("customerID", rng.integers(10**9, size=ROWS), True),
        ("account_no", rng.integers(400, size=ROWS), True),
        ("n", [f"A-{row}" for row in range(ROWS)], True),
        ("n", [str(uuid.uuid5(uuid.NAMESPACE_OID, str(row))) for row in range(ROWS)], True),
        ("salary", rng.choice(10**5, ROWS, replace=False), False),
        ("price_index", rng.integers(2000, size=ROWS), False),
        ("paid", np.sort(rng.integers(10**6, size=ROWS)), False),
        ("收入", rng.integers(10**6, size=ROWS), False),
        ("store_id", rng.integers(30, size=ROWS), False),
        ("hour", np.arange(ROWS) % 24, False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_identifiers_are_no_features_and_measurements_are(name, values, is_identifier):
    others = {f"x{at}": rng.normal(size=ROWS) for at in range(70)}  # so wide that it is float32
    table = read_table({name: values} | others, features=["*"])
    assert table.features.shape == (ROWS, 71 - is_identifier)
    assert any("not a feature" in note for note in table.notes) == is_identifier


@pytest.mark.parametrize("pattern", ["${}.50", "{}%", "{} kg"])
def test_numbers_with_units_are_refused_and_not_left_out(pattern):
    with pytest.raises(FairpipeError, match="numbers with units"):
        read_table({"x": list(map(pattern.format, range(ROWS))), "z": [0] * ROWS}, features=["*"])


def test_two_columns_of_one_name_may_differ_if_they_are_excluded(tmp_path):
    (tmp_path / "joined.csv").write_text("id,x,id\n1,0.5,7\n")
    assert read_table(tmp_path / "joined.csv", features=["*"], exclude=["id"]).features == [[0.5]]


def test_excluded_columns_are_no_features():
    rows = {name: [0, 1] for name in ("y", "x", "Race", "z1", "z2")}
    table = read_table(rows, categories=["y"], features=["*"], exclude=["race", "z*"])
    assert [column.name for column in table.feature_columns] == ["x"]
    with pytest.raises(FairpipeError, match="no column 'rase'"):
        read_table(rows, features=["*"], exclude=["rase"])
    with pytest.raises(FairpipeError, match="excluded"):
        read_table(rows, features=["z*"], exclude=["z1", "z2"])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_data_frame_s_texts_and_categories_are_known_by_their_values_and_types(library):
    frame = pd.DataFrame({"note": [f"row {row} is fine" for row in range(40)], "city": "New York"})
    columns = frame_columns(library(frame.assign(plan=pd.Categorical(["a", "b"] * 20), x=0.5)))
    assert (text_columns(columns), categorical_columns(columns)) == (["note"], ["plan"])
