"""The entry points: `audit` for arrays in Python, and `audit_file` for a file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairpipe.auditing.options import AuditOptions
from fairpipe.auditing.predictions import RawOutputs, model_outputs
from fairpipe.auditing.result import Audit
from fairpipe.auditing.rows import AuditRows
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import RECALL
from fairpipe.evaluation.goal import MIN_ROWS
from fairpipe.tables import DEFAULT_OPTIONS, ReadOptions, arrays, read_table
from fairpipe.tables.bins import binned, edges_by_column


def audit(
    y_true: Any = None,
    y_pred: Any = None,
    *,
    sensitive_features: Any,
    y_score: Any = None,
    threshold: float | None = None,
    criterion: str = RECALL.name,
    positive: Any = None,
    reference: Any = None,
    max_gap: float | None = None,
    min_recall: float | None = None,
    min_rows: int = MIN_ROWS,
    sample_weight: Any = None,
    units: Any = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    each_group: bool = False,
) -> Audit:
    """Score a model by class and group, with 95% intervals.

    `y_true` and `y_pred` hold a class for each row, and `y_score` a score for the `positive` class.
    Without `y_pred`, a row is positive if its score is at least `threshold` (0.5 for
    probabilities). Either may be a dict of several models, which are compared with the first.
    The criteria `demographic_parity` and `disparate_impact` need no `y_true`.

    `sensitive_features` holds a group for each row, or several columns whose combinations are the
    groups; `each_group` audits them one at a time instead. `bins` maps a numeric column to its bin
    edges. Rows that share a value in `units` are related, and `sample_weight` holds survey weights.
    The other arguments are the flags of `fairpipe audit`.

    Rows are matched by position. None and NaN are missing: `notes` says what was left out.
    """
    options = AuditOptions(
        criterion=criterion,
        positive=positive,
        references=[] if reference is None else [reference],
        threshold=threshold,
        min_rows=min_rows,
        max_gap=max_gap,
        min_recall=min_recall,
        each_group=each_group,
    )
    if y_true is None:
        options.refuse_without_labels()
    labels = None if y_true is None else arrays.categories_of(y_true, "y_true")
    models, rows = _models(y_pred, y_score, len(labels.codes) if labels else None)
    groups = arrays.group_columns_of(sensitive_features, rows, bins or {})
    named = [labels, *(predictions for predictions, _ in models.values()), *groups]
    notes = [note for column in named if column for note in column.notes]
    notes += arrays.index_mismatch_notes(
        y_true=y_true,
        y_pred=y_pred,
        y_score=y_score,
        sensitive_features=sensitive_features,
        sample_weight=sample_weight,
        units=units,
    )
    if units is not None:
        units = arrays.identifiers_of(units, "units", rows)
    if sample_weight is not None:
        sample_weight = arrays.numbers_of(sample_weight, "sample_weight", rows)
    labels, outputs = model_outputs(labels, models, options)
    return AuditRows(labels, outputs, groups, units, sample_weight, options, notes).audit()


def audit_file(
    path: Path,
    label: str | None,
    kinds: Mapping[str, str],
    groups: Sequence[str],
    options: AuditOptions,
    *,
    unit: str | None = None,
    weight: str | None = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    reading: ReadOptions = DEFAULT_OPTIONS,
) -> Audit:
    """Audit the models in a table. `kinds` maps each model's column to "prediction" or "score"."""
    if label is None:
        options.refuse_without_labels()
    score_names = [name for name, kind in kinds.items() if kind == "score"]
    edges = edges_by_column(bins or {}, groups)
    table = read_table(
        path,
        categories=[
            *([] if label is None else [label]),
            *(name for name in kinds if name not in score_names),
            *(name for name in groups if name not in edges),
        ],
        numbers=[*score_names, *edges, *([] if weight is None else [weight])],
        identifiers=[] if unit is None else [unit],
        options=reading,
    )
    binned_groups = {name: binned(table.numbers[name], edges[name], name) for name in edges}
    notes = [*table.notes, *(note for column in binned_groups.values() for note in column.notes)]
    notes += [
        f"column {label!r} is both label and {kind}, so every row is right"
        for name, kind in kinds.items()
        if label is not None and table.positions[name] == table.positions[label]
    ]
    labels = None if label is None else table.categories[label]
    models: RawOutputs = {
        name: (None, table.numbers[name]) if name in score_names else (table.categories[name], None)
        for name in kinds
    }
    columns = [binned_groups.get(name) or table.categories[name] for name in groups]
    units = None if unit is None else table.identifiers[unit]
    weights = None if weight is None else table.numbers[weight]
    try:
        labels, outputs = model_outputs(labels, models, options)
        return AuditRows(labels, outputs, columns, units, weights, options, notes).audit()
    except FairpipeError as error:
        raise FairpipeError(f"{table.input and table.input.path}: {error}") from None


def _models(y_pred: Any, y_score: Any, rows: int | None) -> tuple[RawOutputs, int]:
    """Return each model's predictions and scores, matched by name, and the number of rows."""
    if len({isinstance(value, Mapping) for value in (y_pred, y_score) if value is not None}) > 1:
        raise FairpipeError("y_pred and y_score must both be dicts of models, or neither.")

    def by_model(value: Any, argument: str) -> list[tuple[str, Any, str]]:
        if isinstance(value, Mapping):
            return [(str(key), values, f"{argument}[{key!r}]") for key, values in value.items()]
        name = "y_score" if y_pred is None else "y_pred"
        return [] if value is None else [(name, value, argument)]

    predictions, scores = {}, {}
    for name, values, argument in by_model(y_pred, "y_pred"):
        predictions[name] = arrays.categories_of(values, argument, rows)
        rows = len(predictions[name].codes)
    for name, values, argument in by_model(y_score, "y_score"):
        scores[name] = arrays.numbers_of(values, argument, rows)
        rows = len(scores[name])
    models = {name: (predictions.get(name), scores.get(name)) for name in [*predictions, *scores]}
    if rows is None or not models:
        raise FairpipeError("there is no model to audit. Pass y_pred, y_score or both.")
    return models, rows
