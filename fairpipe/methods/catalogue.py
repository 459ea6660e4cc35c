"""Finding methods by name, and turning a grid into blocks of configurations."""

import difflib
import importlib
import itertools
import pkgutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch

from fairpipe.errors import FairpipeError
from fairpipe.methods.base import Grid, Method, StackedMethod
from fairpipe.progress import say
from fairpipe.training.network import Trained
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.workers import ComputeParams


@cache
def all_methods() -> dict[str, type[Method]]:
    """Every class in this folder that gives itself a `name`."""
    found: dict[str, type[Method]] = {}
    for file in pkgutil.iter_modules([str(Path(__file__).parent)]):
        for value in vars(importlib.import_module(f"fairpipe.methods.{file.name}")).values():
            is_method = isinstance(value, type) and issubclass(value, Method)
            if is_method and "name" in vars(value) and found.setdefault(value.name, value) != value:
                raise FairpipeError(f"two methods are named {value.name!r}: rename one")
    return dict(sorted(found.items()))


def method_named(name: str) -> type[Method]:
    methods = all_methods()
    if name not in methods:
        nearest = difflib.get_close_matches(name, methods, n=1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        raise FairpipeError(f"no method is named {name!r}. {hint}There are: {', '.join(methods)}")
    return methods[name]


def expand(method: type[Method], grid: Grid | None = None) -> list[Method]:
    """Every combination of the grid's values, once; by default, of the method's own grid."""
    grid = method.default_grid if grid is None else grid
    axes = [values if isinstance(values, list) else [values] for values in grid.values()]
    points = (dict(zip(grid, values, strict=True)) for values in itertools.product(*axes))
    return list(dict.fromkeys(method.model_validate(point) for point in points))


def blocks(configs: Iterable[Method], size: int) -> list[list[Method]]:
    """Lists of configurations that can be trained together; a stack holds at most `size`."""
    alike: dict[tuple[Any, ...], list[Method]] = defaultdict(list)
    for config in configs:
        alike[config.block_key()].append(config)
    cut = []
    for members in alike.values():
        length = size if isinstance(members[0], StackedMethod) else len(members)
        cut += [members[start : start + length] for start in range(0, len(members), length)]
    return cut


def train_block(
    configs: Sequence[Method],
    problem: Problem,
    training: TrainingParams,
    seed: int,
    compute: ComputeParams,
) -> list[Trained]:
    """Train one of `blocks`, in halves if it does not fit the GPU's memory."""
    try:
        return type(configs[0]).train(configs, problem, training, seed, compute)
    except torch.OutOfMemoryError as error:
        if len(configs) == 1:
            raise FairpipeError(
                "the features and one head do not fit in the GPU's memory: set the device to cpu"
            ) from error
    # Out here the exception no longer holds on to the failed attempt's tensors.
    torch.cuda.empty_cache()
    half = len(configs) // 2
    say(f"{len(configs)} heads do not fit in memory together; training them in halves")
    return [
        trained
        for part in (configs[:half], configs[half:])
        for trained in train_block(part, problem, training, seed, compute)
    ]
