"""The result of an audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from markdown_it import MarkdownIt

from fairpipe.auditing import wording
from fairpipe.auditing.jsonable import jsonable
from fairpipe.evaluation import metrics, score_metrics
from fairpipe.evaluation.bounds import Bounds, Rates, quotient
from fairpipe.evaluation.criteria import DEMOGRAPHIC_PARITY, RATES
from fairpipe.evaluation.estimate import Interval, bonferroni
from fairpipe.evaluation.gap import SamplingFloor
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.sample import Sample
from fairpipe.evaluation.scores import NAMES, Scored
from fairpipe.evaluation.verdict import Result, judge, worst_result
from fairpipe.tables.strings import quoted

if TYPE_CHECKING:
    import pandas as pd

FOUR_FIFTHS = 0.8
POSITIVE_RATES = ("selection_rate", "recall", "false_positive_rate", "precision")


@dataclass(frozen=True)
class GroupScores:
    name: str
    rows: int
    intervals: dict[str, Interval]
    judged: bool  # both this group and the reference group have enough units

    @property
    def four_fifths(self) -> Result | None:
        """The four-fifths rule's verdict: which side of 0.8 the ratio's whole interval is on."""
        ratio = self.intervals.get("selection_ratio")
        if ratio is None or np.isnan(ratio.value):
            return None
        if self.judged and ratio.low >= FOUR_FIFTHS:
            return "met"
        return "not met" if self.judged and ratio.high < FOUR_FIFTHS else "too few rows to tell"

    def to_dict(self) -> dict[str, Any]:
        rule = {"four_fifths": self.four_fifths} if "selection_ratio" in self.intervals else {}
        return {"rows": self.rows, **rule, **_values_and_intervals(self.intervals)}


class Audit:
    """An audit's scores as attributes (NaN if undefined), their `intervals`, and `to_dict()`.

    `gap.value` is the criterion's gap over the cells large enough to judge; the other gaps cover
    every cell. `counts` is [class, group, predicted class]. Rows with no group count in no gap.
    """

    accuracy: float
    macro_f1: float
    gap_rms: float
    gap_mean: float
    worst_recall: float
    demographic_parity: float
    equalised_odds: float
    auc = calibration_error = float("nan")

    def __init__(
        self,
        sample: Sample,
        predictions: np.ndarray,
        classes: list[str],
        groups: list[str],
        goal: Goal,
        notes: Sequence[str] = (),
        *,
        scores: np.ndarray | None = None,  # of the positive class
        threshold: float | None = None,  # set if the predictions were made from the scores
        reference: int | None = None,  # by default, the group with the highest selection rate
        class_count: int | None = None,  # any later classes occur only in the predictions
        unscored: Sequence[str] = (),  # groups and classes whose rows were all skipped
        labelled: bool = True,  # False if the sample's labels are placeholders
    ) -> None:
        self.sample, self.predictions, self.scores = sample, predictions, scores
        self.classes, self.groups = classes, groups
        self.goal, self.threshold, self.labelled = goal, threshold, labelled
        self.reference_was_named = reference is not None
        self._has_probabilities = scores is not None and score_metrics.are_probabilities(scores)
        (self.scored,) = Scored.from_rows(sample, predictions)
        shape = len(classes), len(groups) + 1
        counts = metrics.count_table(sample.labels, sample.groups + 1, predictions, shape)
        self.counts = counts[:, 1:]
        self.sizes = self.counts.sum(axis=-1)
        self.rows, self.rows_without_group = int(counts.sum()), int(counts[:, 0].sum())

        self.judged = self.scored.gap(goal.criterion, goal.min_rows, class_count)  # the headline
        self.rates = {rate: self._bounds(rate) for rate in RATES}  # [class, group]
        units = self.scored.rates("recall" if labelled else "selection_rate").units
        self.too_small = units < goal.min_rows
        self.class_gaps = metrics.class_gaps(self.rates["recall"].value)
        self.sampling_floor = self.scored.gap().floor if labelled else SamplingFloor(np.nan, np.nan)
        self.intervals = {name: score_metrics.UNDEFINED for name in NAMES if name != "dto"}
        for name in self.intervals if labelled else [DEMOGRAPHIC_PARITY.score_name]:
            self.intervals[name] = self.scored.interval(name)
        self.intervals |= self._score_quality(slice(None))
        vars(self).update({name: interval.value for name, interval in self.intervals.items()})
        self.reference, self.group_scores = self._by_group(reference)

        findings = judge(self.scored, goal, class_count, complete=not unscored)
        self.verdict = worst_result(finding.result for finding in findings)
        self.verdicts = dict(  # such as "--max-gap 0.1: met", each with its evidence
            wording.verdict_words(finding, goal, self.judged, (classes, groups), [*unscored])
            for finding in findings
        )
        self.notes = [*notes, *self._caveats(counts.sum(axis=(1, 2)) > 0)]
        self.models: dict[str, Audit] = {}
        self.differences: dict[str, Any] = {}  # each a `Changes` from the first model
        self.each_group: dict[str, Audit] = {}

    @property
    def gap(self) -> SimpleNamespace:
        """The criterion's gap, with criterion, value, low, high, beyond_chance, left_out, worst."""
        return SimpleNamespace(**self._gap_fields())

    @property
    def abandoned(self) -> list[str]:
        """The classes with zero recall."""
        missed = self.sizes.any(axis=1) & ~metrics.cell_hits(self.counts).any(axis=1)
        return [self.classes[label] for label in np.flatnonzero(missed)]

    @property
    def by_group(self) -> "pd.DataFrame":
        """A table by group: its size, and each score with its `_low` and `_high` limits."""
        import pandas as pd

        rows: list[dict[str, Any]] = [{"rows": group.rows} for group in self.group_scores]
        for row, group in zip(rows, self.group_scores, strict=True):
            for name, score in group.intervals.items():
                row |= {name: score.value, f"{name}_low": score.low, f"{name}_high": score.high}
            if self.reference is not None:
                row["four_fifths"] = group.four_fifths
        return pd.DataFrame(rows, pd.Index(self.groups, name="group"))

    def to_dict(self) -> dict[str, Any]:
        """Return the whole audit as JSON values, as `fairpipe audit --json` prints it."""
        goal = self.goal
        cells = [
            {
                "class": self.classes[label],
                "group": self.groups[group],
                "rows": rows if self.labelled else None,
                "too_small": self.too_small[label, group],
                **{rate: self.rates[rate][label, group] for rate in RATES},
            }
            for (label, group), rows in np.ndenumerate(self.sizes)
        ]
        result = {
            "rows": self.rows,
            "rows_without_group": self.rows_without_group,
            "gap": self._gap_fields(),
            **_values_and_intervals(self.intervals),
            "sampling_floor": vars(self.sampling_floor),
            "classes": self.classes,
            "groups": self.groups,
            "positive": None if goal.positive is None else self.classes[goal.positive],
            "reference": None if self.reference is None else self.groups[self.reference],
            "class_gaps": dict(zip(self.classes, self.class_gaps, strict=True)),
            "cells": cells,
            "by_group": {group.name: group.to_dict() for group in self.group_scores},
        }
        optional = {
            "threshold": self.threshold,
            "max_gap": goal.max_gap,
            "min_recall": goal.min_recall,
            "verdict": self.verdict,
        }
        result |= {key: value for key, value in optional.items() if value is not None}
        result = jsonable(result)
        for key in ("models", "differences", "each_group"):
            if parts := getattr(self, key):
                result[key] = {name: part.to_dict() for name, part in parts.items()}
        return result | {"notes": self.notes}

    def __repr__(self) -> str:
        scores = ", ".join(f"{name}={getattr(self, name):.3f}" for name in self.intervals)
        return f"Audit(rows={self.rows}, {scores})"

    def _repr_html_(self) -> str:
        """Render for notebooks. The CSS classes stop MathJax from reading dollar signs in names."""
        markdown = wording.render("report", audit=self, title="", brief=True, notes=self.notes)
        html = MarkdownIt().enable("table").render(markdown)
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'

    def _gap_fields(self) -> dict[str, Any]:
        gap, bounds = self.judged, self.judged.cells.bounds()
        left_out = [
            {
                "class": self.classes[gap.terms[term][1]],
                "group": self.groups[group],
                "rows": int(gap.cells.rows[term, group]),
                "units": int(gap.cells.units[term, group]),
                "rate": gap.terms[term][0],
                **jsonable(bounds[term, group]),
            }
            for term, group in gap.left_out
        ]
        worst = gap.worst and {
            "class": self.classes[gap.worst.label],
            "rate": gap.worst.rate,
            "lowest_group": self.groups[gap.worst.lowest],
            "highest_group": self.groups[gap.worst.highest],
            **jsonable(gap.worst.gap),
        }
        return vars(gap.interval) | {
            "criterion": gap.criterion.name,
            "beyond_chance": gap.beyond_chance,
            "left_out": left_out,
            "min_rows": gap.min_rows,
            "worst": worst,
        }

    def _bounds(self, rate: str) -> Bounds:
        rates = self.scored.rates(rate)
        return rates.only(np.asarray(self.labelled or rate == "selection_rate")).bounds()

    def _score_quality(self, rows: np.ndarray | slice) -> dict[str, Interval]:
        if self.scores is None or self.goal.positive is None:
            return {}
        quality = dict.fromkeys(("auc", "calibration_error"), score_metrics.UNDEFINED)
        arguments = self.sample.select(rows), self.goal.positive, self.scores[rows]
        if self.labelled:
            quality["auc"] = score_metrics.auc(*arguments)
        if self.labelled and self._has_probabilities:
            quality["calibration_error"] = score_metrics.calibration_error(*arguments)
        return quality

    def _by_group(self, reference: int | None) -> tuple[int | None, list[GroupScores]]:
        """Return the reference group, if there is a positive class, and each group's scores."""
        positive, rows = self.goal.positive, self.sizes.sum(axis=0)
        columns = {"accuracy": self._bounds("group_accuracy").take(0)}
        judged = np.ones(len(rows), bool)
        if positive is not None:
            selection = self.scored.rates("selection_rate").take(positive)
            judged = selection.units >= max(self.goal.min_rows, 1)
            columns |= {rate: self.rates[rate].take(positive) for rate in POSITIVE_RATES}
            reference, columns["selection_ratio"] = _selection_ratios(selection, judged, reference)
            judged &= judged[reference]
        intervals = [{name: by[code] for name, by in columns.items()} for code in range(len(rows))]
        if self.scores is not None:
            for scores, members in zip(intervals, self.sample.rows_by_group(), strict=True):
                scores |= self._score_quality(members)
        groups = zip(self.groups, rows.tolist(), intervals, judged.tolist(), strict=True)
        return reference, [GroupScores(*group) for group in groups]

    def _caveats(self, is_a_label: np.ndarray) -> list[str]:
        """Return notes on the audit's limits. `is_a_label` marks the classes in the labels."""
        caveats = []
        if self.rows_without_group:
            caveats.append(
                f"{self.rows_without_group:,} of the {self.rows:,} scored rows have no group, so "
                "they count only in the overall scores, and in no gap"
            )
        if len(self.groups) == 1:
            caveats.append(f"there is only one group, {quoted(self.groups)}, and so no gap")
        if not self.labelled:
            return caveats
        if is_a_label.sum() == 1:
            caveats.append(f"every label is {self.classes[is_a_label.argmax()]!r}")
        gapless = [self.classes[c] for c in np.flatnonzero(is_a_label & np.isnan(self.class_gaps))]
        if gapless and len(self.groups) > 1:
            caveats.append(f"class {quoted(gapless)} has no gap: it is in fewer than two groups")
        if (empty := (self.sizes == 0) & self.sizes.any(axis=1, keepdims=True)).any():
            caveats.append(f"there is no row of {self._cell_names(empty)}, so no gap covers that")
        if (small := self.too_small & (self.sizes > 0)).any():
            limit = f"{self.goal.min_rows} {'rows' if self.sample.unit_codes is None else 'units'}"
            caveats.append(f"too small to judge, with under {limit}: {self._cell_names(small)}")
        if "auc" in self.intervals and not self._has_probabilities:
            caveats.append("the scores are not all between 0 and 1, so they have no calibration")
        if "auc" in self.intervals and self.intervals["auc"].high < 0.5:
            caveats.append("the AUC is under 0.5: the scores may be for another --positive class")
        return caveats

    def _cell_names(self, cells: np.ndarray, limit: int = 4) -> str:
        indices = np.argwhere(cells)
        names = [
            f"class {quoted([self.classes[label]])} in group {quoted([self.groups[group]])}"
            for label, group in indices[:limit]
        ]
        rest = f" and {len(indices) - limit:,} more" if len(indices) > limit else ""
        return ", ".join(names) + rest


def _values_and_intervals(intervals: dict[str, Interval]) -> dict[str, Any]:
    return {name: score.value for name, score in intervals.items()} | {"intervals": intervals}


def _selection_ratios(
    selection: Rates, judged: np.ndarray, reference: int | None
) -> tuple[int, Bounds]:
    """Return the reference group, and each group's selection rate divided by the reference's.

    The default reference has the highest rate of the groups large enough to judge. Picking the
    highest biases the ratios down, so their upper limits get a Bonferroni correction.
    """
    pairs = 1
    if reference is None:
        keys = selection.rows, np.nan_to_num(selection.value).round(12), judged
        reference = int(np.lexsort(keys)[-1])
        pairs = int(judged.sum() * (judged.sum() - 1) // 2)
    pointwise, corrected = (
        quotient(bounds, bounds.take([reference]))
        for bounds in (selection.bounds(), selection.bounds(bonferroni(pairs)))
    )
    pointwise.low[reference] = corrected.high[reference] = pointwise.value[reference]
    return reference, Bounds(pointwise.value, pointwise.low, corrected.high)
