"""The rules of choice, which read dev alone."""

import numpy as np
import pytest

from fairpipe.reporting.results import group_by_setting
from fairpipe.reporting.selection import RULES, with_choices
from tests.reporting.synthetic import counts, frame, runs


def grid(method, points, key="rho", repeats=1, **columns):
    """`points` gives dev's score and gap at each value of the key. Test is the same for all."""
    return [
        run
        for value, dev in points.items()
        for run in runs(
            "s", method, 0.7, 0.1, dev=dev, repeats=repeats, config={key: value}, **columns
        )
    ]


def chosen(records, rule, method):
    found = with_choices(records).query(f"{rule} and method == '{method}'")
    return [next(iter(config.values())) for config in found.config]


POINTS = {1: (0.80, 0.30), 2: (0.77, 0.08), 3: (0.72, 0.04), 4: (0.60, 0.01)}


def test_each_rule_picks_its_own_run():
    inlp = grid("inlp", {1: (0.79, 0.3), 9: (0.71, 0.1), 99: (0.55, 0.0)})
    records = frame(inlp, grid("ldam_reg", POINTS), grid("ldam_iw", POINTS))
    assert chosen(records, "main", "ldam_reg") == [2]
    assert chosen(records, "table", "inlp") == [9]
    assert chosen(records, "table", "ldam_reg") == [3]
    assert chosen(records, "figure", "ldam_reg") == [1]
    assert chosen(records, "figure", "ldam_iw") == [4]


def test_under_inlps_floor_the_best_macro_f1_is_taken_and_flagged():
    records = frame(
        grid("inlp", {1: (0.9, 0.1)}), grid("ldam_reg", POINTS), grid("vanilla", {0: (0.7, 0.3)})
    )
    [setting] = group_by_setting(records)
    assert chosen(records, "table", "ldam_reg") == [1]
    assert "rule_not_met" in setting.chosen["table"]["ldam_reg"].flags
    assert "rule_not_met" not in setting.chosen["table"]["vanilla"].flags


@pytest.mark.parametrize(("floor", "expected"), [(0.75, 2), (0.7, 3), (0.9, 1), (None, 1)])
def test_a_token_level_run_has_the_lowest_gap_above_its_floor(floor, expected):
    records = frame(grid("perturb_word", POINTS, finetuned=True, details={"floor": floor}))
    assert chosen(records, "main", "perturb_word") == [expected]


def test_a_failed_run_is_chosen_only_if_all_failed():
    failed = grid("m", {9: (0.99, 0.0)}, status="collapsed")
    assert chosen(frame(failed, grid("m", POINTS)), "main", "m") == [2]
    assert chosen(frame(failed), "main", "m") == [9]


def test_a_method_that_cross_validates_is_taken_where_fit_chose_or_else_by_dto():
    records = frame(grid("m", POINTS, cross_validates=True))
    assert chosen(records, "main", "m") == chosen(frame(grid("m", POINTS)), "main", "m") != []
    records.loc[3, "fit_choice"] = True
    assert chosen(records, "main", "m") == [4]


def test_every_repeat_and_fold_chooses_for_itself():
    swapped = dict(zip(POINTS, reversed(POINTS.values()), strict=True))
    records = frame(grid("m", POINTS), grid("m", swapped, fold=1), grid("m", swapped, repeat=1))
    assert chosen(records, "main", "m") == [2, 3, 3]


def test_test_counts_never_change_a_choice():
    records = frame(grid("inlp", POINTS, repeats=2), grid("ldam_reg", POINTS, repeats=2))
    rng = np.random.default_rng(0)
    other = records.assign(test=[counts(*rng.random(2), blocks=20) for _ in records.test])
    assert with_choices(records)[list(RULES)].equals(with_choices(other)[list(RULES)])


@pytest.mark.parametrize(
    ("points", "edges"),
    [
        (POINTS, {}),
        ({1: (0.8, 0.3), 2: (0.8, 0.2), 3: (0.8, 0.1)}, {"rho": 3}),
        ({1: (0.8, 0.3), 2: (0.8, 0.101), 3: (0.8, 0.1)}, {}),
        ({False: (0.8, 0.3), True: (0.8, 0.1)}, {}),
    ],
)
def test_an_edge_is_an_end_of_a_range_at_which_dev_still_gains(points, edges):
    [setting] = group_by_setting(frame(grid("m", points, repeats=3)))
    assert setting.chosen["main"]["m"].grid_edges == edges


def test_a_frontier_has_the_sound_runs_that_no_other_beats_on_dev():
    beaten, failed = grid("m", {5: (0.7, 0.2)}), grid("m", {6: (0.9, 0.0)}, status="collapsed")
    [setting] = group_by_setting(frame(grid("m", POINTS), beaten, failed))
    [result] = setting.results()
    assert [point.first.config["rho"] for point in result.frontier] == [4, 3, 2, 1]
