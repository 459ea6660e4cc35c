"""What a model is judged by, and the bounds that it must meet."""

from dataclasses import dataclass

from fairpipe.evaluation.criteria import RECALL, Criterion

MIN_ROWS = 30  # with fewer, a rate's interval can be wider than ±0.18


@dataclass(frozen=True, kw_only=True)
class Goal:
    criterion: Criterion = RECALL
    positive: int | None = None  # a class code
    min_rows: int = MIN_ROWS  # a cell with fewer independent rows is not judged
    max_gap: float | None = None
    min_recall: float | None = None  # of the positive class, in every group
