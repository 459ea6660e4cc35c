"""Pre-training the protected head on the encoder as it starts, and measuring that encoder."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fairpipe.evaluation.records import Run
from fairpipe.training.token_batches import Batcher, TokenCorpus
from fairpipe.training.token_model import TokenModel
from fairpipe.training.token_params import TokenTrainingParams


@dataclass(frozen=True)
class ProtectedJob:
    train: np.ndarray  # row ids
    dev: np.ndarray
    training: TokenTrainingParams
    seed: int


def pretrain_protected_head(corpus: TokenCorpus, job: ProtectedJob, device: torch.device) -> Run:
    """`arrays` holds the weights with the lowest dev loss, `details` each site's mean norm."""
    model = TokenModel(corpus, job.training.hidden, job.seed).to(device)
    batcher = Batcher(corpus, job.training.batch_size, device)
    train, dev = (batcher.apply(model.encoder, rows) for rows in (job.train, job.dev))
    train_groups, dev_groups = batcher.groups[job.train], batcher.groups[job.dev]

    head = model.protected_head
    optimiser = torch.optim.Adam(head.parameters(), job.training.learning_rate, fused=True)
    random = np.random.default_rng(job.seed)
    best, best_loss, best_epoch = copy.deepcopy(head), math.inf, 0
    for epoch in range(1, job.training.protected_epochs + 1):
        order = torch.tensor(random.permutation(len(train)), device=device)
        for rows in order.split(job.training.batch_size):
            optimiser.zero_grad()
            cross_entropy(head(train[rows]), train_groups[rows]).backward()
            optimiser.step()
        loss = cross_entropy(head(dev), dev_groups).item()
        if loss < best_loss:
            best, best_loss, best_epoch = copy.deepcopy(head), loss, epoch

    def summed_word_norms(ids: Tensor, mask: Tensor) -> Tensor:
        return (model.encoder.embed(ids, mask).norm(dim=-1) * mask).sum(dim=1)

    token_count = int(corpus.tokens.lengths[job.train].sum())
    mean_norms = {
        "word": batcher.apply(summed_word_norms, job.train).sum().item() / token_count,
        "sentence": train.norm(dim=-1).mean().item(),
    }
    return Run(
        method="protected_head",
        config={},
        seed=job.seed,
        status="ok" if best_epoch else "diverged",
        epoch=best_epoch,
        predictions={"dev": best(dev).argmax(dim=-1).cpu().numpy()},
        details={"mean_norms": mean_norms},
        arrays={name: weight.cpu().numpy() for name, weight in best.state_dict().items()},
    )
