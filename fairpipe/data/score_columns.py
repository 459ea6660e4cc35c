"""The scores of an existing model, which `repair` starts from."""

import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fairpipe.data.scaling import Scaling
from fairpipe.errors import FairpipeError
from fairpipe.schema import Params
from fairpipe.tables.bins import round_edges_like
from fairpipe.tables.strings import casefold_key, quoted

_MIN_PROBABILITY = 1e-6
_ASINH_SCALE = 4.0  # standardised logits are about linear up to here, and logarithmic beyond
_MIN_MARGIN = 1e-4  # keeps a score at the threshold on its positive side
_WORD = re.compile(r"[<>=+]|(?<![^\W_])-(?=\d)|\d+|[^\W\d_]+")  # <=50K and -1 are classes too
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")


class ScoreColumns(Params):
    """One column for the positive class of two, or one for each class."""

    columns: tuple[str, ...]
    positive: int | None = None
    threshold: float | None = None  # with one column, the lowest score that is predicted positive
    knots: tuple[tuple[float, ...], ...] = ()  # the `Scaling` of scores that are not probabilities
    spread: float = 1.0  # the standard deviation of the logits
    usual_range: tuple[float, float] | None = None  # from the 1st to the 99th percentile

    @classmethod
    def named(cls, columns: Sequence[str], classes: list[str], threshold: float | None) -> Self:
        if len(columns) == 1 and len(classes) == 2:
            return cls(columns=tuple(columns), threshold=threshold)
        if threshold is not None:
            raise FairpipeError("--threshold is for two classes and one --score.")
        return cls(columns=columns_by_class(columns, classes))

    def fitted(self, values: np.ndarray, labels: np.ndarray, positive: int | None) -> Self:
        """A copy with the scaling fitted to these scores, and a threshold if one is needed."""
        if self.threshold is not None and not values.min() <= self.threshold <= values.max():
            raise FairpipeError(
                f"--threshold is {self.threshold:g}, but the scores run from {values.min():g} to "
                f"{values.max():g}. Give it on their scale."
            )
        changes: dict[str, Any] = {"usual_range": tuple(np.quantile(values, [0.01, 0.99]))}
        are_probabilities = values.min() >= 0 and values.max() <= 1
        if not are_probabilities:
            changes["knots"] = (
                Scaling.fit(values.reshape(-1, 1), np.zeros(1, int)).knots[0].tolist()
            )
        if len(self.columns) == 1:
            changes["positive"] = positive
            if self.threshold is None:
                best = (
                    0.5 if are_probabilities else _best_threshold(values[:, 0], labels == positive)
                )
                changes["threshold"] = best
        scores = self.model_validate(self.model_dump() | changes)
        return scores.model_copy(update={"spread": float(scores._unscaled(values).std()) or 1.0})

    def logits(self, values: np.ndarray) -> np.ndarray:
        """Convert scores to logits [rows, classes] whose argmax is the existing model's choice."""
        logits = self._unscaled(values)
        if self.threshold is not None:  # models saved in format 2 have none
            logits = logits - self._unscaled(np.array([[self.threshold]]))
        logits = _ASINH_SCALE * np.arcsinh(logits / self.spread / _ASINH_SCALE)
        if self.threshold is not None:
            is_over = values >= round_edges_like(values, self.threshold)
            logits = logits + np.where(is_over, _MIN_MARGIN, -_MIN_MARGIN)
        return logits if self.positive is None else logits * np.eye(2)[self.positive]

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        if self.knots:
            return np.interp(values, self.knots[0], self.knots[1])
        values = values.clip(0, 1)
        reference = values.max(axis=1, keepdims=True) if self.positive is None else 1 - values
        return np.log((values + _MIN_PROBABILITY) / (reference + _MIN_PROBABILITY))


def columns_by_class(columns: Sequence[str], classes: Sequence[str]) -> tuple[str, ...]:
    """Order score columns by the class that each one names, or else keep their order."""
    if len(columns) != len(classes):
        raise FairpipeError(
            f"there are {len(classes)} classes ({quoted(classes)}) and {len(columns)} --score "
            "column(s). Give one for each class, or with two classes the positive one's."
        )
    named = [_named_class(column, classes) for column in columns]
    if sorted(named) == list(range(len(classes))):
        return tuple(columns[index] for index in np.argsort(named))
    # Columns p0, p1, p2 may well be for the classes 1, 2, 3.
    misplaced = any(label not in (-1, index) for index, label in enumerate(named))
    if misplaced and len(set(named)) > 1 and not all(name.isdigit() for name in classes):
        raise FairpipeError(
            f"some of the --score columns {quoted(columns)} name a class, but they do not name "
            f"each of {quoted(classes)} once. Rename them, as in probability_{classes[0]}."
        )
    return tuple(columns)


def _named_class(column: str, classes: Sequence[str]) -> int:
    """The index of the longest class name in the column's words, else at its end; -1 if none."""

    def words(name: str) -> str:
        return f" {' '.join(_WORD.findall(casefold_key(_CAMEL_CASE.sub(' ', name))))} "

    found = [label for label, name in enumerate(classes) if words(name) in words(column)]
    ending = [
        label
        for label, name in enumerate(classes)
        if casefold_key(column).endswith(casefold_key(name))
    ]
    return max(found or ending, key=lambda label: len(classes[label]), default=-1)


def _best_threshold(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """The threshold with the best macro-F1, so that the existing model is compared at its best."""
    from sklearn.metrics import roc_curve

    fpr, tpr, thresholds = roc_curve(is_positive, scores, drop_intermediate=False)
    positives, negatives = is_positive.sum(), (~is_positive).sum()
    tp, tn = tpr * positives, (1 - fpr) * negatives
    errors = len(scores) - tp - tn
    f1 = tp / (2 * tp + errors) + tn / (2 * tn + errors)
    return float(thresholds[1:][f1[1:].argmax()])  # the first is infinite
