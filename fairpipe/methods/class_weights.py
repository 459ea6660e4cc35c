"""Weights and offsets that follow from the training counts [class, group]."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

Beta = Annotated[float, Field(ge=0, lt=1)]


def effective_weights(counts: Tensor, beta: float) -> Tensor:
    """(1 − β) / (1 − βⁿ) (Cui et al. 2019), averaging 1 over the entries that have rows."""
    weights = torch.where(counts > 0, (1 - beta) / (1 - beta**counts), 0)
    return weights * (counts > 0).sum() / weights.sum()


def within_class_weights(counts: Tensor) -> Tensor:
    """Every group weighs the same within a class, and the class keeps its total weight."""
    even_share = counts.sum(dim=1, keepdim=True) / (counts > 0).sum(dim=1, keepdim=True)
    return torch.where(counts > 0, even_share / counts, 0)


def pointwise_mutual_information(counts: Tensor, pseudo_rows: float = 0.5) -> Tensor:
    """log P(class | group) − log P(class). `pseudo_rows` a cell keep an empty one finite."""
    joint = counts + pseudo_rows
    return (joint / joint.sum(dim=0)).log() - (joint.sum(dim=1, keepdim=True) / joint.sum()).log()
