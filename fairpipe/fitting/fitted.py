"""What `fit` returns: the runs, what they scored on held-out rows, and the chosen model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairpipe.data.dataset import DEV, TEST, TRAIN, Dataset, RowIds
from fairpipe.data.scaling import Scaling
from fairpipe.evaluation.metrics import count_table, independent_rows, ratio
from fairpipe.fitting.card import Card
from fairpipe.fitting.model import Model
from fairpipe.fitting.options import FitOptions
from fairpipe.fitting.plan import ON_BINS, WHOLE_DEV, plain_of
from fairpipe.methods.interface import Method
from fairpipe.search.choice import Candidate, choose, measure
from fairpipe.search.imputation import group_chances
from fairpipe.search.runs import HELD_OUT, Run
from fairpipe.tables import MISSING
from fairpipe.training.problem import Rows
from fairpipe.training.workers import one_thread

_PRIOR_ROWS = 20  # spread over the cells, so that one which dev lacks still counts


@dataclass(frozen=True, eq=False)
class Fitted:
    dataset: Dataset  # encoded
    options: FitOptions  # with their defaults filled in
    rows: RowIds
    data: Rows  # every row, as the methods read it
    scaling: Scaling | None  # of a user's table, in `data.features`
    grids: dict[str, list[Method]]
    trained: dict[Method, Run]
    model: Model | None = None
    card: Card | None = None

    @cached_property
    def runs(self) -> dict[str, list[Run]]:
        return {
            name: [self.trained[config] for config in grid] for name, grid in self.grids.items()
        }

    @cached_property
    def counts(self) -> dict[str, np.ndarray]:
        """For each grid, on held-out rows: [run, class, group, predicted class]."""
        return {name: self._measured(grid)[0][:, :, :-1] for name, grid in self.grids.items()}

    @cached_property
    def rivals(self) -> list[Method]:
        """The configurations that may be saved, from the plain one on."""
        grids = [grid for name, grid in self.grids.items() if name != ON_BINS]
        return with_plain([config for grid in grids for config in grid])

    def choice(self, name: str) -> int | None:
        """Which run of this grid `fit` would save; None for a plain model that is not in it."""
        grid, rivals = self.grids[name], with_plain(self.grids[name])
        chosen = rivals[choose(self.candidates(rivals), self.options.goal).chosen.rule]
        return grid.index(chosen) if chosen in grid else None

    def candidates(self, configs: Sequence[Method], to_save: bool = False) -> list[Candidate]:
        """Margins are for a bound: the goal's, or one that is later set on a saved frontier."""
        goal, widening = self.options.goal, None
        if to_save or goal.max_gap or goal.min_recall:
            held_out = len(self.held_out(configs)[0])
            widening = max(held_out / (len(self.rows.get(TEST, ())) or held_out), 1) ** 0.5
        diverged = [self.trained[config].status == "diverged" for config in configs]
        return [
            candidate.model_copy(update={"eligible": False}) if failed else candidate
            for candidate, failed in zip(
                measure(*self._measured(configs), goal, widening), diverged, strict=True
            )
        ]

    def held_out(self, configs: Sequence[Method]) -> tuple[np.ndarray, list[np.ndarray]]:
        """The ids of the rows that none of these trained on, and each one's predictions for them.

        Those are the dev rows, and the train rows too if all of them cross-validate.
        """
        found = [self.trained[config].predictions for config in configs]
        dev = WHOLE_DEV if WHOLE_DEV in self.rows else DEV
        ids = self.rows[dev]
        if all(HELD_OUT in predictions for predictions in found):
            ids = np.concatenate([self.rows[TRAIN], ids])
        return ids, [
            predictions.get(HELD_OUT, predictions[dev])[-len(ids) :] for predictions in found
        ]

    def _measured(self, configs: Sequence[Method]) -> tuple[np.ndarray, np.ndarray]:
        """The counts and the cells' sizes, as `measure` takes them."""
        (ids, predictions), (classes, groups) = self.held_out(configs), self.dataset.shape
        data, shape = self.data, (classes, groups + 1)
        weights = np.ones(len(ids)) if data.weights is None else data.weights[ids]
        weights, labels, codes = weights / weights.mean(), data.labels[ids], data.groups[ids]
        units = ids if data.units is None else data.units[ids]
        places = np.arange(len(ids))
        is_dev_alone = len(ids) == len(self._dev)
        if is_dev_alone and MISSING in codes:  # each such row counts a part in every group
            places, codes = np.nonzero(self._group_chances)
            weights = weights[places] * self._group_chances[places, codes]
            labels, units = labels[places], units[places]
        codes = codes % (groups + 1)  # MISSING is the last
        counts = np.stack(
            [count_table(labels, codes, own[places], shape, weights) for own in predictions]
        )
        if not (is_dev_alone or self.dataset.dev_is_drawn):  # given dev rows set the cells' shares
            dev, totals = slice(-len(self._dev), None), counts[0].sum(axis=-1)
            wanted = count_table(labels[dev], codes[dev], labels[dev], shape, weights[dev])
            wanted = wanted.sum(axis=-1) + _PRIOR_ROWS * totals / totals.sum()
            counts *= np.nan_to_num(ratio(wanted * totals.sum() / wanted.sum(), totals))[..., None]
        return counts, independent_rows(labels, codes, units, weights, shape)[:, :-1]

    @property
    def _dev(self) -> np.ndarray:
        return self.rows.get(WHOLE_DEV, self.rows[DEV])

    @cached_property
    def _group_chances(self) -> np.ndarray:
        train, dev = self.data.take(self.rows[TRAIN]), self.data.take(self._dev)
        with one_thread():  # so that the result does not depend on the number of cores
            return group_chances(train, dev, self.dataset.shape, self.options.seed)


def with_plain(configs: Sequence[Method]) -> list[Method]:
    return list(dict.fromkeys([plain_of(configs[0]), *configs]))
