"""Two models with known recalls, scored in each of the ways that the reports use."""

from dataclasses import dataclass

import numpy as np

from fairpipe.evaluation import metrics
from fairpipe.evaluation.sample import Sample
from fairpipe.evaluation.scores import Scored, hypervolume
from fairpipe.records import BLOCKS

Frontier = list[np.ndarray]  # a method's predictions [repeat, row] at each point
_PRICE = 0.05  # the recall that a frontier gives up to close its whole gap


@dataclass(frozen=True)
class Scenario:
    """Two models on the same rows. Recalls run evenly over the groups, centred on `recall`."""

    cells: str
    gaps: tuple[float, float]  # of each model
    recall: float = 0.7
    one_class: bool = False  # only the first class has the gap
    overlap: float = 0.7  # the share of rows on which a model's luck is the row's own
    drawn: str = ""  # the cells whose shares weight these
    repeats: int = 1
    folds: int = 1
    spread: float = 0.0  # the standard deviation of a trained model's recall in each cell
    choice: float = 0.0  # dev picks, at even odds, one of two gaps that lie this far apart
    settings: int = 1  # of each corpus, on the same rows and with the same luck in training
    corpora: int = 1
    points: int = 1
    unit_rows: int = 1  # on average; a unit's rows share a group, and half of them their luck

    @property
    def name(self) -> str:
        where = " in one class" if self.one_class else ""
        parts = [f"{self.cells}; gaps {self.gaps[0]} and {self.gaps[1]}{where}"]
        parts.append(f"recall {self.recall}")
        if self.drawn:
            parts.append("weighted")
        for noun in ("repeats", "folds", "settings", "corpora", "points", "unit_rows"):
            if getattr(self, noun) > 1:
                parts.append(f"{getattr(self, noun)} {noun.replace('_', ' ')}")
        if self.spread:
            parts.append(f"±{self.spread}")
        if self.choice:
            parts.append("two choices")
        return ", ".join(parts)

    @property
    def kind(self) -> str:
        kinds = {
            "units": self.unit_rows > 1,
            "areas": self.points > 1,
            "means over settings": self.settings * self.corpora > 1,
            "folds": self.folds > 1,
            "repeats": self.repeats > 1,
            "weighted cells": bool(self.drawn),
        }
        return next((kind for kind, applies in kinds.items() if applies), "one run")

    @property
    def sizes(self) -> np.ndarray:
        return CELLS[self.cells]

    @property
    def regular(self) -> bool:
        """Two classes and real gaps: with large cells, a normal interval is right."""
        return len(self.sizes) == 2 and min(self.gaps) > 0

    def recalls(self, gap: float, runs: int, rng: np.random.Generator) -> np.ndarray:
        """[point, run, class, group]"""
        classes, groups = self.sizes.shape
        favour = np.outer((-1) ** np.arange(classes), np.linspace(-0.5, 0.5, groups))
        if self.one_class:
            favour[1:] = 0
        closed = np.arange(self.points).reshape(-1, 1, 1, 1) / self.points
        gaps = gap * (1 - closed) + self.choice * rng.choice([-0.5, 0.5], (runs, 1, 1))
        luck = rng.normal(0, self.spread, (self.points, runs, classes, groups))
        return np.clip(self.recall - _PRICE * closed + gaps * favour + luck, 0, 1)


def long_tail(classes: int, shares: list[float]) -> np.ndarray:
    return np.maximum(np.outer(np.geomspace(2000, 6, classes), shares), 3).astype(int)


CELLS = {
    "2x2 of 3": np.full((2, 2), 3),
    "2x2 of 20": np.full((2, 2), 20),
    "2x2 of 200": np.full((2, 2), 200),
    "2x2 of 1000": np.full((2, 2), 1000),
    "2x2 of 250-3000": np.array([[2200, 400], [250, 3000]]),
    "2x2 of 2000": np.full((2, 2), 2000),
    "2x2 of 6-1900": np.array([[101, 6], [100, 1900]]),
    "2x5 of 500": np.full((2, 5), 500),
    "2x5 of 2000": np.full((2, 5), 2000),
    "2x5 of 3-2000": np.array([[2000, 400, 60, 15, 3], [3, 15, 60, 400, 2000]]),
    "28x2 of 3": np.full((28, 2), 3),
    "28x2 of 100": np.full((28, 2), 100),
    "28x2 of 3-2000": long_tail(28, [1, 0.2]),
    "28x5 of 3-2000": long_tail(28, [1, 0.3, 0.1, 0.05, 0.02]),
}

SCENARIOS = [
    Scenario("2x2 of 3", (0, 0), recall=0.5),
    Scenario("2x2 of 3", (0.3, 0), recall=0.85),
    Scenario("2x2 of 20", (0, 0), overlap=0.95),
    Scenario("2x2 of 20", (0.15, 0.05), recall=0.9),
    Scenario("2x2 of 2000", (0, 0)),
    Scenario("2x2 of 2000", (0.03, 0)),
    Scenario("2x2 of 2000", (0.4, 0.1)),
    Scenario("2x2 of 2000", (0.2, 0.18), overlap=0.95),
    Scenario("2x2 of 2000", (0.2, 0.1), repeats=3, spread=0.03),
    Scenario("2x2 of 6-1900", (0, 0)),
    Scenario("2x2 of 6-1900", (0.4, 0.1)),
    Scenario("2x2 of 6-1900", (0.3, 0), repeats=3, spread=0.01),
    Scenario("2x5 of 500", (0.4, 0.2)),
    Scenario("2x5 of 2000", (0.4, 0.2)),
    Scenario("2x5 of 3-2000", (0, 0)),
    Scenario("2x5 of 3-2000", (0.4, 0)),
    Scenario("28x2 of 3", (0, 0.4), recall=0.5),
    Scenario("28x2 of 100", (0.6, 0.3), one_class=True),
    Scenario("28x2 of 3-2000", (0, 0.2)),
    Scenario("28x5 of 3-2000", (0, 0.4)),
    # Weighted cells
    Scenario("2x2 of 1000", (0.5, 0.1), drawn="2x2 of 6-1900"),
    Scenario("2x2 of 200", (0.01, 0), recall=0.99, drawn="2x2 of 6-1900"),
    # Repeats: from none of their spread due to training, to nearly all of it
    Scenario("2x2 of 1000", (0.2, 0.1), overlap=0.2, repeats=5),
    Scenario("2x2 of 1000", (0, 0), repeats=5, spread=0.01),
    Scenario("2x2 of 1000", (0.2, 0.1), repeats=3, spread=0.012),
    Scenario("2x2 of 1000", (0.2, 0.1), repeats=5, spread=0.01, choice=0.06),
    Scenario("2x2 of 1000", (0.4, 0.05), drawn="2x2 of 6-1900", repeats=5, spread=0.04),
    Scenario("2x2 of 2000", (0.2, 0.1), repeats=12, spread=0.01),
    Scenario("2x2 of 2000", (0.02, 0), repeats=12, spread=0.03),
    Scenario("2x2 of 1000", (0.4, 0.05), drawn="2x2 of 6-1900", repeats=12, spread=0.02),
    # Units
    Scenario("2x2 of 1000", (0.3, 0.1), unit_rows=5),
    Scenario("2x2 of 1000", (0.3, 0), unit_rows=40),
    Scenario("2x2 of 250-3000", (0.1, 0), recall=0.9, unit_rows=20),
    Scenario("2x2 of 1000", (0.2, 0.1), repeats=12, spread=0.02, unit_rows=20),
    # Folds
    Scenario("2x2 of 250-3000", (0.3, 0.1), repeats=12, folds=5, spread=0.04),
    Scenario("2x2 of 250-3000", (0.15, 0), recall=0.9, folds=5, spread=0.005),
    Scenario("2x2 of 250-3000", (0.3, 0.1), folds=5, spread=0.04),
    Scenario("28x2 of 100", (0.2, 0), folds=3, spread=0.03),
    # Means over settings
    Scenario("2x2 of 200", (0.3, 0.1), repeats=5, spread=0.03, settings=3),
    Scenario("2x2 of 200", (0.2, 0), drawn="2x2 of 6-1900", repeats=3, spread=0.01, settings=3),
    Scenario("2x2 of 200", (0.3, 0.1), corpora=4),
    Scenario("2x2 of 200", (0.2, 0), repeats=3, spread=0.02, settings=2, corpora=2),
    # Areas under frontiers
    Scenario("2x2 of 1000", (0.3, 0.2), repeats=5, spread=0.02, points=3),
    Scenario("2x2 of 250-3000", (0.3, 0.3), folds=5, spread=0.02, points=4),
]


def true_scores(scenario: Scenario, gap: float, rng: np.random.Generator) -> dict[str, float]:
    points = [_expected(scenario, gap, point, rng) for point in range(scenario.points)]
    f1, gaps = np.transpose([(point["macro_f1"], point["gap_rms"]) for point in points])
    return points[0] | {"area": float(hypervolume(f1, 1 - gaps))}


class Corpus:
    """Test rows in blocks, and the two models of each setting."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self.scenario, self.key = scenario, str(rng.integers(2**62))
        classes, groups = scenario.sizes.shape
        cells = np.repeat(np.arange(classes * groups), scenario.sizes.ravel())
        self.rows = rows = Sample(cells // groups, cells % groups, (classes, groups))
        units, difficulty = np.arange(len(cells)), rng.random(len(cells))
        if scenario.unit_rows > 1:
            sizes = rng.lognormal(0, 0.7, len(cells) // groups // scenario.unit_rows)
            units = rng.choice(len(sizes), len(cells), p=sizes / sizes.sum()) * groups + rows.groups
            alike = rng.random(len(cells)) < 0.5
            difficulty = np.where(alike, rng.random(units.max() + 1)[units], difficulty)
        # A single cross-validation has its folds as blocks.
        blocks = scenario.folds if scenario.repeats == 1 < scenario.folds else BLOCKS
        # As in the pipeline, single rows are dealt by cell, and larger units at random.
        self.blocks = (
            units % blocks
            if scenario.unit_rows == 1
            else rng.permutation(units.max() + 1)[units] % blocks
        )
        shape = scenario.repeats, len(cells)
        first_runs = scenario.folds * np.arange(scenario.repeats)[:, None]
        run = first_runs + self.blocks % scenario.folds  # that predicts each row
        trained = [scenario.recalls(gap, run.max() + 1, rng) for gap in scenario.gaps]

        def predicted(recalls: np.ndarray) -> np.ndarray:
            luck = np.where(rng.random(shape) < scenario.overlap, difficulty, rng.random(shape))
            wrong = (rows.labels + rng.integers(1, classes, shape)) % classes
            return np.where(luck < recalls[run, rows.labels, rows.groups], rows.labels, wrong)

        self.settings: list[list[Frontier]] = [
            [[*map(predicted, points)] for points in trained] for _ in range(scenario.settings)
        ]

    def tables(self, predictions: np.ndarray) -> np.ndarray:
        """[repeat, block, class, group, predicted]"""
        scenario, (classes, groups) = self.scenario, self.rows.shape
        shape = scenario.repeats, BLOCKS, classes, groups, classes
        repeats = np.arange(scenario.repeats)[:, None]
        places = repeats, self.blocks, self.rows.labels, self.rows.groups, predictions
        counts = np.bincount(np.ravel_multi_index(places, shape).ravel(), minlength=np.prod(shape))
        return counts.reshape(shape)

    def scored(self, predictions: np.ndarray) -> Scored:
        shares = CELLS.get(self.scenario.drawn)
        return Scored.from_blocks(self.tables(predictions), self.key, shares)


def _expected(
    scenario: Scenario, gap: float, point: int, rng: np.random.Generator
) -> dict[str, float]:
    """The mean over very many repeats, if errors fall evenly on the other classes."""
    repeats = 400_000 // scenario.sizes.size if scenario.spread else 1
    recalls = scenario.recalls(gap, repeats * scenario.folds, rng)[point]
    recalls = recalls.reshape(repeats, scenario.folds, *scenario.sizes.shape).mean(axis=1)
    sizes, classes = CELLS[scenario.drawn or scenario.cells], len(scenario.sizes)
    correct = np.eye(classes, dtype=bool)[:, None, :]
    shares = np.where(correct, recalls[..., None], (1 - recalls[..., None]) / (classes - 1))
    counts = shares * sizes[..., None]
    predicted = counts.sum(axis=1).swapaxes(1, 2)  # [repeats, class, group]
    false_positives = (predicted - recalls * sizes) / (sizes.sum(axis=0) - sizes)
    scores = {
        "gap_rms": metrics.gap_rms(recalls),
        "gap_mean": metrics.gap_mean(recalls),
        "accuracy": metrics.accuracy(counts),
        "macro_f1": metrics.macro_f1(counts),
        "dto": metrics.dto(metrics.macro_f1(counts), metrics.gap_rms(recalls)),
        "worst_recall": recalls.min(axis=(1, 2)),
        "demographic_parity": np.ptp(predicted / sizes.sum(axis=0), axis=2).max(axis=1),
        "equalised_odds": np.ptp([recalls, false_positives], axis=3).max(axis=(0, 2)),
    }
    return {metric: float(each.mean()) for metric, each in scores.items()}
