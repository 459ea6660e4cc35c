"""Fine-tune an encoder and its heads, and keep the best checkpoint on dev."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from fairpipe.evaluation.metrics import Scores, count_table
from fairpipe.progress import throttled_say
from fairpipe.training.devices import mixed_precision
from fairpipe.training.predictor import Arrays, Status, status_of
from fairpipe.training.tokens.batches import Batcher, TokenBatch, TokenCorpus
from fairpipe.training.tokens.model import PerturbedLoss, TokenModel, to_device
from fairpipe.training.tokens.params import Perturbation, TokenTrainingParams, checkpoint_rank
from fairpipe.training.tokens.protected import ProtectedHead


@dataclass(frozen=True)
class TokenJob:
    train: np.ndarray  # row ids
    dev: np.ndarray
    training: TokenTrainingParams
    variant: Perturbation
    seed: int
    epsilon: float = 0  # an absolute L2 norm, not relative to the vectors' norm
    floor: float | None = None  # the minimum dev accuracy; see `checkpoint_rank`
    protected_head: ProtectedHead | None = None
    bfloat16: bool = False  # autocast the training steps; weights and dev scores stay float32
    name: str = "fine-tuning"  # shown in progress messages


@dataclass(frozen=True)
class Checkpoint:
    weights: Arrays  # the `TokenModel`'s state dict
    status: Status
    epoch: float
    dev_accuracy: float
    dev_logits: np.ndarray | None
    history: list[dict[str, float | None]]  # the dev scores at each evaluation of the whole run


def train_tokens(corpus: TokenCorpus, job: TokenJob, device: torch.device) -> Checkpoint:
    model = to_device(device, TokenModel(corpus, job.training.hidden, job.seed))
    model.encoder.requires_grad_(job.variant.train_encoder)
    if job.protected_head:
        model.protected_head.load_state_dict(job.protected_head.weights)
    batcher = Batcher(corpus, job.training.batch_size, device)
    labels, groups = corpus.labels[job.dev], corpus.groups[job.dev]

    def weights() -> Arrays:
        return {name: tensor.cpu().numpy().copy() for name, tensor in model.state_dict().items()}

    best, best_rank = Checkpoint(weights(), "diverged", 0.0, 0.0, None, []), (math.inf, math.inf)
    vectors = None
    for epoch in train_between_evaluations(model, batcher, job):
        if vectors is None or job.variant.train_encoder:
            vectors = batcher.apply(model.encoder, job.dev)
        logits = model.task_head(vectors).numpy(force=True)
        if not np.isfinite(logits).all():
            return replace(best, status="diverged")
        predictions = logits.argmax(axis=1)
        scores = Scores.from_counts(count_table(labels, groups, predictions, corpus.shape))
        defined = {
            name: None if math.isnan(score) else score for name, score in vars(scores).items()
        }
        best.history.append({"epoch": epoch} | defined)
        rank = checkpoint_rank(scores, job.floor, job.training.checkpoint_by_dto)
        if rank < best_rank:
            status, best_rank = status_of(predictions), rank
            best = Checkpoint(weights(), status, epoch, scores.accuracy, logits, best.history)
        if round(epoch - best.epoch, 9) >= job.training.patience:
            break
    return best


def train_between_evaluations(
    model: TokenModel, batcher: Batcher, job: TokenJob
) -> Iterator[float]:
    """Train, and yield the fractional epoch whenever it is time to evaluate on dev."""
    training, rows = job.training, job.train
    noise = torch.Generator(batcher.device).manual_seed(job.seed)
    loss = PerturbedLoss(model, job.variant, job.epsilon, noise)
    encoder = list(model.encoder.parameters())
    task, protected = list(model.task_head.parameters()), list(model.protected_head.parameters())
    optimiser = torch.optim.Adam(task + protected, training.learning_rate, fused=True)
    optimiser.add_param_group({"params": encoder, "lr": training.encoder_learning_rate})
    steps, count = batcher.count(rows), training.evaluations_per_epoch
    evaluated_steps = {math.ceil(index * steps / count) for index in range(1, count + 1)}
    rng, report = np.random.default_rng(job.seed), throttled_say()

    def accumulate(parts: list[TokenBatch]) -> None:
        """Accumulate the gradient of the mean loss over all the parts' rows."""
        optimiser.zero_grad()
        texts = sum(len(part.ids) for part in parts)
        for part in parts:
            with mixed_precision(batcher.device, job.bfloat16):
                part_loss = loss(part) * (len(part.ids) / texts)
            part_loss.backward()
            if part is parts[0] and len(parts) > 1:
                _separate_gradients(model)

    for epoch in range(training.epochs):
        for step, batch in enumerate(batcher.shuffled(rows, rng), start=1):
            batcher.in_parts(accumulate, batch)
            # Clip separately, or the protected head's gradient would shrink the encoder's step.
            for parameters in encoder + task, protected:
                torch.nn.utils.clip_grad_norm_(parameters, training.max_gradient_norm)
            optimiser.step()
            report(f"  {job.name}: epoch {epoch + step / steps:.2f} of {training.epochs}")
            if step in evaluated_steps:
                yield epoch + step / steps


def _separate_gradients(model: TokenModel) -> None:
    """Copy each gradient: an LSTM's two biases share one, so later parts would add to it twice."""
    for parameter in model.parameters():
        if parameter.grad is not None:
            parameter.grad = parameter.grad.clone()
