"""Wang et al.'s model: a task head and a protected head on one encoder.

δ = ε G / ‖G‖, where G is the gradient of the protected objective at the word vectors or at the
sentence vector. The task loss uses only the perturbed input. The protected head predicts the group:
its loss uses only the clean input, and updates only that head.
"""

import copy
from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from fairpipe.encoders.onednn import use_onednn
from fairpipe.training.perturbation import (
    protected_loss,
    protected_objective,
    scale_by_abs_z,
    scaled_direction,
)
from fairpipe.training.tokens.batches import TokenBatch, TokenCorpus
from fairpipe.training.tokens.params import Perturbation

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "gelu": nn.GELU}
Module = TypeVar("Module", bound=nn.Module)


def to_device(device: torch.device | str, module: Module) -> Module:
    """Move the module to `device`. On a CPU, also switch it to oneDNN's faster linear layers."""
    use_onednn(module.to(device))
    return module


class MlpHead(nn.Module):
    def __init__(self, width: int, hidden: int, outputs: int, activation: str = "tanh") -> None:
        super().__init__()
        layers = [nn.Linear(width, hidden), ACTIVATIONS[activation]()] if hidden else []
        self.hidden = nn.Sequential(*layers)
        self.output = nn.Linear(hidden or width, outputs)

    def forward(self, sentences: Tensor) -> Tensor:
        return self.output(self.hidden(sentences))


class TokenModel(nn.Module):
    def __init__(self, corpus: TokenCorpus, hidden: int, seed: int) -> None:
        """Every method starts from the same weights for a seed."""
        super().__init__()
        self.encoder = copy.deepcopy(corpus.encoder)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.encoder.init_weights()
            self.task_head = MlpHead(
                self.encoder.width, hidden, corpus.shape[0], self.encoder.head_activation
            )
            outputs = corpus.shape[1] if corpus.attribute is None else 1
            self.protected_head = MlpHead(self.encoder.width, hidden, outputs)
        self.eval()  # the method has no dropout

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.task_head(self.encoder(ids, mask))


class PerturbedLoss:
    def __init__(
        self, model: TokenModel, variant: Perturbation, epsilon: float, noise: torch.Generator
    ) -> None:
        self.model, self.variant, self.epsilon, self.noise = model, variant, epsilon, noise

    def __call__(self, batch: TokenBatch) -> Tensor:
        vectors, to_sentences = self.vectors_at_site(batch)
        delta, head_loss = self.perturbation(batch, vectors.detach(), to_sentences)
        logits = self.model.task_head(to_sentences(vectors + delta))
        return cross_entropy(logits, batch.labels) + head_loss

    def vectors_at_site(self, batch: TokenBatch) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return the vectors to perturb, and the function that maps them to sentence vectors."""
        encoder = self.model.encoder
        if self.variant.site == "sentence":
            return encoder(batch.ids, batch.mask), lambda sentences: sentences
        return encoder.embed(batch.ids, batch.mask), lambda words: encoder.pool(words, batch.mask)

    def perturbation(
        self, batch: TokenBatch, clean: Tensor, to_sentences: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return δ, and the protected head's loss, which is zero if that head is not trained."""
        direction, head = self.variant.direction, self.model.protected_head
        head_loss = clean.new_zeros(())
        if direction == "none":
            return torch.zeros_like(clean), head_loss
        if direction == "noise":
            gradient = torch.randn(clean.shape, generator=self.noise, device=clean.device)
        else:
            sentences = to_sentences(clean.requires_grad_())
            objective = protected_objective(head(sentences), batch.groups, direction)
            (gradient,) = torch.autograd.grad(objective.sum(), clean)
            if self.variant.update_protected_head:
                head_loss = protected_loss(head(sentences.detach()), batch.groups)
        if self.variant.site == "word":
            gradient = gradient * batch.mask.unsqueeze(-1)
        delta = scaled_direction(gradient, self.epsilon)
        return scale_by_abs_z(delta, batch.groups) if self.variant.regresses else delta, head_loss
