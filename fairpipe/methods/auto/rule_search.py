"""The search for decision rules, one for each trade-off between macro-F1 and the gap.

Under a constraint on any of the criteria, the best classifier has the form in `estimates.py`. Every
weight a stays positive, so no rule reverses the order of a group's rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairpipe.evaluation.criteria import Criterion
from fairpipe.evaluation.goal import Goal
from fairpipe.methods.auto.rule_rates import PRIOR_ROWS, RateEstimator
from fairpipe.methods.small_cells import large_enough
from fairpipe.training.adam import Adam


class TradeOff(NamedTuple):
    gap_weight: float  # against macro-F1
    may_level_down: bool = True
    margin: float = 0  # standard errors above a floor on recall


_TRADE_OFFS = [TradeOff(weight, may_level_down=False) for weight in (0.2, 0.35, 0.6, 1, 1.6, 3)]
_TRADE_OFFS += [TradeOff(weight) for weight in (1, 1.5, 2.2, 3.5, 6, 12)]
_TRADE_OFFS_WITH_FLOOR = [TradeOff(0, margin=margin) for margin in (0, 1, 2.5, 4, 6, 8)]
_TRADE_OFFS_WITH_FLOOR += [TradeOff(weight, margin=7) for weight in (1, 2.5, 8)]
_TRADE_OFFS_WITH_FLOOR += [TradeOff(8, margin=3), TradeOff(2, margin=3), TradeOff(2, margin=0.5)]
_POINTS_PER_AIM = 4  # on the line from one aim's rule to the next

_MIN_ROWS = 10  # for a rate to count in the gap
_KEPT_RECALL = 0.6  # of the plain model's, in every class
_MIN_GAIN = 0.01  # for the worst-served cell, beyond twice what any group loses
_LEARNING_RATE, _STEPS = 0.15, 100
_NOISE_DRAWS = 32


def plain_rule(estimator: RateEstimator) -> np.ndarray:
    """The same weights for every group, fitted to macro-F1 alone."""
    classes, groups = estimator.shares.shape
    start = estimator.shares.sum(dim=1, keepdim=True) ** -0.3
    start, step_size = start / start.min(), 0.3 * _step_size(estimator)

    def rules(weights: Tensor) -> Tensor:
        log_a, b = (step_size * weights).expand(-1, -1, -1, groups).unbind(dim=2)
        return torch.stack([start * log_a.exp(), start * b], dim=2)

    def loss(weights: Tensor) -> Tensor:
        return -estimator.macro_f1(estimator.tally_rules(rules(weights), temperature))

    temperature = estimator.temperature(rules(torch.zeros(1, classes, 2, 1)))
    return rules(_minimise(loss, (1, classes, 2, 1), _STEPS // 2))[0].numpy()


def frontier(
    estimator: RateEstimator, start: np.ndarray, plain: np.ndarray, goal: Goal, *, only_a: bool
) -> np.ndarray:
    """[point, class, 2, group]: a path from the rule `start` through the best rule for each aim.

    `plain` holds the plain model's predictions, against which gains and losses count.
    """
    aims = _TRADE_OFFS if goal.min_recall is None else _TRADE_OFFS_WITH_FLOOR
    loss, step_sizes = _loss(estimator, aims, plain, goal), _step_sizes(estimator, goal, only_a)
    start_a, start_b = torch.tensor(start).unbind(dim=1)
    temperature = estimator.temperature(torch.tensor(start)[None])

    def rules(weights: Tensor) -> Tensor:
        changes = step_sizes * weights
        log_a, b = (changes[..., :1] + changes[..., 1:]).unbind(dim=2)  # shared, plus the group's
        scale = log_a.mean(dim=1, keepdim=True).exp()  # of each group's gains
        return torch.stack([start_a * log_a.exp(), scale * (start_b + start_a * b)], dim=2)

    shape = len(aims), *step_sizes.shape
    found = _minimise(lambda weights: loss(rules(weights), temperature), shape, _STEPS)
    corners = torch.cat([0 * found[:1], found])
    fractions = torch.arange(1, _POINTS_PER_AIM + 1).view(-1, 1, 1, 1) / _POINTS_PER_AIM
    path = corners[:-1, None] + fractions * corners.diff(dim=0)[:, None]
    return rules(torch.cat([corners[:1], path.flatten(0, 1)])).numpy()


def _loss(
    estimator: RateEstimator, aims: list[TradeOff], plain: np.ndarray, goal: Goal
) -> Callable[[Tensor, Tensor], Tensor]:
    """For a rule an aim: the log of (1 − macro-F1)² + (weight × gap)² + penalties."""
    gap_weight, may_level_down, margin = torch.tensor(aims).T
    shares, criterion, is_counted = estimator.shares, goal.criterion, _counted(estimator.sizes)
    before = estimator.tally(torch.eye(len(shares))[:, None, plain])
    rates_before, rows_before = estimator.rates(before, criterion)
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(_NOISE_DRAWS, *rows_before.shape, generator=generator)
    noise = torch.cat([noise, -noise])

    def worst(rates: Tensor) -> Tensor:
        if not criterion.needs_labels and criterion.positive is None and len(shares) == 2:
            rates = rates.minimum(1 - rates)  # as in `Criterion.served`
        return rates.where(_counted(rows_before), 1).amin(dim=(1, 2))

    def shortfalls(hits: Tensor, rates: Tensor) -> Tensor:
        """[aim, constraint]: positive where a constraint is broken."""
        if goal.min_recall is not None:
            recalls = (hits / shares)[:, goal.positive]
            return 3 * (_floors(goal.min_recall, margin, estimator.sizes[goal.positive]) - recalls)
        classes_given_up = (_KEPT_RECALL * before.hits - hits).sum(dim=2) / shares.sum(dim=1)
        lost_recalls = (is_counted * (before.hits - hits) / shares).sum(dim=1)  # [aim, group]
        most_lost = (lost_recalls / is_counted.sum(dim=0).clamp_min(1)).amax(dim=1).relu()
        levelled_down = _MIN_GAIN + 2 * most_lost - (worst(rates) - worst(rates_before))
        return torch.column_stack([classes_given_up, levelled_down * (1 - may_level_down)])

    def loss(rules: Tensor, temperature: Tensor) -> Tensor:
        tally = estimator.tally_rules(rules, temperature)
        rates, rows = estimator.rates(tally, criterion)
        squared_gap = _squared_gap(rates, rows, noise, criterion)
        distance = (1 - estimator.macro_f1(tally)) ** 2 + gap_weight**2 * squared_gap
        penalty = shortfalls(tally.hits, rates).relu().square().sum(dim=1)
        return (distance + 10 * (1 + gap_weight**2) * penalty + 1e-9).log()

    return loss


def _squared_gap(rates: Tensor, rows: Tensor, noise: Tensor, criterion: Criterion) -> Tensor:
    """Averaged over the rates' sampling noise, so that a small cell pulls less."""
    variance = (rates * (1 - rates)).detach().clamp_min(0.01) / (rows + PRIOR_ROWS)
    drawn, is_counted = rates + variance.sqrt() * noise, _counted(rows)  # [draw, rule, term, group]
    highest, lowest = (
        drawn.where(is_counted, -1).amax(dim=3),
        drawn.where(is_counted, 2).amin(dim=3),
    )
    gaps = (highest - lowest).relu() / (highest.clamp_min(1e-3) if criterion.ratio else 1)
    return (gaps.square().mean(dim=2) if criterion.rms else gaps.square().amax(dim=2)).mean(dim=0)


def _floors(floor: float, margin: Tensor, rows: Tensor) -> Tensor:
    """[aim, group]: `margin` standard errors above `floor`, on the arcsine scale."""
    angles = np.arcsin(floor**0.5) + margin[:, None] / (2 * rows.clamp_min(_MIN_ROWS).sqrt())
    return angles.clamp_max(np.pi / 2).sin().square() * (rows > 0)


def _counted(rows: Tensor) -> Tensor:
    return torch.from_numpy(large_enough(rows.numpy(), _MIN_ROWS))


def _step_sizes(estimator: RateEstimator, goal: Goal, only_a: bool) -> Tensor:
    """[class, 2, 1 + group]: for a weight that all groups share, and then for each group's own.

    To equalise recalls only a needs to differ between groups, and for selection rates only b.
    """
    classes, groups = estimator.shares.shape
    rates = {*goal.criterion.rates, *([] if goal.min_recall is None else ["recall"])}
    sizes = torch.zeros(classes, 2, 1 + groups)
    a, b = sizes.unbind(dim=1)
    a[:, 0] = 0.3
    if only_a and rates != {"recall"}:
        a[:, 1:] = 1
    elif rates != {"selection_rate"}:
        a[:, 1:] = _counted(estimator.sizes)
    if not only_a:
        b[:, 0], b[:, 1:] = 0.3, 0 if rates == {"recall"} else 0.3
    return sizes * _step_size(estimator)


def _step_size(estimator: RateEstimator) -> Tensor:
    """Where all rows have nearly the same odds, a full step would carry a rule past them all."""
    log_odds = (estimator.joint.sum(dim=1) + 1e-9).log()
    return 2 * (log_odds - log_odds.mean(dim=0)).std(dim=1, correction=0).mean().clamp(1e-3, 0.5)


def _minimise(loss: Callable[[Tensor], Tensor], shape: tuple[int, ...], steps: int) -> Tensor:
    """Adam from zero. Each rule keeps the best weights that it met, so none can diverge."""
    weights, best, lowest = torch.zeros(shape), torch.zeros(shape), torch.full(shape[:1], torch.inf)
    adam = Adam([weights], beta2=0.99)
    torch.set_flush_denormal(True)  # a sharp softmax makes many, and they slow the CPU down
    try:
        for index in range(steps):
            losses = loss(weights)
            is_better = losses < lowest
            best[is_better] = weights.detach()[is_better]
            lowest[is_better] = losses.detach()[is_better]
            adam.step(losses.sum(), _LEARNING_RATE * (1 - index / steps))
    finally:
        torch.set_flush_denormal(False)
    return best
