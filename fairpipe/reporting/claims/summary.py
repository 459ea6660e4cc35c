"""The verdicts as tables: the main conclusions, all of the claims, and claims.csv."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from fairpipe.pages.numbers import interval_text, number
from fairpipe.reporting.claims import subramanian, wang
from fairpipe.reporting.claims.contrasts import Contrast
from fairpipe.reporting.claims.verdicts import ClaimVerdict, Paper, conclusion_verdict, weakest_of
from fairpipe.reporting.labels import settings_label
from fairpipe.reporting.results import Setting, repeat_range
from fairpipe.reporting.tables import Bold, Row

PAPERS = (subramanian.PAPER, wang.PAPER)

_CSV_COLUMNS = [
    *("id", "verdict", "claim", "effect", "low", "high", "exceptions"),
    *("contrast", "needs_above", "published", "ties", "left_out", "remarks"),
]
_STATE_WORDS = {"true": "Shown.", "false": "Refuted.", "tie": "A tie.", "open": "Undecided."}


def judge_claims(settings: Sequence[Setting]) -> dict[str, ClaimVerdict]:
    """Judge both papers' claims, and return the verdicts by claim id."""
    return {claim.id: claim.judge(settings) for paper in PAPERS for claim in paper.claims}


@dataclass(frozen=True)
class Conclusion:
    """One of a paper's main conclusions, with the verdicts on the claims behind it."""

    text: str
    claims: list[ClaimVerdict]

    @property
    def verdict(self) -> str:
        return conclusion_verdict(self.claims).capitalize()

    @property
    def deciding_effect(self) -> Row:
        """The contrast that supports it least, or else the runs that it lacks."""
        claims = [claim for claim in self.claims if claim.finding != "true"] or self.claims
        if not (contrasts := [contrast for claim in claims for contrast in claim.contrasts]):
            return {"Effect": claims[0].missing}
        weakest = weakest_of(contrasts)
        remark = _STATE_WORDS["tie"] if weakest.state == "tie" else weakest.undecided_reason
        caveats = dict.fromkeys(verdict.claim.caveat for verdict in self.claims)
        return _evidence(weakest, " ".join(filter(None, [remark, *caveats])))

    @property
    def rows(self) -> list[Row]:
        """Table rows with the first and the weakest contrast of each claim."""
        is_mixed = any(c.finding != "true" and c.words != "no verdict" for c in self.claims)
        rows: list[Row] = []
        for claim in self.claims:
            if not claim.contrasts:
                rows.append({"Effect": claim.missing})
            for contrast in claim.contrasts:
                if contrast is claim.contrasts[0] or contrast is claim.weakest:
                    state = contrast.undecided_reason or _STATE_WORDS[contrast.state]
                    rows.append(_evidence(contrast, state if is_mixed else ""))
        rows[0] = {"Conclusion": Bold(self.text), "Verdict": Bold(self.verdict), **rows[0]}
        return rows


def conclusions(paper: Paper, verdicts: Mapping[str, ClaimVerdict]) -> list[Conclusion]:
    return [
        Conclusion(text, [verdicts[id] for id in ids]) for text, ids in paper.conclusions.items()
    ]


def claim_rows(paper: Paper, verdicts: Mapping[str, ClaimVerdict]) -> list[Row]:
    """Table rows for each claim and its weakest contrast, grouped by source table or figure."""
    rows: list[Row] = []
    for title, claims in groupby(paper.claims, key=lambda claim: claim.source.title):
        rows.append({"Claim": Bold(title.partition(", ")[2].capitalize())})
        for claim in claims:
            verdict = verdicts[claim.id]
            is_decided = verdict.words not in ("undecided", "no verdict", "not run")
            words = Bold(verdict.words) if is_decided else verdict.words
            row = {
                "Claim": f"{claim.id}. {claim.text}",
                "Verdict": words,
                "Effect": verdict.missing,
            }
            rows.append(
                row if verdict.missing else row | _evidence(verdict.weakest, verdict.remarks)
            )
    return rows


def claims_csv(verdicts: Iterable[ClaimVerdict]) -> pd.DataFrame:
    rows = []
    for verdict in verdicts:
        exceptions = [name for contrast in verdict.contrasts for name in contrast.exceptions]
        effects = [item for contrast in verdict.contrasts for item in contrast.effects.items()]
        left_out = [name for name, effect in effects if effect.has_no_gap]
        row: dict[str, object] = {
            "id": verdict.claim.id,
            "verdict": verdict.words,
            "claim": verdict.claim.text,
            "exceptions": ";".join(dict.fromkeys(exceptions)),
            "ties": ";".join(verdict.ties),
            "left_out": ";".join(dict.fromkeys(left_out)),
            "remarks": verdict.remarks,
        }
        if verdict.contrasts:
            weakest, interval = verdict.weakest, verdict.weakest.mean.interval()
            row |= {"effect": interval.value, "low": interval.low, "high": interval.high}
            row["contrast"] = f"{weakest.name}, at {settings_label(weakest.counted)}"
            row |= {"needs_above": float(weakest.threshold), "published": weakest.mean.published}
        rows.append(row)
    return pd.DataFrame(rows, columns=_CSV_COLUMNS)


def _evidence(contrast: Contrast, remark: str) -> Row:
    text = f"{contrast.name}, at {settings_label(contrast.counted)}"
    if contrast.threshold:
        text += f" (must exceed {contrast.threshold:g})".replace("-", "−")
    return {
        "Effect": f"{text}. {remark}".strip(),
        "Published": number(contrast.mean.published, signed=True),
        "Ours": interval_text(contrast.mean.interval(), signed=True),
        "Repeats": repeat_range(result.setting for result in contrast.mean.results),
    }
