import csv

import numpy as np
import pytest

from fairpipe.errors import FairpipeError
from tests.corpora.upstream import as_corpus

ROWS = [
    [f"text {n}", ("no", "yes")[n % 2], "ab"[n // 2 % 2], ("Train", "validation", "test")[n % 3]]
    for n in range(240)
]


@pytest.fixture
def build(tmp_path):
    def corpus_of(rows, **params):
        file = tmp_path / "my rows.csv"
        with file.open("w", newline="") as handle:
            csv.writer(handle).writerows([["note", "outcome", "site", "part"], *rows])
        columns = {"text": "note", "label": "outcome", "group": "site"}
        return as_corpus({"kind": "table", "file": str(file)} | columns | params).build()

    return corpus_of


def test_every_cell_is_split_by_the_shares(build):
    corpus = build(ROWS)
    assert (corpus.class_names, corpus.group_names) == (["no", "yes"], ["a", "b"])
    cells = 2 * corpus.labels + corpus.groups
    for split, rows in {"train": 39, "dev": 9, "test": 12}.items():
        assert np.bincount(cells[corpus.splits == split]).tolist() == [rows] * 4
    assert corpus.splits.tolist() != build(ROWS, seed=2).splits.tolist()


def test_copies_of_a_text_share_a_split_even_across_cells(build):
    corpus = build(ROWS + [[text, "yes", "a", ""] for text, *_ in ROWS])
    assert corpus.splits[:240].tolist() == corpus.splits[240:].tolist()


def test_a_split_column_is_obeyed(build):
    assert build(ROWS, split="part").splits.tolist() == ["train", "dev", "test"] * 80


def test_several_group_columns_are_combined(build):
    assert build(ROWS, group=["site", "part"]).shape == (2, 6)


def test_incomplete_rows_are_dropped_and_counted(build):
    corpus = build([*ROWS, ["x", "maybe", "", ""], ["y", "no", "", ""], [" ", "no", "a", ""]])
    assert (len(corpus), corpus.shape) == (240, (2, 2))
    assert "Rows dropped for having no group: 2." in corpus.notes
    assert "Rows dropped for having no text: 1." in corpus.notes


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([*ROWS, ["x", "no", "a", "later"]], "row 242, column 'part': 'later'"),
        ([*ROWS, ["x", "no", "a", ""]], "row 242, column 'part': ''"),
        ([*ROWS, ["x", "maybe", "a", "test"]], "'maybe' has no train rows"),
        ([row for row in ROWS if row[3] != "test"], "no test rows"),
        (ROWS[::2], "'outcome' has fewer than two values"),
    ],
)
def test_unusable_files_are_refused(build, rows, cause):
    with pytest.raises(FairpipeError, match=cause):
        build(rows, split="part")
