"""Finished runs, kept outside DVC's outputs and keyed by everything that decides them."""

import ast
import zipfile
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from fairpipe.evaluation.records import Run, load_runs, save_runs
from fairpipe.progress import say
from fairpipe.storage import cache_folder, digest

_ROOT = Path(__file__).parents[2]
_DECIDE_RESULTS = (
    "fairpipe.methods.",
    "fairpipe.training.",
    "fairpipe.encoders.tokens",
    "fairpipe.evaluation.metrics",  # dev scores choose the epoch
)
_PLUMBING = ("fairpipe.training.memory", "fairpipe.training.store", "fairpipe.training.workers")


class RunStore:
    """The runs that share a key. A block is one file, so it is stored whole or not at all."""

    def __init__(self, key: str) -> None:
        self.folder = cache_folder("runs", key)

    def runs(self) -> list[Run]:
        found: list[Run] = []
        for path in sorted(self.folder.glob("[!.]*.npz")):
            try:
                found += load_runs(path)[0]
            except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError):
                say(f"{path} is damaged; its runs will be trained again")
                path.unlink(missing_ok=True)
        return found

    def add(self, runs: Sequence[Run]) -> None:
        name = digest([(run.method, run.config, run.seed) for run in runs])
        save_runs(self.folder / f"{name}.npz", runs)


def source_digest(*modules: ModuleType | str) -> str:
    """A key for these modules' code and that of the methods and trainers which they import.

    Comments, docstrings and layout do not count. Name as few modules as decide a run: a change
    to anything that they import trains it again.
    """
    waiting = [module if isinstance(module, str) else module.__name__ for module in modules]
    trees: dict[str, str] = {}
    while waiting:
        name = waiting.pop()
        if name not in trees:
            trees[name], imported = _parsed(name)
            waiting += [
                other
                for other in imported
                if other.startswith(_DECIDE_RESULTS) and other not in _PLUMBING and _file_of(other)
            ]
    return digest(trees)


def _file_of(module: str) -> Path | None:
    base = _ROOT.joinpath(*module.split("."))
    return next(
        (path for path in (base.with_suffix(".py"), base / "__init__.py") if path.is_file()), None
    )


@cache
def _parsed(module: str) -> tuple[str, list[str]]:
    """A module's code without docstrings, and the names that it imports."""
    path = _file_of(module)
    if path is None:
        raise LookupError(f"cannot find the source of {module}")
    tree = ast.parse(path.read_bytes())
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = ".".join(path.parent.relative_to(_ROOT).parts)
            source = resolve_name("." * node.level + (node.module or ""), package)
            imported += [source, *(f"{source}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(tree), imported
