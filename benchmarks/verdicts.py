"""How often an audit's intervals cover the truth, and how often its verdict is wrongly "met".

python -m benchmarks.verdicts [--trials N]

The rows are generated. A row's score is its cell's mean plus normal noise, part of which its unit
shares, so every true rate is known exactly. It exits 1 if a target is missed.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, ndtr

from fairpipe.auditing.changes import Changes
from fairpipe.auditing.result import Audit
from fairpipe.evaluation import score_metrics
from fairpipe.evaluation.criteria import CRITERIA, criterion_named, term_fractions
from fairpipe.evaluation.estimate import Interval
from fairpipe.evaluation.gap import Gap
from fairpipe.evaluation.goal import MIN_ROWS, Goal
from fairpipe.evaluation.metrics import cell_hits, cell_recalls, macro_f1, ratio
from fairpipe.evaluation.sample import Sample
from fairpipe.evaluation.scores import Scored
from fairpipe.evaluation.verdict import judge

MIN_COVERAGE, MAX_FALSE_MET, MIN_POWER = 0.93, 0.05, 0.8
POWER_BOUND = 0.1  # twice that for a ratio, as in the four-fifths rule
_SIGNAL = 0.8  # how far a class's mean score is from the threshold
_HARD = 0.5  # how much nearer it is in the half of the population that is undersampled


@dataclass(frozen=True)
class Scenario:
    name: str
    rows: tuple[int, ...]  # expected, in each group
    copies: int = 1  # of each row of class 1 in the first group
    unit_rows: float = 1  # the median; sizes are log-normal
    shared: float = 0  # of the noise's variance, by a unit's rows
    crossing: bool = False  # units span groups
    weighted: bool = False
    bias: float = 0  # added to the first group's scores, and half as much again to its negatives

    def means(self) -> np.ndarray:
        """[class, group]"""
        means = np.outer([-_SIGNAL, _SIGNAL], np.ones(len(self.rows)))
        means[:, 0] += [1.5 * self.bias, self.bias]
        means[:, np.array(self.rows) < 50] *= 0.2  # a group too small to judge is served badly
        return means

    def strata(self) -> list[np.ndarray]:
        """The means of each equal part of the population."""
        harder = self.means() + np.c_[[_HARD, -_HARD]]
        return [self.means(), harder] if self.weighted else [self.means()]

    def population(self, threshold: float = 0) -> np.ndarray:
        """The expected counts [class, group, predicted class]."""
        positive = np.mean([ndtr(means - threshold) for means in self.strata()], axis=0)
        return np.stack([1 - positive, positive], axis=-1) * np.array(self.rows)[:, None] / 2

    def draw(self, rng: np.random.Generator) -> tuple[Sample, np.ndarray]:
        groups = np.repeat(np.arange(len(self.rows)), self.rows)
        groups = rng.permutation(groups) if self.crossing else groups
        rows, labels = len(groups), rng.integers(2, size=len(groups))
        units = np.arange(rows)
        if self.unit_rows > 1:
            sizes = np.ceil(rng.lognormal(np.log(self.unit_rows), 1.2, rows))
            units = np.searchsorted(np.cumsum(sizes), units, "right")
        scores = self.means()[labels, groups] + np.sqrt(self.shared) * rng.normal(size=rows)[units]
        scores += np.sqrt(1 - self.shared) * rng.normal(size=rows)
        weights = None
        if self.weighted:
            hard = rng.random(rows) < 0.15
            scores -= _HARD * hard * (2 * labels - 1)
            weights = rng.lognormal(0, 0.7, rows) / np.where(hard, 0.15, 0.85)
        kept = np.repeat(np.arange(rows), np.where((labels == 1) & (groups == 0), self.copies, 1))
        sample = Sample(labels, groups, (2, len(self.rows)), units, weights)
        return sample.select(kept), scores[kept]


DESIGNS = [
    Scenario("plain", (600, 600)),
    Scenario("five groups", (1500, 600, 300, 150, 100)),
    Scenario("tiny groups", (1000, 1000, 20, 8, 4, 2)),
    Scenario("copied rows", (200, 1000), copies=20),
    Scenario("uneven units", (2000, 2000), unit_rows=8, shared=0.6),
    Scenario("units across groups", (2000, 2000), unit_rows=8, shared=0.3, crossing=True),
    Scenario("weights", (1000, 1000), weighted=True),
    Scenario("all together", (1500, 1500, 600, 6), 5, unit_rows=3, shared=0.5, weighted=True),
]
SCENARIOS = [replace(design, bias=bias) for design in DESIGNS for bias in (0, 0.4)]
FAIR = Scenario("cells of 2,000", (4000, 4000))


def simulate(scenario: Scenario, trials: int, extras: bool = False) -> dict[str, float]:
    """The share of trials in which each thing happened.

    `extras` are the intervals other than the gaps', tried in every fourth trial.
    """
    rng, events = np.random.default_rng(0), defaultdict(list)
    for trial in range(trials):
        sample, scores = scenario.draw(rng)
        (model,) = Scored.from_rows(sample, (scores >= 0).astype(np.int8))
        for name in CRITERIA:
            goal = Goal(criterion=criterion_named(name, 1), positive=1)
            gap = model.gap(goal.criterion, MIN_ROWS)
            truth = _true_gap(scenario, gap)
            events[f"covered {name}"].append(_holds(gap.interval, truth))
            # The hardest bound to refuse is the one that the truth only just breaks.
            if (bound := _true_gap(scenario, replace(gap, min_rows=0)) - 1e-9) > 0:
                events[f"false met {name}"].append(_is_met(model, replace(goal, max_gap=bound)))
            easy = 2 * POWER_BOUND if goal.criterion.ratio else POWER_BOUND
            events[f"met {name}"].append(_is_met(model, replace(goal, max_gap=easy)))
            if truth < 1e-9:
                events[f"false alarm {name}"].append(bool(gap.beyond_chance))
        lowest = float(cell_recalls(scenario.population())[1].min())
        for event, floor in {"false met": lowest + 1e-9, "met": lowest - POWER_BOUND / 2}.items():
            met = _is_met(model, Goal(positive=1, min_recall=floor))
            events[f"{event} min_recall"].append(met)
        if extras and scenario.copies == 1 and trial % 4 == 0:
            for name, held in _extras(scenario, sample, scores).items():
                events[f"also covered {name}"].append(held)
    return {name: float(np.mean(happened)) for name, happened in events.items()}


def _true_population(scenario: Scenario, threshold: float = 0) -> np.ndarray:
    """Copies change no class's rates, but they do count in precision and selection rates."""
    counts = scenario.population(threshold)
    counts[1, 0] *= scenario.copies
    return counts


def _true_gap(scenario: Scenario, gap: Gap, threshold: float = 0) -> float:
    rates = ratio(*term_fractions(_true_population(scenario, threshold), gap.terms))
    return float(gap.criterion.compare(np.where(gap.judged, rates, np.nan)))


def _is_met(model: Scored, goal: Goal) -> bool:
    return all(finding.result == "met" for finding in judge(model, goal))


def _holds(interval: Interval, truth: float) -> bool:
    return interval.low - 1e-9 <= truth <= interval.high + 1e-9


def _extras(scenario: Scenario, sample: Sample, scores: np.ndarray) -> dict[str, bool]:
    later, names = 0.3, [*map(str, range(len(scenario.rows)))]
    population, shifted = scenario.population(), scenario.population(later)
    goal = Goal(criterion=criterion_named("equalized_odds", 1), positive=1)
    before, after = (
        Audit(sample, (scores >= threshold).astype(np.int8), ["0", "1"], names, goal, reference=1)
        for threshold in (0, later)
    )
    changes, first = Changes(before, after), sample.groups == 0
    own, strata = sample.select(first), np.array(scenario.strata())[..., 0]
    area = ndtr((strata[:, 1, None] - strata[:, 0]) / np.sqrt(2)).mean()
    selected = population[..., 1].sum(axis=0) / population.sum(axis=(0, 2))
    gained = (cell_hits(shifted) - cell_hits(population))[:, 0].sum() / scenario.rows[0]

    def gap_change(old: Gap, new: Gap) -> float:
        return _true_gap(scenario, new, later) - _true_gap(scenario, old)

    found = {
        "macro_f1": (before.intervals["macro_f1"], macro_f1(population)),
        "auc": (score_metrics.auc(own, 1, scores[first]), area),
        "calibration_error": (
            score_metrics.calibration_error(own, 1, expit(2 * _SIGNAL * scores[first])),
            _true_calibration_error(strata),
        ),
        "selection_ratio": (
            before.group_scores[0].intervals["selection_ratio"],
            selected[0] / selected[1],
        ),
        "change in macro_f1": (
            changes.overall["macro_f1"],
            macro_f1(shifted) - macro_f1(population),
        ),
        "change in a group's accuracy": (changes.by_group["0"]["accuracy"], gained),
        "change in worst_recall": (
            changes.overall["worst_recall"],
            cell_recalls(shifted).min() - cell_recalls(population).min(),
        ),
        "change in equalized_odds": (
            changes.overall["gap"],
            gap_change(before.judged, after.judged),
        ),
        "change in gap_rms": (
            changes.overall["gap_rms"],
            gap_change(before.scored.gap(), after.scored.gap()),
        ),
    }
    return {name: _holds(interval, float(truth)) for name, (interval, truth) in found.items()}


def _true_calibration_error(strata: np.ndarray) -> float:
    """By summing over a fine grid of scores; `strata` are one group's means [stratum, class]."""
    grid = np.linspace(-7, 7, 4001)
    density = np.exp(-((grid - strata[..., None]) ** 2) / 2).sum(axis=0)
    stated = expit(2 * _SIGNAL * grid)
    misses = ratio(density[1] - stated * density.sum(axis=0), density.sum())
    return float(
        np.abs(np.bincount((stated * score_metrics.CALIBRATION_BINS).astype(int), misses)).sum()
    )


def misses(shares: dict[str, float]) -> list[str]:
    return [
        f"{name} {share:.1%}"
        for name, share in shares.items()
        if (name.startswith("covered") and share < MIN_COVERAGE)
        or (name.startswith("false met") and share > MAX_FALSE_MET)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    trials, failed, by_name = parser.parse_args().trials, [], defaultdict(list)
    for scenario in SCENARIOS:
        shares = simulate(scenario, trials, extras=True)
        failed += [f"{scenario.name}, bias {scenario.bias}: {miss}" for miss in misses(shares)]
        print(scenario.name, scenario.bias, *misses(shares), sep=", ", file=sys.stderr)
        for name, share in shares.items():
            by_name[name].append(share)
    print(f"Over {len(SCENARIOS)} scenarios of {trials} trials: lowest, mean, highest")
    for name, found in sorted(by_name.items()):
        if not name.startswith("met"):
            print(f"{name:36} {min(found):7.1%} {np.mean(found):7.1%} {max(found):7.1%}")
    for name, share in simulate(FAIR, trials).items():
        if name.startswith("met"):
            print(f"No gap, {FAIR.name}, bound {POWER_BOUND}: {name} {share:.1%}")
            if share < MIN_POWER:
                failed.append(f"{FAIR.name}: {name} {share:.1%}")
    sys.exit("Missed:\n" + "\n".join(failed) if failed else 0)


if __name__ == "__main__":
    main()
