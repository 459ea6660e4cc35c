"""The base of the methods that are a loss on the stacked trainer."""

from collections.abc import Sequence
from typing import ClassVar, Self

import torch
from torch import Tensor

from fairpipe.methods.interface import Grid, Method
from fairpipe.training.layers import Heads, affine, initial_layer, tanh_layer
from fairpipe.training.network import Layer, Network
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.stack import Batch
from fairpipe.training.stacked import train_stack
from fairpipe.training.workers import ComputeParams

__all__ = ["Grid", "Method", "StackedMethod"]


class StackedMethod(Method):
    """A method that is a loss: write `loss`, and `constants` or `weights` if it needs more.

    One instance computes for its whole block. So `loss` reads a float hyperparameter as
    `heads["rho"]`, a vector with an entry for each head, and never as `self.rho`.
    """

    stacked = True
    depth: ClassVar[int] = 1  # tanh layers, unless training.hidden is 0
    averaged_epochs: ClassVar[int] = 0  # see `Objective`

    @classmethod
    def train(
        cls,
        configs: Sequence[Self],
        problem: Problem,
        training: TrainingParams,
        seed: int,
        compute: ComputeParams,
    ) -> list[Trained]:
        if len({config.block_key() for config in configs}) != 1:
            raise ValueError(f"these {cls.name} configurations cannot share a block: {configs}")
        return train_stack(configs, problem, training, seed, compute)

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        """[heads]"""
        raise NotImplementedError

    def constants(self, counts: Tensor) -> Heads:
        return {field: torch.tensor(value) for field, value in self if isinstance(value, float)}

    def weights(
        self, problem: Problem, training: TrainingParams, generator: torch.Generator
    ) -> Heads:
        weights: Heads = {}
        width = problem.width
        for index in range(self.depth if training.hidden else 0):
            weights |= initial_layer(f"hidden.{index}", width, training.hidden, generator)
            width = training.hidden
        return weights | self.output_weights(width, problem.shape[0], generator)

    def output_weights(self, width: int, classes: int, generator: torch.Generator) -> Heads:
        return initial_layer("output", width, classes, generator)

    def hidden(self, heads: Heads, inputs: Tensor) -> Tensor:
        for name in self._hidden_layers(heads):
            inputs = tanh_layer(heads, name, inputs)
        return inputs

    def output(self, heads: Heads, hidden: Tensor) -> Tensor:
        return affine(heads, "output", hidden)

    def logits(self, heads: Heads, inputs: Tensor) -> Tensor:
        return self.output(heads, self.hidden(heads, inputs))

    def network(self, head: Heads) -> Network:
        def layer(name: str) -> Layer:
            return Layer(*(head[f"{name}.{part}"].numpy(force=True) for part in Layer._fields))

        return Network(tuple(map(layer, self._hidden_layers(head))), layer("output"))

    def _hidden_layers(self, heads: Heads) -> list[str]:
        names = (f"hidden.{index}" for index in range(self.depth))
        return [name for name in names if f"{name}.weight" in heads]
