"""Generated features in which the class is tied to the group."""

import numpy as np
import safetensors.numpy

from fairpipe.evaluation.metrics import Scores, count_table
from fairpipe.training.predictor import Predictor
from fairpipe.training.problem import Problem, Rows


def rows_with(counts, seed=0, width=12):
    """Each class and each group shifts its own coordinate; the group shifts it further."""
    counts = np.array(counts)
    random = np.random.default_rng(seed)
    cells = random.permutation(np.repeat(np.arange(counts.size), counts.ravel()))
    labels, groups = np.divmod(cells, counts.shape[1])
    features = random.normal(size=(len(cells), width))
    features[np.arange(len(cells)), labels] += 1.2
    features[np.arange(len(cells)), counts.shape[0] + groups] += 2.5
    return Rows(features.astype(np.float32), labels, groups)


def problem_with(counts, dev_cell=60, width=12):
    shape = np.shape(counts)
    dev = rows_with(np.full(shape, dev_cell), seed=1, width=width)
    return Problem(rows_with(counts, width=width), dev, shape)


def held_out_scores(network, shape, width=12):
    rows = rows_with(np.full(shape, 3000), seed=2, width=width)
    predictions = network.predict(rows.features)
    return Scores.from_counts(count_table(rows.labels, rows.groups, predictions, shape))


def saved_and_loaded(predictor):
    return Predictor.unpacked(safetensors.numpy.load(safetensors.numpy.save(predictor.packed())))
