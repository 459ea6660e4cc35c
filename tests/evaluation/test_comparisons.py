"""Repeats, paired differences, means over settings and areas, from the records' blocks."""

from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fairpipe.evaluation import metrics
from fairpipe.evaluation.estimate import Estimate, mean
from fairpipe.evaluation.sample import Sample
from fairpipe.evaluation.scores import (
    NAMES,
    Scored,
    accuracy_estimate,
    hypervolume,
    hypervolume_estimate,
    levels_down,
    not_worse_than_best,
)
from tests.evaluation.builders import block_tables, counts_of, scored, seeded, stereotyped, width

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_numbers_of_repeats_alone_get_students_interval():
    values = np.random.default_rng(0).random(6)
    expected = stats.t.interval(0.99, 5, values.mean(), stats.sem(values))
    assert astuple(Estimate.from_repeats(values).interval(0.99))[1:] == pytest.approx(expected)


def test_pairing_finds_a_difference_that_overlapping_intervals_hide():
    labels, rows = np.arange(2000) % 2, np.arange(2000)
    models = (np.where(rows < right, labels, 1 - labels) for right in (1440, 1400))
    a, b = Scored.from_rows(Sample(labels, 0 * labels, (2, 1)), *models)
    assert a.interval("accuracy").low < b.interval("accuracy").high
    margin = 1.96 * np.sqrt(0.02 * 0.98 / 2000)  # McNemar's: they disagree on 2% of the rows
    expected = pytest.approx((0.02, 0.02 - margin, 0.02 + margin), abs=6e-4)
    assert astuple(a.change_from(b, "accuracy")) == expected
    assert astuple(a.rate_changes(b, "group_accuracy")[0, 0]) == expected


def test_any_number_of_models_can_share_their_blocks():
    labels, groups, *models = np.random.default_rng(0).integers(28, size=(72, 500))
    together = Scored.from_rows(Sample(labels, groups % 2, (28, 2)), *models)
    assert [model.value("accuracy") for model in together] == pytest.approx(
        (models == labels).mean(axis=1)
    )


def test_only_results_on_the_same_rows_are_paired():
    paired, apart = (
        scored(0.72).change_from(scored(0.7, key=k), "accuracy") for k in ("rows", "b")
    )
    assert apart.low < 0 < paired.low


def test_swapping_the_methods_mirrors_the_interval():
    a, b = scored(stereotyped(0.3)), scored(stereotyped(0.02))
    forth, back = a.change_from(b, "gap_rms"), b.change_from(a, "gap_rms")
    assert astuple(forth) == pytest.approx((-back.value, -back.high, -back.low))
    assert 0 < forth.low < 0.28 < forth.high


def test_repeats_that_agree_are_not_extra_rows_and_those_that_differ_widen():
    once, thrice = scored(stereotyped(0.2)), scored(*[stereotyped(0.2)] * 3)
    spread = scored(*map(stereotyped, (0.1, 0.2, 0.3)))
    for name in NAMES:
        assert width(thrice.interval(name)) == pytest.approx(width(once.interval(name)), rel=0.02)
    for name in ("gap_rms", "equalised_odds"):
        assert spread.interval(name).value == pytest.approx(0.2)
        assert width(spread.interval(name)) > 2 * width(once.interval(name))


def test_a_lead_that_depends_on_the_repeat_is_not_significant():
    rival = scored(0.7, 0.7)
    assert scored(0.74, 0.74, 0.74).change_from(rival, "macro_f1").low > 0
    assert scored(0.68, 0.74, 0.80).change_from(rival, "macro_f1").low < 0


def test_row_noise_that_differs_between_repeats_counts_once():
    rng, rows = np.random.default_rng(0), np.full(20, 150)
    estimates = [accuracy_estimate(rng.binomial(150, 0.7, (5, 20)), rows, "") for _ in range(60)]
    squares = np.mean([(width(estimate.interval()) / 2) ** 2 for estimate in estimates])
    assert 2.776**2 * 0.9 < squares / (0.7 * 0.3 / 3000 / 5) < 10.5  # twice would be 2.1² + 2.8²


@pytest.mark.parametrize("name", NAMES)
def test_a_change_is_never_certain_and_never_wider_than_the_scores_allow(name):
    assert width(scored(stereotyped(0.4)).change_from(scored(stereotyped(0.4)), name)) > 0.003
    a, b = scored(0.7, rows=20), scored(stereotyped(0.1, 0.6), rows=20)
    change, new, old = a.change_from(b, name), a.interval(name), b.interval(name)
    assert new.low - old.high <= change.low < change.value < change.high <= new.high - old.low


def test_only_methods_not_shown_to_be_worse_are_kept():
    methods = {
        "fair": scored(stereotyped(0.02)),
        "nearly": scored(stereotyped(0.024)),
        "biased": scored(stereotyped(0.3, recall=0.8)),
    }
    assert not_worse_than_best(methods, "gap_rms") == {"fair", "nearly"}
    assert not_worse_than_best(methods, "accuracy") == {"biased"}
    assert not_worse_than_best({"alone": methods["biased"]}, "dto") == {"alone"}


def test_more_comparisons_ask_for_more_evidence():
    pair = {"best": scored(0.704), "second": scored(0.7)}
    crowd = dict.fromkeys(map(str, range(40)), scored(0.5))
    assert not_worse_than_best(pair, "accuracy") == {"best"}
    assert not_worse_than_best(pair | crowd, "accuracy") == {"best", "second"}


def test_undefined_gaps_compare_as_undefined():
    a, b = (Scored.from_blocks(block_tables(r) * np.eye(2)[..., None], "") for r in (0.7, 0.8))
    assert np.isnan(astuple(a.change_from(b, "gap_rms"))).all()
    assert not_worse_than_best({"a": a, "b": b}, "gap_rms") == set()
    assert not levels_down(a, b)


@pytest.mark.parametrize(
    ("recalls", "flagged"),
    [
        (0.5, True),  # the best-served groups fall to the others' level
        (0.4, True),
        (0.7, False),  # they meet in the middle
        (0.9, False),
        (stereotyped(0.5, recall=0.55), False),  # worse for all, but the gap did not close
    ],
)
def test_levelling_down(recalls, flagged):
    assert levels_down(scored(recalls), scored(stereotyped(0.4))) is flagged


def test_four_corpora_halve_the_margin_but_four_cuts_of_one_do_not():
    estimates = [scored(0.75, key=key).estimate("macro_f1") for key in "abcd"]
    alone = width(estimates[0].interval())
    assert width(mean([estimates]).interval()) == pytest.approx(alone, rel=0.02)
    assert width(mean([[e] for e in estimates]).interval()) == pytest.approx(alone / 2, rel=0.1)


def test_a_corpus_can_count_once_whatever_its_settings():
    corpora = [[Estimate.exact(0.6)] * 3, [Estimate.exact(0.8)]]
    means = [mean(corpora, by_corpus=by_corpus).value for by_corpus in (False, True)]
    assert means == pytest.approx([0.65, 0.7])


def test_settings_on_the_same_rows_are_paired_by_row_and_by_repeat():
    a, b = (scored(*r).estimate("accuracy") for r in [(0.7, 0.75, 0.8), (0.7, 0.6, 0.65)])
    assert astuple(mean([[a - b, b - a]]).interval()) == pytest.approx((0, 0, 0))


def test_weighted_cells_give_the_scores_of_a_skewed_draw():
    shares, recalls = np.array([[100, 5], [100, 1900]]), np.array([[0.6, 0.2], [0.8, 0.96]])
    models = [Scored.from_blocks(block_tables(recalls, seed=s), "", shares) for s in range(12)]
    drawn = counts_of(recalls * shares, shares)
    assert models[0].value("macro_f1") == pytest.approx(metrics.macro_f1(drawn))
    assert models[0].value("gap_rms") == pytest.approx(scored(recalls).value("gap_rms"))
    variance = ((shares / shares.sum()) ** 2 * recalls * (1 - recalls) / 500).sum()
    widths = [width(model.interval("accuracy")) for model in models]
    assert np.mean(widths) == pytest.approx(2 * 2.09 * variance**0.5, rel=0.12)


def test_a_heavy_cell_that_shows_no_error_may_still_have_some():
    tables = block_tables([[0.98, 0.98], [0.98, 1]], rows=200)
    model = Scored.from_blocks(tables, "", np.array([[100, 5], [100, 1900]]))
    assert model.interval("accuracy").low < 0.99  # which gets 200 rows right one time in seven
    assert model.interval("macro_f1").low < 0.945  # that recall's, by its false positives


twentieths = st.integers(6, 20).map(lambda steps: steps / 20)


@seeded
@given(st.lists(st.tuples(twentieths, twentieths), max_size=10))
def test_the_area_is_the_count_of_dominated_squares(points):
    centres = np.arange(0.525, 1, 0.05)
    squares = [any(x < f1 and y < fair for f1, fair in points) for x in centres for y in centres]
    assert hypervolume(*np.reshape(points, (-1, 2)).T) == pytest.approx(sum(squares) / 400)


def test_a_better_frontier_has_a_significantly_larger_area():
    wide = [scored(stereotyped(0.3, 0.8)), scored(stereotyped(0.04, 0.75))]
    assert hypervolume_estimate(wide).value == pytest.approx(0.3 * 0.2 + 0.25 * 0.26)
    assert (hypervolume_estimate(wide) - hypervolume_estimate(wide[:1])).interval().low > 0


def test_the_area_of_many_equal_points_is_covered_although_luck_inflates_it():
    rng = np.random.default_rng(0)

    def point():
        tables = [counts_of(rng.binomial(15, stereotyped(0.2)), 15) for _ in range(20)]
        return Scored.from_blocks(np.array([tables]), "rows")

    found = [hypervolume_estimate([point() for _ in range(6)]).interval() for _ in range(40)]
    assert np.mean([area.value for area in found]) > 0.2 * 0.3 + 0.005
    assert np.mean([area.low <= 0.2 * 0.3 <= area.high for area in found]) >= 0.9
