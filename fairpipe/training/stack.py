"""`Objective`, a loss that the stacked trainer minimises for many heads at once, and `Batch`."""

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
    generator: torch.Generator  # all heads share each draw, so that stacking changes no result

    @cached_property
    def cells(self) -> Tensor:
        """One-hot cells [batch, cell]. Unlike masks, products with it have a fixed shape."""
        classes, groups = self.shape
        codes = torch.arange(classes * groups, device=self.labels.device)
        return ((self.labels * groups + self.groups)[:, None] == codes).to(self.inputs.dtype)

    @property
    def cell_sizes(self) -> Tensor:
        """The batch's number of rows in each cell: [class, group]."""
        return self.cells.sum(dim=0).view(self.shape)

    def cell_sums(self, values: Tensor) -> Tensor:
        """Sum the rows' values by cell: [heads, batch] to [heads, class, group]."""
        return (values @ self.cells).unflatten(1, self.shape)

    def of_cell(self, table: Tensor) -> Tensor:
        """Look up each row's cell in `table`: [heads, class, group] to [heads, batch]."""
        return table[:, self.labels, self.groups]


class Objective(Params):
    """A loss on a head of tanh layers. The trainer uses a method only through this interface.

    One instance computes all the heads' losses. So `loss` reads a float hyperparameter as
    `heads["rho"]`, a vector with an entry for each head, and never as `self.rho`.
    """

    depth: ClassVar[int] = 1  # tanh layers, unless training.hidden is 0
    # If not 0, prediction uses a running average of the weights over about this many epochs.
    averaged_epochs: ClassVar[int] = 0

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        """Return each head's loss on the batch: [heads]."""
        raise NotImplementedError

    def constants(self, counts: Tensor) -> Heads:
        """One head's tensors that are not trained, from the training counts [class, group]."""
        return {field: torch.tensor(value) for field, value in self if isinstance(value, float)}

    def weights(
        self, problem: Problem, training: TrainingParams, generator: torch.Generator
    ) -> Heads:
        """One head's initial trainable tensors. All heads of a stack start from the same values."""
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
        """Map inputs [width, rows] to logits [heads, classes, rows]."""
        return self.output(heads, self.hidden(heads, inputs))

    def network(self, head: Heads) -> Network:
        """Convert one head's tensors, which have no head axis, to a `Network`."""
        arrays = {name: tensor.numpy(force=True) for name, tensor in head.items()}
        return Network.from_arrays(arrays)
