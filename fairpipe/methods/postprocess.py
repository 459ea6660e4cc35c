"""Per-class offsets from the predicted group, added to the vanilla head's logits.

logit_c −= strength · Σ_g P(g | x) (log P(c | g) − log P(c)). It reads no group column, but it does
infer the group of every row that it scores, which some uses forbid.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from pydantic import NonNegativeFloat

from fairpipe.methods.class_weights import pointwise_mutual_information
from fairpipe.methods.colours import OLIVE
from fairpipe.methods.interface import Method
from fairpipe.methods.logistic import fit_logistic
from fairpipe.methods.refitting import refitted
from fairpipe.methods.vanilla import train_plain
from fairpipe.training.network import Layer
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.workers import ComputeParams


class Postprocess(Method):
    name = "postprocess"
    label, family, colour = "post-processing", "baseline", OLIVE
    default_grid = {"strength": [0.5, 1, 1.5, 2]}
    infers_group = True
    baseline, cpu_only = "vanilla", True
    strength: NonNegativeFloat = 1.0

    @classmethod
    def train(
        cls,
        configs: Sequence[Self],
        problem: Problem,
        training: TrainingParams,
        seed: int,
        compute: ComputeParams,
    ) -> list[Trained]:
        plain = problem.baseline or train_plain(problem, training, seed, compute)
        group_layer = fit_logistic(problem.train.features, problem.train.groups, problem.shape[1])
        pmi = pointwise_mutual_information(torch.from_numpy(problem.counts).float()).numpy()
        results = []
        for config in configs:
            offsets = Layer(-config.strength * pmi, np.zeros(len(pmi), dtype=np.float32))
            results.append(refitted(plain, problem.dev, group_offsets=(group_layer, offsets)))
        return results
