"""The whole procedure: train in folds, blend, and fit a decision rule for each trade-off."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import chdtrc

from fairpipe.data.inputs import Inputs
from fairpipe.data.splitting import cells_of, fold_rows
from fairpipe.evaluation.criteria import RECALL, Criterion
from fairpipe.evaluation.metrics import count_table, ratio
from fairpipe.methods.auto.blend import Blend
from fairpipe.methods.auto.design import Design, Views
from fairpipe.methods.auto.member import Member, Terms
from fairpipe.methods.auto.model import MEMBERS, CrossFitted, allowed_groups, blended, gains
from fairpipe.methods.auto.rule import Evidence, fair_rules, plain_rule
from fairpipe.methods.auto.targets import Targets
from fairpipe.methods.auto.trees import Trees
from fairpipe.training.problem import Rows

FOLDS = 5
_BETWEEN = 6  # points of the frontier from one emphasis to the next
_NEGLIGIBLE_GAP, _CLEAR_GAP = 0.02, 0.05
_MOST_ROWS, _MOST_GAINS = 60_000, 400_000  # that the blend and the rules are fitted on


@dataclass(frozen=True)
class Fitted:
    model: CrossFitted  # it predicts with the lowest DTO, or plainly if there is no gap to close
    joint: np.ndarray  # [class, group, row], from models that did not train on the row
    shows_gap: bool

    def predictions(self, point: int) -> np.ndarray:
        return gains(self.model.rules[point], self.joint).argmax(axis=0)


def cross_fit(
    inputs: Inputs,
    rows: Rows,
    shape: tuple[int, int],
    seed: int,
    *,
    is_dev: np.ndarray | None = None,
    criterion: Criterion = RECALL,
    emphases: Sequence[float] = (1.0,),
    estimator: Any = None,
    progress: Callable[[list[str]], Iterable[str]] = iter,
) -> Fitted:
    """`rows` gives the labels, groups, units and weights; a group of -1 is unknown.

    No member trains on dev rows. They count for the blend and the rules like out-of-fold rows,
    and their cells' shares are the ones that probabilities and macro-F1 are meant for.
    `emphases` weigh the gap against macro-F1, in rising order. One must be 1: the lowest DTO.
    """
    count, rng = len(rows), np.random.default_rng(seed)
    weights = np.ones(count) if rows.weights is None else rows.weights / rows.weights.mean()
    targets = Targets(rows.labels, rows.groups, weights.astype(np.float32), shape)
    units = np.arange(count) if rows.units is None else np.unique(rows.units, False, True)[1]
    cells = cells_of(rows.labels, rows.groups)
    is_train = np.ones(count, bool) if is_dev is None else ~is_dev
    folds = np.full(count, -1)
    folds[is_train] = fold_rows(cells[is_train], units[is_train], FOLDS, seed)

    design, views = Design.fit(inputs, sum(shape))
    members, terms = {}, []
    for name in progress(_members_for(views, estimator)):
        extra = [estimator] if name == "estimator" else []
        members[name], own = _in_folds(MEMBERS[name], extra, views, targets, folds, rng)
        terms.append(own)
    terms, allowed = blended(terms, inputs), allowed_groups(inputs, shape[1])
    del views

    kept, scale = _sample(cells, min(_MOST_ROWS, max(_MOST_GAINS // shape[0], 10_000)), rng)
    sample = replace(targets[kept], weights=targets.weights[kept] * scale)
    sampled_terms = [Terms(*(term[kept] for term in one)) for one in terms]
    blend = Blend.fit(sampled_terms, sample, None if allowed is None else allowed[:, kept])

    seen = targets.cell_sizes / targets.cell_sizes.sum()
    shares = seen if is_train.all() else _dev_shares(targets.only(~is_train), seen)
    sizes = _independent_rows(targets, units)
    joint = blend(terms, allowed)
    calibrated, blend = joint[..., kept], blend.shifted(np.log(shares / seen))
    if not is_train.all():
        joint = blend(terms, allowed)
    evidence = Evidence.of(joint[..., kept], calibrated, sample, shares, sizes)

    plain = plain_rule(evidence)
    anchors = (
        [plain, *fair_rules(evidence, plain, criterion, emphases)] if shape[1] > 1 else [plain]
    )
    steps = np.arange(1, _BETWEEN + 1) / _BETWEEN
    rules = [plain, *(a + step * (b - a) for a, b in pairwise(anchors) for step in steps)]
    shows_gap = _shows_gap(gains(plain, joint).argmax(axis=0), joint, targets, sizes, criterion)
    point = _BETWEEN * (list(emphases).index(1) + 1) if shows_gap else 0
    model = CrossFitted(design, members, blend, np.array(rules, np.float32), point)
    return Fitted(model, joint, shows_gap)


def _members_for(views: Views, estimator: Any) -> list[str]:
    wanted = {
        "scores": views.inputs.scores is not None,
        "estimator": estimator is not None,
        "linear": views.dense.size,
        "perceptron": views.dense.size,
        "sparse": views.blocks,
        "trees": Trees.suit(views.table),
    }
    return [name for name in MEMBERS if wanted[name]]


def _in_folds(
    kind: Any,
    extra: list[Any],
    views: Views,
    targets: Targets,
    folds: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Member, Terms]:
    """The mean of the folds' models, and each row's terms from models that never saw it."""
    learn, used = kind.learner(views, *extra), np.unique(folds[folds >= 0])
    models, parts = [], []
    for fold in used:
        others = (folds >= 0) & ((folds != fold) | (len(used) == 1))
        models.append(learn(targets.only(others), targets.only(folds == fold), rng))
        parts.append(models[-1].terms(views, folds == fold, targets.shape))
    mean = kind.mean(models)
    if (folds < 0).any():
        parts.insert(0, mean.terms(views, folds < 0, targets.shape))
    places = np.argsort(np.argsort(folds, kind="stable"))
    return mean, Terms(*(np.concatenate(term)[places] for term in zip(*parts, strict=True)))


def _sample(
    cells: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About `most` rows, with the small cells whole, and how many rows each stands for."""
    sizes = np.bincount(cells)
    limit = sizes.max()
    while np.minimum(sizes, limit).sum() > most and limit > 1:
        limit = int(0.9 * limit)
    chances = np.minimum(limit / sizes, 1)[cells]
    kept = np.flatnonzero(rng.random(len(cells)) < chances)
    scale = sizes[cells[kept]] / np.bincount(cells[kept])[cells[kept]]
    return kept, scale.astype(np.float32)


def _dev_shares(dev: Targets, seen: np.ndarray) -> np.ndarray:
    """Drawn a little towards those of all rows, so that a cell that dev lacks still counts."""
    sizes = dev.cell_sizes + 20 * seen
    return sizes / sizes.sum()


def _independent_rows(targets: Targets, units: np.ndarray) -> np.ndarray:
    """[class, group]: Kish's effective size, with a unit's rows in one cell counted as one."""
    known, size = targets.groups >= 0, int(np.prod(targets.shape))
    cells = np.ravel_multi_index((targets.labels[known], targets.groups[known]), targets.shape)
    pairs, pair_of = np.unique(units[known] * size + cells, return_inverse=True)
    weights = np.bincount(pair_of, targets.weights[known])
    total, squares = (np.bincount(pairs % size, weights**power, size) for power in (1, 2))
    return np.nan_to_num(ratio(total**2, squares)).reshape(targets.shape)


def _shows_gap(
    predictions: np.ndarray,
    joint: np.ndarray,
    targets: Targets,
    sizes: np.ndarray,
    criterion: Criterion,
) -> bool:
    """By Pearson's test of equal rates. Less evidence will do if the probabilities imply a gap."""
    known = targets.groups >= 0
    own = targets[known]
    counts = count_table(own.labels, own.groups, predictions[known], own.shape, own.weights)
    counts = counts * np.nan_to_num(ratio(sizes, counts.sum(axis=2)))[..., None]
    events, rows = criterion.fractions(counts)
    pooled = ratio(events.sum(axis=1), rows.sum(axis=1))[:, None]
    squares = ratio((events - rows * pooled) ** 2, rows * pooled * (1 - pooled))
    freedom = np.maximum(np.isfinite(squares).sum(axis=1) - 1, 0).sum()
    if not freedom or not criterion.gap(counts) > _NEGLIGIBLE_GAP:
        return False
    chosen = np.eye(len(joint), dtype=np.float32)[predictions] * targets.weights[:, None]
    implied = np.where(rows >= 10, ratio(*criterion.fractions(joint @ chosen)), np.nan)
    is_implied = criterion.compare(implied) > _CLEAR_GAP
    return bool(chdtrc(freedom, np.nansum(squares)) < (0.1 if is_implied else 0.01))
