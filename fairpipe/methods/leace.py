"""LEACE (Belrose et al. 2023): erase the group from the features, then train a vanilla head.

The eraser is fitted on cell-balanced rows. On skewed rows the group predicts the class, and
erasing one would erase much of the other.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch.nn import functional

from fairpipe.methods.colours import OLIVE
from fairpipe.methods.interface import Method
from fairpipe.methods.vanilla import train_plain
from fairpipe.training.network import Layer, Network
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.workers import ComputeParams

_CHUNK_ROWS = 4096


class Leace(Method):
    name = "leace"
    label, family, colour = "LEACE", "baseline", OLIVE

    @classmethod
    def train(
        cls,
        configs: Sequence[Self],
        problem: Problem,
        training: TrainingParams,
        seed: int,
        compute: ComputeParams,
    ) -> list[Trained]:
        eraser = fit_eraser(problem, seed)

        def erased(rows: Rows) -> Rows:
            return replace(rows, features=eraser(rows.features))

        erased_problem = Problem(erased(problem.train), erased(problem.dev), problem.shape)
        trained = train_plain(erased_problem, training, seed, compute)
        best = _with_eraser(eraser, trained.predictor)
        last = _with_eraser(eraser, trained.last) if trained.last else None
        return [replace(trained, predictor=best, last=last)] * len(configs)


def fit_eraser(problem: Problem, seed: int) -> Layer:
    from concept_erasure import LeaceFitter

    rows = _cell_balanced_rows(problem, seed)
    if not len(rows):
        return Layer(np.eye(problem.width, dtype=np.float32), np.zeros(problem.width, np.float32))
    fitter = LeaceFitter(problem.width, problem.shape[1], dtype=torch.float64)
    for start in range(0, len(rows), _CHUNK_ROWS):
        chunk = problem.train.take(rows[start : start + _CHUNK_ROWS])
        groups = functional.one_hot(torch.from_numpy(chunk.groups).long(), problem.shape[1])
        fitter.update(torch.from_numpy(chunk.features).double(), groups.double())
    projection, centre = fitter.eraser.P, fitter.mean_x
    return Layer(projection.float().numpy(), (centre - projection @ centre).float().numpy())


def _cell_balanced_rows(problem: Problem, seed: int) -> np.ndarray:
    """Equally many row ids per cell, oversampling small cells. Skips classes with one group."""
    counts, train = problem.counts, problem.train
    usable = (counts > 0) & ((counts > 0).sum(axis=1, keepdims=True) > 1)
    size = len(train) // max(usable.sum(), 1)
    rng = np.random.default_rng(seed)
    cells = [
        np.flatnonzero((train.labels == label) & (train.groups == group))
        for label, group in np.argwhere(usable)
    ]
    return np.array([np.resize(rng.permutation(cell), size) for cell in cells], int).ravel()


def _with_eraser(eraser: Layer, network: Network) -> Network:
    """The network with the eraser folded into its first layer."""
    first = network.hidden[0] if network.hidden else network.output
    folded = Layer(first.weight @ eraser.weight, first.weight @ eraser.bias + first.bias)
    if network.hidden:
        return replace(network, hidden=(folded, *network.hidden[1:]))
    return replace(network, output=folded)
