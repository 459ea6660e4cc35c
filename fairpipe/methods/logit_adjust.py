"""Logit adjustment (Menon et al. 2021) by class and group."""

from dataclasses import replace

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from fairpipe.methods.base import StackedMethod
from fairpipe.methods.class_weights import pointwise_mutual_information
from fairpipe.methods.colours import OLIVE, VERMILION
from fairpipe.training.layers import Heads, cross_entropy
from fairpipe.training.stack import Batch


class LogitAdjust(StackedMethod):
    """Training adds τ (log P(y | g) − log P(y)) to the logits, and prediction adds nothing.

    The offset explains what the group says about the class, so the head need not learn it.
    """

    name = "logit_adjust"
    label, family, colour = "logit adjustment", "baseline", OLIVE
    default_grid = {"tau": [0.5, 1, 1.5, 2]}
    tau: NonNegativeFloat = 1.0

    def constants(self, counts: Tensor) -> Heads:
        return {"offsets": self.tau * pointwise_mutual_information(counts)}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        adjusted = self.logits(heads, batch.inputs) + heads["offsets"][:, :, batch.groups]
        return cross_entropy(adjusted, batch.labels).mean(dim=1)


class AutoLogit(LogitAdjust):
    """Training also adds κ log P(y), which corrects a share of the class imbalance.

    Rare cells then set the boundary, and a head soon overfits them. So the inputs get dropout, and
    prediction uses a running average of the weights. Despite its name, it does not use `auto`.
    """

    name = "auto_logit"
    label, family, colour = "auto (logits only)", "ours", VERMILION
    default_grid = {"tau": [1, 1.25, 1.5], "dropout": [0, 0.3]}
    fixed_fields = ("dropout",)  # since the heads of a block share their inputs
    averaged_epochs = 2
    class_balance: NonNegativeFloat = 0.6  # κ: 0 aims at accuracy, 1 at mean recall
    dropout: float = Field(0.3, ge=0, lt=1)

    def constants(self, counts: Tensor) -> Heads:
        sizes = counts.sum(dim=1, keepdim=True).clamp_min(1)
        log_prior = (sizes / sizes.sum()).log()
        return {"offsets": super().constants(counts)["offsets"] + self.class_balance * log_prior}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        if self.dropout:
            rows = batch.inputs.T
            kept = torch.empty_like(rows).uniform_(generator=batch.generator) >= self.dropout
            batch = replace(batch, inputs=(rows * kept / (1 - self.dropout)).T)
        return super().loss(heads, batch)
