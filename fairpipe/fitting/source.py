"""What a model reads: which columns, and how they become its inputs. It is saved in model.json."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from fairpipe.data.scaling import MOST_LEVELS, Scaling
from fairpipe.encoders.hashing import HashingParams
from fairpipe.encoders.transformer import TransformerParams
from fairpipe.errors import FairpipeError
from fairpipe.schema import Params
from fairpipe.tables.categories import name_key
from fairpipe.tables.features import FeatureColumn, first_places
from fairpipe.tables.headers import folded, listed

_LEAST_CHANCE = 1e-6
_LINEAR_LOGITS = 4.0  # beyond, a score counts only by its logarithm


class TextEncoder(Params):
    params: Annotated[HashingParams | TransformerParams, Field(discriminator="kind")]
    weights: str | None = None  # tells whether a local encoder's files have changed since


class Scores(Params):
    """An existing model's: one column for the positive class of two, or one for each class."""

    columns: tuple[str, ...]
    positive: int | None = None
    knots: tuple[tuple[float, ...], ...] = ()  # of the `Scaling` of what are no probabilities

    @classmethod
    def of(
        cls, columns: Sequence[str], values: np.ndarray, classes: list[str], positive: int | None
    ) -> tuple[Self, np.ndarray]:
        """Also the place among `columns` of each column that it reads."""
        if len(columns) == 1 and len(classes) == 2:
            order = np.zeros(1, int)
        elif len(columns) == len(classes):
            order, positive = _by_class(columns, classes), None
        else:
            raise FairpipeError(
                f"there are {len(classes)} classes ({listed(classes)}) and {len(columns)} --score "
                "column(s). Give one for each class, or with two classes the positive one's."
            )
        names = tuple(columns[place] for place in order)
        if values.min() >= 0 and values.max() <= 1:
            return cls(columns=names, positive=positive), order
        [knots] = Scaling.fit(values.reshape(-1, 1), np.zeros(1, int)).knots
        return cls(columns=names, positive=positive, knots=knots.tolist()), order

    def notes(self, classes: list[str]) -> list[str]:
        if self.positive is None:
            pairs = (
                f"{one!r} for {name!r}" for one, name in zip(self.columns, classes, strict=True)
            )
            return [f"the scores were read as {', '.join(pairs)}"]
        if not self.knots:
            return []
        middle = np.interp(0, self.knots[1], self.knots[0])
        return [f"the scores are no probabilities, so the plain model cuts them at {middle:.4g}"]

    def logits(self, values: np.ndarray) -> np.ndarray:
        """[rows, classes], in the scores' own order. No stray value is far from the others."""
        if self.knots:
            logits = np.interp(values, self.knots[0], self.knots[1])
        else:
            values = values.clip(0, 1)
            against = values.max(axis=1, keepdims=True) if self.positive is None else 1 - values
            logits = np.log((values + _LEAST_CHANCE) / (against + _LEAST_CHANCE))
        logits = _LINEAR_LOGITS * np.arcsinh(logits / _LINEAR_LOGITS)
        return logits if self.positive is None else logits * np.eye(2)[self.positive]


class Groups(Params):
    """For a repair that is given each row's group."""

    columns: tuple[str, ...]
    bins: dict[str, tuple[float, ...]]
    names: tuple[str, ...]


class Source(Params):
    texts: tuple[str, ...] = ()
    encoder: TextEncoder | None = None
    features: tuple[FeatureColumn, ...] = ()
    scores: Scores | None = None
    groups: Groups | None = None
    sparse_width: PositiveInt | None = None  # of a matrix from Python
    wrapped: Literal["array", "frame", "text", "other"] | None = None  # what an estimator was given
    refuses_gaps: bool = False  # as format 1 does

    @property
    def columns(self) -> list[str]:
        named = (part.columns if part else () for part in (self.scores, self.groups))
        return [*self.texts, *(one.name for one in self.features), *sum(named, ())]

    @property
    def levels(self) -> tuple[int, ...]:
        """Of each column of the matrix: its number of categories, or 0."""
        return tuple(len(one.categories or ()) for one in self.features for _ in range(one.width))


def kept_categories(
    table: np.ndarray, columns: Sequence[FeatureColumn], trained: slice
) -> tuple[tuple[FeatureColumn, ...], list[str]]:
    """The commonest categories of the `trained` rows, and notes. `table` is recoded in place."""
    kept, notes = list(columns), []
    for index, (column, place) in enumerate(zip(columns, first_places(columns), strict=True)):
        if column.categories is not None:
            codes = table[trained, place]
            sizes = np.bincount(codes[~np.isnan(codes)].astype(int))
            commonest = np.argsort(-sizes, kind="stable")[:MOST_LEVELS]
            names = [column.categories[code] for code in sorted(commonest) if sizes[code]]
            kept[index] = replace(column, categories=tuple(names))
            if (found := np.count_nonzero(sizes)) > MOST_LEVELS:
                notes.append(
                    f"column {column.name!r} has {found:,} categories. The {MOST_LEVELS} commonest "
                    "are told apart, and the others are read as missing"
                )
            recode(table[:, place], column.categories, names)
    return tuple(kept), notes


def recode(codes: np.ndarray, found: Sequence[str], known: Sequence[str]) -> dict[str, int]:
    """In place, from codes of `found` to those of `known`. Returns the other names' rows."""
    places = {name_key(name): place for place, name in enumerate(known)}
    new = np.array([places.get(name_key(name), np.nan) for name in found] + [np.nan])
    old = np.nan_to_num(codes, nan=len(found)).astype(int)
    codes[:] = new[old]
    sizes = np.bincount(old, minlength=len(new))
    return {found[at]: int(sizes[at]) for at in np.flatnonzero(np.isnan(new[:-1])).tolist()}


def _by_class(columns: Sequence[str], classes: list[str]) -> np.ndarray:
    """By names that end in their class's, as probability_yes does; otherwise as they were given."""

    def named_class(column: str) -> int:
        fits = [at for at, name in enumerate(classes) if folded(column).endswith(folded(name))]
        return max(fits, key=lambda at: len(classes[at]), default=-1)

    named = list(map(named_class, columns))
    is_whole = sorted(named) == list(range(len(classes)))
    return np.argsort(named) if is_whole else np.arange(len(columns))
