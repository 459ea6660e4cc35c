"""Training configurations into scored runs. Runs that the store already has are loaded instead."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fairpipe.data.dataset import DEV, TEST
from fairpipe.data.splitting import resample_by_weight
from fairpipe.hardware import device_name
from fairpipe.methods import blocks, method_named, train_block
from fairpipe.methods.interface import Method
from fairpipe.progress import progress_bar, say
from fairpipe.schema import Params
from fairpipe.search.cache_keys import code_key, content_key, encoder_key
from fairpipe.search.imputation import impute_groups
from fairpipe.search.runs import HELD_OUT, TEST_LAST, Run
from fairpipe.search.store import RunStore
from fairpipe.storage import digest
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import Problem, Rows
from fairpipe.training.workers import ComputeParams, one_thread, run_jobs

_MAX_LOGIT = np.finfo(np.float16).max
# For each value of `Method.reads`, the fields of `Rows` to drop.
_UNREAD = {"features": ("inputs", "texts"), "texts": ("features", "inputs"), "inputs": ()}


def train_runs(
    configs: Sequence[Method],
    problem: Problem,
    eval_splits: Mapping[str, Rows],
    training: Params,
    seed: int,
    compute: ComputeParams,
    *,
    store: RunStore | None = None,
    keep: Collection[Method] = (),
) -> list[Run]:
    """Return a run for each configuration, with predictions on dev and on `eval_splits`.

    Methods get `problem` and never see `eval_splits`. The runs of the configurations in `keep`
    include their predictors.
    """
    baselines = _baselines(configs)
    prepared = problem.train
    if not all(config.handles_weights_and_missing_groups for config in [*configs, *baselines]):
        if prepared.weights is not None:
            prepared = prepared.take(resample_by_weight(prepared.weights, seed))
        if (prepared.groups < 0).any():
            with one_thread():
                prepared = impute_groups(prepared, problem.shape, seed)
    context = _JobContext(
        problem, prepared, {DEV: problem.dev, **eval_splits}, training, seed, compute
    )
    kept = {*keep, *baselines}
    keys = _store_keys(context, [*baselines, *configs]) if store else {}
    runs = _stored_runs(store, keys, kept) if store else {}

    missing = [config for config in dict.fromkeys(configs) if config not in runs]
    if store and missing:
        say(f"Training: {len(missing):,} of {len(configs):,} runs to train")
    prerequisites = [config for config in _baselines(missing) if config not in runs]
    rest = [config for config in missing if config not in prerequisites]
    with progress_bar("Training", len(prerequisites + rest), "run") as bar:
        for stage in prerequisites, rest:
            jobs = [
                _Job(block, kept.intersection(block), runs.get(_baseline(block[0])))
                for block in blocks(stage, compute.block_size())
            ]
            # Start the slowest jobs first, so that the workers finish together.
            jobs.sort(key=lambda job: (job.is_cpu_only(), len(job.configs)), reverse=True)
            for done in run_jobs(_run_block, context, jobs, compute, _Job.is_cpu_only):
                if store:
                    store.save(keys[next(iter(done))], list(done.values()))
                runs |= done
                bar.update(len(done))
    return [runs[config] for config in configs]


@dataclass(frozen=True)
class _JobContext:
    """What all the jobs share."""

    problem: Problem
    prepared_train: Rows  # resampled by weight, with missing groups imputed
    scored: dict[str, Rows]
    training: Params
    seed: int
    compute: ComputeParams

    def given_to(self, config: Method) -> tuple[Problem, dict[str, Rows]]:
        """Return the problem and the rows to score, without the fields that the method ignores."""
        unread: dict[str, Any] = dict.fromkeys(_UNREAD[config.reads])
        scored = {split: replace(rows, **unread) for split, rows in self.scored.items()}
        train = (
            self.problem.train if config.handles_weights_and_missing_groups else self.prepared_train
        )
        pool = self.problem.pool if config.needs_pool else None
        train, pool = replace(train, **unread), pool and replace(pool, **unread)
        return replace(self.problem, train=train, dev=scored[DEV], pool=pool), scored


class _Job(NamedTuple):
    configs: list[Method]
    keep: set[Method]
    baseline: Run | None

    def is_cpu_only(self) -> bool:
        return self.configs[0].cpu_only


def _baseline(config: Method) -> Method | None:
    return method_named(config.baseline)() if config.baseline else None


def _baselines(configs: Sequence[Method]) -> list[Method]:
    return list(dict.fromkeys(filter(None, map(_baseline, configs))))


def _store_keys(context: _JobContext, configs: Sequence[Method]) -> dict[Method, str]:
    """Return cache keys, which cover all but the hyperparameters. Baselines must come first."""
    keys: dict[Method, str] = {}
    data_keys: dict[tuple[object, ...], str] = {}
    for config in configs:
        needs = (
            config.reads,
            config.needs_pool,
            config.handles_weights_and_missing_groups,
            config.trains_encoder,
        )
        if needs not in data_keys:
            data_keys[needs] = _data_key(context, config)
        baseline = _baseline(config)
        code = config.name, code_key(type(config)), keys[baseline] if baseline else None
        on_gpu = context.compute.on_gpu()  # a GPU has a different random number stream
        training = context.training.model_dump()
        keys[config] = digest(data_keys[needs], code, training, context.seed, on_gpu)
    return keys


def _data_key(context: _JobContext, config: Method) -> str:
    problem, scored = context.given_to(config)
    rows = {"train": problem.train, "train_pool": problem.pool, **scored}
    encoder = None
    if config.trains_encoder and problem.encoder:
        encoder = encoder_key(problem.encoder, config.inputs(problem.train))
    return digest(content_key(rows), content_key(problem.goal), problem.shape, encoder)


def _stored_runs(store: RunStore, keys: dict[Method, str], kept: set[Method]) -> dict[Any, Run]:
    by_key = {key: store.load(key) for key in set(keys.values())}
    runs = {}
    for config, key in keys.items():
        values = config.model_dump(mode="json")
        for run in by_key[key]:
            if run.config == values and (run.predictor or config not in kept):
                runs[config] = run
    return runs


def _run_block(context: _JobContext, job: _Job) -> dict[Method, Run]:
    first, compute = job.configs[0], context.compute
    if first.cpu_only:
        compute = compute.model_copy(update={"device": "cpu"})
    problem, scored = context.given_to(first)
    if (start := job.baseline) and start.predictor:
        baseline = Trained(start.predictor, start.status, start.epoch, details=start.details)
        problem = replace(problem, baseline=baseline)
    results = train_block(job.configs, problem, context.training, context.seed, compute)

    logits = {
        split: _logits_by_id(results, split, first.inputs(rows), device_name(compute.device))
        for split, rows in scored.items()
    }
    runs, code_type = {}, np.min_scalar_type(problem.shape[0])
    for config, trained in zip(job.configs, results, strict=True):
        scores = {split: by_id[id(trained.predictor)] for split, by_id in logits.items()}
        predictions = {split: values.argmax(axis=1) for split, values in scores.items()}
        if trained.last and TEST in logits:
            predictions[TEST_LAST] = logits[TEST][id(trained.last)].argmax(axis=1)
        if trained.held_out is not None:
            predictions[HELD_OUT] = trained.held_out
        runs[config] = Run(
            method=config.name,
            config=config.model_dump(mode="json"),
            seed=context.seed,
            status=trained.status,
            epoch=trained.epoch,
            predictions={split: codes.astype(code_type) for split, codes in predictions.items()},
            details=trained.details,
            scores={split: _as_float16(values) for split, values in scores.items()},
            predictor=trained.predictor if config in job.keep else None,
        )
    return runs


def _logits_by_id(
    results: list[Trained], split: str, inputs: Any, device: str
) -> dict[int, np.ndarray]:
    """Return logits by `id(predictor)`. The block is scored together, and each predictor once."""
    predictors, logits = {}, {}
    for trained in results:
        if split == DEV and trained.dev_logits is not None:
            logits[id(trained.predictor)] = trained.dev_logits
        else:
            predictors[id(trained.predictor)] = trained.predictor
        if split == TEST and trained.last:
            predictors[id(trained.last)] = trained.last
    for kind in {type(model) for model in predictors.values()}:
        alike = {key: model for key, model in predictors.items() if type(model) is kind}
        logits.update(zip(alike, kind.block_logits([*alike.values()], inputs, device), strict=True))
    return logits


def _as_float16(logits: np.ndarray) -> np.ndarray:
    return logits.clip(-_MAX_LOGIT, _MAX_LOGIT).astype(np.float16)
