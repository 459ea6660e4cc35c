"""Keys for everything that decides a run: its rows, its code and the libraries under it."""

import sys
from dataclasses import is_dataclass
from functools import cache
from importlib.metadata import version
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
# What may decide any run, besides the helpers in methods/. Several methods start from `vanilla`.
_SHARED_CODE = (
    "training/**/*.py encoders/**/*.py data/*.py methods/vanilla.py search/runner.py "
    "evaluation/metrics.py evaluation/criteria.py evaluation/goal.py"
)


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
    """For the method's own code, the code that methods share, and the libraries' versions."""
    sources = sorted(digest(file.read_bytes().hex()) for file in code_files(method))
    return digest(sources, {name: version(name) for name in _LIBRARIES})


def code_files(method: type[Method]) -> set[Path]:
    """An unrelated method's file is not among them, so adding a method retrains no other."""
    files = {file for pattern in _SHARED_CODE.split() for file in _PACKAGE.glob(pattern)}
    of_methods = {other.__module__ for other in all_methods().values()}
    for file in _PACKAGE.glob("methods/*.py"):
        if f"fairpipe.methods.{file.stem}" not in of_methods:
            files.add(file)
    imported = vars(sys.modules[method.__module__]).values()  # it may call another method
    for value in [*method.__mro__, *imported]:
        if isinstance(value, type) and issubclass(value, Method):
            files.update(_own_files(value.__module__))
    return files


def _own_files(module: str) -> list[Path]:
    """A built-in method's file or folder, or a plug-in's whole package."""
    parts = module.split(".")
    top = sys.modules[".".join(parts[: 3 if parts[0] == "fairpipe" else 1])]
    if hasattr(top, "__path__"):
        return [file for folder in top.__path__ for file in Path(folder).rglob("*.py")]
    file = Path(getattr(top, "__file__", ""))  # a notebook has none
    return [file] if file.suffix == ".py" else []
