"""A tiny corpus with a planted bias, and a tiny DeepMoji to read it."""

import numpy as np
import torch

from fairpipe.encoders.tokens.interface import Tokens
from fairpipe.encoders.tokens.recurrent import DeepMoji
from fairpipe.training.tokens.batches import Batcher, TokenCorpus
from fairpipe.training.tokens.params import TokenTrainingParams

CPU = torch.device("cpu")
ROWS = {"train": np.arange(400), "dev": np.arange(400, 600), "test": np.arange(600, 800)}
TRAINING = TokenTrainingParams(
    epochs=2,
    evaluations_per_epoch=2,
    batch_size=40,
    hidden=8,
    learning_rate=0.02,
    encoder_learning_rate=0.02,
)


def planted_corpus():
    """Ids 0-1 hint at the label and 2-3 give the group away. In training the two mostly agree."""
    random = np.random.default_rng(0)
    labels = np.arange(800) % 2
    groups = np.arange(800) // 2 % 2
    groups[:400] = labels[:400] ^ (random.random(400) < 0.15)
    texts = [
        [label ^ (random.random() < 0.25), 2 + group, *random.integers(4, 8, random.integers(4))]
        for label, group in zip(labels, groups, strict=True)
    ]
    encoder = DeepMoji(table_rows=8, word_width=6, units=4, pretrained=False)
    return TokenCorpus(Tokens.from_lists(texts), labels, groups, (2, 2), encoder)


def padded_batch(corpus):
    batch = next(Batcher(corpus, 40, CPU).shuffled(np.arange(40), np.random.default_rng(0)))
    assert not batch.mask.all()
    return batch
