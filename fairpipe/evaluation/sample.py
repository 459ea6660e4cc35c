"""Rows that may be weighted or related, and how they become the resampler's blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairpipe.evaluation.blocks import MOST_VALUES, Blocks, ranks, tally

_FEWEST_BLOCKS, _MOST_BLOCKS = 128, 2000


@dataclass(frozen=True, eq=False)
class Sample:
    """Integer codes for each row. A group of -1 is none."""

    labels: np.ndarray
    groups: np.ndarray
    shape: tuple[int, int]  # classes, groups
    units: np.ndarray | None = None  # rows with one code are related
    weights: np.ndarray | None = None  # survey weights: only their ratios matter

    def select(self, rows: np.ndarray | slice) -> "Sample":
        units, weights = (None if v is None else v[rows] for v in (self.units, self.weights))
        return Sample(self.labels[rows], self.groups[rows], self.shape, units, weights)

    def rows_by_group(self) -> list[np.ndarray]:
        order = np.argsort(self.groups.astype(np.int16), stable=True)  # a radix sort
        sizes = np.bincount(self.groups + 1, minlength=self.shape[1] + 1)
        return np.split(order, np.cumsum(sizes)[:-1])[1:]

    @cached_property
    def unit_codes(self) -> np.ndarray | None:
        """Units numbered from 0, or None if no two rows share one."""
        if self.units is None:
            return None
        distinct, codes = np.unique(self.units, return_inverse=True)
        return codes if len(distinct) < len(codes) else None

    def by_unit(self, values: np.ndarray) -> np.ndarray:
        return values if self.unit_codes is None else np.bincount(self.unit_codes, values)

    def blocks(self, *models: np.ndarray) -> list[Blocks]:
        """For each model's predicted class codes. The models share their blocks, and so pair."""
        if self.weights is None and self.unit_codes is None:
            classes, groups = self.shape
            sizes = groups + 1, *[classes] * (1 + len(models))
            kinds = np.ravel_multi_index((self.groups + 1, self.labels, *models), sizes)
            kinds, copies = np.unique(kinds, return_counts=True)
            if len(kinds) <= self._most_blocks:
                group, labels, *codes = np.unravel_index(kinds, sizes)
                return Sample(labels, group - 1, self.shape)._distinct_rows(codes, copies)
        return self._dealt(models)

    @property
    def _most_blocks(self) -> int:
        values = 3 * self.shape[0] * (self.shape[1] + 1)
        return int(np.clip(MOST_VALUES // values, _FEWEST_BLOCKS, _MOST_BLOCKS))

    def _distinct_rows(self, models: list[np.ndarray], copies: np.ndarray) -> list[Blocks]:
        """Each row is a block, which stands for `copies` independent rows."""
        totals = [self._tallies(codes, copies)[:, 0] for codes in models]
        order = np.argsort(self._signatures(models, totals))
        block = np.argsort(order)
        return [
            Blocks(self._tallies(codes, None, block), copies[order], total, total, independent=True)
            for codes, total in zip(models, totals, strict=True)
        ]

    def _dealt(self, models: tuple[np.ndarray, ...]) -> list[Blocks]:
        """A block for each kind of unit; or, if there are too many kinds, units dealt at random.

        Units are first sorted by what they hold, so that neither their order nor names matter.
        """
        weights = None if self.weights is None else self.weights / self.weights.max(initial=1e-300)
        signatures = self._signatures(models, [self._tallies(m, weights)[:, 0] for m in models])
        signatures = self.by_unit(signatures if weights is None else signatures * weights)
        order = np.argsort(signatures)
        signatures = signatures[order]
        kind = np.cumsum(np.diff(signatures, prepend=signatures[:1]) > 1e-11 * signatures)
        merged = bool(kind.max(initial=0) >= self._most_blocks)
        block = np.empty_like(order)
        block[order] = (
            np.random.default_rng(0).integers(self._most_blocks, size=len(order))
            if merged
            else kind
        )
        copies = np.ones(block.max() + 1) if merged else np.bincount(kind, minlength=1).clip(1)
        block = block if self.unit_codes is None else block[self.unit_codes]
        return [
            Blocks(
                self._tallies(codes, weights, block) / copies[:, None, None],
                copies,
                rows := self._tallies(codes, None)[:, 0],
                rows if weights is None else self._tallies(codes, weights**2)[:, 0],
                independent=weights is None and self.unit_codes is None,
                merged=merged,
                units=self._unit_counts(codes),
            )
            for codes in models
        ]

    def _signatures(self, models: Sequence[np.ndarray], tallies: list[np.ndarray]) -> np.ndarray:
        """A random number for each combination of group, label and predictions."""
        classes, groups = ranks(np.stack(tallies, axis=1))
        rng = np.random.default_rng(0)
        signatures = rng.uniform(1, 2, len(groups))[groups][self.groups]
        for codes in (self.labels, *models):
            signatures *= rng.uniform(1, 2, len(classes))[classes][codes]
        return signatures

    def _tallies(
        self, codes: np.ndarray, weights: np.ndarray | None, block: np.ndarray | None = None
    ) -> np.ndarray:
        """[3, block, class, group + 1], as `blocks.tally` has them."""
        classes, groups = self.shape[0], self.shape[1] + 1
        blocks, start = 1, self.groups.astype(np.int64) % groups
        if block is not None:
            blocks, start = int(block.max(initial=0)) + 1, start + block * (classes * groups)
        right = codes == self.labels
        sums = [
            np.bincount(start + groups * of.astype(np.int64), weight, blocks * classes * groups)
            for of, weight in (
                (codes, right if weights is None else right * weights),
                (self.labels, weights),
                (codes, weights),
            )
        ]
        return np.reshape(sums, (3, blocks, classes, groups))

    def _unit_counts(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        """How many units each rate [class, group] rests on."""
        if self.unit_codes is None:
            return {}
        classes, groups = self.shape
        known = self.groups >= 0
        members = (self.unit_codes * groups + self.groups)[known]  # a unit within a group

        def by_cell(keys: np.ndarray) -> np.ndarray:
            cells = np.bincount(keys % (groups * classes), minlength=groups * classes)
            return cells.reshape(groups, classes).T

        labelled, predicted = (
            np.unique(members * classes + of[known], return_counts=True)[0]
            for of in (self.labels, codes)
        )
        _, first, labels_held = np.unique(labelled // classes, True, return_counts=True)
        in_group = np.tile(by_cell(labelled[first]).sum(axis=0), (classes, 1))
        return {
            "recall": by_cell(labelled),
            "precision": by_cell(predicted),
            "selection_rate": in_group,
            "false_positive_rate": in_group - by_cell(labelled[first[labels_held == 1]]),
        }


def count_blocks(counts: np.ndarray) -> Blocks:
    """Of independent rows, from their table [class, group, predicted class]."""
    labels, groups, codes = np.nonzero(counts)
    kinds = Sample(labels, groups, counts.shape[:2])
    copies = counts[labels, groups, codes]
    if len(copies) <= kinds._most_blocks:
        return kinds._distinct_rows([codes], copies)[0]
    rows = np.repeat(np.arange(len(copies)), np.ceil(copies).astype(np.int64))
    return replace(kinds.select(rows).blocks(codes[rows])[0], rows=tally(counts))
