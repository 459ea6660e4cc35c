"""What a method is. An instance is one configuration, and its fields are the hyperparameters."""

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

    # How reports show it. A subclass with a name of its own does not inherit the first three.
    label: ClassVar[str]  # its name by default
    family: ClassVar[str]  # "paper", "baseline", "ours" or, by default, "other"
    colour: ClassVar[str]
    infers_group: ClassVar[bool] = False  # in order to predict, which some uses forbid

    # What it needs from the runner.
    reads: ClassVar[Literal["features", "inputs", "texts"]] = "features"  # a field of `Rows`
    baseline: ClassVar[str | None] = None  # a method without one, which trains first
    trains_encoder: ClassVar[bool] = False  # so it gets `TokenTrainingParams`
    handles_weights_and_missing_groups: ClassVar[bool] = (
        False  # it handles row weights and unknown groups itself
    )
    cpu_only: ClassVar[bool] = False  # so it runs in a worker process while a GPU trains others

    # Which configurations train together, as one block.
    stackable_fields: ClassVar[tuple[str, ...]] = ()  # may differ in a block, as floats may,
    shared_fields: ClassVar[tuple[str, ...]] = ()  # except these floats
    stacked: ClassVar[bool] = False  # each has weights of its own, so a block's size is limited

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
        """What its predictor reads."""
        return getattr(rows, self.reads)

    def block_key(self) -> tuple[Any, ...]:
        """Configurations with equal keys can be trained together."""
        floats = {field for field, value in self if isinstance(value, float)}
        free = floats.difference(self.shared_fields).union(self.stackable_fields)
        return type(self), *(value for field, value in self if field not in free)

    @classmethod
    def train(
        cls,
        configs: Sequence[Self],
        problem: Problem,
        training: Any,
        seed: int,
        compute: ComputeParams,
    ) -> list[Trained]:
        """One result for each configuration of a block."""
        raise NotImplementedError
