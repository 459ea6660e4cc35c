import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fairpipe import FairClassifier, audit, load
from tests.own_data.generated import biased_rows, frame_of, mixed_frame


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks():
    results = check_estimator(FairClassifier(), on_fail=None)
    assert len(results) > 40
    assert [
        (one["check_name"], one["exception"]) for one in results if one["status"] == "failed"
    ] == []


@pytest.mark.filterwarnings("ignore:.*(no group|plain model)")
def test_with_four_groups_in_five_hidden_half_of_the_reduction_is_kept(quick_training):
    X, y, groups = biased_rows(3000)
    hidden = np.where(np.random.default_rng(1).random(len(y)) < 0.8, np.nan, groups)
    new_X, new_y, new_groups = biased_rows(20_000, seed=99)

    def gap(known):
        model = FairClassifier().fit(X, y, sensitive_features=known)
        return audit(new_y, model.predict(new_X), sensitive_features=new_groups).gap_rms

    plain, full, partial = gap(None), gap(groups), gap(hidden)
    assert full < plain / 2
    assert plain - partial >= (plain - full) / 2


def test_without_groups_it_warns_and_trains_a_plain_model(quick_training):
    X, y, _ = biased_rows(200)
    for groups in (None, [None] * 200):
        with pytest.warns(UserWarning, match="plain model"):
            assert FairClassifier().fit(X, y, sensitive_features=groups).method_ == "vanilla"


@pytest.mark.filterwarnings("error")
def test_groups_are_routed_through_a_pipeline_in_cross_validation(quick_training):
    X, y, groups = biased_rows(2000)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), FairClassifier())
        params = {"sensitive_features": groups}
        folds = cross_validate(pipeline, X, y, params=params, cv=2, return_estimator=True)
    assert [fitted[-1].method_ for fitted in folds["estimator"]] == ["auto", "auto"]
    assert min(folds["test_score"]) > 0.75


def test_it_reads_sparse_words_and_survives_clone_and_pickle(quick_training):
    labels, groups = np.resize(["spam", "ham"], 200), np.repeat(["a", "b"], 100)
    texts = [f"{label}my word{row}" for row, label in enumerate(labels)]
    pipeline = make_pipeline(TfidfVectorizer(), FairClassifier(max_gap=0.2))
    fitted = [
        one.fit(texts, labels, fairclassifier__sensitive_features=groups)
        for one in (pipeline, clone(pipeline))
    ]
    assert pipeline.predict(["spammy", "hammy"]).tolist() == ["spam", "ham"]
    for other in (fitted[1], pickle.loads(pickle.dumps(pipeline))):
        np.testing.assert_array_equal(other.predict_proba(texts), pipeline.predict_proba(texts))


def test_the_callers_features_are_left_alone(quick_training):
    X, y, groups = biased_rows(200)
    X = X.astype(np.float32)
    before = X.copy()
    FairClassifier().fit(X, y, sensitive_features=groups).predict(X)
    np.testing.assert_array_equal(X, before)


def test_large_numbers_in_a_sparse_matrix_are_learnt_from(quick_training):
    X, y, g = biased_rows(400, width=2)
    incomes = sparse.csr_array(X * 1e4 + 5e4)
    assert FairClassifier().fit(incomes, y, sensitive_features=g).score(incomes, y) > 0.7


@pytest.mark.parametrize("params", [{"max_gap": "0.1"}, {"method": None}], ids=["gap", "method"])
def test_a_parameter_of_the_wrong_type_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        FairClassifier(**params).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category", "string", "int8[pyarrow]"])
def test_labels_come_back_as_the_type_they_were_given(quick_training, dtype):
    features, labels, groups = biased_rows(200)
    y = pd.Series(labels).astype(dtype)
    predicted = FairClassifier().fit(features, y, sensitive_features=groups).predict(features)
    assert set(map(repr, predicted.tolist())) == set(map(repr, y.tolist()))


def test_a_missing_label_is_refused_and_a_reordered_index_gets_a_note(quick_training):
    features, labels, groups = biased_rows(200)
    y, groups = pd.Series(labels, dtype="Int64"), pd.Series(groups)
    with pytest.raises(ValueError, match="1 missing label"):
        FairClassifier().fit(features, y.shift(), sensitive_features=groups)
    with pytest.warns(UserWarning, match="paired by position"):
        FairClassifier().fit(features, y, sensitive_features=groups[::-1])


@pytest.mark.filterwarnings("ignore:.*copies")
def test_a_frame_of_texts_and_categories_saves_what_predict_and_load_open(fairpipe, quick_training):
    frame, new = mixed_frame(1200), mixed_frame(400, seed=1)
    X = frame.drop(columns=["label", "group"]).astype({"zip": "category"})
    model = FairClassifier(encoder="hashing").fit(X, frame.label, sensitive_features=frame.group)
    assert model.score(new, new.label) > 0.85  # it finds its columns by name
    assert model.frontier_.chosen.sum() == 1
    model.save("model")
    assert "`title`, `body`" in Path("model/card.md").read_text()
    np.testing.assert_array_equal(load("model").predict_proba(new), model.predict_proba(new))
    np.testing.assert_array_equal(model.predict(pl.from_pandas(new)), model.predict(new))
    new.to_csv("new.csv", index=False)
    assert fairpipe("predict model new.csv --out p.csv").status == 0
    written = pd.read_csv("p.csv")
    assert written.prediction.tolist() == model.predict(new).tolist()
    np.testing.assert_allclose(written.probability_yes, model.predict_proba(new)[:, 1], atol=1e-6)
    with pytest.raises(ValueError, match=r"lacks the column.*'plan'"):
        model.predict(new.drop(columns="plan"))
    with pytest.warns(UserWarning, match="does not know"):
        model.predict(new.assign(plan="platinum"))


@pytest.mark.filterwarnings("ignore:.*copies")
@pytest.mark.parametrize("method", ["auto", "balanced"])
def test_raw_texts(quick_training, method):
    frame = mixed_frame(400).dropna()
    model = FairClassifier(encoder="hashing", method=method)
    model.fit(frame.title.tolist(), frame.label, sensitive_features=frame.group)
    assert model.predict(["splendid", "dismal"]).tolist() == ["yes", "no"]


def test_predict_follows_the_decision_function_and_the_criterion(quick_training):
    X, y, groups = biased_rows(2000)
    model = FairClassifier(criterion="demographic_parity").fit(X, y, sensitive_features=groups)
    predictions, likeliest = model.predict(X), model.predict_proba(X).argmax(axis=1)
    np.testing.assert_array_equal(predictions, model.decision_function(X) > 0)
    gaps = [abs(p[groups == 0].mean() - p[groups == 1].mean()) for p in (predictions, likeliest)]
    assert gaps[0] < gaps[1] / 2


def test_a_sparse_matrix_too_wide_to_be_dense_stays_sparse(quick_training, tmp_path):
    rows = np.arange(600)
    columns = np.column_stack([rows % 2, 2 + rows * 3000]).ravel()
    X = sparse.csr_array((np.ones(1200), columns, np.arange(0, 1201, 2)), (600, 2 * 10**6))
    with pytest.raises(ValueError, match="keeps it sparse"):
        FairClassifier(method="iw").fit(X, rows % 2, sensitive_features=rows % 3)
    X = X[:, :100_000]
    FairClassifier().fit(X, rows % 2, sensitive_features=rows % 3).save(tmp_path / "model")
    assert load(tmp_path / "model").score(X, rows % 2) == 1


class Homemade(LogisticRegression):
    pass


def test_a_wrapped_estimator_is_made_fair_and_opened_only_with_trust(fairpipe, quick_training):
    X, y, groups = biased_rows(2000)
    frame = frame_of(X, y, groups).filter(like="x")
    wrapped = make_pipeline(StandardScaler(), LogisticRegression())
    model = FairClassifier(wrapped).fit(frame, y, sensitive_features=groups)
    plain = wrapped.fit(frame, y)
    gaps = [
        audit(y, one.predict(frame), sensitive_features=groups).gap_rms for one in (model, plain)
    ]
    assert gaps[0] < gaps[1] / 3
    model.save("model")
    frame.to_csv("new.csv", index=False)
    assert fairpipe("predict model new.csv --out p.csv").status == 0
    assert pd.read_csv("p.csv").prediction.tolist() == load("model").predict(frame).tolist()
    assert load("model").predict(frame).tolist() == model.predict(frame).tolist()

    assert repr(load("model").estimator) == repr(wrapped)

    FairClassifier(Homemade()).fit(frame, y, sensitive_features=groups).save("other")
    name = f"{__name__}.Homemade"
    with pytest.raises(ValueError, match=name):
        load("other")
    assert load("other", trusted=[name]).score(frame, y) > 0.75
    fairpipe("predict other new.csv --out p.csv").refused(name, "--trust")
    assert fairpipe(f"predict other new.csv --out p.csv --trust {name}").status == 0


def test_a_frozen_estimator_is_repaired_and_not_trained_again(quick_training):
    given = LogisticRegression().fit(*biased_rows(2000, seed=1)[:2])
    (X, y, groups), (new, truth, new_groups) = biased_rows(2000), biased_rows(5000, seed=2)
    weights = given.coef_.copy()
    model = FairClassifier(FrozenEstimator(given)).fit(X, y, sensitive_features=groups)
    gaps = [
        audit(truth, m.predict(new), sensitive_features=new_groups).gap_rms for m in (model, given)
    ]
    assert gaps[0] < gaps[1] / 2
    np.testing.assert_array_equal(given.coef_, weights)


def test_a_second_fit_forgets_the_names_of_the_first(quick_training):
    frame = frame_of(*biased_rows(300))
    model, given = FairClassifier(), {"y": frame.label, "sensitive_features": frame.group}
    assert list(model.fit(frame[["x0", "x2"]], **given).feature_names_in_) == ["x0", "x2"]
    assert not hasattr(model.fit(frame[["x0"]].to_numpy(), **given), "feature_names_in_")
