"""The user's scikit-learn classifier, used instead of the built-in base models."""

import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.methods.auto import skops_files
from fairpipe.methods.auto.features import Features
from fairpipe.methods.auto.learners import ClassGroupLogits, RowIndex, Shape
from fairpipe.methods.auto.targets import Fold
from fairpipe.training.predictor import Arrays, json_from_array, json_to_array

_ABSENT_CLASS_SCORE = np.log(1e-3)  # for a class that a fold's training rows lack
_LABEL_PARAMS = re.compile(r"(.*__)?(class_weight|class_prior|priors|scale_pos_weight)")


class Scorer(NamedTuple):
    """A fitted estimator, and how its output becomes scores."""

    estimator: Any
    columns: np.ndarray  # the code of each of its `classes_`
    method: str
    floor: float = 1e-3  # added to probabilities before their logarithm
    scale: float = 0  # the median |score|, to compress outliers; 0 in format version 2

    @classmethod
    def of(cls, estimator: Any, labels: np.ndarray, held_out: Any) -> Self:
        """`labels` maps codes to labels. The scores' scale is measured on `held_out` inputs."""
        codes = {label: code for code, label in enumerate(labels.tolist())}
        known = np.asarray(estimator.classes_).tolist()
        if unknown := [label for label in known if label not in codes]:
            raise FairpipeError(f"the estimator predicts {unknown}, which no row of y has.")
        # Prefer decision_function, because probabilities may round to 0 and 1.
        methods = _methods(estimator, "decision_function", "predict_proba")
        for method in methods:
            output = np.asarray(getattr(estimator, method)(held_out))
            if output.shape[1:] in ((), (len(known),)):  # rules out one-vs-one margins
                break
        floor = float(output[output > 0].min(initial=1)) if method == "predict_proba" else 0
        scorer = cls(estimator, np.array([codes[label] for label in known]), method, floor)
        magnitudes = np.abs(_centred(scorer.scores(held_out)))
        return scorer._replace(scale=float(np.median(magnitudes) or magnitudes.max() or 1))

    def scores(self, raw: Any) -> np.ndarray:
        """The scores [row, class], with classes in the order of the estimator's `classes_`."""
        scores = np.asarray(getattr(self.estimator, self.method)(raw))
        if self.method == "predict":
            scores = 1.0 * (scores[:, None] == self.estimator.classes_)
        elif self.method == "predict_proba":
            scores = np.log(scores + self.floor)
        elif scores.ndim == 1:
            scores = np.outer(scores, [-0.5, 0.5])
        return 4 * np.arcsinh(_centred(scores) / self.scale / 4) if self.scale else scores


@dataclass(frozen=True)
class Wrapped:
    """Per fold, a class scorer and a group scorer. Either is None if it could not be fitted."""

    folds: list[tuple[Scorer | None, ...]]

    @classmethod
    def fit(
        cls, estimator: Any, raw: Any, fold: Fold, classes: np.ndarray, weights: np.ndarray | None
    ) -> Self:
        """Fit one fold. `raw` is the user's X, `classes` their labels, `weights` their weights."""
        from sklearn.base import clone

        indexer, train = getattr(raw, "iloc", raw), fold.train
        held_out = indexer[np.flatnonzero(fold.held_out.weights)]

        def fitted(model: Any, codes: np.ndarray, labels: np.ndarray) -> Scorer | None:
            rows = np.flatnonzero((train.weights > 0) & (codes >= 0))
            if len(np.unique(codes[rows])) < 2 and not is_frozen(model):
                return None
            extra = {} if weights is None else _weights_argument(model, weights[rows])
            model = clone(model)
            model.fit(indexer[rows], labels[codes[rows]], **extra)
            return Scorer.of(model, labels, held_out)

        class_scorer, groups = fitted(estimator, train.labels, classes), np.arange(train.shape[1])
        for model in _group_models(estimator):
            with suppress(Exception):  # the user's model may fail in any way on group labels
                return cls([(class_scorer, fitted(model, train.groups, groups))])
        warnings.warn("the estimator could not learn the groups from X", stacklevel=2)
        return cls([(class_scorer, None)])

    def terms(self, features: Features, rows: RowIndex, shape: Shape) -> ClassGroupLogits:
        inputs = features.inputs[rows]
        scores = np.zeros((len(inputs), sum(shape)), np.float32)
        for fold in self.folds:
            for scorer, part in zip(fold, np.split(scores, shape[:1], axis=1), strict=True):
                if scorer is not None:
                    in_fold = np.full(part.shape, _ABSENT_CLASS_SCORE)
                    in_fold[:, scorer.columns] = scorer.scores(inputs.raw)
                    part += in_fold / len(self.folds)
        return ClassGroupLogits.additive(scores, shape[0])

    def decisions(self, raw: Any) -> np.ndarray:
        """A frozen estimator's own predictions, as class codes."""
        scorer = self.folds[0][0]
        assert scorer is not None
        return scorer.columns[scorer._replace(method="predict", scale=0).scores(raw).argmax(axis=1)]

    @classmethod
    def mean(cls, folds: Sequence[Self]) -> Self:
        return cls([pair for fold in folds for pair in fold.folds])

    def saved(self) -> Arrays:
        lists = [[scorer and list(scorer) for scorer in fold] for fold in self.folds]
        saved, versions = skops_files.dump(lists)
        return {"skops": np.frombuffer(saved, np.uint8), "versions": json_to_array(versions)}

    @classmethod
    def load(cls, arrays: Mapping[str, np.ndarray], trusted: Sequence[str]) -> Self:
        versions = json_from_array(arrays.get("estimator.versions", json_to_array({})))
        folds = skops_files.load(arrays["estimator.skops"].tobytes(), versions, trusted)
        return cls([tuple(map(_load_scorer, fold)) for fold in folds])


def is_frozen(estimator: Any) -> bool:
    from sklearn.frozen import FrozenEstimator

    return isinstance(estimator, FrozenEstimator)


def _group_models(estimator: Any) -> list[Any]:
    """Group classifiers to try in turn: the user's model, then a linear one on its features.

    The user's model loses its class-specific parts: freezing, searches, thresholds, class weights.
    """
    from sklearn.base import clone
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import Pipeline, make_pipeline
    from sklearn.preprocessing import StandardScaler

    steps: list[Any] = []
    while True:
        if isinstance(estimator, Pipeline):
            *first, estimator = (step for _, step in estimator.steps)
            steps += first
        elif is_frozen(estimator) or "sklearn.model_selection" in type(estimator).__module__:
            estimator = estimator.estimator
        else:
            break
    models = [make_pipeline(SimpleImputer(), StandardScaler(with_mean=False), LogisticRegression())]
    with suppress(TypeError):  # a frozen model need not be one that can be cloned
        model = clone(estimator)
        reset = dict.fromkeys(filter(_LABEL_PARAMS.fullmatch, model.get_params()))
        models.insert(0, model.set_params(**reset))
    return [make_pipeline(*steps, model) if steps else model for model in models]


def _weights_argument(estimator: Any, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Build the `fit` keyword that passes sample weights through any wrappers to the classifier."""
    from sklearn import get_config
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if is_frozen(estimator):
        return {}
    if has_fit_parameter(estimator, "sample_weight") or get_config()["enable_metadata_routing"]:
        return {"sample_weight": weights}
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{key}": weights for key in _weights_argument(last, weights)}
    if hasattr(estimator, "estimator"):
        return _weights_argument(estimator.estimator, weights)
    raise FairpipeError(
        f"{type(estimator).__name__}.fit takes no sample_weight. Wrap one that does, or none."
    )


def _load_scorer(saved: Any) -> Scorer | None:
    if saved is None:
        return None
    if isinstance(saved, list):
        return Scorer(*saved)
    # Format version 2 holds a bare estimator, which was fitted to class codes.
    return Scorer(saved, saved.classes_, _methods(saved, "predict_proba", "decision_function")[0])


def _methods(estimator: Any, *preferred: str) -> list[str]:
    return [name for name in (*preferred, "predict") if hasattr(estimator, name)]


def _centred(scores: np.ndarray) -> np.ndarray:
    return scores - scores.mean(axis=1, keepdims=True)
