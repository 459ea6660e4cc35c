"""`auto`: fairpipe's own method, and the default of `fairpipe fit`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import Field
from scipy import sparse

from fairpipe.data.duplicates import distinct_rows
from fairpipe.data.inputs import Inputs
from fairpipe.data.splitting import cells_of
from fairpipe.methods.colours import VERMILION
from fairpipe.methods.interface import Method
from fairpipe.training.predictor import Trained, status_of
from fairpipe.training.problem import Problem, Rows
from fairpipe.training.workers import ComputeParams

POINTS = 49  # the number of decision rules that `rule_search.frontier` returns
_DISPLAY_NAMES = {"sparse": "n-grams"}


class Auto(Method):
    """One training gives a frontier of decision rules. A configuration is one point of it."""

    name = "auto"
    label, family, colour = "auto", "ours", VERMILION
    default_grid = {"point": list(range(POINTS))}
    stackable_fields = ("point",)
    infers_group = cpu_only = True
    reads = "inputs"
    handles_weights_and_missing_groups = True

    point: int = Field(0, ge=0, lt=POINTS)  # 0 is the plain model, or the one under repair
    train_on_dev: bool = True  # if false, base models skip dev, and its cell shares are the target
    ngrams: bool = True  # use n-grams even where there are embeddings

    def inputs(self, rows: Rows) -> Inputs:
        inputs = rows.inputs
        if inputs is None and rows.texts is None:
            return Inputs(table=rows.features)
        if inputs is None:
            inputs = Inputs(vectors=rows.features, texts=np.asarray(rows.texts)[:, None])
        return inputs if self.ngrams or inputs.vectors is None else replace(inputs, texts=None)

    @classmethod
    def train(
        cls,
        configs: Sequence[Self],
        problem: Problem,
        training: Any,
        seed: int,
        compute: ComputeParams,
    ) -> list[Trained]:
        from fairpipe.methods.auto.cross_fit import cross_fit

        first, train, dev = configs[0], problem.train, problem.dev
        inputs = first.inputs(train)
        for name, part in first.inputs(dev).parts.items():
            inputs = replace(inputs, **{name: _concatenate_rows(inputs.parts[name], part)})
        positions = np.arange(len(inputs))
        rows = Rows(
            features=np.empty((len(inputs), 0)),
            labels=_concatenate_rows(train.labels, dev.labels),
            groups=_concatenate_rows(train.groups, dev.groups),
            units=positions if train.units is None else _concatenate_rows(train.units, dev.units),
            weights=_concatenate_rows(train.weights, dev.weights),
        )
        if first.train_on_dev and problem.estimator is None:
            inputs, rows, positions = _merge_duplicates(inputs, rows)
        is_dev = (np.arange(len(rows)) >= len(train)) & (not first.train_on_dev)
        model, joint = cross_fit(inputs, rows, is_dev, problem, seed)
        details = {"base_models": [_DISPLAY_NAMES.get(name, name) for name in model.members]}
        results = []
        for config in configs:
            point = replace(model, point=config.point)
            held_out = point.scores(inputs, joint).argmax(axis=1)[positions]
            results.append(Trained(point, status_of(held_out), details=details, held_out=held_out))
        return results


class AutoNgrams(Auto):
    """The same as `auto`. The pipeline turns off `auto`'s n-grams, and keeps them in this one."""

    name = "auto_ngrams"


def _merge_duplicates(inputs: Inputs, rows: Rows) -> tuple[Inputs, Rows, np.ndarray]:
    """Merge duplicate rows, summing their weights. Also return each row's new position."""
    assert rows.units is not None
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    cells = cells_of(rows.labels, rows.groups)
    ids, weights, units, positions = distinct_rows(inputs, cells, rows.units, weights)
    return inputs[ids], replace(rows.take(ids), units=units, weights=weights), positions


def _concatenate_rows(first: Any, second: Any) -> Any:
    """Concatenate two arrays, sparse matrices or data frames. None stays None."""
    if first is None:
        return None
    if hasattr(first, "iloc"):
        import pandas as pd

        return pd.concat([first, second])
    if sparse.issparse(first):
        return sparse.vstack([first, second], format="csr")
    return np.concatenate([first, second])
