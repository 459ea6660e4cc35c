"""INLP on the vanilla head's hidden layer, or on the features when the head is linear."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

from pydantic import NonNegativeInt

from fairpipe.methods.base import Grid, Method
from fairpipe.methods.colours import GREEN
from fairpipe.methods.nullspace import NullspaceParams, nullspace_heads
from fairpipe.methods.refitting import hidden_rows, plain_trunk, with_status
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.workers import ComputeParams


class Inlp(NullspaceParams, Method):
    name = "inlp"
    label, family, colour = "INLP", "paper", GREEN
    default_grid: ClassVar[Grid] = {"directions": [1, 2, 5, 10, 20, 40]}
    baseline, cpu_only = "vanilla", True
    stackable_fields = ("directions",)
    directions: NonNegativeInt = 10  # how many to remove
    # Ravfogel et al. learn the directions on the whole balanced pool, whatever the setting.
    learn_on: Literal["train", "pool"] = "train"

    @property
    def needs_pool(self) -> bool:
        return self.learn_on == "pool"

    def block_key(self) -> tuple[Any, ...]:
        return *super().block_key(), self.svm_c, self.threshold

    @classmethod
    def train(
        cls,
        configs: Sequence[Self],
        problem: Problem,
        training: TrainingParams,
        seed: int,
        compute: ComputeParams,
    ) -> list[Trained]:
        first = configs[0]
        trunk = plain_trunk(problem, training, seed, compute)
        pool = hidden_rows(trunk, problem.pool) if first.needs_pool and problem.pool else None
        train, dev = hidden_rows(trunk, problem.train), hidden_rows(trunk, problem.dev)
        directions = [config.directions for config in configs]
        layers = nullspace_heads(Problem(train, dev, problem.shape, pool), directions, first, seed)
        return [
            with_status(trunk, replace(trunk.network, output=layer), problem) for layer in layers
        ]
