"""A claim is a list of contrasts. Each is a mean over settings that must lie above a bound."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from fairpipe.evaluation.estimate import Estimate, Interval, mean
from fairpipe.reporting.claims.ranges import stops_short_of_the_paper
from fairpipe.reporting.labels import listed, places_label
from fairpipe.reporting.results import GAP, NEGLIGIBLE_GAP, Result

State = Literal["true", "false", "tie", "open"]

# The largest difference that does not matter. A mix of macro-F1 and a gap gets the stricter.
NEGLIGIBLE = dict.fromkeys(("accuracy", "macro_f1", "area", "dto", "trade_off"), 0.01)
NEGLIGIBLE |= dict.fromkeys((GAP, "fairness"), NEGLIGIBLE_GAP)

_ERROR = 0.05
_FLATTERED_BY_FAILURE = {GAP, "fairness", "rim"}  # predicting one class closes any gap


@dataclass(frozen=True)
class LargestDifference:
    """The largest of some estimates minus the largest of others."""

    first: Sequence[Estimate]
    second: Sequence[Estimate]

    @property
    def value(self) -> float:
        return max(each.value for each in self.first) - max(each.value for each in self.second)

    def interval(self, level: float = 1 - _ERROR) -> Interval:
        """Each bound has Bonferroni's correction for the estimates that could be the largest."""
        low_level, high_level = (1 - (1 - level) / len(side) for side in (self.first, self.second))
        pairs = [[first - second for second in self.second] for first in self.first]
        low = max(min(pair.interval(low_level).low for pair in row) for row in pairs)
        high = max(min(pair.interval(high_level).high for pair in row) for row in pairs)
        return Interval(self.value, low, high)


@dataclass(frozen=True)
class Term:
    """A contrast in one setting, or at one value of ε."""

    place: str
    effect: Estimate | LargestDifference
    favoured: Sequence[Result]  # whose merit a large effect would show
    opposed: Sequence[Result]  # and whose a small one would
    has_no_gap: bool = False  # it compares gaps where the plain model has none to close


@dataclass(frozen=True)
class Contrast:
    name: str
    metric: str  # whose scale it is on
    terms: Sequence[Term]
    bound: float = 0  # the claim's own tolerance, if it states one
    tied: str = ""  # the two things to name if there is a tie
    tie_supports: bool = False  # the claim says only that none is better
    lacking: str = ""  # why the runs could refute it, but not show it

    @property
    def counted_terms(self) -> Sequence[Term]:
        """Those with a gap to close. If there are none, all of them, which then decide nothing."""
        return [term for term in self.terms if not term.has_no_gap] or self.terms

    @property
    def places(self) -> str:
        return places_label(term.place for term in self.counted_terms)

    @cached_property
    def effect(self) -> Estimate | LargestDifference:
        effects = [term.effect for term in self.counted_terms]
        if len(effects) == 1:
            return effects[0]
        return mean([[effect for effect in effects if isinstance(effect, Estimate)]])

    @property
    def negligible(self) -> float:
        """A contrast that has its own tolerance gets no other."""
        return 0 if self.bound else NEGLIGIBLE.get(self.metric, 0)

    @property
    def threshold(self) -> float:
        """What the effect must be shown to exceed."""
        return -self.negligible if self.tie_supports else self.bound


@dataclass(frozen=True)
class Outcome:
    contrast: Contrast
    interval: Interval  # at 95%
    state: State
    obstacle: str = ""  # why it is open, if its interval alone does not say
    exceptions: Sequence[str] = ()  # the places where the opposite is shown


def judge(contrast: Contrast, among: int) -> Outcome:
    """`among` is the number of the claim's contrasts.

    All of them must hold to uphold the claim, so each is tested at 95%. Any one refutes it, so a
    refutation has Bonferroni's correction for their number.
    """
    interval = contrast.effect.interval()
    state = _state(contrast, interval)
    exceptions = [
        term.place
        for term in contrast.terms
        if _state(contrast, term.effect.interval()) == "false"
        and not _obstacle_in([term], contrast.metric, "false")
    ]
    obstacle = _obstacle_in(contrast.counted_terms, contrast.metric, state)
    if math.isnan(interval.value):
        obstacle = "No class has test rows in two groups."
    elif all(term.has_no_gap for term in contrast.terms) and state != "false":
        obstacle = "The plain model has no gap to close."
    elif state == "true":
        obstacle = obstacle or contrast.lacking
    elif (
        state == "false" and not contrast.effect.interval(1 - _ERROR / among).high < contrast.bound
    ):
        obstacle = f"The opposite is not shown after correcting for the claim's {among} contrasts."
    return Outcome(contrast, interval, "open" if obstacle else state, obstacle, exceptions)


def _state(contrast: Contrast, interval: Interval) -> State:
    negligible = contrast.negligible
    if -negligible < interval.low and interval.high < negligible:
        return "tie"
    if interval.low > contrast.threshold:
        return "true"
    return "false" if interval.high < contrast.bound else "open"


def _obstacle_in(terms: Iterable[Term], metric: str, state: State) -> str:
    """Nothing is decided on one run, against too narrow a grid, or for a run that failed."""
    if state == "open":
        return ""
    winners: list[Result] = []
    losers: list[Result] = []
    for term in terms:
        both = [*term.favoured, *term.opposed]
        winners += {"true": term.favoured, "false": term.opposed}.get(state, both)
        losers += {"true": term.opposed, "false": term.favoured}.get(state, both)
    if any(len(result.runs) == 1 for result in winners + losers):
        return "A single repeat cannot show how much training varies."
    if narrow := [result.label for result in losers if stops_short_of_the_paper(result)]:
        return f"The grid of {listed(narrow)} was too narrow to decide this."
    failed = [result.label for result in winners if result.failures]
    if failed and metric in _FLATTERED_BY_FAILURE:
        return f"A run of {listed(failed)} collapsed or diverged, which closes any gap."
    return ""
