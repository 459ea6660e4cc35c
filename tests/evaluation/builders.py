"""Small tables of counts and predictions with known recalls."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fairpipe.evaluation.comparisons import Scored
from fairpipe.evaluation.records import Truth

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)

count_tables = st.tuples(st.integers(1, 4), st.integers(1, 4)).flatmap(
    lambda shape: arrays(
        np.int64, (*shape, shape[0]), elements=st.sampled_from([0, 0, 1, 2, 7, 40, 900])
    )
)


def counts_of(hits, sizes):
    """Every miss goes to the next class."""
    hits, sizes = np.broadcast_arrays(hits, sizes)
    counts = np.zeros((*hits.shape, len(hits)), np.int64)
    for label in range(len(hits)):
        counts[label, :, label] = hits[label]
        counts[label, :, (label + 1) % len(hits)] = sizes[label] - hits[label]
    return counts


def truth_of(sizes, fingerprint="rows"):
    sizes = np.asarray(sizes)
    labels, groups = np.divmod(np.repeat(np.arange(sizes.size), sizes.ravel()), sizes.shape[1])
    return Truth(labels, groups, sizes.shape, fingerprint)


def scored(truth, *recalls):
    """One seed for each table of recalls. A row is equally hard for every model."""
    cells = truth.labels * truth.shape[1] + truth.groups
    difficulty = (np.arange(len(cells)) - np.searchsorted(cells, cells) + 0.5) / np.bincount(cells)[
        cells
    ]
    wrong = (truth.labels + 1) % truth.shape[0]
    rates = [np.broadcast_to(seed, truth.shape)[truth.labels, truth.groups] for seed in recalls]
    return Scored(truth, np.where(difficulty < np.array(rates), truth.labels, wrong))


def stereotyped(gap, recall=0.7):
    return recall + gap / 2 * np.array([[1, -1], [-1, 1]])


def random_rows(classes, groups, rows=3000, seed=0):
    """Labels, groups and predictions whose errors depend on the group."""
    rng = np.random.default_rng(seed)
    labels, group = rng.integers(classes, size=rows), rng.integers(groups, size=rows)
    right = rng.random(rows) < rng.uniform(0.3, 0.9, (classes, groups))[labels, group]
    return labels, group, np.where(right, labels, rng.integers(classes, size=rows))
