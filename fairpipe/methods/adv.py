"""ADV: diverse adversaries (Han et al. 2021), all updated on every batch.

The model minimises CE − λ mean_j CE(D_j(h), g). Adversary j minimises its own CE plus
`diversity` · Σ_{k≠j} mean_{a,b} cos²(u_j^a, u_k^b), over all pairs a, b of batch rows.
"""

from itertools import combinations

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from fairpipe.methods.base import StackedMethod
from fairpipe.methods.colours import PINK
from fairpipe.training.layers import Heads, affine, cross_entropy, initial_layer
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.stack import Batch


class DiverseAdversaries(StackedMethod):
    name = "adv"
    label, family, colour = "ADV", "paper", PINK
    depth = 2
    default_grid = {"lam": [0.3, 1, 3], "diversity": 10}
    lam: NonNegativeFloat = 1.0
    diversity: NonNegativeFloat = 10**3.7
    adversaries: PositiveInt = 3
    adversary_width: PositiveInt = 256

    def weights(
        self, problem: Problem, training: TrainingParams, generator: torch.Generator
    ) -> Heads:
        weights = super().weights(problem, training, generator)
        width = self.adversary_width
        sizes = [training.hidden or problem.width, width, width, problem.shape[1]]
        for adversary in range(self.adversaries):
            for layer in range(3):
                name = f"adversary.{adversary}.{layer}"
                weights |= initial_layer(name, sizes[layer], sizes[layer + 1], generator)
        return weights

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        hidden = self.hidden(heads, batch.inputs)
        task = cross_entropy(self.output(heads, hidden), batch.labels).mean(dim=1)

        detached = hidden.detach().expand(len(task), -1, -1).requires_grad_()
        adversary_loss, normalised = torch.zeros_like(task), []
        for adversary in range(self.adversaries):
            name = f"adversary.{adversary}"
            inner = functional.leaky_relu(affine(heads, f"{name}.0", detached))
            u = affine(heads, f"{name}.1", inner)
            group_logits = affine(heads, f"{name}.2", u)
            adversary_loss = adversary_loss + cross_entropy(group_logits, batch.groups).mean(dim=1)
            normalised.append(u * u.detach().square().sum(dim=1, keepdim=True).add(1e-12).rsqrt())
        overlap = sum((a.mT @ b).square().mean(dim=(1, 2)) for a, b in combinations(normalised, 2))

        # The model gets the reversed gradient of the adversaries' loss, but not of the overlap.
        # A term whose value is zero carries that gradient, so the adversaries run only once.
        (gradient,) = torch.autograd.grad(adversary_loss.sum(), detached, retain_graph=True)
        surrogate = (hidden * gradient).sum(dim=(1, 2))
        reversal = heads["lam"] / self.adversaries * (surrogate.detach() - surrogate)
        return task + reversal + adversary_loss + heads["diversity"] * overlap
