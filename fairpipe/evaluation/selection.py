"""The rules that choose a configuration. They are handed dev scores and nothing else."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from fairpipe.evaluation.metrics import Scores, dto
from fairpipe.evaluation.records import Choice, Config, Status

# Subramanian et al.'s Tables 1 and 2, and the methods that their figures draw as frontiers.
TABLE_METHODS = ("vanilla", "ldam_cw", "ldam_iw", "ldam_reg", "ldam_adv", "adv")
FIGURE_POINTS = ("vanilla", "cw", "iw", "focal", "ldam", "ldam_cw", "ldam_iw")


class Candidate(NamedTuple):
    config: Config
    status: Status
    dev: Scores

    @property
    def gap(self) -> float:
        """If dev has no class with two groups, there is only macro-F1 to go by."""
        return 0.0 if math.isnan(self.dev.gap_rms) else self.dev.gap_rms


def choose_all(searched: Mapping[str, Sequence[Candidate]]) -> dict[str, dict[str, Choice]]:
    """Each method's choice under every rule that applies to it, as `SettingRuns.choices`."""
    main = {method: lowest_dto(candidates) for method, candidates in searched.items()}
    figure = {
        method: (lowest_gap if method == "ldam_iw" else best_f1)(searched[method])
        for method in FIGURE_POINTS
        if method in searched
    }
    table, floor = {}, 0.0
    if "inlp" in searched:
        table["inlp"] = best_harmonic_mean(searched["inlp"])
        floor = next(c.dev.macro_f1 for c in searched["inlp"] if c.config == table["inlp"].config)
    for method in TABLE_METHODS:
        if method in searched:
            has_dial = len(searched[method]) > 1  # the floor guides a choice; vanilla has none
            table[method] = fairest_above(searched[method], floor if has_dial else 0)
    return {"main": main, "table": table, "figure": figure}


def lowest_dto(candidates: Sequence[Candidate]) -> Choice:
    return _lowest(candidates, lambda c: float(dto(c.dev.macro_f1, c.gap)))


def best_f1(candidates: Sequence[Candidate]) -> Choice:
    return _lowest(candidates, lambda c: -c.dev.macro_f1)


def lowest_gap(candidates: Sequence[Candidate]) -> Choice:
    return _lowest(candidates, lambda c: c.gap)


def best_harmonic_mean(candidates: Sequence[Candidate]) -> Choice:
    def cost(candidate: Candidate) -> float:
        f1, fairness = candidate.dev.macro_f1, 1 - candidate.gap
        return -2 * f1 * fairness / (f1 + fairness) if f1 + fairness else 0.0

    return _lowest(candidates, cost)


def fairest_above(candidates: Sequence[Candidate], floor: float) -> Choice:
    """The lowest gap among those with at least INLP's macro-F1; failing that, the best macro-F1."""
    enough = [c for c in candidates if c.status == "ok" and c.dev.macro_f1 >= floor]
    if enough:
        return lowest_gap(enough)
    best = best_f1(candidates)
    return Choice(best.config, best.flag or "no run reached INLP's dev macro-F1; this is its best")


def _lowest(candidates: Sequence[Candidate], cost: Callable[[Candidate], float]) -> Choice:
    healthy = [candidate for candidate in candidates if candidate.status == "ok"]
    if healthy:
        return Choice(min(healthy, key=cost).config)
    return Choice(min(candidates, key=cost).config, "every run collapsed or diverged")
