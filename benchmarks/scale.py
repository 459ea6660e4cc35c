"""A slice of the paper's grid through the pipeline's own runner, at a tenth and at full shape."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tabulate import tabulate

from benchmarks.workload import generated_rows, regularised, seconds
from fairpipe.search.runner import train_runs
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.workers import ComputeParams

WIDTH, HEADS = 2304, 8


def measure(train_rows: int) -> tuple[float, float]:
    """Seconds and peak GB, in a process of its own so that the peak is this size's."""
    held_out = train_rows * 8 // 100
    rows = generated_rows(train_rows + 2 * held_out, WIDTH, 0)
    with TemporaryDirectory() as scratch:
        np.save(path := Path(scratch, "features.npy"), rows.features)
        rows = Rows(np.load(path, mmap_mode="r"), rows.labels, rows.groups)
        ids = np.split(np.arange(len(rows)), [train_rows, train_rows + held_out])
        train, dev, test = map(rows.take, ids)
        given = Problem(train, dev, (2, 2)), {"test": test}, TrainingParams(epochs=1), 0
        elapsed = seconds(train_runs, regularised(HEADS), *given, ComputeParams(device="cpu"))
    return elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux: KiB


def main() -> None:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        small, full = pool.map(measure, (10_000, 100_000))
    table = [["10,000", *small], ["100,000", *full], ["ratio", *np.divide(full, small)]]
    print(tabulate(table, [f"rows x {WIDTH}", "seconds", "peak GB"], floatfmt=".1f"))


if __name__ == "__main__":
    main()
