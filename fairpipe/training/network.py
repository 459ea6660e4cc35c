"""A trained head on frozen features, as NumPy arrays. Applying it does not need torch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairpipe.training.predictor import Arrays, Predictor

_CHUNK_ROWS = 8192


class Layer(NamedTuple):
    weight: np.ndarray  # [outputs, inputs]
    bias: np.ndarray  # [outputs]

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weight.T + self.bias


@dataclass(frozen=True)
class Network(Predictor):
    """tanh layers, then an affine output."""

    kind = "network"
    hidden: tuple[Layer, ...]
    output: Layer
    normalised: bool = False  # L2-normalise the output layer's input, as LDAM does
    # A layer that predicts the group, and one that maps its probabilities to class offsets.
    group_offsets: tuple[Layer, Layer] | None = None

    def logits(self, inputs: np.ndarray, device: str = "cpu") -> np.ndarray:
        """Compute logits on the CPU, whatever `device` is, in float64 if `inputs` are."""
        chunks = np.split(inputs, range(_CHUNK_ROWS, len(inputs), _CHUNK_ROWS))
        with np.errstate(invalid="ignore", over="ignore"):  # a head that diverged gives NaN
            return np.concatenate([self._forward(chunk) for chunk in chunks])

    def _forward(self, inputs: np.ndarray) -> np.ndarray:
        values = inputs
        for layer in self.hidden:
            values = np.tanh(layer(values))
        if self.normalised:
            values = values / np.linalg.norm(values, axis=1, keepdims=True).clip(min=1e-12)
        if self.group_offsets is None:
            return self.output(values)
        group_layer, offsets = self.group_offsets
        group_logits = group_layer(inputs)
        odds = np.exp(group_logits - group_logits.max(axis=1, keepdims=True))
        return self.output(values) + offsets(odds / odds.sum(axis=1, keepdims=True))

    @classmethod
    def block_logits(
        cls, predictors: Sequence["Network"], inputs: np.ndarray, device: str = "cpu"
    ) -> list[np.ndarray]:
        """Score the networks as one stack if they have the same shapes, or else one by one."""
        from fairpipe.training.scoring import stacked_logits  # which needs torch

        networks = [predictor.to_arrays() for predictor in predictors]
        layouts = {
            (predictor.normalised, *(array.shape for array in arrays.values()))
            for predictor, arrays in zip(predictors, networks, strict=True)
        }
        if len(layouts) > 1 or cls is not Network:
            return super().block_logits(predictors, inputs, device)
        return stacked_logits(networks, inputs, device)

    def to_arrays(self) -> Arrays:
        """Return the arrays by name. Saved models hold these names, so they must not change."""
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

        return cls(
            hidden=tuple(map(layer, hidden_layer_names(arrays))),
            output=layer("output"),
            normalised=bool(arrays.get("normalised", [False])[0]),
            group_offsets=(layer("group"), layer("offsets")) if "group.bias" in arrays else None,
        )


def hidden_layer_names(names: Iterable[str]) -> list[str]:
    """List a network's hidden layers, given the names of its arrays."""
    depth = sum(name.startswith("hidden.") and name.endswith(".bias") for name in names)
    return [f"hidden.{index}" for index in range(depth)]
