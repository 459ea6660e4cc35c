"""The papers' tables with our scores beside the published ones, and two tables of our own."""

import math
from collections.abc import Iterator, Sequence

from fairpipe.pages.numbers import interval_text, number
from fairpipe.reporting.labels import GAP, HEADLINE_SETTING
from fairpipe.reporting.published import Replication
from fairpipe.reporting.results import Result, Setting, source_note
from fairpipe.reporting.tables import (
    Bold,
    ReportTable,
    Row,
    footnotes,
    method_rows,
    metric_header,
    score_cells,
)

_PROBES = {"linear": "Linear probe ↓", "mlp": "MLP probe ↓"}


def paper_table(ours: Replication) -> ReportTable | None:
    """Rebuild a paper's table, with rows for each metric and two columns for each setting."""
    table = ours.published
    # A part is (settings, our method -> published row, label suffix). Bold marks each part's best.
    parts = [
        (ours.settings, {method: method for method in table.methods}, ""),
        (ours.find_settings(finetuned=True), table.extra_rows, table.extra_suffix),
    ]
    rows: list[Row] = []
    shown: list[Result] = []
    for metric in table.metrics:
        rows.append({"Method": Bold(metric_header(metric))})
        for settings, paper_rows, suffix in parts:
            by_method: dict[str, Row] = {method: {} for method in paper_rows}
            for name, setting in settings.items():
                results = setting.results(paper_rows, table.rule)
                column = table.columns[table.settings.index(name)]
                for result, cell in zip(results, _cells(ours, results, metric), strict=True):
                    published = table.value(metric, paper_rows[result.method], name)
                    row = by_method[result.method]
                    row["Method"] = result.label + suffix
                    row[f"Ours, {column}"] = cell
                    row[f"Paper, {column}"] = number(published, table.decimals)
                shown += results
            rows += filter(None, by_method.values())
    if not shown:
        return None
    marks = [] if table.metrics == ["rim"] else footnotes(shown)
    notes = [*marks, *table.notes, source_note(result.setting for result in shown)]
    return ReportTable(table.file_name, table.title, table.caption, rows, notes)


def both_papers_table(settings: Sequence[Setting]) -> ReportTable | None:
    """A table of both papers' methods on the same rows."""
    both = [s for s in settings if (s.first.dataset, s.name) == ("tweets_text", HEADLINE_SETTING)]
    if len(both) < 2:
        return None
    frozen, trained = both
    shown = "finetuned", "perturb_control", "perturb_sentence_finetuned", "perturb_word"
    results = [*frozen.results(), *trained.results(shown)]
    rows = method_rows(results, ["accuracy", GAP])
    for row, result in zip(rows, results, strict=True):
        row["Encoder"] = "trains" if result.first.finetuned else "frozen"
        row["Repeats"] = str(result.repeats)
    caption = (
        f"Both papers' methods at {trained.label}, on Wang et al.'s rows. Those on a frozen "
        "encoder are chosen by dev DTO. So the encoder and the rule differ from Subramanian et "
        "al.'s Table 1, and so do the numbers."
    )
    notes = [*footnotes(results), source_note(both)]
    return ReportTable("meeting", "Where the two papers meet", caption, rows, notes)


def probe_tables(settings: Sequence[Setting]) -> Iterator[ReportTable]:
    """Tables of how well probes recover the protected attribute from the sentence vectors."""
    for setting in settings:
        results = [result for result in setting.results() if result.probe_score("linear")]
        if not results:
            continue
        chance = results[0].first.details.get("probes", {}).get("chance")
        rows = method_rows(results, ["macro_f1", GAP])
        for row, result in zip(rows, results, strict=True):
            for probe, header in _PROBES.items():
                if score := result.probe_score(probe):
                    ends = score.interval().clipped(-math.inf, 1)
                    has_width = ends.low < ends.high  # one repeat's R² has no interval
                    row[header] = interval_text(ends) if has_width else number(ends.value)
        caption = "Probes read one class's sentence vectors. Their columns give "
        if chance:
            caption += f"how often they recover the group. Chance is {number(chance, 2)}."
        else:
            caption += "the share of a continuous attribute's variance that they recover. "
            caption += f"The gap is over its bins: {'; '.join(setting.first.group_names)}."
        title = f"What is left of the protected attribute, at {setting.label}"
        notes = [*footnotes(results), source_note([setting])]
        yield ReportTable(f"probes_{setting.name}", title, caption, rows, notes)


def _cells(ours: Replication, results: Sequence[Result], metric: str) -> list[str]:
    if metric != "rim":
        return score_cells(results, metric)
    cells = []
    for result in results:
        rim = ours.score("rim", result.method, result.setting.name).interval()
        # A ratio to a gap that may be zero has no useful bounds.
        cells.append(number(rim.value) if result.setting.has_no_gap else interval_text(rim))
    return cells
