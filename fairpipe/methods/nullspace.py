"""Iterative null-space projection (Ravfogel et al. 2020) on any features."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from fairpipe.methods.logistic import ABSENT_CLASS_BIAS, fit_logistic
from fairpipe.methods.svm import OneVsRest
from fairpipe.schema import Params
from fairpipe.training.network import Layer
from fairpipe.training.problem import Problem, Rows


class NullspaceParams(Params):
    rounds: PositiveInt = 300
    svm_c: PositiveFloat = 0.1
    svm_balanced: bool = True
    threshold: float = Field(0.51, ge=0, le=1)  # a direction with a lower dev accuracy is dropped
    refit: Literal["logistic", "svm"] = "logistic"


def nullspace_heads(
    problem: Problem, directions: Sequence[int], params: NullspaceParams, seed: int
) -> list[Layer]:
    """For each k in `directions`, fit an output layer with the first k group directions removed.

    The layers read unprojected features. Directions are learned on `problem.pool` if there is one.
    """
    train, classes = problem.train, problem.shape[0]
    found = group_directions(problem.pool or train, problem.dev, max(directions), params, seed)
    layers = {
        count: _refit(train, classes, found[:count], params)
        for count in {min(count, len(found)) for count in directions}
    }
    return [layers[min(count, len(found))] for count in directions]


def group_directions(
    train: Rows, dev: Rows, wanted: int, params: NullspaceParams, seed: int
) -> np.ndarray:
    """Find up to `wanted` orthonormal directions that predict the group, one class per round."""
    width = train.features.shape[1]
    wanted = min(wanted, width - 1)
    found = np.empty((0, width))
    mixed_classes = [
        label
        for label in np.unique(train.labels)
        if len(np.unique(train.groups[train.labels == label])) > 1
    ]
    probes: dict[int, tuple[OneVsRest, Rows]] = {}
    exhausted: set[int] = set()  # classes whose SVM would repeat a rejected direction
    if not mixed_classes:
        return found
    for label in np.random.default_rng(seed).choice(mixed_classes, params.rounds):
        if len(found) >= wanted:
            break
        if label in exhausted:
            continue
        if label not in probes:
            rows = train.take(train.labels == label)
            probe = OneVsRest(rows.features, rows.groups, params.svm_c, params.svm_balanced)
            probes[label] = probe, dev.take((dev.labels == label) & (dev.groups >= 0))
        probe, dev_rows = probes[label]
        solution = probe.solve(found)
        scores = dev_rows.features @ solution[:, :-1].T + solution[:, -1]
        hits = probe.values[scores.argmax(axis=1)] == dev_rows.groups
        if len(hits) and hits.mean() < params.threshold:
            exhausted.add(label)
        else:
            found = _extend_basis(found, solution[:, :-1])
            exhausted.clear()
    return found[:wanted]


def _extend_basis(basis: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Add `vectors` to an orthonormal basis by Gram-Schmidt, skipping any already in its span."""
    for vector in vectors:
        new = vector - (basis @ vector) @ basis
        length = np.linalg.norm(new)
        if length > max(1e-6 * np.linalg.norm(vector), 1e-10):
            basis = np.vstack([basis, new / length])
    return basis


def _refit(train: Rows, classes: int, removed: np.ndarray, params: NullspaceParams) -> Layer:
    if params.refit == "svm":
        svm = OneVsRest(train.features, train.labels, params.svm_c, params.svm_balanced)
        solution = np.zeros((classes, train.features.shape[1] + 1), dtype=np.float32)
        solution[:, -1] = ABSENT_CLASS_BIAS
        solution[svm.values] = svm.solve(removed)
        return Layer(solution[:, :-1], solution[:, -1])
    basis = removed.astype(np.float32)
    projected = train.features - (train.features @ basis.T) @ basis
    weight, bias = fit_logistic(projected, train.labels, classes)
    return Layer(weight - (weight @ basis.T) @ basis, bias)
