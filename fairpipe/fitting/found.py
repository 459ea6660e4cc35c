"""What training and choosing end in, whichever method it was."""

from dataclasses import dataclass
from typing import Any

from fairpipe.fitting.head import Head
from fairpipe.methods.auto.model import CrossFitted
from fairpipe.search.selection import Candidate, Decision, Point

PLAIN = "vanilla"

Decider = CrossFitted | Head  # `decide(inputs)` gives scores and probabilities


@dataclass(frozen=True)
class Found:
    names: list[str]  # of the candidates. The plain model is the first.
    candidates: list[Candidate]
    decision: Decision
    method: str  # the chosen one's
    config: dict[str, Any]
    decider: Decider
    plain: Decider
    plain_has_gap: bool
    infers_group: bool
    frontier: tuple[Point, ...] = ()  # only the default method has one
    on_bins: tuple[str, Head] | None = None  # with --continuous: the best on bins, and its name
