"""The papers' published effects beside ours. An effect is a difference from the baseline."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fairpipe.pages.charts import chart
from fairpipe.pages.numbers import number
from fairpipe.reporting.figures import Figure, Styles, method_styles
from fairpipe.reporting.labels import GAP, ORIGIN_LABELS
from fairpipe.reporting.published import PUBLISHED, NotRun, Replication
from fairpipe.reporting.results import Setting, repeat_range

COLUMNS = ["table", "setting", "method", "metric", "published", "ours", "low", "high"]

_SIZEABLE = 0.05
_SCORES = ["macro_f1", "accuracy"]
_PANELS = {
    "Change in the gap": [GAP],
    "Change in macro-F1 or accuracy": _SCORES,
    "Relative improvement (RIM)": ["rim"],
}


def effects_table(settings: Sequence[Setting]) -> pd.DataFrame:
    """A frame of `COLUMNS` and our `result` for each effect. Ours are NaN if it was not run."""
    rows = []
    for table in PUBLISHED.values():
        ours = Replication(table, settings)
        methods = [method for method in table.methods if method != table.baseline]
        for setting, method, metric in product(table.settings, methods, table.metrics):
            is_change = metric == "rim"  # RIM is already relative to the baseline
            baseline = 0 if is_change else table.value(metric, table.baseline, setting)
            published = round(table.value(metric, method, setting) - baseline, table.decimals)
            row: list[object] = [table.key, setting, method, metric, published]
            with suppress(NotRun):
                effect = ours.score(metric, method, setting)
                if not is_change:
                    effect -= ours.score(metric, table.baseline, setting)
                interval = effect.interval()
                row += [interval.value, interval.low, interval.high, effect.results[0]]
            rows.append(dict(zip([*COLUMNS, "result"], row, strict=False)))
    return pd.DataFrame(rows, columns=[*COLUMNS, "result"])


def effects_figure(effects: pd.DataFrame) -> Figure | None:
    effects = effects[effects.ours.notna()].copy()
    if effects.empty:
        return None
    fairness = effects.metric == "fairness"  # a rise in fairness is drawn as a fall in the gap
    flipped = -effects.loc[fairness, ["published", "ours", "high", "low"]].to_numpy()
    effects.loc[fairness, ["published", "ours", "low", "high"]] = flipped
    effects.loc[fairness, "metric"] = GAP

    panels = [
        partial(_draw, title, shown, method_styles(effects.result))
        for title, metrics in _PANELS.items()
        if len(shown := effects[effects.metric.isin(metrics)])
    ]
    settings = [result.setting for result in effects.result]
    origins = "; ".join(dict.fromkeys(ORIGIN_LABELS[each.first.origin] for each in settings))
    credit = f"Changes from each table's baseline. {origins}. Repeats: {repeat_range(settings)}."
    note = (
        "A point is one cell of the papers' tables, as a change from that table's baseline. Bars "
        "are our 95% intervals. On the diagonal we agree with the paper, and in the shaded corners "
        "the signs differ. A hollow point is a setting where our plain model has no gap to close. "
        "RIM is the relative gain in accuracy plus the relative fall in the gap."
    )
    drawn = chart(panels, (3.3, 3.3), credit=credit, pdf=True)
    return Figure(
        "effects", "Every printed effect against ours", _agreement(effects), drawn, [note]
    )


def _agreement(effects: pd.DataFrame) -> str:
    """A sentence on how well our changes match the published ones, each counted once."""
    gaps = effects[effects.metric == GAP].drop_duplicates(["setting", "method"])
    scores = effects[effects.metric.isin(_SCORES)].drop_duplicates(["setting", "method", "metric"])
    sizeable = gaps[gaps.published.abs() >= _SIZEABLE]
    if sizeable.empty or min(gaps.published.nunique(), gaps.ours.nunique()) < 3:
        return ""
    same = sizeable[np.sign(sizeable.published) == np.sign(sizeable.ours)]
    return (
        f"In {len(sizeable)} places the papers' tables show a method moving the gap by {_SIZEABLE} "
        f"or more. Our estimate has the same sign in {len(same)}, and in "
        f"{(same.low * same.high > 0).sum()} of those its interval excludes zero. Over all "
        f"{len(gaps)} printed changes, the correlation is "
        f"{number(gaps.published.corr(gaps.ours), 2)}. For the {len(scores)} changes in macro-F1 "
        f"or accuracy, it is {number(scores.published.corr(scores.ours), 2)}."
    )


def _draw(title: str, effects: pd.DataFrame, styles: Styles, axes: Axes) -> None:
    effects = effects.assign(no_gap=[each.setting.has_no_gap for each in effects.result])
    for _, rows in effects.groupby("method", sort=False):
        label = rows.result.iloc[0].label
        style, no_gap = styles[label], rows.no_gap
        outline: dict = style | {"mfc": "white", "mec": style["color"], "mew": 0.8}
        axes.vlines(rows.published, rows.low, rows.high, style["color"], linewidth=0.7, alpha=0.5)
        axes.plot(rows.published[~no_gap], rows.ours[~no_gap], ls="", ms=5.5, label=label, **style)
        axes.plot(rows.published[no_gap], rows.ours[no_gap], ls="", ms=4, **outline)
    with_gap = effects[~effects.no_gap]
    ours = np.r_[effects.ours, with_gap.low, with_gap.high].clip(-1, 1.5)  # RIM has no bounds
    values = np.r_[effects.published, ours[~np.isnan(ours)], 0]
    low, high = values.min() - 0.04 * np.ptp(values), values.max() + 0.04 * np.ptp(values)
    for across, up in ([low, 0], high), ([0, high], low):
        axes.fill_between(across, 0, up, color="#f3f1ea", linewidth=0, zorder=0)
    axes.axline((0, 0), slope=1, color="#888888", linewidth=0.7, linestyle="--", zorder=1)
    axes.set(title=title, xlabel="published", ylabel="ours", xlim=(low, high), ylim=(low, high))
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
