"""From columns of labels, groups and models to their audit."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from fairpipe.auditing.differences import paired_differences
from fairpipe.auditing.predictions import Model, class_codes, one_against_rest, thresholded
from fairpipe.auditing.question import AuditOptions, Question, code_of, positive_code
from fairpipe.auditing.scores import Audit
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.changes import Changes
from fairpipe.evaluation.gaps import Predictions
from fairpipe.evaluation.old_sample import Sample
from fairpipe.tables import MISSING, Categories, joined_groups
from fairpipe.tables.categories import check_sizes
from fairpipe.tables.headers import listed
from fairpipe.tables.notes import skipped_notes

_WORST_FIRST = ["not met", "too few rows to tell", "met", None]


@dataclass(frozen=True)
class Columns:
    """All of one length."""

    labels: Categories
    groups: list[Categories]
    models: list[Model]
    units: np.ndarray | None = None  # codes, or MISSING
    weights: np.ndarray | None = None  # NaN where missing
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class _Scored:
    """The rows that some models all score."""

    models: list[Predictions]
    scores: tuple[np.ndarray, ...]
    classes: list[str]
    groups: list[str]
    notes: list[str]


def audit_columns(columns: Columns, options: AuditOptions) -> Audit:
    """With several models or group columns, the result is the last one's, and holds the others."""
    columns = _with_predictions(_with_design(columns), options)
    each = columns.groups if options.each_group else [joined_groups(columns.groups)]
    if len({groups.column for groups in each}) < len(each):
        raise FairpipeError("two group columns have one name. Rename one of them.")
    columns = replace(columns, notes=[*columns.notes, *_check_references(each, options)])
    audits = {groups.column: _audit_models(columns, groups, options) for groups in each}
    if not options.each_group:
        return audits[each[0].column]
    whole = _last_with_all_notes(audits)
    whole.each_group = audits
    whole.verdict = min((one.verdict for one in audits.values()), key=_WORST_FIRST.index)
    return whole


def audit_codes(
    labels: np.ndarray,
    predictions: np.ndarray,
    groups: np.ndarray,
    class_names: list[str],
    group_names: list[str],
    notes: Sequence[str] = (),
    *,
    question: Question | None = None,
    units: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Audit:
    sample = Sample(labels, groups, (len(class_names), len(group_names)), units, weights)
    model = Predictions(sample, predictions)
    return Audit(model, class_names, group_names, question or Question(), notes)


def _audit_models(columns: Columns, groups: Categories, options: AuditOptions) -> Audit:
    audits = {model.name: _audit_model(columns, groups, model, options) for model in columns.models}
    first, *others = columns.models
    if not others:
        return audits[first.name]
    whole = _last_with_all_notes(audits)
    whole.models, whole.differences = audits, {}
    for other in others:
        both = _scored(columns, groups, [first, other])
        question = options.question(both.classes, both.groups)
        changes = paired_differences(
            Changes(*both.models), both.classes, both.groups, question, both.scores
        )
        whole.differences[other.name] = changes
        if changes.rows < max(audits[first.name].rows, audits[other.name].rows):
            whole.notes.append(
                f"{first.name!r} and {other.name!r} are compared on the {changes.rows:,} rows "
                "that both have"
            )
    return whole


def _audit_model(
    columns: Columns, groups: Categories, model: Model, options: AuditOptions
) -> Audit:
    rows = _scored(columns, groups, [model])
    question = options.question(rows.classes, rows.groups)
    audit = Audit(rows.models[0], rows.classes, rows.groups, question, rows.notes, *rows.scores)
    audit.threshold = model.threshold
    return audit


def _last_with_all_notes(audits: dict[str, Audit]) -> Audit:
    """A note that only some have says whose it is."""
    whole = copy([*audits.values()][-1])
    shared = [note for note in whole.notes if all(note in one.notes for one in audits.values())]
    whole.notes = shared + [
        f"{name!r}: {note}"
        for name, one in audits.items()
        for note in one.notes
        if note not in shared
    ]
    return whole


def _scored(columns: Columns, groups: Categories, models: list[Model]) -> _Scored:
    """Rows without a label, a prediction or a weight are skipped."""
    predictions = [model.predictions for model in models if model.predictions]
    lacking = {"label": columns.labels.codes == MISSING}
    lacking["prediction"] = np.any([one.codes == MISSING for one in predictions], axis=0)
    for model in models:
        if model.scores is not None:
            lacking["prediction"] |= np.isnan(model.scores)
    if columns.weights is not None:
        lacking["weight"] = ~(columns.weights > 0)
    kept = np.ones(len(groups.codes), bool)
    for rows in lacking.values():
        rows &= kept
        kept &= ~rows
    if not kept.any():
        raise FairpipeError(
            f"no row has both a label in {columns.labels.column!r} and a prediction in "
            f"{' and '.join(repr(model.name) for model in models)}. Check the column names."
        )
    notes = [*columns.notes, *skipped_notes(**lacking)]
    labels, groups = columns.labels.select(kept), groups.select(kept)
    classes = list(labels.names)
    codes = [class_codes(labels, one.select(kept), classes, notes) for one in predictions]
    check_sizes(labels, groups, len(classes))
    rows = slice(None) if kept.all() else kept  # a slice copies nothing
    units, weights = (
        None if one is None else one[rows] for one in (columns.units, columns.weights)
    )
    sample = Sample(labels.codes, groups.codes, (len(classes), len(groups.names)), units, weights)
    scores = tuple(model.scores[rows] for model in models if model.scores is not None)
    return _Scored(
        [Predictions(sample, one) for one in codes], scores, classes, groups.names, notes
    )


def _with_predictions(columns: Columns, options: AuditOptions) -> Columns:
    """Threshold the models that have only scores."""
    labels, models, notes = columns.labels, columns.models, list(columns.notes)
    if any(model.scores is not None for model in models):
        positive_code(options.positive, labels.names, "a score")
    if all(model.predictions for model in models):
        if options.threshold is not None:
            raise FairpipeError("a threshold is for scores without predictions. Leave it out.")
        return columns
    if len(labels.names) > 2:
        if any(model.predictions for model in models):
            raise FairpipeError(
                f"a score tells one class from the rest, so it cannot be compared with predictions "
                f"of the {len(labels.names)} classes in {labels.column!r}. Audit them apart."
            )
        notes.append(f"the score tells {listed([str(options.positive)])} from all other classes")
    labels = one_against_rest(labels, options.positive)
    positive = positive_code(options.positive, labels.names) or 0
    models = [
        one if one.predictions else thresholded(one, labels.names, positive, options.threshold)
        for one in models
    ]
    return replace(columns, labels=labels, models=models, notes=notes)


def _with_design(columns: Columns) -> Columns:
    """Weights as shares of the largest, and a unit for every row."""
    units, weights, notes = columns.units, columns.weights, list(columns.notes)
    if weights is not None:
        if (weights < 0).any() or np.isinf(weights).any() or not (weights > 0).any():
            raise FairpipeError(
                "weights must be finite and not negative, and some must be above 0. Mend them, or "
                "leave them out."
            )
        weights = weights / np.nanmax(weights)
        weights = None if (weights == 1).all() else weights
    if units is not None and (alone := units == MISSING).any():
        units = np.where(alone, units.max() + np.cumsum(alone), units)
        notes.append(f"{alone.sum():,} row(s) have no unit, and each counts as one of its own")
    return replace(columns, units=units, weights=weights, notes=notes)


def _check_references(each: list[Categories], options: AuditOptions) -> list[str]:
    """Refuse a reference that is no group; a note for each one that a later one replaces."""
    for name in options.references:
        if all(code_of(name, groups.names) is None for groups in each):
            names = listed([name for groups in each for name in groups.names])
            raise FairpipeError(
                f"--reference is {listed([str(name)])}, but the groups are {names}. Name one."
            )
    named = [
        [str(name) for name in options.references if code_of(name, groups.names) is not None]
        for groups in each
    ]
    return [
        f"--reference was given {len(names)} times; the last, {listed(names[-1:])}, is used"
        for names in named
        if len(set(names)) > 1
    ]
