"""`fairpipe fit`'s search as a scikit-learn estimator."""

import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_random_state, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from fairpipe.auditing.question import AuditOptions, Question
from fairpipe.auditing.report import write_report
from fairpipe.data.copies import copied_inputs, related_notes, row_keys
from fairpipe.data.dataset import DEV, TRAIN
from fairpipe.data.inputs import Inputs
from fairpipe.data.splitting import cells_of, split_rows
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import RECALL
from fairpipe.fitting.applying import Applied
from fairpipe.fitting.containers import comparable, inputs_for, source_of
from fairpipe.fitting.device import announced_device, runs_transformer
from fairpipe.fitting.finetuning import Finetuning, plain_method
from fairpipe.fitting.found import PLAIN, Found
from fairpipe.fitting.frontier import search_frontier
from fairpipe.fitting.inputs import encode_for_fitting, text_encoder, truncation_notes
from fairpipe.fitting.leaks import leak_notes
from fairpipe.fitting.model import CARD, Choice, Model, check_replaceable
from fairpipe.fitting.request import DEFAULT_ENCODER, DEFAULT_METHOD
from fairpipe.fitting.search import check_method, search, trains_encoder
from fairpipe.fitting.short_card import ShortCard, frontier_rows
from fairpipe.hardware import device_name
from fairpipe.search.store import ScratchStore
from fairpipe.storage import atomic_folder
from fairpipe.tables import MISSING, Categories
from fairpipe.tables.arrays import categories_of, groups_of, pairing_notes
from fairpipe.tables.categories import check_sizes
from fairpipe.training.problem import Rows

if TYPE_CHECKING:
    import pandas as pd

_SHARES = {TRAIN: 4, DEV: 1}
_UNTESTED = (
    "It was fitted in Python, with no test rows. Judge it with `fairpipe.audit` on new rows."
)


class FairClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose rates differ little between groups. It needs no group to predict.

    `X` is an array, a sparse matrix, a list of texts, or a data frame of numbers, categories and
    texts. Missing values are allowed. As with `FixedThresholdClassifier`, `predict` follows its own
    rule, which `decision_function` shows, and need not give the likeliest class.

    Parameters
    ----------
    estimator : classifier, default=None
        Takes the place of the built-in models. Its clones are given X as it is, and learn the class
        and the group in five folds.
    method : str, default="auto"
        The method whose grid is searched, or "all". "perturb_word" fine-tunes the encoder on texts.
    criterion : str, default="recall"
        Which rate is compared between groups, as in `fairpipe.audit`.
    positive : class, default=None
        For the criteria that are about one class; by default 1, True or "yes".
    max_gap : float, default=None
        Choose the most accurate model whose held-out gap is safely under this. It is an aim, not a
        promise: check it with `fairpipe.audit` on rows that `fit` has not seen.
    encoder : str, default=None
        For texts: "hashing", a Hugging Face model or a folder. By default, MiniLM.
    device : str, default="auto"
        "cpu", "cuda", "cuda:N" or "mps": where a transformer runs, and a named method trains.
    random_state : int, RandomState or None, default=0
        Decides the folds and the training.

    Attributes
    ----------
    classes_ : ndarray
    method_ : str
        The chosen method; "vanilla" is the plain model.
    config_ : dict
        Its hyperparameters.
    reason_ : str
        Why it was chosen.
    frontier_ : DataFrame
        The default method's out-of-fold `macro_f1` and `gap` at each point, and the `chosen` one.
    """

    # Routed groups are never unwanted here, so nobody has to ask for them.
    __metadata_request__fit = {"sensitive_features": True}  # noqa: RUF012

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = DEFAULT_METHOD,
        criterion: str = RECALL.name,
        positive: Any = None,
        max_gap: float | None = None,
        encoder: str | None = None,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.criterion = criterion
        self.positive = positive
        self.max_gap = max_gap
        self.encoder = encoder
        self.device = device
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None
    ) -> Self:
        """`sensitive_features` has a group for each row, or several columns; NaN is unknown."""
        self._check_estimator(sample_weight)
        options = AuditOptions(
            criterion=self.criterion, positive=self.positive, max_gap=self.max_gap
        )
        if y is None:
            raise FairpipeError("FairClassifier requires y to be passed, but the target y is None.")
        others = {"sensitive_features": sensitive_features, "sample_weight": sample_weight}
        notes = pairing_notes(X=X, y=y, **others)
        source, inputs, more = source_of(X, self)
        y = check_array(
            column_or_1d(_labels(y), warn=True), ensure_2d=False, dtype=None, input_name="y"
        )
        check_classification_targets(y)
        if len(y) != len(inputs):
            raise FairpipeError(
                f"X and y have inconsistent numbers of samples: {len(inputs), len(y)}."
            )
        weights = _weights(sample_weight, len(y))
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(np.unique(labels[weights > 0])) < 2:
            raise FairpipeError("y has only one class, and a classifier needs two.")
        groups = self._groups(sensitive_features, labels)
        names = list(map(str, self.classes_))
        question = options.question(names, [])
        if inputs.table is not None:
            named = {"sensitive_features": groups}
            more += leak_notes(inputs.table, source.features, labels, named)
        encoder, finetuning = str(self.encoder or DEFAULT_ENCODER), None
        if trains_encoder(self.method):
            finetuning = Finetuning.of(encoder, inputs, self.method)
            more += finetuning.notes
        elif inputs.texts is not None:
            source = source.model_copy(update={"encoder": text_encoder(encoder, self.method)})

        can_use_gpu, device = runs_transformer(source) or self.method != DEFAULT_METHOD, "cpu"
        if can_use_gpu or self.device != "auto":  # otherwise there is no choice to speak of
            device = announced_device(str(self.device), can_use_gpu)
        inputs, truncated = encode_for_fitting(inputs, source.encoder, device)
        rows = Rows(np.empty((len(y), 0), np.float32), labels, groups, weights=weights)
        if not weights.all():
            inputs, rows = inputs[weights > 0], rows.take(weights > 0)
        rows = replace(rows, units=(units := _copies(inputs, rows)))
        _warn(notes + more + truncated + related_notes(units))
        shape = len(names), int(groups.max()) + 1
        found = self._search(inputs, rows, shape, question, device, finetuning)
        is_text = isinstance(self.classes_[0], str)
        return self._holding(
            Model(source, names, is_text, found.decider, Choice.of(found, question))
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """What `predict` takes the largest of. With two classes, the second's less the first's."""
        scores = self._decide(X)[0]
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities: [rows, classes], in the order of `classes_`."""
        return self._decide(X)[1]

    def predict(self, X: Any) -> np.ndarray:
        best = self._decide(X)[0].argmax(axis=1)
        return self.classes_[best]

    def save(self, folder: str | PathLike[str]) -> None:
        """As `fairpipe fit` does, for `fairpipe.load` and `fairpipe predict`. It has no pickle."""
        check_is_fitted(self)
        check_replaceable(out := Path(folder))
        card = ShortCard(self._model, _UNTESTED)
        with atomic_folder(out.resolve()) as scratch:
            self._model.write_into(scratch)
            write_report(scratch, CARD, card.document(), card.to_dict())

    @property
    def frontier_(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(frontier_rows(self._model), columns=["macro_f1", "gap", "chosen"])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        else:
            tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _holding(self, model: Model) -> Self:
        self._model = model
        if model.choice:
            self.method_, self.config_ = model.choice.method, model.choice.config
            self.reason_ = model.choice.reason
        return self

    def _decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        source = self._model.source
        inputs, notes = inputs_for(X, source, self)
        can_use_gpu = self._model.finetuned or runs_transformer(source)
        applied = Applied(self._model, device_name(str(self.device)) if can_use_gpu else "cpu")
        decided = applied.decide(inputs)
        _warn(notes + truncation_notes(applied.truncated), depth=4)
        return decided

    def _check_estimator(self, sample_weight: Any) -> None:
        check_method(str(self.method))  # a mistyped name is an error even when it goes unused
        if self.estimator is None:
            return
        name = type(self.estimator).__name__
        if not (hasattr(self.estimator, "fit") and hasattr(self.estimator, "predict")):
            raise FairpipeError(f"estimator is a {name}. Give a scikit-learn classifier.")
        if self.method != DEFAULT_METHOD:
            raise FairpipeError(
                f"{self.method} trains its own model. Leave out method or estimator."
            )
        if sample_weight is not None and not has_fit_parameter(self.estimator, "sample_weight"):
            raise FairpipeError(f"{name}.fit takes no sample_weight. Wrap one that does, or none.")

    def _search(
        self,
        inputs: Inputs,
        rows: Rows,
        shape: tuple[int, int],
        asked: Question,
        device: str,
        finetuning: Finetuning | None,
    ) -> Found:
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        assert rows.weights is not None and rows.units is not None
        cells = cells_of(rows.labels, rows.groups)
        if self.method == DEFAULT_METHOD and inputs.parts.keys() in ({"table"}, {"sparse"}):
            # Copies become one heavier row, in a fixed order: a weight of 2 is then a row twice.
            pairs = rows.units * (cells.max() + 1) + cells
            _, first, copy_of = np.unique(pairs, return_index=True, return_inverse=True)
            order = np.lexsort((cells[first], row_keys(*inputs.parts.values())[first]))
            weights = np.bincount(copy_of, rows.weights)[order]
            inputs, rows = inputs[first[order]], replace(rows.take(first[order]), weights=weights)
            rows = replace(rows, units=_in_order_of_rows(rows.units))
        assert rows.weights is not None and rows.units is not None
        units = rows.units
        if not np.ptp(rows.weights):
            rows = replace(rows, weights=None)
        if self.method == DEFAULT_METHOD:
            return search_frontier(inputs, rows, shape, asked, seed, estimator=self.estimator)
        is_dev = split_rows(cells, units, _SHARES, seed) == DEV
        train, dev = np.flatnonzero(~is_dev), np.flatnonzero(is_dev)
        # With only a row or two in each cell there is nothing to hold out.
        ids = {TRAIN: train, DEV: dev if len(dev) else train}
        plain, store = (plain_method(self.method), ScratchStore()) if finetuning else (PLAIN, None)
        method = self.method if shape[1] > 1 else plain
        found = search(inputs, rows, ids, shape, method, asked, seed, store, device, finetuning)
        if store:
            store.discard()
        return found

    def _groups(self, sensitive_features: Any, labels: np.ndarray) -> np.ndarray:
        """A code for each row; all 0, with a warning, if there are no two groups to compare."""
        groups = None if sensitive_features is None else groups_of(sensitive_features, len(labels))
        if groups is None or len(groups.names) < 2:
            lack = "was not given" if groups is None else "has fewer than two groups"
            warnings.warn(f"sensitive_features {lack}, so a plain model is trained.", stacklevel=3)
            return np.zeros_like(labels)
        classes = Categories(labels, list(map(str, self.classes_)), "y")
        check_sizes(classes, groups, len(self.classes_))
        notes = list(groups.notes)
        if unknown := int((groups.codes == MISSING).sum()):
            notes.append(f"{unknown:,} rows have no group: their chances of each are estimated")
        _warn(notes, depth=4)
        return groups.codes.astype(np.int64)


def load(folder: str | PathLike[str]) -> FairClassifier:
    """Open a model that `fit`, `repair`, `choose` or `FairClassifier.save` wrote."""
    model = Model.load(Path(folder))
    classifier = FairClassifier()
    classifier.classes_ = np.array(model.typed_classes)
    if choice := model.choice:
        positive = None if choice.positive is None else model.typed_classes[choice.positive]
        classifier.set_params(criterion=choice.criterion, positive=positive, max_gap=choice.max_gap)
    return classifier._holding(model)


def _warn(notes: list[str], depth: int = 3) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=depth)


def _weights(sample_weight: Any, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise FairpipeError(f"sample_weight has the shape {weights.shape}. Give one for each row.")
    if weights.min() < 0 or not weights.any():
        raise FairpipeError("no sample_weight may be negative, and not every weight zero.")
    return weights


def _copies(inputs: Inputs, rows: Rows) -> np.ndarray:
    texts = [] if inputs.texts is None else ["\n".join(row) for row in inputs.texts]
    features = inputs.table if inputs.sparse is None else inputs.sparse
    if inputs.raw is not None:
        texts, features = comparable(inputs.raw)
    return copied_inputs(texts, features, cells_of(rows.labels, rows.groups))


def _in_order_of_rows(units: Any) -> np.ndarray:
    _, first, codes = np.unique(units, return_index=True, return_inverse=True)
    return first[codes]


def _labels(y: Any) -> Any:
    """As an array of their own type: scikit-learn would make floats of nullable integers."""
    if y is None or sparse.issparse(y) or type(y) is np.ndarray:
        return y
    if missing := int((categories_of(y, "y").codes == MISSING).sum()):
        raise FairpipeError(f"y has {missing:,} missing label(s) or NaN. Leave those rows out.")
    array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if array.dtype != object:
        return array
    if len(kinds := {isinstance(label, str) for label in array.flat}) > 1:
        raise FairpipeError("y mixes text with other labels. Give all of them one type.")
    return (
        array if kinds == {True} and not isinstance(y, list | tuple) else np.array(array.tolist())
    )
