"""Wang et al.'s token-level methods, in which the encoder trains. docs/perturbation.md has them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt

from fairpipe.hardware import device_name
from fairpipe.methods.base import Grid, Method
from fairpipe.methods.colours import BLACK, BLUE, GREEN, GREY, INDIGO, ORANGE, PINK, SKY
from fairpipe.methods.nullspace import NullspaceParams, nullspace_heads
from fairpipe.storage import digest
from fairpipe.training.devices import has_bfloat16, matmul_precision
from fairpipe.training.predictor import Trained, status_of
from fairpipe.training.problem import Problem
from fairpipe.training.token_batches import TokenCorpus
from fairpipe.training.token_params import Direction, Perturbation, TokenTrainingParams
from fairpipe.training.token_predictor import TokenPredictor
from fairpipe.training.token_protected import ProtectedHead, pretrain_protected_head
from fairpipe.training.token_trainer import TokenJob, train_tokens
from fairpipe.training.workers import ComputeParams

_protected_heads: dict[str, ProtectedHead] = {}  # one for each seed serves every setting and ε
_latest: list[tuple[object, object, tuple[TokenCorpus, list[np.ndarray]]]] = []


def _tokenised(problem: Problem) -> tuple[TokenCorpus, list[np.ndarray]]:
    """A worker's consecutive runs mostly share their rows."""
    if not (_latest and _latest[0][0] is problem.train.texts and _latest[0][1] == problem.encoder):
        _latest[:] = [(problem.train.texts, problem.encoder, TokenCorpus.of(problem))]
    return _latest[0][2]


class TokenMethod(Method):
    reads, trains_encoder = "texts", True
    baseline: ClassVar[str | None] = "finetuned"
    # Only checkpoints within this of the baseline's dev accuracy compete on their gap.
    tolerance: float = Field(0.02, ge=0, le=1)

    def floor(self, problem: Problem) -> float | None:
        if problem.baseline is None:
            return None
        # Rounded, so that a loss of exactly `tolerance` counts as within it.
        return round(problem.baseline.details["dev_accuracy"] - self.tolerance, 12)


class PerturbWord(Perturbation, TokenMethod):
    name = "perturb_word"
    label, family, colour = "word perturbation", "paper", INDIGO
    default_grid: ClassVar[Grid] = {"epsilon": [0.05, 0.15, 0.3, 0.5]}
    epsilon: NonNegativeFloat = 0.1
    relative: bool = True  # ε is a share of the mean norm at the site, not a length
    looks: PositiveInt = 1  # times `training.looks_per_epoch`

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
        [config], device = configs, torch.device(device_name(compute.device))
        assert problem.encoder is not None
        corpus, (pool, train, dev) = _tokenised(problem)
        if config.regresses:
            corpus = corpus.with_attribute(problem)
        epsilon, share, head = config.epsilon, 0.0, None
        with matmul_precision(device, compute.tf32):
            if epsilon or config.uses_protected_head:
                key = digest(corpus.key(pool, dev), training.model_dump(), seed)
                if key not in _protected_heads:
                    head = pretrain_protected_head(corpus, pool, dev, training, seed, device)
                    _protected_heads[key] = head
                head = _protected_heads[key]
                epsilon *= head.mean_norms[config.site] if config.relative else 1
                share = epsilon / head.mean_norms[config.site]
            looks = {"looks_per_epoch": training.looks_per_epoch * config.looks}
            training, floor = training.model_copy(update=looks), config.floor(problem)
            bfloat16 = compute.mixed_precision and has_bfloat16(device)
            job = TokenJob(train, dev, training, config, seed, epsilon, floor, head, bfloat16)
            name = config.name + (f" (epsilon={config.epsilon:g})" if config.epsilon else "")
            fitted = train_tokens(corpus, replace(job, name=name), device)
        predictor = TokenPredictor(problem.encoder, corpus.tokens.vocabulary, fitted.weights)
        details = fitted.details | {"epsilon_share": share, "floor": floor}
        return [Trained(predictor, fitted.status, fitted.epoch, details=details)]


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
    """No perturbation: what choosing the checkpoint on its gap achieves alone."""

    name = "perturb_control"
    label, family, colour = "control (ε = 0)", "paper", GREY
    default_grid: ClassVar[Grid] = {}
    direction: Direction = "none"
    epsilon: NonNegativeFloat = 0.0


class Finetuned(PerturbControl):
    """Plain fine-tuning, at its most accurate checkpoint."""

    name = "finetuned"
    label, family, colour = "fine-tuned", "paper", BLACK
    baseline: ClassVar[str | None] = None


class FinetunedFrozen(Finetuned):
    """The task head alone: what the perturbation on a frozen encoder is measured from."""

    name = "finetuned_frozen"
    label, family, colour = "frozen encoder", "paper", ORANGE
    train_encoder: bool = False


class InlpFinetuned(TokenMethod):
    """INLP on the hidden layer of the plainly fine-tuned model."""

    name = "inlp_finetuned"
    label, family, colour = "INLP (fine-tuned)", "paper", GREEN
    default_grid: ClassVar[Grid] = {"directions": [1, 2, 5, 10, 20, 40]}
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
        plain, device = problem.baseline.network, device_name(compute.device)
        train, dev = (
            replace(rows, features=plain.layer("hidden", rows.texts, device))
            for rows in (problem.train, problem.dev)
        )
        counts = [config.directions for config in configs]
        layers = nullspace_heads(
            Problem(train, dev, problem.shape), counts, NullspaceParams(), seed
        )
        results = []
        for config, (weight, bias) in zip(configs, layers, strict=True):
            output = {"task_head.output.weight": weight, "task_head.output.bias": bias}
            predictor = replace(plain, weights=plain.weights | output)
            status = status_of(np.argmax(dev.features @ weight.T + bias, axis=1))
            details = {"floor": config.floor(problem)}
            results.append(Trained(predictor, status, problem.baseline.epoch, details=details))
        return results
