"""Converting a model's predictions or scores to the labels' class codes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairpipe.auditing.options import AuditOptions, positive_code
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.score_metrics import are_probabilities
from fairpipe.tables import MISSING, Categories
from fairpipe.tables.bins import round_edges_like
from fairpipe.tables.categories import MAX_CLASSES, codes_among, codes_by_key, recoded
from fairpipe.tables.spellings import name_key
from fairpipe.tables.strings import quoted

_DECIMAL = re.compile(r"[-+]?(\d*[.,]\d+(e[-+]?\d+)?|\d+e-\d+)|\[.*\d\.\d.*\]")
_SCORE_ADVICE = "Name scores with --score (in Python, y_score=)"

RawOutputs = dict[str, tuple[Categories | None, np.ndarray | None]]  # predictions and scores


@dataclass(frozen=True)
class ModelOutput:
    name: str
    predictions: Categories
    scores: np.ndarray | None = None  # NaN where missing
    threshold: float | None = None  # set if the predictions were made from the scores


def model_outputs(
    labels: Categories | None, models: RawOutputs, options: AuditOptions
) -> tuple[Categories | None, list[ModelOutput]]:
    """Return the labels, and each model's output from its predictions, its scores or both.

    A score separates one class from the rest, so thresholding one makes multiclass labels binary.
    """
    predicted = [column for column, _ in models.values() if column]
    classes = ["0", "1"]
    if labels or predicted:
        classes = (labels or predicted[0]).names
    elif options.positive is not None:
        classes = [f"not {options.positive}", str(options.positive)]
    has_scores = any(scores is not None for _, scores in models.values())
    positive = positive_code(options.positive, classes, "a score" if has_scores else "") or 0
    if len(predicted) == len(models):
        if options.threshold is not None:
            raise FairpipeError("a threshold is for scores without predictions. Leave it out.")
    elif len(classes) != 2:
        if not labels or (predicted and len(classes) > 2):
            raise FairpipeError(
                "a score tells one class from the rest, so it cannot be compared with predictions "
                f"of the classes {quoted(classes)}. Audit them apart."
            )
        codes = recoded(labels.codes, np.arange(len(classes)) == positive)
        classes, positive = [f"not {classes[positive]}", classes[positive]], 1
        labels = replace(labels, codes=codes, names=classes)
    return labels, [
        ModelOutput(name, column, scores)
        if column
        else _thresholded(name, np.asarray(scores), classes, positive, options.threshold)
        for name, (column, scores) in models.items()
    ]


def _thresholded(
    name: str, scores: np.ndarray, classes: list[str], positive: int, threshold: float | None
) -> ModelOutput:
    if threshold is None and not are_probabilities(scores):
        raise FairpipeError(
            f"the scores in {name!r} run from {np.nanmin(scores):g} to {np.nanmax(scores):g}, so "
            "they are not probabilities. Give the lowest score that counts as positive with "
            "--threshold (in Python, threshold=)."
        )
    threshold = 0.5 if threshold is None else float(threshold)
    is_positive = scores >= round_edges_like(scores, threshold)
    codes = (is_positive if positive == 1 else ~is_positive).astype(np.int8)
    codes[np.isnan(scores)] = MISSING
    return ModelOutput(name, Categories(codes, classes, name), scores, threshold)


def class_codes(
    columns: Sequence[Categories], labelled: list[str]
) -> tuple[list[str], list[np.ndarray]]:
    """Return the classes (`labelled`, then those only predicted), and each column's codes."""
    classes, known = list(labelled), dict(codes_by_key(tuple(labelled)))
    for name in (name for column in columns for name in column.names):
        if name_key(name) not in known:
            known[name_key(name)] = len(classes)
            classes.append(name)
    return classes, [
        recoded(column.codes, [known[name_key(name)] for name in column.names])
        for column in columns
    ]


def check_predictions(predictions: Categories, labels: Categories | None) -> list[str]:
    """Raise if the predictions look like scores or share no class with the labels. Return notes."""
    classes = labels.names if labels else []
    known = codes_by_key(tuple(classes))
    if not (unknown := [name for name in predictions.names if name_key(name) not in known]):
        return []
    # Ratings such as 3.5 can be classes, so decimals are rejected only if no label has them.
    are_decimals = _has_decimals(unknown) and not _has_decimals(classes)
    are_whole = all(re.fullmatch(r"-?\d+", name_key(name)) for name in predictions.names)
    is_a_scale = (  # such as deciles: many whole numbers that no label has, in many rows
        bool(labels and are_whole)
        and len(unknown) >= max(2, len(classes) / 2)
        and (codes_among(predictions, classes) == MISSING).mean() > 0.1
    )
    if are_decimals or is_a_scale or len(classes) + len(unknown) > MAX_CLASSES:
        raise FairpipeError(
            f"column {predictions.column!r} holds {quoted(unknown, 4)}: probabilities or scores, "
            f"where classes are expected. {_SCORE_ADVICE}, or use the same names as the labels."
        )
    if not labels:
        return []
    if unknown == predictions.names and len(classes) + len(unknown) > 2:
        raise FairpipeError(
            f"the predictions in {predictions.column!r} ({quoted(unknown, 4)}) have no class in "
            f"common with the labels in {labels.column!r} ({quoted(classes, 4)}). Use the same "
            "names in both."
        )
    hint = f". {_SCORE_ADVICE}" if are_whole else ""
    return [f"no label is {quoted(unknown)}, so those predictions all count as wrong{hint}"]


def _has_decimals(names: Sequence[str]) -> bool:
    return any(_DECIMAL.fullmatch(name_key(name)) for name in names)
