"""The search for decision rules on P(class, group | x), one for each trade-off.

A rule predicts the class k with the largest gain Σ_g a[k, g] P(k, g | x) + b[k, g] P(g | x). The
best classifier under a constraint on any of the criteria has this form. Every a is positive, so no
rule reverses a group's order. Adam fits the weights to out-of-fold rows, with a softmax's gradient
standing in for the argmax's, and the best rule that it meets is kept.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fairpipe.evaluation.criteria import RATES, Criterion
from fairpipe.evaluation.goal import Goal
from fairpipe.methods.auto.optimisers import adam_steps
from fairpipe.methods.auto.targets import Targets

# The rules that are searched for. Each has the weight of the gap against macro-F1; whether it may
# level down; and by how many standard errors it clears a floor on recall.
_AIMS = [(weight, False, 0) for weight in (0.2, 0.35, 0.6, 1, 1.6, 3)]
_AIMS += [(weight, True, 0) for weight in (1, 1.5, 2.2, 3.5, 6, 12)]
_AIMS_WITH_FLOOR = [(0, True, errors) for errors in (0, 1, 2.5, 4, 6, 8)]
_AIMS_WITH_FLOOR += [(1, True, 7), (2.5, True, 7), (8, True, 7), (8, True, 3), (2, True, 3)]
_AIMS_WITH_FLOOR += [(2, True, 0.5)]
_BETWEEN = 4  # points of the frontier from one such rule to the next

_PRIOR_ROWS = 100  # a cell with this many rows trusts its measured and its implied rates equally
_LEAST_ROWS = 10  # a rate of fewer rows is not equalised,
_LEAST_FOR_RUNNER_UP = 3  # unless only one group has more
_KEPT_RECALL = 0.6  # of the plain model's, in every class
_LEAST_GAIN = 0.01  # for the worst-served cell, beyond twice what any group loses
_SOFTNESS = 0.15  # the softmax's temperature with two classes, as a share of a typical gain
_LEARNING_RATE, _STEPS = 0.15, 100
_DRAWS = 32  # of the noise in the rates


@dataclass(frozen=True)
class Evidence:
    """Out-of-fold rows, as sums that give any rule's expected rates."""

    joint: Tensor  # [class, group, row]: what the rules read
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

        `calibrated` holds those probabilities, for the shares that the cells have in these rows.
        """
        measured = calibrated * targets.in_class[:, None] * targets.possible
        measured *= targets.weights / measured.sum(axis=(0, 1))
        trust = sizes / (sizes + _PRIOR_ROWS)
        members: Any = sum(
            part * (shares * weight / (part.sum(axis=2) + 1e-30))[..., None]
            for part, weight in ((measured, trust), (calibrated * targets.weights, 1 - trust))
        )
        tallies = np.hstack([members, np.broadcast_to(members.sum(axis=0), members.shape)])
        parts = joint, tallies.transpose(0, 2, 1), shares, sizes
        return cls(*(torch.tensor(part, dtype=torch.float32) for part in parts))

    @cached_property
    def basis(self) -> Tensor:
        """[class, 2 · groups, row]: what a and b weigh."""
        return torch.cat([self.joint, self.joint.sum(dim=0).expand_as(self.joint)], dim=1)

    def gains(self, rules: Tensor, temperature: Tensor | float = 1) -> Tensor:
        """[class, rule, row] of rules [rule, class, 2, group], on one scale for every group."""
        scale = temperature * rules[:, :, 0].mean(dim=1) @ self.joint.sum(dim=0)
        ties = 1e-6 * torch.arange(len(self.joint)).view(-1, 1, 1)  # go to the first class
        return (rules.flatten(2).transpose(0, 1) - ties) @ self.basis * scale.reciprocal()

    def temperature(self, rule: Tensor) -> Tensor:
        gains = self.gains(rule)
        typical = (gains - gains.mean(dim=0)).square().sum(dim=0).sqrt().mean()
        return (typical + 1e-6) * _SOFTNESS / np.log2(max(len(gains), 2)).item() ** 0.5

    def outcomes(self, rules: Tensor, temperature: Tensor) -> list[Tensor]:
        """What the argmax gives, as in `counted`, with the gradient of a softmax."""
        gains = self.gains(rules, temperature)
        best = torch.eq(gains, gains.detach().amax(dim=0), out=torch.empty_like(gains))
        pairs = zip(self.counted(best), self.counted(gains.softmax(dim=0)), strict=True)
        return [hard + soft - soft.detach() for hard, soft in pairs]

    def counted(self, chosen: Tensor) -> list[Tensor]:
        """Hits and predictions, each [rule, class, group], of choices [class, rule, row]."""
        return list((chosen @ self.tallies).transpose(0, 1).chunk(2, dim=2))

    def macro_f1(self, hits: Tensor, predicted: Tensor) -> Tensor:
        return (2 * hits.sum(2) / (self.shares.sum(1) + predicted.sum(2) + 1e-9)).mean(dim=1)

    def rates(self, hits: Tensor, predicted: Tensor, criterion: Criterion) -> tuple[Tensor, Tensor]:
        """The criterion's rates and their independent rows, each [rule, term, group]."""
        everyone = self.shares.sum(dim=0).expand_as(self.shares)
        terms, rates, rows = criterion.terms(len(self.shares)), [], []
        for name in criterion.rates:
            classes = [label for rate, label in terms if rate == name]
            fraction: Any = RATES[name](hits, self.shares, predicted, everyone)
            events, among = fraction
            rate = (events / (among + 1e-9))[:, classes]
            rates.append(1 - rate if name == "false_positive_rate" else rate)  # higher is better
            scaled = among.detach() * self.sizes.sum(dim=0) / everyone
            rows.append((self.sizes if name == "recall" else scaled).expand_as(hits)[:, classes])
        return torch.cat(rates, dim=1), torch.cat(rows, dim=1)


def plain_rule(evidence: Evidence) -> np.ndarray:
    """[class, 2, group]: the same weights for every group, fitted to macro-F1 alone."""
    start = evidence.shares.sum(dim=1, keepdim=True) ** -0.3
    start, reach = start / start.min(), _reach(evidence)

    def rules(free: Tensor) -> Tensor:
        a, b = (0.3 * reach * free).expand(-1, -1, -1, evidence.shares.shape[1]).unbind(dim=2)
        return torch.stack([start * a.exp(), start * b], dim=2)

    temperature = evidence.temperature(rules(torch.zeros(1, len(start), 2, 1)))

    def loss(free: Tensor) -> Tensor:
        return -evidence.macro_f1(*evidence.outcomes(rules(free), temperature))

    return rules(_descend(loss, (1, len(start), 2, 1), _STEPS // 2))[0].numpy()


def frontier(
    evidence: Evidence, start: np.ndarray, plain: np.ndarray, goal: Goal, *, only_a: bool
) -> np.ndarray:
    """[point, class, 2, group]: from the rule `start`, through the best rule for each aim.

    An aim minimises (1 − macro-F1)² + (weight × gap)², with penalties for what it must not do.
    `plain` holds the plain model's predictions, against which gains and losses count.
    """
    aims = _AIMS if goal.min_recall is None else _AIMS_WITH_FLOOR
    weight, may_level_down, errors = torch.tensor(aims).T
    classes, groups = evidence.shares.shape
    class_shares, judged = evidence.shares.sum(dim=1), _judged(evidence.sizes)
    before = evidence.counted(torch.eye(classes)[:, None, plain])
    rates_before, rows = evidence.rates(*before, goal.criterion)
    noise = torch.randn(_DRAWS, *rows.shape, generator=torch.Generator().manual_seed(0))
    noise = torch.cat([noise, -noise])

    def worst(rates: Tensor) -> Tensor:
        if not goal.criterion.needs_labels and goal.criterion.positive is None and classes == 2:
            rates = rates.minimum(1 - rates)  # as `Criterion.served` has it
        return rates.where(_judged(rows), 1).amin(dim=(1, 2))

    def loss(free: Tensor) -> Tensor:
        hits, predicted = evidence.outcomes(rules(free), temperature)
        rates, sizes = evidence.rates(hits, predicted, goal.criterion)
        gap = _squared_gap(rates, sizes, noise, goal.criterion)
        distance = (1 - evidence.macro_f1(hits, predicted)) ** 2 + weight**2 * gap
        if goal.min_recall is None:
            abandoned = (_KEPT_RECALL * before[0] - hits).sum(dim=2) / class_shares
            fallen = (judged * (before[0] - hits) / evidence.shares).sum(dim=1)
            most_lost = (fallen / judged.sum(dim=0).clamp_min(1)).amax(dim=1).relu()
            levelled = _LEAST_GAIN + 2 * most_lost - (worst(rates) - worst(rates_before))
            missed = torch.column_stack([abandoned, levelled * (1 - may_level_down)])
        else:
            recalls = (hits / evidence.shares)[:, goal.positive]
            missed = 3 * (_floors(goal.min_recall, errors, evidence.sizes[goal.positive]) - recalls)
        return (distance + 10 * (1 + weight**2) * missed.relu().square().sum(dim=1) + 1e-9).log()

    # Recalls need only a to differ between groups, and selection rates only b.
    names = {*goal.criterion.rates, *(["recall"] if goal.min_recall is not None else [])}
    reach = torch.zeros(classes, 2, 1 + groups)
    reach[:, 0, 1:] = judged * (names != {"selection_rate"})
    reach[:, 1, 1:] = 0.3 * (names != {"recall"})
    reach[:, :, 0] = 0.3
    if only_a:
        reach[:, 0, 1:], reach[:, 1] = judged if names == {"recall"} else 1, 0
    reach *= _reach(evidence)
    first = torch.tensor(start)
    temperature = evidence.temperature(first[None])

    def rules(free: Tensor) -> Tensor:
        moved = reach * free
        a, b = (moved[..., :1] + moved[..., 1:]).unbind(dim=2)
        scale = a.mean(dim=1, keepdim=True).exp()  # of each group's gains
        return torch.stack([first[:, 0] * a.exp(), scale * (first[:, 1] + first[:, 0] * b)], dim=2)

    found = _descend(loss, (len(aims), *reach.shape), _STEPS)
    path = torch.cat([0 * found[:1], found])
    steps = torch.arange(1, _BETWEEN + 1).view(-1, 1, 1, 1) / _BETWEEN
    between = path[:-1, None] + steps * path.diff(dim=0)[:, None]
    return rules(torch.cat([path[:1], between.flatten(0, 1)])).numpy()


def _squared_gap(rates: Tensor, rows: Tensor, noise: Tensor, criterion: Criterion) -> Tensor:
    """Its mean over the rates that the rows leave plausible, so that a noisy cell pulls less."""
    variance = (rates * (1 - rates)).detach().clamp_min(0.01) / (rows + _PRIOR_ROWS)
    drawn, judged = rates + variance.sqrt() * noise, _judged(rows)
    highest, lowest = drawn.where(judged, -1).amax(dim=3), drawn.where(judged, 2).amin(dim=3)
    gaps = (highest - lowest).relu() / (highest.clamp_min(1e-3) if criterion.ratio else 1)
    return (gaps.square().mean(dim=2) if criterion.rms else gaps.square().amax(dim=2)).mean(dim=0)


def _floors(floor: float, errors: Tensor, rows: Tensor) -> Tensor:
    """[aim, group]: so many standard errors above `floor`, on the arcsine scale."""
    angles = np.arcsin(floor**0.5) + errors[:, None] / (2 * rows.clamp_min(_LEAST_ROWS).sqrt())
    return angles.clamp_max(np.pi / 2).sin().square() * (rows > 0)


def _judged(rows: Tensor) -> Tensor:
    runner_up = rows.topk(min(2, rows.shape[-1])).values[..., -1:]
    return rows >= runner_up.clamp(_LEAST_FOR_RUNNER_UP, _LEAST_ROWS)


def _reach(evidence: Evidence) -> Tensor:
    """Where all rows have nearly the same odds, a full step would carry a rule past them all."""
    odds = (evidence.joint.sum(dim=1) + 1e-9).log()
    return 2 * (odds - odds.mean(dim=0)).std(dim=1, correction=0).mean().clamp(1e-3, 0.5)


def _descend(loss: Callable[[Tensor], Tensor], shape: tuple[int, ...], steps: int) -> Tensor:
    """For each rule, the weights with the lowest loss of all the steps, which start at zero."""
    free, best = torch.zeros(shape, requires_grad=True), torch.zeros(shape)
    step, lowest = adam_steps([free]), torch.full(shape[:1], torch.inf)
    torch.set_flush_denormal(True)  # a sharp softmax makes many, and they slow the CPU down
    try:
        for index in range(steps):
            losses = loss(free)
            is_better = losses < lowest
            best[is_better], lowest[is_better] = (
                free.detach()[is_better],
                losses.detach()[is_better],
            )
            step(losses.sum(), _LEARNING_RATE * (1 - index / steps))
    finally:
        torch.set_flush_denormal(False)
    return best
