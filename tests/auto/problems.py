"""Generated rows whose truth is known, and `auto` trained on them."""

from dataclasses import replace

import numpy as np

from fairpipe.data.inputs import Inputs
from fairpipe.evaluation.metrics import count_table
from fairpipe.methods import expand
from fairpipe.methods.auto.method import Auto
from fairpipe.methods.auto.model import AutoModel
from fairpipe.training.problem import Problem, Rows
from fairpipe.training.workers import ComputeParams, one_thread

SKEWED = np.array([[800, 200], [200, 800]])
BALANCED = 16  # the point at which the gap weighs as much as macro-F1


def rows_with(sizes, seed=0, signal=1.2):
    """One feature for each class and one for each group, under noise. `signal` may be by group."""
    rng, (classes, groups) = np.random.default_rng(seed), np.shape(sizes)
    cells = rng.permutation(np.repeat(np.arange(classes * groups), np.ravel(sizes)))
    labels, members = np.divmod(cells, groups)
    strength = np.broadcast_to(signal, groups)[members, None]
    means = np.hstack([np.eye(classes)[labels] * strength, np.eye(groups)[members] * 2.5])
    return Rows((means + rng.normal(size=means.shape)).astype(np.float32), labels, members)


def vectors(rows):
    return Inputs(vectors=rows.features)


def trained(rows, inputs=vectors, *, shape=None, dev=None, **fields):
    """A result for each point. Only a given `dev` is kept out of training."""
    shape = shape or (rows.labels.max() + 1, rows.groups.max() + 1)
    configs = expand(Auto, Auto.default_grid | {"train_on_dev": dev is None})
    parts = rows, rows.take(np.arange(0)) if dev is None else dev
    problem = Problem(*(replace(part, inputs=inputs(part)) for part in parts), shape, **fields)
    with one_thread():
        return Auto.train(configs, problem, None, 0, ComputeParams())


def counts_on(rows, results, inputs=vectors):
    """[point, class, group, predicted class]"""
    models = [result.predictor for result in results]
    scores, shape = AutoModel.block_logits(models, inputs(rows)), models[0].blend.bias.shape
    return np.array([count_table(rows.labels, rows.groups, own.argmax(1), shape) for own in scores])
