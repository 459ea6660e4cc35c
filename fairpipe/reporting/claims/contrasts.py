"""Contrasts, which make up a claim. Each is a mean effect whose interval must exceed a bound."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from statistics import fmean

from fairpipe.evaluation.estimate import LEVEL, Estimate, Interval, bonferroni, mean
from fairpipe.reporting.claims.ranges import stops_short_of_the_paper
from fairpipe.reporting.labels import GAP, METRIC_LABELS, and_list
from fairpipe.reporting.published import Effect, Replication
from fairpipe.reporting.results import TIED_GAP, Result

STATES = ("false", "open", "tie", "true")  # from the worst for a claim to the best

# Differences within these margins are ties. Scores that mix macro-F1 and a gap get the smaller one.
_NEGLIGIBLE = dict.fromkeys(("accuracy", "macro_f1", "area", "dto", "trade_off"), 0.01)
_NEGLIGIBLE |= dict.fromkeys((GAP, "fairness"), TIED_GAP)
_LOWER_IS_BETTER = {GAP, "dto"}


@dataclass(frozen=True)
class Contrast:
    name: str
    metric: str  # the metric that the effects are measured in
    effects: Mapping[str, Effect]  # by setting, or by value of ε
    bound: float = 0  # the claim's own tolerance, if it states one
    tied: str = ""  # the label of a tie, such as "vanilla and INLP"
    is_non_inferiority: bool = False  # the claim is only "no worse than", so a tie supports it
    lacking: str = ""  # if set, the reason why the runs can refute it but not confirm it
    among: int = 1  # the number of contrasts in the claim, for Bonferroni's correction

    @property
    def counted(self) -> Mapping[str, Effect]:
        """The effects to average: those where the plain model has a gap, or all if it has none."""
        with_gap = {
            setting: effect for setting, effect in self.effects.items() if not effect.has_no_gap
        }
        return with_gap or self.effects

    @cached_property
    def mean(self) -> Effect:
        effects = list(self.counted.values())
        if len(effects) == 1:
            return effects[0]
        return Effect(
            mean([[effect.ours for effect in effects]]),
            fmean(effect.published for effect in effects),
            tuple(result for effect in effects for result in effect.favoured),
            tuple(result for effect in effects for result in effect.opposed),
        )

    @property
    def negligible(self) -> float:
        """The margin for a tie; 0 if the contrast has its own tolerance."""
        return 0 if self.bound else _NEGLIGIBLE.get(self.metric, 0)

    @property
    def threshold(self) -> float:
        """The value that the lower end of the mean's interval must exceed."""
        return -self.negligible if self.is_non_inferiority else self.bound

    @cached_property
    def state(self) -> str:
        return "open" if self.undecided_reason else self._state_of(self.mean)

    @cached_property
    def undecided_reason(self) -> str:
        """Why the contrast is undecided whatever its 95% interval says; empty if nothing is wrong.

        A claim holds only if all its contrasts do, so each is tested at 95%. Any one can refute it,
        so a refutation has Bonferroni's correction for their number.
        """
        state = self._state_of(self.mean)
        if math.isnan(self.mean.ours.value):
            return "No class has test rows in two groups."
        if state != "false" and all(effect.has_no_gap for effect in self.effects.values()):
            return "The plain model has no gap to close."
        if state == "false" and not self.mean.interval(bonferroni(self.among)).high < self.bound:
            correction = f"correcting for the claim's {self.among} contrasts"
            return f"The opposite is not shown after {correction}."
        return self._fault_in_runs(self.mean, state) or (self.lacking if state == "true" else "")

    @cached_property
    def exceptions(self) -> list[str]:
        """The individual settings in which the effect is significantly against the claim."""
        return [
            setting
            for setting, effect in self.effects.items()
            if self._state_of(effect) == "false" and not self._fault_in_runs(effect, "false")
        ]

    def _state_of(self, effect: Effect) -> str:
        interval = effect.interval()
        if -self.negligible < interval.low and interval.high < self.negligible:
            return "tie"
        if interval.low > self.threshold:
            return "true"
        return "false" if interval.high < self.bound else "open"

    def _fault_in_runs(self, effect: Effect, state: str) -> str:
        """Why the runs cannot support `state`: a single run, a narrow grid or a failed winner."""
        if state == "open":
            return ""
        winners = {"true": effect.favoured, "false": effect.opposed, "tie": effect.results}[state]
        losers = {"true": effect.opposed, "false": effect.favoured, "tie": effect.results}[state]
        if any(result.is_single_run for result in effect.results):
            return "A single repeat cannot show how much training varies."
        if narrow := [result.label for result in losers if stops_short_of_the_paper(result)]:
            return f"The grid of {and_list(narrow)} was too narrow to decide this."
        failed = [result.label for result in winners if result.failures]
        if failed and self.metric in (GAP, "fairness", "rim"):
            return f"A run of {and_list(failed)} collapsed or diverged, which closes any gap."
        return ""


Contrasts = Iterable[Contrast]


def measured(result: Result, metric: str) -> Effect:
    """Our score as an effect, with no published value."""
    return Effect.of(result, result.estimate(metric))


def lead(metric: str, better: Effect, worse: Effect) -> Effect:
    """How much better `better` scores than `worse`. Positive means better for every metric."""
    difference = worse - better if metric in _LOWER_IS_BETTER else better - worse
    compares_gaps = metric not in ("accuracy", "macro_f1")
    has_no_gap = compares_gaps and any(result.setting.has_no_gap for result in difference.results)
    return replace(
        difference, favoured=better.results, opposed=worse.results, has_no_gap=has_no_gap
    )


def leads(
    ours: Replication,
    metric: str,
    methods: Sequence[str],
    rivals: Sequence[str],
    settings: Sequence[str] = (),
    *,
    by: float = 0,
    or_ties: bool = False,
) -> Iterator[Contrast]:
    """Yield contrasts that each of `methods` beats each of `rivals` (default: in all settings)."""
    settings = settings or ours.published.settings
    for method, rival in product(methods, rivals):
        if method != rival:
            effects = {
                at: lead(metric, ours.score(metric, method, at), ours.score(metric, rival, at))
                for at in settings
            }
            labels = [ours.result(name, settings[0]).label for name in (method, rival)]
            order = reversed(labels) if metric in _LOWER_IS_BETTER else labels
            name = f"{METRIC_LABELS[metric]}: {' minus '.join(order)}"
            yield Contrast(name, metric, effects, by, " and ".join(labels), or_ties)


@dataclass(frozen=True)
class LargestDifference(Effect):
    """The largest of some effects minus the largest of others."""

    pairs: Sequence[Sequence[Estimate]] = ()  # pairs[i][j] is firsts[i] - others[j]

    @classmethod
    def between(cls, firsts: Sequence[Effect], others: Sequence[Effect]) -> "LargestDifference":
        top, other_top = (max(side, key=lambda each: each.ours.value) for side in (firsts, others))
        published = max(each.published for each in firsts) - max(each.published for each in others)
        results = tuple(result for each in [*firsts, *others] for result in each.results)
        pairs = [[first.ours - other.ours for other in others] for first in firsts]
        return cls(top.ours - other_top.ours, published, results, results, pairs=pairs)

    def interval(self, level: float = LEVEL) -> Interval:
        """Each bound has Bonferroni's correction for the effects that could be the largest."""
        of_low, of_high = bonferroni(len(self.pairs), level), bonferroni(len(self.pairs[0]), level)
        low = max(min(pair.interval(of_low).low for pair in row) for row in self.pairs)
        high = max(min(pair.interval(of_high).high for pair in row) for row in self.pairs)
        return Interval(self.ours.value, low, high)
