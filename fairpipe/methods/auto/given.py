"""Members that somebody else made: an existing model's scores, or any scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.methods.auto.design import Views
from fairpipe.methods.auto.member import Learner, Member, Terms
from fairpipe.methods.auto.targets import Targets

_LEAST_CHANCE = 1e-3


@dataclass(frozen=True)
class GivenScores:
    @classmethod
    def learner(cls, views: Views) -> Learner:
        return lambda *_: cls()

    def terms(self, views: Views, rows: np.ndarray | slice, shape: tuple[int, int]) -> Terms:
        assert views.inputs.scores is not None
        scores = views.inputs.scores[rows].astype(np.float32)
        return Terms(scores[..., None], np.zeros((len(scores), 1, shape[1]), np.float32))

    @classmethod
    def mean(cls, folds: Sequence[Self]) -> Self:
        return cls()


@dataclass(frozen=True)
class Wrapped:
    """In each fold, one clone learns the class and another the group; None if there is only one."""

    folds: list[tuple[Any, Any]]

    @classmethod
    def learner(cls, views: Views, estimator: Any) -> Learner:
        from sklearn.base import clone

        def fitted(targets: np.ndarray, weights: np.ndarray) -> Any:
            rows = np.flatnonzero((weights > 0) & (targets >= 0))
            if len(np.unique(targets[rows])) < 2:
                return None
            extra = {"sample_weight": weights[rows]} if np.ptp(weights[rows]) else {}
            return clone(estimator).fit(views.inputs[rows].raw, targets[rows], **extra)

        def learn(train: Targets, *_: object) -> Member:
            return cls([(fitted(train.labels, train.weights), fitted(train.groups, train.weights))])

        return learn

    def terms(self, views: Views, rows: np.ndarray | slice, shape: tuple[int, int]) -> Terms:
        inputs = views.inputs[rows]
        scores = np.zeros((len(inputs), sum(shape)), np.float32)
        for fold in self.folds:
            for estimator, part in zip(fold, np.split(scores, shape[:1], axis=1), strict=True):
                if estimator is not None:
                    own = np.full(part.shape, np.log(_LEAST_CHANCE))
                    own[:, estimator.classes_] = _scores(estimator, inputs.raw)
                    part += own / len(self.folds)
        return Terms.additive(scores, shape[0])

    @classmethod
    def mean(cls, folds: Sequence[Self]) -> Self:
        return cls([one for fold in folds for one in fold.folds])

    def to_arrays(self) -> dict[str, np.ndarray]:
        import skops.io

        try:
            saved = skops.io.dumps(self.folds)
            unsafe = ", ".join(skops.io.get_untrusted_types(data=saved))
        except (TypeError, ValueError) as error:
            unsafe = str(error)
        if unsafe:
            raise FairpipeError(
                f"{type(self.folds[0][0]).__name__} cannot be saved safely: opening it would mean "
                f"trusting {unsafe}. Wrap another estimator, or pickle the FairClassifier yourself."
            )
        return {"skops": np.frombuffer(saved, np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        import skops.io

        return cls(skops.io.loads(arrays["skops"].tobytes()))


def _scores(estimator: Any, raw: Any) -> np.ndarray:
    """[row, the estimator's classes]. The blend turns any of these into probabilities."""
    if hasattr(estimator, "predict_proba"):
        return np.log(estimator.predict_proba(raw) + _LEAST_CHANCE)
    if hasattr(estimator, "decision_function"):
        margins = estimator.decision_function(raw)
        return margins if margins.ndim == 2 else np.outer(margins, [-0.5, 0.5])
    return np.asarray(estimator.predict(raw))[:, None] == estimator.classes_
