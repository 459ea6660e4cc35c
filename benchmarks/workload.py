"""Generated features, and the timing of a sweep over them."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fairpipe.methods import blocks, expand, method_named, train_block
from fairpipe.methods.interface import Method
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.workers import ComputeParams, run_jobs


def generated_rows(count: int, width: int, seed: int, stereotyping: float = 0.8) -> Rows:
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=count)
    groups = np.where(random.random(count) < stereotyping, labels, 1 - labels)
    features = random.standard_normal((count, width), dtype=np.float32)
    features[:, :8] += 0.5 * labels[:, None] - 0.25
    features[:, 8:16] += groups[:, None] - 0.5
    features *= 0.25  # about the spread of a sentence encoder's coordinates
    return Rows(features, labels, groups)


def generated_problem(rows: int, width: int) -> Problem:
    """Stereotyped training rows, and balanced dev rows in the paper's proportion."""
    dev = generated_rows(max(rows * 8 // 100, 256), width, 1, stereotyping=0.5)
    return Problem(generated_rows(rows, width, 0), dev, (2, 2))


def regularised(count: int) -> list[Method]:
    return expand(method_named("ldam_reg"), {"rho": np.geomspace(0.1, 100, count).tolist()})


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def sweep(
    configs: Sequence[Method], problem: Problem, training: TrainingParams, compute: ComputeParams
) -> list[float]:
    """Train as the pipeline does, and give each head's best dev macro-F1."""
    jobs = [(block, training, compute) for block in blocks(configs, compute.block_size())]
    return [score for scores in run_jobs(_train, problem, jobs, compute) for score in scores]


def _train(
    problem: Problem, job: tuple[list[Method], TrainingParams, ComputeParams]
) -> list[float]:
    block, training, compute = job
    results = train_block(block, problem, training, 0, compute)
    return [max(trained.details["history"]) for trained in results]
