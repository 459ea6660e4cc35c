"""Deep feature reweighting (Kirichenko et al. 2023): refit the last layer on held-out rows.

The held-out rows come from train. They are balanced by weights and not by dropping rows, which
would leave nothing when a cell is tiny.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat

from fairpipe.evaluation.metrics import cell_counts
from fairpipe.methods.class_weights import within_class_weights
from fairpipe.methods.colours import WINE
from fairpipe.methods.interface import Method
from fairpipe.methods.logistic import fit_logistic
from fairpipe.methods.refitting import hidden_rows, plain_head, refitted
from fairpipe.training.network import Layer
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.workers import ComputeParams


class Dfr(Method):
    name = "dfr"
    label, family, colour = "DFR", "baseline", WINE
    default_grid = {"c": [0.01, 0.1, 1], "balance_classes": [False, True]}
    stackable_fields = ("balance_classes",)
    fixed_fields = ("held_out",)
    c: PositiveFloat = 0.1  # inverse L2 penalty of the refit
    balance_classes: bool = True  # also weight the classes equally, not only their groups
    held_out: float = Field(0.3, gt=0, lt=1)  # share of each cell kept for the refit

    @classmethod
    def train(
        cls,
        configs: Sequence[Self],
        problem: Problem,
        training: TrainingParams,
        seed: int,
        compute: ComputeParams,
    ) -> list[Trained]:
        rows = problem.train
        if training.hidden:
            held = configs[0].held_out_rows(problem, seed)
            problem, rows = replace(problem, train=rows.take(~held)), rows.take(held)
        plain = plain_head(problem, training, seed, compute)
        rows = hidden_rows(plain, rows)
        layers = [config.refit(rows, problem.shape) for config in configs]
        return [refitted(plain, problem.dev, output=layer) for layer in layers]

    def held_out_rows(self, problem: Problem, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        cells = problem.train.labels * problem.shape[1] + problem.train.groups
        held = np.zeros(len(cells), dtype=bool)
        for cell in np.unique(cells):
            cell_rows = rng.permutation(np.flatnonzero(cells == cell))
            held[cell_rows[: int(np.ceil(self.held_out * len(cell_rows)))]] = True
        return held

    def refit(self, rows: Rows, shape: tuple[int, int]) -> Layer:
        counts = cell_counts(rows.labels, rows.groups, shape)
        weights = within_class_weights(torch.from_numpy(counts)).numpy()[rows.labels, rows.groups]
        if self.balance_classes:
            weights = weights / counts.sum(axis=1)[rows.labels]
        weights = weights / weights.mean()
        return fit_logistic(rows.features, rows.labels, shape[0], c=self.c, weights=weights)
