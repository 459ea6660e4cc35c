"""Calibrated P(class, group | x) from the members' out-of-fold terms, by maximum likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fairpipe.methods.auto.member import Terms
from fairpipe.methods.auto.optimisers import minimise
from fairpipe.methods.auto.targets import Targets

_SLOPE_PENALTY = 2.0
_MIXING_PENALTY = 2.0  # for each score that is mixed
_BIAS_PENALTY = 0.1


@dataclass(frozen=True)
class Blend:
    """A cell's logit weighs its own terms, and is corrected a little by every other score."""

    slopes: np.ndarray  # [terms]
    mixing: np.ndarray  # [cells, scores]
    bias: np.ndarray  # [class, group]

    @classmethod
    def fit(cls, members: Sequence[Terms], targets: Targets, allowed: np.ndarray | None) -> Self:
        """`allowed` is [group, row] if the groups will be given, and need no estimating."""
        terms, scores = _features(members)
        centres = [term.mean(axis=2, keepdims=True) for term in terms]
        terms = [term - centre for term, centre in zip(terms, centres, strict=True)]
        centre, spread = scores.mean(axis=1), scores.std(axis=1).clip(0.1)
        scores = (scores - centre[:, None]) / spread[:, None]
        sizes, weights = targets.cell_sizes, targets.weights
        own = targets.in_class[:, None] * targets.possible
        curvature = (sizes / 2 + 1).reshape(-1, 1)
        start = [
            np.full(len(terms), 1 / len(members)),
            np.zeros((sizes.size, len(scores))),
            np.log(sizes),
        ]
        penalties = _SLOPE_PENALTY, _MIXING_PENALTY * len(scores), _BIAS_PENALTY
        units = [
            np.array([0.1 * weights.sum() * term.var() + _SLOPE_PENALTY for term in terms]) ** -0.5,
            (curvature + penalties[1]) ** -0.5,
            curvature.reshape(sizes.shape) ** -0.5,
        ]

        def blend_at(point: np.ndarray) -> "Blend":
            parts = np.split(point, np.cumsum([part.size for part in start])[:-1])
            moved = (
                a + b.reshape(a.shape) * c for a, b, c in zip(start, parts, units, strict=True)
            )
            return cls(*(part.astype(np.float32) for part in moved))

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            blend = blend_at(point)
            joint = blend._joint(terms, scores, allowed)
            posterior = joint * own
            likelihood = posterior.sum(axis=(0, 1)) + 1e-30
            error = joint * weights - posterior * (weights / likelihood)
            sums = {shape: error.sum(_single(shape)) for shape in {term.shape for term in terms}}
            gradients = [
                np.array([np.vdot(term, sums[term.shape]) for term in terms]),
                error.reshape(sizes.size, -1) @ scores.T,
                error.sum(axis=2),
            ]
            loss, parts = -(weights * np.log(likelihood)).sum(dtype=np.float64), []
            for now, first, gradient, penalty, unit in zip(
                vars(blend).values(), start, gradients, penalties, units, strict=True
            ):
                loss += penalty * ((now - first) ** 2).sum() / 2
                parts.append((gradient + penalty * (now - first)) * unit)
            return float(loss), np.concatenate(parts, axis=None)

        best = blend_at(minimise(objective, np.zeros(sum(a.size for a in start)), 3e-6, steps=80))
        mixing = best.mixing / spread
        shift = sum(slope * one[..., 0] for slope, one in zip(best.slopes, centres, strict=True))
        return cls(best.slopes, mixing, best.bias - shift - (mixing @ centre).reshape(sizes.shape))

    def shifted(self, log_ratios: np.ndarray) -> Self:
        """For rows whose cells are that much more or less common."""
        return replace(self, bias=self.bias + log_ratios)

    def __call__(self, members: Sequence[Terms], allowed: np.ndarray | None) -> np.ndarray:
        """[class, group, row]"""
        return self._joint(*_features(members), allowed)

    def _joint(
        self, terms: list[np.ndarray], scores: np.ndarray, allowed: np.ndarray | None
    ) -> np.ndarray:
        logits = (self.mixing @ scores).reshape(*self.bias.shape, -1)
        logits += self.bias[..., None]
        for slope, term in zip(self.slopes, terms, strict=True):
            logits += slope * term
        if allowed is not None:
            logits[:, ~allowed] = -np.inf
        logits -= logits.max(axis=(0, 1))
        joint = np.exp(np.maximum(logits, -50, out=logits), out=logits)
        joint /= joint.sum(axis=(0, 1))
        return joint


def _features(members: Sequence[Terms]) -> tuple[list[np.ndarray], np.ndarray]:
    """Each term [class or 1, group or 1, row], and the members' mean scores [scores, row]."""
    terms = [np.moveaxis(term, 0, -1).copy() for member in members for term in member]
    terms = [term - term.mean(axis=(0, 1)) for term in terms]
    scores = [term.mean(axis=axis) for term, axis in zip(terms, [1, 0] * len(members), strict=True)]
    return terms, np.concatenate(scores)


def _single(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(axis for axis in (0, 1) if shape[axis] == 1)
