"""Recorded runs, trained again through the pipeline's own steps, each with its first seed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairpipe.errors import FairpipeError
from fairpipe.evaluation import metrics
from fairpipe.experiment.corpus import prepare_corpora
from fairpipe.experiment.params import PipelineParams
from fairpipe.experiment.pipeline import Pipeline
from fairpipe.experiment.plan import Search
from fairpipe.experiment.repeat import Repeat, run_repeat
from fairpipe.experiment.study import REPEAT
from fairpipe.methods.interface import Method
from fairpipe.records import as_frame, read_records

# Room for a few rows to flip on another processor. A gap rests on the smallest cells.
TOLERANCES = {"accuracy": 0.005, "macro_f1": 0.005, "gap_rms": 0.02}

Measured = dict[str, float]


class Check(NamedTuple):
    """A run that is named outright, since dev's choice can flip between processors."""

    dataset: str
    setting: str
    method: str
    config: tuple[tuple[str, Any], ...]  # enough keys to single it out in its grid

    def __str__(self) -> str:
        return " ".join([self.setting, self.method, *(f"{k}={v}" for k, v in self.config)])


def distance(now: Measured, recorded: Measured) -> float:
    """The largest change, in tolerances. NaN is far away."""
    changes = [abs(now[metric] - recorded[metric]) / limit for metric, limit in TOLERANCES.items()]
    return float(np.nan_to_num(changes, nan=np.inf).max())


class Retraining:
    def __init__(self, params: PipelineParams, root: Path, checks: Sequence[Check]) -> None:
        pipeline = Pipeline(params, root)
        self.params, self.checks, folder = params, checks, pipeline.study.records
        self.runs = {check: _planned(check, pipeline.plans[REPEAT]) for check in checks}
        self.seeds = sorted({search.seeds[0] for search, _ in self.runs.values()})
        files = [folder.file(REPEAT, seed) for seed in self.seeds]
        if missing := [file for file in files if not file.exists()]:
            raise FairpipeError(f"there is no {missing[0]} to compare with. Run `make repro`.")
        if stale := folder.stale(pipeline.keys.values(), pipeline.seeds):
            raise FairpipeError(f"{stale[0]} was made with other params. Run `make repro`.")
        records = read_records(files)
        self.recorded = {check: _measured(records, check, *self.runs[check]) for check in checks}
        self.corpora = prepare_corpora(params, [search for search, _ in self.runs.values()])

    def scores(
        self,
        checks: Sequence[Check],
        changes: Mapping[str, dict[str, Any]] | None = None,
        in_this_process: bool = False,
    ) -> dict[Check, Measured]:
        """With no run store, and any `changes` to a method's configuration."""
        searches: dict[tuple[str, str, bool], Search] = {}
        configs = {}
        for check in checks:
            search, config = self.runs[check]
            configs[check] = config.model_copy(update=(changes or {}).get(check.method))
            finetune = search.finetune and search.finetune.model_copy(update={"probes": {}})
            alone = replace(search, grids={}, seeds=search.seeds[:1], finetune=finetune)
            grids = searches.setdefault((check.dataset, check.setting, bool(finetune)), alone).grids
            grids[check.method] = [configs[check]]
        params = self.params
        if in_this_process:  # a patch reaches no other
            compute = params.compute.model_copy(update={"workers": 1, "scheduler": None})
            params = params.model_copy(update={"compute": compute})
        repeats, plan = [Repeat(params, seed) for seed in self.seeds], [*searches.values()]
        records = as_frame(
            [run for each in repeats for run in run_repeat(each, plan, self.corpora)]
        )
        return {c: _measured(records, c, self.runs[c][0], configs[c]) for c in checks}


def _planned(check: Check, searches: list[Search]) -> tuple[Search, Method]:
    found = [
        (search, config)
        for search in searches
        if (search.dataset, search.setting) == (check.dataset, check.setting)
        for config in search.grids.get(check.method, [])
        if all(getattr(config, key, None) == value for key, value in check.config)
    ]
    if len(found) != 1:
        raise FairpipeError(f"checks/runs.yaml: {len(found)} runs of the params match {check}")
    return found[0]


def _measured(records: pd.DataFrame, check: Check, search: Search, config: Method) -> Measured:
    """On all the test rows, of every fold."""
    alike = (records.dataset == check.dataset) & (records.setting == search.name)
    runs = records[alike & (records.repeat == search.seeds[0]) & (records.method == check.method)]
    tables = runs.test[runs.config == config.model_dump(mode="json")]
    if tables.empty:
        raise FairpipeError(f"the records have no run of {check} as it is now configured")
    counts = np.sum(list(tables), axis=(0, 1), dtype=float)
    scores = metrics.Scores.from_counts(counts)
    return {metric: float(getattr(scores, metric)) for metric in TOLERANCES}
