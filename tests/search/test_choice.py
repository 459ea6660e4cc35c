"""The one rule, on simulated counts: no model is trained."""

import numpy as np
import pytest

from fairpipe.evaluation.criteria import criterion_named
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.scores import Scored
from fairpipe.evaluation.verdict import judge
from fairpipe.fitting.final_evaluation import smallest_certifiable_gap
from fairpipe.search.choice import Candidate, choose, explain_plain_from_test, frontier, measure

SKEWED = np.array([[520, 50], [90, 620]])
LONG_TAIL = np.rint(np.outer(600 * 0.7 ** np.arange(12), [0.4, 0.25, 0.2, 0.1, 0.05])).astype(int)


def counts_of(recalls, sizes, rng=None):
    """Misses go to the first class, and the first class's to the second."""
    recalls = np.broadcast_to(recalls, sizes.shape)
    hits = rng.binomial(sizes, recalls) if rng else np.rint(sizes * recalls)
    classes = np.arange(len(sizes))
    counts = np.zeros((*sizes.shape, len(sizes)))
    counts[classes, :, classes] = hits
    counts[classes, :, (classes == 0) * 1] = sizes - hits
    return counts


def with_gap(gap, best=0.95):
    return np.array([[best, best - gap], [best - gap, best]])


def measured(sizes, *recalls, rng=None, **goal):
    counts = np.stack([counts_of(own, sizes, rng) for own in recalls])
    with_no_group = np.pad(counts, [(0, 0), (0, 0), (0, 1), (0, 0)])
    has_bound = "max_gap" in goal or "min_recall" in goal
    return measure(with_no_group, sizes, Goal(**goal), 1 if has_bound else None)


def decided(sizes, *recalls, rng=None, **goal):
    return choose(measured(sizes, *recalls, rng=rng, **goal), Goal(**goal))


@pytest.mark.parametrize("sizes", [SKEWED, LONG_TAIL])
def test_a_fair_plain_model_is_seldom_replaced(sizes):
    rng = np.random.default_rng(0)
    assert np.mean([decided(sizes, 0.8, 0.9, rng=rng).chosen.index for _ in range(100)]) <= 0.05


def test_tiny_cells_do_not_hide_a_gap_between_large_ones():
    uneven, rng = np.array([0.9, 0.75, 0.9, 0.75, 0.9]), np.random.default_rng(0)
    assert measured(LONG_TAIL, uneven, rng=rng)[0].beyond_chance


def test_one_row_cells_are_left_out_of_the_choice_but_a_rare_cell_is_not():
    sizes = np.array([[500, 400, 1, 1], [600, 12, 1, 2]])
    [plain] = measured(sizes, np.array([[0.9, 0.7, 0, 1], [0.75, 0.25, 1, 0]]))
    assert plain.gap == pytest.approx(np.sqrt((0.2**2 + 0.5**2) / 2))
    assert not plain.verifiable


def test_a_certain_but_negligible_gap_needs_no_fix_unless_the_bound_is_that_tight():
    models = 1000 * SKEWED, with_gap(0.01), 0.948
    assert [decided(*models).chosen.index, decided(*models, max_gap=0.01).chosen.index] == [0, 1]


def test_the_plain_model_wins_if_the_others_are_worse():
    decision = decided(SKEWED, with_gap(0.15), 0.6)
    assert (decision.chosen.index, decision.outcome) == (0, "plain_is_best")


@pytest.mark.parametrize("worse_off", [0.69, 0.7, 0.71])
def test_only_a_bound_may_level_down(worse_off):
    """Group b gains nothing, or next to nothing, while group a loses much."""
    models = np.full((2, 2), 3000), np.array([0.95, 0.7]), np.array([0.78, worse_off])
    plain, levelled = measured(*models)
    assert levelled.dto < plain.dto
    decision = decided(*models)
    assert decision.chosen.index == 0 and "making a group worse off" in decision.reason
    assert decided(*models, max_gap=0.15).chosen.index == 1


def test_a_gain_that_was_free_does_not_excuse_a_loss():
    """Evening out group b's own recalls lifts the worst cell, and needs nothing from group a."""
    plain, free = np.array([[0.95, 0.6], [0.95, 0.76]]), np.array([0.95, 0.68])
    models = np.full((2, 2), 3000), plain, free, np.array([0.92, 0.68])
    assert measured(*models)[2].dto < measured(*models)[1].dto
    assert decided(*models).chosen.index == 1
    assert "making a group worse off" in decided(*models).reason  # of the gap that is left


def test_a_model_that_finds_no_row_of_a_class_is_not_said_to_need_no_fix():
    one_class = np.array([[1], [0]])
    decision = decided(20 * SKEWED, one_class, one_class)
    assert decision.outcome == "plain_is_best" and "every class" in decision.reason


def test_whatever_the_counts_the_default_choice_is_no_worse_than_the_plain_model():
    rng, replaced = np.random.default_rng(0), 0
    for name in np.resize(["recall", "equalized_odds", "demographic_parity", "precision"], 200):
        sizes = rng.choice(
            [0, 2, 40, 2000], size=rng.integers(2, 5, size=2), p=[0.1, 0.1, 0.3, 0.5]
        )
        recalls = rng.uniform(0.3, 1, (12, *sizes.shape)) ** rng.uniform(0, 2, (12, 1, 1))
        goal = {"criterion": criterion_named(name, 1), "positive": 1}
        candidates = measured(sizes, *recalls, rng=rng, **goal)
        chosen = choose(candidates, Goal(**goal)).chosen
        assert chosen.dto <= candidates[0].dto
        replaced += chosen.index > 0
    assert replaced > 50


@pytest.mark.parametrize("bound", [{}, {"max_gap": 0.05}, {"max_gap": 0.9}])
@pytest.mark.parametrize("rare_recall", [0, 0.2])
def test_giving_up_rare_classes_cannot_win(bound, rare_recall):
    quitter = np.where(np.arange(12) < 8, 0.95, rare_recall)[:, None]
    models = [0.9, 0.6, 0.9, 0.6, 0.9], quitter, [0.8, 0.7, 0.8, 0.7, 0.8]
    assert decided(5 * LONG_TAIL, *models, **bound).chosen.index != 1


def test_the_plain_model_cannot_win_by_giving_up_either():
    plain = np.where(np.arange(6) < 5, 0.85, 0)[:, None]
    assert decided(LONG_TAIL[:6], plain, 0.84).chosen.index == 1
    points = [Candidate(index=0, macro_f1=0.9, gap=0, eligible=False)]
    points += [Candidate(index=1, macro_f1=0.8, gap=0.3)]
    assert choose(points, Goal(max_gap=0.1)).chosen.index == 1


@pytest.mark.parametrize(("bound", "rule"), [(0.5, 0), (0.2, 2), (0.07, 3), (0.045, 3), (0.01, 3)])
def test_a_bound_takes_the_safest_margin_that_any_point_has(bound, rule):
    scores = enumerate([(0.9, 0.3), (0.88, 0.17), (0.85, 0.06), (0.8, 0.04), (0.7, 0.05)])
    points = [Candidate(index=at, macro_f1=f1, gap=gap, margin=0.04) for at, (f1, gap) in scores]
    assert choose(points, Goal(max_gap=bound)).chosen.index == rule
    assert frontier(points) == points[:4]


def test_a_floor_takes_the_best_model_that_is_safely_over_it_even_without_a_gap():
    recalls = [
        np.array([[other], [own]]) for other, own in [(0.95, 0.6), (0.88, 0.81), (0.8, 0.88)]
    ]
    models = np.full((2, 2), 1000), *recalls, np.array([[0.3], [0.99]])
    for floor, rule in [(0.5, 0), (0.8, 2), (0.95, 3)]:
        assert decided(*models, positive=1, min_recall=floor).chosen.index == rule
    assert "No model had a recall" in decided(*models, positive=1, min_recall=0.999).reason


@pytest.mark.parametrize(("scale", "least_met"), [(8, 0.1), (20, 0.5)])
def test_met_is_false_at_most_one_time_in_twenty(scale, least_met):
    """Twelve models around the bound, the more biased the more accurate: choose, then judge."""
    rng, goal, sizes = np.random.default_rng(1), Goal(max_gap=0.1), scale * SKEWED
    gaps = np.linspace(0.24, 0.02, 12)
    truths = [with_gap(gap, 0.88 + gap / 3) for gap in gaps]
    met, false = [], []
    for _ in range(20):
        chosen = decided(sizes, *truths, rng=rng, max_gap=0.1).chosen
        [on_test] = judge(Scored.from_counts(counts_of(truths[chosen.index], sizes, rng)), goal)
        met.append([on_test.result == "met", chosen.verdict(goal) == "met"])
        false.append(np.logical_and(met[-1], gaps[chosen.index] > 0.1))
    assert (np.mean(false, axis=0) <= 0.05).all() and (np.mean(met, axis=0) >= least_met).all()


@pytest.mark.parametrize(
    ("gap", "scale", "max_gap", "outcome"),
    [
        (0, 20, None, "nothing_to_fix"),
        (0, 1, None, "too_few_rows"),
        (0, 1, 0.3, "nothing_to_fix"),
        (0, 20, 0.01, "too_few_rows"),
        (0.015, 1000, None, "plain_is_best"),  # beyond chance, so never "nothing to fix"
        (0, 0.05, 0.9, "too_few_rows"),
    ],
)
def test_nothing_to_fix_needs_an_interval_that_shows_it(gap, scale, max_gap, outcome):
    goal, sizes = Goal(max_gap=max_gap), np.rint(scale * SKEWED)
    on_test = Scored.from_counts(counts_of(with_gap(gap), sizes)).gap(goal.criterion, goal.min_rows)
    assert explain_plain_from_test(measured(sizes, 0.9)[0], on_test, goal).outcome == outcome


def test_larger_cells_can_show_a_smaller_gap():
    large, small = (smallest_certifiable_gap(scale * SKEWED, Goal()) for scale in (100, 1))
    assert large < 0.02 < 0.08 < small
