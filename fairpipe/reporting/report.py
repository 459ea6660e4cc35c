"""From the records to the front page, with its figures, tables and CSV files."""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from fairpipe import pages
from fairpipe.records import CONFIGURED
from fairpipe.reporting.claims import summary
from fairpipe.reporting.effects import COLUMNS, effects_figure, effects_table
from fairpipe.reporting.figures import FRONTIER_CAPTION, Figure, frontier_chart
from fairpipe.reporting.labels import GAP, ORIGIN_LABELS
from fairpipe.reporting.paper_figures import FIGURES
from fairpipe.reporting.paper_tables import both_papers_table, paper_table, probe_tables
from fairpipe.reporting.published import PUBLISHED, NotRun, Replication
from fairpipe.reporting.ranking import Ranking
from fairpipe.reporting.results import Setting, distinct_settings, group_by_setting, source_note
from fairpipe.reporting.score_files import write_csv
from fairpipe.reporting.tables import ReportTable, Row, footnotes, markdown_table, method_rows
from fairpipe.storage import atomic_folder, write_text


def write_report(records: pd.DataFrame, folder: Path) -> None:
    """Write README.md, index.html, claims.csv and effects.csv, and replace figures/ and tables/.

    The folder is named after its profile. The model under `loss` is left out.
    """
    searched = records[records.method != CONFIGURED]
    settings = group_by_setting(searched)
    verdicts, effects = summary.judge_claims(settings), effects_table(settings)
    write_csv(folder / "claims.csv", summary.claims_csv(verdicts.values()))
    write_csv(folder / "effects.csv", effects[COLUMNS])

    ranking = Ranking(distinct_settings(settings))
    sections: dict[str, Sequence[ReportTable | Figure | None]] = {
        "effects": [effects_figure(effects)],
        "from_papers": [
            *_from_papers(settings),
            *probe_tables(settings),
            both_papers_table(settings),
        ],
        "ranking": [ranking.table()],
    }
    shown = {name: list(filter(None, section)) for name, section in sections.items()}
    _save([item for section in shown.values() for item in section], folder)

    papers = [p for p in summary.PAPERS if any(verdicts[claim.id].contrasts for claim in p.claims)]
    title = "fairpipe results: " + ", ".join([folder.name, *{*records.preset} - {"corrected"}])
    page = pages.render(
        "reporting/templates/report.md.jinja",
        title=title,
        origins=set(records.origin),
        conclusions=[(paper, summary.conclusions(paper, verdicts)) for paper in papers],
        claims=[(paper, summary.claim_rows(paper, verdicts)) for paper in papers],
        tally=Counter(verdict.words for verdict in verdicts.values()).most_common(),
        findings=ranking.findings(),
        sources=_sources(settings),
        machines=sorted(set(searched.machine)),
        markdown_table=markdown_table,
        **shown,
    )
    write_text(folder / "README.md", page)
    write_text(folder / "index.html", pages.to_html(page, title, folder))


def write_selected_methods(records: pd.DataFrame, folder: Path, methods: Sequence[str]) -> None:
    """Replace compare/ with a page of these methods. With none, remove it."""
    shutil.rmtree(folder := folder / "compare", ignore_errors=True)
    if methods and (items := _compared(group_by_setting(records), methods)):
        _save(items, folder)
        page = pages.render(
            "reporting/templates/compared.md.jinja", items=items, markdown_table=markdown_table
        )
        write_text(folder / "index.html", pages.to_html(page, "The methods compared", folder))


def _from_papers(settings: Sequence[Setting]) -> Iterator[ReportTable | Figure | None]:
    for key, published in PUBLISHED.items():
        with suppress(NotRun):
            if published.methods:
                yield paper_table(Replication(published, settings))
            elif key in FIGURES:
                yield FIGURES[key](Replication(published, settings))


def _compared(settings: Sequence[Setting], methods: Sequence[str]) -> list[ReportTable | Figure]:
    points = {at: results for at in distinct_settings(settings) if (results := at.results(methods))}
    if not points:
        return []
    rows = [
        {"Setting": setting.label} | row
        for setting, results in points.items()
        for row in method_rows(results, ["macro_f1", GAP, "dto"])
    ]
    results = [result for shown in points.values() for result in shown]
    notes = [*footnotes(results), source_note(points)]
    caption = "Each method's configuration was chosen on dev, as in results.csv."
    lines = list(dict.fromkeys(result.method for result in results if len(result.frontier) > 1))
    return [
        ReportTable("compare", "Scores", caption, rows, notes),
        Figure("compare", "Frontiers", FRONTIER_CAPTION, frontier_chart(points, lines)),
    ]


def _sources(settings: Sequence[Setting]) -> list[Row]:
    by_dataset = {(each.first.dataset, each.first.finetuned): each for each in settings}
    return [
        {
            "Dataset": setting.first.dataset,
            "Kind": ORIGIN_LABELS[setting.first.origin],
            "Description": setting.first.description,
            "Encoder": setting.first.encoder,
            "Repeats": str(setting.repeats),
        }
        for setting in by_dataset.values()
    ]


def _save(items: Sequence[ReportTable | Figure], folder: Path) -> None:
    with atomic_folder(folder / "tables") as tables, atomic_folder(folder / "figures") as figures:
        for item in items:
            if isinstance(item, ReportTable):
                (tables / f"{item.name}.tex").write_bytes(item.latex().encode())
            else:
                (figures / f"{item.name}.png").write_bytes(item.chart.png)
                (figures / f"{item.name}.pdf").write_bytes(item.chart.pdf)
