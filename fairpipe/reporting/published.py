"""What the papers published, and our runs of the same experiments."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from fairpipe.evaluation.estimate import LEVEL, Estimate, Interval, apply_monotone
from fairpipe.evaluation.scores import hypervolume_estimate
from fairpipe.reporting.labels import GAP, setting_label
from fairpipe.reporting.results import Result, Setting
from fairpipe.reporting.selection import harmonic_mean
from fairpipe.schema import Params

_TINY = 0.001  # replaces smaller values, to avoid division by zero


class Published(Params):
    """A table, figure or passage of a paper."""

    key: str  # such as "wang2021.table1"
    title: str
    caption: str = ""
    settings: list[str]
    # Which of our runs replicate it:
    dataset: str | None = None  # None if the settings' names identify the dataset
    finetuned: bool = False
    rule: str = "main"
    # Only a table has these:
    columns: list[str] = []  # a short header for each setting
    decimals: int = 2
    baseline: str = ""
    methods: dict[str, dict[str, list[float]]] = {}  # method, metric, then a value for each setting
    extra_rows: dict[str, str] = {}  # our fine-tuning methods -> the published row to show beside
    extra_suffix: str = ""  # appended to those methods' labels
    notes: list[str] = []

    @property
    def file_name(self) -> str:
        return self.key.replace("2021.", "_")

    @property
    def metrics(self) -> list[str]:
        return list(next(iter(self.methods.values()), []))

    def value(self, metric: str, method: str, setting: str) -> float:
        """The published value, or NaN if the paper has none."""
        values = self.methods.get(method, {}).get(metric)
        return values[self.settings.index(setting)] if values else math.nan


PUBLISHED = {
    key: Published(key=key, **values)
    for key, values in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes()).items()
}


class NotRun(Exception):
    """Some runs that are needed are missing. The message names them."""


@dataclass(frozen=True)
class Effect:
    """A score or a difference of scores, as our estimate and as the paper's value."""

    ours: Estimate
    published: float  # NaN if the paper gives none
    # The results that a large value supports, and those that it counts against. If it favours no
    # result over another, both hold all the results.
    favoured: tuple[Result, ...]
    opposed: tuple[Result, ...]
    has_no_gap: bool = False  # it compares gaps where the plain model has none to close

    @classmethod
    def of(cls, result: Result, ours: Estimate, published: float = math.nan) -> "Effect":
        return cls(ours, published, (result,), (result,))

    @property
    def results(self) -> tuple[Result, ...]:
        return tuple(dict.fromkeys(self.favoured + self.opposed))

    def interval(self, level: float = LEVEL) -> Interval:
        return self.ours.interval(level)

    def __sub__(self, other: "Effect") -> "Effect":
        results = self.results + other.results
        return Effect(self.ours - other.ours, self.published - other.published, results, results)

    def __neg__(self) -> "Effect":
        return Effect(-self.ours, -self.published, self.opposed, self.favoured)


class Replication:
    """Our runs of one table, figure or passage. Asking for missing runs raises `NotRun`."""

    def __init__(self, published: Published, settings: Iterable[Setting]) -> None:
        self.published, self.all_settings = published, list(settings)
        self.settings = self.find_settings(published.finetuned)

    def find_settings(self, finetuned: bool) -> dict[str, Setting]:
        return {
            setting.name: setting
            for setting in self.all_settings
            if setting.name in self.published.settings
            and self.published.dataset in (None, setting.first.dataset)
            and setting.first.finetuned == finetuned
        }

    def result(self, method: str, setting: str = "", finetuned: bool | None = None) -> Result:
        """A method's result; by default in the first setting, and fine-tuned as in the paper."""
        setting = setting or self.published.settings[0]
        finetuned = self.published.finetuned if finetuned is None else finetuned
        if not (found := self.find_settings(finetuned).get(setting)):
            kind = "token-level runs" if finetuned else "runs"
            raise NotRun(f"There are no {kind} at {setting_label(setting)}.")
        if method not in found.chosen[self.published.rule]:
            raise NotRun(f"There are no runs of {method} at {found.label}.")
        return found.chosen[self.published.rule][method]

    def score(self, metric: str, method: str, setting: str = "") -> Effect:
        result = self.result(method, setting)
        published = self.published.value(metric, method, result.setting.name)
        if metric == "trade_off":
            f1, fairness = (self.score(part, method, setting) for part in ("macro_f1", "fairness"))
            ours = apply_monotone(harmonic_mean, (f1.ours, 1), (fairness.ours, 1))
            published = harmonic_mean(f1.published, fairness.published)
        elif metric == "rim":
            plain = self.result(self.published.baseline, setting)
            before = (plain.estimate("accuracy"), -1), (plain.estimate(GAP), 1)
            after = (result.estimate("accuracy"), 1), (result.estimate(GAP), -1)
            ours = apply_monotone(_relative_improvement, *before, *after)
        elif metric == "area":
            # Use the lowest-DTO runs, so that the grid-edge check looks at the best trade-off.
            result = result.setting.chosen["main"][method]
            if not result.frontier:
                raise NotRun(f"{result.label} has no frontier at {result.setting.label}.")
            ours = hypervolume_estimate([point.scored for point in result.frontier])
        else:
            ours = result.estimate(metric)
        return Effect.of(result, ours, published)


def _relative_improvement(*scores: np.ndarray) -> np.ndarray:
    accuracy_before, gap_before, accuracy, gap = (np.maximum(score, _TINY) for score in scores)
    return accuracy / accuracy_before - gap / gap_before
