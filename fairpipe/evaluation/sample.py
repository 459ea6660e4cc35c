"""Rows that may be weighted or clustered in units, and their conversion to resampling blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairpipe.evaluation.blocks import MAX_VALUES, Blocks, ranks, tally
from fairpipe.evaluation.metrics import ratio

_MIN_BLOCKS, _MAX_BLOCKS = 128, 2000


@dataclass(frozen=True, eq=False)
class Sample:
    """Each row's class and group, as integer codes. A group of -1 means that it is unknown."""

    labels: np.ndarray
    groups: np.ndarray
    shape: tuple[int, int]  # classes, groups
    units: np.ndarray | None = None  # rows with the same code form a unit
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
        """The sum of each unit's values."""
        return values if self.unit_codes is None else np.bincount(self.unit_codes, values)

    @property
    def max_blocks(self) -> int:
        values = 3 * self.shape[0] * (self.shape[1] + 1)
        return int(np.clip(MAX_VALUES // values, _MIN_BLOCKS, _MAX_BLOCKS))

    def blocks(self, *models: np.ndarray, copies: np.ndarray | None = None) -> list[Blocks]:
        """Blocks for each model's predicted class codes. They are shared, so models are paired.

        `copies` is the number of independent rows that each row represents.
        """
        independent = self.weights is None and self.unit_codes is None
        rows = [self._tallies(codes, copies)[:, 0] for codes in models]
        weights, totals, squares = copies, rows, rows
        if self.weights is not None:
            weights = self.weights / self.weights.max(initial=0)
            totals = [self._tallies(codes, weights)[:, 0] for codes in models]
            squares = [self._tallies(codes, weights**2)[:, 0] for codes in models]
        block, merged = self._block_of_units(models, totals)
        n_units = np.ones(block.max() + 1) if merged else np.bincount(block, copies, 1)
        if self.unit_codes is not None:
            block = block[self.unit_codes]
        return [
            Blocks(
                np.nan_to_num(ratio(self._tallies(codes, weights, block), n_units[:, None, None])),
                n_units,
                rows[index],
                squares[index],
                independent=independent,
                merged=merged,
                units=self._unit_counts(codes),
            )
            for index, codes in enumerate(models)
        ]

    def _block_of_units(
        self, models: Sequence[np.ndarray], tallies: list[np.ndarray]
    ) -> tuple[np.ndarray, bool]:
        """Each unit's block, and whether different units were merged.

        Identical units share a block. If that leaves too many blocks, units are merged at random. A
        unit's signature is a random hash of its rows' contents. Sorting by it finds the identical
        units, and makes the result independent of the rows' order and of all names.
        """
        rng, (classes, groups) = np.random.default_rng(0), ranks(np.stack(tallies, axis=1))
        signatures = rng.uniform(1, 2, len(groups))[groups][self.groups]
        for codes in (self.labels, *models):
            signatures *= rng.uniform(1, 2, len(classes))[classes][codes]
        signatures = self.by_unit(signatures if self.weights is None else signatures * self.weights)
        ordered = np.sort(signatures)
        distinct = ordered[np.diff(ordered, prepend=0) > 1e-11 * ordered]  # sums differ by rounding
        if len(distinct) <= self.max_blocks:
            return np.maximum(np.searchsorted(distinct, signatures, "right") - 1, 0), False
        block = np.empty(len(signatures), np.int64)
        block[np.argsort(signatures)] = np.random.default_rng(0).integers(
            self.max_blocks, size=len(block)
        )
        return block, True

    def _tallies(
        self, codes: np.ndarray, weights: np.ndarray | None, block: np.ndarray | None = None
    ) -> np.ndarray:
        """Tally the predicted `codes` as `blocks.tally` does: [3, block, class, group + 1]."""
        classes, groups = self.shape[0], self.shape[1] + 1
        blocks, start = 1, self.groups.astype(np.int64) % groups
        if block is not None:
            blocks, start = int(block.max(initial=0)) + 1, start + block * (classes * groups)
        correct = codes == self.labels
        sums = [
            np.bincount(start + groups * index.astype(np.int64), weight, blocks * classes * groups)
            for index, weight in (
                (codes, correct if weights is None else correct * weights),
                (self.labels, weights),
                (codes, weights),
            )
        ]
        return np.reshape(sums, (3, blocks, classes, groups))

    def _unit_counts(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        """For each rate, the number of units in its denominator: [class, group]."""
        if self.unit_codes is None:
            return {}
        classes, groups = self.shape
        known = self.groups >= 0
        members = (self.unit_codes * groups + self.groups)[known]  # a unit within a group

        def by_cell(keys: np.ndarray) -> np.ndarray:
            cells = np.bincount(keys % (groups * classes), minlength=groups * classes)
            return cells.reshape(groups, classes).T

        labelled = np.unique(members * classes + self.labels[known])
        predicted = np.unique(members * classes + codes[known])
        _, first, label_count = np.unique(labelled // classes, True, return_counts=True)
        in_group = np.tile(by_cell(labelled[first]).sum(axis=0), (classes, 1))
        return {
            "recall": by_cell(labelled),
            "precision": by_cell(predicted),
            "selection_rate": in_group,
            "false_positive_rate": in_group - by_cell(labelled[first[label_count == 1]]),
        }


def count_blocks(counts: np.ndarray) -> Blocks:
    """Build the blocks of independent rows from their count table [class, group, predicted]."""
    labels, groups, codes = np.nonzero(counts)
    distinct = Sample(labels, groups, counts.shape[:2])
    copies = counts[labels, groups, codes]
    if len(copies) <= distinct.max_blocks:
        return distinct.blocks(codes, copies=copies)[0]
    rows = np.repeat(np.arange(len(copies)), np.ceil(copies).astype(np.int64))
    return replace(distinct.select(rows).blocks(codes[rows])[0], rows=tally(counts))
