"""Cross-entropy with a weight for each class or cell: CW, FOCAL, IW and `balanced`."""

from pydantic import NonNegativeFloat
from torch import Tensor

from fairpipe.methods.base import StackedMethod
from fairpipe.methods.class_weights import Beta, effective_weights, within_class_weights
from fairpipe.methods.colours import GREY, WINE
from fairpipe.training.layers import Heads, cross_entropy
from fairpipe.training.stack import Batch


class _Reweighted(StackedMethod):
    def row_losses(self, heads: Heads, batch: Batch) -> Tensor:
        """Each row's unweighted loss ℓ: [heads, batch]. LDAM overrides it with the margin loss."""
        return cross_entropy(self.logits(heads, batch.inputs), batch.labels)


class ClassWeighted(_Reweighted):
    """Σ a_y ℓ / Σ a_y"""

    name = "cw"
    label, family, colour = "CW", "paper", GREY
    beta: Beta = 0.9999

    def constants(self, counts: Tensor) -> Heads:
        weights = effective_weights(counts.sum(dim=1), self.beta)
        return super().constants(counts) | {"class_weights": weights}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        weights = heads["class_weights"][:, batch.labels]
        return (weights * self.row_losses(heads, batch)).sum(dim=1) / weights.sum(dim=1)


class Focal(ClassWeighted):
    """mean (1 − exp(−u))^γ u with u = a_y ℓ: class-weighted, as Subramanian et al. ran it."""

    name = "focal"
    label, family, colour = "FOCAL", "paper", GREY
    gamma: NonNegativeFloat = 1.0

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        weighted = heads["class_weights"][:, batch.labels] * self.row_losses(heads, batch)
        miss = (1 - (-weighted).exp()).clamp_min(1e-12)  # at 0, γ < 1 has no finite gradient
        return (miss ** heads["gamma"][:, None] * weighted).mean(dim=1)


class _CellWeighted(_Reweighted):
    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        return (batch.of_cell(heads["cell_weights"]) * self.row_losses(heads, batch)).mean(dim=1)


class InstanceWeighted(_CellWeighted):
    """mean ω_yg ℓ, with ω from the cell's effective number of rows."""

    name = "iw"
    label, family, colour = "IW", "paper", GREY
    beta: Beta = 0.9999

    def constants(self, counts: Tensor) -> Heads:
        return super().constants(counts) | {"cell_weights": effective_weights(counts, self.beta)}


class Balanced(_CellWeighted):
    """mean ω_yg ℓ, with true inverse frequencies within each class."""

    name = "balanced"
    label, family, colour = "balanced", "baseline", WINE

    def constants(self, counts: Tensor) -> Heads:
        return {"cell_weights": within_class_weights(counts)}
