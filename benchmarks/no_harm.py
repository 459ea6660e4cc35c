"""python -m benchmarks.no_harm [FIRST LAST]: is the default ever worse than the plain model?

It fits generated problems, and scores the chosen and the plain model on fresh rows. Every cell
counts in the gap there, even one that was too small to judge in training.
"""

import sys
import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fairpipe.evaluation.criteria import RECALL
from fairpipe.evaluation.metrics import count_table, dto, macro_f1

PROBLEMS, MOST_HARM = 200, 0.02
FRESH_ROWS = 3000  # a cell


@dataclass(frozen=True)
class Population:
    sizes: np.ndarray  # [class, group]: the rows to fit
    means: np.ndarray  # [class, group, feature]
    scales: np.ndarray  # [feature]
    is_skewed: np.ndarray  # [feature]

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        classes, groups = rng.integers(2, 5), rng.integers(2, 6)
        within = rng.dirichlet(np.full(classes, rng.choice([1.5, 5, 100])), groups).T
        shares = within * rng.dirichlet(np.full(groups, 4))
        sizes = np.maximum(rng.choice([800, 2500, 6000]) * shares, 3).astype(int)
        if rng.random() < 1 / 3:
            sizes[rng.integers(classes), rng.integers(groups)] = rng.integers(3, 20)
        difficulty = rng.uniform(1, 3) * np.exp(rng.choice([0, 0.3, 0.6]) * rng.normal(size=groups))
        means = np.zeros((classes, groups, classes + groups + 1))
        means[..., :classes] = np.eye(classes)[:, None] * difficulty[:, None]
        means[..., classes:-1] = np.eye(groups) * rng.choice([1, 2.5, 5])
        width = means.shape[-1]
        return cls(sizes, means, 10 ** rng.uniform(-6, 6, width), rng.random(width) < 0.25)

    def draw(self, sizes: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """Features, labels and groups."""
        cells = rng.permutation(np.repeat(np.arange(sizes.size), sizes.ravel()))
        labels, groups = np.divmod(cells, sizes.shape[1])
        features = rng.normal(self.means[labels, groups])
        return [np.where(self.is_skewed, np.exp(features), features) * self.scales, labels, groups]
