"""How often the 95% intervals hold the truth, in a seeded simulation with known recalls.

Run `python -m benchmarks.coverage`. It exits 1 if a scenario misses a target.
"""

import argparse
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np
from tabulate import tabulate

from benchmarks.coverage_scenarios import SCENARIOS, Corpus, Scenario, true_scores
from fairpipe.evaluation.estimate import Estimate, Interval, mean, quantile
from fairpipe.evaluation.scores import NAMES, Scored, hypervolume_estimate

MIN_COVERAGE = 0.93
MAX_WIDTH = 1.3  # times a normal interval's
LARGE_CELL = 2000
PAIRED = ("gap_rms", "gap_mean", "accuracy", "macro_f1", "dto")
EXTREMES = ("worst_recall", "demographic_parity", "equalised_odds")

Intervals = dict[str, Interval]


@dataclass(frozen=True)
class Outcome:
    coverage: dict[str, float]  # of one model's score, the lowest of those that were tried
    paired_coverage: dict[str, float]
    widths: tuple[float, float]  # of gap_rms and of its difference, against a normal interval


def simulate(scenario: Scenario, trials: int) -> Outcome:
    """Where an audit could score it, the first model's intervals come from its counts alone."""
    rng = np.random.default_rng(zlib.crc32(scenario.name.encode()))
    first, second = (true_scores(scenario, gap, rng) for gap in scenario.gaps)
    firsts, seconds, paired = zip(*(_trial(scenario, rng) for _ in range(trials)), strict=True)
    coverage = _covered(firsts, first)
    for metric, share in _covered(seconds, second).items():
        coverage[metric] = min(coverage[metric], share)
    differences = {metric: first[metric] - second[metric] for metric in first}
    widths = max(_gap_width(firsts), _gap_width(seconds)), _gap_width(paired)
    return Outcome(coverage, _covered(paired, differences), widths)


def _trial(scenario: Scenario, rng: np.random.Generator) -> tuple[Intervals, Intervals, Intervals]:
    """Of the first model, the second, and their difference."""
    corpora = [Corpus(scenario, rng) for _ in range(scenario.corpora)]
    if scenario.kind == "means over settings":
        return _means(corpora)
    corpus, models = corpora[0], corpora[0].settings[0]
    points = [[*map(corpus.scored, model)] for model in models]
    a, b = points[0][0], points[1][0]
    paired = {name: a.change_from(b, name) for name in PAIRED}
    if scenario.kind == "one run":
        a = Scored.from_counts(corpus.tables(models[0][0]).sum(axis=(0, 1)))
    first, second = ({name: scored.interval(name) for name in NAMES} for scored in (a, b))
    if scenario.kind == "areas":
        areas = [*map(hypervolume_estimate, points)]
        first["area"], second["area"] = (area.interval() for area in areas)
        paired["area"] = (areas[0] - areas[1]).interval()
    return first, second, paired


def _means(corpora: list[Corpus]) -> tuple[Intervals, Intervals, Intervals]:
    pairs = [
        [[each.scored(model[0]) for model in two] for two in each.settings] for each in corpora
    ]

    def over_settings(side: int, name: str) -> Estimate:
        return mean([[pair[side].estimate(name) for pair in settings] for settings in pairs])

    means = {name: (over_settings(0, name), over_settings(1, name)) for name in PAIRED}
    return (
        {name: a.interval().clipped(0, 2) for name, (a, _) in means.items()},
        {name: b.interval().clipped(0, 2) for name, (_, b) in means.items()},
        {name: (a - b).interval() for name, (a, b) in means.items()},
    )


def _covered(trials: Sequence[Intervals], truth: dict[str, float]) -> dict[str, float]:
    return {
        name: fmean(
            trial[name].low <= round(truth[name], 12) <= trial[name].high for trial in trials
        )
        for name in trials[0]
    }


def _gap_width(trials: Sequence[Intervals]) -> float:
    """Against a normal interval that knows the estimate's true standard deviation."""
    gaps = [trial["gap_rms"] for trial in trials]
    normal = 2 * quantile() * stdev(gap.value for gap in gaps) or np.nan
    return fmean(gap.high - gap.low for gap in gaps) / normal


def misses(scenario: Scenario, outcome: Outcome, trials: int) -> list[str]:
    """Coverage may fall short by two standard errors of the simulation."""
    least = MIN_COVERAGE - 2 * np.sqrt(MIN_COVERAGE * (1 - MIN_COVERAGE) / trials)
    missed = [name for name, share in outcome.coverage.items() if share < least]
    missed += [f"paired {name}" for name, share in outcome.paired_coverage.items() if share < least]
    is_large = scenario.kind == "one run" and scenario.sizes.min() >= LARGE_CELL
    if scenario.regular and is_large and max(outcome.widths) > MAX_WIDTH:
        missed.append("width")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=250, help="for each scenario")
    parser.add_argument("--kind", choices=sorted({scenario.kind for scenario in SCENARIOS}))
    given = parser.parse_args()
    trials, rows = given.trials, []
    for scenario in (each for each in SCENARIOS if given.kind in (None, each.kind)):
        outcome = simulate(scenario, trials)
        alone, paired = outcome.coverage, outcome.paired_coverage
        row = [scenario.kind, scenario.name]
        for name in (*PAIRED, "area"):
            row.append(f"{alone[name]:.1%} / {paired[name]:.1%}" if name in paired else "")
        extremes = [alone[name] for name in EXTREMES if name in alone]
        row.append(f"{min(extremes):.1%}" if extremes else "")
        row.append("{:.2f} / {:.2f}".format(*outcome.widths) if scenario.regular else "")
        rows.append([*row, ", ".join(misses(scenario, outcome, trials))])
    print(f"Coverage of a score / of a paired difference, in {trials} trials a scenario.")
    print(f"Extremes: the lowest of {', '.join(EXTREMES)}.\n")
    header = ["kind", "scenario", *PAIRED, "area", "extremes", "width", "missed"]
    print(tabulate(rows, header, tablefmt="github", disable_numparse=True))
    raise SystemExit(any(row[-1] for row in rows))


if __name__ == "__main__":
    main()
