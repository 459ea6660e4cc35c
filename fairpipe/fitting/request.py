"""What `fairpipe fit` or `fairpipe repair` was asked to do, in the user's names."""

from dataclasses import dataclass
from pathlib import Path

from fairpipe.data.spec import TableSpec
from fairpipe.evaluation.criteria import RECALL
from fairpipe.evaluation.goal import MIN_ROWS
from fairpipe.fitting import DEFAULT_ENCODER, DEFAULT_METHOD


@dataclass(frozen=True, kw_only=True)
class FitRequest(TableSpec):
    out: Path
    encoder: str = DEFAULT_ENCODER
    method: str = DEFAULT_METHOD
    device: str = "auto"
    criterion: str = RECALL.name
    positive: str | None = None
    min_rows: int = MIN_ROWS
    max_gap: float | None = None
    min_recall: float | None = None
    command: str | None = None  # as typed, for the card
