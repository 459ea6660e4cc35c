"""A user's own file as a corpus: the keys under `own.<name>.corpus`, and `compare`'s flags."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from fairpipe.data.dataset import Dataset
from fairpipe.data.splitting import Seed
from fairpipe.data.table import TableSpec, read_dataset
from fairpipe.downloads import Download
from fairpipe.errors import FairpipeError, as_user_error
from fairpipe.schema import Params

# Accepts a string or a list of strings.
Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class TableParams(Params):
    kind: Literal["table"] = "table"
    file: str
    label: str
    group: Names = Field(min_length=1)  # several columns give their combinations
    text: Names = ()
    features: Names = ()
    categorical: Names = ()
    exclude: Names = ()
    vectors: str | None = None  # a .npy file with a vector for each row of the table
    split: str | None = None  # a column of train, dev and test; otherwise the shares below apply
    unit: str | None = None  # rows that share this value stay in one split
    weight: str | None = None
    bins: dict[str, tuple[float, ...]] = Field(default_factory=dict)  # edges, by group column
    encoding: str | None = None
    missing: Names = ()
    dev_share: float = Field(default=0.15, gt=0)
    test_share: float = Field(default=0.2, gt=0)
    seed: Seed = 1

    @model_validator(mode="after")
    def _is_trainable(self) -> Self:
        if not (self.text or self.features or self.categorical or self.vectors):
            raise ValueError("name the inputs with text, features or vectors")
        if self.dev_share + self.test_share >= 1:
            raise ValueError("dev_share and test_share must add up to less than 1")
        return self

    def downloads(self) -> list[Download]:
        return []

    def build(self) -> Dataset:
        roles = self.model_dump(exclude={"kind", "file", "vectors"})
        spec = TableSpec(file=Path(self.file).expanduser(), **roles)
        vectors = _read_vectors(Path(self.vectors).expanduser()) if self.vectors else None
        return read_dataset(spec, vectors=vectors)


def _read_vectors(path: Path) -> np.ndarray:
    with as_user_error(f"{path} is not a .npy file of numbers", "Use numpy.save.", ValueError):
        array = np.lib.format.open_memmap(path, mode="r")
    if array.ndim != 2 or not array.size or array.dtype.kind not in "fiub":
        raise FairpipeError(
            f"{path} holds {array.dtype} values of shape {array.shape}, and must hold numbers of "
            "shape (rows, width)."
        )
    with np.errstate(over="ignore"):
        vectors = np.array(array, dtype=np.float32, order="C")
    if len(bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        raise FairpipeError(
            f"{path} has NaN or infinity in {len(bad):,} vector(s), first at index {bad[0]}."
        )
    return vectors
