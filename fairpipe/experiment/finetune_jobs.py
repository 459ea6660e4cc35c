"""Running token-level jobs once: each is stored as it ends, under a key for all that decides it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, is_dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch

from fairpipe.encoders.tokens.interface import TokenEncoder
from fairpipe.evaluation.records import Run
from fairpipe.progress import progress_bar
from fairpipe.schema import Params
from fairpipe.storage import digest
from fairpipe.training.devices import matmul_precision, resolve_device
from fairpipe.training.store import RunStore, source_digest
from fairpipe.training.token_batches import TokenCorpus
from fairpipe.training.workers import ComputeParams, run_jobs

Name = TypeVar("Name", bound=Hashable)
Job = TypeVar("Job")


def run_stored(
    description: str,
    function: Callable[[Job], list[Run]],
    jobs: Mapping[Name, Job],
    compute: ComputeParams,
    source: str,
) -> dict[Name, list[Run]]:
    """`function(job)` for each job that is not stored yet. `source` keys whatever jobs do not."""
    keys = {name: digest(source, content_key(job)) for name, job in jobs.items()}
    finished = {key: RunStore(key).runs() for key in keys.values()}
    missing = {key: jobs[name] for name, key in keys.items() if not finished[key]}
    with progress_bar(description, len(missing), "run") as bar:
        for key, runs in run_jobs(_keyed_result, function, list(missing.items()), compute):
            RunStore(key).add(runs)
            finished[key] = runs
            bar.update()
    return {name: finished[key] for name, key in keys.items()}


@dataclass(frozen=True)
class CorpusRunner:
    """Runs the jobs that need the encoder."""

    corpus: TokenCorpus
    compute: ComputeParams

    def run(
        self,
        description: str,
        train: Callable[[TokenCorpus, Job, torch.device], Run],
        jobs: Mapping[Name, Job],
    ) -> dict[Name, Run]:
        code = source_digest(train.__module__, type(self.corpus.encoder).__module__)
        source = digest(code, content_key(self.corpus))
        function = partial(_on_device, train, self.corpus, self.compute)
        results = run_stored(description, function, jobs, self.compute, source)
        return {name: run for name, (run,) in results.items()}


def content_key(value: Any) -> Any:
    """`value` as JSON, with a digest in the place of each array."""
    if isinstance(value, np.ndarray):
        return digest(value)
    if isinstance(value, Params):
        return value.model_dump(mode="json")
    if isinstance(value, TokenEncoder):
        weights = {name: weight.numpy() for name, weight in value.state_dict().items()}
        return [value.options(), content_key(weights)]
    if is_dataclass(value):
        return content_key(vars(value))
    if isinstance(value, dict):
        return {name: content_key(item) for name, item in value.items()}
    return value


def _keyed_result(
    function: Callable[[Job], list[Run]], keyed_job: tuple[str, Job]
) -> tuple[str, list[Run]]:
    key, job = keyed_job
    return key, function(job)


def _on_device(
    train: Callable[[TokenCorpus, Job, torch.device], Run],
    corpus: TokenCorpus,
    compute: ComputeParams,
    job: Job,
) -> list[Run]:
    device = resolve_device(compute.device)
    with matmul_precision(device, compute.tf32):
        return [train(corpus, job, device)]
