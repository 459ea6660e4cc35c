"""Layers that compute a whole stack of heads at once.

Activations are [heads, width, batch]. Inputs that all heads share are [width, batch], and then a
layer is one large matrix product. Two gradients are written by hand, because autograd's would
make several more passes over the wide hidden layer.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from fairpipe.encoders.onednn import onednn_linear, suits_onednn

Heads = dict[str, Tensor]  # every tensor's first axis is the head

_LARGE_PRODUCT = 10**7  # the number of multiplications above which oneDNN is worth its overhead


def initial_layer(name: str, inputs: int, outputs: int, generator: torch.Generator) -> Heads:
    """Initialise one head's weight and bias, with the same distribution as `nn.Linear`."""
    bound = inputs**-0.5
    weight = torch.empty(outputs, inputs).uniform_(-bound, bound, generator=generator)
    bias = torch.empty(outputs).uniform_(-bound, bound, generator=generator)
    return {f"{name}.weight": weight, f"{name}.bias": bias}


def affine(heads: Heads, name: str, inputs: Tensor) -> Tensor:
    return _affine(heads[f"{name}.weight"], heads[f"{name}.bias"], inputs)


def tanh_layer(heads: Heads, name: str, inputs: Tensor) -> Tensor:
    return _TanhLayer.apply(heads[f"{name}.weight"], heads[f"{name}.bias"], inputs)


def cosines(weight: Tensor, inputs: Tensor) -> Tensor:
    """The cosine of each input with each of a head's weight rows."""
    per_head = inputs.expand(len(weight), -1, -1)
    return _UnitInputProduct.apply(functional.normalize(weight, dim=2), per_head)


def reverse_gradient(values: Tensor, strength: Tensor) -> Tensor:
    """Gradient reversal: the identity, but each head's gradient is multiplied by -strength."""
    return _ReverseGradient.apply(values, strength)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Each row's loss: [heads, batch]."""
    return -of_target(logits.log_softmax(dim=1), targets)


def of_target(values: Tensor, targets: Tensor) -> Tensor:
    """Pick each row's entry for its target: [heads, classes, batch] to [heads, batch]."""
    return values.gather(1, targets.expand(len(values), 1, -1)).squeeze(1)


def _affine(weight: Tensor, bias: Tensor, inputs: Tensor, times: float = 1) -> Tensor:
    if inputs.dim() == 3:
        return torch.baddbmm(bias.unsqueeze(2), weight, inputs, beta=times, alpha=times)
    flat = torch.addmm(bias.reshape(-1, 1), weight.flatten(0, 1), inputs, beta=times, alpha=times)
    return flat.view(*bias.shape, -1)


def _is_large_cpu_product(weight: Tensor, inputs: Tensor) -> bool:
    is_large = inputs.dim() == 2 and weight.numel() * inputs.shape[1] >= _LARGE_PRODUCT
    return is_large and suits_onednn(weight)


class _TanhLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
        if inputs.is_cpu:
            # tanh(v) = 2 sigmoid(2v) - 1, and PyTorch's sigmoid is much the faster on a CPU.
            if _is_large_cpu_product(weight, inputs):
                outputs = onednn_linear(weight, 2 * inputs.T).add_(bias.unsqueeze(2), alpha=2)
            else:
                outputs = _affine(weight, bias, inputs, times=2)
            outputs.sigmoid_()
            torch.add(outputs.new_tensor(-1), outputs, alpha=2, out=outputs)
        else:
            outputs = _affine(weight, bias, inputs).tanh_()
        ctx.save_for_backward(weight, inputs, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        weight, inputs, outputs = ctx.saved_tensors
        inner = torch.addcmul(outputs.new_ones(()), outputs, outputs, value=-1).mul_(gradient)
        is_large = _is_large_cpu_product(weight, inputs)
        weight_grad = onednn_linear(inner, inputs.contiguous()) if is_large else inner @ inputs.mT
        input_grad = weight.mT @ inner if ctx.needs_input_grad[2] else None
        return weight_grad, inner.sum(dim=2), input_grad


class _UnitInputProduct(torch.autograd.Function):
    """weight @ (inputs / |inputs|), without ever forming the normalised inputs."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, inputs: Tensor) -> Tensor:
        inverse_norm = (inputs * inputs).sum(dim=1, keepdim=True).clamp_min_(1e-24).rsqrt_()
        outputs = torch.bmm(weight, inputs).mul_(inverse_norm)
        ctx.save_for_backward(weight, inputs, inverse_norm, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        weight, inputs, inverse_norm, outputs = ctx.saved_tensors
        scaled = gradient * inverse_norm
        along_inputs = (scaled * outputs).sum(dim=1, keepdim=True) * -inverse_norm
        input_grad = (inputs * along_inputs).baddbmm_(weight.mT, scaled)
        return torch.bmm(scaled, inputs.mT), input_grad


class _ReverseGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, strength: Tensor) -> Tensor:
        ctx.save_for_backward(strength)
        return values.view_as(values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (strength,) = ctx.saved_tensors
        return gradient * -strength.view(-1, 1, 1), None
