"""Building an audit from columns of labels, groups and predictions."""

from copy import copy
from dataclasses import dataclass

import numpy as np

from fairpipe.auditing.changes import Changes
from fairpipe.auditing.options import AuditOptions, code_of
from fairpipe.auditing.predictions import ModelOutput, check_predictions, class_codes
from fairpipe.auditing.result import Audit
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.sample import Sample
from fairpipe.evaluation.verdict import worst_result
from fairpipe.tables import MISSING, Categories, joined_groups
from fairpipe.tables.categories import check_sizes
from fairpipe.tables.notes import skipped_notes
from fairpipe.tables.strings import quoted


@dataclass
class AuditRows:
    """The columns to audit, all of one length, and the audit's options."""

    labels: Categories | None
    models: list[ModelOutput]
    group_columns: list[Categories]
    units: np.ndarray | None  # codes, or MISSING
    weights: np.ndarray | None  # NaN where missing
    options: AuditOptions
    notes: list[str]

    def __post_init__(self) -> None:
        """Scale the weights to a maximum of 1, and give each row without a unit its own."""
        if (weights := self.weights) is not None:
            if (weights < 0).any() or not (weights > 0).any():
                raise FairpipeError("weights must not be negative, and some must be above 0.")
            weights = weights / np.nanmax(weights)
            self.weights = None if (weights == 1).all() else weights
        if self.units is not None and (alone := self.units == MISSING).any():
            self.units = np.where(alone, self.units.max() + np.cumsum(alone), self.units)
            self.notes.append(f"{alone.sum():,} row(s) have no unit, and each counts as its own")

    def audit(self) -> Audit:
        """Return the audit. For several models or group columns it is the last, and holds all."""
        groupings = self.group_columns
        if not self.options.each_group:
            groupings = [joined_groups(groupings)]
        known = [name for groups in groupings for name in groups.names]
        for name in self.options.references:
            if all(code_of(name, groups.names) is None for groups in groupings):
                raise FairpipeError(
                    f"--reference is {str(name)!r}, but the groups are {quoted(known)}. Name one."
                )
        audits = {groups.column: self._audit_models(groups) for groups in groupings}
        if not self.options.each_group:
            return audits[groupings[0].column]
        merged = _merge_audits(audits)
        merged.each_group = audits
        merged.verdict = worst_result(audit.verdict for audit in audits.values())
        return merged

    def _audit_models(self, groups: Categories) -> Audit:
        audits = {model.name: self._audit_together([model], groups)[0] for model in self.models}
        first, *others = self.models
        if not others:
            return audits[first.name]
        merged = _merge_audits(audits)
        merged.models, merged.differences = audits, {}
        for other in others:
            before, after = audits[first.name], audits[other.name]
            rows = self._usable_rows([first, other])[0].sum()
            if rows < max(before.rows, after.rows):
                both = f"{first.name!r} and {other.name!r}"
                merged.notes.append(f"{both} are compared on the {rows:,} rows that both have")
            if not rows == before.rows == after.rows or before.classes != after.classes:
                before, after = self._audit_together([first, other], groups)
            merged.differences[other.name] = Changes(before, after)
        return merged

    def _audit_together(self, models: list[ModelOutput], all_groups: Categories) -> list[Audit]:
        """Audit each model on the rows that all of them have predictions for."""
        kept, skipped = self._usable_rows(models)
        notes, groups = self.notes + skipped, all_groups.select(kept)
        labels = self.labels.select(kept) if self.labels else None
        predictions = [model.predictions.select(kept) for model in models]
        notes += [note for column in predictions for note in check_predictions(column, labels)]
        classes, codes = class_codes(predictions, (labels or self.models[0].predictions).names)
        check_sizes(labels or predictions[0], groups, len(classes))

        unscored = sorted(set(all_groups.names) - set(groups.names))
        if self.labels and labels:
            unscored += sorted(set(self.labels.names) - set(labels.names))
        if unscored:
            notes.append(f"every row of {quoted(unscored)} was skipped, so it cannot be judged")
        references = self.options.references_among(groups.names)
        if len(set(references)) > 1:
            notes.append(f"--reference was given more than once; {references[-1]!r} is used")
        rows = slice(None) if kept.all() else kept  # a slice copies nothing
        sample = Sample(
            labels.codes if labels else codes[0],
            groups.codes,
            (len(classes), len(groups.names)),
            None if self.units is None else self.units[rows],
            None if self.weights is None else self.weights[rows],
        )
        return [
            Audit(
                sample,
                predicted,
                classes,
                groups.names,
                self.options.goal(classes),
                notes,
                scores=None if model.scores is None else model.scores[rows],
                threshold=model.threshold,
                reference=code_of(references[-1], groups.names) if references else None,
                class_count=len(labels.names) if labels else None,
                unscored=unscored,
                labelled=labels is not None,
            )
            for model, predicted in zip(models, codes, strict=True)
        ]

    def _usable_rows(self, models: list[ModelOutput]) -> tuple[np.ndarray, list[str]]:
        """Return a mask of rows with a label, weight and every prediction, and notes on others."""
        missing = [model.predictions.codes == MISSING for model in models]
        missing += [np.isnan(model.scores) for model in models if model.scores is not None]
        lacking = {"label": self.labels.codes == MISSING} if self.labels else {}
        lacking["prediction"] = np.any(missing, axis=0)
        if self.weights is not None:
            lacking["weight"] = ~(self.weights > 0)
        kept = np.ones(len(missing[0]), bool)
        for rows in lacking.values():
            rows &= kept  # each row is counted once
            kept &= ~rows
        if not kept.any():
            raise FairpipeError(f"every row lacks its {' or '.join(lacking)}. Check the columns.")
        return kept, skipped_notes(**lacking)


def _merge_audits(audits: dict[str, Audit]) -> Audit:
    """Copy the last audit with all audits' notes. Prefix unshared notes with their audit's name."""
    merged = copy([*audits.values()][-1])
    shared = [note for note in merged.notes if all(note in part.notes for part in audits.values())]
    merged.notes = shared + [
        f"{name!r}: {note}"
        for name, part in audits.items()
        for note in part.notes
        if note not in shared
    ]
    return merged
