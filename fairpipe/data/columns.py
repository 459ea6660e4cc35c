"""The columns that a model reads. They are saved with it, so that new rows are read alike."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt

from fairpipe.data.inputs import MIN_UNITS
from fairpipe.data.scaling import MAX_LEVELS
from fairpipe.data.score_columns import ScoreColumns
from fairpipe.schema import Params
from fairpipe.tables import DEFAULT_OPTIONS, ReadOptions
from fairpipe.tables.features import FeatureColumn, column_offsets


class GroupColumns(Params):
    """For a repair that is given each row's group."""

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
    given: tuple[str, ...] = ()  # every column of an X from Python, identifiers too, in order
    sparse_width: PositiveInt | None = None  # of a matrix from Python
    wrapped: Literal["array", "frame", "text", "other"] | None = None  # what an estimator was given
    refuses_gaps: bool = False  # a model of format 1 cannot read a missing value

    @property
    def names(self) -> list[str]:
        others = [name for part in (self.scores, self.groups) if part for name in part.columns]
        return [*self.texts, *(feature.name for feature in self.features), *others]

    @property
    def levels(self) -> tuple[int, ...]:
        """For each column of the feature matrix: its number of categories, or 0."""
        return tuple(
            len(feature.categories or ()) for feature in self.features for _ in range(feature.width)
        )

    def without_rare_categories(
        self, table: np.ndarray, rows: np.ndarray, units: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """These columns and the table, with the categories that are rare in `rows` made missing.

        A model names its categories, so a rare one could give away what one person wrote.
        """
        features, table = list(self.features), table.copy()
        for index, place in enumerate(column_offsets(features)):
            if not (names := features[index].categories):
                continue
            width = len(names) + 1  # the last code is for a missing value
            codes = np.nan_to_num(table[:, place], nan=len(names)).astype(np.int64)
            pairs = np.unique(units[rows] * np.int64(width) + codes[rows])
            sizes = np.bincount(pairs % width, minlength=width)[:-1]
            commonest = np.sort(np.argsort(-sizes, kind="stable")[:MAX_LEVELS])
            kept = commonest[sizes[commonest] >= MIN_UNITS]
            new_codes = np.full(width, np.nan)
            new_codes[kept] = np.arange(len(kept))
            table[:, place] = new_codes[codes]
            features[index] = replace(features[index], categories=tuple(names[c] for c in kept))
        return self.model_copy(update={"features": tuple(features)}), table
