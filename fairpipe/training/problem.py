"""The data and settings that a method trains on. Test rows are not part of them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from fairpipe.data.inputs import Inputs
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.metrics import cell_counts
from fairpipe.schema import Params

if TYPE_CHECKING:
    from fairpipe.encoders.tokens import TokenEncoderParams
    from fairpipe.training.predictor import Trained


class TrainingParams(Params):
    hidden: NonNegativeInt = 300  # width of the tanh layer; 0 makes the head linear
    learning_rate: PositiveFloat = 1e-3
    batch_size: PositiveInt = 128
    epochs: PositiveInt = 12
    patience: PositiveInt = 11  # epochs without a higher dev macro-F1 before a head stops
    restore_best: bool = True  # false scores the last epoch, as Subramanian et al. did


@dataclass(frozen=True)
class Rows:
    features: np.ndarray  # float32 [rows, width]
    labels: np.ndarray  # class codes
    groups: np.ndarray  # group codes; -1 is unknown
    texts: np.ndarray | None = None  # for methods that read them
    units: np.ndarray | None = None  # equal for rows that are not independent
    weights: np.ndarray | None = None
    attribute: np.ndarray | None = None  # the continuous value binned into `groups`; NaN if unknown
    inputs: Inputs | None = None  # for methods that make their own features

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Rows":
        """Select rows. Consecutive ids give views, so that large features are not copied."""
        is_range = rows.dtype != bool and len(rows) and (np.diff(rows) == 1).all()
        index = slice(rows[0], rows[-1] + 1) if is_range else rows

        def taken(column: Any) -> Any:
            if isinstance(column, np.memmap):
                return np.array(column[index])
            return None if column is None else column[index]

        return Rows(*map(taken, vars(self).values()))


@dataclass(frozen=True)
class Problem:
    train: Rows
    dev: Rows
    shape: tuple[int, int]  # classes, groups
    pool: Rows | None = None  # all training rows before resampling, if `Method.needs_pool`
    encoder: "TokenEncoderParams | None" = None  # for methods that train one
    baseline: "Trained | None" = None  # the result of the method that `Method.baseline` names
    goal: Goal = field(default_factory=Goal)
    estimator: Any = None  # the user's classifier, which replaces `auto`'s base models
    classes: np.ndarray | None = None  # the original label of each class code, for `estimator`

    @property
    def width(self) -> int:
        return self.train.features.shape[1]

    @property
    def counts(self) -> np.ndarray:
        """Training rows in each cell: [class, group]."""
        return cell_counts(self.train.labels, self.train.groups, self.shape)
