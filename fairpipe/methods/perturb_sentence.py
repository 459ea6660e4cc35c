"""Wang et al.'s perturbation of the sentence vector, on frozen features.

An affine group classifier (the protected head) is pre-trained. Each step moves every input by ε
along the gradient of the protected objective, and the task head trains only on the moved inputs.
"""

from typing import Literal

import numpy as np
import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from fairpipe.methods.base import StackedMethod
from fairpipe.methods.colours import INDIGO
from fairpipe.methods.logistic import fit_logistic
from fairpipe.training.layers import Heads, affine, cross_entropy
from fairpipe.training.perturbation import protected_objective, scaled_direction
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.stack import Batch


class PerturbSentence(StackedMethod):
    name = "perturb_sentence"
    label, family, colour = "sentence perturbation (frozen features)", "paper", INDIGO
    default_grid = {"epsilon": [0.01, 0.03, 0.1, 0.3]}
    epsilon: NonNegativeFloat = 0.1
    relative: bool = True  # ε is a share of the training features' mean norm
    objective: Literal["cross_entropy", "entropy", "noise"] = "cross_entropy"
    update_protected: bool = True  # keep training the protected head (cross-entropy only)

    def weights(
        self, problem: Problem, training: TrainingParams, generator: torch.Generator
    ) -> Heads:
        weight, bias = fit_logistic(problem.train.features, problem.train.groups, problem.shape[1])
        scale = np.linalg.norm(problem.train.features, axis=1).mean() if self.relative else 1.0
        return super().weights(problem, training, generator) | {
            "protected.weight": torch.from_numpy(weight),
            "protected.bias": torch.from_numpy(bias),
            "epsilon_unit": torch.tensor(scale),  # no gradient reaches it, so it stays as it is
        }

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        moved = batch.inputs + self.perturbation(heads, batch)
        loss = cross_entropy(self.logits(heads, moved), batch.labels)
        if self.update_protected and self.objective == "cross_entropy":
            loss = loss + cross_entropy(affine(heads, "protected", batch.inputs), batch.groups)
        return loss.mean(dim=1)

    def perturbation(self, heads: Heads, batch: Batch) -> Tensor:
        """δ: [heads, width, batch]."""
        if self.objective == "noise":
            direction = torch.empty_like(batch.inputs.T).normal_(generator=batch.generator)
        else:
            group_logits = affine(heads, "protected", batch.inputs).mT.detach().requires_grad_()
            groups = batch.groups if self.objective == "cross_entropy" else None
            objective = protected_objective(group_logits, groups, self.objective).sum()
            direction = torch.autograd.grad(objective, group_logits)[0] @ heads["protected.weight"]
        epsilon = (heads["epsilon"] * heads["epsilon_unit"]).detach()
        return scaled_direction(direction, epsilon[:, None, None]).mT
