"""DeepMoji's bidirectional LSTM, whose gates use σ(v) = clip(0.2 v + 0.5, 0, 1).

cuDNN has no such gate, and a naive loop under autograd launches dozens of kernels a token. Here
both directions run as one batch, and whatever does not depend on the previous step is computed
for all steps at once. That leaves seven operations a step in the forward pass and five backward.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

DIRECTIONS = ("", "_reverse")


class HardSigmoidBiLSTM(nn.Module):
    """Parameters are named and laid out as in `nn.LSTM`: input, forget, cell, output."""

    slope: Tensor
    offset: Tensor

    def __init__(self, input_width: int, units: int) -> None:
        super().__init__()
        self.units = units
        shapes = {
            "weight_ih": (4 * units, input_width),
            "weight_hh": (4 * units, units),
            "bias_ih": (4 * units,),
            "bias_hh": (4 * units,),
        }
        for direction in DIRECTIONS:
            for name, shape in shapes.items():
                self.register_parameter(f"{name}_l0{direction}", nn.Parameter(torch.zeros(shape)))
        for name, per_gate in ("slope", [0.2, 0.2, 1, 0.2]), ("offset", [0.5, 0.5, 0, 0.5]):
            values = torch.tensor(per_gate).repeat_interleave(units)
            self.register_buffer(name, values, persistent=False)

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(self.units**-0.5), self.units**-0.5)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """[batch, tokens, width] -> [batch, tokens, 2 units], with zeros at the padding."""
        # Reversing each text within its length keeps the padding last in both directions, so
        # that it cannot affect a real token.
        steps = torch.arange(mask.shape[1], device=mask.device)
        mirror = torch.where(mask, mask.sum(dim=1, keepdim=True) - 1 - steps, steps).unsqueeze(-1)
        both = torch.stack([inputs, inputs.gather(1, mirror.expand_as(inputs))])
        both = both.transpose(1, 2)  # [2, tokens, batch, width]

        # σ's slope and offset go into the weights, so that the loop only has to clip.
        bias = (self._stacked("bias_ih") + self._stacked("bias_hh")) * self.slope + self.offset
        input_weight = self._stacked("weight_ih").mT * self.slope
        from_inputs = torch.baddbmm(bias.unsqueeze(1), both.flatten(1, 2), input_weight)
        from_inputs = from_inputs.unflatten(1, both.shape[1:3]).transpose(0, 1)
        weight = self._stacked("weight_hh").mT * self.slope
        # Under mixed precision the loop stays in float32, since its rounding would add up.
        states = Recurrence.apply(from_inputs.to(weight.dtype), weight)

        forwards, backwards = states.permute(1, 2, 0, 3)  # each [batch, tokens, units]
        backwards = backwards.gather(1, mirror.expand_as(backwards))
        return torch.cat([forwards, backwards], dim=-1) * mask.unsqueeze(-1)

    def _stacked(self, name: str) -> Tensor:
        """Stack a parameter's forward and reverse tensors: [2, ...]."""
        return torch.stack([self.get_parameter(f"{name}_l0{suffix}") for suffix in DIRECTIONS])


class Recurrence(torch.autograd.Function):
    """[tokens, 2, batch, 4 units] and weights [2, units, 4 units] -> [tokens, 2, batch, units]."""

    @staticmethod
    def forward(context: Any, from_inputs: Tensor, weight: Tensor) -> Tensor:
        gates = from_inputs.clone(memory_format=torch.contiguous_format)
        input_gate, forget_gate, raw_candidate, output_gate = gates.chunk(4, dim=-1)
        candidate, tanh_cell = gates.new_empty(2, *input_gate.shape)
        hidden, cell = gates.new_zeros(2, len(gates) + 1, *input_gate.shape[1:])
        for step in range(len(gates)):
            gates[step].baddbmm_(hidden[step], weight)
            torch.tanh(raw_candidate[step], out=candidate[step])
            gates[step].clamp_(0, 1)
            torch.mul(forget_gate[step], cell[step], out=cell[step + 1])
            cell[step + 1].addcmul_(input_gate[step], candidate[step])
            torch.tanh(cell[step + 1], out=tanh_cell[step])
            torch.mul(output_gate[step], tanh_cell[step], out=hidden[step + 1])
        context.save_for_backward(weight, gates, candidate, tanh_cell, hidden, cell)
        return hidden[1:]

    @staticmethod
    @once_differentiable
    def backward(context: Any, d_outputs: Tensor) -> tuple[Tensor, Tensor | None]:
        weight, gates, candidate, tanh_cell, hidden, cell = context.saved_tensors
        input_gate, forget_gate, _, output_gate = gates.chunk(4, dim=-1)
        is_unclipped = ((gates > 0) & (gates < 1)).chunk(4, dim=-1)
        # Derivatives of the cell state with respect to the first three gates, and of the hidden
        # state with respect to the last. The loop multiplies them by those states' gradients.
        derivatives = [
            candidate * is_unclipped[0],
            cell[:-1] * is_unclipped[1],
            input_gate * (1 - candidate**2),
            tanh_cell * is_unclipped[3],
        ]
        d_by_gate = torch.stack(derivatives, dim=-2)  # [tokens, 2, batch, 4, units]
        d_gates = d_by_gate.flatten(-2)  # a view
        cell_to_hidden = output_gate * (1 - tanh_cell**2)

        d_hidden = d_outputs.clone(memory_format=torch.contiguous_format)
        d_cell = torch.zeros_like(cell[0])
        for step in reversed(range(len(gates))):
            d_cell.addcmul_(d_hidden[step], cell_to_hidden[step])
            d_by_gate[step, :, :, :3].mul_(d_cell.unsqueeze(-2))
            d_by_gate[step, :, :, 3].mul_(d_hidden[step])
            if step > 0:
                d_cell.mul_(forget_gate[step])
                d_hidden[step - 1].baddbmm_(d_gates[step], weight.mT)
        if not context.needs_input_grad[1]:
            return d_gates, None
        return d_gates, torch.einsum("tdbu,tdbg->dug", hidden[:-1], d_gates)
