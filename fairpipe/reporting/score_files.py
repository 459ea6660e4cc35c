"""The scores that programs read: results.csv, and DVC's metrics and plots."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from fairpipe.evaluation.scores import Scored
from fairpipe.records import CONFIGURED
from fairpipe.reporting.labels import GAP, HEADLINE_SETTING
from fairpipe.reporting.results import (
    PLAIN_MODELS,
    Result,
    Setting,
    distinct_settings,
    group_by_setting,
)
from fairpipe.storage import write_json, write_text
from fairpipe.tables.writing import escape_formula

_METRICS = ("accuracy", "macro_f1", GAP, "gap_mean", "dto")
_RESULT_COLUMNS = (
    *("setting", "method", *_METRICS, "encoder", "config", "runs", "seeds"),
    *(f"{metric}_{part}" for metric in _METRICS for part in ("low", "high", "sd")),
    *("gap_floor", "gap_floor_p95"),
    *(f"pool_{metric}{end}" for metric in _METRICS for end in ("", "_low", "_high")),
    *(f"last_{metric}" for metric in _METRICS),
    *("dataset", "origin", "test_rows", "test_fingerprint", "flags", "repeats"),
    *("drawn_accuracy", "drawn_macro_f1", "drawn_gap_rms"),
)
_HEADLINE_METHODS = ("vanilla", "ldam_reg", "auto", "finetuned", "perturb_word")


def grid_search_scores(records: pd.DataFrame) -> dict[str, Any]:
    """The scores of every method except the model under `loss`, as JSON values."""
    settings = distinct_settings(group_by_setting(records[records.method != CONFIGURED]))
    results = [result for setting in settings for result in setting.results()]
    headline = {
        result.method: _summary(result)
        for result in results
        if result.setting.name == HEADLINE_SETTING and result.method in _HEADLINE_METHODS
    }
    return {
        "results": [_result_row(result) for result in results],
        "frontiers": _frontier_rows(results),
        "headline": headline,
        "mean_dto": _mean_dto(settings, _HEADLINE_METHODS),
    }


def write_scores(records: pd.DataFrame, folder: Path, searched: dict[str, Any]) -> None:
    """Score the model under `loss`, and write it beside the `grid_search_scores`.

    The files are results.csv, frontiers.csv, learning_curves.csv and metrics.json.
    """
    settings = distinct_settings(
        group_by_setting(records[records.method.isin([CONFIGURED, *PLAIN_MODELS])])
    )
    configured = [result for setting in settings for result in setting.results([CONFIGURED])]
    rows = [*searched["results"], *map(_result_row, configured)]
    write_csv(folder / "results.csv", pd.DataFrame(rows, columns=_RESULT_COLUMNS))
    points = [*searched["frontiers"], *_frontier_rows(configured)]
    write_csv(folder / "frontiers.csv", pd.DataFrame(points))
    write_csv(folder / "learning_curves.csv", _learning_curves(configured))
    metrics = {  # few enough for `dvc exp show`, which makes a column of each
        CONFIGURED: {result.setting.name: _summary(result) for result in configured},
        "headline": searched["headline"],
        "mean_dto": searched["mean_dto"] | _mean_dto(settings, [CONFIGURED]),
    }
    write_json(folder / "metrics.json", {name: group for name, group in metrics.items() if group})


def results_table(results: Sequence[Result]) -> pd.DataFrame:
    return pd.DataFrame(map(_result_row, results), columns=_RESULT_COLUMNS)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    cells = table.map(_rounded)
    write_text(path, cells.map(escape_formula).to_csv(index=False, lineterminator="\n"))


def _result_row(result: Result) -> dict[str, Any]:
    run, floor, test = result.first, result.scored.gap().floor, result.counts("test").sum(axis=1)
    row = {
        "setting": run.setting,
        "method": run.method,
        "encoder": run.encoder,
        "config": json.dumps(run.config, sort_keys=True),
        "runs": result.configs_searched,
        "seeds": len(result.runs),
        "repeats": result.repeats,
        "gap_floor": floor.mean,
        "gap_floor_p95": floor.p95,
        "dataset": run.dataset,
        "origin": run.origin,
        "test_rows": round(test[0].sum()),
        "test_fingerprint": run.test_rows_key,
        "flags": ";".join(result.flags),
    }
    row |= _intervals("", result.scored)
    if result.repeats > 1:
        row |= {f"{name}_sd": result.scored.by_repeat(name).std(ddof=1) for name in _METRICS}
    if run.drawn is not None:
        row |= _intervals("pool_", result.scored_on_pool)
    row |= _values("drawn_", test if run.drawn is None else result.counts("drawn"))
    if result.runs.drawn_last.notna().all():
        row |= _values("last_", result.counts("drawn_last"))
    return {column: _rounded(cell) for column, cell in row.items()}


def _intervals(prefix: str, scored: Scored) -> dict[str, float]:
    columns: dict[str, float] = {}
    for metric in _METRICS:
        interval = scored.interval(metric)
        columns[f"{prefix}{metric}"] = interval.value
        columns[f"{prefix}{metric}_low"] = interval.low
        columns[f"{prefix}{metric}_high"] = interval.high
    return columns


def _values(prefix: str, counts: np.ndarray) -> dict[str, float]:
    """Each metric's mean over the repeats' count tables, without intervals."""
    scored = Scored.from_blocks(counts[:, None], "")
    return {prefix + metric: scored.value(metric) for metric in _METRICS}


def _frontier_rows(results: Sequence[Result]) -> list[dict[str, Any]]:
    """The rows of frontiers.csv. A method with one configuration has one, even if it failed."""
    return [
        {
            "setting": result.setting.name,
            "method": result.method,
            "macro_f1": _rounded(point.value("macro_f1")),
            "fairness": _rounded(point.value("fairness")),
            "config": json.dumps(point.first.config, sort_keys=True),
            "flags": ";".join(point.failures),
        }
        for result in results
        for point in (result.frontier if result.configs_searched > 1 else [result])
    ]


def _learning_curves(results: Sequence[Result]) -> pd.DataFrame:
    """Dev macro-F1 by epoch. Methods without epochs, such as INLP, have no rows."""
    rows = [
        (result.setting.name, number, epoch, score, run["status"])
        for result in results
        for number, run in enumerate(result.runs.to_dict("records"), start=1)
        for epoch, score in enumerate(run["details"].get("history", []), start=1)
    ]
    return pd.DataFrame(rows, columns=["setting", "run", "epoch", "dev_macro_f1", "status"])


def _summary(result: Result) -> dict[str, Any]:
    scores = {metric: _rounded(result.value(metric)) for metric in ("macro_f1", GAP)}
    # A model that predicts one class has a gap of zero, which would look fair without a flag.
    return scores | ({"flags": ";".join(result.failures)} if result.failures else {})


def _mean_dto(settings: Sequence[Setting], methods: Sequence[str]) -> dict[str, float]:
    """The mean DTO over the main settings, for each method that ran in all of them."""
    means, main_settings = {}, list(filter(_is_main_setting, settings))
    for method in methods:
        results = [result for setting in main_settings for result in setting.results([method])]
        if results and len(results) == len(main_settings):
            means[method] = _rounded(fmean(result.value("dto") for result in results))
    return means


def _is_main_setting(setting: Setting) -> bool:
    """Whether it is one of Subramanian et al.'s or the user's, binary, and on frozen features."""
    run = setting.first
    is_main = run.dataset in ("tweets", "surgeon_nurse") or run.origin == "own"
    return is_main and len(run.class_names) == 2 and not run.finetuned


def _rounded(cell: Any) -> Any:
    if not isinstance(cell, float):
        return cell
    return None if math.isnan(cell) else round(float(cell), 4) + 0.0  # never -0.0
