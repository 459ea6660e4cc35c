from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from fairpipe.training.perturbation import protected_objective, scaled_direction
from fairpipe.training.tokens.model import PerturbedLoss, TokenModel
from fairpipe.training.tokens.params import Perturbation
from tests.tokens.builders import padded_batch, planted_corpus

CORPUS = planted_corpus()
BATCH = padded_batch(CORPUS)
SITES = ["word", "sentence"]


def perturbed_loss(epsilon, **switches):
    model = TokenModel(CORPUS, hidden=8, seed=0)
    return PerturbedLoss(model, Perturbation(**switches), epsilon, torch.Generator().manual_seed(0))


def attack(loss, batch=BATCH):
    vectors, to_sentences = loss.vectors_at_site(batch)
    return loss.perturbation(batch, vectors.detach(), to_sentences)


def gradients(module):
    return [parameter.grad for parameter in module.parameters()]


@pytest.mark.parametrize("direction", ["cross_entropy", "entropy", "noise"])
def test_each_real_token_moves_by_epsilon_and_padding_not_at_all(direction):
    delta, _ = attack(perturbed_loss(0.7, direction=direction))
    torch.testing.assert_close(delta.norm(dim=-1), 0.7 * BATCH.mask)
    assert not delta.requires_grad


def test_at_the_sentence_site_each_text_moves_by_epsilon():
    delta, _ = attack(perturbed_loss(0.7, site="sentence"))
    torch.testing.assert_close(delta.norm(dim=-1), torch.full((len(BATCH.ids),), 0.7))


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("objective", ["cross_entropy", "entropy"])
def test_it_raises_the_protected_objective_of_every_row(site, objective):
    loss = perturbed_loss(0.003, site=site, direction=objective)
    vectors, to_sentences = loss.vectors_at_site(BATCH)

    def measured(vectors):
        logits = loss.model.protected_head(to_sentences(vectors)).double()
        if objective == "entropy":
            return torch.distributions.Categorical(logits=logits).entropy()
        return cross_entropy(logits, BATCH.groups, reduction="none")

    assert (measured(vectors + attack(loss)[0]) > measured(vectors)).all()


@pytest.mark.parametrize("site", SITES)
def test_the_protected_loss_reaches_only_its_own_head(site):
    updated = perturbed_loss(0.5, site=site)
    static = perturbed_loss(0.5, site=site, update_protected_head=False)
    updated(BATCH).backward()
    static(BATCH).backward()
    for part in "encoder", "task_head":
        one, other = (gradients(getattr(loss.model, part)) for loss in (updated, static))
        torch.testing.assert_close(one, other, rtol=0, atol=0)
    assert all(gradient is None for gradient in gradients(static.model.protected_head))

    # That head learns from the clean input.
    model = TokenModel(CORPUS, hidden=8, seed=0)
    clean = model.protected_head(model.encoder(BATCH.ids, BATCH.mask))
    cross_entropy(clean, BATCH.groups).backward()
    torch.testing.assert_close(
        gradients(updated.model.protected_head), gradients(model.protected_head)
    )


def test_the_task_loss_sees_only_the_perturbed_input():
    loss = perturbed_loss(0.5, update_protected_head=False)
    encoder = loss.model.encoder
    words = encoder.embed(BATCH.ids, BATCH.mask) + attack(loss)[0]
    logits = loss.model.task_head(encoder.pool(words, BATCH.mask))
    torch.testing.assert_close(loss(BATCH), cross_entropy(logits, BATCH.labels))


def test_entropy_with_a_static_head_reads_no_groups():
    loss = perturbed_loss(0.5, direction="entropy", update_protected_head=False)
    assert loss(replace(BATCH, groups=None)) == loss(BATCH)


@pytest.mark.parametrize("size", [1e-30, 1.0, 1e30])
def test_the_length_is_epsilon_whatever_the_size_of_the_gradient(size):
    gradient = torch.tensor([[3 * size, 4 * size], [0, 0]])
    np.testing.assert_allclose(scaled_direction(gradient, 10), [[6, 8], [0, 0]], rtol=1e-6)


def test_stacked_heads_each_have_their_own_epsilon_and_objective():
    torch.manual_seed(0)
    logits, groups = torch.randn(3, 5, 4), torch.tensor([0, 3, 1, 2, 0])
    expected = torch.stack([cross_entropy(head, groups, reduction="none") for head in logits])
    torch.testing.assert_close(protected_objective(logits, groups, "cross_entropy"), expected)
    epsilons = torch.tensor([0.0, 1.0, 2.0])
    lengths = scaled_direction(logits, epsilons.view(3, 1, 1)).norm(dim=-1)
    torch.testing.assert_close(lengths, epsilons.view(3, 1).expand(3, 5))
