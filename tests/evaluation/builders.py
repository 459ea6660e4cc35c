"""Small tables of counts and predictions with known recalls."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fairpipe.evaluation.scores import Scored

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


def block_tables(*recalls, rows=500, seed=0):
    """[repeat, 20 blocks, 2, 2, 2], a repeat for each table of recalls, which are met exactly.

    A row is equally hard for every model.
    """
    rng = np.random.default_rng(seed)
    difficulty = rng.permuted(np.tile((np.arange(rows) + 0.5) / rows, (2, 2, 1)), axis=-1)
    difficulty = difficulty.reshape(2, 2, 20, -1).transpose(2, 0, 1, 3)
    hits = [(difficulty < np.broadcast_to(r, (2, 2))[..., None]).sum(axis=-1) for r in recalls]
    return np.array([[counts_of(block, rows // 20) for block in repeat] for repeat in hits])


def scored(*recalls, key="rows", **options):
    return Scored.from_blocks(block_tables(*recalls, **options), key)


def width(interval):
    return interval.high - interval.low


def stereotyped(gap, recall=0.7):
    return recall + gap / 2 * np.array([[1, -1], [-1, 1]])


def random_rows(classes, groups, rows=3000, seed=0):
    """Labels, groups and predictions whose errors depend on the group."""
    rng = np.random.default_rng(seed)
    labels, group = rng.integers(classes, size=rows), rng.integers(groups, size=rows)
    right = rng.random(rows) < rng.uniform(0.3, 0.9, (classes, groups))[labels, group]
    return labels, group, np.where(right, labels, rng.integers(classes, size=rows))
