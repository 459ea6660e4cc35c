"""A user's own file as a corpus: the keys under `own.<name>.corpus`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from fairpipe.data.dataset import Dataset
from fairpipe.data.spec import TableSpec
from fairpipe.data.splitting import Seed
from fairpipe.data.table import read_dataset
from fairpipe.downloads import Download
from fairpipe.schema import Params


class TableParams(Params):
    kind: Literal["table"] = "table"
    file: str
    text: str
    label: str
    group: str | list[str] = Field(min_length=1)  # several columns give their combinations
    split: str | None = None  # a column of train, dev and test; otherwise the shares below apply
    unit: str | None = None  # rows that share this value stay in one split
    dev_share: float = Field(default=0.15, gt=0)
    test_share: float = Field(default=0.2, gt=0)
    seed: Seed = 1

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.dev_share + self.test_share >= 1:
            raise ValueError("dev_share and test_share must add up to less than 1")
        return self

    def downloads(self) -> list[Download]:
        return []

    def build(self) -> Dataset:
        groups = (self.group,) if isinstance(self.group, str) else tuple(self.group)
        others = self.model_dump(exclude={"kind", "file", "group"})
        return read_dataset(TableSpec(file=Path(self.file).expanduser(), groups=groups, **others))
