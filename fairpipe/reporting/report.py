"""From the records to the front page, with its figures, tables and CSV files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from fairpipe import pages
from fairpipe.reporting import paper_tables
from fairpipe.reporting.claims import ledger, subramanian
from fairpipe.reporting.claims.verdicts import PAPERS, judge_claims
from fairpipe.reporting.effects import COLUMNS, agreement, effects_table
from fairpipe.reporting.figures.effects import effects_figure
from fairpipe.reporting.figures.figure import Figure
from fairpipe.reporting.figures.frontiers import READING, frontier_chart
from fairpipe.reporting.figures.perturbation import perturbation_figures
from fairpipe.reporting.labels import ORIGIN_LABELS, SKEW, SURGEON_NURSE, counted
from fairpipe.reporting.published import published_tables
from fairpipe.reporting.ranking import Ranking
from fairpipe.reporting.results import CONFIGURED, Benchmark
from fairpipe.reporting.scores import write_csv
from fairpipe.reporting.tables import BOLD_NOTE, Table, markdown_table
from fairpipe.storage import atomic_folder, write_text

Exhibits = Iterator[Table | Figure | None]  # None stands for one whose runs are missing


def write_report(
    records: pd.DataFrame, folder: Path, profile: str, compare: Sequence[str] = ()
) -> None:
    """Write README.md, index.html, claims.csv and effects.csv, and replace figures/ and tables/.

    The methods in `compare` get a table and a figure of their own. Only those show `configured`.
    """
    benchmark = Benchmark(records[records.method != CONFIGURED])
    verdicts, effects = judge_claims(benchmark), effects_table(benchmark)
    ranking = Ranking.of(benchmark)
    sections = {
        "effects": [effects_figure(effects)],
        "papers": _papers_exhibits(benchmark),
        "ranking": [ranking.table],
        "compared": _compared(Benchmark(records), compare) if compare else [],
    }
    exhibits = {name: list(filter(None, section)) for name, section in sections.items()}
    _save_exhibits([exhibit for section in exhibits.values() for exhibit in section], folder)
    write_csv(folder / "claims.csv", ledger.claims_csv(verdicts.values()))
    write_csv(folder / "effects.csv", effects[COLUMNS])

    presets = set(records.preset) - {"corrected"}
    title = f"fairpipe results: {', '.join([profile, *sorted(presets)])}"
    page = pages.render(
        "reporting/templates/report.md.jinja",
        title=title,
        origins=set(records.origin),
        conclusions=[
            (paper, table) for paper in PAPERS if (table := ledger.conclusions(paper, verdicts))
        ],
        tally=Counter(verdict.verdict for verdict in verdicts.values()).most_common(),
        claims=[(paper, ledger.claim_rows(paper, verdicts)) for paper in PAPERS],
        agreement=agreement(effects),
        findings=list(ranking.findings()),
        markdown_table=markdown_table,
        repeats=_repeats(benchmark),
        bold_note=BOLD_NOTE,
        sources=_sources(benchmark),
        machines=sorted({name for each in benchmark.settings for name in each.runs.machine}),
        **exhibits,
    )
    write_text(folder / "README.md", page)
    write_text(folder / "index.html", pages.to_html(page, title, folder))


def _papers_exhibits(benchmark: Benchmark) -> Exhibits:
    tables = [paper_tables.paper_table(table, benchmark) for table in published_tables().values()]
    yield from tables[:2]
    text = "Tweets at their natural skew and at two extreme ones."
    yield _frontier_figure(benchmark, 2, text, "tweets", SKEW)
    text = "Biographies of surgeons and nurses."
    yield _frontier_figure(benchmark, 3, text, None, [SURGEON_NURSE])
    yield from tables[2:]
    yield from perturbation_figures(benchmark)
    yield from paper_tables.probe_tables(benchmark)
    yield paper_tables.meeting_table(benchmark)


def _frontier_figure(
    benchmark: Benchmark, number: int, text: str, dataset: str | None, names: Sequence[str]
) -> Figure | None:
    lines = subramanian.FIGURE_LINES
    points = {
        setting: setting.results(subramanian.FIGURE_POINTS, "figure")
        for name in names
        if (setting := benchmark.find(name, dataset))
        and setting.results([*subramanian.FIGURE_POINTS, *lines])
    }
    if not points:
        return None
    notes = paper_tables.rule_notes([result for found in points.values() for result in found])
    name, title = f"subramanian_figure{number}", f"Subramanian et al., Figure {number}"
    return Figure(name, title, f"{text} {READING}", frontier_chart(points, lines), notes)


def _compared(benchmark: Benchmark, methods: Sequence[str]) -> Exhibits:
    yield paper_tables.chosen_methods_table(benchmark, methods)
    if points := {setting: found for setting in benchmark if (found := setting.results(methods))}:
        lines = [name for name in methods if any(s.has_frontier(name) for s in points)]
        yield Figure("compare", "Their frontiers", READING, frontier_chart(points, lines))


def _repeats(benchmark: Benchmark) -> str:
    counts = [setting.runs["repeat"].nunique() for setting in benchmark.settings] or [0]
    return f"{min(counts)} to " * (min(counts) < max(counts)) + counted(max(counts), "repeat")


def _sources(benchmark: Benchmark) -> list[dict[str, str]]:
    rows = (
        {
            "Dataset": run.dataset,
            "Kind": ORIGIN_LABELS[run.origin],
            "Description": run.description,
            "Encoder": run.encoder,
            "Repeats": str(setting.runs["repeat"].nunique()),
        }
        for setting in benchmark.settings
        for run in [setting.first]
    )
    return list({(row["Dataset"], row["Encoder"]): row for row in rows}.values())


def _save_exhibits(exhibits: Sequence[Table | Figure], folder: Path) -> None:
    with atomic_folder(folder / "tables") as tables, atomic_folder(folder / "figures") as figures:
        for exhibit in exhibits:
            if isinstance(exhibit, Table):
                (tables / f"{exhibit.name}.tex").write_bytes(exhibit.latex.encode())
            else:
                (figures / f"{exhibit.name}.png").write_bytes(exhibit.chart.png)
                (figures / f"{exhibit.name}.pdf").write_bytes(exhibit.chart.pdf)
