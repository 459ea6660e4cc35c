"""`fairpipe fit` as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted

from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import RECALL
from fairpipe.fitting import DEFAULT_ENCODER, DEFAULT_METHOD
from fairpipe.fitting.model import Model
from fairpipe.fitting.python_inputs import dataset_of, inputs_for, numbered
from fairpipe.fitting.serving import PredictionPass
from fairpipe.hardware import device_name

if TYPE_CHECKING:
    import pandas as pd

    from fairpipe.fitting.card import Card


class FairClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose rates differ little between groups. It needs no group to predict.

    `X` is an array, a sparse matrix, a list of texts, or a data frame of numbers, categories and
    texts. Missing values are allowed. As with `FixedThresholdClassifier`, `predict` follows
    `decision_function`, and need not give the likeliest class.

    Parameters
    ----------
    estimator : classifier, default=None
        Replaces the built-in models. Its clones get X unchanged, and learn to predict the class and
        the group in five folds. A `FrozenEstimator` is repaired, and not trained again.
    method : str, default="auto"
        The method whose grid is searched, or "all". "perturb_word" fine-tunes the encoder on texts.
    criterion : str, default="recall"
        Which rate is compared between groups, as in `fairpipe.audit`.
    positive : class, default=None
        For the criteria that are about one class; by default 1, True or "yes".
    max_gap : float, default=None
        Choose the most accurate model whose held-out gap is safely under this.
    min_recall : float, default=None
        Choose the most accurate model with at least this positive-class recall in every group.
    encoder : str, default=None
        For texts: "hashing", a Hugging Face model or a folder. By default, MiniLM.
    device : str, default="auto"
        "cpu", "cuda", "cuda:N" or "mps": where a transformer runs, and a named method trains.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the training.

    Attributes
    ----------
    classes_ : ndarray
    method_ : str
        The chosen method; "vanilla" is the plain model.
    config_ : dict
        Its hyperparameters.
    reason_ : str
        Why it was chosen.
    verdict_ : str or None
        "met", "not met" or "too few rows to tell": the verdict on `max_gap` and `min_recall`, from
        held-out rows. Anything but "met" also gives a warning.
    frontier_ : DataFrame
        The default method's out-of-fold `macro_f1` and `gap` at each point, and the `chosen` one.
    """

    # Request sensitive_features by default under scikit-learn's metadata routing.
    __metadata_request__fit = {"sensitive_features": True}  # noqa: RUF012

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = DEFAULT_METHOD,
        criterion: str = RECALL.name,
        positive: Any = None,
        max_gap: float | None = None,
        min_recall: float | None = None,
        encoder: str | None = None,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.criterion = criterion
        self.positive = positive
        self.max_gap = max_gap
        self.min_recall = min_recall
        self.encoder = encoder
        self.device = device
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None
    ) -> Self:
        """Fit the model. `sensitive_features` has one or more group columns; NaN is unknown."""
        # These are slow to import, and prediction does not need them.
        from fairpipe.auditing.options import AuditOptions
        from fairpipe.fitting.fit import FitOptions, fit

        self._check_estimator()
        bounds: dict[str, Any] = {"max_gap": self.max_gap, "min_recall": self.min_recall}
        constraints = AuditOptions(criterion=self.criterion, positive=self.positive, **bounds)
        is_wrapped, seed = self.estimator is not None, self.random_state
        dataset, classes = dataset_of(X, y, sensitive_features, sample_weight, is_wrapped)
        if not (isinstance(seed, Integral) and int(seed) >= 0):
            seed = check_random_state(seed).randint(2**31 - 1)
        notes: list[str] = []
        options = FitOptions(
            constraints=constraints,
            method=str(self.method),
            encoder=str(self.encoder or DEFAULT_ENCODER),
            device=str(self.device),
            seed=int(seed),
            estimator=self.estimator,
            classes=classes,
            notify=notes.extend,
        )
        self._card: Card | None = fit(dataset, options)
        self._set_fitted_attributes(self._card.model, classes)
        if self.verdict_ not in (None, "met"):
            limits = ", ".join(f"{name}={value}" for name, value in bounds.items() if value)
            notes.append(f"{limits}: {self.verdict_}. {self.reason_}")
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores whose argmax is the prediction. With two classes, class 1's minus class 0's."""
        scores = self._decide(X)[0]
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities: [rows, classes], in the order of `classes_`."""
        return self._decide(X)[1]

    def predict(self, X: Any) -> np.ndarray:
        best = self._decide(X)[0].argmax(axis=1)
        return self.classes_[best]

    def save(self, folder: str | PathLike[str]) -> None:
        """Save the model for `fairpipe.load` and `fairpipe predict`. No pickle is used."""
        from fairpipe.fitting.card import Card

        check_is_fitted(self)
        (self._card or Card(self._model)).save(Path(folder))

    @property
    def frontier_(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._model.frontier_rows, columns=["macro_f1", "gap", "chosen"])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        else:
            tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _set_fitted_attributes(self, model: Model, classes: np.ndarray) -> None:
        self._model, self.classes_, names = model, classes, model.columns.given
        for name in "n_features_in_", "feature_names_in_":  # left by an earlier fit
            self.__dict__.pop(name, None)
        if width := len(names) or model.columns.sparse_width:
            self.n_features_in_ = width
        if names != numbered(len(names)):
            self.feature_names_in_ = np.array(names, object)
        if choice := model.choice:
            self.method_, self.config_ = choice.method, choice.config
            self.reason_, self.verdict_ = choice.reason, choice.verdict

    def _decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        model = self._model
        serving = PredictionPass(
            model, device_name(str(self.device)) if model.has_transformer else "cpu"
        )
        inputs, notes = inputs_for(X, serving)
        decided = serving.decide(inputs)
        for note in notes + serving.notes():
            warnings.warn(note, stacklevel=3)
        return decided

    def _check_estimator(self) -> None:
        if self.estimator is None:
            return
        if not (hasattr(self.estimator, "fit") and hasattr(self.estimator, "predict")):
            name = type(self.estimator).__name__
            raise FairpipeError(f"estimator is a {name}. Give a scikit-learn classifier.")
        if self.method != DEFAULT_METHOD:
            raise FairpipeError(
                f"{self.method} trains its own model. Leave out method or estimator."
            )


def load(folder: str | PathLike[str], trusted: Sequence[str] = ()) -> FairClassifier:
    """Open a model that `fit`, `repair`, `choose` or `FairClassifier.save` wrote.

    A wrapped estimator may hold types that skops does not trust by default. The error lists them:
    name them in `trusted` if you know where the folder came from.
    """
    model = Model.load(Path(folder), trusted)
    classifier, classes = FairClassifier(), model.typed_classes
    if wrapped := getattr(model.decider, "members", {}).get("estimator"):
        fitted = next(class_model for class_model, _ in wrapped.folds if class_model)
        classifier.set_params(estimator=clone(fitted.estimator))
    if choice := model.choice:
        classifier.set_params(
            method=choice.searched or (DEFAULT_METHOD if choice.frontier else choice.method),
            criterion=choice.criterion,
            positive=None if choice.positive is None else classes[choice.positive],
            max_gap=choice.max_gap,
            min_recall=choice.min_recall,
            encoder=None if choice.encoder == DEFAULT_ENCODER else choice.encoder,
            random_state=choice.seed,
        )
    classifier._card = None
    classifier._set_fitted_attributes(model, np.array(classes))
    return classifier
