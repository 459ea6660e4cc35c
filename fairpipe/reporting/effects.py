"""Every effect that the papers print, beside ours. An effect is a difference from the baseline."""

import math
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd

from fairpipe.evaluation.estimate import Interval
from fairpipe.pages.numbers import number
from fairpipe.reporting.claims.sources import Exhibit, NotRun
from fairpipe.reporting.published import PublishedTable, published_tables
from fairpipe.reporting.results import GAP, Benchmark

COLUMNS = ["table", "setting", "method", "metric", "published", "ours", "low", "high"]
_SIZEABLE = 0.05


def effects_table(benchmark: Benchmark) -> pd.DataFrame:
    """`COLUMNS`, which are empty where we have no runs, and `result`, the runs behind ours."""
    rows = [
        _effect(benchmark, table, setting, method, metric)
        for table in published_tables().values()
        for setting, method, metric in product(table.settings, table.methods, table.metrics)
        if method != table.baseline
    ]
    return pd.DataFrame(rows, columns=[*COLUMNS, "result"])


def comparable(effects: pd.DataFrame) -> pd.DataFrame:
    """Those that were run, with a rise in fairness turned into a fall in the gap."""
    effects = effects[effects.ours.notna()].copy()
    fairness = effects.metric == "fairness"
    flipped = -effects.loc[fairness, ["published", "ours", "high", "low"]].to_numpy()
    effects.loc[fairness, ["published", "ours", "low", "high"]] = flipped
    return effects.replace({"metric": {"fairness": GAP}})


def agreement(effects: pd.DataFrame) -> str:
    """How far our changes in the gap follow the printed ones. A cell printed twice counts once."""
    gaps = comparable(effects).query(f"metric == '{GAP}'").drop_duplicates(["setting", "method"])
    sizeable = gaps[gaps.published.abs().round(3) >= _SIZEABLE]
    if sizeable.empty or min(gaps.published.nunique(), gaps.ours.nunique()) < 3:
        return ""
    same = (np.sign(sizeable.published) == np.sign(sizeable.ours)).sum()
    return (
        f"Of the {len(sizeable)} printed changes in the gap of {_SIZEABLE} or more, {same} have "
        f"the same sign here. Over all {len(gaps)}, the correlation is "
        f"{number(gaps.published.corr(gaps.ours), digits=2)}."
    )


def _effect(
    benchmark: Benchmark, table: PublishedTable, setting: str, method: str, metric: str
) -> tuple[object, ...]:
    scores, ours, result = Exhibit.of(table).scores(benchmark), Interval(*[math.nan] * 3), None
    published = table.value(metric, method, setting)
    if metric != "rim":  # which is a change from the baseline already
        published -= table.value(metric, table.baseline, setting)
    with suppress(NotRun):
        effect = scores.score(metric, method, setting)
        if metric != "rim":
            effect -= scores.score(metric, table.baseline, setting)
        ours, result = effect.estimate.interval(), effect.results[0]
    place = table.key, setting, method, metric
    return *place, round(published, table.decimals), ours.value, ours.low, ours.high, result
