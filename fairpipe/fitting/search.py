"""Searching a named method's grid, or all of them, and choosing on dev."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fairpipe.auditing.question import Question
from fairpipe.data.dataset import DEV, TRAIN, RowIds
from fairpipe.data.inputs import Inputs
from fairpipe.data.scaling import Scaling
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.gaps import Gap, judged_gap
from fairpipe.evaluation.records import Run
from fairpipe.evaluation.sample import Sample
from fairpipe.fitting.finetuning import Finetuning
from fairpipe.fitting.found import PLAIN, Decider, Found
from fairpipe.fitting.head import Head, dense_features, dense_table, fit_calibration
from fairpipe.fitting.plan import Plan, drawn_by_weight
from fairpipe.fitting.request import DEFAULT_METHOD, EVERY_METHOD
from fairpipe.methods import all_methods, blocks, expand, method_named
from fairpipe.methods.auto.training import cross_fit
from fairpipe.methods.base import Method
from fairpipe.search.imputation import expected_counts, group_chances
from fairpipe.search.runner import Request, Runner, predictor_of
from fairpipe.search.selection import Candidate, choose, over_judged_cells, shows_gap
from fairpipe.search.store import RunStore
from fairpipe.training.predictor import status_of
from fairpipe.training.problem import Rows, TrainingParams
from fairpipe.training.token_params import Perturbation
from fairpipe.training.workers import ComputeParams, one_thread

# Worker processes take seconds to start, and a copy of the features.
_BLOCKS_FOR_WORKERS, _MOST_BYTES_FOR_WORKERS = 4, 2**29


def trains_encoder(method: str) -> bool:
    return method != EVERY_METHOD and method_named(method).trains_encoder


def check_method(method: str, continuous: bool = False) -> None:
    if method != EVERY_METHOD:
        method_named(method)
    if continuous and method not in (regressing := _regressing_methods()):
        raise FairpipeError(
            f"--continuous makes a protected head a regression, which {method} cannot do. Use "
            f"one of {', '.join(regressing)}; or leave out --continuous, and give --bins."
        )
    if method == "auto_ngrams":
        raise FairpipeError("auto_ngrams is the pipeline's name. Here, auto adds n-grams itself.")


def _regressing_methods() -> list[str]:
    return [
        name
        for name, method in all_methods().items()
        if issubclass(method, Perturbation)
        and method.model_fields["direction"].default == "cross_entropy"
    ]


def search(
    inputs: Inputs,
    rows: Rows,
    ids: RowIds,
    shape: tuple[int, int],
    method: str,
    question: Question,
    seed: int,
    store: RunStore | None = None,
    device: str = "cpu",
    finetuning: Finetuning | None = None,
) -> Found:
    """Train on the train rows of `ids`, and choose on dev. Groups may be MISSING, but not all."""
    planner = finetuning.plan if finetuning else _frozen_plan
    plan = planner(inputs, rows, ids, shape, method, seed, store, device)
    data, configs = plan.runner.data, list(plan.configs)
    train, dev = data.take(ids[TRAIN]), data.take(ids[DEV])

    sample = Sample(data.labels, data.groups, shape, data.units, data.weights)
    seen, asked = np.concatenate([ids[TRAIN], ids[DEV]]), (question.criterion, question.min_rows)

    def gap_of(predictions: np.ndarray, rows: np.ndarray) -> Gap:
        return over_judged_cells(judged_gap(sample.select(rows), predictions, *asked))

    def candidate(predictions: np.ndarray) -> Candidate:
        shares = chances if dev.weights is None else chances * dev.weights[:, None]
        counts = expected_counts(dev.labels, shares, predictions, shape[0])
        if sample.select(ids[DEV]).is_simple:
            gap = Gap.from_counts(counts, *asked)
        else:  # a unit cannot be shared out between groups
            gap = judged_gap(replace(sample.select(ids[DEV]), groups=drawn), predictions, *asked)
        return Candidate({}, counts, status_of(predictions) == "ok", over_judged_cells(gap))

    def head_of(run: Run) -> Head:
        head = plan.head_of(run)
        logits = head.decide(inputs[ids[DEV]])[0]
        temperature, bias = fit_calibration(logits, dev.labels, dev.weights)
        return replace(head, temperature=temperature, bias=bias)

    def candidate_of(run: Run) -> Candidate:
        return replace(candidate(run.predictions[plan.whole_dev]), healthy=run.status == "ok")

    with one_thread():  # so that the result does not depend on the number of cores
        chances = group_chances(train, dev, shape, seed)
        drawn = (
            chances.cumsum(axis=1)[:, :-1] <= np.random.default_rng(seed).random((len(dev), 1))
        ).sum(axis=1)
        requests = [Request("", one.name, one, seed, True) for one in (*configs, *plan.on_bins)]
        trained = list(plan.runner.runs(requests, "Training").values())
        runs, bins_runs = trained[: len(configs)], trained[len(configs) :]
        if runs[0].status == "diverged":
            cure = "Try another encoder" if finetuning else "Check the features for extreme values"
            raise FairpipeError(f"training diverged. {cure}.")
        candidates = list(map(candidate_of, runs))
        if method == EVERY_METHOD:
            is_dev = np.arange(len(seen)) >= len(train)
            options: Any = {"is_dev": is_dev, "criterion": question.criterion}
            default = cross_fit(inputs[seen], data.take(seen), shape, seed, **options)
            candidates.append(candidate(default.predictions(default.model.point)[is_dev]))
            configs.append(method_named(DEFAULT_METHOD)())
        plain = head_of(runs[0])
        # It never saw a group, so its training rows are fair evidence too. Dev alone is asked
        # as well, because a model that knows train by heart has no gap there.
        on_dev = runs[0].predictions[plan.whole_dev]
        on_both = np.concatenate([plain.decide(inputs[ids[TRAIN]])[0].argmax(axis=1), on_dev])
        has_gap = shows_gap([gap_of(on_dev, ids[DEV]), gap_of(on_both, seen)], question.max_gap)
        decision = choose(candidates, has_gap, question.max_gap)
        chosen, names = configs[decision.index], ["plain", *map(config_name, configs[1:])]
        decider: Decider = plain
        if decision.index:
            decider = head_of(runs[decision.index]) if decision.index < len(runs) else default.model
        on_bins = None
        if bins_runs:  # by the same rule, but it must be one that trained on them
            rivals = list(map(candidate_of, bins_runs))
            best = choose([candidates[0], *rivals], True, question.max_gap).index - 1
            best = best if best >= 0 else int(np.argmin([one.corrected_dto for one in rivals]))
            on_bins = config_name(plan.on_bins[best]), plan.head_of(bins_runs[best])
        return Found(
            names=names,
            candidates=candidates,
            decision=decision,
            method=chosen.name,
            config=chosen.model_dump(mode="json"),
            decider=decider,
            plain=plain,
            plain_has_gap=has_gap,
            infers_group=chosen.infers_group,
            on_bins=on_bins,
        )


def _frozen_plan(
    inputs: Inputs,
    rows: Rows,
    ids: RowIds,
    shape: tuple[int, int],
    method: str,
    seed: int,
    store: RunStore | None,
    device: str,
) -> Plan:
    table, levels = dense_table(inputs), inputs.levels
    scaling = None
    if table is not None:
        scaling = Scaling.fit(table[ids[TRAIN]], np.array(levels or [0] * table.shape[1]))
    data = replace(rows, features=dense_features(inputs, scaling))
    frozen = [name for name, one in all_methods().items() if not one.reads_texts]
    configs = _grids([PLAIN, *(frozen if method == EVERY_METHOD else [method])])
    few = len(blocks(configs, ComputeParams(device=device).block_size())) < _BLOCKS_FOR_WORKERS
    workers = 1 if few or data.features.nbytes > _MOST_BYTES_FOR_WORKERS else None
    train = drawn_by_weight(ids[TRAIN], rows.take(ids[TRAIN]).weights, seed)
    training, compute = training_for(len(train)), ComputeParams(device=device, workers=workers)
    runner = Runner(data, shape, {"": {TRAIN: train, DEV: ids[DEV]}}, training, compute, store)
    return Plan(
        runner, configs, lambda run: Head(scaling, predictor_of(run), 1.0, np.zeros(shape[0]))
    )


def training_for(rows: int) -> TrainingParams:
    """Small tables get smaller batches and more epochs, or they would see too few steps."""
    batch_size = int(np.clip(rows // 64, 16, 256))
    epochs = int(np.clip(800 // math.ceil(rows / batch_size), 12, 40))
    return TrainingParams(
        hidden=128, learning_rate=2e-3, batch_size=batch_size, epochs=epochs, patience=epochs // 2
    )


def config_name(config: Method) -> str:
    searched = [f"{field}={value}" for field, value in config if field in config.default_grid]
    return f"{config.name} ({', '.join(searched)})" if searched else config.name


def _grids(methods: Sequence[str]) -> list[Method]:
    configs = (config for name in methods for config in expand(method_named(name)))
    return list(dict.fromkeys(config for config in configs if not config.needs_pool))
