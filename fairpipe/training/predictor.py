"""`Predictor`, the trained model that every method returns, and the result of a training."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np

from fairpipe.errors import FairpipeError

Arrays = dict[str, np.ndarray]
Status = Literal["ok", "collapsed", "diverged"]

_DEFAULT_KIND = "network"  # saved without a "kind" array, as in model format version 1
# A kind's module is imported when a model of that kind is loaded, since some need torch.
_MODULES = {
    "network": "fairpipe.training.network",
    "auto": "fairpipe.methods.auto.model",
    "transformer": "fairpipe.training.tokens.transformer",
    "tokens": "fairpipe.training.tokens.predictor",
}


class Predictor(ABC):
    """A trained model, saved as arrays and never pickled. Only a repair may read the group."""

    kind: ClassVar[str]
    _kinds: ClassVar[dict[str, type["Predictor"]]] = {}

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            Predictor._kinds[cls.kind] = cls

    @abstractmethod
    def logits(self, inputs: Any, device: str = "cpu") -> np.ndarray:
        """Return scores [rows, classes], whose argmax is the prediction."""

    @abstractmethod
    def to_arrays(self) -> Arrays: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self: ...

    @classmethod
    def block_logits(
        cls, predictors: Sequence[Self], inputs: Any, device: str = "cpu"
    ) -> list[np.ndarray]:
        """The logits of a block's predictors. Override it where they can share work."""
        return [predictor.logits(inputs, device) for predictor in predictors]

    def predict(self, inputs: Any) -> np.ndarray:
        return self.logits(inputs).argmax(axis=1)

    def packed(self) -> Arrays:
        """Return `to_arrays()` plus the kind, from which `unpacked` finds the class."""
        return self.to_arrays() | (
            {} if self.kind == _DEFAULT_KIND else {"kind": json_to_array(self.kind)}
        )

    @staticmethod
    def unpacked(arrays: Mapping[str, np.ndarray]) -> "Predictor":
        kind = json_from_array(arrays["kind"]) if "kind" in arrays else _DEFAULT_KIND
        if kind in _MODULES:
            import_module(_MODULES[kind])
        elif kind not in Predictor._kinds:
            import_module("fairpipe.methods").all_methods()  # a plug-in may define it
        if kind not in Predictor._kinds:
            raise FairpipeError(f"the model is a {kind!r}. Install the package that trained it.")
        return Predictor._kinds[kind].from_arrays(arrays)


AnyPredictor = TypeVar("AnyPredictor", bound=Predictor, covariant=True)


@dataclass(frozen=True)
class Trained(Generic[AnyPredictor]):
    """A predictor, and how its training went."""

    predictor: AnyPredictor
    status: Status
    epoch: float = 0  # the epoch of the chosen checkpoint
    last: AnyPredictor | None = None  # the predictor after the last epoch
    details: dict[str, Any] = field(default_factory=dict)
    # If the method cross-validates: out-of-fold predictions for the train rows, then the dev rows.
    held_out: np.ndarray | None = None
    dev_logits: np.ndarray | None = None  # saves scoring dev again


def status_of(dev_predictions: np.ndarray) -> Status:
    """Return "collapsed" if every dev row gets the same class, and "ok" otherwise."""
    return "ok" if (dev_predictions != dev_predictions[0]).any() else "collapsed"


def json_to_array(value: object) -> np.ndarray:
    """Encode a JSON value as bytes, so that it can be saved with a predictor's arrays."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def json_from_array(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())
