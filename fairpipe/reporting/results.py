"""The records, grouped by setting and method. A result is scored once, and only when asked for."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairpipe.evaluation.estimate import Estimate, Interval
from fairpipe.evaluation.scores import Scored, area_estimate, levels_down
from fairpipe.reporting import selection
from fairpipe.reporting.labels import ORIGIN_LABELS, SETTING_LABELS, setting_label
from fairpipe.reporting.selection import CUT, SETTING

GAP = "gap_rms"
CONFIGURED = "configured"  # the one model under `loss` in params.yaml
NEGLIGIBLE_GAP = 0.03

_PLAIN_MODELS = ("vanilla", "finetuned")
_FAMILIES = ("paper", "baseline", "ours", "other")
_SMALL_GAP = 0.1  # under any that the papers set out to close


@dataclass(eq=False)
class Result:
    """One run of a method from each repeat and fold, by rising repeat."""

    setting: "Setting"
    runs: pd.DataFrame
    rule: str | None = None  # that chose the runs, if one did

    @cached_property
    def first(self) -> pd.Series:
        """The first run, for what all of them share."""
        return self.runs.iloc[0]

    @property
    def method(self) -> str:
        return self.first.method

    @property
    def label(self) -> str:
        return self.first.label

    @property
    def grid(self) -> pd.DataFrame:
        return self.setting.grids[self.method]

    @property
    def was_searched(self) -> bool:
        return len(self.grid) > len(self.runs)

    @cached_property
    def repeats(self) -> int:
        return self.runs["repeat"].nunique()

    @cached_property
    def scored(self) -> Scored:
        """On test. Where a setting skews its test rows, the whole pool is weighted to that skew."""
        drawn = self.first.drawn
        return self._scored_on_blocks(None if drawn is None else drawn.sum(axis=-1))

    @cached_property
    def scored_on_pool(self) -> Scored | None:
        """On the balanced test pool, where a setting skews its test rows."""
        return None if self.first.drawn is None else self._scored_on_blocks(None)

    def counts(self, column: str) -> np.ndarray | None:
        """Each repeat's counts, as the sum over its folds. None if a run has none."""
        tables = self.runs[column].tolist()
        if any(table is None for table in tables):
            return None
        starts = np.unique(self.runs["repeat"], return_index=True)[1]
        return np.add.reduceat(np.stack(tables), starts, dtype=float)

    def value(self, metric: str) -> float:
        return 1 - self.value(GAP) if metric == "fairness" else self.scored.value(metric)

    def estimate(self, metric: str) -> Estimate:
        return self.estimate(GAP) * -1 + 1 if metric == "fairness" else self.scored.estimate(metric)

    def interval(self, metric: str) -> Interval:
        if metric != "fairness":
            return self.scored.interval(metric)
        gap = self.interval(GAP)
        return Interval(1 - gap.value, 1 - gap.high, 1 - gap.low)

    @cached_property
    def failures(self) -> list[str]:
        return sorted(set(self.runs.status) - {"ok"})

    @cached_property
    def grid_edges(self) -> dict[str, float]:
        if self.rule is None or self.first.cross_validates or not self.was_searched:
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
            "empty_cells": self.setting.has_empty_cells,
            "grid_edge": bool(self.grid_edges),
        }
        return [flag for flag, is_raised in raised.items() if is_raised]

    def tuned_configs(self) -> Counter[tuple[tuple[str, Any], ...]]:
        """How often each configuration was chosen, in the keys that the search varied."""
        searched = self.grid.config.tolist()
        varied = [
            key
            for key, value in self.first.config.items()
            if any(config.get(key) != value for config in searched)
        ]
        return Counter(
            tuple((key, _hashable(config.get(key))) for key in varied)
            for config in self.runs.config
        )

    def _scored_on_blocks(self, shares: np.ndarray | None) -> Scored:
        if self.repeats == 1 < len(self.runs):  # only the folds show how much training varies
            blocks = np.stack(self.runs.test.tolist()).sum(axis=1, dtype=float)[None]
        else:
            blocks = self.counts("test")
        return Scored.from_blocks(blocks, self.first.test_rows_key, shares)


@dataclass(eq=False)
class Setting:
    """Every run on one setting's rows, with a frozen encoder or with one that trains."""

    runs: pd.DataFrame  # by rising repeat and fold
    _results: dict[tuple[str, str], Result | None] = field(default_factory=dict, init=False)
    _frontiers: dict[str, list[Result]] = field(default_factory=dict, init=False)

    @cached_property
    def first(self) -> pd.Series:
        """The first run, for what all of them share."""
        return self.runs.iloc[0]

    @property
    def name(self) -> str:
        return self.first.setting

    @property
    def label(self) -> str:
        return setting_label(self.name)

    @cached_property
    def grids(self) -> dict[str, pd.DataFrame]:
        """Each method's runs: the plain model's first, then by family and label."""

        def place(grid: pd.DataFrame) -> tuple[bool, int, str]:
            method, family, label = (grid[key].iat[0] for key in ("method", "family", "label"))
            return method not in _PLAIN_MODELS, _FAMILIES.index(family), label.casefold()

        grids = sorted((grid for _, grid in self.runs.groupby("method")), key=place)
        return {grid.method.iat[0]: grid for grid in grids}

    def result(self, method: str, rule: str = "main") -> Result | None:
        if method in self.grids and (method, rule) not in self._results:
            chosen = self.grids[method][self.grids[method][rule]]
            self._results[method, rule] = Result(self, chosen, rule) if len(chosen) else None
        return self._results.get((method, rule))

    def results(self, methods: Iterable[str] | None = None, rule: str = "main") -> list[Result]:
        """Of those of `methods` that were run; by default, of all."""
        found = (self.result(name, rule) for name in (self.grids if methods is None else methods))
        return [result for result in found if result]

    def sweep(self, method: str, key: str) -> dict[float, Result]:
        """The method at each value of one hyperparameter, rising."""
        if (grid := self.grids.get(method)) is None:
            return {}
        values = np.array([config.get(key, np.nan) for config in grid.config])
        return {
            value: Result(self, grid[values == value].drop_duplicates(CUT))
            for value in np.unique(values[~np.isnan(values)]).tolist()
        }

    def frontier(self, method: str) -> list[Result]:
        if method not in self._frontiers:
            points = selection.frontier_points(self.grids[method]) if method in self.grids else []
            self._frontiers[method] = [Result(self, runs) for runs in points]
        return self._frontiers[method]

    def has_frontier(self, method: str) -> bool:
        return len(self.frontier(method)) > 1

    def area(self, method: str) -> Estimate:
        """Under the method's frontier, which must have a point."""
        return area_estimate([point.scored for point in self.frontier(method)])

    @cached_property
    def plain(self) -> Result | None:
        """The model that does nothing about bias."""
        return next(iter(self.results(_PLAIN_MODELS)), None)

    @cached_property
    def has_no_gap(self) -> bool:
        """The plain model's gap is shown to be small, and is not shown to matter."""
        if self.plain is None:
            return False
        gap = self.plain.interval(GAP)
        return gap.low < NEGLIGIBLE_GAP and gap.high < _SMALL_GAP

    @cached_property
    def has_empty_cells(self) -> bool:
        tables = self.runs.drop_duplicates("fold").test
        return not np.stack(tables.tolist()).sum(axis=(0, 1, -1)).all()


class Benchmark:
    """The settings of a data frame of records, in the order in which reports list them."""

    def __init__(self, records: pd.DataFrame) -> None:
        runs = selection.with_choices(records).sort_values(CUT, kind="stable")
        # Rows are picked thousands of times, which is several times faster from plain objects.
        runs = runs.astype(dict.fromkeys(runs.select_dtypes("string"), object)).copy()
        order = {name: place for place, name in enumerate(SETTING_LABELS)}
        self.settings: list[Setting] = sorted(
            (Setting(rows) for _, rows in runs.groupby(SETTING)),
            key=lambda setting: (order.get(setting.name, len(order)), setting.name),
        )

    def __iter__(self) -> Iterator[Setting]:
        """All but Wang et al.'s tweets on a frozen encoder, which would repeat a setting."""
        for setting in self.settings:
            if setting.first.finetuned or setting is not self.find(setting.name, "tweets_text"):
                yield setting

    def find(self, name: str, dataset: str | None, finetuned: bool = False) -> Setting | None:
        """With no `dataset`, the setting of that name in any."""
        for setting in self.settings:
            is_named = setting.name == name and dataset in (None, setting.first.dataset)
            if is_named and setting.first.finetuned == finetuned:
                return setting
        return None


def data_credit(settings: Iterable[Setting]) -> str:
    """Short enough to print inside a figure or under a table, which may travel alone."""
    runs = [setting.first for setting in settings]
    origins = dict.fromkeys(ORIGIN_LABELS[run.origin] for run in runs)
    return f"{'; '.join(origins)}. Encoder: {'; '.join(dict.fromkeys(r.encoder for r in runs))}."


def _hashable(value: Any) -> Any:
    return str(value) if isinstance(value, list | dict) else value
