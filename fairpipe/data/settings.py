"""Settings: the rows to train and score on, at a chosen class ratio and stereotyping ratio."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from fairpipe.data.dataset import DEV, SPLITS, TEST, TRAIN, Dataset, RowIds
from fairpipe.data.splitting import (
    Seed,
    cells_of,
    connected_row_ids,
    fold_rows,
    shuffled,
    split_rows,
)
from fairpipe.errors import FairpipeError
from fairpipe.schema import Params

POOL = "pool"  # all the test rows, where a setting draws a skewed test set from them
Share = Annotated[float, Field(ge=0, le=1)]


class SettingParams(Params):
    """Ratios for two classes and two groups. If none is given, the corpus's splits are used."""

    # The share of rows in class 1. It is 0.5 if only another ratio is given.
    positive: float | None = Field(default=None, gt=0, lt=1)
    # The share of class 1 that is in group 1, and of class 0 that is in group 0.
    stereotyping: Share | None = None
    # Instead of `stereotyping`: the share of both classes that is in group 1.
    group_share: Share | None = None
    # The number of class-1 rows, as a multiple of the smallest cell's size. None is the maximum.
    size: PositiveFloat | None = None
    # Skew the training rows only; dev and test get the same number of rows in every cell.
    balanced_eval: bool = False
    seed: Seed = 1

    @property
    def is_natural(self) -> bool:
        return self.positive is None and self.stereotyping is None and self.group_share is None

    def cell_shares(self) -> np.ndarray:  # [classes, groups], summing to 1
        positive = 0.5 if self.positive is None else self.positive
        if self.stereotyping is not None:
            in_group_1 = np.array([1 - self.stereotyping, self.stereotyping])
        else:
            in_group_1 = np.full(2, 0.5 if self.group_share is None else self.group_share)
        return np.array([[1 - positive], [positive]]) * np.stack([1 - in_group_1, in_group_1], 1)

    def reported_name(self, key: str) -> str:
        """The name in reports. For the papers' settings it is built from the ratios, to match."""
        family, positive, stereotyping = key.split("_")[0], self.positive or 0.5, self.stereotyping
        if stereotyping is None or family not in ("stereo", "imbalance", "skew"):
            return key.replace("_", "-")
        if family == "stereo" and positive == 0.5:
            return f"stereo-{stereotyping:g}"
        if family == "imbalance" and stereotyping == 0.8:
            return f"imbalance-{positive:g}"
        if family == "skew" and stereotyping == positive:
            return f"skew-{100 * positive:g}"
        return f"imbalance-{positive:g}-stereo-{stereotyping:g}"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.stereotyping is not None and self.group_share is not None:
            raise ValueError("give either stereotyping or group_share, not both")
        if self.is_natural and (self.size is not None or self.balanced_eval):
            raise ValueError("size and balanced_eval need positive, stereotyping or group_share")
        return self


def resample(corpus: Dataset, setting: SettingParams) -> RowIds:
    """Sorted row ids for "train", "dev" and "test"; and "pool", all test rows, if test is skewed.

    With one seed, a cell's smaller sample is a subset of every larger one, so that settings differ
    in their ratios and as little as possible in their rows.
    """
    known = corpus.groups >= 0  # rows without a group are never tested, nor sampled by cell
    pools = {split: rows[known[rows]] for split, rows in corpus.row_ids.items()}
    if setting.is_natural:
        return corpus.row_ids | {TEST: pools[TEST]}
    if corpus.shape != (2, 2):
        raise FairpipeError(
            f"ratios need 2 classes and 2 groups, but the corpus has {corpus.shape[0]} and "
            f"{corpus.shape[1]}. Remove the setting's ratios to use the corpus's own splits."
        )
    rows = {split: _sample(corpus, setting, split, pool) for split, pool in pools.items()}
    return rows if setting.balanced_eval else rows | {POOL: pools[TEST]}


def default_splits(
    labels: np.ndarray, groups: np.ndarray, texts: list[str] | None, seed: int
) -> np.ndarray:
    """Split 60:20:20 within every cell, for a corpus that has no published split."""
    units = connected_row_ids([texts] if texts else [], len(labels))
    return split_rows(cells_of(labels, groups), units, {TRAIN: 0.6, DEV: 0.2, TEST: 0.2}, seed)


def with_units(corpus: Dataset) -> Dataset:
    """If the corpus has no units, make one for each distinct text, or else for each row."""
    if corpus.units is not None:
        return corpus
    return replace(
        corpus, units=connected_row_ids([corpus.texts] if corpus.texts else [], len(corpus))
    )


def block_numbers(corpus: Dataset, blocks: int, cross_validated: bool) -> np.ndarray:
    """Each row's bootstrap block, or -1 for a row that is never tested."""
    assert corpus.units is not None
    tested = (corpus.splits == TEST) | cross_validated
    # Single rows are stratified by cell. Larger units are not, or intervals would be too narrow.
    is_single = np.bincount(corpus.units)[corpus.units] == 1
    strata = np.where(is_single, 1 + cells_of(corpus.labels, corpus.groups), 0)
    numbers = np.full(len(corpus), -1)
    numbers[tested] = fold_rows(strata[tested], corpus.units[tested], blocks, seed=0)
    return numbers


def splits_for_repeat(corpus: Dataset, blocks: np.ndarray, folds: int, seed: int) -> list[Dataset]:
    """One repeat's split of the corpus, for each fold. Each fold tests some of the blocks.

    Train and dev are split again at random. With one fold, they are kept for seed 0, and if a
    user's table marks its own dev rows.
    """
    if folds > 1:
        fold_of_block = shuffled(np.arange(blocks.max() + 1), seed) % folds
        return [_resplit(corpus, fold_of_block[blocks] == fold, seed) for fold in range(folds)]
    if seed == 0 or (corpus.origin == "own" and not corpus.dev_split_is_random):
        return [corpus]
    return [_resplit(corpus, corpus.splits == TEST, seed)]


def _resplit(corpus: Dataset, test: np.ndarray, seed: int) -> Dataset:
    """Split the rows outside `test` into train and dev, in the corpus's original proportions."""
    assert corpus.units is not None
    shares = {split: float((corpus.splits == split).mean()) for split in (TRAIN, DEV)}
    cells, splits = cells_of(corpus.labels, corpus.groups), np.full(len(corpus), TEST, "U5")
    splits[~test] = split_rows(cells[~test], corpus.units[~test], shares, seed)
    return replace(corpus, splits=splits)


def _sample(corpus: Dataset, setting: SettingParams, split: str, pool: np.ndarray) -> np.ndarray:
    cells = 2 * corpus.labels[pool] + corpus.groups[pool]
    available = np.bincount(cells, minlength=4)
    wanted = _cell_counts(setting, split, available)
    sampled = []
    for cell in range(4):
        if wanted[cell] > available[cell]:
            fix = "Lower the setting's `size`" if available[cell] else "Drop the setting's ratios"
            raise FairpipeError(
                f"the cell {corpus.cell_name(*divmod(cell, 2))} is short: the setting needs "
                f"{wanted[cell]:,} {split} rows and the corpus has {available[cell]:,}. "
                f"{fix}, or give the corpus more rows."
            )
        order = shuffled(pool[cells == cell], setting.seed, SPLITS.index(split), cell)
        sampled.append(order[: wanted[cell]])
    return np.sort(np.concatenate(sampled))


def _cell_counts(setting: SettingParams, split: str, available: np.ndarray) -> np.ndarray:
    if setting.balanced_eval and split != "train":
        return np.full(4, max(1, available.min()))
    shares = setting.cell_shares().ravel()
    used = shares > 0
    if setting.size is None:
        total = np.min(available[used] / shares[used])
    else:
        total = setting.size * available[used].min() / shares[2:].sum()
    # Rounding up keeps a row in the rarest cell; the margin absorbs floating-point error.
    return np.maximum(np.ceil(total * shares - 1e-6), used).astype(np.int64)
