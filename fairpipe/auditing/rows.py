"""From columns of labels, groups and models to their audit."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from fairpipe.auditing.changes import Changes
from fairpipe.auditing.options import AuditOptions, code_of, positive_code
from fairpipe.auditing.predictions import (
    Model,
    class_codes,
    one_against_rest,
    score_classes,
    thresholded,
    unlabelled_codes,
)
from fairpipe.auditing.result import Audit
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import CRITERIA, criterion_named
from fairpipe.evaluation.sample import Sample
from fairpipe.evaluation.verdict import worst_result
from fairpipe.tables import MISSING, Categories, joined_groups
from fairpipe.tables.categories import check_sizes
from fairpipe.tables.headers import listed
from fairpipe.tables.notes import skipped_notes


@dataclass(frozen=True)
class Columns:
    """All of one length."""

    labels: Categories | None
    groups: list[Categories]
    models: list[Model]
    units: np.ndarray | None = None  # codes, or MISSING
    weights: np.ndarray | None = None  # NaN where missing
    notes: Sequence[str] = ()


def audit_columns(columns: Columns, options: AuditOptions) -> Audit:
    """With several models or group columns, the result is the last one's, and holds the others."""
    if columns.labels is None:
        _refuse_without_labels(options)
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
    whole.verdict = worst_result(audit.verdict for audit in audits.values())
    return whole


def _audit_models(columns: Columns, groups: Categories, options: AuditOptions) -> Audit:
    audits = {m.name: _audits(columns, groups, [m], options)[0] for m in columns.models}
    first, *others = columns.models
    if not others:
        return audits[first.name]
    whole = _last_with_all_notes(audits)
    whole.models, whole.differences = audits, {}
    for other in others:
        pair = [audits[first.name], audits[other.name]]
        rows = int(_kept_rows(columns, [first, other])[0].sum())
        if rows < max(audit.rows for audit in pair):
            whole.notes.append(
                f"{first.name!r} and {other.name!r} are compared on the {rows:,} rows "
                "that both have"
            )
        if {audit.rows for audit in pair} != {rows} or pair[0].classes != pair[1].classes:
            pair = _audits(columns, groups, [first, other], options)
        whole.differences[other.name] = Changes(*pair)
    return whole


def _audits(
    columns: Columns, every_group: Categories, models: list[Model], options: AuditOptions
) -> list[Audit]:
    """Of each model, on the rows that they all score."""
    kept, skipped = _kept_rows(columns, models)
    notes, groups = [*columns.notes, *skipped], every_group.select(kept)
    unscored = sorted(set(every_group.names) - set(groups.names))
    predictions = [model.predictions for model in models if model.predictions]
    if columns.labels:
        labels = columns.labels.select(kept)
        unscored += sorted(set(columns.labels.names) - set(labels.names))
        classes = list(labels.names)
        codes = [class_codes(labels, column.select(kept), classes, notes) for column in predictions]
    else:
        classes = list(dict.fromkeys(columns.models[0].predictions.names))  # type: ignore[union-attr]
        codes = [unlabelled_codes(column.select(kept), classes) for column in predictions]
        labels = Categories(codes[0], classes, models[0].name)
    check_sizes(labels, groups, len(classes))
    notes += [f"every row was skipped for {listed(unscored)}"] if unscored else []
    rows = slice(None) if kept.all() else kept  # a slice copies nothing
    units, weights = (None if v is None else v[rows] for v in (columns.units, columns.weights))
    sample = Sample(labels.codes, groups.codes, (len(classes), len(groups.names)), units, weights)
    references = options.references_among(groups.names)
    return [
        Audit(
            sample,
            predicted,
            classes,
            groups.names,
            options.goal(classes),
            notes,
            scores=None if model.scores is None else model.scores[rows],
            threshold=model.threshold,
            reference=code_of(references[-1], groups.names) if references else None,
            class_count=len(labels.names),
            unscored=unscored,
            labelled=columns.labels is not None,
        )
        for model, predicted in zip(models, codes, strict=True)
    ]


def _last_with_all_notes(audits: dict[str, Audit]) -> Audit:
    """A note that only some have says whose it is."""
    whole = copy([*audits.values()][-1])
    shared = [note for note in whole.notes if all(note in part.notes for part in audits.values())]
    whole.notes = shared + [
        f"{name!r}: {note}"
        for name, part in audits.items()
        for note in part.notes
        if note not in shared
    ]
    return whole


def _kept_rows(columns: Columns, models: list[Model]) -> tuple[np.ndarray, list[str]]:
    """Those with a label, a prediction of every model and a weight; and notes on the rest."""
    missing = [model.predictions.codes == MISSING for model in models if model.predictions]
    missing += [np.isnan(model.scores) for model in models if model.scores is not None]
    lacking = {"label": columns.labels.codes == MISSING} if columns.labels else {}
    lacking["prediction"] = np.any(missing, axis=0)
    if columns.weights is not None:
        lacking["weight"] = ~(columns.weights > 0)
    kept = np.ones(len(missing[0]), bool)
    for rows in lacking.values():
        rows &= kept
        kept &= ~rows
    if not kept.any():
        label = f"both a label in {columns.labels.column!r} and " if columns.labels else ""
        raise FairpipeError(
            f"no row has {label}a prediction in "
            f"{' and '.join(repr(model.name) for model in models)}. Check the column names."
        )
    return kept, skipped_notes(**lacking)


def _refuse_without_labels(options: AuditOptions) -> None:
    if options.min_recall is not None:
        raise FairpipeError(
            "--min-recall needs labels. Name them with --label (in Python, y_true)."
        )
    if criterion_named(options.criterion, 0).needs_labels:
        free = " or ".join(name for name, known in CRITERIA.items() if not known.needs_labels)
        raise FairpipeError(
            f"the criterion {options.criterion} needs labels. Name them with --label (in Python, "
            f"y_true), or choose --criterion {free}."
        )


def _with_predictions(columns: Columns, options: AuditOptions) -> Columns:
    """Threshold the models that have only scores."""
    labels, models, notes = columns.labels, columns.models, list(columns.notes)
    classes = labels.names if labels else score_classes(models, options.positive)
    if any(model.scores is not None for model in models):
        positive_code(options.positive, classes, "a score")
    if all(model.predictions for model in models):
        if options.threshold is not None:
            raise FairpipeError("a threshold is for scores without predictions. Leave it out.")
        return columns
    if (
        len(classes) != 2
        and any(model.predictions for model in models)
        and (len(classes) > 2 or not labels)
    ):
        raise FairpipeError(
            "a score tells one class from the rest, so it cannot be compared with predictions of "
            f"the classes {listed(classes)}. Audit them apart."
        )
    if len(classes) > 2:
        notes.append(f"the score tells {listed([str(options.positive)])} from all other classes")
    if labels:
        labels = one_against_rest(labels, options.positive)
        classes = labels.names
    positive = positive_code(options.positive, classes) or 0
    models = [
        model if model.predictions else thresholded(model, classes, positive, options.threshold)
        for model in models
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
    named = [options.references_among(groups.names) for groups in each]
    return [
        f"--reference was given {len(names)} times; the last, {listed(names[-1:])}, is used"
        for names in named
        if len(set(names)) > 1
    ]
