"""Wang et al.'s perturbation: δ = ε G / ‖G‖, where G is the gradient of a protected objective."""

from typing import Literal

import torch
from torch import Tensor

ProtectedObjective = Literal["cross_entropy", "entropy"]

_MAX_DEVIATIONS = 3  # cap on the |z-score| that scales δ, so that δ cannot swamp an outlier's text


def scaled_direction(gradient: Tensor, epsilon: float | Tensor) -> Tensor:
    """Rescale each vector along the last axis to norm ε, detached. A zero vector stays zero."""
    gradient = gradient.detach()
    # A confident head gives gradients whose squares underflow, so rescale before the norm.
    largest = gradient.abs().amax(dim=-1, keepdim=True)
    rescaled = gradient / largest.clamp_min(torch.finfo(gradient.dtype).tiny)
    return epsilon * torch.nn.functional.normalize(rescaled, dim=-1)


def protected_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """The protected head's loss: cross-entropy, or squared error for a continuous attribute.

    A row whose attribute is NaN adds nothing.
    """
    if targets.is_floating_point():
        return torch.where(targets.isnan(), 0, outputs.squeeze(-1) - targets).square().mean()
    return torch.nn.functional.cross_entropy(outputs, targets)


def protected_objective(
    group_logits: Tensor, groups: Tensor | None, objective: ProtectedObjective
) -> Tensor:
    """Each row's objective, which δ increases: [..., batch, groups] -> [..., batch].

    The entropy needs no group labels. For a continuous attribute, `groups` holds z-scores, and the
    head's one output is pushed to the other side of the mean, as the cross-entropy pushes it to
    another group. The squared error would push it by the sign of the residual, which is unrelated
    to what the text reveals, and so would hide little.
    """
    if groups is not None and groups.is_floating_point():
        return -group_logits.squeeze(-1) * groups.nan_to_num()
    log_probabilities = group_logits.log_softmax(dim=-1)
    if objective == "entropy":
        return -(log_probabilities.exp() * log_probabilities).sum(dim=-1)
    if groups is None:
        raise ValueError("the cross-entropy objective needs group labels")
    index = groups.expand(group_logits.shape[:-1]).unsqueeze(-1)
    return -log_probabilities.gather(-1, index).squeeze(-1)


def scale_by_abs_z(delta: Tensor, values: Tensor) -> Tensor:
    """Multiply each row's δ [batch, ...] by the capped |z-score| of its attribute."""
    deviations = values.nan_to_num().abs().clamp_max(_MAX_DEVIATIONS)
    return delta * deviations.view(-1, *[1] * (delta.dim() - 1))
