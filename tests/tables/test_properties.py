"""Seeded property tests: any table comes back as it was saved, and any bytes get an answer."""

import csv
import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fairpipe.errors import FairpipeError
from fairpipe.tables import read_table
from fairpipe.tables.columns import Column
from fairpipe.tables.writing import write_table

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
awkward_texts = st.text(" ,;|\t\r\n\"'=#\\0aZéß€", max_size=8)
tables = st.lists(
    st.tuples(awkward_texts, awkward_texts, st.floats(-1e6, 1e6, width=32)), min_size=1, max_size=6
)


def assert_holds(path, rows):
    table = read_table(path, texts=["first", "second"], features=["x"])
    first, second, numbers = map(list, zip(*rows, strict=True))
    assert table.texts == {"first": first, "second": second}
    np.testing.assert_array_equal(table.features[:, 0], np.float32(numbers))


@seeded
@given(
    rows=tables,
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["Export of 1 May"], []], [["Title", "", ""]]]),
    blank_rows=st.booleans(),
)
def test_every_csv_dialect_gives_the_same_table(
    tmp_path, rows, delimiter, encoding, quoting, title, blank_rows
):
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting)
    writer.writerows([*title, ["first", "second", "x"]])
    for *texts, number in rows:
        writer.writerow([*texts, str(number).replace(".", "," if delimiter == ";" else ".")])
        writer.writerows([[]] * blank_rows)
    (tmp_path / "a.csv").write_bytes(text.getvalue().encode(encoding))
    assert_holds(tmp_path / "a.csv", rows)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
@seeded
@given(rows=tables)
def test_what_is_written_is_read_back(tmp_path, suffix, rows):
    batches = [[Column([cell]) for cell in row] for row in rows]
    write_table(tmp_path / f"a.{suffix}", ["first", "second", "x"], batches, escape_formulas=False)
    assert_holds(tmp_path / f"a.{suffix}", rows)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
@seeded
@given(place=st.floats(0, 1), noise=st.binary(min_size=1, max_size=4), cut=st.booleans())
def test_a_damaged_file_gives_a_table_or_one_message(tmp_path, suffix, place, noise, cut):
    whole, path = tmp_path / f"whole.{suffix}", tmp_path / f"damaged.{suffix}"
    if not whole.exists():
        write_table(whole, ["label", "x"], [[Column(["é", 'b "c"', "a"]), Column([1.5, 2, 3])]])
    content = whole.read_bytes()
    at = int(place * len(content))
    path.write_bytes(content[:at] + noise + (b"" if cut else content[at + len(noise) :]))
    with suppress(FairpipeError):
        table = read_table(path, categories=["label"], features=["x"])
        assert len(table.features) == len(table.categories["label"].codes) > 0
        assert np.isfinite(table.features).all()
