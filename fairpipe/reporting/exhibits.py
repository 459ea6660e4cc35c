"""Tables and charts, as files of their own and as parts of a document."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fairpipe.reporting.document import Figure, Table
from fairpipe.reporting.figures.chart import Chart
from fairpipe.reporting.latex import to_latex
from fairpipe.reporting.markdown import to_markdown
from fairpipe.storage import write_text

Exhibit = Table | Chart

_MOST_LATEX_ROWS = 60


def save_exhibits(exhibits: Iterable[Exhibit], section: str, folder: Path) -> None:
    """Tables of prose and very long ones would not fit a LaTeX float, and are Markdown only."""
    for exhibit in exhibits:
        if isinstance(exhibit, Chart):
            exhibit.save(folder)
        else:
            write_text(folder / f"{exhibit.name}.md", to_markdown(exhibit))
            if any(exhibit.numeric) and len(exhibit.rows) <= _MOST_LATEX_ROWS:
                write_text(folder / f"{exhibit.name}.tex", to_latex(_within(section, exhibit)))


def as_part(exhibit: Exhibit, section: str = ".", *, drawn: bool = True) -> Table | Figure:
    """`section` leads from the document to the exhibit's files. Markdown needs nothing drawn."""
    if isinstance(exhibit, Table):
        return _within(section, exhibit)
    image, panels = f"{section}/{exhibit.name}.png", exhibit.markup(section) if drawn else ()
    return Figure(exhibit.caption.text, exhibit.alt, image, panels)


def _within(section: str, table: Table) -> Table:
    """Both papers have a Table 1, and labels and anchors must differ."""
    return replace(table, name=f"{section}-{table.name}")
