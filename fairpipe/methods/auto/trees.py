"""Boosted trees for P(class | x) and P(group | x, class): grown by scikit-learn, kept as arrays.

Each feature value is binned into one byte. A tree has at most 16 leaves, so a set of leaves is a
16-bit mask. Each column's value rules some leaves out, and a row's leaf is the one bit left after
an AND over the columns, as in QuickScorer (Lucchese et al. 2015). NumPy does that for hundreds of
trees at once, so a saved model needs neither a pickle nor scikit-learn.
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
_MISSING_BIN = 255
_EVERY_LEAF = 2**_LEAVES - 1
_MIN_ROWS, _CHECKED_ROWS = 100, 200
_TREES_AT_ONCE, _ROWS_AT_ONCE, _FEW_ROWS = 512, 512, 64
_MAX_TREES = 2000  # in one fold
_MAX_COLUMNS, _MAX_CONTINUOUS_COLUMNS = 2000, 200

Reached = tuple[slice, int, np.ndarray]  # rows, a variant, and reachable leaves [row, tree]


@dataclass(frozen=True)
class Forest:
    columns: np.ndarray  # [tree, split]
    goes_left: np.ndarray  # [tree, split, 32]: one bit for each of a column's 256 bins
    leaves: np.ndarray  # [tree, split, 2]: mask of leaves reachable after going right, or left
    values: np.ndarray  # [tree, leaf]
    outputs: np.ndarray  # [tree]: the index of the output that the tree adds to
    bias: np.ndarray  # [outputs]

    @classmethod
    def of(cls, model: Any, codes: np.ndarray, is_category: np.ndarray, outputs: int) -> Self:
        """Convert a HistGradientBoostingClassifier that was fitted to the bin codes `codes`."""
        trees = [tree for round_ in model._predictors for tree in round_]
        scored = model.classes_[-model.n_trees_per_iteration_ :]  # of two, the first class scores 0
        bias = np.full(outputs, -8, np.float32)  # for outputs with no training rows
        bias[model.classes_] = 0
        bias[scored] = model._baseline_prediction.ravel()
        # scikit-learn moves categorical columns first, and renumbers the categories that it saw.
        order = np.argsort(~is_category, kind="stable")
        seen = [np.setdiff1d(column, _MISSING_BIN) for column in codes.T[is_category]]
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
        leaves_below = (is_leaf << (np.cumsum(is_leaf) - is_leaf)).tolist()
        for split, node_id in enumerate(np.flatnonzero(~is_leaf)[::-1]):  # children before parents
            node = nodes[node_id]
            left, right = leaves_below[node["left"]], leaves_below[node["right"]]
            leaves_below[node_id] = left | right
            goes_left = np.full(256, bool(node["missing_go_to_left"]))
            if node["is_categorical"]:
                words = tree.raw_left_cat_bitsets[node["bitset_idx"]]
                bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
                known = seen[node["feature_idx"]]
                goes_left[known] = bits[: len(known)]
            else:
                goes_left[:_MISSING_BIN] = np.arange(_MISSING_BIN) <= node["num_threshold"]
            self.columns[index, split] = order[node["feature_idx"]]
            self.goes_left[index, split] = np.packbits(goes_left)
            self.leaves[index, split] = _EVERY_LEAF ^ left, _EVERY_LEAF ^ right

    def scores(self, codes: np.ndarray, variants: int = 0) -> np.ndarray:
        """Scores [row, variant, output]. Variant v appends a column of value v, the row's class."""
        scores = np.tile(self.bias.astype(np.float64), (len(codes), max(variants, 1), 1))
        for first in range(0, len(self.outputs), _TREES_AT_ONCE):
            trees = slice(first, first + _TREES_AT_ONCE)
            values, sums = self.values[trees].ravel(), np.eye(len(self.bias))[self.outputs[trees]]
            starts = np.arange(0, len(values), _LEAVES, dtype=np.int32)
            search = self._by_split if scores[..., 0].size <= _FEW_ROWS else self._by_column
            for rows, variant, reachable in search(trees, codes, scores.shape[1]):
                leaf = np.bitwise_count((reachable & -reachable) - np.uint16(1))  # lowest set bit
                scores[rows, variant] += values.take(starts + leaf) @ sums
        return scores

    def _by_split(self, trees: slice, codes: np.ndarray, variants: int) -> Iterator[Reached]:
        """Evaluate every split directly. For a few rows that is faster than building the masks."""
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
            reachable = np.full((len(codes[rows]), masks.shape[2]), _EVERY_LEAF, np.uint16)
            for column in used[used < codes.shape[1]]:
                reachable &= masks[column][codes[rows, column]]
            for variant in range(variants):
                yield rows, variant, reachable & masks[-1, variant]

    def _masks(self, trees: slice, width: int) -> np.ndarray:
        """[column, bin, tree]: the mask of leaves that a row with this bin can reach."""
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
    edges: np.ndarray  # [columns, edges]: bin boundaries
    classes: Forest
    groups: Forest

    @staticmethod
    def is_suitable(table: np.ndarray) -> bool:
        """Whether to use trees. They are slow and weak on very wide or embedding-like tables."""
        if not 0 < table.shape[1] <= _MAX_COLUMNS:
            return False
        sample = table[:: 1 + len(table) // 1000]
        return sum(len(np.unique(column)) > 32 for column in sample.T) <= _MAX_CONTINUOUS_COLUMNS

    @classmethod
    def fit(cls, features: Features, folds: Sequence[Fold], rng: np.random.Generator) -> list[Self]:
        edges = np.array(
            [_bin_edges(*pair) for pair in zip(features.table.T, features.levels, strict=True)]
        )
        codes, is_category = _bin_codes(features.table, edges), features.levels > 2
        labels, groups, shape = folds[0].train.labels, folds[0].train.groups, folds[0].train.shape
        with_class = np.column_stack([codes, np.minimum(labels, MAX_LEVELS - 1)])
        kinds, models = np.append(is_category, True), []
        for fold in folds:
            weights = np.stack([part.weights for part in fold])
            class_forest = _grow(codes, is_category, labels, shape[0], weights, rng)
            group_forest = _grow(with_class, kinds, groups, shape[1], weights * (groups >= 0), rng)
            models.append(cls(edges, class_forest, group_forest))
        return models

    def terms(self, features: Features, rows: RowIndex, shape: Shape) -> ClassGroupLogits:
        codes = _bin_codes(features.table[rows], self.edges)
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


def _bin_edges(column: np.ndarray, levels: int) -> np.ndarray:
    """A column's bin edges: half from its quantiles, and half from those of its distinct values.

    Edges lie between values, and a few rows apart, so a saved model holds no individual's value.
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


def _bin_codes(table: np.ndarray, edges: np.ndarray) -> np.ndarray:
    codes = np.empty(table.shape, np.uint8)
    for index, column in enumerate(table.T):
        codes[:, index] = np.searchsorted(edges[index], column, side="right")
    codes[np.isnan(table)] = _MISSING_BIN
    return codes


def _grow(
    codes: np.ndarray,
    is_category: np.ndarray,
    targets: np.ndarray,
    outputs: int,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> Forest:
    """Fit one boosted forest. `weights` [2, rows] weights the training and early-stopping rows."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    train = weights[0] > 0
    present = np.unique(targets[train])
    validation = (weights[1] > 0) & np.isin(targets, present)
    no_trees = Forest._blank(0, np.zeros(0), np.zeros(outputs, np.float32))
    if len(present) < 2 or train.sum() < _MIN_ROWS or not validation.any():
        return no_trees
    values = np.where(codes == _MISSING_BIN, np.nan, codes)
    values[:, np.isnan(values[train]).all(axis=0)] = 0  # scikit-learn cannot bin an empty column
    is_uniform = np.ptp(weights[0, train]) == 0  # weights make scikit-learn's binning much slower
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
        sample_weight=None if is_uniform else weights[0, train],
        X_val=values[validation],
        y_val=targets[validation],
        sample_weight_val=weights[1, validation],
    )
    # The conversion reads private attributes of the model, so check it against its scores.
    rows = np.flatnonzero(validation)[:_CHECKED_ROWS]
    expected = model.decision_function(values[rows]).reshape(len(rows), -1)
    with suppress(AttributeError, IndexError, KeyError, TypeError, ValueError):
        forest = Forest.of(model, codes[train], is_category, outputs)
        scores = forest.scores(codes[rows])[:, 0, present[-expected.shape[1] :]]
        if np.allclose(scores, expected, atol=1e-3):
            return forest
    say("fairpipe: note: this version of scikit-learn's trees cannot be read, so none are used")
    return no_trees
