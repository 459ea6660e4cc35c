"""The papers' figures, drawn from our runs. Each raises `NotRun` if it would be empty."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from fairpipe.pages.charts import COLOURS, chart
from fairpipe.reporting.claims.ranges import EPSILON_PLATEAU, paper_epsilon
from fairpipe.reporting.claims.subramanian import FIGURE_LINES, FIGURE_POINTS
from fairpipe.reporting.figures import BAND, FRONTIER_CAPTION, Figure, frontier_chart, method_styles
from fairpipe.reporting.labels import GAP
from fairpipe.reporting.published import NotRun, Replication
from fairpipe.reporting.results import Result, source_note

_MAX_TICKS = 7


def frontiers_figure(ours: Replication) -> Figure:
    figure = ours.published
    points = {
        setting: setting.results(FIGURE_POINTS, figure.rule)
        for setting in ours.settings.values()
        if setting.results([*FIGURE_POINTS, *FIGURE_LINES])
    }
    if not points:
        raise NotRun
    caption, drawn = f"{figure.caption} {FRONTIER_CAPTION}", frontier_chart(points, FIGURE_LINES)
    return Figure(figure.file_name, figure.title, caption, drawn, figure.notes)


def epsilon_figure(
    ours: Replication, variant: str, baseline: str = "finetuned", plateau: bool = False
) -> Figure:
    """Plot the word perturbation and a variant against ε. The variant has its own `baseline`."""
    figure, full = ours.published, ours.result("perturb_word")
    baselines = {full: ours.result("finetuned"), ours.result(variant): ours.result(baseline)}
    panels = [partial(_draw_sweeps, baselines, metric, plateau) for metric in (GAP, "accuracy")]
    caption = f"{figure.caption} Test scores at {full.setting.label}, with 95% intervals."
    drawn = chart(panels, (3.9, 2.3), credit=source_note([full.setting]), pdf=True)
    return Figure(figure.file_name, figure.title, caption, drawn)


def maps_figure(ours: Replication) -> Figure:
    figure, results = ours.published, [ours.result("finetuned"), ours.result("perturb_word")]
    if not all("map" in result.first.details for result in results):
        raise NotRun
    panels = [partial(_draw_map, result) for result in results]
    drawn = chart(panels, (3.2, 3.0), credit=source_note(ours.settings.values()), pdf=True)
    return Figure(figure.file_name, figure.title, figure.caption, drawn)


FIGURES: dict[str, Callable[[Replication], Figure]] = {
    "subramanian2021.figure2": frontiers_figure,
    "subramanian2021.figure3": frontiers_figure,
    "wang2021.figure3": partial(
        epsilon_figure, variant="perturb_word_frozen", baseline="finetuned_frozen"
    ),
    "wang2021.figure4": partial(epsilon_figure, variant="perturb_word_static"),
    "wang2021.figure5": partial(epsilon_figure, variant="perturb_noise", plateau=True),
    "wang2021.figure6": maps_figure,
}


def _draw_sweeps(
    baselines: Mapping[Result, Result], metric: str, plateau: bool, axes: Axes
) -> None:
    styles, ticks = method_styles(baselines), set()
    for chosen, baseline in baselines.items():
        sweep = {size: result for size, result in chosen.sweep("epsilon").items() if size > 0}
        estimates = [result.estimate(metric) for result in sweep.values()]
        if metric == GAP:
            estimates = [baseline.estimate(GAP) - estimate for estimate in estimates]
        scores = [estimate.interval() for estimate in estimates]
        style, sizes = styles[chosen.label], list(sweep)
        band = [score.low for score in scores], [score.high for score in scores]
        axes.fill_between(sizes, *band, color=style["color"], **BAND)
        axes.plot(sizes, [score.value for score in scores], label=chosen.label, ms=5, **style)
        for size, score in zip(sizes, scores, strict=True):
            if sweep[size].failures:
                axes.text(size, score.value, " failed", size=7, va="bottom")
        ticks.update(sizes)
    for baseline, dashes in zip(dict.fromkeys(baselines.values()), cycle(["--", ":"])):
        level = 0 if metric == GAP else baseline.value(metric)
        axes.axhline(level, color=baseline.first.colour, ls=dashes, lw=0.9, label=baseline.label)

    run = next(iter(baselines)).first
    if plateau and paper_epsilon(run):
        ends = np.multiply(EPSILON_PLATEAU, run.config["epsilon"] / paper_epsilon(run))
        axes.axvspan(*ends, color="#f3f1ea", zorder=0, label="the paper's plateau")
    unit = ", as a share of the embedding norm" if run.config.get("relative") else ""
    axes.set(xscale="log", xlabel=f"ε{unit}", ylabel="gap removed" if metric == GAP else metric)
    shown = sorted(ticks)[:: 1 + (len(ticks) > _MAX_TICKS)]
    axes.set(xticks=shown, xticklabels=[f"{tick:g}" for tick in shown])
    axes.minorticks_off()


def _draw_map(result: Result, axes: Axes) -> None:
    """Draw the t-SNE histogram, with each dot's area proportional to the rows in its bin."""
    counts = np.array(result.first.details["map"])  # [group, x, y]
    for group, (name, colour) in enumerate(zip(result.first.group_names, cycle(COLOURS))):
        x, y = np.nonzero(counts[group])
        sizes = 60 * counts[group, x, y] / counts.max()
        axes.scatter(x + 0.25 * group, y, sizes, colour, alpha=0.65, linewidths=0)
        axes.plot([], "o", color=colour, label=name)
    axes.set(title=result.label, xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#bbbbbb")
