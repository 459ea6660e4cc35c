"""How often the 95% intervals hold the truth, in a seeded simulation with known recalls.

Run `python -m benchmarks.coverage`. It exits 1 if a scenario misses a target.
"""

import argparse
import zlib
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np
from tabulate import tabulate

from fairpipe.evaluation import metrics
from fairpipe.evaluation.comparisons import Scored, paired_difference
from fairpipe.evaluation.estimates import Interval, normal_quantile
from fairpipe.evaluation.intervals import score_intervals
from fairpipe.evaluation.records import Truth

LEAST_COVERAGE = 0.93
MOST_WIDTH = 1.3  # times a normal interval's
LARGE_CELL = 2000
PAIRED = ("gap_rms", "gap_mean", "accuracy", "macro_f1", "dto")
EXTREMES = ("worst_recall", "demographic_parity", "equalised_odds")


@dataclass(frozen=True)
class Scenario:
    """Two models on the same rows. Recalls run evenly over the groups, centred on `recall`."""

    cells: str
    gaps: tuple[float, float]  # of each model
    recall: float = 0.7
    one_class: bool = False  # only the first class has the gap
    overlap: float = 0.7  # the share of rows on which a model's luck is the row's own
    seeds: int = 1
    seed_spread: float = 0.0  # the standard deviation of a seed's recall in each cell

    @property
    def name(self) -> str:
        seeds = f", {self.seeds} seeds ±{self.seed_spread}" if self.seeds > 1 else ""
        gaps = "gaps {} and {}".format(*self.gaps) + " in one class" * self.one_class
        return f"{self.cells}; {gaps}, recall {self.recall}{seeds}"

    @property
    def sizes(self) -> np.ndarray:
        return CELLS[self.cells]

    @property
    def regular(self) -> bool:
        """Two classes, real gaps and one seed: with large cells, a normal interval is right."""
        return len(self.sizes) == 2 and min(self.gaps) > 0 and self.seeds == 1

    def recalls(self, gap: float, seeds: int, rng: np.random.Generator) -> np.ndarray:
        """[seeds, class, group]"""
        classes, groups = self.sizes.shape
        favour = np.outer((-1) ** np.arange(classes), np.linspace(-0.5, 0.5, groups))
        if self.one_class:
            favour[1:] = 0
        luck = rng.normal(0, self.seed_spread, (seeds, classes, groups))
        return np.clip(self.recall + gap * favour + luck, 0, 1)


def long_tail(classes: int, shares: list[float]) -> np.ndarray:
    return np.maximum(np.outer(np.geomspace(2000, 6, classes), shares), 3).astype(int)


CELLS = {
    "2x2 of 3": np.full((2, 2), 3),
    "2x2 of 20": np.full((2, 2), 20),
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
    Scenario("2x2 of 2000", (0.2, 0.1), seeds=3, seed_spread=0.03),
    Scenario("2x2 of 6-1900", (0, 0)),
    Scenario("2x2 of 6-1900", (0.4, 0.1)),
    Scenario("2x2 of 6-1900", (0.3, 0), seeds=3, seed_spread=0.01),
    Scenario("2x5 of 500", (0.4, 0.2)),
    Scenario("2x5 of 2000", (0.4, 0.2)),
    Scenario("2x5 of 3-2000", (0, 0)),
    Scenario("2x5 of 3-2000", (0.4, 0)),
    Scenario("28x2 of 3", (0, 0.4), recall=0.5),
    Scenario("28x2 of 100", (0.6, 0.3), one_class=True),
    Scenario("28x2 of 3-2000", (0, 0.2)),
    Scenario("28x5 of 3-2000", (0, 0.4)),
]


@dataclass(frozen=True)
class Outcome:
    coverage: dict[str, float]  # of one model's score, the lowest of those that were tried
    paired_coverage: dict[str, float]
    widths: tuple[float, float]  # of gap_rms and of its difference, against a normal interval


def true_scores(scenario: Scenario, gap: float, rng: np.random.Generator) -> dict[str, float]:
    """The mean over very many seeds, if errors fall evenly on the other classes."""
    recalls = scenario.recalls(gap, 100_000 if scenario.seed_spread else 1, rng)
    sizes, classes = scenario.sizes, len(scenario.sizes)
    correct = np.eye(classes, dtype=bool)[:, None, :]
    shares = np.where(correct, recalls[..., None], (1 - recalls[..., None]) / (classes - 1))
    counts = shares * sizes[..., None]
    predicted = counts.sum(axis=1).swapaxes(1, 2)  # [seeds, class, group]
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
    return {metric: float(by_seed.mean()) for metric, by_seed in scores.items()}


def simulated_models(scenario: Scenario, rng: np.random.Generator) -> list[Scored]:
    classes, groups = scenario.sizes.shape
    cells = np.repeat(np.arange(classes * groups), scenario.sizes.ravel())
    truth = Truth(cells // groups, cells % groups, (classes, groups), scenario.cells)
    difficulty, shape = rng.random(len(cells)), (scenario.seeds, len(cells))
    models = []
    for gap in scenario.gaps:
        recalls = scenario.recalls(gap, scenario.seeds, rng)[:, truth.labels, truth.groups]
        luck = np.where(rng.random(shape) < scenario.overlap, difficulty, rng.random(shape))
        wrong = (truth.labels + rng.integers(1, classes, shape)) % classes
        models.append(Scored(truth, np.where(luck < recalls, truth.labels, wrong)))
    return models


def simulate(scenario: Scenario, trials: int) -> Outcome:
    """The first model's intervals come from its counts, as an audit's do; the rest from rows."""
    rng = np.random.default_rng(zlib.crc32(scenario.name.encode()))
    first, second = (true_scores(scenario, gap, rng) for gap in scenario.gaps)
    from_counts, from_rows, paired = [], [], []
    for _ in range(trials):
        a, b = simulated_models(scenario, rng)
        from_counts.append(score_intervals(a.counts))
        from_rows.append({metric: b.estimates[metric].interval() for metric in PAIRED})
        paired.append({metric: paired_difference(a, b, metric) for metric in PAIRED})

    coverage = _covered(from_counts, first)
    for metric, share in _covered(from_rows, second).items():
        coverage[metric] = min(coverage[metric], share)
    differences = {metric: first[metric] - second[metric] for metric in PAIRED}
    widths = max(_gap_width(from_counts), _gap_width(from_rows)), _gap_width(paired)
    return Outcome(coverage, _covered(paired, differences), widths)


def _covered(trials: list[dict[str, Interval]], truth: dict[str, float]) -> dict[str, float]:
    return {
        name: fmean(
            trial[name].low <= round(truth[name], 12) <= trial[name].high for trial in trials
        )
        for name in trials[0]
    }


def _gap_width(trials: list[dict[str, Interval]]) -> float:
    """Against a normal interval that knows the estimate's true standard deviation."""
    gaps = [trial["gap_rms"] for trial in trials]
    normal = 2 * normal_quantile() * stdev(gap.value for gap in gaps)
    return fmean(gap.high - gap.low for gap in gaps) / normal


def misses(scenario: Scenario, outcome: Outcome, trials: int) -> list[str]:
    """Coverage may fall short by two standard errors of the simulation."""
    least = LEAST_COVERAGE - 2 * np.sqrt(LEAST_COVERAGE * (1 - LEAST_COVERAGE) / trials)
    missed = [name for name, share in outcome.coverage.items() if share < least]
    missed += [f"paired {name}" for name, share in outcome.paired_coverage.items() if share < least]
    if scenario.regular and scenario.sizes.min() >= LARGE_CELL and max(outcome.widths) > MOST_WIDTH:
        missed.append("width")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=250, help="for each scenario")
    trials = parser.parse_args().trials
    rows = []
    for scenario in SCENARIOS:
        outcome = simulate(scenario, trials)
        alone, paired = outcome.coverage, outcome.paired_coverage
        rows.append(
            [
                scenario.name,
                *(f"{100 * alone[name]:.1f} / {100 * paired[name]:.1f}" for name in PAIRED),
                f"{100 * min(alone[name] for name in EXTREMES):.1f}",
                "{:.2f} / {:.2f}".format(*outcome.widths) if scenario.regular else "",
                ", ".join(misses(scenario, outcome, trials)),
            ]
        )
    print(f"Coverage in % of a score / of a paired difference, in {trials} trials a scenario.")
    print(f"Extremes: the lowest of {', '.join(EXTREMES)}.\n")
    header = ["scenario", *PAIRED, "extremes", "width", "missed"]
    print(tabulate(rows, header, tablefmt="github", disable_numparse=True))
    raise SystemExit(any(row[-1] for row in rows))


if __name__ == "__main__":
    main()
