"""LDAM (Cao et al. 2019) and its extensions in Subramanian et al. 2021."""

from dataclasses import replace
from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from fairpipe.methods.base import StackedMethod
from fairpipe.methods.colours import BLUE, ORANGE, SKY
from fairpipe.methods.reweighting import ClassWeighted, InstanceWeighted
from fairpipe.training.layers import (
    Heads,
    affine,
    cosines,
    cross_entropy,
    initial_layer,
    of_target,
    reverse_gradient,
)
from fairpipe.training.network import Network
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.stack import Batch


class _Margin(StackedMethod):
    """ℓ′ = CE(s (z − Δ_y onehot(y)), y), for cosines z and Δ_j = margin · (n_min / n_j)^¼."""

    default_grid = {"scale": [1, 10]}
    scale: PositiveFloat = 1.0  # s; the paper's C
    margin: NonNegativeFloat = 0.5  # the rarest class's margin

    def constants(self, counts: Tensor) -> Heads:
        sizes = counts.sum(dim=1)
        rarest = sizes[sizes > 0].min()
        margins = self.margin * (rarest / sizes.clamp_min(rarest)) ** 0.25
        return super().constants(counts) | {"margins": margins.diag()}

    def output_weights(self, width: int, classes: int, generator: torch.Generator) -> Heads:
        weight = torch.empty(classes, width).uniform_(-1, 1, generator=generator)
        return {"output.weight": functional.normalize(weight, dim=1)}

    def output(self, heads: Heads, hidden: Tensor) -> Tensor:
        return cosines(heads["output.weight"], hidden)

    def margin_losses(self, heads: Heads, cosine: Tensor, batch: Batch) -> Tensor:
        shifted = cosine - heads["margins"][:, :, batch.labels]
        return cross_entropy(heads["scale"][:, None, None] * shifted, batch.labels)

    def row_losses(self, heads: Heads, batch: Batch) -> Tensor:
        return self.margin_losses(heads, self.logits(heads, batch.inputs), batch)

    def network(self, head: Heads) -> Network:
        weight = head["scale"] * functional.normalize(head["output.weight"], dim=1)
        output = {"output.weight": weight, "output.bias": torch.zeros(len(weight))}
        return replace(super().network(head | output), normalised=True)


class Ldam(_Margin):
    """mean ℓ′"""

    name = "ldam"
    label, family, colour = "LDAM", "paper", SKY

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        return self.row_losses(heads, batch).mean(dim=1)


class LdamClassWeighted(_Margin, ClassWeighted):
    """Σ a_y ℓ′ / Σ a_y"""

    name = "ldam_cw"
    label, family, colour = "LDAM_cw", "paper", SKY


class LdamInstanceWeighted(_Margin, InstanceWeighted):
    """mean ω_yg ℓ′"""

    name = "ldam_iw"
    label, family, colour = "LDAM_iw", "paper", SKY


class LdamRegularised(_Margin):
    """mean ℓ′ + ρ · penalty. The penalty uses p = softmax(z), with no scale or margin."""

    name = "ldam_reg"
    label, family, colour = "LDAM_reg", "paper", BLUE
    default_grid = {"scale": [1], "rho": [0.3, 1, 3, 10, 30, 100]}
    rho: NonNegativeFloat = 1.0
    formula: Literal["coded", "printed"] = "coded"  # as in the authors' code, or in their paper
    # A cell that is absent from the batch is skipped. The authors' code takes its mean p as zero,
    # which penalises confident correct predictions.
    absent_cell: Literal["skip", "zero"] = "skip"

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        cosine = self.logits(heads, batch.inputs)
        penalty = self._coded if self.formula == "coded" else self._printed
        task = self.margin_losses(heads, cosine, batch).mean(dim=1)
        return task + heads["rho"] * penalty(cosine.softmax(dim=1), batch)

    def _coded(self, probabilities: Tensor, batch: Batch) -> Tensor:
        """Equalised odds: Σ_c ½ Σ_g (m_c − m_cg)², where m is the mean p_c of class c's rows."""
        sums, sizes = batch.cell_sums(of_target(probabilities, batch.labels)), batch.cell_sizes
        class_means = sums.sum(dim=2, keepdim=True) / sizes.sum(dim=1, keepdim=True).clamp_min(1)
        squares = (class_means - sums / sizes.clamp_min(1)).square()
        if self.absent_cell == "skip":
            squares = squares * (sizes > 0)
        return squares.sum(dim=(1, 2)) / 2

    def _printed(self, probabilities: Tensor, batch: Batch) -> Tensor:
        """Demographic parity: Σ_g |mean of p in group g − mean of p|², ignoring the labels."""
        in_group = batch.cells.unflatten(1, batch.shape).sum(dim=1)  # [batch, group]
        sizes = in_group.sum(dim=0)
        group_means = probabilities @ in_group / sizes.clamp_min(1)  # [heads, class, group]
        squares = (group_means - probabilities.mean(dim=2, keepdim=True)).square()
        return (squares * (sizes > 0)).sum(dim=(1, 2))


class LdamAdversarial(_Margin):
    """mean ℓ′ + mean CE(A(R_λ(h)), g), for an affine adversary A behind a gradient reversal R."""

    name = "ldam_adv"
    label, family, colour = "LDAM_adv", "paper", ORANGE
    default_grid = {"scale": [1, 10], "lam": [0.1, 0.3, 1, 3]}
    lam: NonNegativeFloat = 1.0

    def weights(
        self, problem: Problem, training: TrainingParams, generator: torch.Generator
    ) -> Heads:
        weights = super().weights(problem, training, generator)
        width = training.hidden or problem.width
        return weights | initial_layer("adversary", width, problem.shape[1], generator)

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        hidden = self.hidden(heads, batch.inputs)
        task = self.margin_losses(heads, self.output(heads, hidden), batch)
        group_logits = affine(heads, "adversary", reverse_gradient(hidden, heads["lam"]))
        return (task + cross_entropy(group_logits, batch.groups)).mean(dim=1)
