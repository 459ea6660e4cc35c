"""What a method is handed to learn from. Test rows are not part of it."""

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
    attribute: np.ndarray | None = None  # the number that `groups` are bins of; NaN where unknown
    inputs: Inputs | None = None  # for methods that make their own features

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Rows":
        """Consecutive row ids give views, so that a split of large features is not copied."""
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
    pool: Rows | None = None  # the training pool before resampling, for methods that ask for it
    encoder: "TokenEncoderParams | None" = None  # for methods that train one
    baseline: "Trained | None" = None  # the result of the method that `Method.baseline` names
    goal: Goal = field(default_factory=Goal)
    estimator: Any = None  # the user's, in the place of `auto`'s own base models
    classes: np.ndarray | None = None  # the labels that it is given, by class code

    @property
    def width(self) -> int:
        return self.train.features.shape[1]

    @property
    def counts(self) -> np.ndarray:
        """Training rows in each cell: [class, group]."""
        return cell_counts(self.train.labels, self.train.groups, self.shape)
