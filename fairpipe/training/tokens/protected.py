"""Pre-training the protected head (the group classifier) on the encoder before fine-tuning."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fairpipe.storage import digest
from fairpipe.training.perturbation import protected_loss
from fairpipe.training.tokens.batches import Batcher, TokenCorpus
from fairpipe.training.tokens.model import TokenModel, to_device
from fairpipe.training.tokens.params import TokenTrainingParams


@dataclass(frozen=True)
class ProtectedHead:
    weights: dict[str, Tensor]  # those with the lowest dev loss
    mean_norms: dict[str, float]  # of the "word" and "sentence" vectors, to scale a relative ε


_pretrained: dict[str, ProtectedHead] = {}


def protected_head(
    corpus: TokenCorpus,
    train_rows: np.ndarray,
    dev_rows: np.ndarray,
    training: TokenTrainingParams,
    seed: int,
    device: torch.device,
) -> ProtectedHead:
    """Pre-train the head. It is cached, because all settings and ε of a seed start from it."""
    key = digest(_data_key(corpus, train_rows, dev_rows), training.model_dump(), seed)
    if key in _pretrained:
        return _pretrained[key]
    model = to_device(device, TokenModel(corpus, training.hidden, seed))
    batcher = Batcher(corpus, training.batch_size, device)
    train, dev = (batcher.apply(model.encoder, rows) for rows in (train_rows, dev_rows))
    train_groups, dev_groups = batcher.groups[train_rows], batcher.groups[dev_rows]

    head = model.protected_head
    optimiser = torch.optim.Adam(head.parameters(), training.learning_rate, fused=True)
    rng = np.random.default_rng(seed)
    best, best_loss = copy.deepcopy(head), math.inf
    for _ in range(training.protected_epochs):
        order = torch.tensor(rng.permutation(len(train)), device=device)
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
    _pretrained[key] = ProtectedHead(best.state_dict(), mean_norms)
    return _pretrained[key]


def _data_key(corpus: TokenCorpus, train_rows: np.ndarray, dev_rows: np.ndarray) -> str:
    rows, lengths = np.concatenate([train_rows, dev_rows]), corpus.tokens.lengths
    ids = corpus.tokens.ids[np.repeat(np.isin(np.arange(len(lengths)), rows), lengths)]
    targets = corpus.groups if corpus.attribute is None else corpus.attribute
    weights = [weight.numpy() for weight in corpus.encoder.state_dict().values()]
    sizes = corpus.encoder.options(), corpus.shape, len(train_rows)
    return digest(sizes, ids, lengths[rows], targets[rows], *weights)
