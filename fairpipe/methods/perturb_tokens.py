"""Wang et al.'s methods that fine-tune an encoder. See docs/perturbation.md."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt

from fairpipe.hardware import device_name
from fairpipe.methods.colours import BLACK, BLUE, GREEN, GREY, INDIGO, ORANGE, PINK, SKY
from fairpipe.methods.interface import Method
from fairpipe.methods.nullspace import NullspaceParams, nullspace_heads
from fairpipe.training.devices import has_bfloat16, matmul_precision
from fairpipe.training.predictor import Arrays, Trained, status_of
from fairpipe.training.problem import Problem
from fairpipe.training.tokens.batches import TokenCorpus
from fairpipe.training.tokens.params import Direction, Perturbation, TokenTrainingParams
from fairpipe.training.tokens.predictor import RecurrentPredictor, TokenPredictor, strip_prefix
from fairpipe.training.tokens.protected import protected_head
from fairpipe.training.tokens.trainer import TokenJob, train_tokens
from fairpipe.training.tokens.transformer import TransformerPredictor
from fairpipe.training.workers import ComputeParams


def _predictor(params: Any, weights: Arrays, vocabulary: list[Any]) -> TokenPredictor:
    build = TransformerPredictor.of if params.kind == "transformer" else RecurrentPredictor
    return build(
        params, strip_prefix("encoder", weights), strip_prefix("task_head", weights), vocabulary
    )


class TokenMethod(Method):
    reads, trains_encoder = "texts", True
    baseline: ClassVar[str | None] = "finetuned"
    tolerance: float = Field(0.02, ge=0, le=1)  # allowed drop from the baseline's dev accuracy

    def floor(self, problem: Problem) -> float | None:
        """The minimum dev accuracy for a checkpoint to be ranked by its gap."""
        if problem.baseline is None:
            return None
        # Rounded, so that a loss of exactly `tolerance` counts as within it.
        return round(problem.baseline.details["dev_accuracy"] - self.tolerance, 12)


class PerturbWord(Perturbation, TokenMethod):
    name = "perturb_word"
    label, family, colour = "word perturbation", "paper", INDIGO
    default_grid = {"epsilon": [0.05, 0.15, 0.3, 0.5]}
    epsilon: NonNegativeFloat = 0.1
    relative: bool = True  # ε is a share of the perturbed vectors' mean norm
    epochs: PositiveInt | None = None  # train for exactly this many, overriding `training`

    @property
    def needs_pool(self) -> bool:
        return True

    def block_key(self) -> tuple[Any, ...]:
        return (self,)

    @classmethod
    def train(
        cls,
        configs: Sequence[Self],
        problem: Problem,
        training: TokenTrainingParams,
        seed: int,
        compute: ComputeParams,
    ) -> list[Trained]:
        [config] = configs
        corpus, (pool, train, dev) = TokenCorpus.of(problem, config.regresses)
        device = torch.device(device_name(compute.device))
        epsilon, epsilon_share, head = config.epsilon, 0.0, None
        with matmul_precision(device, compute.tf32):
            if epsilon or config.uses_protected_head:
                head = protected_head(corpus, pool, dev, training, seed, device)
                if config.relative:
                    epsilon *= head.mean_norms[config.site]
                epsilon_share = epsilon / head.mean_norms[config.site]
            if epochs := config.epochs:
                training = training.model_copy(update={"epochs": epochs, "patience": epochs})
            floor = config.floor(problem)
            bfloat16 = compute.mixed_precision and has_bfloat16(device)
            name = config.name + (f" (epsilon={config.epsilon:g})" if config.epsilon else "")
            job = TokenJob(train, dev, training, config, seed, epsilon, floor, head, bfloat16, name)
            best = train_tokens(corpus, job, device)
        predictor = _predictor(problem.encoder, best.weights, corpus.tokens.vocabulary)
        details = {"history": best.history, "dev_accuracy": best.dev_accuracy}
        details |= {"epsilon_share": epsilon_share, "floor": floor}
        trained = Trained(predictor, best.status, best.epoch, details=details)
        return [replace(trained, dev_logits=best.dev_logits)]


class PerturbSentenceFinetuned(PerturbWord):
    name = "perturb_sentence_finetuned"
    label, family, colour = "sentence perturbation", "paper", BLUE
    site: Literal["word", "sentence"] = "sentence"


class PerturbEntropy(PerturbWord):
    name = "perturb_entropy"
    label, family, colour = "entropy perturbation", "paper", SKY
    direction: Direction = "entropy"
    update_protected_head: bool = False


class PerturbNoise(PerturbWord):
    name = "perturb_noise"
    label, family, colour = "random noise", "paper", GREY
    direction: Direction = "noise"


class PerturbWordFrozen(PerturbWord):
    name = "perturb_word_frozen"
    label, family, colour = "word (frozen encoder)", "paper", ORANGE
    baseline: ClassVar[str | None] = "finetuned_frozen"
    train_encoder: bool = False


class PerturbWordStatic(PerturbWord):
    name = "perturb_word_static"
    label, family, colour = "word (fixed head)", "paper", PINK
    update_protected_head: bool = False


class PerturbControl(PerturbWord):
    """No perturbation. It measures the effect of choosing the checkpoint by its gap."""

    name = "perturb_control"
    label, family, colour = "control (ε = 0)", "paper", GREY
    default_grid = {}
    direction: Direction = "none"
    epsilon: NonNegativeFloat = 0.0


class Finetuned(PerturbControl):
    """Plain fine-tuning. It has no baseline, so the most accurate checkpoint is kept."""

    name = "finetuned"
    label, family, colour = "fine-tuned", "paper", BLACK
    baseline: ClassVar[str | None] = None


class FinetunedFrozen(Finetuned):
    """Trains only the task head. It is the baseline of the perturbation on a frozen encoder."""

    name = "finetuned_frozen"
    label, family, colour = "frozen encoder", "paper", ORANGE
    train_encoder: bool = False


class InlpFinetuned(TokenMethod):
    """INLP on the hidden layer of the `finetuned` model."""

    name = "inlp_finetuned"
    label, family, colour = "INLP (fine-tuned)", "paper", GREEN
    default_grid = {"directions": [1, 2, 5, 10, 20, 40]}
    stackable_fields = ("directions",)
    directions: PositiveInt = 10

    @classmethod
    def train(
        cls,
        configs: Sequence[Self],
        problem: Problem,
        training: TokenTrainingParams,
        seed: int,
        compute: ComputeParams,
    ) -> list[Trained]:
        assert problem.baseline is not None
        plain, device = problem.baseline.predictor, device_name(compute.device)
        train, dev = (
            replace(rows, features=plain.hidden(plain.sentence_vectors(rows.texts, device)))
            for rows in (problem.train, problem.dev)
        )
        directions = [config.directions for config in configs]
        hidden_problem = Problem(train, dev, problem.shape)
        layers = nullspace_heads(hidden_problem, directions, NullspaceParams(), seed)
        results = []
        for config, layer in zip(configs, layers, strict=True):
            logits, details = layer(dev.features), {"floor": config.floor(problem)}
            status, epoch = status_of(logits.argmax(axis=1)), problem.baseline.epoch
            predictor = plain.with_output(layer)
            results.append(Trained(predictor, status, epoch, details=details, dev_logits=logits))
        return results
