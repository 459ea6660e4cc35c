"""A part of benchmarks/coverage.py, with fewer trials."""

import pytest

from benchmarks.coverage import misses, simulate
from benchmarks.coverage_scenarios import Scenario
from fairpipe.evaluation import estimate
from fairpipe.evaluation.gap import Gap

TRIALS = 40


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario("2x2 of 20", (0, 0), overlap=0.95),
        Scenario("2x2 of 200", (0.3, 0.1), drawn="2x2 of 6-1900", repeats=3, spread=0.02),
        Scenario("2x2 of 1000", (0.3, 0), unit_rows=40),
    ],
    ids=lambda scenario: scenario.name,
)
def test_intervals_cover_the_truth(scenario):
    assert misses(scenario, simulate(scenario, TRIALS), TRIALS) == []


def test_the_simulation_catches_repeats_taken_for_one_model(monkeypatch):
    monkeypatch.setattr(estimate, "quantile", lambda level, dof: 2.0 * (dof > 4))
    scenario = Scenario("2x2 of 1000", (0.3, 0.1), repeats=3, spread=0.08)
    assert "accuracy" in misses(scenario, simulate(scenario, 10), 10)


def test_the_simulation_catches_a_plain_bootstrap(monkeypatch):
    draws = Gap.draws
    monkeypatch.setattr(Gap, "draws", lambda gap: draws(gap)._replace(low=draws(gap).high))
    scenario = Scenario("28x2 of 3", (0, 0))
    assert "gap_rms" in misses(scenario, simulate(scenario, 3), 3)
