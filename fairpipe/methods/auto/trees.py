"""Boosted trees for P(class | x) and P(group | x, class): grown by scikit-learn, kept as arrays.

A tree has at most 16 leaves, one for each bit of a number. Each column's value rules some leaves
out, so a row's leaf is the one bit that survives an AND over the columns, as in QuickScorer
(Lucchese et al. 2015). NumPy does that for hundreds of trees at once. So a saved model needs
neither a pickle nor scikit-learn. Trees read a value as one byte, the number of its bin.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax

from fairpipe.data.inputs import MIN_UNITS
from fairpipe.data.scaling import MAX_LEVELS
from fairpipe.methods.auto.features import Features
from fairpipe.methods.auto.learners import ClassGroupLogits, RowIndex, Shape
from fairpipe.methods.auto.targets import Fold
from fairpipe.progress import say

_LEAVES = 16
_MISSING = 255  # the byte of a missing value
_EVERY_LEAF = 2**_LEAVES - 1
_MIN_ROWS, _CHECKED_ROWS = 100, 200
_TREES_AT_ONCE, _ROWS_AT_ONCE, _FEW_ROWS = 512, 512, 64
_MAX_TREES = 2000  # in one fold
_WIDEST, _MAX_MEASURED = 2000, 200  # columns, and those with many values

Reached = tuple[slice, int, np.ndarray]  # rows, a variant, and the leaves left to them: [row, tree]


@dataclass(frozen=True)
class Forest:
    columns: np.ndarray  # [tree, split]
    goes_left: np.ndarray  # [tree, split, 32]: a bit for each of a column's 256 bytes
    leaves: np.ndarray  # [tree, split, 2]: the leaves that are left after going right, or left
    values: np.ndarray  # [tree, leaf]
    outputs: np.ndarray  # [tree]: the score that it adds to
    bias: np.ndarray  # [outputs]

    @classmethod
    def of(cls, model: Any, codes: np.ndarray, is_category: np.ndarray, outputs: int) -> Self:
        """`model` is a HistGradientBoostingClassifier fitted to the bytes `codes`."""
        trees = [tree for round_ in model._predictors for tree in round_]
        scored = model.classes_[-model.n_trees_per_iteration_ :]  # of two, the first scores 0
        bias = np.full(outputs, -8, np.float32)  # for what no row had
        bias[model.classes_] = 0
        bias[scored] = model._baseline_prediction.ravel()
        # scikit-learn puts the categories first, and numbers those that it has seen.
        order = np.argsort(~is_category, kind="stable")
        seen = [np.setdiff1d(column, _MISSING) for column in codes.T[is_category]]
        forest = cls._blank(len(trees), np.resize(scored, len(trees)), bias)
        for index, tree in enumerate(trees):
            forest._copy(index, tree, order, seen)
        return forest

    @classmethod
    def _blank(cls, trees: int, outputs: np.ndarray, bias: np.ndarray) -> Self:
        splits = trees, _LEAVES - 1
        return cls(
            np.zeros(splits, np.int32),
            np.zeros((*splits, 32), np.uint8),
            np.full((*splits, 2), _EVERY_LEAF, np.uint16),
            np.zeros((trees, _LEAVES), np.float32),
            outputs.astype(np.int32),
            bias,
        )

    def _copy(self, index: int, tree: Any, order: np.ndarray, seen: list[np.ndarray]) -> None:
        nodes, is_leaf = tree.nodes, tree.nodes["is_leaf"].astype(bool)
        self.values[index, : is_leaf.sum()] = nodes["value"][is_leaf]
        below = (is_leaf << (np.cumsum(is_leaf) - is_leaf)).tolist()
        for split, place in enumerate(np.flatnonzero(~is_leaf)[::-1]):  # children before parents
            node = nodes[place]
            left, right = below[node["left"]], below[node["right"]]
            below[place] = left | right
            goes_left = np.full(256, bool(node["missing_go_to_left"]))
            if node["is_categorical"]:
                words = tree.raw_left_cat_bitsets[node["bitset_idx"]]
                bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
                known = seen[node["feature_idx"]]
                goes_left[known] = bits[: len(known)]
            else:
                goes_left[:_MISSING] = np.arange(_MISSING) <= node["num_threshold"]
            self.columns[index, split] = order[node["feature_idx"]]
            self.goes_left[index, split] = np.packbits(goes_left)
            self.leaves[index, split] = _EVERY_LEAF ^ left, _EVERY_LEAF ^ right

    def scores(self, codes: np.ndarray, variants: int = 0) -> np.ndarray:
        """[row, variant, output]. Each row is scored with one more column set to 0, 1, …."""
        scores = np.tile(self.bias.astype(np.float64), (len(codes), max(variants, 1), 1))
        for first in range(0, len(self.outputs), _TREES_AT_ONCE):
            trees = slice(first, first + _TREES_AT_ONCE)
            values, sums = self.values[trees].ravel(), np.eye(len(self.bias))[self.outputs[trees]]
            starts = np.arange(0, len(values), _LEAVES, dtype=np.int32)
            search = self._by_split if scores[..., 0].size <= _FEW_ROWS else self._by_column
            for rows, variant, alive in search(trees, codes, scores.shape[1]):
                leaf = np.bitwise_count((alive & -alive) - np.uint16(1))  # the lowest bit's place
                scores[rows, variant] += values.take(starts + leaf) @ sums
        return scores

    def _by_split(self, trees: slice, codes: np.ndarray, variants: int) -> Iterator[Reached]:
        """For a few rows, for which building the masks would take longer: tries every split."""
        columns, leaves = self.columns[trees], self.leaves[trees]
        starts = 32 * np.arange(columns.size).reshape(columns.shape)
        for variant in range(variants):
            values = np.insert(codes, codes.shape[1], variant, axis=1).take(columns, axis=1)
            goes_left = self.goes_left[trees].take(starts + (values >> 3)) << (values & 7) > 127
            reached = np.where(goes_left, leaves[..., 1], leaves[..., 0])
            yield slice(None), variant, np.bitwise_and.reduce(reached, axis=2)

    def _by_column(self, trees: slice, codes: np.ndarray, variants: int) -> Iterator[Reached]:
        masks, used = self._masks(trees, codes.shape[1] + 1), np.unique(self.columns[trees])
        for start in range(0, len(codes), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            alive = np.full((len(codes[rows]), masks.shape[2]), _EVERY_LEAF, np.uint16)
            for column in used[used < codes.shape[1]]:
                alive &= masks[column][codes[rows, column]]
            for variant in range(variants):
                yield rows, variant, alive & masks[-1, variant]

    def _masks(self, trees: slice, width: int) -> np.ndarray:
        """[column, byte, tree]: the leaves that a row with this byte can reach."""
        columns, leaves = self.columns[trees], self.leaves[trees]
        masks = np.full((width, len(columns), 256), _EVERY_LEAF, np.uint16)
        for split in range(_LEAVES - 1):
            goes_left = np.unpackbits(self.goes_left[trees, split], axis=1)
            reached = np.where(goes_left, leaves[:, split, 1:], leaves[:, split, :1])
            masks[columns[:, split], np.arange(len(columns))] &= reached
        return masks.transpose(0, 2, 1).copy()

    @classmethod
    def mean(cls, forests: Sequence[Self]) -> Self:
        parts = zip(*(vars(forest).values() for forest in forests), strict=True)
        columns, goes_left, leaves, values, outputs, bias = map(np.concatenate, parts)
        bias = bias.reshape(len(forests), -1).mean(axis=0)
        return cls(columns, goes_left, leaves, values / len(forests), outputs, bias)


@dataclass(frozen=True)
class Trees:
    edges: np.ndarray  # [columns, edges]: between the values that share a byte
    classes: Forest
    groups: Forest

    @staticmethod
    def suit(table: np.ndarray) -> bool:
        """Hundreds of measurements are an embedding, on which trees are slow and weak."""
        if not 0 < table.shape[1] <= _WIDEST:
            return False
        sample = table[:: 1 + len(table) // 1000]
        return sum(len(np.unique(column)) > 32 for column in sample.T) <= _MAX_MEASURED

    @classmethod
    def fit(cls, features: Features, folds: Sequence[Fold], rng: np.random.Generator) -> list[Self]:
        edges = np.array(
            [_edges(*pair) for pair in zip(features.table.T, features.levels, strict=True)]
        )
        codes, is_category = _bytes(features.table, edges), features.levels > 2
        labels, groups, shape = folds[0].train.labels, folds[0].train.groups, folds[0].train.shape
        with_class = np.column_stack([codes, np.minimum(labels, MAX_LEVELS - 1)])
        kinds, models = np.append(is_category, True), []
        for fold in folds:
            weights = np.stack([part.weights for part in fold])
            of_class = _grow(codes, is_category, labels, shape[0], weights, rng)
            of_group = _grow(with_class, kinds, groups, shape[1], weights * (groups >= 0), rng)
            models.append(cls(edges, of_class, of_group))
        return models

    def terms(self, features: Features, rows: RowIndex, shape: Shape) -> ClassGroupLogits:
        codes = _bytes(features.table[rows], self.edges)
        groups = self.groups.scores(codes, min(shape[0], MAX_LEVELS))
        groups = groups.take(np.arange(shape[0]), axis=1, mode="clip")
        classes = self.classes.scores(codes).transpose(0, 2, 1)
        return ClassGroupLogits(
            classes.astype(np.float32), log_softmax(groups, axis=2).astype(np.float32)
        )

    @classmethod
    def mean(cls, folds: Sequence[Self]) -> Self:
        classes = Forest.mean([fold.classes for fold in folds])
        return cls(folds[0].edges, classes, Forest.mean([fold.groups for fold in folds]))


def _edges(column: np.ndarray, levels: int) -> np.ndarray:
    """Half of the bins are of equal numbers of rows, and half of equal numbers of distinct values.

    An edge lies between two values, and several rows from the next, so it is nobody's own value.
    """
    edges = np.arange(1.0, levels)
    present = np.sort(column[~np.isnan(column)]).astype(np.float64)
    if not levels:
        values = np.unique(present)
        if len(values) > MAX_LEVELS:
            shares = np.linspace(0, 1, MAX_LEVELS // 2)
            values = np.union1d(
                *(np.quantile(x, shares, method="lower") for x in (present, values))
            )
        ranks = np.searchsorted(present, values)
        ranks = ranks[(ranks >= MIN_UNITS) & (ranks <= len(present) - MIN_UNITS)]
        ranks = ranks[np.unique(ranks // MIN_UNITS, return_index=True)[1]]
        edges = present[ranks - 1] / 2 + present[ranks] / 2
    return np.append(edges, np.full(MAX_LEVELS, np.inf))[:MAX_LEVELS]


def _bytes(table: np.ndarray, edges: np.ndarray) -> np.ndarray:
    codes = np.empty(table.shape, np.uint8)
    for index, column in enumerate(table.T):
        codes[:, index] = np.searchsorted(edges[index], column, side="right")
    codes[np.isnan(table)] = _MISSING
    return codes


def _grow(
    codes: np.ndarray,
    is_category: np.ndarray,
    targets: np.ndarray,
    outputs: int,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> Forest:
    """`weights` is [2, rows]: of the rows to train on, and of those that say when to stop."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    train = weights[0] > 0
    present = np.unique(targets[train])
    check = (weights[1] > 0) & np.isin(targets, present)
    no_trees = Forest._blank(0, np.zeros(0), np.zeros(outputs, np.float32))
    if len(present) < 2 or train.sum() < _MIN_ROWS or not check.any():
        return no_trees
    values = np.where(codes == _MISSING, np.nan, codes)
    values[:, np.isnan(values[train]).all(axis=0)] = 0  # scikit-learn cannot bin an empty column
    is_even = np.ptp(weights[0, train]) == 0  # weights make scikit-learn's binning much slower
    model = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=int(np.clip(_MAX_TREES // len(present), 30, 400)),
        max_leaf_nodes=_LEAVES,
        min_samples_leaf=10,
        l2_regularization=5.0,
        max_features=0.5,
        n_iter_no_change=8,
        tol=1e-4,
        categorical_features=is_category,
        early_stopping=True,
        random_state=int(rng.integers(2**31)),
    ).fit(
        values[train],
        targets[train],
        sample_weight=None if is_even else weights[0, train],
        X_val=values[check],
        y_val=targets[check],
        sample_weight_val=weights[1, check],
    )
    # scikit-learn has no public way to read these trees, so the copy is checked against its scores.
    rows = np.flatnonzero(check)[:_CHECKED_ROWS]
    expected = model.decision_function(values[rows]).reshape(len(rows), -1)
    with suppress(AttributeError, IndexError, KeyError, TypeError, ValueError):
        forest = Forest.of(model, codes[train], is_category, outputs)
        scores = forest.scores(codes[rows])[:, 0, present[-expected.shape[1] :]]
        if np.allclose(scores, expected, atol=1e-3):
            return forest
    say("fairpipe: note: this version of scikit-learn's trees cannot be read, so none are used")
    return no_trees
