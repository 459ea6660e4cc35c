"""Claims, and the verdict of the records on each claim and each main conclusion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from fairpipe.reporting.claims.contrasts import STATES, Contrast, Contrasts
from fairpipe.reporting.labels import and_list, settings_label
from fairpipe.reporting.published import PUBLISHED, NotRun, Published, Replication
from fairpipe.reporting.results import Setting

# Each finding's wording on the papers' own data, and on other data.
_WORDS = {
    "true": ("holds", "carries over"),
    "partly true": ("holds in part", "carries over in part"),
    "false": ("fails", "does not carry over"),
    "tie": ("no difference that matters", "no difference that matters"),
    "open": ("undecided", "undecided"),
    "not run": ("not run", "not run"),
}
_ROUNDING = 1e-9

Test = Callable[[Replication], Contrasts]


@dataclass(frozen=True)
class Claim:
    id: str
    text: str
    source: Published
    test: Test
    caveat: str  # a note on how our protocol affects the verdict

    def judge(self, settings: Sequence[Setting]) -> "ClaimVerdict":
        try:
            contrasts = list(self.test(Replication(self.source, settings)))
        except NotRun as missing:
            return ClaimVerdict(self, [], str(missing))
        return ClaimVerdict(self, [replace(each, among=len(contrasts)) for each in contrasts])


@dataclass(frozen=True)
class Paper:
    key: str  # in published.yaml
    title: str
    glossary: str  # what a reader must know to follow the conclusions
    conclusions: dict[str, list[str]]  # in plain words, with the ids of the claims behind each
    claims: list[Claim] = field(default_factory=list)

    def claim(self, source: str, caveat: str = "") -> Callable[[Test], None]:
        """Register a test as a claim. Its name is the claim's id, and its docstring the text."""

        def register(test: Test) -> None:
            published = PUBLISHED[f"{self.key}.{source}"]
            self.claims.append(
                Claim(test.__name__.upper(), test.__doc__ or "", published, test, caveat)
            )

        return register


@dataclass(frozen=True)
class ClaimVerdict:
    claim: Claim
    contrasts: Sequence[Contrast]  # none if it was not run
    missing: str = ""  # a message that names the missing runs

    @property
    def finding(self) -> str:
        states = {
            "true" if c.state == "tie" and c.is_non_inferiority else c.state for c in self.contrasts
        }
        if states == {"true", "tie"}:
            return "partly true"
        return min(states, key=STATES.index, default="not run")

    @property
    def settings(self) -> list[Setting]:
        return [result.setting for contrast in self.contrasts for result in contrast.mean.results]

    @property
    def words(self) -> str:
        return _in_words(self.finding, self.settings)

    @property
    def weakest(self) -> Contrast:
        return weakest_of(self.contrasts)

    @property
    def ties(self) -> list[str]:
        return [each.tied for each in self.contrasts if each.state == "tie" and each.tied]

    @property
    def broken_in_paper(self) -> list[str]:
        """The settings in which the paper's own numbers contradict the claim."""
        settings = {
            setting
            for contrast in self.contrasts
            for setting, effect in contrast.effects.items()
            if effect.published < contrast.bound - _ROUNDING
        }
        return sorted(settings)

    @property
    def remarks(self) -> str:
        """Notes on the verdict: why it is undecided, and its ties, exceptions and caveat."""
        if not self.contrasts:
            return self.missing
        reasons = [contrast.undecided_reason for contrast in self.contrasts]
        sentences = list(dict.fromkeys(reasons)) if self.finding == "open" else []
        opposite = [
            f"{settings_label(contrast.exceptions)} ({contrast.name})"
            for contrast in self.contrasts
            if contrast.exceptions and contrast.state != "false" and len(contrast.effects) > 1
        ]
        if self.ties:
            sentences.append(f"Tied: {'; '.join(self.ties)}.")
        if opposite:
            sentences.append(f"The opposite is shown at {and_list(opposite)}.")
        if broken := self.broken_in_paper:
            sentences.append(f"The paper's own table breaks it at {settings_label(broken)}.")
        return " ".join(filter(None, [*sentences, self.claim.caveat]))


def weakest_of(contrasts: Sequence[Contrast]) -> Contrast:
    """The contrast that decides the verdict, or comes nearest to changing it."""
    return min(contrasts, key=lambda c: (STATES.index(c.state), c.mean.ours.value - c.threshold))


def conclusion_verdict(claims: Sequence[ClaimVerdict]) -> str:
    """The verdict on a main conclusion, which holds only if all its claims do."""
    findings = {claim.finding for claim in claims}
    if len(findings) == 1:
        [finding] = findings
    elif findings & {"open", "not run"}:
        finding = "false" if "false" in findings else "open"
    else:
        finding = "partly true" if findings & {"true", "partly true"} else "false"
    return _in_words(finding, [setting for claim in claims for setting in claim.settings])


def _in_words(finding: str, settings: Sequence[Setting]) -> str:
    origins = {setting.first.origin for setting in settings}
    if "generated" in origins:
        return "no verdict"
    on_papers_data, on_other_data = _WORDS[finding]
    return on_papers_data if origins == {"paper"} else on_other_data
