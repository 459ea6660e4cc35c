"""The plot of each group's rates against the threshold."""

from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import findfont, get_font

from fairpipe.auditing.scores import Audit
from fairpipe.reporting.document import Caption, Figure, Strong, Text, Tip
from fairpipe.reporting.figures import styles
from fairpipe.reporting.figures.chart import chart
from fairpipe.tables.headers import listed

_COLOURS = (styles.BLUE, styles.VERMILION, styles.GREEN, styles.PINK, styles.ORANGE, styles.INDIGO)
_LONGEST_NAME = 28
_TITLES = {
    "selection_rate": "selection rate",
    "recall": "true-positive rate",
    "false_positive_rate": "false-positive rate",
}


class PlainCaption(Caption):
    """The page says where the rows are from."""

    credit = ""

    @property
    def text(self) -> Text:
        return [Strong(f"{self.title}."), f" {self.explanation}"]


def threshold_figure(audit: Audit, name: str) -> Figure:
    """For an audit of scores. It draws as many of the largest groups as there are colours."""
    shown = np.sort(np.argsort(-audit.sizes.sum(axis=0), stable=True)[: len(_COLOURS)]).tolist()
    letters = get_font(findfont("DejaVu Sans")).get_charmap()
    legend, explanation = {}, []
    for group in shown:
        legend[group] = own = audit.groups[group]
        if len(own) > _LONGEST_NAME or not all(ord(letter) in letters for letter in own):
            legend[group] = f"group {group + 1}"
            explanation.append(f"Group {group + 1} is {listed([own])}.")
    if len(shown) < len(audit.groups):
        explanation.append(f"These are the {len(shown)} largest groups.")
    if audit.threshold is not None:
        explanation.append(f"The upright line is the threshold in use, {audit.threshold:g}.")
    caption = PlainCaption("Each group's rates at other thresholds", " ".join(explanation), [])
    panels = [partial(_panel, audit, rate, legend) for rate in _TITLES]
    return chart(name, caption, caption.title, panels, (4.8, 2.1), columns=1, pdf=False)


def _panel(audit: Audit, rate: str, legend: dict[int, str], axes: Axes) -> list[Tip]:
    assert audit.curves is not None
    thresholds, rates, tips = audit.curves.thresholds, audit.curves.rates[rate], []
    for (group, label), colour, line in zip(legend.items(), _COLOURS, cycle(["-", "--", ":"])):
        # A label that starts with an underscore would be hidden.
        axes.plot(thresholds, rates[:, group], line, color=colour, label=f" {label}")
        tips += [
            Tip(x, y, f"{audit.groups[group]}\n{_TITLES[rate]} {y:.1%} at {x:.3g}")
            for x, y in zip(thresholds[::5], rates[::5, group], strict=True)
            if not np.isnan(y)
        ]
    if audit.threshold is not None:
        axes.axvline(audit.threshold, color=styles.GREY, linewidth=0.8)
    axes.set(xlabel="threshold", ylabel=_TITLES[rate], ylim=(-0.02, 1.02))
    return tips
