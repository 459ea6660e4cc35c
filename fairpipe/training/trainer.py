"""The stacked trainer: a block of heads over the same features, trained as one model."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fairpipe.evaluation.metrics import count_table, macro_f1
from fairpipe.hardware import device_name
from fairpipe.training.adam import Adam
from fairpipe.training.devices import cuda_graph_step, matmul_precision, on_device
from fairpipe.training.network import Network
from fairpipe.training.predictor import Trained, status_of
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.stack import Batch, Objective
from fairpipe.training.workers import ComputeParams

_DEV_CHUNK_ROWS = 512


def train_stack(
    objectives: Sequence[Objective],
    problem: Problem,
    training: TrainingParams,
    seed: int,
    compute: ComputeParams,
) -> list[Trained[Network]]:
    """Train one head per objective, all at once. The objectives may differ only in constants."""
    device = torch.device(device_name(compute.device))
    stack = Stack(objectives, problem, training, seed, device)
    rng = np.random.default_rng(seed)
    # A graph replays kernels and skips Python, so a plug-in's loss could go wrong without an error.
    is_built_in = type(objectives[0]).__module__.startswith("fairpipe.")
    use_graph = compute.cuda_graphs and device.type == "cuda" and is_built_in
    step = cuda_graph_step(stack.step, stack.generator) if use_graph else stack.step
    running = list(range(len(objectives)))  # the head at each position of the stack
    # A head counts as diverged until it has a dev score. Its history holds those scores.
    results = [Trained(stack.network(at), "diverged", details={"history": []}) for at in running]

    with matmul_precision(device, compute.tf32):
        for epoch in range(1, training.epochs + 1):
            order = torch.from_numpy(rng.permutation(len(problem.train))).to(device)
            for rows in order.split(training.batch_size):
                step(rows)

            scores, predictions = stack.score_dev()
            continuing = []
            for position, head in enumerate(running):
                result, score = results[head], scores[position]
                if np.isnan(score):
                    results[head] = replace(result, status="diverged")
                    continue
                history = result.details["history"]
                if not training.restore_best or score > max(history, default=-1):
                    status = status_of(predictions[position])
                    result = Trained(stack.network(position), status, epoch, details=result.details)
                history.append(score)
                epochs_since_best = epoch - 1 - np.argmax(history)
                if epochs_since_best < training.patience and epoch < training.epochs:
                    continuing.append(position)
                else:
                    last = result.predictor if result.epoch == epoch else stack.network(position)
                    result = replace(result, last=last)
                results[head] = result

            if not continuing:
                break
            if len(continuing) < len(running):
                stack.keep(continuing)
                running = [running[position] for position in continuing]
                if use_graph:  # the captured graph points at the old tensors
                    step = cuda_graph_step(stack.step, stack.generator)
    return results


class Stack:
    """The heads that are still training, with their optimiser and their rows on the device."""

    def __init__(
        self,
        objectives: Sequence[Objective],
        problem: Problem,
        training: TrainingParams,
        seed: int,
        device: torch.device,
    ) -> None:
        self.objective, self.problem, self.training = objectives[0], problem, training
        self.features = on_device(problem.train.features, torch.float32, device)
        self.labels = on_device(problem.train.labels, torch.int64, device)
        self.groups = on_device(problem.train.groups, torch.int64, device)
        self.dev_features = on_device(problem.dev.features, torch.float32, device)
        self.generator = torch.Generator(device).manual_seed(seed)

        initial = self.objective.weights(problem, training, torch.Generator().manual_seed(seed))
        counts = torch.from_numpy(problem.counts).double()
        per_head = [initial | objective.constants(counts) for objective in objectives]
        self.heads = {
            name: torch.stack([head[name].to(device, torch.float32) for head in per_head])
            for name in per_head[0]
        }
        self.trainable = list(initial)
        self.adam = Adam([self.heads[name] for name in self.trainable])
        steps_per_epoch = math.ceil(len(problem.train) / training.batch_size)
        self.averaged_steps = self.objective.averaged_epochs * steps_per_epoch
        averaged = self.trainable if self.averaged_steps else []
        self.averages = {name: self.heads[name].detach().clone() for name in averaged}

    @torch.enable_grad()
    def step(self, rows: Tensor) -> None:
        inputs = self.features.index_select(0, rows).T
        labels, groups = self.labels[rows], self.groups[rows]
        batch = Batch(inputs, labels, groups, self.problem.shape, self.generator)
        # Heads share no weights, so the sum gives each its own gradient, even beside a NaN.
        self.adam.step(self.objective.loss(self.heads, batch).sum(), self.training.learning_rate)
        for name, average in self.averages.items():
            steps = self.adam.steps[0].clamp_max(self.averaged_steps)
            average.lerp_(self.heads[name].detach(), 1 / steps)

    @torch.no_grad()
    def score_dev(self) -> tuple[list[float], np.ndarray]:
        """Each head's macro-F1, or NaN if it has diverged, and its predictions [heads, rows].

        This is the only point in an epoch where the host waits for the GPU.
        """
        heads, chunks = self.heads | self.averages, self.dev_features.split(_DEV_CHUNK_ROWS)
        logits = torch.cat([self.objective.logits(heads, chunk.T) for chunk in chunks], dim=2)
        is_finite = logits.isfinite().flatten(1).all(dim=1).tolist()
        predictions = logits.max(dim=1).indices.cpu().numpy()
        labels, one_group = self.problem.dev.labels, (self.problem.shape[0], 1)
        tables = [count_table(labels, 0 * labels, codes, one_group) for codes in predictions]
        return np.where(is_finite, macro_f1(np.stack(tables)), np.nan).tolist(), predictions

    @torch.no_grad()
    def keep(self, positions: list[int]) -> None:
        """Keep only the heads at `positions`, and their optimiser state."""
        self.heads = {name: tensor[positions] for name, tensor in self.heads.items()}
        self.averages = {name: tensor[positions] for name, tensor in self.averages.items()}
        self.adam.weights = [self.heads[name].requires_grad_() for name in self.trainable]
        self.adam.means = [mean[positions] for mean in self.adam.means]
        self.adam.squares = [square[positions] for square in self.adam.squares]

    def network(self, position: int) -> Network:
        """Copy the head at `position` into a `Network`."""
        tensors = (self.heads | self.averages).items()
        return self.objective.network({name: t[position].detach().clone() for name, t in tensors})
