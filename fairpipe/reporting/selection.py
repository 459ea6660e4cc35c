"""The benchmark's rules of choice. Each picks one run of a method in every repeat and fold.

They read dev's counts and never test's.

- `main`: the lowest DTO. A token-level run follows Wang et al.: the lowest gap at or above its
  accuracy floor. A method that cross-validates is taken at the run that `fit` would save.
- `table`: Subramanian et al.'s tables. INLP has the best harmonic mean of macro-F1 and fairness,
  and every other method the lowest gap at or above that macro-F1.
- `figure`: their figures. LDAM_iw has the lowest gap, and every other method the best macro-F1.
"""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from fairpipe.evaluation import metrics

RULES = ("main", "table", "figure")
SETTING = ["dataset", "setting", "finetuned"]
CUT = ["repeat", "fold"]  # one draw of the train and dev rows
EDGE_GAIN = 0.005  # of dev DTO over the neighbouring value, for the end of a range to matter

_SEARCH = [*SETTING, *CUT, "method"]


def with_choices(records: pd.DataFrame) -> pd.DataFrame:
    """Add dev's scores and, for each rule, `<rule>` (it chose the run) and `<rule>_met`."""
    runs = _with_dev_scores(records.reset_index(drop=True))
    healthy = runs.status == "ok"
    f1, gap = runs.dev_macro_f1, runs.dev_gap.fillna(0)  # with one group, macro-F1 decides

    floor = pd.Series([details.get("floor") for details in runs.details], dtype=float)
    accurate = runs.dev_accuracy >= floor
    cost = runs.dev_dto.mask(runs.finetuned, runs.dev_gap.where(accurate).fillna(np.inf))
    main = _lowest(runs, cost, -runs.dev_accuracy.where(runs.finetuned, 0))
    runs["main"] = main.mask(runs.cross_validates, runs.fit_choice).astype(bool)
    runs["main_met"] = healthy & (accurate | floor.isna())

    is_inlp = runs.method == "inlp"
    harmonic = pd.Series(harmonic_mean(f1.to_numpy(), 1 - gap.to_numpy()))
    inlp = is_inlp & _lowest(runs, -harmonic)
    floor = f1.where(inlp).groupby([runs[key] for key in SETTING + CUT]).transform("max")
    has_choice = runs.groupby(_SEARCH).method.transform("size") > 1
    above_floor = (f1 >= floor.fillna(0)) | ~has_choice
    table = _lowest(runs, gap.where(above_floor, np.inf), -f1)
    papers = (runs.family == "paper") & ~runs.finetuned
    runs["table"] = papers & table.mask(is_inlp, inlp).astype(bool)
    runs["table_met"] = healthy & above_floor

    runs["figure"] = papers & _lowest(runs, gap.where(runs.method == "ldam_iw", -f1))
    runs["figure_met"] = healthy
    return runs


def harmonic_mean(f1: np.ndarray, fairness: np.ndarray) -> np.ndarray:
    f1, fairness = np.maximum(f1, 0), np.maximum(fairness, 0)
    return 2 * f1 * fairness / np.maximum(f1 + fairness, np.finfo(float).tiny)


def grid_edges(grid: pd.DataFrame, chosen: pd.DataFrame) -> dict[str, float]:
    """The ends of a method's ranges that most cuts chose, with dev DTO still falling there."""
    searched: dict[tuple[int, int], list[tuple[dict[str, Any], float]]] = {}
    for repeat, fold, config, dto in _columns(grid, *CUT, "config", "dev_dto"):
        searched.setdefault((repeat, fold), []).append((config, dto))
    gaining = Counter(
        (key, value)
        for repeat, fold, config, dto in _columns(chosen, *CUT, "config", "dev_dto")
        for key, value in config.items()
        if _neighbour_dto(config, key, searched[repeat, fold]) > dto + EDGE_GAIN
    )
    return dict(end for end, cuts in gaining.items() if 2 * cuts > len(chosen))


def frontier_points(grid: pd.DataFrame) -> list[pd.DataFrame]:
    """The points of a method's Pareto frontier by rising dev gap, each as one run of every cut.

    A point is a bound on the dev gap. Each cut gives its best run within that bound, or else its
    fairest. With one cut, these are the runs that no other beats on dev.
    """
    sound = grid[(grid.status == "ok") & grid.dev_gap.notna()]
    gaps, f1 = sound.dev_gap.to_numpy(), sound.dev_macro_f1.to_numpy()
    frontiers = []
    for cut in map(np.asarray, sound.groupby(CUT).indices.values()):
        by_gap = cut[np.lexsort((-f1[cut], gaps[cut]))]
        best_so_far = np.maximum.accumulate(f1[by_gap])
        frontiers.append(by_gap[np.diff(best_so_far, prepend=-np.inf) > 0])
    if len(frontiers) < grid.groupby(CUT).ngroups:
        return []
    places = np.linspace(0, 1, max(map(len, frontiers)))
    bounds = np.quantile(gaps[np.concatenate(frontiers)], places, method="nearest")
    picks = [np.maximum(np.searchsorted(gaps[runs], bounds, "right") - 1, 0) for runs in frontiers]
    return [
        sound.iloc[[runs[pick] for runs, pick in zip(frontiers, point, strict=True)]]
        for point in np.unique(np.transpose(picks), axis=0)
    ]


def _with_dev_scores(runs: pd.DataFrame) -> pd.DataFrame:
    scores = np.empty((3, len(runs)))
    for rows in runs.groupby(SETTING).indices.values():
        counts = np.stack(runs.dev.to_numpy()[rows].tolist())
        gap = metrics.gap_rms(metrics.cell_recalls(counts))
        scores[:, rows] = metrics.accuracy(counts), metrics.macro_f1(counts), gap
    accuracy, f1, gap = scores
    dto = np.hypot(1 - f1, np.nan_to_num(gap))
    return runs.assign(dev_accuracy=accuracy, dev_macro_f1=f1, dev_gap=gap, dev_dto=dto)


def _lowest(runs: pd.DataFrame, cost: pd.Series, tie_break: pd.Series | int = 0) -> pd.Series:
    """Mark each search's run of the lowest cost. A failed run wins only if all of them failed."""
    ranked = runs[_SEARCH].assign(failed=runs.status != "ok", cost=cost, tie_break=tie_break)
    ranked = ranked.sort_values(["failed", "cost", "tie_break"], kind="stable")
    return (~ranked.duplicated(_SEARCH)).sort_index()


def _neighbour_dto(
    config: dict[str, Any], key: str, searched: list[tuple[dict[str, Any], float]]
) -> float:
    """Of the most alike run inside the range. NaN unless `key` is a number at an end of it."""
    value = config[key]
    if not _is_number(value):
        return np.nan
    inside = [run for run in searched if _is_number(run[0].get(key)) and run[0][key] != value]
    if len({other[key] > value for other, _ in inside}) != 1:
        return np.nan

    def unlikeness(run: tuple[dict[str, Any], float]) -> tuple[float, int, float]:
        other, dto = run
        return abs(other[key] - value), sum(other.get(name) != config[name] for name in config), dto

    return min(inside, key=unlikeness)[1]


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _columns(runs: pd.DataFrame, *names: str) -> "zip[tuple[Any, ...]]":
    return zip(*(runs[name].tolist() for name in names), strict=True)
