"""Scoring a block of trained heads at once, on features that stay on the device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fairpipe.training.devices import on_device
from fairpipe.training.layers import Heads, affine, tanh_layer
from fairpipe.training.predictor import Arrays

# (heads, rows) scored at a time. A CPU is fastest when the activations fit in its cache.
_CPU_TILE, _GPU_TILE = (8, 256), (128, 2048)


@torch.no_grad()
def stacked_logits(networks: Sequence[Arrays], inputs: np.ndarray, device: str) -> list[np.ndarray]:
    """Logits [rows, classes] for each `Network.to_arrays()`. All must have the same shapes.

    Hidden layers that all the networks share, as INLP's do, are computed once.
    """
    first = networks[0]
    hidden = [name for name in first if name.startswith("hidden.")]
    is_shared = all(network[name] is first[name] for network in networks for name in hidden)
    head_count, row_count = _CPU_TILE if device == "cpu" else _GPU_TILE
    head_count = len(networks) if is_shared else head_count
    chunks = on_device(inputs, torch.float32, device).split(row_count)

    def stacked(name: str, members: Sequence[Arrays]) -> Tensor:
        members = members[:1] if is_shared and name in hidden else members
        arrays = np.stack([network[name] for network in members], dtype=np.float32)
        return torch.from_numpy(arrays).to(device)

    logits: list[np.ndarray] = []
    for start in range(0, len(networks), head_count):
        heads = {name: stacked(name, networks[start : start + head_count]) for name in first}
        parts = [_forward(heads, chunk.T, bool(first["normalised"][0])) for chunk in chunks]
        logits += list(torch.cat(parts, dim=2).mT.cpu().numpy())
    return logits


def _forward(heads: Heads, inputs: Tensor, normalised: bool) -> Tensor:
    """Map inputs [width, rows] to logits [heads, classes, rows]."""
    values, depth = inputs, 0
    while f"hidden.{depth}.weight" in heads:
        values = tanh_layer(heads, f"hidden.{depth}", values).squeeze(0)  # drops a shared head axis
        depth += 1
    if normalised:
        values = values * values.square().sum(dim=-2, keepdim=True).clamp_min(1e-24).rsqrt()
    logits = affine(heads, "output", values)
    if "group.weight" in heads:
        logits += affine(heads, "offsets", affine(heads, "group", inputs).softmax(dim=1))
    return logits
