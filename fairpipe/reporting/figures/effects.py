"""Every effect that the papers print, against ours."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fairpipe.pages.charts import chart
from fairpipe.reporting.effects import comparable
from fairpipe.reporting.figures.figure import Figure, method_styles
from fairpipe.reporting.labels import ORIGIN_LABELS
from fairpipe.reporting.results import GAP

_PANELS = {
    "Change in the gap": [GAP],
    "Change in macro-F1 or accuracy": ["macro_f1", "accuracy"],
    "Relative improvement (RIM)": ["rim"],
}


def effects_figure(effects: pd.DataFrame) -> Figure | None:
    effects = comparable(effects)
    if effects.empty:
        return None
    styles = method_styles(effects.result)
    panels = [
        partial(_draw, title, shown, styles)
        for title, metrics in _PANELS.items()
        if len(shown := effects[effects.metric.isin(metrics)])
    ]
    origins = dict.fromkeys(ORIGIN_LABELS[result.first.origin] for result in effects.result)
    credit = f"Changes from the baseline in the papers' tables. Ours: {'; '.join(origins).lower()}."
    text = (
        "A point is one cell of the papers' tables, as a change from that table's baseline. Bars "
        "are our 95% intervals. On the diagonal we agree with the paper, and in the shaded corners "
        "the signs differ. A hollow point is a setting where our plain model has no gap to close."
    )
    drawn = chart(panels, (3.3, 3.3), credit=credit, pdf=True)
    return Figure("effects", "Every printed effect against ours", text, drawn)


def _draw(
    title: str, effects: pd.DataFrame, styles: Mapping[str, dict[str, Any]], axes: Axes
) -> None:
    for _, rows in effects.groupby("method", sort=False):
        results = rows.result.tolist()
        style = styles[results[0].label]
        hollow = np.array([result.setting.has_no_gap for result in results])
        axes.vlines(rows.published, rows.low, rows.high, style["color"], linewidth=0.7, alpha=0.5)
        solid = rows.published[~hollow], rows.ours[~hollow]
        axes.plot(*solid, linestyle="", markersize=5.5, label=results[0].label, **style)
        outline: dict[str, Any] = style | {"mfc": "white", "mec": style["color"], "mew": 0.8}
        axes.plot(rows.published[hollow], rows.ours[hollow], linestyle="", markersize=4, **outline)
    values = np.r_[effects.published, effects.ours.clip(-1, 1.5), 0]
    low, high = np.array([values.min(), values.max()]) + np.ptp(values) * np.array([-0.08, 0.08])
    for across, up in ([low, 0], high), ([0, high], low):
        axes.fill_between(across, 0, up, color="#f3f1ea", linewidth=0, zorder=0)
    axes.axline((0, 0), slope=1, color="#888888", linewidth=0.7, linestyle="--", zorder=1)
    axes.set(title=title, xlabel="published", ylabel="ours", xlim=(low, high), ylim=(low, high))
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
