"""Decision rules on P(class, group | x): one for each trade-off between macro-F1 and the gap.

A rule predicts the class k with the largest gain Σ_g a[k, g] P(k, g | x) + b[k, g] P(g | x). The
best classifier under a constraint on any of the criteria has this form. The weights are fitted by
gradient descent on out-of-fold rows, with a softmax's gradient standing in for the argmax's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fairpipe.evaluation.criteria import RATES, Criterion
from fairpipe.methods.auto.optimisers import Adam
from fairpipe.methods.auto.targets import Targets

_PRIOR_ROWS = 100  # a cell with this many rows trusts its measured and its implied rates equally
_LEAST_ROWS = 10  # a rate of fewer rows is not equalised,
_LEAST_FOR_RUNNER_UP = 3  # unless only one group has more
_KEPT_RECALL = 0.6  # of the plain rule's, in every class
_SOFTNESS = 0.15  # the softmax's temperature with two classes, as a share of a typical gain
_RATE, _STEPS = 0.15, 100
_DRAWS = 32


@dataclass(frozen=True)
class Evidence:
    """Out-of-fold rows, as sums that give any rule's expected rates."""

    basis: Tensor  # [class, 2 · groups, row]: what a rule weighs
    tallies: Tensor  # [class, row, 2 · groups]: what predicting the class adds to hits, predictions
    shares: Tensor  # [class, group], adding up to 1
    sizes: Tensor  # [class, group]: the independent rows behind each cell

    @classmethod
    def of(
        cls,
        joint: np.ndarray,
        calibrated: np.ndarray,
        targets: Targets,
        shares: np.ndarray,
        sizes: np.ndarray,
    ) -> Self:
        """A small cell's own rows are noisy. So every row counts for it too, by its probability.

        The rules read `joint`, which is meant for `shares`. `calibrated` is true of these rows.
        """
        measured = calibrated * targets.in_class[:, None] * targets.possible
        measured *= targets.weights / measured.sum(axis=(0, 1))
        implied = calibrated * targets.weights
        trust = sizes / (sizes + _PRIOR_ROWS)
        members = sum(
            part * (shares * weight / (part.sum(axis=2) + 1e-30))[..., None].astype(np.float32)
            for part, weight in ((measured, trust), (implied, 1 - trust))
        )
        basis, tallies = (
            np.concatenate([part, np.broadcast_to(part.sum(axis=0), part.shape)], axis=1)
            for part in (joint, np.asarray(members))
        )
        parts = basis, tallies.transpose(0, 2, 1), shares, sizes
        return cls(*(torch.tensor(part, dtype=torch.float32) for part in parts))

    def outcomes(self, rules: Tensor) -> tuple[Tensor, Tensor]:
        """Hits and predictions, each [rule, class, group], as shares of all rows."""
        gain = rules.flatten(2).transpose(0, 1) @ self.basis  # [class, rule, row]
        gain = gain - gain.mean(dim=0)
        typical = (gain.square().sum(dim=0) + 1e-12).sqrt().mean(dim=1, keepdim=True)
        soft = (gain / (typical * _SOFTNESS / np.log2(len(gain)) ** 0.5)).softmax(dim=0)
        best = (gain == gain.amax(dim=0)).float()
        chosen = soft + (best / best.sum(dim=0) - soft).detach()
        hits, predicted = (chosen @ self.tallies).transpose(0, 1).chunk(2, dim=2)
        return hits, predicted

    def macro_f1(self, hits: Tensor, predicted: Tensor) -> Tensor:
        return (2 * hits.sum(2) / (self.shares.sum(1) + predicted.sum(2) + 1e-9)).mean(dim=1)

    def squared_gap(self, hits: Tensor, predicted: Tensor, criterion: Criterion) -> Tensor:
        """Its mean over the rates that the rows leave plausible: a noisy cell pulls less."""
        everyone = self.shares.sum(dim=0).expand_as(self.shares)
        rows_a_share = self.sizes.sum(dim=0) / everyone[0].clamp_min(1e-9)
        terms, rates, rows = criterion.terms(len(self.shares)), [], []
        for name in criterion.rates:
            classes = [label for rate, label in terms if rate == name]
            fraction: Any = RATES[name](hits, self.shares, predicted, everyone)
            events, among = fraction
            rates.append((events / (among + 1e-9))[:, classes])
            counted = self.sizes if name == "recall" else among.detach() * rows_a_share
            rows.append(counted.expand_as(hits)[:, classes])
        rate, count = torch.cat(rates, dim=1), torch.cat(rows, dim=1)  # [rule, term, group]
        error = (rate * (1 - rate)).detach().clamp_min(0.01).div(count + _PRIOR_ROWS).sqrt()
        noise = torch.randn(_DRAWS, 1, *rate.shape[1:], generator=torch.Generator().manual_seed(0))
        drawn, judged = rate + error * torch.cat([noise, -noise]), _judged(count)
        gaps = (drawn.where(judged, -1).amax(dim=3) - drawn.where(judged, 2).amin(dim=3)).relu()
        squares = gaps.square()
        return (squares.mean(dim=2) if criterion.rms else squares.amax(dim=2)).mean(dim=0)


def plain_rule(evidence: Evidence) -> np.ndarray:
    """[class, 2, group]: the same weights for every group, fitted to macro-F1 alone."""
    shares = evidence.shares.sum(dim=1).clamp_min(1e-6) ** -0.3
    start = torch.zeros(1, len(shares), 2, evidence.shares.shape[1])
    start[0, :, 0] = (shares / shares.min())[:, None]

    def rules(free: Tensor) -> Tensor:
        return start + start[:, :, :1] * 0.3 * free

    def loss(free: Tensor) -> Tensor:
        return -evidence.macro_f1(*evidence.outcomes(rules(free)))

    return rules(_descend(loss, (1, len(shares), 2, 1), _STEPS // 2))[0].numpy()


def fair_rules(
    evidence: Evidence, plain: np.ndarray, criterion: Criterion, emphases: Sequence[float]
) -> np.ndarray:
    """[emphasis, class, 2, group]: each minimises (1 − macro-F1)² + (emphasis × gap)²."""
    base, emphasis = torch.tensor(plain)[None], torch.tensor(emphases)
    class_shares = evidence.shares.sum(dim=1).clamp_min(1e-9)
    within = (evidence.shares / class_shares[:, None]).clamp_min(1e-3)
    rarity = (within * within.shape[1]) ** -0.7 * _judged(evidence.sizes)
    size = base[0, :, 0].abs()
    # Rates within a class need no b for each group, and selection rates no a.
    by_group = [criterion.rates != ("selection_rate",), criterion.rates != ("recall",)]
    reach = torch.stack([size * rarity * by_group[0], size * 0.3 * by_group[1]], dim=1)
    least = _KEPT_RECALL * evidence.outcomes(base)[0].sum(dim=2) / class_shares

    def rules(free: Tensor) -> Tensor:  # by sinh, a rare cell's weight can grow large quickly
        return base + reach * free[..., 1:].sinh() + 0.3 * size[:, None] * free[..., :1]

    def loss(free: Tensor) -> Tensor:
        hits, predicted = evidence.outcomes(rules(free))
        gap = evidence.squared_gap(hits, predicted, criterion)
        lost = (least - hits.sum(dim=2) / class_shares).relu().square().sum(dim=1)
        distance = (1 - evidence.macro_f1(hits, predicted)) ** 2 + emphasis**2 * gap
        return (distance + (1 + emphasis**2) * 10 * lost + 1e-9).log()

    shape = len(emphases), len(plain), 2, 1 + plain.shape[2]
    return rules(_descend(loss, shape, _STEPS)).numpy()


def _judged(rows: Tensor) -> Tensor:
    runner_up = rows.topk(min(2, rows.shape[-1])).values[..., -1:]
    return rows >= runner_up.clamp(_LEAST_FOR_RUNNER_UP, _LEAST_ROWS)


def _descend(loss: Callable[[Tensor], Tensor], shape: tuple[int, ...], steps: int) -> Tensor:
    free = torch.zeros(shape, requires_grad=True)
    adam = Adam([free.detach().numpy()])
    torch.set_flush_denormal(True)  # a sharp softmax makes many, and they slow the CPU down
    try:
        for step in range(steps):
            [gradient] = torch.autograd.grad(loss(free).sum(), free)
            adam.step([gradient.numpy()], _RATE * (1 - step / steps))
    finally:
        torch.set_flush_denormal(False)
    return free.detach()
