"""A part of benchmarks/verdicts.py, with fewer trials."""

from dataclasses import replace

from benchmarks import verdicts
from fairpipe.evaluation.criteria import CRITERIA

TRIALS = 25
TOGETHER = verdicts.SCENARIOS[-1]


def mean_over_criteria(shares, event):
    return sum(shares[f"{event} {name}"] for name in CRITERIA) / len(CRITERIA)


def test_intervals_and_verdicts_hold_with_tiny_groups_copies_units_and_weights():
    shares = verdicts.simulate(TOGETHER, TRIALS)
    assert mean_over_criteria(shares, "covered") >= verdicts.MIN_COVERAGE
    assert mean_over_criteria(shares, "false met") <= verdicts.MAX_FALSE_MET


def test_a_fair_model_with_enough_rows_meets_the_bound():
    shares = verdicts.simulate(verdicts.FAIR, 10)
    assert min(shares[f"met {name}"] for name in [*CRITERIA, "min_recall"]) >= verdicts.MIN_POWER


def test_the_simulation_catches_an_audit_that_ignores_units(monkeypatch):
    monkeypatch.setattr(verdicts.Sample, "unit_codes", None)
    (scenario,) = (design for design in verdicts.DESIGNS if design.name == "uneven units")
    shares = verdicts.simulate(replace(scenario, bias=0.4), TRIALS)
    assert mean_over_criteria(shares, "covered") < 0.8
    assert mean_over_criteria(shares, "false met") > verdicts.MAX_FALSE_MET
