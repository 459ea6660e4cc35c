"""Training a plan's configurations and scoring them on held-out rows, for every front end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairpipe.data.dataset import DEV, TEST, TRAIN, TRAIN_POOL, Dataset
from fairpipe.data.scaling import Scaling
from fairpipe.encoders.hashing import HashingParams
from fairpipe.evaluation.metrics import count_table, effective_sample_sizes, ratio
from fairpipe.fitting.calibrated import dense_features, dense_table
from fairpipe.fitting.plan import WHOLE_DEV, TrainingPlan, completed_grids, prepend_plain
from fairpipe.methods.interface import Method
from fairpipe.search.choice import Candidate, choose, measure
from fairpipe.search.imputation import group_probabilities
from fairpipe.search.runner import train_runs
from fairpipe.search.runs import HELD_OUT, Run
from fairpipe.tables import MISSING
from fairpipe.training.problem import Problem, Rows
from fairpipe.training.workers import one_thread

_PRIOR_ROWS = 20  # spread over the cells, so that one which dev lacks still counts


def train_candidates(dataset: Dataset, plan: TrainingPlan) -> "SearchResults":
    """`dataset` has been through `encode_columns`, and has the vectors of its texts."""
    plan = replace(plan, grids=completed_grids(dataset, plan.grids))
    data, scaling = _as_methods_read(dataset, plan)
    scored = {split: data.take(ids) for split, ids in plan.rows.items() if split != TRAIN_POOL}
    needs_pool = TRAIN_POOL in plan.rows and any(config.needs_pool for config in plan.configs)
    problem = Problem(
        train=scored.pop(TRAIN),
        dev=scored.pop(DEV),
        shape=dataset.shape,
        pool=data.take(plan.rows[TRAIN_POOL]) if needs_pool else None,
        encoder=plan.encoder,
        goal=plan.goal,
        estimator=plan.estimator,
        classes=plan.classes,
    )
    configs, keep = plan.configs, [c for name in plan.keep_weights for c in plan.grids[name]]
    runs = train_runs(
        configs,
        problem,
        scored,
        plan.training,
        plan.seed,
        plan.compute,
        store=plan.store,
        keep=keep,
    )
    return SearchResults(dataset, plan, data, scaling, dict(zip(configs, runs, strict=True)))


def _as_methods_read(dataset: Dataset, plan: TrainingPlan) -> tuple[Rows, Scaling | None]:
    """Every row with the parts that the plan's methods read, and the scaling of a user's table."""
    reads, inputs = {config.reads for config in plan.configs}, dataset.inputs
    if dataset.columns.scores and inputs.scores is not None:
        inputs = replace(inputs, scores=dataset.columns.scores.logits(inputs.scores))
    features, scaling = np.empty((len(dataset), 0), np.float32), None
    if "features" in reads and dataset.origin != "own":  # a corpus's are used as they are
        features = dataset.features if dataset.vectors is None else dataset.vectors
    elif "features" in reads:
        if (table := dense_table(inputs)) is not None:
            levels = np.array(inputs.levels or [0] * table.shape[1])
            scaling = Scaling.fit(table[plan.rows[TRAIN]], levels)
        features = dense_features(inputs, scaling)
    elif "texts" in reads and any(MISSING in dataset.groups[ids] for ids in plan.rows.values()):
        features = HashingParams(width=512).load().encode(dataset.texts or [])  # to guess groups by

    weights = dataset.weights
    if weights is not None and plan.estimator is None:  # a user's estimator may mind their scale
        seen = weights[np.concatenate([plan.rows[TRAIN], plan.rows.get(WHOLE_DEV, plan.rows[DEV])])]
        weights = weights / seen.mean() if np.ptp(seen) else None
    rows = Rows(
        features=features,
        labels=dataset.labels,
        groups=dataset.groups,
        texts=np.array(dataset.texts, object) if "texts" in reads else None,
        units=dataset.units,
        weights=weights,
        attribute=dataset.attribute,
        inputs=inputs if "inputs" in reads else None,
    )
    return rows, scaling


def config_name(config: Method) -> str:
    searched = [f"{field}={value}" for field, value in config if field in config.default_grid]
    return f"{config.name} ({', '.join(searched)})" if searched else config.name


@dataclass(frozen=True, eq=False)
class SearchResults:
    dataset: Dataset
    plan: TrainingPlan
    data: Rows  # every row, as the methods read it
    scaling: Scaling | None  # of a user's table, in `data.features`
    run_of: dict[Method, Run]

    @cached_property
    def runs(self) -> dict[str, list[Run]]:
        return {name: [self.run_of[c] for c in grid] for name, grid in self.plan.grids.items()}

    @cached_property
    def counts(self) -> dict[str, np.ndarray]:
        """For each grid, on held-out rows: [run, class, group, predicted class]."""
        return {name: self._counted(grid)[0][:, :, :-1] for name, grid in self.plan.grids.items()}

    @property
    def dev(self) -> np.ndarray:
        return self.plan.rows.get(WHOLE_DEV, self.plan.rows[DEV])

    def choice(self, name: str) -> int | None:
        """Which run of this grid `fit` would save; None for a plain model that is not in it."""
        grid, goal = self.plan.grids[name], self.plan.goal
        configs = prepend_plain(grid)
        candidates = self.measure(configs, margins=bool(goal.max_gap or goal.min_recall))
        chosen = configs[choose(candidates, goal).chosen.index]
        return grid.index(chosen) if chosen in grid else None

    def measure(self, configs: Sequence[Method], margins: bool = True) -> list[Candidate]:
        """Their held-out scores. Only a bound needs the margins, which take a while."""
        held_out = len(self.held_out(configs)[0])
        tested = len(self.plan.rows.get(TEST, ())) or held_out
        widening = max(held_out / tested, 1) ** 0.5 if margins else None
        candidates = measure(*self._counted(configs), self.plan.goal, widening)
        for index, config in enumerate(configs):
            if self.run_of[config].status == "diverged":
                candidates[index] = candidates[index].model_copy(update={"eligible": False})
        return candidates

    def summaries(self, candidates: list[Candidate]) -> list[dict[str, Any]]:
        """Of all the plan's configurations, for the card."""
        names = ["plain", *map(config_name, self.plan.configs[1:])]
        return [
            {"name": name} | candidate.model_dump(include={"macro_f1", "gap", "eligible", "helps"})
            for name, candidate in zip(names, candidates, strict=True)
        ]

    def held_out(self, configs: Sequence[Method]) -> tuple[np.ndarray, list[np.ndarray]]:
        """The ids of the rows that none of these trained on, and each one's predictions for them.

        Those are the dev rows, and the train rows too if all of them cross-validate.
        """
        found = [self.run_of[config].predictions for config in configs]
        ids, dev = self.dev, WHOLE_DEV if WHOLE_DEV in self.plan.rows else DEV
        if all(HELD_OUT in predictions for predictions in found):
            ids = np.concatenate([self.plan.rows[TRAIN], ids])
        return ids, [own.get(HELD_OUT, own[dev])[-len(ids) :] for own in found]

    def _counted(self, configs: Sequence[Method]) -> tuple[np.ndarray, np.ndarray]:
        """The held-out counts and the cells' independent rows, as `measure` takes them."""
        ids, predictions = self.held_out(configs)
        data, is_dev_alone = self.data, len(ids) == len(self.dev)
        shape = self.dataset.shape[0], self.dataset.shape[1] + 1
        weights = np.ones(len(ids)) if data.weights is None else data.weights[ids]
        weights, places, groups = weights / weights.mean(), np.arange(len(ids)), data.groups[ids]
        if is_dev_alone and MISSING in groups:  # such a row counts in each group, by its chance
            places, groups = np.nonzero(self._group_probabilities)
            weights = weights[places] * self._group_probabilities[places, groups]
        ids, groups = ids[places], groups % shape[1]  # MISSING is the last
        labels, units = data.labels[ids], ids if data.units is None else data.units[ids]
        counts = np.stack(
            [count_table(labels, groups, own[places], shape, weights) for own in predictions]
        )
        if not (
            is_dev_alone or self.dataset.dev_split_is_random
        ):  # given dev rows set the cells' shares
            dev, totals = slice(-len(self.dev), None), counts[0].sum(axis=-1)
            wanted = count_table(labels[dev], groups[dev], labels[dev], shape, weights[dev])
            wanted = wanted.sum(axis=-1) + _PRIOR_ROWS * totals / totals.sum()
            counts *= np.nan_to_num(ratio(wanted * totals.sum() / wanted.sum(), totals))[..., None]
        return counts, effective_sample_sizes(labels, groups, units, weights, shape)[:, :-1]

    @cached_property
    def _group_probabilities(self) -> np.ndarray:
        train, dev = self.data.take(self.plan.rows[TRAIN]), self.data.take(self.dev)
        with one_thread():  # so that the result does not depend on the number of cores
            return group_probabilities(train, dev, self.dataset.shape, self.plan.seed)
