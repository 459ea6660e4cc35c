"""The claims of Subramanian et al. 2021. The tolerances are our reading of their words."""

from collections.abc import Iterator
from itertools import permutations

from fairpipe.reporting.claims.contrasts import Contrast, LargestDifference, Term
from fairpipe.reporting.claims.sources import Claim, Exhibit, Paper, Score, ScoreSource, change
from fairpipe.reporting.labels import (
    IMBALANCE,
    METRIC_LABELS,
    SKEW,
    STEREO,
    SURGEON_NURSE,
    places_label,
)
from fairpipe.reporting.published import published_tables

TABLE_1 = Exhibit.of(published_tables()["subramanian2021.table1"])
TABLE_2 = Exhibit.of(published_tables()["subramanian2021.table2"])
FIGURE_2 = Exhibit("Subramanian et al., Figure 2", "tweets", False, "figure")
FIGURE_3 = Exhibit("Subramanian et al., Figure 3", None, False, "figure")

FIGURE_POINTS = ("vanilla", "cw", "iw", "focal", "ldam", "ldam_cw", "ldam_iw")
FIGURE_LINES = ("ldam_reg", "ldam_adv", "inlp")

_VARIANTS = ("ldam_reg", "ldam_adv", "ldam_iw")
_IN_TABLE_1 = ("vanilla", "inlp", *_VARIANTS, "adv")
_IN_TABLE_2 = ("vanilla", "inlp", "ldam_cw", *_VARIANTS)
_ERODED = ("ldam_iw", "ldam_adv", "adv")
_EXTREME = SKEW[1:]
_BIOS = [SURGEON_NURSE]
_RISING = "stereotyping 0.8 against 0.5"


def _loss(scores: ScoreSource, metric: str, method: str) -> Score:
    """What the method loses between no stereotyping and the most."""
    return scores.score(metric, method, STEREO[0]) - scores.score(metric, method, STEREO[-1])


def _loses_more_than(scores: ScoreSource, metric: str, method: str, bound: float) -> Contrast:
    term = change(_RISING, _loss(scores, metric, method))
    return Contrast(
        f"{METRIC_LABELS[metric]} lost by {scores.label(method)}", metric, [term], bound
    )


def _loses_at_most(scores: ScoreSource, metric: str, method: str, bound: float) -> Contrast:
    loss = _loss(scores, metric, method)
    term = change(_RISING, Score(loss.estimate * -1, loss.results))
    name = f"{METRIC_LABELS[metric]} gained by {scores.label(method)}"
    return Contrast(name, metric, [term], -bound)


def _vanilla_loses_most(scores: ScoreSource) -> Iterator[Contrast]:
    for method in _VARIANTS:
        excess = _loss(scores, "macro_f1", "vanilla") - _loss(scores, "macro_f1", method)
        plain, label = scores.label("vanilla"), scores.label(method)
        name = f"Macro-F1 lost: {plain} minus {label}"
        yield Contrast(name, "macro_f1", [change(_RISING, excess)], tied=f"{plain} and {label}")


def _largest_exceeds(name: str, metric: str, place: str, *sides: list[Score]) -> Contrast:
    effect = LargestDifference(*([score.estimate for score in side] for side in sides))
    results = [result for side in sides for score in side for result in score.results]
    return Contrast(name, metric, [Term(place, effect, results, results)])


def _regulariser_varies_less(scores: ScoreSource) -> Iterator[Contrast]:
    def moves(method: str) -> list[Score]:
        fairness = [scores.score("fairness", method, setting) for setting in IMBALANCE]
        return [first - second for first, second in permutations(fairness, 2)]

    name, place = "Range of fairness: LDAM_iw minus LDAM_reg", places_label(IMBALANCE)
    yield _largest_exceeds(name, "fairness", place, moves("ldam_iw"), moves("ldam_reg"))


def _lead_shrinks(scores: ScoreSource) -> Iterator[Contrast]:
    """The lead is over the better rival, so it shrinks if the largest deficit grows."""

    def deficits(setting: str) -> list[Score]:
        own, *rivals = (scores.score("area", method, setting) for method in FIGURE_LINES)
        return [rival - own for rival in rivals]

    name, place = "Fall in LDAM_reg's lead in area", "skew 95/95 against natural skew"
    yield _largest_exceeds(name, "area", place, deficits(SKEW[-1]), deficits(SKEW[0]))


_CLAIMS = [
    Claim(
        "S01",
        TABLE_1,
        "With balanced classes, no method is less fair than vanilla.",
        lambda scores: scores.leads(
            "fairness", _IN_TABLE_1, ["vanilla"], STEREO, tie_supports=True
        ),
    ),
    Claim(
        "S02",
        TABLE_1,
        "Stereotyping costs vanilla more macro-F1 than it costs LDAM_iw, LDAM_reg or LDAM_adv.",
        _vanilla_loses_most,
    ),
    Claim(
        "S03",
        TABLE_1,
        "Stereotyping costs LDAM_iw, LDAM_adv and ADV at most 0.03 of macro-F1.",
        lambda scores: [_loses_at_most(scores, "macro_f1", method, 0.03) for method in _ERODED],
    ),
    Claim(
        "S04",
        TABLE_1,
        "Stereotyping costs LDAM_iw, LDAM_adv and ADV more than 0.05 of fairness.",
        lambda scores: [_loses_more_than(scores, "fairness", method, 0.05) for method in _ERODED],
    ),
    Claim(
        "S05",
        TABLE_1,
        "As stereotyping rises, INLP stays fair and pays for it in macro-F1.",
        lambda scores: [
            _loses_at_most(scores, "fairness", "inlp", 0.05),
            _loses_more_than(scores, "macro_f1", "inlp", 0.05),
        ],
    ),
    Claim(
        "S06",
        TABLE_1,
        "LDAM_reg balances macro-F1 and fairness best, by their harmonic mean.",
        lambda scores: scores.leads(
            "trade_off", ["ldam_reg"], ["ldam_adv", "adv", "ldam_iw", "inlp", "vanilla"], STEREO
        ),
    ),
    Claim(
        "S07",
        TABLE_1,
        "With balanced classes, LDAM_iw, LDAM_reg and LDAM_adv all beat vanilla on fairness.",
        lambda scores: scores.leads("fairness", _VARIANTS, ["vanilla"], STEREO),
    ),
    Claim(
        "S08",
        TABLE_1,
        "With balanced classes, LDAM_iw, LDAM_reg and LDAM_adv cost at most 0.025 of macro-F1.",
        lambda scores: scores.leads("macro_f1", _VARIANTS, ["vanilla"], STEREO, by=-0.025),
    ),
    Claim(
        "S09",
        TABLE_2,
        "Under class imbalance, no method reaches a higher macro-F1 than LDAM_cw.",
        lambda scores: scores.leads(
            "macro_f1", ["ldam_cw"], _IN_TABLE_2, IMBALANCE, tie_supports=True
        ),
    ),
    Claim(
        "S10",
        TABLE_2,
        "Under class imbalance, no method is less fair than LDAM_cw.",
        lambda scores: scores.leads(
            "fairness", _IN_TABLE_2, ["ldam_cw"], IMBALANCE, tie_supports=True
        ),
    ),
    Claim(
        "S11",
        TABLE_2,
        "At the highest imbalance, LDAM_iw balances macro-F1 and fairness best.",
        lambda scores: scores.leads("trade_off", ["ldam_iw"], _IN_TABLE_2, IMBALANCE[-1:]),
    ),
    Claim(
        "S12",
        TABLE_2,
        "Imbalance moves LDAM_reg's fairness less than LDAM_iw's.",
        _regulariser_varies_less,
    ),
    Claim(
        "S13",
        TABLE_2,
        "Under class imbalance, LDAM_iw, LDAM_reg and LDAM_adv all beat vanilla on fairness.",
        lambda scores: scores.leads("fairness", _VARIANTS, ["vanilla"], IMBALANCE),
    ),
    Claim(
        "S14",
        TABLE_2,
        "Under class imbalance, LDAM_iw, LDAM_reg and LDAM_adv cost at most 0.025 of macro-F1.",
        lambda scores: scores.leads("macro_f1", _VARIANTS, ["vanilla"], IMBALANCE, by=-0.025),
    ),
    Claim(
        "S15",
        FIGURE_2,
        "On tweets, LDAM_reg's frontier covers more area than LDAM_adv's or INLP's.",
        lambda scores: scores.leads("area", ["ldam_reg"], FIGURE_LINES, SKEW),
    ),
    Claim(
        "S16",
        FIGURE_2,
        "LDAM_reg's lead in frontier area is smaller at the most extreme skew.",
        _lead_shrinks,
    ),
    Claim(
        "S17",
        FIGURE_2,
        "Of the methods shown as single points, none is less fair than LDAM_cw.",
        lambda scores: scores.leads(
            "fairness", FIGURE_POINTS, ["ldam_cw"], SKEW, tie_supports=True
        ),
    ),
    Claim(
        "S18",
        FIGURE_2,
        "Under extreme skew, weighting by class alone is less fair than doing nothing.",
        lambda scores: scores.leads("fairness", ["vanilla"], ["cw", "focal", "ldam_cw"], _EXTREME),
    ),
    Claim(
        "S19",
        FIGURE_2,
        "Under extreme skew, adding LDAM's margins to IW makes it fairer.",
        lambda scores: scores.leads("fairness", ["ldam_iw"], ["iw"], _EXTREME),
    ),
    Claim(
        "S20",
        FIGURE_3,
        "On biographies, LDAM_reg's frontier covers more area than LDAM_adv's or INLP's.",
        lambda scores: scores.leads("area", ["ldam_reg"], FIGURE_LINES, _BIOS),
    ),
    Claim(
        "S21",
        FIGURE_3,
        "On biographies, the three least fair methods are FOCAL, LDAM and LDAM_cw.",
        lambda scores: scores.leads(
            "fairness", ["vanilla", "cw", "iw", "ldam_iw"], ["focal", "ldam", "ldam_cw"], _BIOS
        ),
    ),
    Claim(
        "S22",
        FIGURE_3,
        "On biographies, fairness rises from vanilla to IW to LDAM_iw.",
        lambda scores: [
            *scores.leads("fairness", ["iw"], ["vanilla"], _BIOS),
            *scores.leads("fairness", ["ldam_iw"], ["iw"], _BIOS),
        ],
    ),
]

PAPER = Paper(
    "Subramanian et al. 2021: fair losses under class imbalance",
    _CLAIMS,
    {
        "Correcting only for class imbalance makes a model less fair.": ["S10", "S18"],
        "Their three losses that know the group are fairer than plain training.": ["S07", "S13"],
        "Those losses cost almost no macro-F1.": ["S08", "S14"],
        "Penalising the gap directly (LDAM_reg) gives the best trade-off.": ["S06", "S15"],
    },
    "Vanilla is plain training, and LDAM a loss with wider margins for rare classes. CW and "
    "LDAM_cw weight the classes. LDAM_iw weights each class and group, LDAM_reg penalises "
    "differences between the groups, and LDAM_adv trains against an adversary.",
)
