"""Training a plan's configurations, and scoring them on held-out rows."""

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

_PRIOR_ROWS = 20  # a pseudo-count for dev's cell proportions, so that a cell it lacks counts


def train_candidates(dataset: Dataset, plan: TrainingPlan) -> "SearchResults":
    """Train the plan's configurations. The dataset's columns and texts must be encoded already."""
    plan = replace(plan, grids=completed_grids(dataset, plan.grids))
    data, scaling = _prepare_rows(dataset, plan)
    eval_splits = {split: data.take(ids) for split, ids in plan.rows.items() if split != TRAIN_POOL}
    needs_pool = TRAIN_POOL in plan.rows and any(config.needs_pool for config in plan.configs)
    problem = Problem(
        train=eval_splits.pop(TRAIN),
        dev=eval_splits.pop(DEV),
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
        eval_splits,
        plan.training,
        plan.seed,
        plan.compute,
        store=plan.store,
        keep=keep,
    )
    return SearchResults(dataset, plan, data, scaling, dict(zip(configs, runs, strict=True)))


def _prepare_rows(dataset: Dataset, plan: TrainingPlan) -> tuple[Rows, Scaling | None]:
    """Return all rows with the fields that the methods read, and the scaling of a user's table."""
    reads, inputs = {config.reads for config in plan.configs}, dataset.inputs
    if dataset.columns.scores and inputs.scores is not None:
        inputs = replace(inputs, scores=dataset.columns.scores.logits(inputs.scores))
    features, scaling = np.empty((len(dataset), 0), np.float32), None
    if "features" in reads and dataset.origin != "own":  # a corpus's features are not scaled
        features = dataset.features if dataset.vectors is None else dataset.vectors
    elif "features" in reads:
        if (table := dense_table(inputs)) is not None:
            levels = np.array(inputs.levels or [0] * table.shape[1])
            scaling = Scaling.fit(table[plan.rows[TRAIN]], levels)
        features = dense_features(inputs, scaling)
    elif "texts" in reads and any(MISSING in dataset.groups[ids] for ids in plan.rows.values()):
        features = HashingParams(width=512).load().encode(dataset.texts or [])  # to impute groups

    weights = dataset.weights
    # A user's estimator may be sensitive to the weights' scale, so it gets them unnormalised.
    if weights is not None and plan.estimator is None:
        used = weights[np.concatenate([plan.rows[TRAIN], plan.rows.get(WHOLE_DEV, plan.rows[DEV])])]
        weights = weights / used.mean() if np.ptp(used) else None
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
    scaling: Scaling | None  # applied to a user's table to give `data.features`
    run_of: dict[Method, Run]

    @cached_property
    def runs(self) -> dict[str, list[Run]]:
        return {name: [self.run_of[c] for c in grid] for name, grid in self.plan.grids.items()}

    @cached_property
    def counts(self) -> dict[str, np.ndarray]:
        """Each grid's confusion matrices on held-out rows: [run, class, group, predicted class]."""
        return {name: self._confusion(grid)[0][:, :, :-1] for name, grid in self.plan.grids.items()}

    @property
    def dev(self) -> np.ndarray:
        return self.plan.rows.get(WHOLE_DEV, self.plan.rows[DEV])

    def choice(self, name: str) -> int | None:
        """Return the index of the run that `fit` would save, or None if it is outside the grid."""
        grid, goal = self.plan.grids[name], self.plan.goal
        configs = prepend_plain(grid)
        candidates = self.measure(configs, margins=bool(goal.max_gap or goal.min_recall))
        chosen = configs[choose(candidates, goal).chosen.index]
        return grid.index(chosen) if chosen in grid else None

    def measure(self, configs: Sequence[Method], margins: bool = True) -> list[Candidate]:
        """Score `configs` on held-out rows. `margins` adds slow intervals, which bounds need."""
        held_out = len(self.held_out(configs)[0])
        tested = len(self.plan.rows.get(TEST, ())) or held_out
        widening = max(held_out / tested, 1) ** 0.5 if margins else None
        candidates = measure(*self._confusion(configs), self.plan.goal, widening)
        for index, config in enumerate(configs):
            if self.run_of[config].status == "diverged":
                candidates[index] = candidates[index].model_copy(update={"eligible": False})
        return candidates

    def summaries(self, candidates: list[Candidate]) -> list[dict[str, Any]]:
        """Return each configuration's name and held-out scores, for the card."""
        names = ["plain", *map(config_name, self.plan.configs[1:])]
        return [
            {"name": name} | candidate.model_dump(include={"macro_f1", "gap", "eligible", "helps"})
            for name, candidate in zip(names, candidates, strict=True)
        ]

    def held_out(self, configs: Sequence[Method]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the ids of the held-out rows, and each configuration's predictions for them.

        These are the dev rows, plus the train rows if every configuration has out-of-fold
        predictions for them.
        """
        by_config = [self.run_of[config].predictions for config in configs]
        ids, dev = self.dev, WHOLE_DEV if WHOLE_DEV in self.plan.rows else DEV
        if all(HELD_OUT in predictions for predictions in by_config):
            ids = np.concatenate([self.plan.rows[TRAIN], ids])
        return ids, [run.get(HELD_OUT, run[dev])[-len(ids) :] for run in by_config]

    def _confusion(self, configs: Sequence[Method]) -> tuple[np.ndarray, np.ndarray]:
        """Return the held-out counts and each cell's effective sample size, for `measure`."""
        ids, predictions = self.held_out(configs)
        data, is_dev_alone = self.data, len(ids) == len(self.dev)
        shape = self.dataset.shape[0], self.dataset.shape[1] + 1
        weights = np.ones(len(ids)) if data.weights is None else data.weights[ids]
        weights, positions, groups = weights / weights.mean(), np.arange(len(ids)), data.groups[ids]
        if is_dev_alone and MISSING in groups:  # split such a row by its group probabilities
            positions, groups = np.nonzero(self._group_probabilities)
            weights = weights[positions] * self._group_probabilities[positions, groups]
        ids, groups = ids[positions], groups % shape[1]  # MISSING is the last
        labels, units = data.labels[ids], ids if data.units is None else data.units[ids]
        counts = np.stack(
            [count_table(labels, groups, codes[positions], shape, weights) for codes in predictions]
        )
        # If dev was supplied and not drawn at random, reweight the counts to its cell proportions.
        if not (is_dev_alone or self.dataset.dev_split_is_random):
            dev, totals = slice(-len(self.dev), None), counts[0].sum(axis=-1)
            dev_sizes = count_table(labels[dev], groups[dev], labels[dev], shape, weights[dev])
            dev_sizes = dev_sizes.sum(axis=-1) + _PRIOR_ROWS * totals / totals.sum()
            counts *= np.nan_to_num(ratio(dev_sizes * totals.sum() / dev_sizes.sum(), totals))[
                ..., None
            ]
        return counts, effective_sample_sizes(labels, groups, units, weights, shape)[:, :-1]

    @cached_property
    def _group_probabilities(self) -> np.ndarray:
        train, dev = self.data.take(self.plan.rows[TRAIN]), self.data.take(self.dev)
        with one_thread():  # so that the result does not depend on the number of cores
            return group_probabilities(train, dev, self.dataset.shape, self.plan.seed)
