"""Charts in the pages' style. The same drawing always gives the same bytes."""

import base64
import io
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from fairpipe.pages import Markdown

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9")

_STYLE = {
    "figure.dpi": 170,
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.titley": 1,  # automatic placement is slow: it measures all the ticks
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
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
}
_LEGEND_ROW, _LEGEND_CHARACTER, _CREDIT_ROW, _CREDIT_CHARACTER = 0.18, 0.065, 0.11, 0.05  # inches


@dataclass(frozen=True)
class Chart:
    png: bytes
    pdf: bytes  # empty unless requested

    @property
    def data_uri(self) -> Markdown:
        """The PNG as a URI, for `![text](data_uri)` in a page that is only written as HTML."""
        return Markdown(f"data:image/png;base64,{base64.b64encode(self.png).decode()}")


def chart(
    panels: Sequence[Callable[[Axes], object]],
    inches: tuple[float, float],
    *,
    columns: int = 3,
    credit: str = "",
    pdf: bool = False,
) -> Chart:
    """Draw a grid of panels, each of size `inches`, with one legend and a small credit line."""
    columns = min(columns, len(panels))
    rows, width = math.ceil(len(panels) / columns), columns * inches[0]
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure()
        for index, draw in enumerate(panels, start=1):
            draw(figure.add_subplot(rows, columns, index))
        footer = _add_footer(figure, credit, width)
        height = rows * inches[1] + footer
        figure.set_size_inches(width, height)
        figure.tight_layout(pad=0.6, w_pad=1.5, h_pad=1.2, rect=(0, footer / height, 1, 1))
        figure.set_layout_engine(None)  # or else saving draws everything twice
        raw_png, png, pdf_file = io.BytesIO(), io.BytesIO(), io.BytesIO()
        figure.savefig(raw_png, format="png", pil_kwargs={"compress_level": 0})
        if pdf:
            figure.savefig(pdf_file, format="pdf", metadata={"CreationDate": None})
    # A palette makes the file a third of the size.
    Image.open(raw_png).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(png, "png")
    return Chart(png.getvalue(), pdf_file.getvalue())


def _add_footer(figure: Figure, credit: str, width: float) -> float:
    """Add the credit line with the legend above it, and return their height in inches."""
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
    widest = 0.4 + _LEGEND_CHARACTER * max(map(len, entries))
    rows = math.ceil(len(entries) / max(1, int(width / widest)))
    columns = math.ceil(len(entries) / rows)
    legend = figure.legend(entries.values(), entries, ncols=columns, loc="lower center")
    legend.set_bbox_to_anchor((width / 2, height - 0.06), inches)
    return height + rows * _LEGEND_ROW + 0.04
