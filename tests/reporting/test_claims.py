"""Verdicts on records whose truth is known, and on the papers' own numbers."""

from dataclasses import replace

import pytest

from fairpipe.reporting.claims.summary import PAPERS, claims_csv, judge_claims
from fairpipe.reporting.claims.verdicts import conclusion_verdict
from fairpipe.reporting.labels import IMBALANCE, SKEW, STEREO
from fairpipe.reporting.results import group_by_setting
from tests.reporting.synthetic import as_printed, frame, runs

CLAIMS = {claim.id: claim for paper in PAPERS for claim in paper.claims}
PLAIN = (0.02, 0.15, 0.3, 0.45)  # the gap at each ratio
FAIR = (0.02, 0.03, 0.05, 0.08)


def verdict(id, *lists):
    return CLAIMS[id].judge(group_by_setting(frame(*lists)))


def method(name, gaps, settings=STEREO, score=0.72, **columns):
    pairs = zip(settings, gaps, strict=True)
    return [run for at, gap in pairs for run in runs(at, name, score, gap, **columns)]


def table_1(*, without=(), columns=None, **gaps):
    defaults = dict.fromkeys(["inlp", "ldam_iw", "ldam_reg", "ldam_adv", "adv"], FAIR)
    gaps = {"vanilla": PLAIN} | defaults | gaps
    found = (method(name, gaps[name], **(columns or {})) for name in gaps if name not in without)
    return [run for some in found for run in some]


def test_a_tie_where_there_is_no_gap_is_left_out():
    found = verdict("S07", table_1())
    [row] = claims_csv([found]).itertuples()
    assert (row.verdict, row.left_out, row.ties) == ("carries over", "stereo-0.5", "")
    assert row.effect == pytest.approx(0.3 - 0.16 / 3, abs=0.01)


def test_a_tie_in_one_setting_with_a_gap_does_not_overrule_the_mean():
    assert verdict("S07", table_1(ldam_iw=(0.02, 0.15, 0.1, 0.1))).words == "carries over"


def test_only_an_undecided_claim_gives_reasons_for_being_undecided():
    def with_doubt(found):
        return replace(found, contrasts=[replace(c, lacking="Too few.") for c in found.contrasts])

    undecided = with_doubt(verdict("S07", table_1()))
    refuted = with_doubt(verdict("S07", table_1(ldam_iw=(0.02, 0.3, 0.45, 0.55))))
    assert (undecided.words, refuted.words) == ("undecided", "does not carry over")
    assert "Too few." in undecided.remarks
    assert "Too few." not in refuted.remarks


def test_a_method_that_ties_is_named_and_does_not_overrule_the_others():
    found = verdict("S07", table_1(ldam_iw=PLAIN))
    assert (found.words, found.ties) == ("carries over in part", ["LDAM_iw and vanilla"])


def test_if_all_tie_there_is_no_difference():
    found = verdict("S07", table_1(ldam_iw=PLAIN, ldam_reg=PLAIN, ldam_adv=PLAIN))
    assert found.words == "no difference that matters"


def test_a_tie_supports_a_claim_that_none_is_better():
    assert verdict("S01", table_1(adv=PLAIN, inlp=PLAIN)).words == "carries over"


@pytest.mark.parametrize("id", ["S01", "S07"])
def test_one_method_that_is_worse_on_average_refutes_a_claim(id):
    found = verdict(id, table_1(ldam_adv=(0.02, 0.25, 0.4, 0.5)))
    assert found.words == "does not carry over"
    assert "LDAM_adv" in found.weakest.name
    assert found.weakest.mean.interval().high < 0


def test_a_setting_where_the_opposite_is_shown_is_listed_beside_the_verdict():
    found = verdict("S07", table_1(ldam_adv=(0.12, 0.25, 0.05, 0.05)))
    [row] = claims_csv([found]).itertuples()
    assert (row.verdict, row.exceptions) == ("carries over", "stereo-0.5;stereo-0.6")
    assert "The opposite is shown at stereotyping 0.5, 0.6" in found.remarks


def test_an_undecided_claim_has_an_estimate_and_an_interval():
    found = verdict("S07", table_1(ldam_iw=PLAIN, columns={"rows": 200}))
    [row] = claims_csv([found]).itertuples()
    assert row.verdict == "undecided"
    assert row.low < 0 < row.high
    assert row.low < row.effect < row.high


def test_repeats_that_disagree_leave_a_claim_open_however_many_rows_there_are():
    barely = method("ldam_iw", [gap - 0.04 for gap in PLAIN], spread=0.15, rows=200_000)
    assert verdict("S07", table_1(without=["ldam_iw"]), barely).words == "undecided"


def test_equal_methods_are_seldom_told_apart():
    def finding(seed):
        options = {"settings": SKEW[1:], "rows": 300, "spread": 0.03, "seed": seed}
        names = "vanilla", "iw", "ldam_iw"
        return verdict("S19", *(method(name, [0.3, 0.3], **options) for name in names)).finding

    assert sum(finding(seed) in ("true", "false") for seed in range(40)) <= 4


def test_with_no_gap_anywhere_a_comparison_of_gaps_is_undecided():
    none = dict.fromkeys(["vanilla", "ldam_iw", "ldam_reg", "ldam_adv"], [0.02] * 4)
    found = verdict("S07", table_1(**none))
    assert (found.words, found.remarks) == ("undecided", "The plain model has no gap to close.")


@pytest.mark.parametrize(("cost", "expected"), [(0.015, "true"), (0.035, "false")])
def test_a_claims_own_tolerance_is_its_bound(cost, expected):
    costly = method("ldam_reg", FAIR, score=0.72 - cost)
    assert verdict("S08", table_1(without=["ldam_reg"]), costly).finding == expected


@pytest.mark.parametrize(("largest", "expected"), [(3, "open"), (100, "false")])
def test_nothing_is_decided_against_a_grid_that_stops_short_of_the_papers(largest, expected):
    worse = [gap + 0.06 for gap in PLAIN]
    grid = [
        method("ldam_adv", worse, config={"lam": lam}, dev=(0.72, gap))
        for lam, gap in ((1, 0.4), (largest, 0.3))
    ]
    assert verdict("S07", table_1(without=["ldam_adv"]), *grid).finding == expected


def test_a_collapsed_run_wins_no_comparison_of_gaps():
    collapsed = method("ldam_adv", [0] * 4, score=0.5, status="collapsed")
    found = verdict("S07", table_1(without=["ldam_adv"]), collapsed)
    assert found.words == "undecided"
    assert "collapsed" in found.remarks


def test_one_repeat_decides_nothing():
    found = verdict("S07", table_1(columns={"repeats": 1}))
    assert found.words == "undecided"
    assert found.weakest.mean.interval().low > 0


def test_a_claim_is_never_judged_on_a_part_of_its_settings():
    found = verdict("S07", [run for run in table_1() if run["setting"] != "stereo-0.7"])
    assert (found.words, found.remarks) == ("not run", "There are no runs at stereotyping 0.7.")


@pytest.mark.parametrize(
    ("origin", "word"),
    [("paper", "holds"), ("stand-in", "carries over"), ("generated", "no verdict")],
)
def test_only_the_papers_data_can_say_that_a_claim_holds(origin, word):
    assert verdict("S07", table_1(columns={"origin": origin})).words == word


@pytest.mark.parametrize(
    ("regularised", "expected"),
    [((0.2, 0.2, 0.2), "true"), ((0.05, 0.35, 0.2), "false"), ((0.3, 0.2, 0.25), "tie")],
)
def test_ranges_are_compared_whichever_settings_are_their_ends(regularised, expected):
    weighted = method("ldam_iw", (0.1, 0.2, 0.15), IMBALANCE)
    assert verdict("S12", weighted, method("ldam_reg", regularised, IMBALANCE)).finding == expected


def test_a_conclusion_is_no_stronger_than_its_claims():
    true, false = (verdict("S07", table_1(ldam_iw=gaps)) for gaps in (FAIR, [0.5] * 4))
    undecided = verdict("S07", table_1(ldam_iw=PLAIN, columns={"rows": 200}))
    assert conclusion_verdict([true, true]) == "carries over"
    assert conclusion_verdict([true, false]) == "carries over in part"
    assert conclusion_verdict([true, undecided]) == "undecided"
    assert conclusion_verdict([false, undecided]) == "does not carry over"


def test_records_that_match_the_printed_tables_give_their_effects_and_verdicts():
    verdicts = judge_claims(group_by_setting(as_printed(rows=20_000_000, origin="paper")))
    judged = {id: found for id, found in verdicts.items() if CLAIMS[id].source.methods}
    assert (len(verdicts), len(judged)) == (44, 27)
    for found in judged.values():
        # Three printed RIMs do not follow from Table 1, and Table 2's lower scores move a mean.
        for contrast in found.contrasts:
            assert contrast.mean.ours.value == pytest.approx(contrast.mean.published, abs=0.008)
    assert claims_csv([judged["S01"]]).exceptions.item() == "stereo-0.5"
    assert {id: found.broken_in_paper for id, found in judged.items() if found.broken_in_paper} == {
        "S01": ["stereo-0.5"],
        "S14": ["imbalance-0.7", "imbalance-0.8"],
        "W08": ["professions"],
    }
    assert {id: found.words for id, found in judged.items() if found.words != "holds"} == {
        "S14": "fails",  # LDAM_reg costs 0.027
        "W06": "holds in part",  # INLP's gap is only 0.005 wider
        "W08": "holds in part",  # plain training is 0.006 more accurate
    }


def token_runs(name, score, gap, setting="stereo-0.8", share=None, **details):
    config = {"epsilon": share or 0, "relative": True}
    details["epsilon_share"] = share or 0
    columns = {"dataset": "tweets_text", "finetuned": True, "config": config, "details": details}
    return runs(setting, name, score, gap, **columns)


def sweep(name, scores, setting="stereo-0.8"):
    pairs = zip((0.025, 0.175, 0.5, 1.65), scores, strict=True)
    return [
        run for share, pair in pairs for run in token_runs(name, *pair, setting, share, floor=0)
    ]


AS_CLAIMED = [(0.72, 0.3), (0.72, 0.1), (0.75, 0.09), (0.68, 0.1)]
OTHERWISE = [(0.76, 0.02), (0.70, 0.2), (0.70, 0.3), (0.74, 0.4)]


@pytest.mark.parametrize("id", ["W16", "W17", "W18", "W22"])
@pytest.mark.parametrize(("scores", "expected"), [(AS_CLAIMED, "true"), (OTHERWISE, "false")])
def test_claims_about_a_sweep_of_epsilon(id, scores, expected):
    static = sweep("perturb_word_static", [(0.72, 0.35), *[(0.72, 0.14)] * 3])
    plain = token_runs("finetuned", 0.7, 0.4)
    assert verdict(id, plain, static, sweep("perturb_word", scores)).finding == expected


@pytest.mark.parametrize("id", ["W14", "W15"])
@pytest.mark.parametrize(("frozen", "expected"), [((0.55, 0.15), "true"), ((0.65, 0.0), "false")])
def test_each_encoder_is_measured_from_its_own_baseline(id, frozen, expected):
    at = "stereo-0.6"
    plain = token_runs("finetuned", 0.75, 0.2, at) + token_runs("finetuned_frozen", 0.65, 0.2, at)
    arms = (
        sweep("perturb_word", [(0.72, 0.08)] * 4, at),
        sweep("perturb_word_frozen", [frozen] * 4, at),
    )
    assert verdict(id, plain, *arms).finding == expected


@pytest.mark.parametrize(("hits", "expected"), [(60, "true"), (95, "false")])
def test_the_probe_is_compared_before_and_after(hits, expected):
    before, after = (
        token_runs(name, 0.7, 0.2, probe_hits={"linear": [right] * 20, "rows": [100] * 20})
        for name, right in (("finetuned", 80), ("perturb_word", hits))
    )
    assert verdict("W19", before, after).finding == expected


@pytest.mark.parametrize(("adversarial", "expected"), [(0.05, "true"), (0.001, "false")])
def test_steadiness_is_the_move_between_late_epochs(adversarial, expected):
    both = (
        runs("stereo-0.8", name, 0.7, 0.1, dataset="tweets_text", details={"history": history})
        for name, move in (("adv", adversarial), ("perturb_sentence", 0.01))
        for history in [[0.1, 0.9, 0.7, 0.7 + move]]
    )
    assert verdict("W20", *both).finding == expected


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [((0.2, 0.1, 0.095, 0.2), "true"), ((0.2, 0.2, 0.2, 0.1), "false"), ((0.2, 0.1), "not run")],
)
def test_convergence_needs_later_epochs_that_gain_nothing(gaps, expected):
    history = [
        {"epoch": epoch, "macro_f1": 0.7, "gap_rms": gap} for epoch, gap in enumerate(gaps, start=1)
    ]
    assert verdict("W21", token_runs("perturb_word", 0.7, 0.1, history=history)).finding == expected


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [((0.05, 0.1, 0.18), ("true", "true")), ((0.4, 0.3, 0.15), ("false", "false"))],
)
def test_claims_about_the_area_under_a_frontier(gaps, expected):
    rivals = method("ldam_adv", [0.2] * 3, SKEW) + method("inlp", [0.3] * 3, SKEW)
    found = (verdict(id, rivals, method("ldam_reg", gaps, SKEW)).finding for id in ("S15", "S16"))
    assert tuple(found) == expected
