"""python -m benchmarks.no_harm [FIRST END]: is the default ever worse than the plain model?

It fits generated problems, and scores the chosen and the plain model on fresh rows. Every cell
counts in the gap there, even one that was too small to judge in training.
"""

import sys
from dataclasses import dataclass
from typing import Self

import numpy as np

from fairpipe.data.dataset import TRAIN, Dataset
from fairpipe.data.inputs import Inputs
from fairpipe.evaluation.criteria import RECALL
from fairpipe.evaluation.metrics import count_table, dto, macro_f1
from fairpipe.fitting.fit import FitOptions, fit

PROBLEMS, MAX_HARM = 200, 0.02
FRESH_ROWS = 2000  # a cell


@dataclass(frozen=True)
class Population:
    sizes: np.ndarray  # [class, group]: the rows to fit
    means: np.ndarray  # [class, group, feature]
    scales: np.ndarray  # [feature]
    is_skewed: np.ndarray  # [feature]

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        classes, groups = int(rng.integers(2, 5)), int(rng.integers(2, 6))
        within = rng.dirichlet(np.full(classes, rng.choice([1.5, 5, 100])), groups).T
        shares = within * rng.dirichlet(np.full(groups, 4))
        sizes = np.maximum(rng.choice([800, 2500, 6000]) * shares, 3).astype(int)
        if rng.random() < 1 / 3:
            sizes[rng.integers(classes), rng.integers(groups)] = rng.integers(3, 20)
        difficulty = rng.uniform(1, 3) * np.exp(rng.choice([0, 0.3, 0.6]) * rng.normal(size=groups))
        means = np.zeros((classes, groups, classes + groups + 1))
        means[..., :classes] = np.eye(classes)[:, None] * difficulty[:, None]
        means[..., classes:-1] = np.eye(groups) * rng.choice([1, 2.5, 5])
        width = classes + groups + 1
        return cls(sizes, means, 10 ** rng.uniform(-6, 6, width), rng.random(width) < 0.25)

    def draw(self, sizes: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """Features, labels and groups."""
        cells = rng.permutation(np.repeat(np.arange(sizes.size), sizes.ravel()))
        labels, groups = np.divmod(cells, sizes.shape[1])
        features = rng.normal(self.means[labels, groups])
        return [np.where(self.is_skewed, np.exp(features), features) * self.scales, labels, groups]


def harm(seed: int) -> tuple[float, float]:
    """The change in DTO from the plain model to the chosen one, and in the lowest recall."""
    rng = np.random.default_rng(seed)
    population = Population.random(rng)
    features, labels, groups = population.draw(population.sizes, rng)
    shape = population.sizes.shape
    dataset = Dataset(
        features=features,
        labels=labels,
        groups=groups,
        splits=np.full(len(labels), TRAIN),
        class_names=list(map(str, range(shape[0]))),
        group_names=list(map(str, range(shape[1]))),
        origin="generated",
        description="",
        dev_split_is_random=True,
    )
    chosen = fit(dataset, FitOptions(seed=seed)).model
    features, labels, groups = population.draw(np.full(shape, FRESH_ROWS), rng)
    scores = [
        model.decide(Inputs(table=features))[0] for model in (chosen.with_rule(0, ""), chosen)
    ]
    weights = population.sizes[labels, groups]
    counts = np.stack(
        [count_table(labels, groups, own.argmax(1), shape, weights) for own in scores]
    )
    distances, lowest = dto(macro_f1(counts), RECALL.gap(counts)), RECALL.worst_rate(counts)
    return distances[1] - distances[0], lowest[1] - lowest[0]


def main() -> None:
    changes = []
    first, end = map(int, sys.argv[1:]) if sys.argv[1:] else (0, PROBLEMS)
    for seed in range(first, end):
        changes.append(harm(seed))
        print(
            "problem {}: DTO {:+.3f}, lowest recall {:+.3f}".format(seed, *changes[-1]), flush=True
        )
    distances, lowest = np.array(changes).T
    harmed = int((distances > MAX_HARM).sum())
    print(
        f"{len(changes)} generated problems; {(distances == 0).sum()} kept the plain model.\n"
        f"Change in DTO: mean {distances.mean():+.3f}, worst {distances.max():+.3f}; "
        f"{harmed} over {MAX_HARM}.\n"
        f"Change in the lowest recall: mean {lowest.mean():+.3f}, worst {lowest.min():+.3f}."
    )
    sys.exit(bool(harmed))


if __name__ == "__main__":
    main()
