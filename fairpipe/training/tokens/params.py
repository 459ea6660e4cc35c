"""The parameters of fine-tuning."""

import math
from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from fairpipe.evaluation.metrics import Scores
from fairpipe.schema import Params

Direction = Literal["cross_entropy", "entropy", "noise", "none"]


class TokenTrainingParams(Params):
    """The defaults are Wang et al.'s."""

    epochs: PositiveInt = 50
    patience: PositiveInt = 3  # epochs without a better checkpoint
    evaluations_per_epoch: PositiveInt = 1  # on dev
    batch_size: PositiveInt = 512
    hidden: NonNegativeInt = 300  # hidden width of the task and protected heads; 0 for none
    learning_rate: PositiveFloat = 1e-3  # for both heads
    encoder_learning_rate: PositiveFloat = 1e-3
    max_gradient_norm: PositiveFloat = 1
    protected_epochs: PositiveInt = 10  # for pre-training the protected head
    checkpoint_by_dto: bool = False  # choose by DTO, not by the lowest gap above a minimum accuracy


class Perturbation(Params):
    """One variant of the perturbation. The defaults are the paper's main method."""

    site: Literal["word", "sentence"] = "word"
    direction: Direction = "cross_entropy"
    train_encoder: bool = True
    update_protected_head: bool = True
    continuous: bool = False  # the protected head regresses `Rows.attribute`, and not its bins

    @property
    def uses_protected_head(self) -> bool:
        return self.direction in ("cross_entropy", "entropy")

    @property
    def regresses(self) -> bool:
        return self.continuous and self.uses_protected_head

    @model_validator(mode="after")
    def _has_an_objective(self) -> Self:
        if self.continuous and self.direction == "entropy":
            raise ValueError(
                "a regression has no entropy to raise: with a continuous attribute, use "
                "perturb_word, or train on its bins"
            )
        return self


def checkpoint_rank(
    scores: Scores, floor: float | None, by_dto: bool = False
) -> tuple[float, float]:
    """Sort key, lowest first: the gap (or DTO), then accuracy. Under `floor`, no gap counts."""
    if floor is None or math.isnan(scores.gap):
        return math.inf, -scores.accuracy
    if by_dto:
        return scores.dto, -scores.accuracy
    return scores.gap if scores.accuracy >= floor else math.inf, -scores.accuracy
