"""Each group's scores: its accuracy, its rates of the positive class, and how its scores rank."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairpipe.auditing.question import Question
from fairpipe.auditing.values import json_scores
from fairpipe.evaluation import performance
from fairpipe.evaluation.estimates import Interval
from fairpipe.evaluation.gaps import Predictions
from fairpipe.evaluation.old_sample import Sample
from fairpipe.evaluation.rates import rate_ratios

FOUR_FIFTHS = 0.8
POSITIVE_RATES = ("selection_rate", "recall", "false_positive_rate", "precision")


@dataclass(frozen=True)
class GroupScores:
    name: str
    rows: int
    intervals: dict[str, Interval]
    judged: bool  # it has enough units, and so has the reference

    @property
    def four_fifths(self) -> str | None:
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


def group_scores(
    model: Predictions, names: list[str], question: Question, scores: np.ndarray | None
) -> tuple[list[GroupScores], int | None]:
    """And the reference group, if there is a positive class to select."""
    rows = model.counts.sum(axis=(0, 2))
    accuracies = performance.group_accuracies(model)
    found = [{"accuracy": accuracies[group]} for group in range(len(names))]
    judged, reference = np.ones(len(names), bool), None
    if question.positive is not None:
        cells = model.rates([(rate, question.positive) for rate in POSITIVE_RATES])
        judged = cells.units[0] >= question.min_rows
        reference, comparisons = question.reference, 1
        if reference is None:  # the highest of many is partly luck
            reference = int(np.lexsort((rows, np.nan_to_num(cells.value[0]).round(12), judged))[-1])
            comparisons = max(int(judged.sum()) * (int(judged.sum()) - 1) // 2, 1)
        judged &= judged[reference]
        events, sizes = cells.fraction(cells.effective_rows)
        ratios = rate_ratios(events[0], sizes[0], reference, comparisons)
        for group, own in enumerate(found):
            own |= {rate: cells.bounds[term, group] for term, rate in enumerate(POSITIVE_RATES)}
            own["selection_ratio"] = ratios[group]
        if scores is not None:
            bounded = performance.are_probabilities(scores)
            for own, some in zip(found, model.sample.rows_by_group(), strict=True):
                own |= score_quality(
                    model.sample.select(some), question.positive, scores[some], bounded
                )
    groups = zip(names, rows.tolist(), found, judged.tolist(), strict=True)
    return [GroupScores(*group) for group in groups], reference


def score_quality(
    sample: Sample, positive: int, scores: np.ndarray, are_probabilities: bool
) -> dict[str, Interval]:
    pooled, calibration = sample.pooled(), Interval(np.nan, np.nan, np.nan)
    if are_probabilities and len(scores):
        calibration = performance.calibration_error(pooled, positive, scores)
    area = performance.as_rates(performance.auc(pooled, positive, scores))[0]
    return {"auc": area, "calibration_error": calibration}
