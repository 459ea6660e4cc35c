"""L-BFGS and Adam on float32 arrays.

SciPy's L-BFGS takes longer over a million weights than their gradient does, and importing
torch.optim takes longer than a small fit.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

_MEMORY = 6

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]  # its value and its gradient


def minimise(objective: Objective, start: np.ndarray, tolerance: float, steps: int) -> np.ndarray:
    """The point at which two steps in a row gain less than `tolerance` of the value."""
    point, (value, gradient) = start, objective(start)
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    stalled = 0
    for _ in range(steps):
        step = _newton_step(gradient, history)
        for _ in range(30):
            trial, trial_gradient = objective(point + step)
            if trial <= value + 1e-4 * np.vdot(gradient, step):
                break
            step *= 0.3
        else:
            break  # rounding hides any further gain
        change = trial_gradient - gradient
        if (curvature := float(np.vdot(step, change))) > 1e-12:
            history.append((step, change, curvature))
        stalled = stalled + 1 if value - trial <= tolerance * abs(value) else 0
        point, value, gradient = point + step, trial, trial_gradient
        if stalled == 2:
            break
    return point


def _newton_step(
    gradient: np.ndarray, history: deque[tuple[np.ndarray, np.ndarray, float]]
) -> np.ndarray:
    direction, shares = -gradient, []
    for step, change, curvature in reversed(history):
        shares.append(np.vdot(step, direction) / curvature)
        direction -= shares[-1] * change
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / np.vdot(change, change)
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / curvature) * step
    return direction


class Adam:
    def __init__(self, weights: list[np.ndarray]) -> None:
        self.weights, self.steps = weights, 0
        self._moments = [np.zeros((2, *weight.shape), weight.dtype) for weight in weights]

    def step(self, gradients: list[np.ndarray], rate: float) -> None:
        """Changes the weights in place."""
        self.steps += 1
        rate *= (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for weight, (mean, square), gradient in zip(
            self.weights, self._moments, gradients, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            weight -= rate * mean / (np.sqrt(square) + 1e-8)
