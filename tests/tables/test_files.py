"""Files as they come: compressed, piped, in a folder, and in each of JSON's shapes."""

import bz2
import gzip
import hashlib
import io
import json
import lzma
import os
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fairpipe.errors import FairpipeError
from fairpipe.tables import ReadOptions, TableReader, files, read_table, refuse_overwriting
from fairpipe.tables.writing import write_table

FRAME = pd.DataFrame({"g": ["007", "007", "é/x", None], "y": [1, 0, 1, 0], "s": [0.7, None, 2, 3]})


def zipped(content, names=("a.csv",)):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


POLARS = pl.from_pandas(FRAME).cast({"g": pl.Categorical, "s": pl.Float32})
CSV = FRAME.to_csv(index=False).encode()
FORMATS = {
    "csv": CSV,
    "lines": FRAME.to_json(orient="records", lines=True).encode(),
    **{
        orient: FRAME.to_json(orient=orient).encode()
        for orient in ("columns", "index", "records", "split", "table")
    },
    "indented": FRAME.to_json(orient="records", indent=2).encode("utf-16"),
    "lists": json.dumps(POLARS.cast({"s": pl.String}).to_dict(as_series=False)).encode(),
    "rows": json.dumps([["g", "y", "s"], *json.loads(FRAME.to_json(orient="values"))]).encode(),
    "parquet": FRAME.to_parquet(),
    "feather": written(FRAME.to_feather),
    "Polars' feather": written(POLARS.write_ipc),
    "Arrow stream": written(POLARS.write_ipc_stream),
    "xlsx": written(lambda file: FRAME.to_excel(file, index=False)),
}
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": lambda content: zipped(content, ["data/a", "__MACOSX/data/._a", "data/.DS_Store"]),
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def saved(content, name="table"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def assert_is_frame(path):
    table = read_table(path, texts=["g"], categories=["y", "g"], numbers=["s"], identifiers=["g"])
    assert table.texts["g"] == ["007", "007", "é/x", ""]
    assert table.categories["g"].names == ["007", "é/x"]
    assert table.categories["y"].codes.tolist() == [1, 0, 1, 0]
    assert table.identifiers["g"].tolist() == [0, 0, 1, -1]
    np.testing.assert_array_equal(table.numbers["s"], FRAME.s)
    return table


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_is_known_by_its_content_and_can_be_piped(kind, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMATS[kind])))
    for path in (saved(FORMATS[kind]), Path("-")):
        assert assert_is_frame(path).sha256 == hashlib.sha256(FORMATS[kind]).hexdigest()
    assert list(Path().iterdir()) == [Path("table")]  # the copy of stdin is gone


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_can_be_copied_to_parquet(kind):
    file = TableReader(saved(FORMATS[kind]), ["g"], every_column=True)
    batches = file.batches()
    write_table(
        Path("a.parquet"), file.header.names, ([*rows.columns.values()] for rows in batches)
    )
    assert_is_frame(Path("a.parquet"))


def test_a_parquet_copy_keeps_each_column_s_type():
    typed = FRAME.astype({"g": "category", "y": "int8"})
    file = TableReader(saved(typed.to_parquet()), ["g"], every_column=True)
    batches = ([*rows.columns.values()] for rows in file.batches())
    write_table(Path("a.parquet"), file.header.names, batches)
    pd.testing.assert_frame_equal(pd.read_parquet("a.parquet"), typed)


@pytest.mark.parametrize("packing", PACKERS)
def test_compressed_files_are_read_whole_or_not_at_all(packing):
    for kind in ("csv", "records", "parquet"):
        packed = PACKERS[packing](FORMATS[kind])
        assert assert_is_frame(saved(packed)).sha256 == hashlib.sha256(packed).hexdigest()
    with pytest.raises(FairpipeError, match="cannot be read or unpacked"):
        assert_is_frame(saved(PACKERS[packing](CSV)[:-6], f"a.csv.{packing}"))


@pytest.mark.parametrize("packing", ["gz", "zip"])
def test_a_bomb_is_refused_and_leaves_nothing(packing, monkeypatch):
    path = saved(PACKERS[packing](b"y,g\n" + b"1,a\n" * 100_000))
    assert TableReader(path, ["y"]).header.names == ["y", "g"]
    monkeypatch.setattr(files, "ALWAYS_DECOMPRESSED_BYTES", 100_000)
    with pytest.raises(FairpipeError, match="200 times its compressed size"):
        TableReader(path, ["y"])
    assert list(Path().iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="names a pipe by /dev/fd")
def test_a_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(CSV))
    os.close(writing)
    assert_is_frame(Path(f"/dev/fd/{reading}"))
    os.close(reading)


def test_a_folder_is_one_table_in_the_order_of_its_parts():
    Path("parts").mkdir()
    FRAME[:3].to_parquet("parts/part-2.parquet", index=False)
    pl.DataFrame({"y": [0], "s": [3], "g": [None]}).write_parquet("parts/part-10")
    for name in ("_SUCCESS", ".part-10.crc", "README.md"):
        saved("x", f"parts/{name}")
    table = assert_is_frame(Path("parts"))
    assert "2 Parquet file(s), leaving 'README.md'" in table.notes[0]
    before = table.sha256
    FRAME[["g", "y"]].to_parquet("parts/part-11.parquet")
    with pytest.raises(FairpipeError, match="parquet lacks 's'"):
        assert_is_frame(Path("parts"))
    FRAME.to_parquet("parts/part-11.parquet")
    assert read_table(Path("parts"), texts=["g"]).sha256 != before
    Path("parts/_delta_log").mkdir()
    with pytest.raises(FairpipeError, match="deleted rows"):
        assert_is_frame(Path("parts"))


@pytest.mark.parametrize("writer", ["pandas", "Polars"])
def test_hive_partitions_give_a_column_as_typed(writer):
    if writer == "pandas":
        FRAME.to_parquet("year=1", partition_cols=["g"])
    else:
        pl.from_pandas(FRAME).write_parquet("year=1", partition_by="g")
    table = read_table(Path("year=1"), texts=["g", "y"])
    rows = sorted(zip(*table.texts.values(), strict=True))
    assert rows == [("", "0"), ("007", "0"), ("007", "1"), ("é/x", "1")]


def test_pandas_index_is_kept_unless_it_counts_rows():
    named = FRAME.set_axis([*"abcd"]).to_json()
    assert read_table(saved(named, "a.jsonl"), texts=["index", "y"]).texts["index"] == [*"abcd"]
    assert TableReader(saved(FORMATS["columns"]), ["y"]).header.names == ["g", "y", "s"]


def test_a_wildcard_does_not_take_the_keys_around_a_json_table_for_columns():
    table = read_table(saved(FORMATS["split"]), categories=["y", "g"], features=["*"])
    assert [column.name for column in table.feature_columns] == ["s"]


def test_one_line_of_json_lines_is_one_row():
    table = read_table(saved('{"e": [1, 2], "f": [3, 4]}', "a.jsonl"), features=["e", "f"])
    assert table.features.tolist() == [[1, 2, 3, 4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FRAME.to_csv(index=False, header=False), "columns are '007', '1', '0.7'.*no header"),
        ("good film,pos\nbad film,neg\nfine,pos\n", "no header"),
        (written(lambda file: FRAME.to_excel(file, header=False)), "no header"),
        (FRAME.to_json(orient="values"), "no header"),
        ("name,kind\nAda,a\nBo,a\n", "has no column 'g'"),
        ('{"g": ["a", "b"], "y": [1]}', "does not hold a table"),
        ('{"model": "m", "g": ["a", "b"], "y": [1, 0]}', "not all columns"),
        ('{"train": [{"g": 1, "y": 1}], "test": [{"g": 1, "y": 1}]}', "several tables"),
        ('{"columns": ["g", "y"], "data": [[1, 2], [1]]}', "not all as long as its header"),
        ('{"columns": ["g", "y", "g"], "data": [[1, 2, 3]]}', "two columns of one name"),
        ('[{"g": 1, "y": 1},\n{"g": 1', "line 2: not valid JSON"),
        ('[{"g": 1, "y": 1}, null]', "row 2: not a JSON object"),
        (zipped(CSV, ["a.csv", "b.csv"]), "holds 2 files"),
        (gzip.compress(gzip.compress(CSV, mtime=0), mtime=0), "not text"),
        (written(lambda file: FRAME.to_csv(file, compression="tar")), "not text"),
        (FORMATS["feather"][:-20], "not a whole Feather file"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_is_no_table_is_refused_by_its_cause(content, message):
    with pytest.raises(FairpipeError, match=message):
        read_table(saved(content), categories=["g", "y"])


def test_equal_columns_of_one_name_are_one():
    assert_is_frame(saved(FRAME[["g", "y", "s", "g", "s"]].to_csv()))


def test_a_wildcard_takes_equal_columns_once():
    assert read_table(saved("x1,x2,x1\n1,2,1\n"), features=["x*"]).features.tolist() == [[1, 2]]


def test_an_encoding_can_be_named():
    path = saved("g,y\nсевер,1\n".encode("cp1251"))
    assert "--encoding" in read_table(path, texts=["g"]).notes[0]
    table = read_table(path, texts=["g"], options=ReadOptions("cp1251"))
    assert (table.texts["g"], table.notes) == (["север"], [])
    with pytest.raises(FairpipeError, match="not text in utf-8"):
        read_table(path, texts=["g"], options=ReadOptions("utf-8"))
    marked = saved('[{"g": "é"}]'.encode("utf-8-sig"))
    assert read_table(marked, texts=["g"], options=ReadOptions("utf8")).texts["g"] == ["é"]
    for name in ("klingon", "base64", ""):
        with pytest.raises(FairpipeError, match="not a text encoding"):
            ReadOptions(name)


def test_a_model_s_saved_options_serve_for_new_files():
    fitted = ReadOptions(**json.loads(json.dumps(asdict(ReadOptions("cp1251", ("-999",))))))
    options = fitted.for_new_rows(ReadOptions(missing=("?",)))
    for encoding in ("cp1251", "utf-8", "utf-16"):
        path = saved("g,y\nсевер,1\n-999,0\n?,1\n".encode(encoding))
        assert read_table(path, texts=["g"], options=options).texts["g"] == ["север", "", ""]


def test_missing_words_are_pointed_to_and_apply_to_every_role():
    path = saved("a,s\nNULL,1\n\\N,-999.0\nx,null\n-999,\n")
    roles = {"texts": ["a"], "categories": ["a"], "identifiers": ["a"]}
    notes = read_table(path, **roles).notes
    assert ["--missing '" in note and "NULL" in note for note in notes] == [True] * 2
    with pytest.raises(FairpipeError, match=r"row 4, column 's': 'null'.*--missing null"):
        read_table(path, numbers=["s"])
    options = ReadOptions(missing=("NULL", "\\N", "-999"))
    table = read_table(path, **roles, numbers=["s"], options=options)
    assert table.texts["a"] == ["", "", "x", ""]
    assert (
        table.categories["a"].codes.tolist() == table.identifiers["a"].tolist() == [-1, -1, 0, -1]
    )
    np.testing.assert_array_equal(table.numbers["s"], [1, np.nan, np.nan, np.nan])
    assert "read as missing in 3 row(s)" in table.notes[0]
    features = read_table(path, features=["s"], options=options).features
    np.testing.assert_array_equal(features[:, 0], table.numbers["s"])


def test_numbers_keep_every_digit_and_the_file_s_decimal_mark():
    table = read_table(saved("s;w\n0,1234567890123;1\n;2\n"), numbers=["s", "w"])
    np.testing.assert_array_equal(table.numbers["s"], [0.1234567890123, np.nan])
    with pytest.raises(FairpipeError, match=r"row 3.*infinite"):
        read_table(saved("s\n1\n-inf\n"), numbers=["s"])


def test_identifiers_have_no_limit_and_merge_as_names_do():
    ids = np.random.default_rng(0).integers(30_000, size=40_000)
    cells = [*map(str, ids), f"{ids[0]}.0", "Ann Lee", " ann  lee", " "]
    path = saved("u,n\n" + "".join(f"{cell},0\n" for cell in cells))
    codes, distinct = pd.factorize(ids)
    expected = [*codes, 0, len(distinct), len(distinct), -1]
    assert read_table(path, identifiers=["u"]).identifiers["u"].tolist() == expected


@pytest.mark.parametrize(
    ("given", "output", "message"),
    [
        ("data/a.csv", "data/new/../a.csv", "is the input file"),
        ("data/a.csv", "soft.csv", "is the input file"),
        ("soft.csv", "hard.csv", "is the input file"),
        ("data/a.csv", "linked", "holds the input"),
        ("soft.csv", "data", "holds the input"),
        ("data", ".", "holds the input"),
        ("data", "linked/new/b.csv", "lies inside the input"),
        ("data", "hard.csv", "belongs to the input"),
        ("data/a.csv", "data/b.csv", None),
        ("data", "data2/a.csv", None),
        ("absent.csv", "other.csv", None),
    ],
)
def test_no_output_replaces_an_input(given, output, message):
    Path("data").mkdir()
    Path("hard.csv").hardlink_to(saved(CSV, "data/a.csv"))
    Path("soft.csv").symlink_to("data/a.csv")
    Path("linked").symlink_to("data")
    if message is None:
        assert refuse_overwriting([Path(given)], [None, Path(output)]) is None
    else:
        with pytest.raises(FairpipeError, match=message):
            refuse_overwriting([Path(given)], [None, Path(output)])


@pytest.mark.skipif(os.name != "posix", reason="finds the file by /dev/stdin")
def test_no_output_replaces_the_file_that_is_redirected_to_stdin():
    command = [sys.executable, "-m", "fairpipe", "audit", "-", "--out", "."]
    command += ["--label=y", "--prediction=y", "--group=g"]
    with saved(FORMATS["records"], "audit.json").open() as file:
        run = subprocess.run(command, stdin=file, capture_output=True, text=True)
    assert "audit.json is the input file" in run.stderr
