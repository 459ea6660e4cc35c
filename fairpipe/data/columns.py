"""The columns that a model reads. They are saved with it, so that new rows are read alike."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import AliasChoices, Field, PositiveInt

from fairpipe.data.inputs import MIN_UNITS
from fairpipe.data.scaling import MAX_LEVELS
from fairpipe.data.score_columns import ScoreColumns
from fairpipe.schema import Params
from fairpipe.tables import DEFAULT_OPTIONS, ReadOptions
from fairpipe.tables.features import FeatureColumn, column_offsets


class GroupColumns(Params):
    """How to read the groups, for a repaired model that takes each row's group as an input."""

    columns: tuple[str, ...]
    bins: dict[str, tuple[float, ...]]
    names: tuple[str, ...]


class InputColumns(Params):
    texts: tuple[str, ...] = ()
    encoder: dict[str, Any] | None = None  # a `TextEncoder`, which is slow to import
    features: tuple[FeatureColumn, ...] = ()
    scores: ScoreColumns | None = None
    groups: GroupColumns | None = None
    reading: ReadOptions = DEFAULT_OPTIONS
    given: tuple[str, ...] = ()  # the column names of an X from Python, in order, ids included
    sparse_width: PositiveInt | None = None  # the number of columns, if X is a sparse matrix
    wrapped: Literal["array", "frame", "text", "other"] | None = None  # a wrapped estimator's X
    # True for models saved in format 1. Format 2 has the other name.
    rejects_missing: bool = Field(
        default=False, validation_alias=AliasChoices("rejects_missing", "refuses_gaps")
    )

    @property
    def names(self) -> list[str]:
        others = [name for part in (self.scores, self.groups) if part for name in part.columns]
        return [*self.texts, *(feature.name for feature in self.features), *others]

    @property
    def levels(self) -> tuple[int, ...]:
        """The number of categories in each column of the feature matrix, or 0 if numeric."""
        return tuple(
            len(feature.categories or ()) for feature in self.features for _ in range(feature.width)
        )

    def without_rare_categories(
        self, table: np.ndarray, rows: np.ndarray, units: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Copies of these columns and the table, with categories rare in `rows` set to missing.

        A saved model lists its categories, so a rare one could reveal one person's data.
        """
        features, table = list(self.features), table.copy()
        for index, offset in enumerate(column_offsets(features)):
            if not (names := features[index].categories):
                continue
            width = len(names) + 1  # the last code is for a missing value
            codes = np.nan_to_num(table[:, offset], nan=len(names)).astype(np.int64)
            pairs = np.unique(units[rows] * np.int64(width) + codes[rows])
            sizes = np.bincount(pairs % width, minlength=width)[:-1]
            commonest = np.sort(np.argsort(-sizes, kind="stable")[:MAX_LEVELS])
            kept = commonest[sizes[commonest] >= MIN_UNITS]
            new_codes = np.full(width, np.nan)
            new_codes[kept] = np.arange(len(kept))
            table[:, offset] = new_codes[codes]
            features[index] = replace(features[index], categories=tuple(names[c] for c in kept))
        return self.model_copy(update={"features": tuple(features)}), table
