"""Group DRO (Sagawa et al. 2020) over cells: Σ q_cell L_cell, with q ∝ exp(step · Σ past L_cell).

Batches are not sampled by cell, so L_cell is the cell's summed loss divided by its expected number
of rows in a batch. That estimate is unbiased, even for a cell that most batches lack.
"""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from fairpipe.methods.base import StackedMethod
from fairpipe.methods.colours import WINE
from fairpipe.training.layers import Heads, cross_entropy
from fairpipe.training.stack import Batch


class GroupDro(StackedMethod):
    name = "group_dro"
    label, family, colour = "group DRO", "baseline", WINE
    default_grid = {"step": [0.001, 0.01, 0.1]}
    step: NonNegativeFloat = 0.01

    def constants(self, counts: Tensor) -> Heads:
        return super().constants(counts) | {
            "inverse_shares": torch.where(counts > 0, counts.sum() / counts, 0),
            "log_q": torch.where(counts > 0, 0.0, -torch.inf).flatten(),
        }

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        row_losses = cross_entropy(self.logits(heads, batch.inputs), batch.labels)
        cell_losses = batch.cell_sums(row_losses) * heads["inverse_shares"] / len(batch.labels)
        heads["log_q"].add_(heads["step"][:, None] * cell_losses.detach().flatten(1))
        return (heads["log_q"].softmax(dim=1) * cell_losses.flatten(1)).sum(dim=1)
