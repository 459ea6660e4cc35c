"""A model's inputs for some rows, before any scaling."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

# A model keeps a category or an n-gram only if this many distinct rows or units have it.
MIN_UNITS = 5


@dataclass(frozen=True)
class Inputs:
    """Any of the parts may be absent."""

    table: np.ndarray | None = None  # [rows, columns]; NaN is missing, and a category is its code
    levels: tuple[int, ...] = ()  # each column's number of categories (0 if numeric); may be empty
    vectors: np.ndarray | None = None  # an encoder's output, or the user's vectors
    sparse: Any = None
    texts: np.ndarray | None = None  # [rows, columns], for n-grams
    scores: np.ndarray | None = None  # an existing model's raw scores, later logits [rows, classes]
    groups: np.ndarray | None = None  # only if a repair takes groups as input; -1 is unknown
    raw: Any = field(default=None, repr=False)  # for a wrapped estimator

    @property
    def parts(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if v is not None and k != "levels"}

    def __len__(self) -> int:
        part = next(iter(self.parts.values()))
        return int(part.shape[0])

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, **{name: take_rows(part, rows) for name, part in self.parts.items()})


def take_rows(part: Any, rows: Any) -> Any:
    """Select rows by position from an array, a sparse matrix or a pandas object."""
    return getattr(part, "iloc", part)[rows]
