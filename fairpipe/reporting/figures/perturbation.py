"""Wang et al.'s Figures 3 to 6: what the perturbation does as it grows, and to the vectors."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fairpipe.pages.charts import COLOURS, chart
from fairpipe.reporting.claims.ranges import PLATEAU, paper_epsilon
from fairpipe.reporting.claims.wang_runs import FROZEN_SETTING
from fairpipe.reporting.figures.figure import BAND, Figure, method_styles
from fairpipe.reporting.labels import HEADLINE_SETTING
from fairpipe.reporting.results import GAP, Benchmark, Result, data_credit

_MOST_TICKS = 7
# Each figure's setting, subject, and methods with their baselines. It needs the first of them.
_SWEEPS = {
    3: (
        FROZEN_SETTING,
        "A frozen encoder against one that trains, each measured from its own baseline.",
        {"perturb_word_frozen": "finetuned_frozen", "perturb_word": "finetuned"},
    ),
    4: (
        HEADLINE_SETTING,
        "A static group head against one that keeps learning.",
        {"perturb_word_static": "finetuned", "perturb_word": "finetuned"},
    ),
    5: (
        HEADLINE_SETTING,
        "The size of the perturbation. On its plateau the paper removes 0.275 to 0.325 of the gap.",
        {"perturb_word": "finetuned", "perturb_noise": "finetuned"},
    ),
}


class _Arm(NamedTuple):
    baseline: Result
    by_epsilon: Mapping[float, Result]  # rising, and without zero: the axis is logarithmic


def perturbation_figures(benchmark: Benchmark) -> Iterator[Figure]:
    for number, (name, subject, baselines) in _SWEEPS.items():
        setting = benchmark.find(name, "tweets_text", finetuned=True)
        if not setting or next(iter(baselines)) not in setting.grids:
            continue
        arms = []
        for method, plain in baselines.items():
            sweep = {size: run for size, run in setting.sweep(method, "epsilon").items() if size}
            if sweep and (baseline := setting.result(plain)):
                arms.append(_Arm(baseline, sweep))
        if arms:
            panels = [
                partial(_draw_sweep, arms, metric, number == 5) for metric in (GAP, "accuracy")
            ]
            text = f"{subject} Test scores at {setting.label}, with 95% intervals."
            drawn = chart(panels, (3.9, 2.3), credit=data_credit([setting]), pdf=True)
            yield Figure(f"wang_figure{number}", f"Wang et al., Figure {number}", text, drawn)

    if setting := benchmark.find(HEADLINE_SETTING, "tweets_text", finetuned=True):
        panels = [
            partial(_draw_map, result, np.array(maps[0]))
            for result in setting.results(["finetuned", "perturb_word"])
            if (maps := [details["map"] for details in result.runs.details if "map" in details])
        ]
        if panels:
            text = (
                f"t-SNE of one class's sentence vectors at {setting.label}, counted on a grid. A "
                "projection can only suggest. The probes below measure."
            )
            drawn = chart(panels, (3.2, 3.0), credit=data_credit([setting]), pdf=True)
            yield Figure("wang_figure6", "Wang et al., Figure 6", text, drawn)


def _draw_sweep(arms: Sequence[_Arm], metric: str, plateau: bool, axes: Axes) -> None:
    styles = method_styles(result for arm in arms for result in arm.by_epsilon.values())
    for baseline, by_epsilon in arms:
        sizes, results = list(by_epsilon), list(by_epsilon.values())
        estimates = [result.estimate(metric) for result in results]
        if metric == GAP:
            estimates = [baseline.estimate(GAP) - estimate for estimate in estimates]
        scores = [estimate.interval() for estimate in estimates]
        style, values = styles[results[0].label], [score.value for score in scores]
        band = [score.low for score in scores], [score.high for score in scores]
        axes.fill_between(sizes, *band, color=style["color"], **BAND)
        axes.plot(sizes, values, label=results[0].label, markersize=5, **style)
        for size, value, result in zip(sizes, values, results, strict=True):
            if result.failures:
                axes.annotate("failed", (size, value), (0, 5), textcoords="offset points", size=7)
    for baseline, dashes in zip(dict.fromkeys(arm.baseline for arm in arms), cycle(["--", ":"])):
        level = 0 if metric == GAP else baseline.value(metric)
        axes.axhline(level, color=baseline.first.colour, ls=dashes, lw=0.9, label=baseline.label)

    size, first = next(iter(arms[0].by_epsilon.items()))
    if plateau:
        ends = np.multiply(PLATEAU, size / paper_epsilon(first.first))
        axes.axvspan(*ends, color="#f3f1ea", zorder=0, label="the paper's plateau")
    ticks = sorted({size for arm in arms for size in arm.by_epsilon})
    ticks = ticks[:: -(-len(ticks) // _MOST_TICKS)]
    unit = ", as a share of the embedding norm" if first.first.config.get("relative") else ""
    axes.set(xscale="log", xlabel=f"ε{unit}", ylabel="gap removed" if metric == GAP else metric)
    axes.set(xticks=ticks, xticklabels=[f"{tick:g}" for tick in ticks])
    axes.minorticks_off()


def _draw_map(result: Result, counts: np.ndarray, axes: Axes) -> None:
    """`counts` is [group, x, y]. A dot's area is the number of rows in its square."""
    for group, (name, colour) in enumerate(zip(result.first.group_names, cycle(COLOURS))):
        x, y = np.nonzero(counts[group])
        sizes = 60 * counts[group, x, y] / counts.max()
        axes.scatter(x + 0.25 * group, y, sizes, colour, alpha=0.65, linewidths=0)
        axes.plot([], "o", color=colour, label=name)
    axes.set(title=result.label, xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#bbbbbb")
