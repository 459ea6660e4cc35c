"""Plain cross-entropy: the model that every other is measured against."""

from torch import Tensor

from fairpipe.methods.base import StackedMethod
from fairpipe.methods.colours import BLACK
from fairpipe.training.layers import Heads, cross_entropy
from fairpipe.training.network import Network
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.stack import Batch
from fairpipe.training.workers import ComputeParams


class Vanilla(StackedMethod):
    name = "vanilla"
    label, family, colour = "vanilla", "paper", BLACK

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        return cross_entropy(self.logits(heads, batch.inputs), batch.labels).mean(dim=1)


def train_plain(
    problem: Problem, training: TrainingParams, seed: int, compute: ComputeParams
) -> Trained[Network]:
    """Train a vanilla head, for the methods that start from one."""
    return Vanilla.train([Vanilla()], problem, training, seed, compute)[0]
