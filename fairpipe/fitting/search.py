"""Training the candidates and choosing one. Shared by the command and by FairClassifier."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.evaluation.metrics import count_table
from fairpipe.fitting.choice import Candidate, Decision, choose, shows_gap
from fairpipe.fitting.head import Head
from fairpipe.fitting.imputation import expected_counts, impute
from fairpipe.fitting.request import DEFAULT_METHOD, EVERY_METHOD
from fairpipe.fitting.resuming import Checkpoints
from fairpipe.methods import all_methods, blocks, expand, method_named, train_block
from fairpipe.methods.base import Method
from fairpipe.progress import progress_bar, say
from fairpipe.tables import MISSING
from fairpipe.training.network import Trained
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.workers import ComputeParams, one_thread, run_jobs

PLAIN = "vanilla"
_FOR_RARE_CLASSES = ("cw", "iw")
# Worker processes take seconds to start, and a copy of the features.
_BLOCKS_FOR_WORKERS, _MOST_BYTES_FOR_WORKERS = 4, 2**29


@dataclass(frozen=True)
class Search:
    configs: list[Method]  # the plain model's is the first
    candidates: list[Candidate]
    decision: Decision
    head: Head  # the chosen one, calibrated
    plain: Head

    @property
    def chosen(self) -> Method:
        return self.configs[self.decision.index]


def configs_for(method: str) -> list[Method]:
    """The plain model, then the grid of the named method or of all."""
    return _grids([PLAIN, *(all_methods() if method == EVERY_METHOD else [method])])


def search(
    train: Rows,
    dev: Rows,
    shape: tuple[int, int],
    method: str,
    max_gap: float | None,
    seed: int,
    checkpoints: Checkpoints | None = None,
) -> Search:
    """Rows may have MISSING groups, though not all of train."""
    configs: list[Method] = []
    heads: list[Head] = []
    candidates: list[Candidate] = []

    def add(more: list[Method]) -> None:
        for config, trained in zip(more, _trained(more, problem, seed, checkpoints), strict=True):
            if config.name == PLAIN and trained.status == "diverged":
                raise FairpipeError("training diverged. Check the features for extreme values.")
            head = Head(trained.network)
            counts = expected_counts(dev.labels, shares, head.predictions(dev.features), shape[0])
            configs.append(config)
            heads.append(head)
            candidates.append(Candidate(_name(config), counts, trained.status == "ok"))

    with one_thread():  # so that the result does not depend on the number of cores
        completed, shares = impute(train, dev, shape, seed)
        problem = Problem(completed, dev, shape)
        if checkpoints:
            checkpoints.start(problem, training_for(len(train)), seed)
        add(configs_for(method))
        has_gap = shows_gap(_counts(heads[0], train, shape), _counts(heads[0], dev, shape), max_gap)
        decision = choose(candidates, has_gap, max_gap)
        if method == DEFAULT_METHOD and candidates[decision.index].abandoned(candidates[0]).any():
            add(_grids(_FOR_RARE_CLASSES))
            decision = choose(candidates, has_gap, max_gap)
        chosen = heads[decision.index].calibrated(dev.features, dev.labels)
    return Search(configs, candidates, decision, chosen, heads[0])


def training_for(rows: int) -> TrainingParams:
    """Small tables get smaller batches and more epochs, or they would see too few steps."""
    batch_size = int(np.clip(rows // 64, 16, 256))
    epochs = int(np.clip(800 // math.ceil(rows / batch_size), 12, 40))
    return TrainingParams(
        hidden=128, learning_rate=2e-3, batch_size=batch_size, epochs=epochs, patience=epochs // 2
    )


def _grids(methods: Sequence[str]) -> list[Method]:
    configs = (config for name in methods for config in expand(method_named(name)))
    return list(dict.fromkeys(config for config in configs if not config.needs_pool))


def _trained(
    configs: list[Method], problem: Problem, seed: int, checkpoints: Checkpoints | None
) -> list[Trained]:
    compute = ComputeParams()
    results: dict[Method, Trained] = {}
    jobs = []
    for block in blocks(configs, compute.block_size()):
        if kept := checkpoints and checkpoints.load(block):
            results.update(zip(block, kept, strict=True))
        else:
            jobs.append(block)
    if results:
        say(f"An interrupted fit has trained {len(results)} of these models already")
    if len(jobs) < _BLOCKS_FOR_WORKERS or problem.train.features.nbytes > _MOST_BYTES_FOR_WORKERS:
        compute = ComputeParams(workers=1)
    with progress_bar("Training", len(configs) - len(results), "model") as bar:
        for block, trained in run_jobs(_train_job, (problem, seed, compute), jobs, compute):
            if checkpoints:
                checkpoints.save(block, trained)
            results.update(zip(block, trained, strict=True))
            bar.update(len(block))
    return [results[config] for config in configs]


def _train_job(
    shared: tuple[Problem, int, ComputeParams], block: list[Method]
) -> tuple[list[Method], list[Trained]]:
    problem, seed, compute = shared
    trained = train_block(block, problem, training_for(len(problem.train)), seed, compute)
    return block, [replace(one, last=None) for one in trained]


def _name(config: Method) -> str:
    if config.name == PLAIN:
        return "plain"
    searched = [f"{field}={value}" for field, value in config if field in config.default_grid]
    return f"{config.name} ({', '.join(searched)})" if searched else config.name


def _counts(head: Head, rows: Rows, shape: tuple[int, int]) -> np.ndarray:
    """Of the rows that have a group."""
    known, predictions = rows.groups != MISSING, head.predictions(rows.features)
    return count_table(rows.labels[known], rows.groups[known], predictions[known], shape)
