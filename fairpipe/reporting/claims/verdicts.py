"""A verdict on each claim and each main conclusion, with the numbers behind it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import fmean
from typing import Literal

from fairpipe.reporting.claims import subramanian, wang
from fairpipe.reporting.claims.contrasts import Contrast, Outcome, judge
from fairpipe.reporting.claims.sources import Claim, NotRun, PrintedScores
from fairpipe.reporting.labels import listed, places_label
from fairpipe.reporting.results import Benchmark

PAPERS = (subramanian.PAPER, wang.PAPER)

Finding = Literal["true", "partly true", "false", "tie", "open", "not run"]

_ON_THE_PAPERS_DATA = {"true": "holds", "partly true": "holds in part", "false": "fails"}
_ON_OTHER_DATA = {
    "true": "carries over",
    "partly true": "carries over in part",
    "false": "does not carry over",
}
_ON_ANY_DATA = {"tie": "no difference that matters", "open": "undecided"}
_ROUNDING = 1e-9


@dataclass(frozen=True)
class ClaimVerdict:
    claim: Claim
    outcomes: Sequence[Outcome]  # none if it was not run
    missing: str = ""

    @cached_property
    def finding(self) -> Finding:
        states = {
            "true" if outcome.state == "tie" and outcome.contrast.tie_supports else outcome.state
            for outcome in self.outcomes
        }
        for state in "false", "open":
            if state in states:
                return state
        if states == {"true", "tie"}:
            return "partly true"
        return states.pop() if states else "not run"

    @property
    def origins(self) -> set[str]:
        terms = [term for outcome in self.outcomes for term in outcome.contrast.terms]
        return {result.first.origin for term in terms for result in [*term.favoured, *term.opposed]}

    @property
    def verdict(self) -> str:
        return _in_words(self.finding, self.origins)

    @property
    def is_decided(self) -> bool:
        return self.verdict not in ("undecided", "no verdict", "not run")

    @property
    def weakest(self) -> Outcome:
        """The contrast that decides the verdict, or comes nearest to changing it."""

        def strength(outcome: Outcome) -> tuple[int, float]:
            place = ("false", "open", "tie", "true").index(outcome.state)
            return place, outcome.interval.value - outcome.contrast.threshold

        return min(self.outcomes, key=strength)

    @property
    def exceptions(self) -> list[str]:
        """The single settings in which the opposite is shown."""
        return list(dict.fromkeys(place for each in self.outcomes for place in each.exceptions))

    @property
    def ties(self) -> list[str]:
        tied = (outcome.contrast.tied for outcome in self.outcomes if outcome.state == "tie")
        return list(filter(None, tied))

    @property
    def left_out(self) -> list[str]:
        """The settings with no gap to close."""
        contrasts = [outcome.contrast for outcome in self.outcomes]
        places = (term.place for each in contrasts for term in each.terms if term.has_no_gap)
        return list(dict.fromkeys(places))

    @property
    def remarks(self) -> str:
        """What a reader needs beside the verdict and its weakest contrast."""
        if not self.outcomes:
            return self.missing
        opposite = [
            f"{places_label(outcome.exceptions)} ({outcome.contrast.name})"
            for outcome in self.outcomes
            if outcome.exceptions and outcome.state != "false" and len(outcome.contrast.terms) > 1
        ]
        broken = contradicted_by_paper(self.claim)
        sentences = [
            *dict.fromkeys(outcome.obstacle for outcome in self.outcomes),
            f"Tied: {'; '.join(self.ties)}." if self.ties else "",
            f"The opposite is shown at {listed(opposite)}." if opposite else "",
            f"The paper's own table breaks it at {places_label(broken)}." if broken else "",
            self.claim.caveat,
        ]
        return " ".join(filter(None, sentences))

    def published(self, outcome: Outcome) -> float:
        """The same contrast in the paper's table, over the same settings. NaN for a figure."""
        if not (printed := printed_contrasts(self.claim)):
            return math.nan
        place = next(index for index, each in enumerate(self.outcomes) if each is outcome)
        counted = {term.place for term in outcome.contrast.counted_terms}
        return fmean(term.effect.value for term in printed[place].terms if term.place in counted)


def conclusion_verdict(claims: Sequence[ClaimVerdict]) -> str:
    """A main conclusion is upheld only if all the claims behind it are."""
    findings = {claim.finding for claim in claims}
    finding: Finding
    if len(findings) == 1:
        [finding] = findings
    elif findings & {"open", "not run"}:
        finding = "false" if "false" in findings else "open"
    else:
        finding = "partly true" if findings & {"true", "partly true"} else "false"
    return _in_words(finding, {origin for claim in claims for origin in claim.origins})


def judge_claims(benchmark: Benchmark) -> dict[str, ClaimVerdict]:
    """By id."""
    return {claim.id: judge_claim(claim, benchmark) for paper in PAPERS for claim in paper.claims}


@cache
def printed_contrasts(claim: Claim) -> list[Contrast]:
    table = claim.exhibit.table
    return list(claim.contrasts(PrintedScores(table))) if table else []


def contradicted_by_paper(claim: Claim) -> list[str]:
    """The settings in which the paper's own numbers break the claim."""
    places = (
        term.place
        for contrast in printed_contrasts(claim)
        for term in contrast.terms
        if term.effect.value < contrast.bound - _ROUNDING
    )
    return sorted(set(places))


def judge_claim(claim: Claim, benchmark: Benchmark) -> ClaimVerdict:
    try:
        contrasts = list(claim.contrasts(claim.exhibit.scores(benchmark)))
    except NotRun as missing:
        return ClaimVerdict(claim, [], str(missing))
    return ClaimVerdict(claim, [judge(contrast, len(contrasts)) for contrast in contrasts])


def _in_words(finding: Finding, origins: Collection[str]) -> str:
    """Only the papers' own data can say that a claim holds or fails."""
    if finding == "not run":
        return finding
    if "generated" in origins:
        return "no verdict"
    words = _ON_THE_PAPERS_DATA if set(origins) == {"paper"} else _ON_OTHER_DATA
    return (words | _ON_ANY_DATA)[finding]
