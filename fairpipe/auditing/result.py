"""The result of an audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from markdown_it import MarkdownIt

from fairpipe.auditing import wording
from fairpipe.auditing.jsonable import json_gap, json_interval, json_number, json_scores
from fairpipe.evaluation import metrics, ranking
from fairpipe.evaluation.bounds import Bounds, Rates, quotient
from fairpipe.evaluation.criteria import DEMOGRAPHIC_PARITY, RATES
from fairpipe.evaluation.estimate import Interval, bonferroni
from fairpipe.evaluation.gap import SamplingFloor
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.sample import Sample
from fairpipe.evaluation.scores import NAMES, Scored
from fairpipe.evaluation.verdict import Result, judge
from fairpipe.tables.headers import listed

if TYPE_CHECKING:
    import pandas as pd

FOUR_FIFTHS = 0.8
POSITIVE_RATES = ("selection_rate", "recall", "false_positive_rate", "precision")


@dataclass(frozen=True)
class GroupScores:
    name: str
    rows: int
    intervals: dict[str, Interval]
    judged: bool  # it has enough units, and so has the reference

    @property
    def four_fifths(self) -> Result | None:
        """Whether the whole interval of the selection ratio lies on one side of 0.8."""
        ratio = self.intervals.get("selection_ratio")
        if ratio is None or np.isnan(ratio.value):
            return None
        if self.judged and ratio.low >= FOUR_FIFTHS:
            return "met"
        return "not met" if self.judged and ratio.high < FOUR_FIFTHS else "too few rows to tell"

    def to_dict(self) -> dict[str, Any]:
        rule = {"four_fifths": self.four_fifths} if "selection_ratio" in self.intervals else {}
        return {"rows": self.rows, **rule, **json_scores(self.intervals)}


class Audit:
    """Scores as attributes (NaN where undefined), their `intervals`, and `to_dict()` for the rest.

    `gap` is the criterion's gap over the cells that can be judged; the other gaps take in every
    cell. `counts` holds rows [class, group, predicted class]. Rows with no group enter no gap.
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
        threshold: float | None = None,  # that turned them into the predictions
        reference: int | None = None,  # by default, the most selected group
        class_count: int | None = None,  # if the classes after these are only ever predicted
        unscored: Sequence[str] = (),  # groups and classes whose rows were all skipped
        labelled: bool = True,  # or else the sample's labels are placeholders
    ) -> None:
        self.sample, self.predictions, self.scores = sample, predictions, scores
        self.classes, self.groups, self.goal, self.threshold = classes, groups, goal, threshold
        self.labelled, self.reference_was_named = labelled, reference is not None
        (self.scored,) = Scored.from_rows(sample, predictions)
        shape = len(classes), len(groups) + 1
        counts = metrics.count_table(sample.labels, sample.groups + 1, predictions, shape)
        self.counts, self.sizes = counts[:, 1:], counts[:, 1:].sum(axis=-1)
        self.rows, self.rows_without_group = int(counts.sum()), int(counts[:, 0].sum())

        self.judged = self.scored.gap(goal.criterion, goal.min_rows, class_count)
        self.rates = {rate: self._bounds(rate) for rate in RATES}  # [class, group]
        units = self.scored.rates("recall" if labelled else "selection_rate").units
        self.too_small = units < goal.min_rows
        self.class_gaps = metrics.class_gaps(self.rates["recall"].value)
        self.sampling_floor = self.scored.gap().floor if labelled else SamplingFloor(np.nan, np.nan)
        self.intervals = {
            name: self.scored.interval(name)
            if labelled or name == DEMOGRAPHIC_PARITY.score_name
            else ranking.UNDEFINED
            for name in NAMES
            if name != "dto"
        } | self._score_quality(slice(None))
        vars(self).update({name: interval.value for name, interval in self.intervals.items()})
        self.reference, self.group_scores = self._by_group(reference)

        verdict = judge(self.scored, goal, class_count, complete=not unscored)
        self.verdict = verdict.result
        self.verdicts = dict(  # such as "--max-gap 0.1: met", each with its evidence
            wording.verdict_words(finding, goal, self.judged, (classes, groups), [*unscored])
            for finding in verdict.findings
        )
        self.notes = [*notes, *self._caveats(counts.sum(axis=(1, 2)) > 0)]
        self.models: dict[str, Audit] = {}
        self.differences: dict[str, Any] = {}  # each a `Changes` from the first model
        self.each_group: dict[str, Audit] = {}

    @property
    def gap(self) -> SimpleNamespace:
        """As `gap` in `to_dict()`: criterion, value, low, high, beyond_chance, left_out, worst."""
        found = json_gap(self.judged, self.classes, self.groups)
        return SimpleNamespace(**found | vars(self.judged.interval))

    @property
    def verdict_sentence(self) -> str:
        return " ".join(f"{verdict} ({evidence})." for verdict, evidence in self.verdicts.items())

    @property
    def abandoned(self) -> list[str]:
        """The classes of which no row was recognised."""
        missed = self.sizes.any(axis=1) & ~metrics.cell_hits(self.counts).any(axis=1)
        return [self.classes[label] for label in np.flatnonzero(missed)]

    @property
    def by_group(self) -> "pd.DataFrame":
        """A row for each group: its rows, and each score beside its `_low` and `_high` bounds."""
        import pandas as pd

        rows = [
            {"rows": group.rows}
            | {
                name + suffix: end
                for name, interval in group.intervals.items()
                for suffix, end in zip(("", "_low", "_high"), vars(interval).values(), strict=True)
            }
            | ({} if self.reference is None else {"four_fifths": group.four_fifths})
            for group in self.group_scores
        ]
        return pd.DataFrame(rows, pd.Index(self.groups, name="group"))

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values: what `fairpipe audit --json` prints."""
        goal = self.goal
        cells = [
            {
                "class": self.classes[label],
                "group": self.groups[group],
                "rows": int(rows) if self.labelled else None,
                "too_small": bool(self.too_small[label, group]),
                **{rate: json_interval(self.rates[rate][label, group]) for rate in RATES},
            }
            for (label, group), rows in np.ndenumerate(self.sizes)
        ]
        found = {
            "rows": self.rows,
            "rows_without_group": self.rows_without_group,
            "gap": json_gap(self.judged, self.classes, self.groups),
            **json_scores(self.intervals),
            "sampling_floor": {k: json_number(v) for k, v in vars(self.sampling_floor).items()},
            "classes": self.classes,
            "groups": self.groups,
            "positive": None if goal.positive is None else self.classes[goal.positive],
            "reference": None if self.reference is None else self.groups[self.reference],
            "class_gaps": dict(zip(self.classes, map(json_number, self.class_gaps), strict=True)),
            "cells": cells,
            "by_group": {group.name: group.to_dict() for group in self.group_scores},
        }
        on_request = {
            "threshold": self.threshold,
            "max_gap": goal.max_gap,
            "min_recall": goal.min_recall,
            "verdict": self.verdict,
        }
        found |= {key: value for key, value in on_request.items() if value is not None}
        for key in ("models", "differences", "each_group"):
            if parts := getattr(self, key):
                found[key] = {name: part.to_dict() for name, part in parts.items()}
        return found | {"notes": self.notes}

    def __repr__(self) -> str:
        scores = ", ".join(f"{name}={getattr(self, name):.3f}" for name in self.intervals)
        return f"Audit(rows={self.rows}, {scores})"

    def _repr_html_(self) -> str:
        """For notebooks, whose MathJax is told to leave the dollar signs in names alone."""
        markdown = wording.render("report", audit=self, title="", brief=True, notes=self.notes)
        html = MarkdownIt().enable("table").render(markdown)
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'

    def _bounds(self, rate: str) -> Bounds:
        rates = self.scored.rates(rate)
        return rates.only(np.asarray(self.labelled or rate == "selection_rate")).bounds()

    def _score_quality(self, rows: np.ndarray | slice) -> dict[str, Interval]:
        if self.scores is None or self.goal.positive is None:
            return {}
        found = dict.fromkeys(("auc", "calibration_error"), ranking.UNDEFINED)
        scored = self.sample.select(rows), self.goal.positive, self.scores[rows]
        if self.labelled:
            found["auc"] = ranking.auc(*scored)
        if self.labelled and self._has_probabilities:
            found["calibration_error"] = ranking.calibration_error(*scored)
        return found

    @cached_property
    def _has_probabilities(self) -> bool:
        return self.scores is not None and ranking.are_probabilities(self.scores)

    def _by_group(self, reference: int | None) -> tuple[int | None, list[GroupScores]]:
        """The reference, if there is a positive class to select; and each group's scores."""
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
            for own, members in zip(intervals, self.sample.rows_by_group(), strict=True):
                own |= self._score_quality(members)
        groups = zip(self.groups, rows.tolist(), intervals, judged.tolist(), strict=True)
        return reference, [GroupScores(*group) for group in groups]

    def _caveats(self, occurs: np.ndarray) -> list[str]:
        """`occurs` says of each class whether it is any row's label."""
        caveats = []
        if self.rows_without_group:
            caveats.append(
                f"{self.rows_without_group:,} of the {self.rows:,} scored rows have no group: they "
                + "count in accuracy and macro-F1, and " * self.labelled
                + "are left out of gaps"
            )
        if len(self.groups) == 1:
            caveats.append(f"there is only one group, {listed(self.groups)}, and so no gap")
        if not self.labelled:
            return caveats
        if occurs.sum() == 1:
            caveats.append(f"every label is {self.classes[occurs.argmax()]!r}")
        grouped, empty = self.sizes.any(axis=1), self.sizes == 0
        gapless = grouped & np.isnan(self.class_gaps) & (len(self.groups) > 1)
        counted = "rows" if self.sample.unit_codes is None else "units"
        small = f"cells too small to judge (under {self.goal.min_rows} {counted})"
        for caveat, places in {
            "classes in which no row has a group have no gap": occurs & ~grouped,
            "classes with rows in only one group have no gap": gapless,
            "cells with no rows have no recall, and are left out of gaps": empty & grouped[:, None],
            small: self.too_small & ~empty,
        }.items():
            names = [
                " × ".join([self.classes[label], *(self.groups[group] for group in groups)])
                for label, *groups in np.argwhere(places)
            ]
            caveats += [f"{caveat}: {listed(names)}"] if names else []
        if "auc" in self.intervals and not self._has_probabilities:
            caveats.append("the scores are not all between 0 and 1, so they have no calibration")
        if "auc" in self.intervals and self.intervals["auc"].high < 0.5:
            caveats.append("the AUC is under 0.5: the scores may be for another --positive class")
        return caveats


def _selection_ratios(
    selection: Rates, judged: np.ndarray, reference: int | None
) -> tuple[int, Bounds]:
    """Each group's rate over the reference's, which by default is the highest that can be judged.

    The highest of many is partly luck, which lowers the ratios: the upper bounds allow for that.
    """
    pairs = 1
    if reference is None:
        keys = selection.rows, np.nan_to_num(selection.value).round(12), judged
        reference, pairs = int(np.lexsort(keys)[-1]), int(judged.sum() * (judged.sum() - 1) // 2)
    each, together = (
        quotient(bounds, bounds.take([reference]))
        for bounds in (selection.bounds(), selection.bounds(bonferroni(pairs)))
    )
    each.low[reference] = together.high[reference] = each.value[reference]
    return reference, Bounds(each.value, each.low, together.high)
