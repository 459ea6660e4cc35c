"""The verdicts as tables: the main conclusions, all of the claims, and claims.csv."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from math import isnan

import pandas as pd

from fairpipe.pages.numbers import interval_text, number
from fairpipe.reporting.claims import subramanian, wang
from fairpipe.reporting.claims.contrasts import STATES, Contrast
from fairpipe.reporting.claims.verdicts import ClaimVerdict, Paper, conclusion_verdict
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


def conclusion_summaries(paper: Paper, verdicts: Mapping[str, ClaimVerdict]) -> list[Row]:
    """Each conclusion's verdict, with the reason unless it holds in full."""
    rows = []
    for text, ids in paper.conclusions.items():
        claims = [verdicts[id] for id in ids]
        row = {"Conclusion": text, "Verdict": conclusion_verdict(claims).capitalize()}
        doubted = [claim for claim in claims if claim.finding != "true"]
        if contrasts := [claim.weakest for claim in doubted if claim.contrasts]:
            weakest = min(contrasts, key=lambda contrast: STATES.index(contrast.state))
            remark = _STATE_WORDS["tie"] if weakest.state == "tie" else weakest.undecided_reason
            evidence = _evidence(weakest, remark)
            published = "" if isnan(weakest.mean.published) else ", and the paper's {Published}"
            row["Reason"] = ("{Effect} Ours is {Ours}" + published + ".").format_map(evidence)
        elif doubted:
            row["Reason"] = doubted[0].missing
        rows.append(row)
    return rows


def conclusion_rows(paper: Paper, verdicts: Mapping[str, ClaimVerdict]) -> list[Row]:
    """Table rows for each conclusion, with the first and the weakest contrast of its claims."""
    rows = []
    for text, ids in paper.conclusions.items():
        claims = [verdicts[id] for id in ids]
        is_mixed = any(claim.finding != "true" and claim.words != "no verdict" for claim in claims)
        evidence = []
        for claim in claims:
            if not claim.contrasts:
                evidence.append({"Effect": claim.missing})
            for contrast in claim.contrasts:
                if contrast is claim.contrasts[0] or contrast is claim.weakest:
                    state = contrast.undecided_reason or _STATE_WORDS[contrast.state]
                    evidence.append(_evidence(contrast, state if is_mixed else ""))
        verdict = conclusion_verdict(claims).capitalize()
        rows.append({"Conclusion": Bold(text), "Verdict": Bold(verdict), **evidence[0]})
        rows += evidence[1:]
    return rows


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
