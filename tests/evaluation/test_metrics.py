import numpy as np
import pytest
from fairlearn.metrics import MetricFrame
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, recall_score

from fairpipe.evaluation import metrics
from fairpipe.evaluation.metrics import Scores, count_table
from tests.evaluation.builders import count_tables, counts_of, random_rows, seeded


def values(counts):
    return list(vars(Scores.from_counts(counts)).values())


@pytest.mark.parametrize(("classes", "groups"), [(2, 2), (3, 5), (8, 2)])
def test_scores_equal_scikit_learn_and_fairlearn(classes, groups):
    labels, group, predictions = random_rows(classes, groups)
    scores = Scores.from_counts(count_table(labels, group, predictions, (classes, groups)))

    def recall_of(label):
        return lambda true, predicted: recall_score(true == label, predicted == label)

    recalls = {str(label): recall_of(label) for label in range(classes)}
    frame = MetricFrame(
        metrics=recalls, y_true=labels, y_pred=predictions, sensitive_features=group
    )
    gaps = frame.difference().to_numpy(float)
    assert scores.accuracy == pytest.approx(accuracy_score(labels, predictions))
    assert scores.macro_f1 == pytest.approx(f1_score(labels, predictions, average="macro"))
    assert scores.gap_mean == pytest.approx(gaps.mean())
    assert scores.gap_rms == pytest.approx(np.sqrt((gaps**2).mean()))


@seeded
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=12))
def test_macro_f1_equals_scikit_learn_when_classes_are_missing(rows):
    labels, predictions = np.array(rows).T
    counts = count_table(labels, np.zeros_like(labels), predictions, (5, 1))
    assert metrics.macro_f1(counts) == pytest.approx(f1_score(labels, predictions, average="macro"))


def test_small_integer_codes_do_not_overflow():
    codes = np.array([199], np.uint8)
    assert count_table(codes, codes // 2, codes, (200, 100))[199, 99, 199] == 1
    assert metrics.cell_counts(codes, codes // 2, (200, 100))[199, 99] == 1


def test_an_empty_cell_is_left_out_of_the_gap():
    scores = Scores.from_counts(counts_of([[9, 5, 0], [4, 0, 0]], [[10, 10, 0], [10, 0, 0]]))
    assert (scores.gap_rms, scores.gap_mean) == pytest.approx((0.4, 0.4))


def test_there_is_no_gap_when_no_class_has_two_groups():
    scores = Scores.from_counts(counts_of([[9, 0], [0, 4]], [[10, 0], [0, 10]]))
    assert np.isnan([scores.gap_rms, scores.gap_mean, scores.dto]).all()
    assert scores.accuracy == pytest.approx(0.65)


def test_dto_by_hand():
    assert metrics.dto(0.7, 0.4) == pytest.approx(0.5)


@seeded
@given(count_tables)
def test_scores_are_in_range_and_the_rms_gap_is_at_least_the_mean(counts):
    scores = Scores.from_counts(counts)
    assert all(np.isnan(value) or 0 <= value <= 1 for value in values(counts))
    assert not scores.gap_rms < scores.gap_mean - 1e-12


@seeded
@given(count_tables, st.randoms(use_true_random=False))
def test_renaming_repeating_or_adding_empty_cells_changes_no_score(counts, random):
    classes, groups = (random.sample(range(size), size) for size in counts.shape[:2])
    for same in (counts[np.ix_(classes, groups, classes)], 3 * counts, np.pad(counts, (0, 1))):
        np.testing.assert_allclose(values(same), values(counts))


@seeded
@given(count_tables)
def test_leading_axes_score_each_table_alone(counts):
    tables = np.stack([counts, counts[::-1], counts + 1])
    for score in (
        metrics.accuracy,
        metrics.macro_f1,
        lambda each: metrics.gap_rms(metrics.cell_recalls(each)),
    ):
        np.testing.assert_allclose(score(tables), [score(table) for table in tables])
