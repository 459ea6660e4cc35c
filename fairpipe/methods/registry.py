"""Finding methods by name, and turning a grid into blocks of configurations."""

import difflib
import importlib
import itertools
import pkgutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from fairpipe.errors import FairpipeError
from fairpipe.hardware import is_out_of_memory, release_memory
from fairpipe.methods.interface import Grid, Method
from fairpipe.progress import say
from fairpipe.schema import Params
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import Problem
from fairpipe.training.workers import ComputeParams

ENTRY_POINTS = "fairpipe.methods"


@cache
def all_methods() -> dict[str, type[Method]]:
    """Find the `Method` subclasses that set `name`, in this package and in installed plug-ins."""
    files = pkgutil.walk_packages([str(Path(__file__).parent)], "fairpipe.methods.")
    sources = [importlib.import_module(file.name) for file in files]
    found: dict[str, type[Method]] = {}
    for method in itertools.chain(*map(_methods_in, sources), _plug_ins()):
        if (other := found.setdefault(method.name, method)) is not method:
            raise FairpipeError(
                f"{other.__module__} and {method.__module__} both have a method named "
                f"{method.name!r}. Rename one, or uninstall its package."
            )
    return dict(sorted(found.items()))


def _methods_in(source: object) -> list[type[Method]]:
    values = vars(source).values() if isinstance(source, ModuleType) else [source]
    classes = [value for value in values if isinstance(value, type) and issubclass(value, Method)]
    return [value for value in classes if "name" in vars(value)]


def _plug_ins() -> list[type[Method]]:
    """Load each entry point's class, or module of classes. Report and skip a broken entry."""
    found = []
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            methods, reason = _methods_in(entry.load()), "it is no Method that has a `name`"
        except Exception as error:  # another package's code can raise anything
            methods, reason = [], repr(error)
        if not methods:
            say(f"fairpipe: note: the entry {entry.name} = {entry.value} is unusable: {reason}")
        found += methods
    return found


def method_named(name: str) -> type[Method]:
    methods = all_methods()
    if name not in methods:
        nearest = difflib.get_close_matches(name, methods, n=1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        raise FairpipeError(f"no method is named {name!r}. {hint}There are: {', '.join(methods)}")
    return methods[name]


def expand(method: type[Method], grid: Grid | None = None) -> list[Method]:
    """List the distinct configurations of a grid, by default of the method's `default_grid`."""
    grid = method.default_grid if grid is None else grid
    axes = [values if isinstance(values, list) else [values] for values in grid.values()]
    points = (dict(zip(grid, values, strict=True)) for values in itertools.product(*axes))
    return list(dict.fromkeys(method.model_validate(point) for point in points))


def blocks(configs: Iterable[Method], size: int) -> list[list[Method]]:
    """Group configurations that can train together. `size` caps a stacked method's blocks."""
    by_key: dict[tuple[Any, ...], list[Method]] = defaultdict(list)
    for config in configs:
        by_key[config.block_key()].append(config)
    result = []
    for members in by_key.values():
        length = size if members[0].stacked else len(members)
        result += [members[start : start + length] for start in range(0, len(members), length)]
    return result


def train_block(
    configs: Sequence[Method],
    problem: Problem,
    training: Params,
    seed: int,
    compute: ComputeParams,
) -> list[Trained]:
    """Train a block of configurations, splitting it in halves if it does not fit in memory."""
    try:
        return type(configs[0]).train(configs, problem, training, seed, compute)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        if len(configs) == 1:
            raise FairpipeError(
                "one model does not fit in the device's memory: lower the batch size, or use a "
                "smaller model or another device"
            ) from error
    release_memory()
    half = len(configs) // 2
    say(f"{len(configs)} heads do not fit in memory together; training them in halves")
    return [
        trained
        for part in (configs[:half], configs[half:])
        for trained in train_block(part, problem, training, seed, compute)
    ]
