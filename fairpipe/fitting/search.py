"""Training the candidates and choosing one. Shared by the command and by FairClassifier."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.evaluation.metrics import count_table
from fairpipe.fitting.choice import Candidate, Decision, choose
from fairpipe.fitting.head import Head
from fairpipe.fitting.imputation import imputed_groups
from fairpipe.fitting.request import DEFAULT_METHOD, EVERY_METHOD
from fairpipe.methods import all_methods, blocks, expand, method_named, train_block
from fairpipe.methods.base import Method
from fairpipe.progress import progress_bar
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
    train: Rows, dev: Rows, shape: tuple[int, int], method: str, max_gap: float | None, seed: int
) -> Search:
    """Rows may have MISSING groups, though not all of train."""
    with one_thread():  # so that the result does not depend on the number of cores
        problem = Problem(replace(train, groups=imputed_groups(train, shape, seed)), dev, shape)
        configs = configs_for(method)
        trained = _trained(configs, problem, seed)
        if trained[0].status == "diverged":
            raise FairpipeError("training diverged. Check the features for extreme values.")
        candidates = _candidates(configs, trained, problem)
        plain = Head(trained[0].network)
        on_train = _counts(plain, train, shape)[:, :-1]
        decision = choose(candidates, on_train, max_gap)

        if method == DEFAULT_METHOD and candidates[decision.index].abandoned(candidates[0]).any():
            extra = _grids(_FOR_RARE_CLASSES)
            trained += _trained(extra, problem, seed)
            configs += extra
            candidates += _candidates(extra, trained[-len(extra) :], problem)
            decision = choose(candidates, on_train, max_gap)
        head = Head(trained[decision.index].network).calibrated(dev.features, dev.labels)
    return Search(configs, candidates, decision, head, plain)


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


def _trained(configs: list[Method], problem: Problem, seed: int) -> list[Trained]:
    compute = ComputeParams()
    jobs = blocks(configs, compute.block_size())
    if len(jobs) < _BLOCKS_FOR_WORKERS or problem.train.features.nbytes > _MOST_BYTES_FOR_WORKERS:
        compute = ComputeParams(workers=1)
    results: dict[Method, Trained] = {}
    with progress_bar("Training", len(configs), "model") as bar:
        for finished in run_jobs(_train_job, (problem, seed, compute), jobs, compute):
            results.update(finished)
            bar.update(len(finished))
    return [results[config] for config in configs]


def _train_job(
    shared: tuple[Problem, int, ComputeParams], block: list[Method]
) -> list[tuple[Method, Trained]]:
    problem, seed, compute = shared
    trained = train_block(block, problem, training_for(len(problem.train)), seed, compute)
    return [(config, replace(one, last=None)) for config, one in zip(block, trained, strict=True)]


def _candidates(configs: list[Method], trained: list[Trained], problem: Problem) -> list[Candidate]:
    return [
        Candidate(
            _name(config),
            _counts(Head(one.network), problem.dev, problem.shape),
            one.status == "ok",
        )
        for config, one in zip(configs, trained, strict=True)
    ]


def _name(config: Method) -> str:
    if config.name == PLAIN:
        return "plain"
    searched = [f"{field}={value}" for field, value in config if field in config.default_grid]
    return f"{config.name} ({', '.join(searched)})" if searched else config.name


def _counts(head: Head, rows: Rows, shape: tuple[int, int]) -> np.ndarray:
    groups = rows.groups % (shape[1] + 1)  # MISSING becomes the last group
    return count_table(
        rows.labels, groups, head.predictions(rows.features), (shape[0], shape[1] + 1)
    )
