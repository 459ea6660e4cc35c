"""An audit's options, with classes and groups under the user's names."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import CRITERIA, RECALL, criterion_named
from fairpipe.evaluation.goal import MIN_ROWS, Goal
from fairpipe.tables.categories import codes_by_key
from fairpipe.tables.spellings import name_key
from fairpipe.tables.strings import quoted

_NEGATIVE_AND_POSITIVE = [
    ("0", "1"),
    ("-1", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("negative", "positive"),
]


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    criterion: str = RECALL.name
    positive: Any = None
    references: Sequence[Any] = ()  # group names; each group column uses the last that occurs in it
    threshold: float | None = None
    min_rows: int = MIN_ROWS
    max_gap: float | None = None
    min_recall: float | None = None
    each_group: bool = False

    def __post_init__(self) -> None:
        """Reject invalid values before any row is read."""
        criterion_named(self.criterion, 0)
        Goal(positive=0, min_rows=self.min_rows, max_gap=self.max_gap, min_recall=self.min_recall)
        threshold = self.threshold
        if threshold is not None and not (isinstance(threshold, Real) and np.isfinite(threshold)):
            raise FairpipeError(f"the threshold is {threshold!r}. Give a finite number.")

    def refuse_without_labels(self) -> None:
        advice = "needs labels. Name them with --label (in Python, y_true)"
        if self.min_recall is not None:
            raise FairpipeError(f"--min-recall {advice}.")
        if criterion_named(self.criterion, 0).needs_labels:
            free = " or ".join(name for name, known in CRITERIA.items() if not known.needs_labels)
            raise FairpipeError(f"the criterion {self.criterion} {advice}, or choose {free}.")

    def goal(self, classes: list[str]) -> Goal:
        needed_by = "--reference" if self.references else ""
        if criterion_named(self.criterion, 0).needs_positive:
            needed_by = self.criterion
        elif self.min_recall is not None:
            needed_by = "--min-recall"
        positive = positive_code(self.positive, classes, needed_by)
        return Goal(
            criterion=criterion_named(self.criterion, positive),
            positive=positive,
            min_rows=int(self.min_rows),
            max_gap=None if self.max_gap is None else float(self.max_gap),
            min_recall=None if self.min_recall is None else float(self.min_recall),
        )

    def references_among(self, groups: list[str]) -> list[str]:
        return [str(name) for name in self.references if code_of(name, groups) is not None]


def positive_code(positive: Any, classes: list[str], needed_by: str = "") -> int | None:
    """Return the code of the class `positive`. In a pair such as 0/1 or no/yes, it is inferred."""
    if positive is not None:
        if (code := code_of(positive, classes)) is None:
            raise FairpipeError(
                f"--positive is {quoted([str(positive)])}, but the classes are {quoted(classes)}. "
                "Name one of those."
            )
        return code
    keys = list(map(name_key, classes))
    for pair in _NEGATIVE_AND_POSITIVE:
        if set(keys) == set(pair):
            return keys.index(pair[1])
    if needed_by:
        raise FairpipeError(
            f"{needed_by} needs to know which class is positive. Name one of {quoted(classes)} "
            "with --positive (in Python, positive=)."
        )
    return None


def code_of(name: Any, names: list[str]) -> int | None:
    """Return the index of `name` in `names`, or None. Equivalent spellings match."""
    return codes_by_key(tuple(names)).get(name_key(str(name)))
