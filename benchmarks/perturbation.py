"""A step of the word perturbation against a plain fine-tuning step of transformers.

Both get the same generated batches, embedding table and optimiser, and neither has dropout, which
would slow only the peer. The times are one thread's CPU time, which other work barely disturbs.
"""

import time
from collections.abc import Iterator
from statistics import median

import numpy as np
import torch
from tabulate import tabulate
from transformers import BertConfig, BertForSequenceClassification, BertModel

from fairpipe.encoders.tokens.interface import Tokens
from fairpipe.encoders.tokens.transformer import Transformer
from fairpipe.training.tokens.batches import Batcher, TokenCorpus
from fairpipe.training.tokens.model import TokenModel
from fairpipe.training.tokens.params import Perturbation, TokenTrainingParams
from fairpipe.training.tokens.trainer import TokenJob, train_between_evaluations
from fairpipe.training.workers import keeping_freed_memory, one_thread

TARGET = 2.2
# Layers, width, texts a batch and steps.
SHAPES = {"2-layer BERT": (2, 128, 64, 20), "MiniLM": (6, 384, 16, 7)}
VOCABULARY, CPU = 8000, torch.device("cpu")


def generated_corpus(config: BertConfig, rows: int) -> TokenCorpus:
    """Texts as long as tweets."""
    random = np.random.default_rng(0)
    texts = [random.integers(VOCABULARY, size=n).tolist() for n in random.integers(8, 32, rows)]
    labels, groups = random.integers(2, size=(2, rows))
    encoder = Transformer(BertModel(config), "mean")
    return TokenCorpus(Tokens.from_lists(texts), labels, groups, (2, 2), encoder)


def plain_steps(config: BertConfig, batcher: Batcher, job: TokenJob) -> Iterator[None]:
    model = BertForSequenceClassification(config).eval()
    optimiser = torch.optim.Adam(model.parameters(), job.training.encoder_learning_rate, fused=True)
    for batch in batcher.shuffled(job.train, np.random.default_rng(job.seed)):
        optimiser.zero_grad()
        model(batch.ids, batch.mask.long(), labels=batch.labels).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), job.training.max_gradient_norm)
        optimiser.step()
        yield


def measure(layers: int, width: int, batch_size: int, steps: int) -> list[float]:
    """Milliseconds a plain and a perturbed step, and the median ratio on the same batch."""
    config = BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=width // 64,
        intermediate_size=4 * width,
    )
    rows = np.arange(batch_size * steps)
    corpus = generated_corpus(config, len(rows))
    # The trainer pauses at each evaluation, and so after every step.
    training = TokenTrainingParams(
        epochs=1, evaluations_per_epoch=steps, batch_size=batch_size, encoder_learning_rate=1e-4
    )
    job = TokenJob(rows, rows, training, Perturbation(), seed=0, epsilon=0.1)
    batcher, model = Batcher(corpus, batch_size, CPU), TokenModel(corpus, training.hidden, job.seed)
    loops = plain_steps(config, batcher, job), train_between_evaluations(model, batcher, job)
    times = np.array([[cpu_seconds(loop) for loop in loops] for _ in range(steps)])
    plain, perturbed = times[2:].T  # the first steps grow the heap
    return [1000 * plain.mean(), 1000 * perturbed.mean(), median(perturbed / plain)]


def cpu_seconds(loop: Iterator[object]) -> float:
    start = time.process_time()
    next(loop)
    return time.process_time() - start


def main() -> None:
    with keeping_freed_memory(), one_thread():
        rows = [[name, *measure(*shape), TARGET] for name, shape in SHAPES.items()]
    headers = ["shape", "plain, ms", "perturbed, ms", "our time / theirs", "at most"]
    print(tabulate(rows, headers, floatfmt=".2f"))


if __name__ == "__main__":
    main()
