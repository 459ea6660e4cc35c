"""A trained head as plain arrays. Every method ends in one, and none needs the group to predict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fairpipe.evaluation.records import Status

_CHUNK_ROWS = 8192


class Layer(NamedTuple):
    weight: np.ndarray  # [outputs, inputs]
    bias: np.ndarray  # [outputs]

    def __call__(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, _like(self.weight, inputs), _like(self.bias, inputs))


@dataclass(frozen=True)
class Network:
    """tanh layers, then an affine output."""

    hidden: tuple[Layer, ...]
    output: Layer
    normalised: bool = False  # the output reads a unit vector, as LDAM's cosine layer does
    # Optional: a layer that guesses the group, and one that maps the guess to class offsets.
    group_offsets: tuple[Layer, Layer] | None = None

    def represent(self, features: np.ndarray | Tensor) -> Tensor:
        """What the output layer reads: [rows, width]."""
        values = _as_tensor(features)
        for layer in self.hidden:
            values = layer(values).tanh()
        return functional.normalize(values, dim=1) if self.normalised else values

    def logits(self, features: np.ndarray | Tensor) -> Tensor:
        """[rows, classes], in the precision and on the device of `features`."""
        inputs = _as_tensor(features)
        logits = self.output(self.represent(inputs))
        if self.group_offsets is None:
            return logits
        guess_group, offsets = self.group_offsets
        return logits + offsets(guess_group(inputs).softmax(dim=1))

    def predict(self, features: np.ndarray | Tensor) -> np.ndarray:
        """Class codes, in the smallest integer type that holds them."""
        chunks = _as_tensor(features).split(_CHUNK_ROWS)
        codes = torch.cat([self.logits(chunk).argmax(dim=1) for chunk in chunks])
        return codes.cpu().numpy().astype(np.min_scalar_type(len(self.output.bias)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Ready for safetensors. Saved models hold these names, so they never change."""
        layers = {f"hidden.{depth}": layer for depth, layer in enumerate(self.hidden)}
        layers["output"] = self.output
        if self.group_offsets is not None:
            layers["group"], layers["offsets"] = self.group_offsets
        arrays = {
            f"{name}.{part}": np.ascontiguousarray(array)
            for name, layer in layers.items()
            for part, array in layer._asdict().items()
        }
        return arrays | {"normalised": np.array([self.normalised])}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Network":
        def layer(name: str) -> Layer:
            return Layer(arrays[f"{name}.weight"], arrays[f"{name}.bias"])

        depth = sum(name.startswith("hidden.") and name.endswith(".bias") for name in arrays)
        return cls(
            hidden=tuple(layer(f"hidden.{index}") for index in range(depth)),
            output=layer("output"),
            normalised=bool(arrays["normalised"][0]),
            group_offsets=(layer("group"), layer("offsets")) if "group.bias" in arrays else None,
        )


@dataclass(frozen=True)
class Trained:
    network: Network
    status: Status
    epoch: int = 0  # the epoch that `network` is from
    last: Network | None = None  # the last epoch's
    details: dict[str, Any] = field(default_factory=dict)


def status_of(dev_predictions: np.ndarray) -> Status:
    return "ok" if (dev_predictions != dev_predictions[0]).any() else "collapsed"


def _as_tensor(values: np.ndarray | Tensor) -> Tensor:
    if isinstance(values, Tensor):
        return values
    return torch.from_numpy(np.require(values, requirements=["C", "W"]))  # copies read-only maps


def _like(array: np.ndarray, other: Tensor) -> Tensor:
    return _as_tensor(array).to(other.device, other.dtype)
