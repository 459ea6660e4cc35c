import numpy as np
import pandas as pd
import pytest

from fairpipe.corpora.table import TableParams
from fairpipe.data.dataset import DEV, SKIPPED, SPLITS, TEST, TRAIN
from fairpipe.data.score_columns import columns_by_class
from fairpipe.data.settings import SettingParams, resample
from fairpipe.data.splitting import fold_rows, split_rows
from fairpipe.data.table import TableSpec, read_dataset
from fairpipe.errors import FairpipeError

ROWS = np.arange(200)
FRAME = pd.DataFrame({"t": [f"text {row}" for row in ROWS], "y": ROWS % 2, "g": ROWS // 2 % 2})


@pytest.fixture
def read(tmp_path):
    def read(frame, **options):
        frame.to_csv(tmp_path / "a.csv", index=False)
        columns = {"label": "y", "group": ("g",), "text": ("t",)} | options
        return read_dataset(TableSpec(file=tmp_path / "a.csv", **columns))

    return read


def test_every_cell_is_split_60_20_20_and_the_seed_decides_how(read):
    dataset = read(FRAME)
    for split, rows in zip(SPLITS, (30, 10, 10), strict=True):
        assert dataset.sizes(split).tolist() == [[rows, rows, 0]] * 2
    assert dataset.texts == read(FRAME).texts != read(FRAME, seed=1).texts


def test_tiny_cells_go_to_train_first_and_then_to_test():
    splits = split_rows(
        np.array([0, 1, 1, 2, 2, 2]), np.arange(6), {TRAIN: 0.6, DEV: 0.2, TEST: 0.2}, 0
    ).tolist()
    assert splits[0] == TRAIN
    assert set(splits[1:3]) == {TRAIN, TEST}
    assert set(splits[3:]) == {TRAIN, DEV, TEST}


def test_repeated_texts_and_units_stay_in_one_split(read):
    frame = FRAME.assign(u=ROWS // 4)
    frame.loc[::8, "t"] = frame.t[4::8].str.upper().to_numpy()  # ties units in pairs
    splits = pd.Series(read(frame, unit="u").file.splits)
    assert (splits.groupby(ROWS // 8).nunique() == 1).all()
    assert splits.value_counts().to_dict() == {TRAIN: 120, DEV: 40, TEST: 40}


def test_a_given_split_is_kept_but_for_its_leaks(read):
    frame = FRAME.assign(s=np.repeat(["Train", "train", "validation", "test"], 50))
    frame.loc[0, "t"], frame.loc[1, "s"] = frame.t[199], None
    dataset = read(frame, split="s")
    assert dataset.file.splits.tolist() == [SKIPPED] * 2 + [TRAIN] * 98 + [DEV] * 50 + [TEST] * 50
    assert "skipped 1 row(s) with no split" in dataset.notes
    assert "skipped 1 row(s) whose copy or unit is in a later split too" in dataset.notes


def test_a_missing_dev_split_is_cut_from_train(read):
    dataset = read(FRAME.assign(s=np.where(ROWS < 160, "train", "test")), split="s")
    assert [dataset.sizes(split).sum() for split in SPLITS] == [120, 40, 40]
    assert dataset.texts[160:] == FRAME.t[160:].tolist()


def test_rows_without_a_label_or_text_are_skipped_and_those_without_a_group_are_kept(read):
    frame = FRAME.astype(object)
    frame.loc[:1, "y"], frame.loc[2:4, "t"], frame.loc[5:8, "g"] = None, " ", None
    dataset = read(frame)
    assert len(dataset.texts) == 195
    assert dataset.notes[:2] == ["skipped 2 row(s) with no label", "skipped 3 row(s) with no text"]
    assert dataset.notes[2].startswith("4 of 195 rows have no group")


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"y": 1}, {}, "a classifier needs two classes"),
        ({"g": "a"}, {}, "a gap needs two"),
        ({"g": ROWS}, {}, "looks like ids"),
        ({"y": ROWS / 200}, {}, "too many for classes"),
        ({"t": None}, {}, "every row lacks its text"),
        ({"t": "same"}, {}, "stay in one split"),
        ({"s": "holdout"}, {"split": "s"}, "holds 'holdout', first in row 2"),
        ({"s": "test"}, {"split": "s"}, "the train split has 0"),
        ({}, {"group": ("y",)}, "is the label"),
        ({}, {"text": (), "features": ("y",)}, "cannot be a feature"),
    ],
)
def test_what_cannot_be_fitted_is_refused(read, columns, options, message):
    with pytest.raises(FairpipeError, match=message):
        read(FRAME.assign(**columns), **options)


def test_the_label_has_no_other_role_however_it_is_spelt(read):
    with pytest.raises(FairpipeError, match="no other role"):
        read(FRAME, group=("g", "Y"))


def test_a_group_whose_rows_were_all_skipped_is_remembered(read):
    frame = FRAME.assign(g=FRAME.g.mask(ROWS < 20, 2), t=FRAME.t.mask(ROWS < 20))
    assert read(frame).unscored == ["2"]


def test_vectors_follow_their_rows(tmp_path):
    frame = FRAME.assign(u=FRAME.t + "!", kind=np.resize(["a", "b", "c"], 200))
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    spec = TableSpec(file=path, label="y", group=("g",), text=("t", "u"), features=("kind",))
    dataset = read_dataset(spec, np.c_[ROWS / 2, ROWS / 3])
    assert dataset.inputs.texts[:, 1].tolist() == [
        f"text {2 * x:.0f}!" for x in dataset.vectors[:, 0]
    ]
    assert dataset.inputs.levels == (3,) and dataset.dev_split_is_random
    with pytest.raises(FairpipeError, match="200 rows, but there are 3 vectors"):
        read_dataset(spec, np.eye(3))


@pytest.mark.parametrize(
    ("columns", "classes", "order"),
    [
        ("low_prob medium_prob high_prob", "high low medium", [2, 0, 1]),
        ("P(yes) P(no)", "no yes", [1, 0]),
        ("probSpam probNotSpam", "not_spam spam", [1, 0]),
        ("pyes pno", "no yes", [1, 0]),
        ("p_10 p_1 p_-1", "-1 1 10", [2, 1, 0]),
        ("p>50K p<=50K", "<=50K >50K", [1, 0]),
        ("p0 p1 p2", "1 2 3", [0, 1, 2]),
        ("first second", "x z", [0, 1]),
    ],
)
def test_score_columns_are_matched_to_the_classes_that_they_name(columns, classes, order):
    assert columns_by_class(columns.split(), classes.split()) == tuple(
        np.array(columns.split())[order]
    )


def test_score_columns_that_name_only_some_classes_are_refused():
    with pytest.raises(FairpipeError, match="Rename them"):
        columns_by_class(["p_low", "p_mid", "p_high"], ["high", "low", "medium"])


def test_folds_are_stratified_and_keep_units_whole():
    cells, units = ROWS // 2 % 4, ROWS // 2
    folds = fold_rows(cells, units, 5, seed=0)
    assert (folds[::2] == folds[1::2]).all()
    assert pd.crosstab(folds, cells).to_numpy().tolist() == [[10] * 4] * 5
    assert (folds != fold_rows(cells, units, 5, seed=1)).any()


def test_own_keeps_its_own_shares_and_tests_no_row_without_a_group(tmp_path):
    frame = pd.concat([FRAME, FRAME[:40].assign(g=None, t=lambda rows: rows.t + "!")])
    frame.to_csv(tmp_path / "a.csv", index=False)
    dataset = TableParams(file=str(tmp_path / "a.csv"), text="t", label="y", group="g").build()
    assert [dataset.sizes(split)[0].tolist() for split in SPLITS] == [
        [32, 32, 13],
        [8, 8, 3],
        [10, 10, 4],
    ]
    rows = resample(dataset, SettingParams())
    assert [(dataset.groups[rows[split]] < 0).sum() for split in SPLITS] == [
        26,
        6,
        0,
    ]  # a gap needs groups


def test_bins_make_groups_and_one_that_train_lacks_gets_a_note(read):
    frame = FRAME.assign(g=ROWS // 2, s=np.resize(["train", "train", "dev", "dev", "test"], 200))
    frame.loc[frame.g >= 90, "s"] = "test"
    dataset = read(frame, split="s", bins={"g": (40, 90)})
    assert dataset.group_names == ["under 40", "40 to under 90", "90 and over"]
    assert any("'90 and over' have no training rows" in one for one in dataset.notes)
