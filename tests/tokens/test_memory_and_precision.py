"""What fine-tuning does on a GPU that is short of memory, or that has bfloat16."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fairpipe.encoders.tokens.params import TrainableTransformerParams
from fairpipe.encoders.tokens.recurrent import DeepMoji
from fairpipe.errors import FairpipeError
from fairpipe.training.tokens.batches import Batcher
from fairpipe.training.tokens.model import TokenModel
from fairpipe.training.tokens.params import Perturbation
from fairpipe.training.tokens.trainer import TokenJob, train_between_evaluations
from tests.tokens.builders import CPU, ROWS, TRAINING, planted_corpus

CORPUS = planted_corpus()
# One batch, unclipped: clipping would hide a wrong scale.
ONE_STEP = TRAINING.model_copy(update={"epochs": 1, "max_gradient_norm": 1e9})
JOB = TokenJob(np.arange(37), ROWS["dev"], ONE_STEP, Perturbation(), seed=0, epsilon=0.1)
FULL = [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)")]


def gradient(job=JOB, corpus=CORPUS):
    model = TokenModel(corpus, 8, seed=0)
    list(train_between_evaluations(model, Batcher(corpus, 40, CPU), job))
    return torch.cat([one.grad.flatten() for one in model.parameters() if one.grad is not None])


def cramp(monkeypatch, error, is_too_much):
    """Gives the sizes of the batches that reach the encoder."""
    sizes, pool = [], DeepMoji.pool

    def cramped(self, words, mask):
        sizes.append(len(words))
        if is_too_much(sizes):
            raise error
        return pool(self, words, mask)

    monkeypatch.setattr(DeepMoji, "pool", cramped)
    return sizes


@pytest.mark.parametrize("error", FULL)
def test_a_batch_that_does_not_fit_gives_the_same_gradient_in_parts(monkeypatch, error):
    whole = gradient()
    # The fourth pass fails too, when the first part's gradient has already been added.
    sizes = cramp(monkeypatch, error, lambda sizes: sizes[-1] > 19 or len(sizes) == 4)
    torch.testing.assert_close(gradient(), whole, atol=1e-6, rtol=1e-4)
    assert sizes == [37, 19, 19, 18, *[10] * 6, 7, 7]


def test_scoring_shrinks_too_and_remembers_the_size(monkeypatch):
    model = TokenModel(CORPUS, 8, seed=0)
    whole = Batcher(CORPUS, 40, CPU).apply(model, ROWS["dev"])
    sizes = cramp(monkeypatch, FULL[0], lambda sizes: sizes[-1] > 20)
    torch.testing.assert_close(Batcher(CORPUS, 40, CPU).apply(model, ROWS["dev"]), whole)
    assert sizes.count(40) == 1


def test_a_single_text_that_does_not_fit_is_named_and_other_errors_pass(monkeypatch):
    cramp(monkeypatch, FULL[0], bool)
    with pytest.raises(FairpipeError, match="one text of 5 tokens does not fit"):
        gradient()
    sizes = cramp(monkeypatch, RuntimeError("shapes differ"), bool)
    with pytest.raises(RuntimeError, match="shapes differ"):
        gradient()
    assert sizes == [37]


@pytest.mark.parametrize("site", ["word", "sentence"])
@pytest.mark.parametrize("kind", ["deepmoji", "transformer"])
def test_mixed_precision_changes_the_gradient_by_rounding_only(bert, kind, site):
    corpus, job = CORPUS, replace(JOB, variant=Perturbation(site=site))
    if kind == "transformer":
        texts = [" ".join("abc"[: 1 + row % 3]) for row in range(800)]
        tokens, encoder = TrainableTransformerParams(model=bert["model"]).load(texts)
        corpus = replace(CORPUS, tokens=tokens, encoder=encoder)
    exact, mixed = gradient(job, corpus), gradient(replace(job, bfloat16=True), corpus)
    assert mixed.dtype == torch.float32
    assert 0 < (mixed - exact).norm() < 0.05 * exact.norm()
