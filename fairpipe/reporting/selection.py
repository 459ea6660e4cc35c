"""Model selection rules. Each picks one run of a method in every repeat and fold, by dev scores.

- `main`: the lowest DTO. For fine-tuning, as in Wang et al., the lowest gap among the runs that
  reach the minimum accuracy. For a method that cross-validates, the run that `fit` would save.
- `table`: Subramanian et al.'s tables. For INLP, the best harmonic mean of macro-F1 and fairness.
  For other methods, the lowest gap among the runs that reach INLP's macro-F1.
- `figure`: their figures. For LDAM_iw, the lowest gap. For other methods, the best macro-F1.
"""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from fairpipe.evaluation import metrics

RULES = ("main", "table", "figure")
SETTING = ["dataset", "setting", "finetuned"]
SPLIT = ["repeat", "fold"]  # these columns identify one train/dev split
EDGE_GAIN = 0.005  # a grid's edge is flagged if its dev DTO beats its neighbour's by this much

_SEARCH = [*SETTING, *SPLIT, "method"]


def with_choices(records: pd.DataFrame) -> pd.DataFrame:
    """Add dev scores and two flags per rule: `<rule>` (chosen) and `<rule>_met` (eligible)."""
    runs = _with_dev_scores(records.reset_index(drop=True))
    healthy = runs.status == "ok"
    f1, gap = runs.dev_macro_f1, runs.dev_gap.fillna(0)  # with one group, macro-F1 decides

    min_accuracy = pd.Series([details.get("floor") for details in runs.details], dtype=float)
    accurate = runs.dev_accuracy >= min_accuracy
    by_gap = _lowest(runs, runs.dev_gap.where(accurate).fillna(np.inf), -runs.dev_accuracy)
    main = by_gap.where(runs.finetuned, _lowest(runs, runs.dev_dto))
    # `fit` chooses none of a grid's runs if it prefers a plain model that is not in the grid.
    follows_fit = runs.cross_validates & runs.groupby(_SEARCH).fit_choice.transform("any")
    runs["main"] = runs.fit_choice.where(follows_fit, main)
    runs["main_met"] = healthy & (accurate | min_accuracy.isna())

    in_paper = (runs.family == "paper") & ~runs.finetuned
    inlp = (runs.method == "inlp") & _lowest(runs, -harmonic_mean(f1, 1 - gap))
    min_f1 = f1.where(inlp).groupby([runs[key] for key in SETTING + SPLIT]).transform("max")
    has_one_run = ~runs.duplicated(_SEARCH, keep=False)
    reaches_min_f1 = (f1 >= min_f1.fillna(0)) | has_one_run
    others = _lowest(runs, gap.where(reaches_min_f1, np.inf), -f1)
    runs["table"] = in_paper & inlp.where(runs.method == "inlp", others)
    runs["table_met"] = healthy & reaches_min_f1

    runs["figure"] = in_paper & _lowest(runs, gap.where(runs.method == "ldam_iw", -f1))
    runs["figure_met"] = healthy
    return runs


def harmonic_mean(f1: Any, fairness: Any) -> Any:
    f1, fairness = np.maximum(f1, 0), np.maximum(fairness, 0)
    return 2 * f1 * fairness / np.maximum(f1 + fairness, np.finfo(float).tiny)


def grid_edges(grid: pd.DataFrame, chosen: pd.DataFrame) -> dict[str, float]:
    """The hyperparameter values at a grid's edge that most splits chose, with dev DTO falling."""
    columns = [*SPLIT, "config", "dev_dto"]
    searched = defaultdict(list)
    for repeat, fold, config, dto in grid[columns].to_numpy():
        searched[repeat, fold].append((config, dto))
    still_falling = Counter(
        (key, value)
        for repeat, fold, config, dto in chosen[columns].to_numpy()
        for key, value in config.items()
        if _neighbour_dto(config, key, searched[repeat, fold]) > dto + EDGE_GAIN
    )
    return dict(end for end, splits in still_falling.items() if splits > len(chosen) / 2)


def frontier_points(grid: pd.DataFrame) -> list[pd.DataFrame]:
    """The points of a method's Pareto frontier by rising dev gap, each with one run per split.

    A point is a limit on the dev gap. Each split contributes its best run within the limit, or else
    its fairest. With one split, the points are the runs that are Pareto-optimal on dev.
    """
    valid = grid[(grid.status == "ok") & grid.dev_gap.notna()]
    gaps, f1 = valid.dev_gap.to_numpy(), valid.dev_macro_f1.to_numpy()
    frontiers = []
    for split in map(np.asarray, valid.groupby(SPLIT).indices.values()):
        by_gap = split[np.lexsort((-f1[split], gaps[split]))]
        best_so_far = np.maximum.accumulate(f1[by_gap])
        frontiers.append(by_gap[np.diff(best_so_far, prepend=-np.inf) > 0])
    if len(frontiers) < grid.groupby(SPLIT).ngroups:
        return []
    quantiles = np.linspace(0, 1, max(map(len, frontiers)))
    limits = np.quantile(gaps[np.concatenate(frontiers)], quantiles, method="nearest")
    picks = [np.maximum(np.searchsorted(gaps[runs], limits, "right") - 1, 0) for runs in frontiers]
    return [
        valid.iloc[[runs[pick] for runs, pick in zip(frontiers, point, strict=True)]]
        for point in np.unique(np.transpose(picks), axis=0)
    ]


def _with_dev_scores(runs: pd.DataFrame) -> pd.DataFrame:
    accuracy, f1, gap = np.empty((3, len(runs)))
    for rows in runs.groupby(SETTING).indices.values():  # a setting's tables have one shape
        counts = np.stack(runs.dev.to_numpy()[rows].tolist())
        accuracy[rows], f1[rows] = metrics.accuracy(counts), metrics.macro_f1(counts)
        gap[rows] = metrics.gap_rms(metrics.cell_recalls(counts))
    dto = metrics.dto(f1, np.nan_to_num(gap))
    return runs.assign(dev_accuracy=accuracy, dev_macro_f1=f1, dev_gap=gap, dev_dto=dto)


def _lowest(runs: pd.DataFrame, cost: pd.Series, tie_break: pd.Series | int = 0) -> pd.Series:
    """Mark the lowest-cost run of each search. A failed run is marked only if all failed."""
    ranked = runs[_SEARCH].assign(failed=runs.status != "ok", cost=cost, tie_break=tie_break)
    ranked = ranked.sort_values(["failed", "cost", "tie_break"], kind="stable")
    return (~ranked.duplicated(_SEARCH)).sort_index()


def _neighbour_dto(config: dict, key: str, searched: list[tuple[dict, float]]) -> float:
    """The dev DTO at the nearest other value of `key`; NaN unless `config` is at a grid edge."""
    value, numbers = config[key], (int, float)  # and not bool
    if type(value) not in numbers:
        return np.nan
    sides, neighbours = set(), []
    for other, dto in searched:
        if type(other.get(key)) in numbers and other[key] != value:
            sides.add(other[key] > value)
            differences = sum(other.get(name) != config[name] for name in config)
            neighbours.append((abs(other[key] - value), differences, dto))
    return min(neighbours)[-1] if len(sides) == 1 else np.nan
