"""How a table becomes a model's inputs. It is saved with the model, so new rows are read alike."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt

from fairpipe.data.inputs import MIN_UNITS
from fairpipe.data.scaling import MOST_LEVELS, Scaling
from fairpipe.errors import FairpipeError
from fairpipe.schema import Params
from fairpipe.tables import DEFAULT_OPTIONS, ReadOptions
from fairpipe.tables.bins import as_precise_as
from fairpipe.tables.features import FeatureColumn, first_places
from fairpipe.tables.headers import folded, listed

_LEAST_CHANCE = 1e-6
_LINEAR_LOGITS = 4.0  # beyond this, a score counts only by its logarithm
_LEAST_MARGIN = 1e-4
_WORD = re.compile(r"[<>=+]|(?<![^\W_])-(?=\d)|\d+|[^\W\d_]+")  # <=50K and -1 are classes too
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")


class ScoreColumns(Params):
    """An existing model's scores: one column for the positive class of two, or one a class."""

    columns: tuple[str, ...]
    positive: int | None = None
    threshold: float | None = None  # the lowest single score that the given model calls positive
    knots: tuple[tuple[float, ...], ...] = ()  # the `Scaling` of scores that are no probabilities
    spread: float = 1.0  # of the logits
    usual_range: tuple[float, float] | None = None  # from the 1st to the 99th percentile

    def fitted(self, values: np.ndarray, labels: np.ndarray, positive: int | None) -> Self:
        """With a scale, so that how the scores are spaced does not matter, and a threshold."""
        changes: dict[str, Any] = {"usual_range": tuple(np.quantile(values, [0.01, 0.99]))}
        if values.min() < 0 or values.max() > 1:
            [knots] = Scaling.fit(values.reshape(-1, 1), np.zeros(1, int)).knots
            changes["knots"] = knots.tolist()
        if len(self.columns) == 1:
            changes["positive"] = positive
        if len(self.columns) == 1 and self.threshold is None:
            is_positive, are_chances = labels == positive, "knots" not in changes
            changes["threshold"] = 0.5 if are_chances else _best_cut(values[:, 0], is_positive)
        scores = self.model_validate(self.model_dump() | changes)
        return scores.model_copy(update={"spread": float(scores._unscaled(values).std()) or 1.0})

    def logits(self, values: np.ndarray) -> np.ndarray:
        """[rows, classes]. The largest is the given model's decision."""
        logits = self._unscaled(values)
        if self.threshold is not None:  # format 2 has none
            logits = logits - self._unscaled(np.array([[self.threshold]]))
        logits = _LINEAR_LOGITS * np.arcsinh(logits / self.spread / _LINEAR_LOGITS)
        if self.threshold is not None:
            is_over = values >= as_precise_as(values, self.threshold)
            logits = logits + np.where(is_over, _LEAST_MARGIN, -_LEAST_MARGIN)
        return logits if self.positive is None else logits * np.eye(2)[self.positive]

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        if self.knots:
            return np.interp(values, self.knots[0], self.knots[1])
        values = values.clip(0, 1)
        against = values.max(axis=1, keepdims=True) if self.positive is None else 1 - values
        return np.log((values + _LEAST_CHANCE) / (against + _LEAST_CHANCE))


class GroupColumns(Params):
    """For a repair that is given each row's group."""

    columns: tuple[str, ...]
    bins: dict[str, tuple[float, ...]]
    names: tuple[str, ...]


class InputColumns(Params):
    texts: tuple[str, ...] = ()
    encoder: dict[str, Any] | None = None  # its `params`, and a hash of a local one's `weights`
    features: tuple[FeatureColumn, ...] = ()
    scores: ScoreColumns | None = None
    groups: GroupColumns | None = None
    reading: ReadOptions = DEFAULT_OPTIONS
    given: tuple[str, ...] = ()  # every column of an X from Python, identifiers too, in order
    sparse_width: PositiveInt | None = None  # of a matrix from Python
    wrapped: Literal["array", "frame", "text", "other"] | None = None  # what an estimator was given
    refuses_gaps: bool = False  # as format 1 does

    @property
    def columns(self) -> list[str]:
        others = [name for part in (self.scores, self.groups) if part for name in part.columns]
        return [*self.texts, *(feature.name for feature in self.features), *others]

    @property
    def levels(self) -> tuple[int, ...]:
        """For each column of the feature matrix: its number of categories, or 0."""
        return tuple(
            len(feature.categories or ()) for feature in self.features for _ in range(feature.width)
        )


def common_categories(
    table: np.ndarray, columns: Sequence[FeatureColumn], rows: np.ndarray, units: np.ndarray
) -> tuple[np.ndarray, tuple[FeatureColumn, ...], list[str]]:
    """The table and its columns without the categories that are rare in `rows`, and notes.

    A model names its categories, so a rare one could give away what one person wrote.
    """
    kept, dropped = list(columns), []
    if any(column.categories for column in columns):
        table = table.copy()
    for index, (column, place) in enumerate(zip(columns, first_places(columns), strict=True)):
        if not column.categories:
            continue
        count = len(column.categories)
        codes = np.nan_to_num(table[:, place], nan=count).astype(np.int64)
        pairs = np.unique(units[rows] * np.int64(count + 1) + codes[rows])
        sizes = np.bincount(pairs % (count + 1), minlength=count + 1)[:-1]
        commonest = np.sort(np.argsort(-sizes, kind="stable")[:MOST_LEVELS])
        common = commonest[sizes[commonest] >= MIN_UNITS]
        new_codes = np.full(count + 1, np.nan)
        new_codes[common] = np.arange(len(common))
        table[:, place] = new_codes[codes]
        kept[index] = replace(column, categories=tuple(column.categories[at] for at in common))
        if count := np.count_nonzero(sizes) - len(common):
            dropped.append(f"{count:,} of {column.name!r}")
    note = (
        f"rare categories are read as missing ({', '.join(dropped)}). A category needs {MIN_UNITS} "
        f"distinct rows, and a column keeps {MOST_LEVELS} at most"
    )
    return table, tuple(kept), [note] if dropped else []


def columns_by_class(columns: Sequence[str], classes: Sequence[str]) -> tuple[str, ...]:
    """Score columns in the classes' order: by the names that they hold, or else as given."""
    if len(columns) != len(classes):
        raise FairpipeError(
            f"there are {len(classes)} classes ({listed(classes)}) and {len(columns)} --score "
            "column(s). Give one for each class, or with two classes the positive one's."
        )
    named = [_named_class(column, classes) for column in columns]
    if sorted(named) == list(range(len(classes))):
        return tuple(columns[place] for place in np.argsort(named))
    # Columns p0, p1, p2 may well be for the classes 1, 2, 3.
    misplaced = any(label not in (-1, place) for place, label in enumerate(named))
    if misplaced and len(set(named)) > 1 and not all(name.isdigit() for name in classes):
        raise FairpipeError(
            f"some of the --score columns {listed(columns)} name a class, but they do not name "
            f"each of {listed(classes)} once. Rename them, as in probability_{classes[0]}."
        )
    return tuple(columns)


def _named_class(column: str, classes: Sequence[str]) -> int:
    """The longest class that is among the column's words, or else that ends its name; or -1."""

    def words(name: str) -> str:
        parts = _WORD.findall(folded(_CAMEL_CASE.sub(" ", name)))
        return f" {' '.join(parts)} "

    found = [label for label, name in enumerate(classes) if words(name) in words(column)]
    ending = [label for label, name in enumerate(classes) if folded(column).endswith(folded(name))]
    return max(found or ending, key=lambda label: len(classes[label]), default=-1)


def _best_cut(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """The threshold with the best macro-F1, so that a repair takes no credit for a bad guess."""
    cuts, places = np.unique(scores, return_inverse=True)
    hits, predicted = (
        np.bincount(places, counted)[::-1].cumsum()[::-1] for counted in (is_positive, None)
    )
    positives, negatives = hits[0], len(scores) - hits[0]
    rejections = negatives - (predicted - hits)
    f1 = hits / (positives + predicted) + rejections / (negatives + len(scores) - predicted + 1e-9)
    return float(cuts[f1.argmax()])
