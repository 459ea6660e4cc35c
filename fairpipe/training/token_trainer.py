"""Train an encoder and its heads on tokens, and keep the checkpoint that dev prefers."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

from fairpipe.evaluation.metrics import Scores, count_table
from fairpipe.evaluation.records import Run, Status
from fairpipe.training.token_batches import Batcher, TokenCorpus
from fairpipe.training.token_model import PerturbedLoss, TokenModel
from fairpipe.training.token_params import Switches, TokenTrainingParams


@dataclass(frozen=True)
class TokenJob:
    rows: dict[str, np.ndarray]  # row ids: "train", "dev", and any others to predict
    training: TokenTrainingParams
    switches: Switches
    seed: int
    epsilon: float = 0  # a length, never a share
    floor: float | None = None  # see `checkpoint_rank`
    protected_head: dict[str, np.ndarray] = field(default_factory=dict)  # pre-trained weights
    keep_hidden: bool = False  # the task head's hidden layer, on all of `rows`
    keep_sentences: dict[str, np.ndarray] = field(default_factory=dict)  # of these row ids


def checkpoint_rank(scores: Scores, floor: float | None) -> tuple[float, float]:
    """Lower is better: the lowest gap at or above the accuracy floor, else the most accurate."""
    eligible = floor is not None and scores.accuracy >= floor and not math.isnan(scores.gap_rms)
    return scores.gap_rms if eligible else math.inf, -scores.accuracy


def train_tokens(corpus: TokenCorpus, job: TokenJob, device: torch.device) -> Run:
    """The caller names the run's method and configuration."""
    model = TokenModel(corpus, job.training.hidden, job.seed).to(device)
    model.encoder.requires_grad_(job.switches.train_encoder)
    if job.switches.uses_protected_head:
        weights = {name: torch.tensor(array) for name, array in job.protected_head.items()}
        model.protected_head.load_state_dict(weights)
    batcher = Batcher(corpus, job.training.batch_size, device)
    dev = job.rows["dev"]

    history: list[dict[str, float | None]] = []
    best_state, best_rank, best_epoch = copy.deepcopy(model.state_dict()), (math.inf, math.inf), 0.0
    status: Status = "ok"
    for epoch in train_between_looks(model, batcher, job):
        logits = batcher.apply(model, dev).cpu().numpy()
        if not np.isfinite(logits).all():
            status = "diverged"
            break
        counts = count_table(corpus.labels[dev], corpus.groups[dev], logits.argmax(1), corpus.shape)
        scores = Scores.from_counts(counts)
        history.append(_look(epoch, scores))
        if (rank := checkpoint_rank(scores, job.floor)) < best_rank:
            best_state, best_rank, best_epoch = copy.deepcopy(model.state_dict()), rank, epoch
        if round(epoch - best_epoch, 9) >= job.training.patience:
            break

    model.load_state_dict(best_state)
    code_type = np.min_scalar_type(corpus.shape[0])
    predictions = {
        split: batcher.apply(model, rows).argmax(dim=1).cpu().numpy().astype(code_type)
        for split, rows in job.rows.items()
        if split != "train"
    }
    if status == "ok" and len(np.unique(predictions["dev"])) == 1:
        status = "collapsed"
    arrays = _kept_vectors(model, batcher, job)
    return Run("", {}, job.seed, status, best_epoch, predictions, {"history": history}, arrays)


def train_between_looks(model: TokenModel, batcher: Batcher, job: TokenJob) -> Iterator[float]:
    """Train, pausing with the epochs done so far whenever dev is due."""
    training, rows = job.training, job.rows["train"]
    noise = torch.Generator(batcher.device).manual_seed(job.seed)
    loss = PerturbedLoss(model, job.switches, job.epsilon, noise)
    encoder = list(model.encoder.parameters())
    task, protected = list(model.task_head.parameters()), list(model.protected_head.parameters())
    optimiser = torch.optim.Adam(task + protected, training.learning_rate, fused=True)
    optimiser.add_param_group({"params": encoder, "lr": training.encoder_learning_rate})
    steps, looks = batcher.count(rows), training.looks_per_epoch
    look_after = {math.ceil(look * steps / looks) for look in range(1, looks + 1)}
    random = np.random.default_rng(job.seed)
    for epoch in range(training.epochs):
        for step, batch in enumerate(batcher.shuffled(rows, random), start=1):
            optimiser.zero_grad()
            loss(batch).backward()
            # Clipped together, the protected loss would shrink the encoder's step.
            for parameters in encoder + task, protected:
                torch.nn.utils.clip_grad_norm_(parameters, training.max_gradient_norm)
            optimiser.step()
            if step in look_after:
                yield epoch + step / steps


def _look(epoch: float, scores: Scores) -> dict[str, float | None]:
    gap = None if math.isnan(scores.gap_rms) else scores.gap_rms
    return {
        "epoch": epoch,
        "accuracy": scores.accuracy,
        "macro_f1": scores.macro_f1,
        "gap_rms": gap,
    }


def _kept_vectors(model: TokenModel, batcher: Batcher, job: TokenJob) -> dict[str, np.ndarray]:
    wanted = [
        ("hidden", model.hidden, job.rows if job.keep_hidden else {}),
        ("sentences", model.encoder.forward, job.keep_sentences),
    ]
    return {
        f"{layer}_{split}": batcher.apply(function, rows).half().cpu().numpy()
        for layer, function, splits in wanted
        for split, rows in splits.items()
    }
