"""What the stacked trainer trains: a loss on many heads side by side, and the batch it reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor

from fairpipe.schema import Params
from fairpipe.training.layers import Heads, affine, initial_layer, tanh_layer
from fairpipe.training.network import Network, hidden_layer_names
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


class Objective(Params):
    """A loss on a head of tanh layers. It is all that the trainer knows of a method.

    One instance computes for the whole stack. So `loss` reads a float hyperparameter as
    `heads["rho"]`, a vector with an entry for each head, and never as `self.rho`.
    """

    depth: ClassVar[int] = 1  # tanh layers, unless training.hidden is 0
    # If not 0, the weights that predict are a running average over about this many epochs.
    averaged_epochs: ClassVar[int] = 0

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        """[heads]"""
        raise NotImplementedError

    def constants(self, counts: Tensor) -> Heads:
        """One head's tensors that are not trained, from the training counts [class, group]."""
        return {field: torch.tensor(value) for field, value in self if isinstance(value, float)}

    def weights(
        self, problem: Problem, training: TrainingParams, generator: torch.Generator
    ) -> Heads:
        """One head's initial trainable tensors. Every head of a stack starts from the same."""
        weights: Heads = {}
        width = problem.width
        for index in range(self.depth if training.hidden else 0):
            weights |= initial_layer(f"hidden.{index}", width, training.hidden, generator)
            width = training.hidden
        return weights | self.output_weights(width, problem.shape[0], generator)

    def output_weights(self, width: int, classes: int, generator: torch.Generator) -> Heads:
        return initial_layer("output", width, classes, generator)

    def hidden(self, heads: Heads, inputs: Tensor) -> Tensor:
        for name in hidden_layer_names(heads):
            inputs = tanh_layer(heads, name, inputs)
        return inputs

    def output(self, heads: Heads, hidden: Tensor) -> Tensor:
        return affine(heads, "output", hidden)

    def logits(self, heads: Heads, inputs: Tensor) -> Tensor:
        """[heads, classes, rows]"""
        return self.output(heads, self.hidden(heads, inputs))

    def network(self, head: Heads) -> Network:
        """One head, whose tensors have no head axis, as plain arrays."""
        arrays = {name: tensor.numpy(force=True) for name, tensor in head.items()}
        return Network.from_arrays(arrays)
