"""Pre-training the protected head on the encoder as it starts, and measuring that encoder."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fairpipe.training.perturbation import protected_loss
from fairpipe.training.tokens.batches import Batcher, TokenCorpus
from fairpipe.training.tokens.model import TokenModel, on
from fairpipe.training.tokens.params import TokenTrainingParams


@dataclass(frozen=True)
class ProtectedHead:
    weights: dict[str, Tensor]  # those with the lowest dev loss
    mean_norms: dict[str, float]  # of the vectors at each site


def pretrain_protected_head(
    corpus: TokenCorpus,
    train_rows: np.ndarray,
    dev_rows: np.ndarray,
    training: TokenTrainingParams,
    seed: int,
    device: torch.device,
) -> ProtectedHead:
    model = on(device, TokenModel(corpus, training.hidden, seed))
    batcher = Batcher(corpus, training.batch_size, device)
    train, dev = (batcher.apply(model.encoder, rows) for rows in (train_rows, dev_rows))
    train_groups, dev_groups = batcher.groups[train_rows], batcher.groups[dev_rows]

    head = model.protected_head
    optimiser = torch.optim.Adam(head.parameters(), training.learning_rate, fused=True)
    random = np.random.default_rng(seed)
    best, best_loss = copy.deepcopy(head), math.inf
    for _ in range(training.protected_epochs):
        order = torch.tensor(random.permutation(len(train)), device=device)
        for rows in order.split(training.batch_size):
            optimiser.zero_grad()
            protected_loss(head(train[rows]), train_groups[rows]).backward()
            optimiser.step()
        with torch.no_grad():
            loss = protected_loss(head(dev), dev_groups).item()
        if loss < best_loss:
            best, best_loss = copy.deepcopy(head), loss

    def summed_word_norms(ids: Tensor, mask: Tensor) -> Tensor:
        return (model.encoder.embed(ids, mask).norm(dim=-1) * mask).sum(dim=1)

    token_count = int(corpus.tokens.lengths[train_rows].sum())
    mean_norms = {
        "word": batcher.apply(summed_word_norms, train_rows).sum().item() / token_count,
        "sentence": train.norm(dim=-1).mean().item(),
    }
    return ProtectedHead(best.state_dict(), mean_norms)
