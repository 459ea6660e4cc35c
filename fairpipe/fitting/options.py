"""What `fit` is told besides its rows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fairpipe.data.dataset import RowIds
from fairpipe.encoders.tokens import TokenEncoderParams
from fairpipe.evaluation.goal import Goal
from fairpipe.fitting import DEFAULT_ENCODER, DEFAULT_METHOD
from fairpipe.methods.interface import Method
from fairpipe.schema import Params
from fairpipe.search.store import RunStore
from fairpipe.tables.notes import say_notes
from fairpipe.training.workers import ComputeParams

Grids = Mapping[str, Sequence[Method]]  # configurations, under the names that they are reported by


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    goal: Goal = field(default_factory=Goal)
    method: str = DEFAULT_METHOD  # or "all". Its default grid is searched, unless `grids` is given.
    grids: Grids | None = None
    # By default the dataset's splits. Any but train, dev and train_pool are only scored.
    rows: RowIds | None = None
    training: Params | None = None  # by default it follows from the number of rows
    encoder: str = DEFAULT_ENCODER  # for texts that come without vectors
    token_encoder: TokenEncoderParams | None = None  # by default, `encoder` is fine-tuned
    estimator: Any = None  # a user's classifier, in the place of `auto`'s own models
    classes: np.ndarray | None = None  # the labels that it is to be given, by code
    seed: int = 0
    compute: ComputeParams = field(default_factory=ComputeParams)
    store: RunStore | None = None
    keep_weights: Collection[str] = ()  # the grids whose runs keep their predictors
    build_model: bool = True  # false stops after the choice, for a caller that wants only the runs
    notify: Callable[[list[str]], None] = say_notes  # is given each note as soon as it is known
