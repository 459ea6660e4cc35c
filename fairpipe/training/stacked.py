"""The stacked trainer: a block of heads over the same features, trained as one model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from fairpipe.evaluation.metrics import count_table, macro_f1
from fairpipe.hardware import device_name
from fairpipe.training.devices import graphed, matmul_precision, on_device
from fairpipe.training.layers import Heads
from fairpipe.training.predictor import Status, Trained, status_of
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.stack import Batch, Objective, Stack
from fairpipe.training.workers import ComputeParams

_DEV_CHUNK_ROWS = 512


@dataclass
class _Progress:
    """One head's way through the epochs."""

    best: Heads
    epoch: int = 0  # of the best
    best_status: Status = "diverged"
    history: list[float] = field(default_factory=list)  # dev macro-F1
    result: Trained | None = None

    def finish(self, stack: Stack, position: int, epoch: int, diverged: bool) -> None:
        best, details = stack.objective.network(self.best), {"history": self.history}
        if diverged:
            self.result = Trained(best, "diverged", self.epoch, details=details)
            return
        last = best if self.epoch == epoch else stack.objective.network(stack.copy_of(position))
        self.result = Trained(best, self.best_status, self.epoch, last, details)


def train_stack(
    objectives: Sequence[Objective],
    problem: Problem,
    training: TrainingParams,
    seed: int,
    compute: ComputeParams,
) -> list[Trained]:
    """One result for each objective. They must differ in their constants only."""
    device = torch.device(device_name(compute.device))
    stack = Stack(objectives, problem, training, seed, device)
    features = on_device(problem.train.features, torch.float32, device)
    labels = on_device(problem.train.labels, torch.int64, device)
    groups = on_device(problem.train.groups, torch.int64, device)
    dev_features = on_device(problem.dev.features, torch.float32, device)
    generator = torch.Generator(device).manual_seed(seed)

    def train_step(rows: Tensor) -> None:
        inputs = features.index_select(0, rows).T
        stack.step(Batch(inputs, labels[rows], groups[rows], problem.shape, generator))

    everyone = [_Progress(stack.copy_of(position)) for position in range(len(objectives))]
    running = everyone
    shuffler = np.random.default_rng(seed)

    step = None
    with matmul_precision(device, compute.tf32):
        for epoch in range(1, training.epochs + 1):
            if step is None:
                use_graph = compute.cuda_graphs and device.type == "cuda"
                step = graphed(train_step, generator) if use_graph else train_step
            order = torch.from_numpy(shuffler.permutation(len(problem.train))).to(device)
            for rows in order.split(training.batch_size):
                step(rows)

            scores, predictions = _score_dev(stack, dev_features, problem)
            for position, (head, score) in enumerate(zip(running, scores, strict=True)):
                diverged = np.isnan(score)
                if not diverged:
                    if not training.restore_best or score > max(head.history, default=-1):
                        head.best, head.epoch = stack.copy_of(position), epoch
                        head.best_status = status_of(predictions[position])
                    head.history.append(score)
                waited = epoch - 1 - int(np.argmax(head.history or [0]))
                if diverged or waited >= training.patience or epoch == training.epochs:
                    head.finish(stack, position, epoch, diverged)

            staying = [position for position, head in enumerate(running) if head.result is None]
            if not staying:
                break
            if len(staying) < len(running):
                stack.keep(staying)
                running = [running[position] for position in staying]
                step = None  # a captured graph points at the old tensors
    return [head.result for head in everyone if head.result is not None]


@torch.no_grad()
def _score_dev(stack: Stack, features: Tensor, problem: Problem) -> tuple[list[float], np.ndarray]:
    """Each head's macro-F1, or NaN if it has diverged, and its predictions [heads, rows].

    Only here does the host wait for a GPU.
    """
    chunks = features.split(_DEV_CHUNK_ROWS)
    heads = stack.predicting
    logits = torch.cat([stack.objective.logits(heads, chunk.T) for chunk in chunks], dim=2)
    finite = logits.isfinite().flatten(1).all(dim=1).tolist()
    labels, one_group = problem.dev.labels, np.zeros_like(problem.dev.labels)
    predictions = logits.max(dim=1).indices.cpu().numpy()
    tables = [count_table(labels, one_group, own, (problem.shape[0], 1)) for own in predictions]
    return np.where(finite, macro_f1(np.stack(tables)), np.nan).tolist(), predictions
