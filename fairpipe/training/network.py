"""A trained head on frozen features, as plain arrays. Applying one needs only NumPy."""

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
    normalised: bool = False  # the output reads a unit vector, as LDAM's cosine layer does
    # Optional: a layer that guesses the group, and one that maps the guess to class offsets.
    group_offsets: tuple[Layer, Layer] | None = None

    def logits(self, inputs: np.ndarray, device: str = "cpu") -> np.ndarray:
        """On the CPU, in double precision if `inputs` are."""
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
        guess_group, offsets = self.group_offsets
        guesses = guess_group(inputs)
        odds = np.exp(guesses - guesses.max(axis=1, keepdims=True))
        return self.output(values) + offsets(odds / odds.sum(axis=1, keepdims=True))

    @classmethod
    def block_logits(
        cls, predictors: Sequence["Network"], inputs: np.ndarray, device: str = "cpu"
    ) -> list[np.ndarray]:
        """Networks of the same shapes are scored as one stack."""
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
        """Saved models hold these names, so they never change."""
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
    """From the names of a network's arrays."""
    depth = sum(name.startswith("hidden.") and name.endswith(".bias") for name in names)
    return [f"hidden.{index}" for index in range(depth)]
