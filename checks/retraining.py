"""Recorded runs, trained again through the pipeline's own steps, each with its first seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairpipe.errors import FairpipeError
from fairpipe.evaluation import metrics
from fairpipe.experiment.corpus import prepare_corpora
from fairpipe.experiment.pipeline import Pipeline
from fairpipe.experiment.plan import Search
from fairpipe.experiment.repeat import Repeat, run_repeat
from fairpipe.methods.interface import Method
from fairpipe.records import REPEAT, as_frame, read_records

# Room for a few rows to flip on another processor. A gap rests on the smallest cells.
TOLERANCES = pd.Series({"accuracy": 0.005, "macro_f1": 0.005, "gap_rms": 0.02})


@dataclass(frozen=True)
class Check:
    """A run that is named outright, since dev's choice can flip between processors."""

    name: str
    search: Search
    method: str
    config: Method

    def scores(self, records: pd.DataFrame) -> pd.Series:
        """On all the test rows, of every fold."""
        given = self.config.model_dump(mode="json", exclude_unset=True)  # a fit may set others
        runs = records[
            (records.dataset == self.search.dataset)
            & (records.setting == self.search.name)
            & (records["repeat"] == self.search.seeds[0])
            & (records.method == self.method)
            & records.config.map(lambda config: config | given == config)
        ]
        if runs.empty:
            raise FairpipeError(f"the records have no run of {self.name} as it is now configured")
        scores = metrics.Scores.from_counts(np.sum(list(runs.test), axis=(0, 1), dtype=float))
        return pd.Series({metric: getattr(scores, metric) for metric in TOLERANCES.index})


def find_check(pipeline: Pipeline, place: str, method: str, keys: dict[str, Any]) -> Check:
    """The one run of the params at `dataset.setting` whose configuration has these values."""
    name = " ".join([place, method, *(f"{key}={value}" for key, value in keys.items())])
    found = [
        Check(name, search, method, config)
        for search in pipeline.plans[REPEAT]
        if f"{search.dataset}.{search.setting}" == place
        for config in search.grids.get(method, [])
        if all(getattr(config, key, None) == value for key, value in keys.items())
    ]
    if len(found) != 1:
        raise FairpipeError(f"checks/runs.yaml: {len(found)} runs of the params match {name}")
    return found[0]


def recorded_scores(pipeline: Pipeline, checks: Sequence[Check]) -> pd.DataFrame:
    """A row for each check, and a column for each metric."""
    files = {pipeline.records.file(REPEAT, check.search.seeds[0]) for check in checks}
    if missing := [file for file in files if not file.exists()]:
        raise FairpipeError(f"there is no {min(missing)} to compare with. Run `make repro`.")
    if stale := pipeline.records.stale(pipeline.keys.values(), pipeline.seeds):
        raise FairpipeError(f"{stale[0]} was made with other params. Run `make repro`.")
    records = read_records(files)
    return pd.DataFrame({check.name: check.scores(records) for check in checks}).T


def retrained_scores(pipeline: Pipeline, checks: Sequence[Check]) -> pd.DataFrame:
    """The same, from new runs. No run store is used, so every one of them trains."""
    searches: dict[tuple[str, str, bool], Search] = {}
    for check in checks:
        search = check.search
        finetune = search.finetune and search.finetune.model_copy(update={"probes": {}})
        empty = replace(search, grids={}, seeds=search.seeds[:1], finetune=finetune)
        shared = searches.setdefault((search.dataset, search.setting, bool(finetune)), empty)
        shared.grids[check.method] = [check.config]
    plan = list(searches.values())
    pipeline.corpora = prepare_corpora(pipeline.params, plan, pipeline.corpora)
    records = as_frame(
        record
        for seed in {search.seeds[0] for search in plan}
        for record in run_repeat(Repeat(pipeline.params, seed), plan, pipeline.corpora)
    )
    return pd.DataFrame({check.name: check.scores(records) for check in checks}).T


def has_moved(change: pd.DataFrame) -> pd.DataFrame:
    """Beyond the tolerance. A score that is not a number has."""
    return ~change.abs().le(TOLERANCES)
