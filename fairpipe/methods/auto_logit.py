"""`auto_logit`: a head that is trained with adjusted logits, and never estimates the group.

Cross-entropy on logits + τ (log P(y | g) − log P(y)) + κ log P(y), in training only. τ takes the
group's tie to the class out of what the head learns, and κ, a dial of its own, a share of the
class imbalance. The rare cells then decide the boundary, and a head soon knows them by heart:
so inputs are dropped at random, and the weights that predict are a running average.
"""

from dataclasses import replace
from typing import Any, ClassVar

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from fairpipe.methods.base import Grid
from fairpipe.methods.colours import VERMILION
from fairpipe.methods.logit_adjust import LogitAdjust
from fairpipe.training.layers import Heads
from fairpipe.training.stack import Batch


class AutoLogit(LogitAdjust):
    name = "auto_logit"
    label, family, colour = "auto (logits only)", "ours", VERMILION
    default_grid: ClassVar[Grid] = {"tau": [1, 1.25, 1.5], "dropout": [0, 0.3]}
    averaged_epochs = 2
    class_balance: NonNegativeFloat = 0.6  # κ: 0 aims at accuracy, 1 at mean recall
    dropout: float = Field(0.3, ge=0, lt=1)

    def block_key(self) -> tuple[Any, ...]:
        return *super().block_key(), self.dropout  # a block shares its inputs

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
