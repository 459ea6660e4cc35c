"""Cache keys for everything that affects a run: its rows, its code and the libraries' versions."""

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
# Code that can affect any run, besides the helpers in methods/. Several methods start from vanilla.
_SHARED_CODE = (
    "training/**/*.py encoders/**/*.py data/*.py methods/vanilla.py search/runner.py "
    "evaluation/metrics.py evaluation/criteria.py evaluation/goal.py"
)


def content_key(value: Any) -> Any:
    """Replace arrays and sparse matrices by their hashes, also inside dataclasses and dicts."""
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
    """Hash the encoder's params, token ids and weights, so that a changed folder gets a new key."""
    tokens, encoder = params.load(texts.tolist())
    weights = (weight.numpy() for weight in encoder.state_dict().values())
    return digest(params.model_dump(mode="json"), tokens.ids, encoder.options(), *weights)


@cache
def code_key(method: type[Method]) -> str:
    """Hash the method's own code, the code that methods share, and the libraries' versions."""
    sources = sorted(digest(file.read_bytes().hex()) for file in code_files(method))
    return digest(sources, {name: version(name) for name in _LIBRARIES})


def code_files(method: type[Method]) -> set[Path]:
    """Return the files that can affect the method's runs. Unrelated methods' files are left out."""
    files = {file for pattern in _SHARED_CODE.split() for file in _PACKAGE.glob(pattern)}
    method_modules = {other.__module__ for other in all_methods().values()}
    for file in _PACKAGE.glob("methods/*.py"):
        if f"fairpipe.methods.{file.stem}" not in method_modules:
            files.add(file)
    imported = vars(sys.modules[method.__module__]).values()  # it may call another method
    for value in [*method.__mro__, *imported]:
        if isinstance(value, type) and issubclass(value, Method):
            files.update(_module_files(value.__module__))
    return files


def _module_files(module: str) -> list[Path]:
    """Return a built-in method's file or folder of files, or all the files of a plug-in."""
    parts = module.split(".")
    top = sys.modules[".".join(parts[: 3 if parts[0] == "fairpipe" else 1])]
    if hasattr(top, "__path__"):
        return [file for folder in top.__path__ for file in Path(folder).rglob("*.py")]
    file = Path(getattr(top, "__file__", ""))  # a notebook has none
    return [file] if file.suffix == ".py" else []
