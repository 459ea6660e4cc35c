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
from fairpipe.reporting.results import Result, Setting, distinct, group_by_setting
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


def write_scores(records: pd.DataFrame, folder: Path) -> None:
    """Write results.csv, metrics.json, frontiers.csv and learning_curves.csv."""
    settings = distinct(group_by_setting(records))
    results = [result for setting in settings for result in setting.results()]
    configured = [result for result in results if result.method == CONFIGURED]
    write_csv(folder / "results.csv", results_table(results))
    write_csv(folder / "frontiers.csv", _frontiers(results))
    write_csv(folder / "learning_curves.csv", _learning_curves(configured))
    write_json(folder / "metrics.json", _dvc_metrics(settings, configured))


def results_table(results: Sequence[Result]) -> pd.DataFrame:
    return pd.DataFrame(map(_result_row, results), columns=_RESULT_COLUMNS)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    cells = table.map(lambda cell: _rounded(cell) if isinstance(cell, float) else cell)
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
    return row


def _intervals(prefix: str, scored: Scored) -> dict[str, float]:
    columns: dict[str, float] = {}
    for metric in _METRICS:
        interval = scored.interval(metric)
        columns[f"{prefix}{metric}"] = interval.value
        columns[f"{prefix}{metric}_low"] = interval.low
        columns[f"{prefix}{metric}_high"] = interval.high
    return columns


def _values(prefix: str, counts: np.ndarray) -> dict[str, float]:
    """The mean scores of each repeat's count table."""
    scored = Scored.from_blocks(counts[:, None], "")
    return {prefix + metric: scored.value(metric) for metric in _METRICS}


def _frontiers(results: Sequence[Result]) -> pd.DataFrame:
    """A method with nothing to search is its one point, even if it failed."""
    rows = [
        {
            "setting": result.setting.name,
            "method": result.method,
            "macro_f1": point.value("macro_f1"),
            "fairness": point.value("fairness"),
            "config": json.dumps(point.first.config, sort_keys=True),
            "flags": ";".join(point.failures),
        }
        for result in results
        for point in (result.frontier if result.configs_searched > 1 else [result])
    ]
    return pd.DataFrame(rows)


def _learning_curves(results: Sequence[Result]) -> pd.DataFrame:
    """A method that does not train by epochs, such as INLP, has none."""
    rows = [
        (result.setting.name, number, epoch, score, run["status"])
        for result in results
        for number, run in enumerate(result.runs.to_dict("records"), start=1)
        for epoch, score in enumerate(run["details"].get("history", []), start=1)
    ]
    return pd.DataFrame(rows, columns=["setting", "run", "epoch", "dev_macro_f1", "status"])


def _dvc_metrics(settings: Sequence[Setting], configured: Sequence[Result]) -> dict[str, Any]:
    """Few enough numbers for `dvc exp show`, which makes a column of each."""

    def summary(result: Result) -> dict[str, Any]:
        scores = {metric: _rounded(result.value(metric)) for metric in ("macro_f1", GAP)}
        # A model that predicts one class has a gap of zero, which must not pass for fairness.
        return scores | ({"flags": ";".join(result.failures)} if result.failures else {})

    headline = {
        result.method: summary(result)
        for setting in settings
        if setting.name == HEADLINE_SETTING
        for result in setting.results(_HEADLINE_METHODS)
    }
    mean_dto, main_settings = {}, list(filter(_has_every_method, settings))
    for method in *_HEADLINE_METHODS, CONFIGURED:
        results = [result for setting in main_settings for result in setting.results([method])]
        if results and len(results) == len(main_settings):
            mean_dto[method] = _rounded(fmean(result.value("dto") for result in results))
    by_setting = {result.setting.name: summary(result) for result in configured}
    groups = {CONFIGURED: by_setting, "headline": headline, "mean_dto": mean_dto}
    return {name: group for name, group in groups.items() if group}


def _has_every_method(setting: Setting) -> bool:
    """Subramanian et al.'s settings and the user's own, with two classes and a frozen encoder."""
    run = setting.first
    is_main = run.dataset in ("tweets", "surgeon_nurse") or run.origin == "own"
    return is_main and len(run.class_names) == 2 and not run.finetuned


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 4) + 0.0  # never -0.0
