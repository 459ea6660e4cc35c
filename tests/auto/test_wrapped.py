"""A user's estimator: it gets their labels and weights, and opens only with the trust it needs."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fairpipe.data.inputs import Inputs
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import RECALL
from fairpipe.methods.auto.model import AutoModel
from fairpipe.training.predictor import json_to_array
from tests.auto.problems import BALANCED, counts_on, rows_with, trained

SIZES = np.array([[600, 200, 200], [200, 600, 200]])
ROWS, NEW = rows_with(SIZES), rows_with(5 * SIZES, seed=1)
LABELS = np.array(["stay", "upgrade"])


def raw(rows):
    return Inputs(raw=rows.features.astype(float))


def wrapping(estimator, rows=ROWS):
    return trained(rows, raw, estimator=estimator, classes=LABELS)


@pytest.fixture
def no_search(monkeypatch):
    """For tests that the decision rules do not bear on."""
    monkeypatch.setattr("fairpipe.methods.auto.rule_search._STEPS", 2)


class Fixed(ClassifierMixin, BaseEstimator):
    """A hand-written model, which cannot learn anything else."""

    def fit(self, x, y):
        self.classes_ = LABELS
        return self

    def predict_proba(self, x):
        chance = 1e-6 * np.exp(x[:, 1] - x[:, 0] + (x[:, 3] - x[:, 2]) / 2)
        return np.column_stack([1 - chance, chance])

    def predict(self, x):
        return LABELS[(self.predict_proba(x)[:, 1] > 1e-6) * 1]


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), LogisticRegression(class_weight={"stay": 1, "upgrade": 3})),
        GaussianNB(priors=[0.3, 0.7]),
        FrozenEstimator(LogisticRegression().fit(NEW.features, LABELS[NEW.labels])),
        FrozenEstimator(Fixed().fit(None, None)),
    ],
)
def test_an_estimator_that_is_tied_to_the_users_labels_is_made_fair(estimator):
    results = wrapping(estimator)
    plain, fair = RECALL.gap(counts_on(NEW, results, raw)[[0, BALANCED]])
    assert fair < plain / 2.5
    if isinstance(estimator, FrozenEstimator):
        given = estimator.predict(raw(NEW).raw)
        assert np.array_equal(LABELS[results[0].predictor.predict(raw(NEW))], given)


def test_margins_of_any_size_keep_their_order(no_search):
    scale = FunctionTransformer(lambda x: 1e4 * x)
    estimator = make_pipeline(scale, SGDClassifier("log_loss", average=True, random_state=0))
    model = wrapping(estimator)[0].predictor
    own = estimator.fit(ROWS.features, ROWS.labels).decision_function(NEW.features)
    ours = model.decide(raw(NEW))[1][:, 1]
    assert roc_auc_score(NEW.labels, ours) > roc_auc_score(NEW.labels, own) - 0.01
    with pytest.raises(FairpipeError, match=r"cannot save.*lambda"):
        model.to_arrays()


def test_weights_reach_the_classifier_through_a_search_and_a_pipeline(no_search):
    rows = replace(ROWS, weights=np.where(ROWS.labels, 5.0, 2.0))
    pipeline = make_pipeline(StandardScaler(), GaussianNB())
    search = GridSearchCV(pipeline, {"gaussiannb__var_smoothing": [1e-9]}, cv=2)
    folds = wrapping(search, rows)[0].predictor.members["estimator"].folds
    weighed = sum(of_class.estimator.best_estimator_[-1].class_count_ for of_class, _ in folds)
    assert weighed == pytest.approx(4 * SIZES.sum(axis=1) * [2, 5])
    with pytest.raises(FairpipeError, match=r"KNeighborsClassifier\.fit takes no sample_weight"):
        wrapping(make_pipeline(StandardScaler(), KNeighborsClassifier()), rows)


def test_an_ordinary_pipeline_opens_without_trust_and_other_versions_are_named(no_search):
    search = GridSearchCV(
        LogisticRegression(), {"C": [1]}, scoring="roc_auc", cv=StratifiedKFold(2)
    )
    model = wrapping(make_pipeline(SimpleImputer(), search))[BALANCED].predictor
    arrays = model.to_arrays()
    assert np.array_equal(AutoModel.from_arrays(arrays).logits(raw(NEW)), model.logits(raw(NEW)))
    arrays["estimator.versions"] = json_to_array({"scikit-learn": "0.1"})
    with pytest.warns(UserWarning, match=r"pip install scikit-learn==0\.1"):
        AutoModel.from_arrays(arrays)
    arrays["estimator.skops"] = arrays["estimator.skops"][:100]
    with pytest.raises(FairpipeError, match=r"does not open.*saved with scikit-learn 0\.1"):
        AutoModel.from_arrays(arrays)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (RandomForestClassifier(3, max_depth=3), "sklearn.tree._tree.Tree"),
        (FrozenEstimator(Fixed().fit(None, None)), f"{__name__}.Fixed"),
    ],
)
def test_other_types_open_once_they_are_trusted(estimator, name, no_search):
    model = wrapping(estimator)[BALANCED].predictor
    arrays = model.to_arrays()
    with pytest.raises(FairpipeError, match=f"--trust {name}"):
        AutoModel.from_arrays(arrays)
    loaded = AutoModel.from_arrays(arrays, trusted=[name])
    assert np.array_equal(loaded.logits(raw(NEW)), model.logits(raw(NEW)))
