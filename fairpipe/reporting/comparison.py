"""The page of `fairpipe compare`: some methods on one table, against the plain model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from fairpipe import pages
from fairpipe.pages.numbers import interval_text, number
from fairpipe.reporting.figures import FRONTIER_CAPTION, frontier_chart
from fairpipe.reporting.labels import GAP, METRIC_LABELS, and_list, counted
from fairpipe.reporting.results import Result, group_by_setting
from fairpipe.reporting.score_files import results_table, write_csv
from fairpipe.reporting.tables import (
    Bold,
    Row,
    footnotes,
    markdown_table,
    method_rows,
    metric_header,
)
from fairpipe.storage import write_text

_METRICS = ("macro_f1", GAP, "dto")
_MAX_CONFIGS = 3


def write_comparison(records: pd.DataFrame, folder: Path) -> str:
    """Write results.csv and index.html for one setting, and return the findings as plain text."""
    [setting] = group_by_setting(records)
    write_csv(folder / "results.csv", results_table(setting.results()))
    plain = setting.chosen["main"]["vanilla"]
    results = sorted(setting.results(), key=lambda result: result.value("dto"))
    headline, warnings = _headline(results, plain), list(_narrow_grids(results))
    lines = [result.method for result in results if len(result.frontier) > 1]
    page = pages.render(
        "reporting/templates/comparison.md.jinja",
        headline=headline,
        warnings=warnings,
        run=setting.first,
        repeats=counted(plain.repeats, "repeat"),
        is_single_run=plain.is_single_run,
        chart=frontier_chart({setting: results}, lines, pdf=False),
        caption=FRONTIER_CAPTION,
        scores=markdown_table(method_rows(results, _METRICS)),
        footnotes=footnotes(results),
        changes=markdown_table([_changes(each, plain) for each in results if each is not plain]),
        configs=[_configs(result) for result in results],
    )
    write_text(folder / "index.html", pages.to_html(page, "Methods compared"))
    rows = [
        {"Method": result.label}
        | {METRIC_LABELS[metric]: interval_text(result.interval(metric)) for metric in _METRICS}
        for result in results
    ]
    return "\n".join([tabulate(rows, "keys", disable_numparse=True), "", headline, *warnings])


def _headline(ranked: Sequence[Result], plain: Result) -> str:
    best = next((result for result in ranked if not result.failures), None)
    if best is None:
        return "Every method had a run that predicted one class or diverged."
    if pd.isna(best.value(GAP)):
        return "No class has test rows in two groups, so no gap can be measured."
    if best is plain:
        return "No method trades macro-F1 against the gap better than the plain model."
    text = (
        f"The best trade-off comes from the method {best.label}. It takes the plain model's "
        f"macro-F1 from {number(plain.value('macro_f1'))} to {number(best.value('macro_f1'))}, "
        f"and its gap from {number(plain.value(GAP))} to {number(best.value(GAP))}."
    )
    tied = [
        result.label
        for result in ranked
        if result is not best and not result.scored.change_from(best.scored, "dto").low > 0
    ]
    return f"{text} Its lead over {and_list(tied)} may be chance." if tied else text


def _changes(result: Result, plain: Result) -> Row:
    """A row of the method's changes from the plain model, bold where the interval excludes zero."""
    row = {"Method": result.label}
    for metric in _METRICS:
        change = result.scored.change_from(plain.scored, metric)
        text = interval_text(change, signed=True)
        row[metric_header(metric)] = Bold(text) if change.low > 0 or change.high < 0 else text
    return row


def _configs(result: Result) -> Row:
    """A row that says how often each configuration was chosen, showing only the varied keys."""
    searched = pd.DataFrame(result.grid.config.tolist()).astype(str)
    varied = [key for key in searched if searched[key].nunique() > 1]
    chosen = Counter(
        ", ".join(f"{key} = {config[key]}" for key in varied) for config in result.runs.config
    )
    texts = [f"{config} ({count}×)" for config, count in chosen.most_common(_MAX_CONFIGS)]
    if len(chosen) > _MAX_CONFIGS:
        texts.append(f"and {len(chosen) - _MAX_CONFIGS} more")
    text = "; ".join(texts) if varied else "nothing to choose"
    return {"Method": result.label, "Searched": str(result.configs_searched), "Chosen": text}


def _narrow_grids(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        for key, end in result.grid_edges.items():
            is_top = end == max(config[key] or 0 for config in result.grid.config)
            yield (
                f"The grid of {result.label} was too narrow: dev chose {key} = {end:g} and was "
                f"still gaining there. Try {'larger' if is_top else 'smaller'} values."
            )
