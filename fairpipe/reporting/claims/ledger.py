"""The verdicts as tables: the main conclusions, all the claims, and claims.csv."""

from collections.abc import Iterable, Mapping
from itertools import groupby

import pandas as pd

from fairpipe.pages.numbers import interval_text, number
from fairpipe.reporting.claims.contrasts import Outcome
from fairpipe.reporting.claims.sources import Paper
from fairpipe.reporting.claims.verdicts import ClaimVerdict, conclusion_verdict
from fairpipe.reporting.tables import Bold

_CSV_COLUMNS = [
    *("id", "verdict", "claim", "effect", "low", "high", "exceptions"),
    *("contrast", "needs_above", "published", "ties", "left_out", "remarks"),
]
_STATES = {"true": "Shown.", "false": "Refuted.", "tie": "A tie.", "open": "Undecided."}


def conclusions(paper: Paper, verdicts: Mapping[str, ClaimVerdict]) -> list[dict[str, str]]:
    """Each claim's leading contrast, and its weakest if that is another."""
    rows = []
    for text, ids in paper.conclusions.items():
        claims = [verdicts[id] for id in ids]
        cells: dict[str, str] = {
            "Conclusion": Bold(text),
            "Verdict": Bold(conclusion_verdict(claims).capitalize()),
        }
        is_mixed = any(
            claim.finding != "true" and claim.verdict != "no verdict" for claim in claims
        )
        for claim in claims:
            shown = list(claim.outcomes[:1])
            if shown and claim.weakest is not shown[0]:
                shown.append(claim.weakest)
            for outcome in shown:
                state = f" {outcome.obstacle or _STATES[outcome.state]}" if is_mixed else ""
                effect = _effect_cells(claim, outcome)
                rows.append(cells | {"Effect": f"{_described(outcome)}.{state}"} | effect)
                cells = dict.fromkeys(cells, "")
    return rows


def claim_rows(paper: Paper, verdicts: Mapping[str, ClaimVerdict]) -> list[dict[str, str]]:
    rows = []
    blank = dict.fromkeys(["Claim", "Verdict", "Its weakest contrast", "Published", "Ours"], "")
    for title, claims in groupby(paper.claims, key=lambda claim: claim.exhibit.title):
        rows.append(blank | {"Claim": Bold(title.partition(", ")[2].capitalize())})
        for claim in claims:
            verdict = verdicts[claim.id]
            word = Bold(verdict.verdict) if verdict.is_decided else verdict.verdict
            row = {"Claim": f"{claim.id}. {claim.text}", "Verdict": word}
            if not verdict.outcomes:
                rows.append(row | {"Its weakest contrast": verdict.remarks})
                continue
            evidence = f"{_described(verdict.weakest)}. {verdict.remarks}".strip()
            rows.append(
                row | {"Its weakest contrast": evidence} | _effect_cells(verdict, verdict.weakest)
            )
    return rows


def claims_csv(verdicts: Iterable[ClaimVerdict]) -> pd.DataFrame:
    rows = []
    for verdict in verdicts:
        row: dict[str, object] = {
            "id": verdict.claim.id,
            "verdict": verdict.verdict,
            "claim": verdict.claim.text,
            "exceptions": ";".join(verdict.exceptions),
            "ties": ";".join(verdict.ties),
            "left_out": ";".join(verdict.left_out),
            "remarks": verdict.remarks,
        }
        if verdict.outcomes:
            weakest = verdict.weakest
            row |= {
                "effect": weakest.interval.value,
                "low": weakest.interval.low,
                "high": weakest.interval.high,
                "contrast": f"{weakest.contrast.name}, at {weakest.contrast.places}",
                "needs_above": float(weakest.contrast.threshold),
                "published": verdict.published(weakest),
            }
        rows.append(row)
    return pd.DataFrame(rows, columns=_CSV_COLUMNS)


def _described(outcome: Outcome) -> str:
    contrast = outcome.contrast
    threshold = f"{contrast.threshold:g}".replace("-", "−")
    bound = f" (needs over {threshold})" if contrast.bound else ""
    tie = f" (down to {threshold} is a tie, which counts)" if contrast.tie_supports else ""
    return f"{contrast.name}, at {contrast.places}{bound}{tie}"


def _effect_cells(verdict: ClaimVerdict, outcome: Outcome) -> dict[str, str]:
    return {
        "Published": number(verdict.published(outcome), signed=True),
        "Ours": interval_text(outcome.interval, signed=True),
    }
