"""Many heads side by side: their tensors, their optimiser state, and one step for all of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

import torch
from torch import Tensor
from torch.optim.adam import adam

from fairpipe.training.layers import Heads
from fairpipe.training.network import Network
from fairpipe.training.problem import Problem, TrainingParams


@dataclass(frozen=True)
class Batch:
    inputs: Tensor  # [width, batch]
    labels: Tensor  # [batch]
    groups: Tensor  # [batch]
    shape: tuple[int, int]  # classes, groups
    generator: torch.Generator  # draw once for all heads, so that none depends on its neighbours

    @cached_property
    def cells(self) -> Tensor:
        """One-hot [batch, cell]. Products with it give cell sums of a fixed shape."""
        classes, groups = self.shape
        codes = torch.arange(classes * groups, device=self.labels.device)
        return ((self.labels * groups + self.groups)[:, None] == codes).to(self.inputs.dtype)

    @property
    def cell_sizes(self) -> Tensor:
        """[class, group]"""
        return self.cells.sum(dim=0).view(self.shape)

    def cell_sums(self, values: Tensor) -> Tensor:
        """[heads, batch] to [heads, class, group]."""
        return (values @ self.cells).unflatten(1, self.shape)

    def of_cell(self, table: Tensor) -> Tensor:
        """Each row's entry: [heads, class, group] to [heads, batch]."""
        return table[:, self.labels, self.groups]


class Objective(Protocol):
    """All that the trainer knows of a method."""

    # If not 0, dev scores a running average of the weights over about so many epochs.
    averaged_epochs: ClassVar[int]

    def weights(
        self, problem: Problem, training: TrainingParams, generator: torch.Generator
    ) -> Heads:
        """One head's initial trainable tensors, the same for every head of a block."""

    def constants(self, counts: Tensor) -> Heads:
        """One head's other tensors, from the training counts [class, group]."""

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        """[heads]"""

    def logits(self, heads: Heads, inputs: Tensor) -> Tensor:
        """[heads, classes, rows]"""

    def network(self, head: Heads) -> Network:
        """One head, with no head axis, as plain arrays."""


class Stack:
    def __init__(
        self,
        objectives: Sequence[Objective],
        problem: Problem,
        training: TrainingParams,
        seed: int,
        device: torch.device,
    ) -> None:
        self.objective = objectives[0]
        self.learning_rate = training.learning_rate
        initial = self.objective.weights(problem, training, torch.Generator().manual_seed(seed))
        counts = torch.from_numpy(problem.counts).double()
        per_head = [initial | objective.constants(counts) for objective in objectives]
        self.heads = {
            name: torch.stack([head[name].to(device, torch.float32) for head in per_head])
            for name in per_head[0]
        }
        self.trainable = list(initial)
        self.means = [torch.zeros_like(self.heads[name]) for name in self.trainable]
        self.squares = [torch.zeros_like(mean) for mean in self.means]
        self.steps = [torch.zeros((), device=device) for _ in self.trainable]
        steps_an_epoch = math.ceil(len(problem.train) / training.batch_size)
        self.averaged_steps = self.objective.averaged_epochs * steps_an_epoch
        averaged = self.trainable if self.averaged_steps else []
        self.averages = {name: self.heads[name].clone() for name in averaged}

    @property
    def predicting(self) -> Heads:
        return self.heads | self.averages

    def gradients(self, batch: Batch) -> list[Tensor]:
        weights = [self.heads[name].requires_grad_() for name in self.trainable]
        with torch.enable_grad():
            # Heads share no weights, so the sum gives each its own gradient, even beside a NaN.
            loss = self.objective.loss(self.heads, batch).sum()
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        return [gradient.contiguous() for gradient in gradients]

    @torch.no_grad()
    def step(self, batch: Batch) -> None:
        # The functional form, because heads leave the stack and take their state with them.
        adam(
            [self.heads[name] for name in self.trainable],
            self.gradients(batch),
            self.means,
            self.squares,
            [],
            self.steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
        for name, average in self.averages.items():
            average.lerp_(self.heads[name], 1 / self.steps[0].clamp_max(self.averaged_steps))

    @torch.no_grad()
    def keep(self, positions: list[int]) -> None:
        self.heads = {name: tensor[positions] for name, tensor in self.heads.items()}
        self.averages = {name: tensor[positions] for name, tensor in self.averages.items()}
        self.means = [mean[positions] for mean in self.means]
        self.squares = [square[positions] for square in self.squares]

    def copy_of(self, position: int) -> Heads:
        return {name: tensor[position].detach().clone() for name, tensor in self.predicting.items()}
