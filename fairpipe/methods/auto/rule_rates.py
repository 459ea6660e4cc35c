"""Differentiable estimates of a decision rule's rates, from out-of-fold probabilities.

A rule is an array [class, 2, group] of weights a and b. It predicts the class k with the largest
gain Σ_g a[k, g] P(k, g | x) + b[k, g] P(g | x).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from fairpipe.evaluation.criteria import RATES, Criterion
from fairpipe.methods.auto.targets import Targets

PRIOR_ROWS = 100  # a cell of this size weights its labels and the model's probabilities equally
_SOFTNESS = 0.15  # the softmax's temperature with two classes, as a share of a typical gain


class Tally(NamedTuple):
    """True positives and predictions, as shares of all rows. Each is [rule, class, group]."""

    hits: Tensor
    predicted: Tensor


@dataclass(frozen=True)
class RateEstimator:
    joint: Tensor  # [class, group, row]: P(class, group | x)
    contributions: Tensor  # [class, row, 2 · groups]: what predicting the class adds to a `Tally`
    shares: Tensor  # [class, group], adding up to 1
    sizes: Tensor  # [class, group]: each cell's effective sample size

    @classmethod
    def of(
        cls,
        joint: np.ndarray,
        calibrated: np.ndarray,
        targets: Targets,
        shares: np.ndarray,
        sizes: np.ndarray,
    ) -> Self:
        """Shrink each cell's label-based rates towards those that the probabilities imply.

        The labels get weight n / (n + PRIOR_ROWS), for a cell of effective size n. `calibrated` is
        P(class, group | x) before the prior shift to `shares`, and `joint` is after it.
        """

        def rescale_to(totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
            return weights * (totals / (weights.sum(axis=2) + 1e-30))[..., None]

        by_label = calibrated * targets.in_class[:, None] * targets.possible_groups
        by_label *= targets.weights / by_label.sum(axis=(0, 1))
        label_weight = sizes / (sizes + PRIOR_ROWS)
        in_cell = rescale_to(shares * label_weight, by_label)  # [class, group, row]
        in_cell += rescale_to(shares * (1 - label_weight), calibrated * targets.weights)
        in_group = np.broadcast_to(in_cell.sum(axis=0), in_cell.shape)
        arrays = joint, np.hstack([in_cell, in_group]).transpose(0, 2, 1), shares, sizes
        return cls(*(torch.tensor(array, dtype=torch.float32) for array in arrays))

    @cached_property
    def _probabilities(self) -> Tensor:
        """P(class, group | x) and P(group | x), which a and b weight: [class, 2 · groups, row]."""
        return torch.cat([self.joint, self.joint.sum(dim=0).expand_as(self.joint)], dim=1)

    def gains(self, rules: Tensor, temperature: Tensor | float = 1) -> Tensor:
        """The gains [class, rule, row], scaled so that one temperature suits every group."""
        scale = temperature * rules[:, :, 0].mean(dim=1) @ self.joint.sum(dim=0)
        tie_break = 1e-6 * torch.arange(len(self.joint)).view(-1, 1, 1)  # the first class wins
        weights = rules.flatten(2).transpose(0, 1) - tie_break
        return weights @ self._probabilities * scale.reciprocal()

    def temperature(self, rules: Tensor) -> Tensor:
        gains = self.gains(rules)
        typical = (gains - gains.mean(dim=0)).square().sum(dim=0).sqrt().mean()
        return (typical + 1e-6) * _SOFTNESS / math.log2(max(len(gains), 2)) ** 0.5

    def tally(self, predictions: Tensor) -> Tally:
        """Tally one-hot or soft predictions [class, rule, row]."""
        return Tally(*(predictions @ self.contributions).transpose(0, 1).chunk(2, dim=2))

    def tally_rules(self, rules: Tensor, temperature: Tensor) -> Tally:
        """A straight-through estimate: the value is the argmax's, and the gradient a softmax's."""
        gains = self.gains(rules, temperature)
        one_hot = torch.eq(gains, gains.detach().amax(dim=0), out=torch.empty_like(gains))
        pairs = zip(self.tally(one_hot), self.tally(gains.softmax(dim=0)), strict=True)
        return Tally(*(hard + soft - soft.detach() for hard, soft in pairs))

    def macro_f1(self, tally: Tally) -> Tensor:
        f1 = 2 * tally.hits.sum(2) / (self.shares.sum(1) + tally.predicted.sum(2) + 1e-9)
        return f1.mean(dim=1)

    def rates(self, tally: Tally, criterion: Criterion) -> tuple[Tensor, Tensor]:
        """The criterion's rates (higher is better) and their sample sizes: [rule, term, group]."""
        group_shares = self.shares.sum(dim=0).expand_as(self.shares)
        rates, rows = [], []
        for name in criterion.rates:
            classes = [label for rate, label in criterion.terms(len(self.shares)) if rate == name]
            fraction = RATES[name](tally.hits, self.shares, tally.predicted, group_shares)
            numerator, denominator = map(torch.as_tensor, fraction)
            rate = (numerator / (denominator + 1e-9))[:, classes]
            rates.append(1 - rate if name == "false_positive_rate" else rate)
            sizes = denominator.detach() * self.sizes.sum(dim=0) / group_shares
            rows.append(
                (self.sizes if name == "recall" else sizes).expand_as(tally.hits)[:, classes]
            )
        return torch.cat(rates, dim=1), torch.cat(rows, dim=1)
