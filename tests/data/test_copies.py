import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fairpipe.data.duplicates import duplicate_ids, duplicate_row_ids, interpolated_cells

RANDOM = np.random.default_rng(0)
VARIED = RANDOM.normal(size=(2000, 6)).round(2)
CATEGORIES = RANDOM.integers(5, size=(2000, 4))
CATEGORIES[:, 1] = np.where(RANDOM.random(2000) < 0.8, CATEGORIES[:, 0], CATEGORIES[:, 1])
ONE_HOT = np.eye(5)[CATEGORIES].reshape(2000, -1)


def sets_of(features):
    return len(np.unique(duplicate_row_ids(features, np.arange(features.shape[0]) % 4)))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("rows", "copies"), [(1, 1), (40, 39), (2000, 1)])
@pytest.mark.parametrize("width", [2, 6])
def test_equal_rows_of_varied_features_are_copies(container, rows, copies, width):
    varied = RANDOM.normal(size=(2000, width))
    assert sets_of(container(np.vstack([varied, *[varied[:rows]] * copies]))) == 2000


@pytest.mark.parametrize(
    "features", [CATEGORIES, ONE_HOT, VARIED[:, :1], VARIED[:, :2], VARIED > 0, 0 * VARIED]
)
def test_equal_rows_of_few_values_are_chance(features):
    assert len(np.unique(features, axis=0)) < 2000 == sets_of(features)


def test_many_rows_of_default_values_are_not_copies():
    assert sets_of(np.vstack([VARIED, np.zeros((500, 6))])) == 2500


def test_a_new_id_does_not_make_a_copy_differ():
    rows = np.c_[np.vstack([VARIED, VARIED[:300]]), RANDOM.choice(10**9, 2300, replace=False)]
    assert len(np.unique(duplicate_ids([], rows, np.zeros(2300, int)))) == 2000


@pytest.mark.parametrize(("width", "originals"), [(3, 60), (8, 60), (30, 60), (8, 500)])
def test_rows_that_smote_made_are_found_and_others_are_not(width, originals):
    rng, cells = np.random.default_rng(0), np.repeat([0, 1], 1200)
    rows = rng.normal(size=(2400, width))
    assert interpolated_cells(rows, cells) == interpolated_cells(rows.round(), cells) == []
    distances = np.linalg.norm(rows[:originals, None] - rows[:originals], axis=-1)
    starts = rng.integers(originals, size=1200 - originals)
    ends = distances.argsort(axis=1)[starts, rng.integers(1, 6, len(starts))]
    rows[originals:1200] = rows[starts] + rng.random((len(starts), 1)) * (rows[ends] - rows[starts])
    assert interpolated_cells(rows.round(3), cells) == [0]
    assert interpolated_cells(rows[:, :1] ** np.arange(1, 5), cells) == []


def test_adults_ties_are_chance_until_it_is_oversampled(real_mirror):
    table = pd.read_csv(
        real_mirror / "algofairness/fairness-comparison/fairness/data/raw/adult.csv"
    )
    columns = table.drop(columns=["fnlwgt", "race", "sex", "income-per-year"])
    features = pd.get_dummies(columns).to_numpy(float)
    assert len(np.unique(features, axis=0)) < len(features) == sets_of(features)
    assert sets_of(np.vstack([features, *[features[:1000]] * 15])) < len(features)
    cells = pd.factorize(table.sex + table["income-per-year"])[0]
    assert interpolated_cells(table.select_dtypes("number").to_numpy(), cells) == []
