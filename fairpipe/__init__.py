"""Fair classifiers for imbalanced classes that are tied to a protected group."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairpipe.version import __version__

if TYPE_CHECKING:
    from fairpipe.auditing import audit
    from fairpipe.classifier import FairClassifier, load

__all__ = ["FairClassifier", "__version__", "audit", "load"]

# Imported on first use, so that `import fairpipe` and the command start quickly.
_MODULES = {
    "FairClassifier": "fairpipe.classifier",
    "load": "fairpipe.classifier",
    "audit": "fairpipe.auditing",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fairpipe' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
