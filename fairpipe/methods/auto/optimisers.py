"""SciPy's L-BFGS and torch's Adam, each on a loss that torch differentiates."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.optimize
import torch
from torch import Tensor
from torch.optim.adam import adam


def minimise(
    loss: Callable[..., Tensor], units: Sequence[np.ndarray], tolerance: float
) -> list[np.ndarray]:
    """The arrays that minimise a smooth `loss`, searched from zero.

    `units` holds each entry's natural step, 1 / √curvature, which saves most of the iterations.
    """
    unit = torch.tensor(np.concatenate(units, axis=None), dtype=torch.float32)

    def arrays(point: Tensor) -> list[Tensor]:
        parts = (point * unit).split([own.size for own in units])
        return [part.view(own.shape) for part, own in zip(parts, units, strict=True)]

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        point = torch.tensor(values, dtype=torch.float32, requires_grad=True)
        value = loss(*arrays(point))
        return value.item(), torch.autograd.grad(value, point)[0].numpy()

    options = {"ftol": tolerance, "maxiter": 100, "maxcor": 5, "maxls": 10}
    found = scipy.optimize.minimize(
        objective, np.zeros(len(unit)), jac=True, method="L-BFGS-B", options=options
    )
    return [part.numpy() for part in arrays(torch.tensor(found.x, dtype=torch.float32))]


def adam_steps(weights: list[Tensor]) -> Callable[[Tensor, float], None]:
    """A function of a loss and a learning rate, which moves `weights` by one step.

    It uses torch's functional form, as the class takes two seconds to import torch's compiler.
    """
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    counts = [torch.zeros(()) for _ in weights]

    def step(loss: Tensor, rate: float) -> None:
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, weights)]
        with torch.no_grad():
            adam(
                weights, gradients, means, squares, [], counts, fused=True, amsgrad=False,
                beta1=0.9, beta2=0.99, lr=rate, weight_decay=0, eps=1e-8, maximize=False,
            )  # fmt: skip

    return step
