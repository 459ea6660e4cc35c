"""What a model is judged by, and the bounds that it must meet."""

from dataclasses import dataclass
from numbers import Integral, Real

from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import RECALL, Criterion

MIN_ROWS = 30  # with fewer, a rate's interval can be wider than ±0.18


@dataclass(frozen=True, kw_only=True)
class Goal:
    criterion: Criterion = RECALL
    positive: int | None = None  # a class code
    min_rows: int = MIN_ROWS  # a cell with fewer rows (or units, if any) is not judged
    max_gap: float | None = None
    min_recall: float | None = None  # of the positive class, in every group

    def __post_init__(self) -> None:
        gap, recall = self.max_gap, self.min_recall
        if not (isinstance(self.min_rows, Integral) and self.min_rows >= 0):
            raise FairpipeError(f"min_rows is {self.min_rows!r}. Give a whole number, such as 30.")
        if gap is not None and not (isinstance(gap, Real) and 0 < gap <= 1):
            raise FairpipeError(f"max_gap is {gap!r}. Give a number above 0 and at most 1.")
        if recall is not None and not (isinstance(recall, Real) and 0 < recall < 1):
            raise FairpipeError(
                f"min_recall is {recall!r}. Give a number above 0 and under 1, such as 0.8: no "
                "sample of rows can show a recall of 1."
            )
        if recall is not None and self.positive is None:
            raise FairpipeError("min_recall is the recall of one class. Name it with --positive.")
