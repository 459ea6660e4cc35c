import datetime
import gzip
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fairpipe.errors import FairpipeError
from fairpipe.tables import MISSING, joined_groups, read_table
from fairpipe.tables.categories import MAX_SPELLINGS
from fairpipe.tables.delimited import MAX_FIELD_CHARACTERS

CLEAN = 'text,label,x\n"café, ""au lait""",yes,1.5\n"two\nlines",no,-2\n007,yes,0.25\n'
SEMICOLONS = 'text;label;x\n"café, ""au lait""";yes;1,5\n"two\nlines";no;-2\n007;yes;0,25\n'
FRAME = pd.DataFrame(
    {
        "text": ['café, "au lait"', "two\nlines", "007"],
        "label": ["yes", "no", "yes"],
        "x": [1.5, -2, 0.25],
    }
)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def names_in(column):
    return [None if code == MISSING else column.names[code] for code in column.codes]


def assert_reads_as_clean(path):
    table = read_table(path, texts=["text"], categories=["label"], features=["x"])
    assert table.texts["text"] == FRAME.text.tolist()
    assert names_in(table.categories["label"]) == FRAME.label.tolist()
    assert table.features[:, 0].tolist() == FRAME.x.tolist()
    return " ".join(table.notes)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN, ""),
        (CLEAN.rstrip(), ""),
        (CLEAN.encode("utf-8-sig"), ""),
        (CLEAN.encode("utf-16"), ""),
        (CLEAN.encode("utf-16-be"), ""),
        (FRAME.to_csv(index=False, lineterminator="\r\n"), ""),
        (FRAME.to_csv(index=False, sep="\t").encode("utf-16"), ""),
        (FRAME.to_csv(sep="|"), ""),
        (CLEAN.replace("x\n", "x,\n"), ""),
        (CLEAN.replace("1.5\n", "1.5,,\n"), ""),
        (CLEAN.encode("cp1252"), "Windows-1252"),
        (SEMICOLONS, "decimal marks"),
        ("sep=;\n" + SEMICOLONS, "1 above the header"),
        ('"Survey" of May, 2024\n\n' + CLEAN, "2 above the header"),
        (CLEAN.replace("007", "\n, ,\n007") + "\n", "3 blank"),
        (CLEAN.replace("007", "text,label,x\n007"), "1 repeating the header"),
        (CLEAN.replace("007", '\ufeff"text",label,x\n007'), "1 repeating the header"),
        (CLEAN.replace("007", "Text, Label,X\n007"), "1 repeating the header"),
        (CLEAN.replace(",label,x", ", label, x"), "spaces after its delimiters"),
        (FRAME.to_csv(sep=";"), ""),
        (CLEAN.replace("label", " LABEL "), "' LABEL ' was used"),
        (CLEAN.replace("007,yes", "007, Yes"), "merged 'yes', ' Yes' into 'yes'"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(saved, content, said):
    notes = assert_reads_as_clean(saved(content))
    assert said in notes if said else not notes


def test_typed_formats_give_the_clean_result(tmp_path):
    FRAME.astype({"label": "category"}).to_parquet(tmp_path / "a.parquet")
    FRAME.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    FRAME.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    for name in ("a.parquet", "a.jsonl", "a.xlsx"):
        assert_reads_as_clean(tmp_path / name)


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns_and_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("data")
    sheet.append(["code"])
    sheet.append([7])
    sheet["A2"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", texts=["code"])
    assert table.texts["code"] == ["007"]
    assert "sheet 'data', leaving 'Sheet'" in table.notes[0]


def test_an_unquoted_tsv_keeps_its_quotation_marks_and_its_rows(saved):
    path = saved('text\tlabel\n"Good, she said\tyes\nand left"\tno\n', "a.tsv")
    assert read_table(path, texts=["text"]).texts["text"] == ['"Good, she said', 'and left"']


def test_a_single_column_keeps_its_commas(saved):
    assert read_table(saved('text\na, b\n"c, d"\n'), texts=["text"]).texts["text"] == [
        "a, b",
        "c, d",
    ]


def test_a_json_key_may_first_appear_late(saved):
    lines = [{"label": 1}] * 3000 + [{"label": 1.0, "group": "a"}]
    path = saved("\n".join(map(json.dumps, lines)), "a.jsonl")
    columns = read_table(path, categories=["label", "group"]).categories
    assert columns["label"].names == ["1"]
    assert names_in(columns["group"]) == [None] * 3000 + ["a"]


@pytest.mark.parametrize("before", [1, 3000])
def test_json_keys_that_differ_in_case_are_one_column(saved, before):
    path = saved('{"g": "a"}\n' * before + '{"G ": "b"}\n', "a.jsonl")
    table = read_table(path, categories=["g"])
    assert names_in(table.categories["g"]) == ["a"] * before + ["b"]
    assert "'G ' too, which was read as 'g'" in table.notes[0]


def test_json_keys_that_share_a_line_stay_apart(saved):
    path = saved('{"g": "a", "G": "b"}\n{"G": "c"}\n', "a.jsonl")
    assert read_table(path, texts=["g", "G"]).texts == {"g": ["a", ""], "G": ["b", "c"]}


@pytest.mark.parametrize("title", ["Reviews", "Reviews,\n"])
def test_a_title_may_be_the_name_of_the_only_wanted_column(saved, title):
    path = saved(f"{title}\nid,reviews\n1,good\n")
    assert read_table(path, texts=["reviews"]).texts["reviews"] == ["good"]


@pytest.mark.parametrize("cells", ["+1 -0.0", "1.000000000000000000e+00 0.0e+00", "True FALSE"])
def test_spellings_of_one_number_are_one_name(saved, cells):
    path = saved("\n".join(["y", "1", "0", *cells.split()]))
    assert names_in(read_table(path, categories=["y"]).categories["y"]) == ["1", "0", "1", "0"]


def test_a_workbook_is_read_with_its_merged_cells_days_and_returns(tmp_path):
    book = openpyxl.Workbook()
    day = datetime.date(2024, 3, 1)
    for row in (["g", "t"], ["f", day], [None, "a_x000D_\nb"], [None, "c"], ["m", "=1+1"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", texts=["g", "t"])
    assert table.texts == {"g": ["f", "f", "", "m"], "t": ["2024-03-01", "a\r\nb", "c", ""]}
    assert "merged cells" in table.notes[1]
    assert "formulas with no saved value" in table.notes[0]


def test_a_workbook_keeps_errors_and_whole_numbers(tmp_path):
    book = openpyxl.Workbook()
    for cell in ("t", "#N/A", 7, 2.5, True, 123456789012345):
        book.active.append([cell, "x"])
    book.save(tmp_path / "a.xlsx")
    texts = read_table(tmp_path / "a.xlsx", texts=["t"]).texts["t"]
    assert texts == ["#N/A", "7", "2.5", "True", "123456789012345"]


def test_a_stray_cell_is_one_more_row_unless_the_sheet_would_not_fit_in_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["C3"], book.active["C4"], book.active["D5"], book.active["Z900"] = "g", "f", 1, "x"
    book.active.merge_cells("C4:C5")
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", texts=["g"])
    assert (table.texts["g"], table.row_numbers.tolist()) == (["f", "f", ""], [4, 5, 900])
    assert "2 above the header, 894 blank" in table.notes[-1]
    book.active["XFD1048576"] = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(FairpipeError, match="column XFD and row 1,048,576"):
        read_table(tmp_path / "a.xlsx", texts=["g"])


@pytest.mark.parametrize("before", [1, 120_000])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-32-be"])
def test_one_character_settles_the_encoding_wherever_it_is(saved, encoding, before):
    table = read_table(saved(("gg\n" + "a\n" * before + "é").encode(encoding)), texts=["gg"])
    assert table.texts["gg"] == ["a"] * before + ["é"]
    assert bool(table.notes) == (encoding == "cp1252")


def test_a_workbook_with_no_cells_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.create_chartsheet()
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(FairpipeError):
        read_table(tmp_path / "a.xlsx", texts=["t"])


def test_parquet_values_gain_no_digits_and_impossible_dates_are_refused(tmp_path):
    columns = {"f": pa.array([0.1, None], "float32"), "t": pa.array([0, 2**62], "timestamp[us]")}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet", texts=["f"]).texts["f"] == ["0.1", ""]
    with pytest.raises(FairpipeError, match=r"timestamp.*cannot be read"):
        read_table(tmp_path / "a.parquet", texts=["t"])


def test_half_a_character_in_json_does_not_reach_a_tokeniser(saved):
    path = saved('{"text": "cut \\ud83d"}', "a.jsonl")
    assert read_table(path, texts=["text"]).texts["text"] == ["cut ?"]


def test_only_an_empty_cell_is_missing_and_codes_stay_apart(saved):
    cells = ["NA", "None", " ", "007", "7", "1.1", "1.10", "10", "7.0", "a", "a."]
    table = read_table(saved("g,n\n" + "".join(f"{c},0\n" for c in cells)), categories=["g"])
    expected = ["NA", "None", None, "007", "7", "1.1", "1.10", "10", "7", "a", "a."]
    assert names_in(table.categories["g"]) == expected
    assert "'NA', 'None' counts as a value" in " ".join(table.notes)


def test_groups_are_joined_and_a_missing_part_leaves_no_group(saved):
    columns = read_table(
        saved("a,b\nf,old\nm,\nf,young\nf,old\n"), categories=["a", "b"]
    ).categories
    joined = joined_groups([columns["a"], columns["b"]])
    assert names_in(joined) == ["f / old", None, "f / young", "f / old"]


def test_embeddings_are_read_from_lists_and_from_wildcards(tmp_path):
    vectors = np.arange(6, dtype=np.float32).reshape(3, 2) / 4
    lists = pd.DataFrame({"id": [1, 2, 3], "e": vectors.tolist()})
    lists.to_parquet(tmp_path / "a.parquet")
    lists.to_csv(tmp_path / "a.csv")
    lists.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    pd.DataFrame(vectors).add_prefix("e").assign(id=1).to_csv(tmp_path / "b.csv", index=False)
    for name in ("a.parquet", "a.csv", "a.jsonl", "b.csv"):
        np.testing.assert_array_equal(
            read_table(tmp_path / name, features=["e*"]).features, vectors
        )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\n \n", "is empty"),
        ("a.csv", "label,x\n", "no rows"),
        ("a.csv", "lable,x\na,1\n", "no column 'label'. Did you mean 'lable'"),
        ("a.csv", "label,label,x\na,b,1\n", "differs from column number 1, of the same name"),
        ("a.csv", "label,x,x\na,1,1\nb,1,2\n", "row 3, column 'x'.*same name"),
        ("a.csv", "Label,LABEL,x\na,b,1\n", "same name"),
        ("a.csv", 'x,label\n1,a\n2,"b\n3,c\n', "row 3: a quoted field is never closed"),
        ("a.csv", "label,x\na,1\nb,c,2\n", "row 3: 3 field"),
        ("a.csv", "label,x\na,1\nb", "row 3: 1 field"),
        ("a.csv", "label,x\na,inf\n", "row 2, column 'x'"),
        ("a.csv", "label,x\na,1\nb,2\na,5 kg\n", "'5 kg' is not a number"),
        ("a.csv", 'label,x\na,"1,234"\nb,17\n', "decimal comma or a thousands separator"),
        ("a.csv", "label;x\na;1 234,5\nb;12\xa0345\nb;9\n", "'1 234,5' is not a number"),
        ("a.csv", "label;x\na;1.234\nb;999\n", "decimal point or a thousands separator"),
        ("a.jsonl", '{"label":1,"x":1}\n{"X":1}\n{"x":1,"X":2}', "row 3 has two keys"),
        ("a.csv", "label;x\na;1.234\nb;2,5\n", "Use one decimal mark"),
        ("a.csv", 'label,x\na,"[1, 2]"\nb,[3]\n', "row 3, column 'x'.*holds 1 number"),
        ("a.csv", "label,x\néé,1\n".encode() + b"\xc3,2\n", "damaged"),
        ("a.csv", gzip.compress(b"label,x\n", mtime=0)[:-4], "cannot be read or unpacked"),
        ("a.csv", bytes(range(256)), "not text"),
        ("a.jsonl", '{"label": 1, "x": 1}\n{"label"\n', "line 2: not valid JSON"),
        ("a.jsonl", '{"label": 1, "x": 1}\n[1]', "row 2: not a JSON object"),
        ("a.parquet", FRAME.to_parquet()[:200], "not a whole Parquet file"),
        ("a.xlsx", b"PK\x03\x04 cut short", "cannot be read or unpacked"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_cannot_be_read_is_refused_with_its_cause(saved, name, content, message):
    with pytest.raises(FairpipeError, match=message):
        read_table(saved(content, name), categories=["label"], features=["x"])


def test_limits_are_enforced_before_the_end_of_the_file(saved):
    ids = "".join(f"{row},a\n" for row in range(2 * MAX_SPELLINGS))
    with pytest.raises(FairpipeError, match="over 10,000 different values"):
        read_table(saved(f'id,b\n{ids}"broken'), categories=["id"])
    with pytest.raises(FairpipeError, match=r"row 2: .*field limit"):
        read_table(saved(f"a,b\n{'x' * (MAX_FIELD_CHARACTERS + 1)},1\n"), texts=["a"])
