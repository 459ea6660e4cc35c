"""INLP on the hidden layer of a fine-tuned model."""

from dataclasses import dataclass

import numpy as np

from fairpipe.evaluation.records import Run
from fairpipe.methods.nullspace import NullspaceParams, nullspace_heads
from fairpipe.training.network import status_of
from fairpipe.training.problem import Problem, Rows


@dataclass(frozen=True)
class InlpJob:
    hidden: dict[str, np.ndarray]  # by split
    labels: dict[str, np.ndarray]  # of "train" and "dev" only, and so are the groups
    groups: dict[str, np.ndarray]
    shape: tuple[int, int]
    directions: list[int]
    seed: int


def project_and_refit(job: InlpJob) -> list[Run]:
    """One run for each number of directions."""
    hidden = {split: vectors.astype(np.float32) for split, vectors in job.hidden.items()}
    train, dev = (
        Rows(hidden[name], job.labels[name], job.groups[name]) for name in ("train", "dev")
    )
    layers = nullspace_heads(
        Problem(train, dev, job.shape), job.directions, NullspaceParams(), job.seed
    )
    code_type = np.min_scalar_type(job.shape[0])
    runs = []
    for count, layer in zip(job.directions, layers, strict=True):
        predictions = {
            split: (vectors @ layer.weight.T + layer.bias).argmax(axis=1).astype(code_type)
            for split, vectors in hidden.items()
            if split != "train"
        }
        status = status_of(predictions["dev"])
        runs.append(Run("", {"directions": count}, job.seed, status, 0, predictions))
    return runs
