"""An LDAM_reg sweep on the CPU against a plain loop, and against its first-layer products alone."""

import math
from collections.abc import Callable
from functools import partial
from statistics import median

import joblib
import torch
from tabulate import tabulate

from benchmarks.plain_loop import train_one
from benchmarks.workload import generated_problem, regularised, seconds, sweep
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.workers import ComputeParams, run_jobs

ROWS = {384: 12_500, 2304: 3_200}  # by width
ROUNDS = 3
PLAIN_HEADS = 4  # a core; they take the same time each, so more would add nothing
TRAINING, COMPUTE = TrainingParams(epochs=1), ComputeParams(device="cpu")


def products(problem: Problem, heads: int) -> None:
    """The first layer's forward and backward products, for every step and for dev."""
    train, dev = torch.tensor(problem.train.features), torch.tensor(problem.dev.features)
    weight = torch.rand(heads * TRAINING.hidden, problem.width)
    gradient = torch.empty_like(weight)
    for batch in train.split(TRAINING.batch_size):
        torch.mm(weight @ batch.T, batch, out=gradient)
    for batch in dev.split(512):
        torch.mm(weight, batch.T)


def measure(width: int) -> list[list[object]]:
    problem, cores = generated_problem(ROWS[width], width), joblib.cpu_count()
    stacked = regularised(cores * COMPUTE.cpu_block)
    plain = [(10.0, TRAINING, "cpu")] * (cores * PLAIN_HEADS)
    contenders: dict[str, tuple[int, Callable[[], object]]] = {
        "stacked trainer": (len(stacked), partial(sweep, stacked, problem, TRAINING, COMPUTE)),
        "plain loop": (len(plain), lambda: [train_one(problem, job) for job in plain]),
        "plain loop, one process a core": (
            len(plain),
            lambda: list(run_jobs(train_one, problem, plain, COMPUTE)),
        ),
        "first-layer products alone": (
            len(stacked),
            lambda: list(run_jobs(products, problem, [COMPUTE.cpu_block] * cores, COMPUTE)),
        ),
    }
    times: dict[str, list[float]] = {name: [] for name in contenders}
    steps = math.ceil(len(problem.train) / TRAINING.batch_size)
    for _ in range(1 + ROUNDS):  # taking turns spreads the machine's noise over all of them
        for name, (heads, work) in contenders.items():
            times[name].append(1000 * seconds(work) / heads / steps)
    each = {name: median(values[1:]) for name, values in times.items()}  # the first warms up
    ours = each["stacked trainer"]
    return [[width, name, cost, cost / ours, ours / cost] for name, cost in each.items()]


def main() -> None:
    headers = ["width", "LDAM_reg", "ms a head and step", "our speed-up", "our time / theirs"]
    print(tabulate([row for width in ROWS for row in measure(width)], headers, floatfmt=".2f"))


if __name__ == "__main__":
    main()
