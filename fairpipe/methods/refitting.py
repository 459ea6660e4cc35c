"""Shared by the methods that change a trained vanilla head instead of its loss."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from fairpipe.methods.vanilla import train_plain
from fairpipe.training.network import Layer, Network
from fairpipe.training.predictor import Trained, status_of
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.workers import ComputeParams


def plain_trunk(
    problem: Problem, training: TrainingParams, seed: int, compute: ComputeParams
) -> Trained:
    """The vanilla head, for its hidden layer. A linear head has none, so nothing is trained."""
    if training.hidden:
        return problem.baseline or train_plain(problem, training, seed, compute)
    classes = problem.shape[0]
    blank = Layer(np.zeros((classes, problem.width), np.float32), np.zeros(classes, np.float32))
    return Trained(Network((), blank), "collapsed")


def hidden_rows(trunk: Trained, rows: Rows) -> Rows:
    """The rows as the output layer reads them."""
    values = torch.tensor(rows.features)
    for weight, bias in trunk.network.hidden:
        values = functional.linear(values, torch.tensor(weight), torch.tensor(bias)).tanh()
    return replace(rows, features=values.numpy())


def with_status(original: Trained, network: Network, problem: Problem) -> Trained:
    """The result for a network that was made from `original`'s."""
    if original.status == "diverged":
        return Trained(network, "diverged", original.epoch)
    return Trained(network, status_of(network.predict(problem.dev.features)), original.epoch)
