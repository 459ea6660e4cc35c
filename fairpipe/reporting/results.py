"""Records grouped by setting, and into results: the runs whose mean is one reported score."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairpipe.evaluation.estimate import Estimate, Interval
from fairpipe.evaluation.scores import Scored, accuracy_estimate, levels_down
from fairpipe.reporting import selection
from fairpipe.reporting.labels import (
    GAP,
    ORIGIN_LABELS,
    SETTING_LABELS,
    VARIANT_LABELS,
    setting_label,
)
from fairpipe.reporting.selection import RULES, SETTING, SPLIT

TIED_GAP = 0.03
PLAIN_MODELS = ("vanilla", "finetuned")

_NEARLY_FAIR_GAP = 0.1  # smaller than any gap that the papers set out to close
_FAMILY_ORDER = {"paper": 1, "baseline": 2, "ours": 3, "other": 4}


@dataclass(eq=False)
class Result:
    """One run of a method from each repeat and fold. Its scores are computed lazily and cached."""

    setting: "Setting"
    runs: pd.DataFrame  # sorted by repeat
    rule: str | None = None  # the selection rule that chose the runs, if any

    def __post_init__(self) -> None:
        self.first = self.runs.iloc[0]  # for the columns that all of the runs share
        self.method: str = self.first.method
        self.label: str = self.first.label
        self.grid = self.setting.grids[self.method]
        self.configs_searched = round(len(self.grid) / len(self.runs))
        self.repeats = self.runs["repeat"].nunique()
        self.failures: list[str] = sorted(set(self.runs.status) - {"ok"})

    @property
    def is_single_run(self) -> bool:
        """Whether there is only one run, so that the intervals omit the variance of training."""
        return len(self.runs) == 1

    @cached_property
    def scored(self) -> Scored:
        """The test scores. If the setting skews its test rows, the pool is reweighted to match."""
        drawn = self.first.drawn
        return self._score(None if drawn is None else drawn.sum(axis=-1))

    @cached_property
    def scored_on_pool(self) -> Scored:
        """The scores on the whole test pool, without reweighting."""
        return self._score(None)

    def counts(self, column: str) -> np.ndarray:
        """Each repeat's counts, as the sum over its folds."""
        starts = np.unique(self.runs["repeat"], return_index=True)[1]
        return np.add.reduceat(np.stack(self.runs[column].tolist()), starts, dtype=float)

    def value(self, metric: str) -> float:
        return 1 - self.value(GAP) if metric == "fairness" else self.scored.value(metric)

    def estimate(self, metric: str) -> Estimate:
        return -self.estimate(GAP) + 1 if metric == "fairness" else self.scored.estimate(metric)

    def interval(self, metric: str) -> Interval:
        if metric != "fairness":
            return self.scored.interval(metric)
        gap = self.interval(GAP)
        return Interval(1 - gap.value, 1 - gap.high, 1 - gap.low)

    def probe_score(self, probe: str) -> Estimate | None:
        """A probe's accuracy on the group, or R² on a continuous attribute; None if not probed."""
        if hits := [run["probe_hits"] for run in self.runs.details if "probe_hits" in run]:
            by_block = np.array([run[probe] for run in hits])
            return accuracy_estimate(by_block, np.array(hits[0]["rows"]), self.first.test_rows_key)
        r2 = [run["recovered"][probe] for run in self.runs.details if "recovered" in run]
        return Estimate.from_repeats(r2) if r2 else None

    @cached_property
    def frontier(self) -> list["Result"]:
        return [Result(self.setting, runs) for runs in selection.frontier_points(self.grid)]

    def sweep(self, key: str) -> dict[float, "Result"]:
        """The method's result at each value of one hyperparameter, in increasing order."""
        values = np.array([config.get(key, np.nan) for config in self.grid.config])
        return {
            value: Result(self.setting, self.grid[values == value].drop_duplicates(SPLIT))
            for value in np.unique(values[~np.isnan(values)]).tolist()
        }

    @cached_property
    def grid_edges(self) -> dict[str, float]:
        if self.rule is None or self.first.cross_validates:
            return {}
        return selection.grid_edges(self.grid, self.runs)

    @cached_property
    def flags(self) -> list[str]:
        plain = self.setting.plain
        raised = {
            "rule_not_met": self.rule is not None and not self.runs[f"{self.rule}_met"].all(),
            **dict.fromkeys(self.failures, True),
            "levels_down": plain is not None and levels_down(self.scored, plain.scored),
            "infers_group": self.first.infers_group,
            "empty_cells": not self.counts("test")[0].sum(axis=(0, -1)).all(),
            "grid_edge": bool(self.grid_edges),
        }
        return [flag for flag, is_raised in raised.items() if is_raised]

    def _score(self, cell_shares: np.ndarray | None) -> Scored:
        blocks = self.counts("test")
        # With one cross-validated repeat, the folds are the blocks, to include training variance.
        if self.repeats == 1 < len(self.runs):
            blocks = np.stack(self.runs.test.tolist()).sum(axis=1, dtype=float)[None]
        return Scored.from_blocks(blocks, self.first.test_rows_key, cell_shares)


class Setting:
    """All the runs on one setting's rows: either the frozen-encoder or the fine-tuned ones."""

    def __init__(self, runs: pd.DataFrame) -> None:
        self.first = runs.iloc[0]  # for the columns that all of the runs share
        self.name: str = self.first.setting
        self.label = setting_label(self.name)
        self.repeats = runs["repeat"].nunique()
        self.grids = {str(method): grid for method, grid in runs.groupby("method", sort=False)}
        self.chosen: dict[str, dict[str, Result]] = {rule: {} for rule in RULES}  # [rule][method]
        for rule in RULES:
            for method, chosen in runs[runs[rule]].groupby("method", sort=False):
                self.chosen[rule][str(method)] = Result(self, chosen, rule)
        self.plain = next(iter(self.results(PLAIN_MODELS)), None)  # no fairness correction

    def results(self, methods: Iterable[str] | None = None, rule: str = "main") -> list[Result]:
        """The results that `rule` chose for `methods` (by default, all), skipping any not run."""
        chosen = self.chosen[rule]
        return [chosen[name] for name in (chosen if methods is None else methods) if name in chosen]

    @cached_property
    def has_no_gap(self) -> bool:
        """Whether the plain model is nearly fair: its gap may be negligible, and is not large."""
        gap = self.plain.interval(GAP) if self.plain else None
        return gap is not None and gap.low < TIED_GAP and gap.high < _NEARLY_FAIR_GAP


def group_by_setting(records: pd.DataFrame) -> list[Setting]:
    """Group records by setting, in report order. Sort methods by family, the plain model first."""
    runs = selection.with_choices(records)
    runs["order"] = runs.family.map(_FAMILY_ORDER).mask(runs.method.isin(PLAIN_MODELS), 0)
    runs["label"] = runs.label.replace(VARIANT_LABELS)
    runs["folded_label"] = runs.label.str.casefold()
    runs = runs.sort_values(["order", "folded_label", "method", *SPLIT], kind="stable")
    # Rows are indexed thousands of times, which is several times faster with the object dtype.
    runs = runs.astype(dict.fromkeys(runs.select_dtypes("string"), object)).copy()
    order = {name: index for index, name in enumerate(SETTING_LABELS)}
    settings = [Setting(rows) for _, rows in runs.groupby(SETTING)]
    return sorted(settings, key=lambda setting: (order.get(setting.name, len(order)), setting.name))


def distinct_settings(settings: Iterable[Setting]) -> list[Setting]:
    """Drop Wang et al.'s tweets on a frozen encoder, which duplicate another dataset's setting."""
    return [s for s in settings if s.first.finetuned or s.first.dataset != "tweets_text"]


def repeat_range(settings: Iterable[Setting]) -> str:
    """The settings' numbers of repeats as text, such as "12" or "6 to 12"."""
    counts = sorted({setting.repeats for setting in settings})
    return f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])


def source_note(settings: Iterable[Setting]) -> str:
    """A short note on the data, repeats and encoder, so that a figure or table can stand alone."""
    settings = list(settings)
    origins = "; ".join(dict.fromkeys(ORIGIN_LABELS[each.first.origin] for each in settings))
    encoders = "; ".join(dict.fromkeys(each.first.encoder for each in settings))
    return f"{origins}. Repeats: {repeat_range(settings)}. Encoder: {encoders}."
