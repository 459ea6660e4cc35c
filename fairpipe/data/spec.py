"""How to read a user's table. The command line imports this, so it imports little."""

from dataclasses import dataclass, field
from pathlib import Path

from fairpipe.tables import DEFAULT_OPTIONS, ReadOptions


@dataclass(frozen=True, kw_only=True)
class TableSpec:
    """Which column has which role, and how to split."""

    file: Path
    label: str
    groups: tuple[str, ...]
    text: str | tuple[str, ...] | None = None
    features: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()  # features whose numbers are names
    exclude: tuple[str, ...] = ()  # from the features
    scores: tuple[str, ...] = ()  # an existing model's
    threshold: float | None = None  # at which the existing model decides
    use_group: bool = False  # a repair reads the group to predict
    split: str | None = None
    unit: str | None = None
    weight: str | None = None
    bins: dict[str, tuple[float, ...]] = field(default_factory=dict)  # edges, by group column
    continuous: bool = False  # the one group column holds numbers, which are kept beside their bins
    reading: ReadOptions = DEFAULT_OPTIONS
    dev_share: float = 0.2
    test_share: float = 0.2
    seed: int = 0

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.text,) if isinstance(self.text, str) else self.text or ()

    @property
    def shares(self) -> dict[str, float]:
        train = 1 - self.dev_share - self.test_share
        return {"train": train, "dev": self.dev_share, "test": self.test_share}
