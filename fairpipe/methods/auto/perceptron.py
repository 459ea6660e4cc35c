"""One hidden layer over the dense features, for what a linear model misses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fairpipe.methods.auto.design import Views
from fairpipe.methods.auto.member import Learner, Terms
from fairpipe.methods.auto.optimisers import Adam
from fairpipe.methods.auto.targets import Targets, additive_loss

_WIDTH = 96
_LENGTH = 6.0  # of a typical row of inputs
_RATE = 3e-3
_BATCH = 256
_DROPOUT = 0.3
_STEPS_A_LOOK, _LOOKS = 40, 30
_CHECKED_ROWS = 5000


@dataclass(frozen=True)
class Perceptron:
    hidden: np.ndarray  # [features, width]
    bias: np.ndarray  # [width]
    output: np.ndarray  # [width, classes + groups]

    @classmethod
    def learner(cls, views: Views) -> Learner:
        dense = views.dense
        length = float(np.sqrt(np.einsum("ij,ij->i", dense, dense).mean()))
        return lambda train, held_out, rng: cls._fit(dense, length or 1.0, train, held_out, rng)

    @classmethod
    def _fit(
        cls,
        dense: np.ndarray,
        length: float,
        train: Targets,
        held_out: Targets,
        rng: np.random.Generator,
    ) -> Self:
        """The running mean of Adam's weights, from when it did best on the held-out rows."""
        scale = np.float32(_LENGTH / length)
        shapes = (dense.shape[1], _WIDTH), (_WIDTH,), (_WIDTH, sum(train.shape))
        weights = [rng.normal(0, 0.07, shape).astype(np.float32) for shape in shapes]
        weights.append(np.log(train.cell_sizes))
        adam, mean = Adam(weights), [weight.copy() for weight in weights]
        rows = np.flatnonzero(train.weights)
        checked = rng.permutation(np.flatnonzero(held_out.weights))[:_CHECKED_ROWS]
        check, check_targets = dense[checked], held_out[checked]
        steps = int(np.clip(len(rows) / _BATCH, _STEPS_A_LOOK / 4, _STEPS_A_LOOK * 5))
        looks: list[tuple[float, Self]] = []
        while len(looks) < _LOOKS and (len(looks) < 3 or looks[-1][0] < 0.999 * looks[-3][0]):
            for batch in np.resize(rng.permutation(rows), (steps, min(_BATCH, len(rows)))):
                adam.step(_gradients(weights, dense[batch] * scale, train[batch], rng), _RATE)
                for running, weight in zip(mean, weights, strict=True):
                    running += (weight - running) / min(steps, adam.steps)
            model = cls(mean[0] * scale, mean[1].copy(), mean[2].copy())
            looks.append((additive_loss(model._scores(check), mean[3], check_targets)[0], model))
        return min(looks, key=lambda look: look[0])[1]

    def _scores(self, dense: np.ndarray) -> np.ndarray:
        return np.maximum(dense @ self.hidden + self.bias, 0) @ self.output

    def terms(self, views: Views, rows: np.ndarray | slice, shape: tuple[int, int]) -> Terms:
        return Terms.additive(self._scores(views.dense[rows]), shape[0])

    @classmethod
    def mean(cls, folds: Sequence[Self]) -> Self:
        return cls(
            np.hstack([fold.hidden for fold in folds]),
            np.hstack([fold.bias for fold in folds]),
            np.vstack([fold.output for fold in folds]) / len(folds),
        )


def _gradients(
    weights: list[np.ndarray], inputs: np.ndarray, targets: Targets, rng: np.random.Generator
) -> list[np.ndarray]:
    hidden, bias, output, cell_bias = weights
    sums = inputs @ hidden + bias
    kept = (sums > 0) & (rng.random(sums.shape, np.float32) > _DROPOUT)
    slopes = kept / np.float32(1 - _DROPOUT)
    active = sums * slopes
    _, by_score, by_cell = additive_loss(active @ output, cell_bias, targets)
    by_sum = (by_score @ output.T) * slopes
    return [inputs.T @ by_sum, by_sum.sum(axis=0), active.T @ by_score, by_cell]
