"""What `fairpipe fit` was asked to do."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_METHOD = "auto"
EVERY_METHOD = "all"
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    """Columns are named as in the file; give either `text` or `features`."""

    file: Path
    out: Path
    label: str
    groups: tuple[str, ...]
    text: str | None = None
    features: tuple[str, ...] = ()
    split: str | None = None
    unit: str | None = None
    encoder: str = DEFAULT_ENCODER
    method: str = DEFAULT_METHOD
    max_gap: float | None = None
    seed: int = 0
