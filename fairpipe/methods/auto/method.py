"""`auto`: fairpipe's own method, and the default of `fairpipe fit`."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from fairpipe.data.inputs import Inputs
from fairpipe.methods.auto.training import cross_fit
from fairpipe.methods.base import Method
from fairpipe.training.predictor import Trained, status_of
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.workers import ComputeParams


class Auto(Method):
    """On the same frozen features as its rivals. Texts only tell it that these are an encoder's."""

    name = "auto"
    infers_group = reads_texts = True
    needs_every_group = False

    def inputs(self, rows: Rows) -> Inputs:
        return Inputs(table=rows.features) if rows.texts is None else Inputs(vectors=rows.features)

    @classmethod
    def train(
        cls,
        configs: Sequence[Self],
        problem: Problem,
        training: TrainingParams,
        seed: int,
        compute: ComputeParams,
    ) -> list[Trained]:
        pairs = zip(vars(problem.train).values(), vars(problem.dev).values(), strict=True)
        rows = Rows(*(None if pair[0] is None else np.concatenate(pair) for pair in pairs))  # type: ignore[arg-type]
        is_dev = np.arange(len(rows)) >= len(problem.train)
        inputs = configs[0].inputs(rows)
        fitted = cross_fit(inputs, rows, problem.shape, seed, is_dev=is_dev)
        status = status_of(fitted.predictions(fitted.model.point)[is_dev])
        return [Trained(fitted.model, status)] * len(configs)


class AutoNgrams(Auto):
    """With the n-grams that `fairpipe fit` adds for text."""

    name = "auto_ngrams"

    def inputs(self, rows: Rows) -> Inputs:
        if rows.texts is None:
            return super().inputs(rows)
        return Inputs(vectors=rows.features, texts=rows.texts[:, None])
