"""INLP on the vanilla head's hidden layer, or on the features when the head is linear."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import NonNegativeInt

from fairpipe.methods.colours import GREEN
from fairpipe.methods.interface import Method
from fairpipe.methods.nullspace import NullspaceParams, nullspace_heads
from fairpipe.methods.refitting import hidden_rows, plain_head, refitted
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.workers import ComputeParams


class Inlp(NullspaceParams, Method):
    name = "inlp"
    label, family, colour = "INLP", "paper", GREEN
    default_grid = {"directions": [1, 2, 5, 10, 20, 40]}
    baseline, cpu_only = "vanilla", True
    stackable_fields = ("directions",)
    fixed_fields = ("svm_c", "threshold")
    directions: NonNegativeInt = 10  # how many to remove
    # Ravfogel et al. learn the directions on the whole balanced pool, whatever the setting.
    learn_on: Literal["train", "pool"] = "train"

    @property
    def needs_pool(self) -> bool:
        return self.learn_on == "pool"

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
        plain = plain_head(problem, training, seed, compute)
        pool = hidden_rows(plain, problem.pool) if first.needs_pool and problem.pool else None
        train, dev = hidden_rows(plain, problem.train), hidden_rows(plain, problem.dev)
        directions = [config.directions for config in configs]
        layers = nullspace_heads(Problem(train, dev, problem.shape, pool), directions, first, seed)
        return [refitted(plain, problem.dev, output=layer) for layer in layers]
