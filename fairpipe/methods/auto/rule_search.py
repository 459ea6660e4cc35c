"""The search for decision rules, one for each trade-off between macro-F1 and the gap.

Under a constraint on any of the criteria, the optimal classifier has the form given in
`rule_rates.py`. Every weight a stays positive, so no rule reverses the order of a group's rows.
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
    gap_weight: float  # relative to macro-F1
    may_level_down: bool = True
    margin: float = 0  # the target recall, in standard errors above the minimum recall


_TRADE_OFFS = [TradeOff(weight, may_level_down=False) for weight in (0.2, 0.35, 0.6, 1, 1.6, 3)]
_TRADE_OFFS += [TradeOff(weight) for weight in (1, 1.5, 2.2, 3.5, 6, 12)]
_TRADE_OFFS_WITH_FLOOR = [TradeOff(0, margin=margin) for margin in (0, 1, 2.5, 4, 6, 8)]
_TRADE_OFFS_WITH_FLOOR += [TradeOff(weight, margin=7) for weight in (1, 2.5, 8)]
_TRADE_OFFS_WITH_FLOOR += [TradeOff(8, margin=3), TradeOff(2, margin=3), TradeOff(2, margin=0.5)]
_POINTS_PER_TRADE_OFF = 4  # interpolated from one trade-off's rule to the next

_MIN_ROWS = 10  # for a rate to count in the gap
_MIN_RECALL_RATIO = 0.6  # each class must keep this share of the plain model's recall
_MIN_GAIN = 0.01  # the worst-off cell must gain this, plus twice the largest loss of any group
_LEARNING_RATE, _STEPS = 0.15, 100
_NOISE_DRAWS = 32


def plain_rule(estimator: RateEstimator) -> np.ndarray:
    """Fit the plain model's rule: the best for macro-F1, with the same weights for every group."""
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


def fit_rule_path(
    estimator: RateEstimator,
    start: np.ndarray,
    plain: np.ndarray,
    goal: Goal,
    *,
    multiplicative_only: bool,
) -> np.ndarray:
    """Fit a rule per trade-off, and return the path from `start` through them all.

    The result is [point, class, 2, group]. Gains and losses are measured against `plain`, the
    plain model's predictions. With `multiplicative_only`, the weights b are not searched.
    """
    trade_offs = _TRADE_OFFS if goal.min_recall is None else _TRADE_OFFS_WITH_FLOOR
    loss, step_sizes = (
        _loss(estimator, trade_offs, plain, goal),
        _step_sizes(estimator, goal, multiplicative_only),
    )
    start_a, start_b = torch.tensor(start).unbind(dim=1)
    temperature = estimator.temperature(torch.tensor(start)[None])

    def rules(weights: Tensor) -> Tensor:
        changes = step_sizes * weights
        log_a, b = (changes[..., :1] + changes[..., 1:]).unbind(dim=2)  # shared, plus the group's
        scale = log_a.mean(dim=1, keepdim=True).exp()  # of each group's gains
        return torch.stack([start_a * log_a.exp(), scale * (start_b + start_a * b)], dim=2)

    shape = len(trade_offs), *step_sizes.shape
    optima = _minimise(lambda weights: loss(rules(weights), temperature), shape, _STEPS)
    corners = torch.cat([0 * optima[:1], optima])
    fractions = torch.arange(1, _POINTS_PER_TRADE_OFF + 1).view(-1, 1, 1, 1) / _POINTS_PER_TRADE_OFF
    path = corners[:-1, None] + fractions * corners.diff(dim=0)[:, None]
    return rules(torch.cat([corners[:1], path.flatten(0, 1)])).numpy()


def _loss(
    estimator: RateEstimator, trade_offs: list[TradeOff], plain: np.ndarray, goal: Goal
) -> Callable[[Tensor, Tensor], Tensor]:
    """Build the loss, one value per trade-off: log((1 − macro-F1)² + (weight × gap)² + penalty)."""
    gap_weight, may_level_down, margin = torch.tensor(trade_offs).T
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

    def violations(hits: Tensor, rates: Tensor) -> Tensor:
        """[trade-off, constraint]: positive where a constraint is violated."""
        if goal.min_recall is not None:
            recalls = (hits / shares)[:, goal.positive]
            return 3 * (
                _recall_targets(goal.min_recall, margin, estimator.sizes[goal.positive]) - recalls
            )
        recall_deficits = (_MIN_RECALL_RATIO * before.hits - hits).sum(dim=2) / shares.sum(dim=1)
        lost_recalls = (is_counted * (before.hits - hits) / shares).sum(dim=1)  # [trade-off, group]
        largest_loss = (lost_recalls / is_counted.sum(dim=0).clamp_min(1)).amax(dim=1).relu()
        levelled_down = _MIN_GAIN + 2 * largest_loss - (worst(rates) - worst(rates_before))
        return torch.column_stack([recall_deficits, levelled_down * (1 - may_level_down)])

    def loss(rules: Tensor, temperature: Tensor) -> Tensor:
        tally = estimator.tally_rules(rules, temperature)
        rates, rows = estimator.rates(tally, criterion)
        squared_gap = _squared_gap(rates, rows, noise, criterion)
        distance = (1 - estimator.macro_f1(tally)) ** 2 + gap_weight**2 * squared_gap
        penalty = violations(tally.hits, rates).relu().square().sum(dim=1)
        return (distance + 10 * (1 + gap_weight**2) * penalty + 1e-9).log()

    return loss


def _squared_gap(rates: Tensor, rows: Tensor, noise: Tensor, criterion: Criterion) -> Tensor:
    """The squared gap, averaged over the rates' sampling noise so that small cells count less."""
    variance = (rates * (1 - rates)).detach().clamp_min(0.01) / (rows + PRIOR_ROWS)
    drawn, is_counted = rates + variance.sqrt() * noise, _counted(rows)  # [draw, rule, term, group]
    highest, lowest = (
        drawn.where(is_counted, -1).amax(dim=3),
        drawn.where(is_counted, 2).amin(dim=3),
    )
    gaps = (highest - lowest).relu() / (highest.clamp_min(1e-3) if criterion.ratio else 1)
    return (gaps.square().mean(dim=2) if criterion.rms else gaps.square().amax(dim=2)).mean(dim=0)


def _recall_targets(min_recall: float, margin: Tensor, rows: Tensor) -> Tensor:
    """[trade-off, group]: `margin` standard errors above `min_recall`, on the arcsine scale."""
    angles = np.arcsin(min_recall**0.5) + margin[:, None] / (2 * rows.clamp_min(_MIN_ROWS).sqrt())
    return angles.clamp_max(np.pi / 2).sin().square() * (rows > 0)


def _counted(rows: Tensor) -> Tensor:
    """Mask the rates that have enough rows to count."""
    return torch.from_numpy(large_enough(rows.numpy(), _MIN_ROWS))


def _step_sizes(estimator: RateEstimator, goal: Goal, multiplicative_only: bool) -> Tensor:
    """Step sizes [class, 2, 1 + group]: for the weight that all groups share, then for each group.

    To equalise recalls only a needs to differ between groups, and for selection rates only b.
    """
    classes, groups = estimator.shares.shape
    rates = {*goal.criterion.rates, *([] if goal.min_recall is None else ["recall"])}
    sizes = torch.zeros(classes, 2, 1 + groups)
    a, b = sizes.unbind(dim=1)
    a[:, 0] = 0.3
    if multiplicative_only and rates != {"recall"}:
        a[:, 1:] = 1
    elif rates != {"selection_rate"}:
        a[:, 1:] = _counted(estimator.sizes)
    if not multiplicative_only:
        b[:, 0], b[:, 1:] = 0.3, 0 if rates == {"recall"} else 0.3
    return sizes * _step_size(estimator)


def _step_size(estimator: RateEstimator) -> Tensor:
    """Scale steps by the spread of the rows' log-odds, so that one step cannot cross them all."""
    log_odds = (estimator.joint.sum(dim=1) + 1e-9).log()
    return 2 * (log_odds - log_odds.mean(dim=0)).std(dim=1, correction=0).mean().clamp(1e-3, 0.5)


def _minimise(loss: Callable[[Tensor], Tensor], shape: tuple[int, ...], steps: int) -> Tensor:
    """Run Adam from zero. Return each rule's best iterate, so that none can diverge."""
    weights, best, lowest = torch.zeros(shape), torch.zeros(shape), torch.full(shape[:1], torch.inf)
    adam = Adam([weights], beta2=0.99)
    torch.set_flush_denormal(True)  # a sharp softmax yields many denormals, which slow the CPU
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
