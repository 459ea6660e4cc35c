"""The page of `fairpipe compare`: some methods on one table, against the plain model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from fairpipe import pages
from fairpipe.pages.numbers import interval_text, number
from fairpipe.reporting.figures.frontiers import READING, frontier_chart
from fairpipe.reporting.labels import METRIC_LABELS, config_text, counted, listed
from fairpipe.reporting.results import GAP, Benchmark, Result, Setting
from fairpipe.reporting.scores import results_table, write_csv
from fairpipe.reporting.tables import (
    BOLD_NOTE,
    Bold,
    header,
    mark_notes,
    markdown_table,
    method_rows,
)
from fairpipe.storage import write_text

_METRICS = ("macro_f1", GAP, "dto")
_MOST_CONFIGS = 3


def write_comparison(records: pd.DataFrame, folder: Path) -> str:
    """Write results.csv and index.html for the records of one setting.

    Returns the page's findings as plain text.
    """
    benchmark = Benchmark(records)
    write_csv(folder / "results.csv", results_table(benchmark))
    [setting] = benchmark
    results, title = _ranked(setting), "Methods compared"
    lines = [result.method for result in results if setting.has_frontier(result.method)]
    page = pages.render(
        "reporting/templates/comparison.md.jinja",
        title=title,
        headline=_headline(setting),
        narrow_grids=list(_narrow_grids(results)),
        run=setting.first,
        repeats=counted(results[0].repeats, "repeat"),
        is_single_run=len(results[0].runs) == 1,
        chart=frontier_chart({setting: results}, lines, pdf=False),
        reading=READING,
        scores=markdown_table(method_rows(results, _METRICS)),
        notes=[BOLD_NOTE, *mark_notes(results)],
        changes=markdown_table(list(_changes(setting))),
        configs=[_configs(result) for result in results],
    )
    write_text(folder / "index.html", pages.to_html(page, title))
    return _plain_text(setting)


def _ranked(setting: Setting) -> list[Result]:
    return sorted(setting.results(), key=lambda result: result.value("dto"))


def _headline(setting: Setting) -> str:
    plain, best = setting.plain, next((r for r in _ranked(setting) if not r.failures), None)
    if best is None:
        return "Every method had a run that predicted one class or diverged."
    if pd.isna(best.value(GAP)):
        return "No class has test rows in two groups, so no gap can be measured."
    if best is plain:
        return "No method balances macro-F1 and the gap better than the plain model."
    text = f"The best balance of macro-F1 and the gap is {best.label}'s."
    if plain is None:
        return text
    f1, gap = (
        f"{number(plain.value(name))} to {number(best.value(name))}" for name in _METRICS[:2]
    )
    text += f" It takes the plain model's macro-F1 from {f1}, and its gap from {gap}."
    level = [
        result.label
        for result in _ranked(setting)
        if result is not best and not result.scored.change_from(best.scored, "dto").low > 0
    ]
    return f"{text} Its lead over {listed(level)} may be chance." if level else text


def _changes(setting: Setting) -> Iterator[dict[str, str]]:
    """Bold where the interval excludes zero."""
    plain = setting.plain
    for result in _ranked(setting):
        if plain and result is not plain:
            row = {"Method": result.label}
            for metric in _METRICS:
                change = result.scored.change_from(plain.scored, metric)
                text = interval_text(change, signed=True)
                row[header(metric)] = Bold(text) if change.low * change.high > 0 else text
            yield row


def _configs(result: Result) -> dict[str, str]:
    chosen = result.tuned_configs()
    common = chosen.most_common(_MOST_CONFIGS)
    texts = [f"{config_text(dict(config))} ({count}×)" for config, count in common]
    if len(chosen) > _MOST_CONFIGS:
        texts.append(f"and {len(chosen) - _MOST_CONFIGS} more")
    return {
        "Method": result.label,
        "Searched": str(round(len(result.grid) / len(result.runs))),
        "Chosen": "; ".join(texts) if result.was_searched else "nothing to choose",
    }


def _narrow_grids(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        for key, end in result.grid_edges.items():
            is_top = end == max(config[key] or 0 for config in result.grid.config)
            yield (
                f"The grid of {result.label} was too narrow: dev chose {key} = {end:g} and was "
                f"still gaining there. Try {'larger' if is_top else 'smaller'} values."
            )


def _plain_text(setting: Setting) -> str:
    results = _ranked(setting)
    rows = [
        [result.label, *(interval_text(result.interval(metric)) for metric in _METRICS)]
        for result in results
    ]
    headers = ["Method", *(METRIC_LABELS[metric] for metric in _METRICS)]
    table = tabulate(rows, headers, disable_numparse=True)
    return "\n".join([table, "", _headline(setting), *_narrow_grids(results)])
