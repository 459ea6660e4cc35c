"""A column of predictions or scores, in the codes of the labels' classes."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairpipe.auditing.options import positive_code
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.ranking import are_probabilities
from fairpipe.tables import MISSING, Categories
from fairpipe.tables.bins import as_precise_as
from fairpipe.tables.categories import codes_by_key, recoded
from fairpipe.tables.headers import listed
from fairpipe.tables.categories import MAX_CLASSES
from fairpipe.tables.spellings import name_key

_FRACTION = re.compile(r"[-+]?(\d*[.,]\d+(e[-+]?\d+)?|\d+e-\d+)|\[.*\d\.\d.*\]")
_WHOLE_NUMBER = re.compile(r"-?\d+")
_STRAY_SHARE = 0.1  # of the rows: more than this in numbers that no label has is a scale
_AS_SCORES = "Name scores with --score (in Python, y_score=)"


@dataclass(frozen=True)
class Model:
    """It has predictions, scores or both."""

    name: str
    predictions: Categories | None = None
    scores: np.ndarray | None = None  # NaN where missing
    threshold: float | None = None  # that turned the scores into the predictions


def one_against_rest(labels: Categories, positive: Any) -> Categories:
    """Two classes, as a score has."""
    code = positive_code(positive, labels.names, "a score")
    if len(labels.names) == 2:
        return labels
    name = labels.names[code]  # type: ignore[index]
    codes = recoded(labels.codes, np.arange(len(labels.names)) == code)
    return replace(labels, codes=codes, names=[f"not {name}", name])


def score_classes(models: list[Model], positive: Any) -> list[str]:
    """Without labels: those of a model that has predictions, or else the positive and the rest."""
    for model in models:
        if model.predictions:
            return model.predictions.names
    return ["0", "1"] if positive is None else [f"not {positive}", str(positive)]


def thresholded(model: Model, classes: list[str], positive: int, threshold: float | None) -> Model:
    """A row is positive if its score is at least the threshold."""
    assert model.scores is not None
    if threshold is None and not are_probabilities(model.scores):
        low, high = np.nanmin(model.scores), np.nanmax(model.scores)
        raise FairpipeError(
            f"the scores in {model.name!r} run from {low:g} to {high:g}, so they are not "
            "probabilities. Give the lowest score that counts as positive with --threshold (in "
            "Python, threshold=)."
        )
    threshold = 0.5 if threshold is None else float(threshold)
    chosen = model.scores >= as_precise_as(model.scores, threshold)
    codes = (chosen if positive else ~chosen).astype(np.int8)
    codes[np.isnan(model.scores)] = MISSING
    return Model(model.name, Categories(codes, classes, model.name), model.scores, threshold)


def class_codes(
    labels: Categories, predictions: Categories, classes: list[str], notes: list[str]
) -> np.ndarray:
    """The predictions' codes in `classes`, to which any class that is only predicted is added."""
    keys = [name_key(name) for name in predictions.names]
    labelled = codes_by_key(tuple(labels.names))
    if set(keys) & labelled.keys() - set(map(name_key, labels.names)):
        notes.append("true and false were read as 1 and 0")
    unknown = {
        key: name for key, name in zip(keys, predictions.names, strict=True) if key not in labelled
    }
    if unknown:
        names = list(unknown.values())
        whole = all(map(_WHOLE_NUMBER.fullmatch, keys))
        if whole:
            _refuse_a_scale(labels, predictions, np.isin(keys, list(unknown)))
        _refuse_misfits(labels, predictions, names)
        hint = f". {_AS_SCORES}" if whole else ""
        notes.append(f"no label is {listed(names)}, so those predictions all count as wrong{hint}")
    return _codes_adding(predictions, classes)


def unlabelled_codes(predictions: Categories, classes: list[str]) -> np.ndarray:
    """As `class_codes`, where there are no labels to say what a class looks like."""
    if scores := _fractions(predictions.names):
        raise _scores_for_classes(predictions, scores)
    return _codes_adding(predictions, classes)


def _codes_adding(predictions: Categories, classes: list[str]) -> np.ndarray:
    known = codes_by_key(tuple(classes))
    classes += [name for name in predictions.names if name_key(name) not in known]
    codes = {name_key(name): code for code, name in enumerate(classes)} | known
    return recoded(predictions.codes, [codes[name_key(name)] for name in predictions.names])


def _fractions(names: list[str]) -> list[str]:
    return [name for name in names if _FRACTION.fullmatch(name_key(name))]


def _scores_for_classes(predictions: Categories, scores: list[str]) -> FairpipeError:
    return FairpipeError(
        f"column {predictions.column!r} holds probabilities or scores, such as "
        f"{listed(scores[:3])}, where classes are expected. {_AS_SCORES}."
    )


def _refuse_a_scale(labels: Categories, predictions: Categories, unknown: np.ndarray) -> None:
    """Whole numbers, many of which no label has, are scores such as deciles."""
    many = unknown.sum() >= max(2, len(labels.names) / 2)
    if many and unknown[predictions.codes].mean() > _STRAY_SHARE:
        raise FairpipeError(
            f"column {predictions.column!r} holds the whole numbers {listed(predictions.names)}, "
            f"but the classes in {labels.column!r} are {listed(labels.names)}. {_AS_SCORES} and "
            "give a --threshold; or use the same names in both."
        )


def _refuse_misfits(labels: Categories, predictions: Categories, unknown: list[str]) -> None:
    # Half stars are classes too, so a fraction is suspect only beside labels that have none.
    if _fractions(unknown) and not _fractions(labels.names):
        raise _scores_for_classes(predictions, _fractions(unknown))
    if len(unknown) == len(predictions.names) and len(labels.names) + len(unknown) > 2:
        raise FairpipeError(
            f"the predictions in {predictions.column!r} ({listed(unknown, 4)}) have no class in "
            f"common with the labels in {labels.column!r} ({listed(labels.names, 4)}). Use the "
            "same names in both."
        )
    if len(labels.names) <= MAX_CLASSES < len(labels.names) + len(unknown):
        raise FairpipeError(
            f"column {predictions.column!r} has {len(unknown):,} values that no label has, such "
            f"as {listed(unknown[:3])}: the limit is {MAX_CLASSES} classes. {_AS_SCORES}, or name "
            "another column."
        )
