"""The scores that programs read: results.csv, and DVC's metrics and plots."""

import json
import math
from dataclasses import astuple
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from fairpipe.evaluation.scores import Scored
from fairpipe.reporting.labels import HEADLINE_SETTING
from fairpipe.reporting.results import CONFIGURED, GAP, Benchmark, Result, Setting
from fairpipe.storage import write_json, write_text
from fairpipe.tables.writing import escape_formula

_METRICS = ("accuracy", "macro_f1", GAP, "gap_mean", "dto")
_DRAWN_METRICS = _METRICS[:3]
_RESULT_COLUMNS = (
    *("setting", "method", *_METRICS, "encoder", "config", "runs", "seeds"),
    *(f"{metric}_{part}" for metric in _METRICS for part in ("low", "high", "sd")),
    *("gap_floor", "gap_floor_p95"),
    *(f"pool_{metric}{end}" for metric in _METRICS for end in ("", "_low", "_high")),
    *(f"last_{metric}" for metric in _METRICS),
    *("dataset", "origin", "test_rows", "test_fingerprint", "flags", "repeats"),
    *(f"drawn_{metric}" for metric in _DRAWN_METRICS),
)
_HEADLINE_METHODS = ("vanilla", "ldam_reg", "auto", "finetuned", "perturb_word")
_DECIMALS = 4


def write_scores(records: pd.DataFrame, folder: Path) -> None:
    """Write results.csv, metrics.json, frontiers.csv and learning_curves.csv."""
    benchmark = Benchmark(records)
    write_csv(folder / "results.csv", results_table(benchmark))
    write_csv(folder / "frontiers.csv", _frontiers(benchmark))
    write_csv(folder / "learning_curves.csv", _learning_curves(benchmark))
    write_json(folder / "metrics.json", _dvc_metrics(benchmark))


def results_table(benchmark: Benchmark) -> pd.DataFrame:
    """A row for each setting and method."""
    rows = [_result_row(result) for setting in benchmark for result in setting.results()]
    return pd.DataFrame(rows, columns=_RESULT_COLUMNS)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    cells = table.map(escape_formula)
    write_text(path, cells.to_csv(index=False, lineterminator="\n", float_format=_decimal))


def _result_row(result: Result) -> dict[str, Any]:
    run, floor, test = result.first, result.scored.gap().floor, result.counts("test")
    assert test is not None
    row = {
        "setting": run.setting,
        "method": run.method,
        "encoder": run.encoder,
        "config": json.dumps(run.config, sort_keys=True),
        "runs": round(len(result.grid) / len(result.runs)),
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
    row |= _intervals(result.scored, "")
    if result.scored_on_pool:
        row |= _intervals(result.scored_on_pool, "pool_")
    if result.repeats > 1:
        row |= {f"{name}_sd": result.scored.by_repeat(name).std(ddof=1) for name in _METRICS}

    def scores(counts: np.ndarray, prefix: str, names: tuple[str, ...]) -> dict[str, float]:
        scored = Scored.from_blocks(counts[:, None], run.test_rows_key)
        return {prefix + name: scored.value(name) for name in names}

    drawn, last = result.counts("drawn"), result.counts("drawn_last")
    row |= scores(test.sum(axis=1) if drawn is None else drawn, "drawn_", _DRAWN_METRICS)
    return row if last is None else row | scores(last, "last_", _METRICS)


def _intervals(scored: Scored, prefix: str) -> dict[str, float]:
    return {
        f"{prefix}{metric}{suffix}": value
        for metric in _METRICS
        for suffix, value in zip(
            ("", "_low", "_high"), astuple(scored.interval(metric)), strict=True
        )
    }


def _frontiers(benchmark: Benchmark) -> pd.DataFrame:
    """A method with nothing to search is its one point, even if it failed."""
    rows = [
        {
            "setting": setting.name,
            "method": result.method,
            "macro_f1": point.value("macro_f1"),
            "fairness": point.value("fairness"),
            "config": json.dumps(point.first.config, sort_keys=True),
            "flags": ";".join(point.failures),
        }
        for setting in benchmark
        for result in setting.results()
        for point in (setting.frontier(result.method) if result.was_searched else [result])
    ]
    return pd.DataFrame(rows)


def _learning_curves(benchmark: Benchmark) -> pd.DataFrame:
    """Of the configured model. A method that does not train by epochs, such as INLP, has none."""
    rows = [
        (setting.name, number, epoch, score, run["status"])
        for setting in benchmark
        for result in setting.results([CONFIGURED])
        for number, run in enumerate(result.runs.to_dict("records"), start=1)
        for epoch, score in enumerate(run["details"].get("history", []), start=1)
    ]
    return pd.DataFrame(rows, columns=["setting", "run", "epoch", "dev_macro_f1", "status"])


def _dvc_metrics(benchmark: Benchmark) -> dict[str, dict[str, Any]]:
    """Few enough numbers for `dvc exp show`, which makes a column of each."""

    def summary(result: Result) -> dict[str, Any]:
        scores = {metric: _rounded(result.value(metric)) for metric in ("macro_f1", GAP)}
        # A model that predicts one class has a gap of zero, which must not pass for fairness.
        return scores | ({"flags": ";".join(result.failures)} if result.failures else {})

    two_class = [setting for setting in benchmark if _has_every_method(setting)]
    groups: dict[str, dict[str, Any]] = {CONFIGURED: {}, "headline": {}, "mean_dto": {}}
    for setting in benchmark:
        for result in setting.results([CONFIGURED]):
            groups[CONFIGURED][setting.name] = summary(result)
        for result in setting.results(_HEADLINE_METHODS * (setting.name == HEADLINE_SETTING)):
            groups["headline"][result.method] = summary(result)
    for method in *_HEADLINE_METHODS, CONFIGURED:
        results = [result for setting in two_class for result in setting.results([method])]
        if results and len(results) == len(two_class):
            groups["mean_dto"][method] = _rounded(fmean(result.value("dto") for result in results))
    return {name: group for name, group in groups.items() if group}


def _has_every_method(setting: Setting) -> bool:
    """Subramanian et al.'s settings and the user's own, with two classes and a frozen encoder."""
    run = setting.first
    is_main = run.dataset in ("tweets", "surgeon_nurse") or run.origin == "own"
    return is_main and len(run.class_names) == 2 and not run.finetuned


def _decimal(value: Any) -> str:
    return str(_rounded(value))


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), _DECIMALS) + 0.0  # never -0.0
