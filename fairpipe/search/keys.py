"""Keys for everything that decides a run: its rows, its code and the libraries under it."""

import ast
import sys
from dataclasses import is_dataclass
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fairpipe.methods import all_methods
from fairpipe.methods.interface import Method
from fairpipe.storage import digest

if TYPE_CHECKING:
    from fairpipe.encoders.tokens import TokenEncoderParams

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "concept-erasure", "transformers")
# The code outside methods/ that decides a run. Several methods start from `vanilla`.
_FOR_ALL = "training/*.py methods/vanilla.py search/runner.py evaluation/metrics.py"
_FOR_READERS_OF = {
    "features": "encoders/onednn.py",
    "texts": "training/tokens/*.py encoders/*.py encoders/tokens/*.py",
    "inputs": "data/inputs.py data/scaling.py data/splitting.py data/copies.py "
    "encoders/hashing.py evaluation/criteria.py evaluation/goal.py",
}


def content_key(value: Any) -> Any:
    """Arrays, sparse matrices and dataclasses of them, as small JSON values."""
    if is_dataclass(value):
        return content_key(vars(value))
    if isinstance(value, dict):
        return {name: content_key(part) for name, part in value.items()}
    if isinstance(value, np.ndarray):
        return digest(value.tolist() if value.dtype == object else value)
    if hasattr(value, "indptr"):
        return digest(value.data, value.indices, value.indptr, value.shape)
    return value


def encoder_key(params: "TokenEncoderParams", texts: np.ndarray) -> str:
    """By its tokens and weights too, so that a changed folder is another encoder."""
    tokens, encoder = params.load(texts.tolist())
    weights = (weight.numpy() for weight in encoder.state_dict().values())
    return digest(params.model_dump(mode="json"), tokens.ids, encoder.options(), *weights)


@cache
def code_key(method: type[Method]) -> str:
    """For the method's own code, the code that methods share, and the libraries' versions.

    Another method's file does not count, and nor do comments, docstrings and layout.
    """
    plug_ins = {module.partition(".")[0] for module in _modules_of(method)} - {"fairpipe"}
    installed = [name for package in plug_ins for name in packages_distributions().get(package, [])]
    versions = {name: version(name) for name in [*_LIBRARIES, *installed]}
    return digest(sorted(map(_code_of, code_files(method))), versions)


def code_files(method: type[Method]) -> set[Path]:
    patterns = f"{_FOR_ALL} {_FOR_READERS_OF[method.reads]}".split()
    files = {file for pattern in patterns for file in _PACKAGE.glob(pattern)}
    return files.union(_helper_files(), *map(_files_of, _modules_of(method)))


def _modules_of(method: type[Method]) -> set[str]:
    return {base.__module__ for base in method.__mro__ if issubclass(base, Method)}


def _files_of(module: str) -> list[Path]:
    """A built-in method's file or folder, or a plug-in's whole package."""
    parts = module.split(".")
    top = sys.modules[".".join(parts[: 3 if parts[0] == "fairpipe" else 1])]
    if hasattr(top, "__path__"):
        return [file for folder in top.__path__ for file in Path(folder).rglob("*.py")]
    file = Path(getattr(top, "__file__", ""))  # a notebook has none
    return [file] if file.suffix == ".py" else []


def _helper_files() -> list[Path]:
    """The files of methods/ that define no method."""
    taken = {method.__module__ for method in all_methods().values()}
    files = _PACKAGE.glob("methods/*.py")
    return [file for file in files if f"fairpipe.methods.{file.stem}" not in taken]


@cache
def _code_of(file: Path) -> str:
    tree = ast.parse(file.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            node.body = node.body[1:]
    return digest(ast.dump(tree))
