"""Macro-F1 against fairness: a line for each method's frontier, and a point for its choice."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fairpipe.pages.charts import Chart, chart
from fairpipe.reporting.figures.figure import BAND, method_styles
from fairpipe.reporting.results import GAP, Result, Setting, data_credit

READING = (
    "Up and to the right is better. Lines are the frontiers that dev chose, at their mean test "
    "scores. Large markers are the chosen models, pale if a run failed. Bands and bars are 95% "
    "intervals."
)
_ROOM = 0.03  # of macro-F1, beside the chosen models
_MOST_BANDS = 3  # more would hide each other


def frontier_chart(
    points: Mapping[Setting, Sequence[Result]], lines: Collection[str], *, pdf: bool = True
) -> Chart:
    """A panel for each setting, with its `points` and the frontiers of the methods in `lines`."""
    shown = (result for setting in points for result in [*points[setting], *setting.results(lines)])
    styles = method_styles(shown)
    panels = [
        partial(_draw, setting, points[setting], lines, styles, titled=len(points) > 1)
        for setting in points
    ]
    inches = (5.6, 3.6) if len(panels) == 1 else (3.1, 2.9)
    return chart(panels, inches, credit=data_credit(points), pdf=pdf)


def _draw(
    setting: Setting,
    points: Sequence[Result],
    lines: Collection[str],
    styles: Mapping[str, dict[str, Any]],
    axes: Axes,
    titled: bool,
) -> None:
    with_line = setting.results(lines)
    for result in with_line:
        frontier = setting.frontier(result.method)
        _draw_frontier(axes, frontier, styles[result.label], len(with_line) <= _MOST_BANDS)
    for result in points:
        _draw_point(axes, result, styles[result.label])
    for method, label in {result.method: result.label for result in [*points, *with_line]}.items():
        axes.plot([], linestyle="-" if method in lines else "", label=label, **styles[label])
    axes.set(title=setting.label * titled, xlabel="macro-F1", ylabel="fairness, 1 − gap")
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    # A frontier's tail can reach chance level, and would squeeze all else against the right edge.
    chosen = [result.value("macro_f1") for result in [*points, *with_line]]
    ends = [point.value("macro_f1") for name in lines for point in setting.frontier(name)[-1:]]
    left, right = axes.get_xlim()
    axes.set_xlim(max(left, min(chosen) - _ROOM), min(right, max(chosen + ends) + _ROOM))


def _draw_frontier(
    axes: Axes, frontier: Sequence[Result], style: dict[str, Any], with_band: bool
) -> None:
    f1, fairness = ([point.value(name) for point in frontier] for name in ("macro_f1", "fairness"))
    axes.plot(f1, fairness, markersize=3.5, **style)
    if frontier and with_band:
        intervals = [point.interval("fairness") for point in frontier]
        band = sorted((x, y.low, y.high) for x, y in zip(f1, intervals, strict=True))
        axes.fill_between(*np.transpose(band), color=style["color"], **BAND)


def _draw_point(axes: Axes, result: Result, style: dict[str, Any]) -> None:
    if math.isnan(result.value(GAP)):
        return
    x, y = result.interval("macro_f1"), result.interval("fairness")
    bars = [x.low, x.high, np.nan, x.value, x.value], [y.value, y.value, np.nan, y.low, y.high]
    axes.plot(*bars, color=style["color"], alpha=0.4, linewidth=0.7, zorder=1.5)
    layer, alpha = 4 if result is result.setting.plain else 3, 0.35 if result.failures else 1
    axes.plot(x.value, y.value, markersize=7, zorder=layer, alpha=alpha, **style)
