"""Runs on frozen features: taken from the run store if they are there, otherwise trained."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from fairpipe.evaluation.records import Run
from fairpipe.experiment.prepare import RowIds
from fairpipe.methods import blocks, train_block
from fairpipe.methods.base import Method
from fairpipe.progress import progress_bar, say
from fairpipe.storage import digest
from fairpipe.training.devices import resolve_device
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.store import RunStore, source_digest
from fairpipe.training.workers import ComputeParams, run_jobs

_HASHED_ROWS = 8192  # at a time, so that wide features stay on disk


class Request(NamedTuple):
    setting: str
    method: str  # the name to report
    config: Method
    seed: int


@dataclass(frozen=True)
class _Block:
    requests: list[Request]
    rows: RowIds
    rows_key: str
    shape: tuple[int, int]
    training: TrainingParams
    compute: ComputeParams


class Heads:
    """Answers requests for one dataset. `splits` holds each setting's rows."""

    def __init__(
        self,
        corpus: Rows,
        shape: tuple[int, int],
        splits: Mapping[str, RowIds],
        train_pool: np.ndarray,
        training: TrainingParams,
        compute: ComputeParams,
    ) -> None:
        self.corpus, self.shape, self.training, self.compute = corpus, shape, training, compute
        self.splits, self.train_pool = splits, train_pool
        self._keys: dict[tuple[str, bool], str] = {}

    def runs(self, requests: Iterable[Request], description: str) -> dict[Request, Run]:
        wanted = list(dict.fromkeys(requests))
        found = self._stored(wanted)
        missing = [request for request in wanted if request not in found]
        say(f"{description}: {len(missing):,} runs to train, {len(found):,} already stored")
        with progress_bar(description, len(missing), "run") as bar:
            for done in run_jobs(_train, self.corpus, self._blocks(missing), self.compute):
                RunStore(self._store_key(next(iter(done)))).add(list(done.values()))
                found |= done
                bar.update(len(done))
        return {request: found[request] for request in wanted}

    def _stored(self, requests: list[Request]) -> dict[Request, Run]:
        stores: dict[str, dict[str, Run]] = {}
        found = {}
        for request in requests:
            key = self._store_key(request)
            if key not in stores:
                stores[key] = {digest(run.config, run.seed): run for run in RunStore(key).runs()}
            if run := stores[key].get(digest(request.config.model_dump(), request.seed)):
                found[request] = run
        return found

    def _blocks(self, requests: list[Request]) -> list[_Block]:
        alike: dict[tuple[str, str, int], dict[Method, Request]] = defaultdict(dict)
        for request in requests:
            alike[request.setting, request.method, request.seed][request.config] = request
        jobs = []
        for by_config in alike.values():
            for configs in blocks(by_config, self.compute.block_size()):
                members = [by_config[config] for config in configs]
                rows, key = self._rows(members[0]), self._rows_key(members[0])
                jobs.append(_Block(members, rows, key, self.shape, self.training, self.compute))
        return jobs

    def _rows(self, request: Request) -> RowIds:
        extra = {"train_pool": self.train_pool} if request.config.needs_pool else {}
        return self.splits[request.setting] | extra

    def _rows_key(self, request: Request) -> str:
        which = request.setting, request.config.needs_pool
        if which not in self._keys:
            parts: dict[str, list[str]] = {}
            for name, ids in self._rows(request).items():
                chunks = np.split(ids, range(_HASHED_ROWS, len(ids), _HASHED_ROWS))
                parts[name] = [digest(*vars(self.corpus.take(chunk)).values()) for chunk in chunks]
            self._keys[which] = digest(parts, self.shape)
        return self._keys[which]

    def _store_key(self, request: Request) -> str:
        method = type(request.config)
        return digest(
            self._rows_key(request),
            self.training.model_dump(),
            request.method,
            method.name,
            source_digest(method.__module__),
        )


# A worker keeps its latest problem, and with it the features that are already on its GPU.
_latest: dict[str, tuple[Problem, dict[str, torch.Tensor]]] = {}


def _load(corpus: Rows, block: _Block) -> tuple[Problem, dict[str, torch.Tensor]]:
    """What the method may see, and the features of every split to predict."""
    device = resolve_device(block.compute.device)
    key = f"{block.rows_key} {device}"
    if (loaded := _latest.get(key)) is None:
        _latest.clear()
        rows = {name: corpus.take(ids) for name, ids in block.rows.items()}
        problem = Problem(rows.pop("train"), rows["dev"], block.shape, rows.pop("train_pool", None))
        scored = {name: torch.from_numpy(part.features).to(device) for name, part in rows.items()}
        loaded = _latest[key] = problem, scored
    return loaded


def _train(corpus: Rows, block: _Block) -> dict[Request, Run]:
    problem, scored = _load(corpus, block)
    configs = [request.config for request in block.requests]
    results = train_block(configs, problem, block.training, block.requests[0].seed, block.compute)
    runs = {}
    for request, trained in zip(block.requests, results, strict=True):
        predictions = {name: trained.network.predict(rows) for name, rows in scored.items()}
        if trained.last is not None:
            predictions["test_last"] = trained.last.predict(scored["test"])
        runs[request] = Run(
            method=request.method,
            config=request.config.model_dump(),
            seed=request.seed,
            status=trained.status,
            epoch=trained.epoch,
            predictions=predictions,
            details=trained.details,
        )
    return runs
