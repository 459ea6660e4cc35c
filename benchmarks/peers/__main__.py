"""python -m benchmarks.peers [TOOL ...]: updates reports/peers.csv and peers_bounded.csv.

By default every tool is run. `fit repair` runs only fairpipe's.
Seconds are the CPU's, for one split, on one thread, with the texts' vectors already cached.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers import tools
from benchmarks.peers.tasks import Split, Task, tasks
from fairpipe.evaluation.criteria import RECALL, criterion_named
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.metrics import cell_recalls, dto, macro_f1
from fairpipe.training.workers import one_thread

REPORTS = Path(__file__).parents[2] / "reports"
SPLITS = 3
GOALS = {  # on Adult
    "equalized_odds": Goal(criterion=criterion_named("equalized_odds"), max_gap=0.05),
    "demographic_parity": Goal(criterion=criterion_named("demographic_parity"), max_gap=0.05),
    "disparate_impact": Goal(criterion=criterion_named("disparate_impact", 1), max_gap=0.2),
    "min_recall": Goal(positive=1, min_recall=0.8),
}
Tool = Callable[..., list[np.ndarray]]


def entrants(task: Task, seed: int) -> dict[str, Tool]:
    """The peers need two classes, and are too slow with four groups. So is Fairlearn on texts."""
    chosen: dict[str, Tool] = {"fit": tools.fit, "plain": tools.plain, "balanced": tools.balanced}
    if task.labels.max() == task.groups.max() == 1:
        chosen["oxonfair"] = tools.oxonfair
        chosen |= {} if seed and task.is_text else {"fairlearn": tools.exponentiated_gradient}
    return chosen


def bounded_entrants(goal: Goal) -> dict[str, Tool]:
    bound = "--max-gap" if goal.min_recall is None else "--min-recall"
    chosen: dict[str, Tool] = {
        "fit": partial(tools.fit, margin=False),
        f"fit {bound}": tools.fit,
        "oxonfair": tools.oxonfair,
        "repair --use-group": partial(tools.repair, margin=False),
        f"repair --use-group {bound}": tools.repair,
    }
    if goal.min_recall is None and not goal.criterion.ratio:
        chosen["fairlearn"] = tools.exponentiated_gradient
        chosen["ThresholdOptimizer"] = tools.threshold_optimizer
    return chosen


def compared(split: Split, tool: Tool) -> dict[str, float]:
    """The tool's setting with the lowest DTO on dev, scored on test."""

    def distance(predictions: np.ndarray) -> float:
        counts = split.counts(predictions, split.dev)
        return float(dto(macro_f1(counts), RECALL.gap(counts)))

    start = time.process_time()
    counts = split.counts(min(tool(split), key=distance), split.test)
    f1, gap = float(macro_f1(counts)), float(RECALL.gap(counts))
    seconds = time.process_time() - start
    return {"macro_f1": f1, "gap_rms": gap, "dto": float(dto(f1, gap)), "seconds": seconds}


def bounded(split: Split, name: str, tool: Tool, goal: Goal) -> dict[str, object]:
    """The tool's best macro-F1 within the bound on dev, or else its nearest, scored on test."""

    def scores(predictions: np.ndarray, rows: np.ndarray) -> dict[str, float]:
        counts = split.counts(predictions, rows)
        values = macro_f1(counts), goal.criterion.gap(counts), cell_recalls(counts)[1].min()
        return dict(zip(("macro_f1", "gap", "lowest_recall"), map(float, values), strict=True))

    def rank(predictions: np.ndarray) -> tuple[float, float]:
        f1, gap, recall = scores(predictions, split.dev).values()
        return max(0, gap - (goal.max_gap or 1), (goal.min_recall or 0) - recall), -f1

    predictions = min(tool(split, goal), key=rank)
    row: dict[str, object] = {**scores(predictions, split.test)}
    if name.endswith(("--max-gap", "--min-recall")):
        fresh = scores(predictions, split.fresh)
        row["verdict"] = tools.fitted(split, goal, is_repair=name.startswith("repair")).verdict
        row |= {"fresh_gap": fresh["gap"], "fresh_lowest_recall": fresh["lowest_recall"]}
    return row


def updated(name: str, new: pd.DataFrame, keys: list[str]) -> None:
    """Rows keep their order, and those of tools that were not run again stay in the file."""
    both = pd.concat([pd.read_csv(REPORTS / name), new])
    table = both[keys].drop_duplicates().merge(both.drop_duplicates(keys, keep="last"))
    table.round(4).round({"seconds": 1}).to_csv(REPORTS / name, index=False)


def main() -> None:
    def wanted(entered: dict[str, Tool]) -> dict[str, Tool]:
        names = sys.argv[1:] or [name.split()[0] for name in entered]
        return {name: tool for name, tool in entered.items() if name.split()[0] in names}

    rows, under_bound = [], []
    for task, seed in product(tasks(), range(SPLITS)):
        split = Split(task, seed)
        with one_thread():
            for name, tool in wanted(entrants(task, seed)).items():
                rows.append({"task": task.name, "method": name} | compared(split, tool))
                print(f"split {seed}: {rows[-1]}", flush=True)
            for label, goal in GOALS.items() if task.name == "adult" else ():
                for name, tool in wanted(bounded_entrants(goal)).items():
                    row = {"criterion": label, "method": name, "split": seed}
                    under_bound.append(row | bounded(split, name, tool, goal))
                    print(under_bound[-1], flush=True)
    if rows:
        by_method = pd.DataFrame(rows).groupby(["task", "method"])
        table = by_method.mean().assign(splits=by_method.size()).reset_index()
        updated("peers.csv", table, ["task", "method"])
    if under_bound:
        updated("peers_bounded.csv", pd.DataFrame(under_bound), ["criterion", "method", "split"])


if __name__ == "__main__":
    main()
