"""Logit adjustment (Menon et al. 2021) by class and group.

Training adds τ (log P(y | g) − log P(y)) to the logits. The offset then explains what the group
says about the class, so the head need not learn it. Prediction adds nothing.
"""

from typing import ClassVar

from pydantic import NonNegativeFloat
from torch import Tensor

from fairpipe.methods.base import Grid, StackedMethod
from fairpipe.methods.colours import OLIVE
from fairpipe.methods.counts import association
from fairpipe.training.layers import Heads, cross_entropy
from fairpipe.training.stack import Batch


class LogitAdjust(StackedMethod):
    name = "logit_adjust"
    label, family, colour = "logit adjustment", "baseline", OLIVE
    default_grid: ClassVar[Grid] = {"tau": [0.5, 1, 1.5, 2]}
    tau: NonNegativeFloat = 1.0

    def constants(self, counts: Tensor) -> Heads:
        return {"offsets": self.tau * association(counts)}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        adjusted = self.logits(heads, batch.inputs) + heads["offsets"][:, :, batch.groups]
        return cross_entropy(adjusted, batch.labels).mean(dim=1)
