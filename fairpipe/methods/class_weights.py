"""Loss weights and logit offsets, computed from the training counts [class, group]."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

Beta = Annotated[float, Field(ge=0, lt=1)]


def effective_weights(counts: Tensor, beta: float) -> Tensor:
    """Effective-number weights (1 − β)/(1 − βⁿ) (Cui et al. 2019). Non-empty entries average 1."""
    weights = torch.where(counts > 0, (1 - beta) / (1 - beta**counts), 0)
    return weights * (counts > 0).sum() / weights.sum()


def within_class_weights(counts: Tensor) -> Tensor:
    """Row weights that give a class's groups equal total weight, and keep the class's total."""
    even_share = counts.sum(dim=1, keepdim=True) / (counts > 0).sum(dim=1, keepdim=True)
    return torch.where(counts > 0, even_share / counts, 0)


def pointwise_mutual_information(counts: Tensor, pseudo_rows: float = 0.5) -> Tensor:
    """log P(class | group) − log P(class), after adding `pseudo_rows` to every cell's count."""
    joint = counts + pseudo_rows
    return (joint / joint.sum(dim=0)).log() - (joint.sum(dim=1, keepdim=True) / joint.sum()).log()
