"""A chart with its caption, and the style of each method in it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from fairpipe.pages.charts import Chart
from fairpipe.reporting.results import Result

BAND: dict[str, Any] = {"alpha": 0.13, "linewidth": 0, "zorder": 1}
_MARKERS = "os^vDPX<>p"


@dataclass(frozen=True)
class Figure:
    name: str  # of its files
    title: str
    text: str
    chart: Chart
    notes: Sequence[str] = ()


def method_styles(results: Iterable[Result]) -> dict[str, dict[str, Any]]:
    """By label, keywords for `Axes.plot`. Labels of one colour differ in their markers."""
    styles: dict[str, dict[str, Any]] = {}
    used: Counter[str] = Counter()
    for result in results:
        if result.label not in styles:
            colour = result.first.colour
            marker = _MARKERS[used[colour] % len(_MARKERS)]
            used[colour] += 1
            styles[result.label] = {"color": colour, "marker": marker, "mec": "white", "mew": 0.4}
    return styles
