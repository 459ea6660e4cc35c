"""The base class of methods that only define a loss, which the stacked trainer minimises."""

from collections.abc import Sequence
from typing import Self

from fairpipe.methods.interface import Method
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.stack import Objective
from fairpipe.training.trainer import train_stack
from fairpipe.training.workers import ComputeParams

__all__ = ["Method", "StackedMethod"]  # what plug-ins subclass


class StackedMethod(Method, Objective):
    """Subclasses implement `loss`, and override `constants` or `weights` to add tensors."""

    stacked = True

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
