"""The `Method` class. An instance is one configuration, and its fields are the hyperparameters."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

from fairpipe.methods.colours import default_colour
from fairpipe.schema import Params
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import Problem, Rows
from fairpipe.training.workers import ComputeParams

Grid = dict[str, Any]  # a list of values, or one value, for each hyperparameter


class Method(Params):
    name: ClassVar[str]
    default_grid: ClassVar[Grid] = {}  # what `fit` and `compare` search

    # How reports show it. A subclass that sets `name` does not inherit label, family or colour.
    label: ClassVar[str]  # defaults to `name`
    family: ClassVar[str]  # "paper", "baseline", "ours" or, by default, "other"
    colour: ClassVar[str]
    infers_group: ClassVar[bool] = False  # it estimates a row's group when predicting

    # What it needs from the runner.
    reads: ClassVar[Literal["features", "inputs", "texts"]] = "features"  # a field of `Rows`
    baseline: ClassVar[str | None] = None  # a method to train first; it must have no baseline
    trains_encoder: ClassVar[bool] = False  # if so, `train` gets `TokenTrainingParams`
    handles_weights_and_missing_groups: ClassVar[bool] = False
    cpu_only: ClassVar[bool] = False  # if so, it runs in a CPU worker even when there is a GPU

    # A block is a list of configurations trained together. By default only their floats may differ.
    stackable_fields: ClassVar[tuple[str, ...]] = ()  # other fields that may differ in a block
    fixed_fields: ClassVar[tuple[str, ...]] = ()  # float fields that must be equal in a block
    stacked: ClassVar[bool] = False  # each configuration is a head, so block size is capped

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "name" in vars(cls):
            cls.label = vars(cls).get("label", cls.name)
            cls.family = vars(cls).get("family", "other")
            cls.colour = vars(cls).get("colour", default_colour(cls.name))

    @property
    def needs_pool(self) -> bool:
        """Whether it reads `Problem.pool`."""
        return False

    def inputs(self, rows: Rows) -> Any:
        """Return the part of `rows` that this method's predictors take as input."""
        return getattr(rows, self.reads)

    def block_key(self) -> tuple[Any, ...]:
        """Configurations with equal keys can be trained together."""
        floats = {field for field, value in self if isinstance(value, float)}
        may_differ = floats.difference(self.fixed_fields).union(self.stackable_fields)
        return type(self), *(value for field, value in self if field not in may_differ)

    @classmethod
    def train(
        cls,
        configs: Sequence[Self],
        problem: Problem,
        training: Any,
        seed: int,
        compute: ComputeParams,
    ) -> list[Trained]:
        """Train a block of configurations, and return one result for each."""
        raise NotImplementedError
