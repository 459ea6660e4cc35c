"""PyTorch's fused Adam, through its functional form.

Unlike `torch.optim.Adam`, this lets the trainer drop finished heads with their optimiser state, and
does not spend two seconds importing torch's compiler.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, weights: Sequence[Tensor], beta2: float = 0.999) -> None:
        self.weights = [weight.requires_grad_() for weight in weights]
        self.beta2 = beta2
        self.means = [torch.zeros_like(weight) for weight in weights]
        self.squares = [torch.zeros_like(weight) for weight in weights]
        self.steps = [torch.zeros((), device=weight.device) for weight in weights]

    @torch.no_grad()
    def step(self, loss: Tensor, learning_rate: float) -> None:
        raw_gradients = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        gradients = [gradient.contiguous() for gradient in raw_gradients]
        adam(
            self.weights, gradients, self.means, self.squares, [], self.steps, lr=learning_rate,
            beta1=0.9, beta2=self.beta2, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False,
            fused=True,
        )  # fmt: skip
