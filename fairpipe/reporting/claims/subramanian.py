"""The claims of Subramanian et al. 2021. The tolerances are our reading of their words."""

from itertools import permutations

from fairpipe.reporting.claims.contrasts import Contrast, Contrasts, LargestDifference, leads
from fairpipe.reporting.claims.verdicts import Paper
from fairpipe.reporting.labels import IMBALANCE, METRIC_LABELS, SKEW, STEREO, settings_label
from fairpipe.reporting.published import Effect, Replication

PAPER = Paper(
    key="subramanian2021",
    title="Subramanian et al. 2021: fair losses under class imbalance",
    glossary="Vanilla is plain training, and LDAM a loss with wider margins for rare classes. CW "
    "and LDAM_cw weight the classes. LDAM_iw weights each class and group, LDAM_reg penalises "
    "differences between the groups, and LDAM_adv trains against an adversary. Their rival ADV "
    "has three adversaries and no margins.",
    conclusions={
        "Correcting only for class imbalance makes a model less fair.": ["S10", "S18"],
        "Their three losses that know the group are fairer than plain training.": ["S07", "S13"],
        "Those losses cost almost no macro-F1.": ["S08", "S14"],
        "Penalising the gap directly (LDAM_reg) gives the best trade-off.": ["S06", "S15"],
    },
)
FIGURE_POINTS = ("vanilla", "cw", "iw", "focal", "ldam", "ldam_cw", "ldam_iw")
FIGURE_LINES = ("ldam_reg", "ldam_adv", "inlp")

_VARIANTS = ("ldam_reg", "ldam_adv", "ldam_iw")
_IN_TABLE_1 = ("vanilla", "inlp", *_VARIANTS, "adv")
_IN_TABLE_2 = ("vanilla", "inlp", "ldam_cw", *_VARIANTS)
_STEREO_LABEL = "stereotyping 0.8 against 0.5"


def _drop(ours: Replication, metric: str, method: str) -> Effect:
    """How far the method's score drops from the lowest stereotyping to the highest."""
    return ours.score(metric, method, STEREO[0]) - ours.score(metric, method, STEREO[-1])


def _drops_over(ours: Replication, metric: str, method: str, bound: float) -> Contrast:
    name = f"{METRIC_LABELS[metric]} lost by {ours.result(method).label}"
    return Contrast(name, metric, {_STEREO_LABEL: _drop(ours, metric, method)}, bound)


def _drops_at_most(ours: Replication, metric: str, method: str, bound: float) -> Contrast:
    name = f"{METRIC_LABELS[metric]} gained by {ours.result(method).label}"
    return Contrast(name, metric, {_STEREO_LABEL: -_drop(ours, metric, method)}, -bound)


@PAPER.claim("table1")
def s01(ours: Replication) -> Contrasts:
    """With balanced classes, no method is less fair than vanilla."""
    return leads(ours, "fairness", _IN_TABLE_1, ["vanilla"], or_ties=True)


@PAPER.claim("table1")
def s02(ours: Replication) -> Contrasts:
    """Stereotyping costs vanilla more macro-F1 than it costs LDAM_iw, LDAM_reg or LDAM_adv."""
    for method in _VARIANTS:
        excess = _drop(ours, "macro_f1", "vanilla") - _drop(ours, "macro_f1", method)
        label = ours.result(method).label
        name = f"Macro-F1 lost: vanilla minus {label}"
        yield Contrast(name, "macro_f1", {_STEREO_LABEL: excess}, tied=f"vanilla and {label}")


@PAPER.claim("table1")
def s03(ours: Replication) -> Contrasts:
    """Stereotyping costs LDAM_iw, LDAM_adv and ADV at most 0.03 of macro-F1."""
    return [_drops_at_most(ours, "macro_f1", name, 0.03) for name in ("ldam_iw", "ldam_adv", "adv")]


@PAPER.claim("table1")
def s04(ours: Replication) -> Contrasts:
    """Stereotyping costs LDAM_iw, LDAM_adv and ADV more than 0.05 of fairness."""
    return [_drops_over(ours, "fairness", name, 0.05) for name in ("ldam_iw", "ldam_adv", "adv")]


@PAPER.claim("table1")
def s05(ours: Replication) -> Contrasts:
    """As stereotyping rises, INLP stays fair and pays for it in macro-F1."""
    yield _drops_at_most(ours, "fairness", "inlp", 0.05)
    yield _drops_over(ours, "macro_f1", "inlp", 0.05)


@PAPER.claim("table1")
def s06(ours: Replication) -> Contrasts:
    """LDAM_reg balances macro-F1 and fairness best, by their harmonic mean."""
    return leads(ours, "trade_off", ["ldam_reg"], ["ldam_adv", "adv", "ldam_iw", "inlp", "vanilla"])


@PAPER.claim("table1")
def s07(ours: Replication) -> Contrasts:
    """With balanced classes, LDAM_iw, LDAM_reg and LDAM_adv all beat vanilla on fairness."""
    return leads(ours, "fairness", _VARIANTS, ["vanilla"])


@PAPER.claim("table1")
def s08(ours: Replication) -> Contrasts:
    """With balanced classes, LDAM_iw, LDAM_reg and LDAM_adv cost at most 0.025 of macro-F1."""
    return leads(ours, "macro_f1", _VARIANTS, ["vanilla"], by=-0.025)


@PAPER.claim("table2")
def s09(ours: Replication) -> Contrasts:
    """Under class imbalance, no method reaches a higher macro-F1 than LDAM_cw."""
    return leads(ours, "macro_f1", ["ldam_cw"], _IN_TABLE_2, or_ties=True)


@PAPER.claim("table2")
def s10(ours: Replication) -> Contrasts:
    """Under class imbalance, no method is less fair than LDAM_cw."""
    return leads(ours, "fairness", _IN_TABLE_2, ["ldam_cw"], or_ties=True)


@PAPER.claim("table2")
def s11(ours: Replication) -> Contrasts:
    """At the highest imbalance, LDAM_iw balances macro-F1 and fairness best."""
    return leads(ours, "trade_off", ["ldam_iw"], _IN_TABLE_2, IMBALANCE[-1:])


@PAPER.claim("table2")
def s12(ours: Replication) -> Contrasts:
    """Imbalance moves LDAM_reg's fairness less than LDAM_iw's."""

    def changes(method: str) -> list[Effect]:
        fairness = [ours.score("fairness", method, setting) for setting in IMBALANCE]
        return [first - second for first, second in permutations(fairness, 2)]

    effects = {
        settings_label(IMBALANCE): LargestDifference.between(
            changes("ldam_iw"), changes("ldam_reg")
        )
    }
    yield Contrast("Range of fairness: LDAM_iw minus LDAM_reg", "fairness", effects)


@PAPER.claim("table2")
def s13(ours: Replication) -> Contrasts:
    """Under class imbalance, LDAM_iw, LDAM_reg and LDAM_adv all beat vanilla on fairness."""
    return leads(ours, "fairness", _VARIANTS, ["vanilla"])


@PAPER.claim("table2")
def s14(ours: Replication) -> Contrasts:
    """Under class imbalance, LDAM_iw, LDAM_reg and LDAM_adv cost at most 0.025 of macro-F1."""
    return leads(ours, "macro_f1", _VARIANTS, ["vanilla"], by=-0.025)


@PAPER.claim("figure2")
def s15(ours: Replication) -> Contrasts:
    """On tweets, LDAM_reg's frontier covers more area than LDAM_adv's or INLP's."""
    return leads(ours, "area", ["ldam_reg"], FIGURE_LINES)


@PAPER.claim("figure2")
def s16(ours: Replication) -> Contrasts:
    """LDAM_reg's lead in frontier area is smaller at the most extreme skew."""

    def deficits(setting: str) -> list[Effect]:
        ldam_reg, *rivals = (ours.score("area", method, setting) for method in FIGURE_LINES)
        return [rival - ldam_reg for rival in rivals]

    # The lead is over the better rival, so it shrinks if the largest deficit grows.
    fall = LargestDifference.between(deficits(SKEW[-1]), deficits(SKEW[0]))
    effects = {"skew 95/95 against natural skew": fall}
    yield Contrast("Fall in LDAM_reg's lead in area", "area", effects)


@PAPER.claim("figure2")
def s17(ours: Replication) -> Contrasts:
    """Of the methods shown as single points, none is less fair than LDAM_cw."""
    return leads(ours, "fairness", FIGURE_POINTS, ["ldam_cw"], or_ties=True)


@PAPER.claim("figure2")
def s18(ours: Replication) -> Contrasts:
    """Under extreme skew, weighting by class alone is less fair than doing nothing."""
    return leads(ours, "fairness", ["vanilla"], ["cw", "focal", "ldam_cw"], SKEW[1:])


@PAPER.claim("figure2")
def s19(ours: Replication) -> Contrasts:
    """Under extreme skew, adding LDAM's margins to IW makes it fairer."""
    return leads(ours, "fairness", ["ldam_iw"], ["iw"], SKEW[1:])


@PAPER.claim("figure3")
def s20(ours: Replication) -> Contrasts:
    """On biographies, LDAM_reg's frontier covers more area than LDAM_adv's or INLP's."""
    return leads(ours, "area", ["ldam_reg"], FIGURE_LINES)


@PAPER.claim("figure3")
def s21(ours: Replication) -> Contrasts:
    """On biographies, the three least fair methods are FOCAL, LDAM and LDAM_cw."""
    return leads(ours, "fairness", ["vanilla", "cw", "iw", "ldam_iw"], ["focal", "ldam", "ldam_cw"])


@PAPER.claim("figure3")
def s22(ours: Replication) -> Contrasts:
    """On biographies, fairness rises from vanilla to IW to LDAM_iw."""
    yield from leads(ours, "fairness", ["iw"], ["vanilla"])
    yield from leads(ours, "fairness", ["ldam_iw"], ["iw"])
