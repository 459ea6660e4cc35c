"""A grid of panels, drawn once: a PDF for papers, and a PNG with hover targets for the pages."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence

import matplotlib.figure
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from fairpipe.reporting.document import SUBSCRIPTED, Caption, Figure, Tip

_STYLE = {
    "figure.dpi": 170,
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.titley": 1,  # or else every drawing measures all the ticks, to place the title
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
    "font.sans-serif": ["DejaVu Sans"],
}
# All lengths are in inches. Margins are fixed, because a layout engine draws everything again.
_LEFT, _RIGHT, _BELOW, _ABOVE = 0.64, 0.14, 0.46, 0.28
_X_LABEL, _Y_LABEL = 0.26, 0.46  # from their axes
_LEGEND_ROW, _LEGEND_CHARACTER = 0.17, 0.065
_CREDIT_ROW, _CREDIT_CHARACTER = 0.1, 0.048

Panel = Callable[[Axes], list[Tip]]  # draws, and returns its tips in data coordinates


def chart(
    name: str,
    caption: Caption,
    alt: str,
    panels: Sequence[Panel],
    inches: tuple[float, float],
    columns: int = 3,
    *,
    ticks: bool = True,
    pdf: bool = True,
) -> Figure:
    """`inches` is the size of one panel. All share a legend and a line that credits the data."""
    columns = min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    with matplotlib.style.context(["default", _STYLE]):
        figure = matplotlib.figure.Figure()
        canvas = FigureCanvasAgg(figure)
        tips = [panel(figure.add_subplot()) for panel in panels]
        footer = _add_footer(figure, caption.credit, columns * inches[0])
        width, height = columns * inches[0], footer + rows * inches[1]
        figure.set_size_inches(width, height)
        beside, below = (_LEFT, _BELOW) if ticks else (_RIGHT, _RIGHT)
        inner = inches[0] - beside - _RIGHT, inches[1] - below - _ABOVE
        for index, axes in enumerate(figure.axes):
            row, column = divmod(index, columns)
            left, bottom = column * inches[0] + beside, height - (row + 1) * inches[1] + below
            axes.set_position((left / width, bottom / height, inner[0] / width, inner[1] / height))
            axes.xaxis.set_label_coords(0.5, -_X_LABEL / inner[1])
            axes.yaxis.set_label_coords(-_Y_LABEL / inner[0], 0.5)
        _lower_subscripts(figure)
        png, printed = io.BytesIO(), io.BytesIO()
        image = Image.frombytes("RGBA", *reversed(canvas.print_to_buffer()))
        image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(png, "png")
        targets = [
            Tip(x, image.height - y, tip.text)
            for axes, drawn in zip(figure.axes, tips, strict=True)
            for tip in drawn
            for x, y in [axes.transData.transform((tip.x, tip.y))]
        ]
        if pdf:  # takes as long as all the rest
            figure.savefig(printed, format="pdf", metadata={"CreationDate": None})
    return Figure(name, caption.text, alt, png.getvalue(), printed.getvalue(), image.size, targets)


def _lower_subscripts(figure: matplotlib.figure.Figure) -> None:
    in_legend = [text for legend in figure.legends for text in legend.get_texts()]
    for text in in_legend + [text for axes in figure.axes for text in axes.texts]:
        if match := SUBSCRIPTED.fullmatch(text.get_text()):
            text.set(text=match.expand(r"\1$_\\mathregular{\2}$"), parse_math=True)


def _add_footer(figure: matplotlib.figure.Figure, credit: str, width: float) -> float:
    """The credit, and the legend over it. Returns their height."""
    lines, inches = textwrap.wrap(credit, int(width / _CREDIT_CHARACTER)), figure.dpi_scale_trans
    text = figure.text(width / 2, 0.04, "\n".join(lines), size=6, color="#666666")
    text.set(transform=inches, ha="center", va="bottom")
    height = 0.04 + _CREDIT_ROW * len(lines)
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if not entries:
        return height
    column = 0.35 + _LEGEND_CHARACTER * max(map(len, entries))
    rows = math.ceil(len(entries) / max(1, int(width / column)))
    figure.legend(
        entries.values(), entries, ncols=math.ceil(len(entries) / rows), loc="lower center"
    ).set_bbox_to_anchor((width / 2, height - 0.06), inches)
    return height + rows * _LEGEND_ROW + 0.1
