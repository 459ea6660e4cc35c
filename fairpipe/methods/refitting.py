"""Helpers for the methods that modify a trained vanilla head rather than its loss."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from fairpipe.methods.vanilla import train_plain
from fairpipe.training.network import Layer, Network
from fairpipe.training.predictor import Trained, status_of
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.workers import ComputeParams


def plain_head(
    problem: Problem, training: TrainingParams, seed: int, compute: ComputeParams
) -> Trained[Network]:
    """The trained vanilla head, for reuse of its hidden layer. If linear, an all-zero stand-in."""
    if training.hidden:
        return problem.baseline or train_plain(problem, training, seed, compute)
    classes = problem.shape[0]
    blank = Layer(np.zeros((classes, problem.width), np.float32), np.zeros(classes, np.float32))
    return Trained(Network((), blank), "collapsed")


def hidden_rows(plain: Trained[Network], rows: Rows) -> Rows:
    """Replace the rows' features with the head's last hidden activations, if it has any."""
    values = torch.tensor(rows.features)
    for weight, bias in plain.predictor.hidden:
        values = functional.linear(values, torch.tensor(weight), torch.tensor(bias)).tanh()
    return replace(rows, features=values.numpy())


def refitted(plain: Trained[Network], dev: Rows, **layers: Any) -> Trained[Network]:
    """The vanilla head with these fields of its `Network` replaced."""
    network = replace(plain.predictor, **layers)
    status = "diverged" if plain.status == "diverged" else status_of(network.predict(dev.features))
    return Trained(network, status, plain.epoch)
