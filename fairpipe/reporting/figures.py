"""A captioned figure, the methods' styles, and the chart of macro-F1 against fairness."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fairpipe.pages.charts import Chart, chart
from fairpipe.reporting.labels import GAP
from fairpipe.reporting.results import Result, Setting, source_note

Styles = dict[str, dict[str, Any]]  # by label: keywords for `Axes.plot`

BAND: dict[str, Any] = {"alpha": 0.13, "linewidth": 0, "zorder": 1}
FRONTIER_CAPTION = (
    "Up and to the right is better. Lines are the frontiers that dev chose, at their mean test "
    "scores. Large markers are the chosen models, pale if a run failed. Bands and bars are 95% "
    "intervals."
)
_MARKERS = "os^vDPX<>p"
_MARGIN = 0.03  # of macro-F1, shown to the left of the lowest chosen model
_MAX_BANDS = 3  # more would hide each other


@dataclass(frozen=True)
class Figure:
    name: str  # the stem of its file names
    title: str
    caption: str
    chart: Chart
    notes: Sequence[str] = ()


def method_styles(results: Iterable[Result]) -> Styles:
    """Each method's colour and marker. Methods that share a colour get different markers."""
    styles = {}
    used: Counter[str] = Counter()
    for label, colour in {result.label: result.first.colour for result in results}.items():
        marker = _MARKERS[used[colour] % len(_MARKERS)]
        used[colour] += 1
        styles[label] = {"color": colour, "marker": marker, "mec": "white", "mew": 0.4}
    return styles


def frontier_chart(
    points: Mapping[Setting, Sequence[Result]], lines: Sequence[str], *, pdf: bool = True
) -> Chart:
    """A panel for each setting, with its `points` and the frontiers of the methods in `lines`."""
    styles = method_styles(each for at in points for each in [*points[at], *at.results(lines)])
    panels = [
        partial(_draw, at.label if len(points) > 1 else "", points[at], at.results(lines), styles)
        for at in points
    ]
    inches = (5.6, 3.6) if len(panels) == 1 else (3.1, 2.9)
    return chart(panels, inches, credit=source_note(points), pdf=pdf)


def _draw(
    title: str, points: Sequence[Result], lines: Sequence[Result], styles: Styles, axes: Axes
) -> None:
    for result in lines:
        _draw_line(axes, result.frontier, styles[result.label], len(lines) <= _MAX_BANDS)
    for result in points:
        if not math.isnan(result.value(GAP)):
            _draw_point(axes, result, styles[result.label])
    for result in [*points, *lines]:  # for the legend
        line = "-" if result in lines else ""
        axes.plot([], linestyle=line, label=result.label, **styles[result.label])
    axes.set(title=title, xlabel="macro-F1", ylabel="fairness, 1 − gap")
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    # Crop the frontiers' tails, which can reach chance level and would squeeze the other points.
    lowest = min(result.value("macro_f1") for result in [*points, *lines])
    axes.set_xlim(left=max(axes.get_xlim()[0], lowest - _MARGIN))


def _draw_line(axes: Axes, points: Sequence[Result], style: dict, with_band: bool) -> None:
    f1 = [point.value("macro_f1") for point in points]
    axes.plot(f1, [point.value("fairness") for point in points], markersize=3.5, **style)
    if points and with_band:
        intervals = [point.interval("fairness") for point in points]
        band = sorted((x, y.low, y.high) for x, y in zip(f1, intervals, strict=True))
        axes.fill_between(*np.transpose(band), color=style["color"], **BAND)


def _draw_point(axes: Axes, result: Result, style: dict) -> None:
    x, y = result.interval("macro_f1"), result.interval("fairness")
    bars = [x.low, x.high, np.nan, x.value, x.value], [y.value, y.value, np.nan, y.low, y.high]
    axes.plot(*bars, color=style["color"], alpha=0.4, linewidth=0.7, zorder=1.5)
    layer = 4 if result is result.setting.plain else 3
    axes.plot(x.value, y.value, ms=7, zorder=layer, alpha=0.35 if result.failures else 1, **style)
