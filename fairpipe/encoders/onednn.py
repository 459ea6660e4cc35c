"""Faster linear layers on an x86 processor.

PyTorch sends float32 matrix products to MKL, which runs at less than half speed on AMD processors.
Convolutions go to oneDNN, which has no such penalty, so linear layers run as 1 x 1 convolutions.
"""

import torch
from torch import Tensor, nn

_MIN_TOKENS = 64  # for fewer, rearranging the weights costs more than oneDNN saves
_HAS_MKL_AND_ONEDNN = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


def suits_onednn(weight: Tensor) -> bool:
    return _HAS_MKL_AND_ONEDNN and weight.is_cpu and weight.dtype == torch.float32


def onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Computes `functional.linear`. It copies `weight`, which should be the smaller matrix."""
    # [1, width, 1, rows] with its channels last, so nothing is copied
    image = inputs.reshape(1, 1, -1, inputs.shape[-1]).permute(0, 3, 1, 2)
    # Dilating a 1 x 1 kernel changes nothing, but makes PyTorch use oneDNN on one thread too.
    outputs = nn.functional.conv2d(image, weight[..., None, None], bias, dilation=2)
    return outputs.permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)


def use_onednn(network: nn.Module) -> None:
    """Replace the network's linear layers, in place. Results change by rounding only."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear and suits_onednn(layer.weight):
                setattr(parent, name, _LinearAsConvolution(layer))


class _LinearAsConvolution(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.shape[:-1].numel() < _MIN_TOKENS:
            return nn.functional.linear(inputs, self.weight, self.bias)
        return onednn_linear(inputs, self.weight, self.bias)
