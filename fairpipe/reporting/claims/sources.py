"""The scores that claims are about, from the records or from a paper's printed table."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from fairpipe.evaluation.estimate import Estimate, monotone
from fairpipe.reporting.claims.contrasts import Contrast, Term
from fairpipe.reporting.labels import METRIC_LABELS, setting_label
from fairpipe.reporting.published import PublishedTable
from fairpipe.reporting.results import GAP, Benchmark, Result, Setting
from fairpipe.reporting.selection import harmonic_mean

_LOWER_IS_BETTER = {GAP, "dto"}
_TINY = 0.001  # stands for a zero that is divided by


class NotRun(Exception):
    """The runs that a claim needs are missing. The message names them."""


class Score(NamedTuple):
    estimate: Estimate
    results: tuple[Result, ...] = ()  # what it was measured on

    @classmethod
    def of(cls, result: Result, metric: str) -> "Score":
        return cls(result.estimate(metric), (result,))

    def __sub__(self, other: "Score") -> "Score":
        return Score(self.estimate - other.estimate, self.results + other.results)


def lead(place: str, metric: str, better: Score, worse: Score) -> Term:
    """By how much one model's score is better than another's."""
    effect = worse - better if metric in _LOWER_IS_BETTER else better - worse
    compares_gaps = metric not in ("accuracy", "macro_f1")
    has_no_gap = compares_gaps and any(result.setting.has_no_gap for result in effect.results)
    return Term(place, effect.estimate, better.results, worse.results, has_no_gap)


def change(place: str, effect: Score) -> Term:
    """An effect that is nobody's merit, so that either outcome may be unfair to any method."""
    return Term(place, effect.estimate, effect.results, effect.results)


class ScoreSource(ABC):
    @abstractmethod
    def measured(self, metric: str, method: str, setting: str) -> Score: ...

    @abstractmethod
    def label(self, method: str) -> str: ...

    def with_directions(self, metric: str, method: str, setting: str, count: int) -> Score:
        """INLP's score at the number of directions that the paper removed."""
        return self.score(metric, method, setting)

    def score(self, metric: str, method: str, setting: str) -> Score:
        if metric != "trade_off":
            return self.measured(metric, method, setting)
        f1, fairness = (self.measured(part, method, setting) for part in ("macro_f1", "fairness"))
        return Score(monotone(harmonic_mean, (f1.estimate, 1), (fairness.estimate, 1)), f1.results)

    def leads(
        self,
        metric: str,
        methods: Sequence[str],
        rivals: Sequence[str],
        settings: Sequence[str],
        *,
        by: float = 0,
        tie_supports: bool = False,
    ) -> Iterator[Contrast]:
        """Each of `methods` is better than each other one of `rivals`."""
        for method, rival in product(methods, rivals):
            if method == rival:
                continue
            terms = [
                lead(at, metric, self.score(metric, method, at), self.score(metric, rival, at))
                for at in settings
            ]
            labels = [self.label(method), self.label(rival)]
            order = reversed(labels) if metric in _LOWER_IS_BETTER else labels
            name = f"{METRIC_LABELS[metric]}: {' minus '.join(order)}"
            yield Contrast(name, metric, terms, by, " and ".join(labels), tie_supports)


@dataclass(frozen=True)
class PrintedScores(ScoreSource):
    """A paper's own numbers, taken as exact."""

    table: PublishedTable

    def measured(self, metric: str, method: str, setting: str) -> Score:
        value = self.table.value(metric, method, setting)
        assert not math.isnan(value), f"{self.table.title} has no {metric} of {method}"
        return Score(Estimate.exact(value))

    def label(self, method: str) -> str:
        return method


@dataclass(frozen=True)
class RecordedScores(ScoreSource):
    benchmark: Benchmark
    dataset: str | None
    finetuned: bool
    rule: str

    def setting(self, name: str) -> Setting:
        if found := self.benchmark.find(name, self.dataset, self.finetuned):
            return found
        kind = "token-level runs" if self.finetuned else "runs"
        raise NotRun(f"There are no {kind} at {setting_label(name)}.")

    def result(self, method: str, setting: str) -> Result:
        if found := self.setting(setting).result(method, self.rule):
            return found
        raise NotRun(f"There are no runs of {method} at {setting_label(setting)}.")

    def label(self, method: str) -> str:
        settings = (each for each in self.benchmark.settings if method in each.grids)
        return next(setting.grids[method].label.iat[0] for setting in settings)

    def measured(self, metric: str, method: str, setting: str) -> Score:
        result = self.result(method, setting)
        if metric == "rim":
            plain = self.result("finetuned", setting)
            before = (plain.estimate("accuracy"), -1), (plain.estimate(GAP), 1)
            after = (result.estimate("accuracy"), 1), (result.estimate(GAP), -1)
            return Score(monotone(_relative_improvement, *before, *after), (result,))
        if metric == "area":
            if not result.setting.frontier(method):
                raise NotRun(f"{result.label} has no frontier at {setting_label(setting)}.")
            # Whether the grid was wide enough shows at its best balance, not at either end.
            return Score(result.setting.area(method), tuple(result.setting.results([method])))
        return Score.of(result, metric)

    def with_directions(self, metric: str, method: str, setting: str, count: int) -> Score:
        if result := self.setting(setting).sweep(method, "directions").get(count):
            return Score.of(result, metric)
        raise NotRun(f"INLP did not remove {count} directions at {setting_label(setting)}.")


@dataclass(frozen=True)
class Exhibit:
    """A table, figure or passage of a paper, and which of our runs answer to it."""

    title: str
    dataset: str | None
    finetuned: bool
    rule: str
    table: PublishedTable | None = None

    @classmethod
    def of(cls, table: PublishedTable) -> "Exhibit":
        return cls(table.title, table.dataset, table.finetuned, table.rule, table)

    def scores(self, benchmark: Benchmark) -> RecordedScores:
        return RecordedScores(benchmark, self.dataset, self.finetuned, self.rule)


@dataclass(frozen=True, eq=False)
class Claim:
    id: str
    exhibit: Exhibit
    text: str
    # Takes any `ScoreSource` if the exhibit is a table, and otherwise `RecordedScores`.
    contrasts: Callable[..., Iterable[Contrast]]
    caveat: str = ""  # how our own protocol bears on it


@dataclass(frozen=True)
class Paper:
    title: str
    claims: Sequence[Claim]
    conclusions: dict[str, Sequence[str]]  # in plain words, with the ids of the claims behind each
    terms: str  # what a reader must know to follow them


def _relative_improvement(*scores: np.ndarray) -> np.ndarray:
    accuracy_before, gap_before, accuracy, gap = (np.maximum(score, _TINY) for score in scores)
    return accuracy / accuracy_before - gap / gap_before
