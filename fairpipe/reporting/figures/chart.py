"""A figure as a list of panels: a grid in PDF and PNG, and SVGs that reflow on the page."""

import math
import textwrap
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.lines import Line2D

from fairpipe.reporting.figures.svg import Tip, inline_legend, inline_svg
from fairpipe.reporting.labels import Caption
from fairpipe.storage import atomic_file

_STYLE = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8eaed",
    "grid.linewidth": 0.6,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.4,
    "text.parse_math": False,  # names come from users
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans"],
}
_PNG_DPI = 170
_PAD = 0.6
_LEGEND_ROW_INCHES = 0.17
_LEGEND_CHARACTER_INCHES = 0.065
_CREDIT_CHARACTER_INCHES = 0.048

Panel = Callable[[Axes], list[Tip]]


@dataclass(frozen=True)
class Chart:
    name: str
    caption: Caption
    alt: str
    panels: Sequence[Panel]
    columns: int = 3
    panel_inches: tuple[float, float] = (3.1, 2.7)

    def save(self, folder: Path, formats: Sequence[str] = ("pdf", "png")) -> None:
        columns = min(self.columns, len(self.panels))
        rows = math.ceil(len(self.panels) / columns)
        width, height = columns * self.panel_inches[0], rows * self.panel_inches[1]
        with _style(self.name):
            figure = _new_figure((width, height))
            for index, panel in enumerate(self.panels, start=1):
                panel(figure.add_subplot(rows, columns, index))
            credit = textwrap.wrap(self.caption.credit, int(width / _CREDIT_CHARACTER_INCHES))
            line = figure.text(width / 2, 0.04, "\n".join(credit), size=6, color="#666666")
            line.set(transform=figure.dpi_scale_trans, ha="center", va="bottom")
            footer = 0.04 + 0.1 * len(credit)
            footer += _add_legend(figure, width, above=footer)
            figure.set_size_inches(width, height + footer)
            share = footer / (height + footer)
            TightLayoutEngine(pad=_PAD, w_pad=1.5, h_pad=1.5, rect=(0, share, 1, 1)).execute(figure)
            for suffix in formats:
                undated = {"CreationDate": None} if suffix == "pdf" else {}
                with atomic_file(folder / f"{self.name}.{suffix}") as scratch:
                    figure.savefig(scratch, dpi=_PNG_DPI, metadata=undated)

    def markup(self, section: str) -> list[str]:
        """For the page: an SVG for each panel, then the legend."""
        drawn, all_axes = [], []
        for index, panel in enumerate(self.panels):
            with _style(f"{section}-{self.name}-{index}"):
                figure = _new_figure(self.panel_inches)
                all_axes.append(figure.add_subplot())
                tips = panel(all_axes[-1])
                TightLayoutEngine(pad=_PAD).execute(figure)
                drawn.append(inline_svg(figure, tips))
        entries = _legend_entries(all_axes)
        return [*drawn, inline_legend(entries)] if entries else drawn


def _new_figure(inches: tuple[float, float]) -> Figure:
    # Laid out once by its maker: an engine of its own would draw it twice for every format.
    return FigureCanvasAgg(Figure(inches)).figure


def _style(salt: str) -> AbstractContextManager[None]:
    # The salt makes an SVG's ids the same in every run and different from its neighbours'.
    return matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": salt}])


def _legend_entries(panels: Sequence[Axes]) -> dict[str, Line2D]:
    lines = [line for axes in panels for line in axes.get_lines()]
    return {label: line for line in lines if not (label := str(line.get_label())).startswith("_")}


def _add_legend(figure: Figure, width: float, above: float) -> float:
    """One legend for all panels. Returns its height; all lengths are in inches."""
    entries = _legend_entries(figure.axes)
    if not entries:
        return 0
    column_width = 0.35 + _LEGEND_CHARACTER_INCHES * max(map(len, entries))
    rows = math.ceil(len(entries) / max(1, int(width / column_width)))
    columns = math.ceil(len(entries) / rows)
    figure.legend(
        list(entries.values()),
        list(entries),
        ncols=columns,
        loc="lower center",
        borderaxespad=0,
        bbox_to_anchor=(width / 2, above),
        bbox_transform=figure.dpi_scale_trans,
    )
    return rows * _LEGEND_ROW_INCHES + 0.1
