"""A continuous attribute, on generated texts in which it is tied to the label."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from fairpipe.encoders.tokens.params import ScratchDeepMojiParams
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.metrics import Scores, count_table
from fairpipe.evaluation.probes import probe_r2
from fairpipe.methods.perturb_tokens import Finetuned, PerturbEntropy, PerturbNoise, PerturbWord
from fairpipe.search.runner import train_runs
from fairpipe.tables.bins import binned, quartile_edges
from fairpipe.training.problem import Problem, Rows
from fairpipe.training.tokens.batches import TokenCorpus
from fairpipe.training.tokens.model import PerturbedLoss, TokenModel
from fairpipe.training.tokens.params import Perturbation
from fairpipe.training.workers import ComputeParams
from tests.tokens.builders import TRAINING, padded_batch, planted_corpus

SPLITS = dict(zip(("train", "dev", "test"), np.split(np.arange(4200), [1200, 2200]), strict=True))


def planted_tie():
    """One word hints at the label, and three at the decade. In training, class 1 is older."""
    random = np.random.default_rng(0)
    labels, ages = random.integers(2, size=4200), random.uniform(20, 80, 4200)
    labels[:1200] = random.random(1200) < 1 / (1 + np.exp((50 - ages[:1200]) / 8))
    hints = np.array(["rain", "sun"])[labels ^ (random.random(4200) < 0.25)]
    decades = np.array(["school", "exam", "job", "baby", "house", "garden", "pension", "cane"])
    cues = decades[(random.normal(ages, 15, (3, 4200)) // 10 - 1).clip(0, 7).astype(int)]
    texts = np.array([" ".join(words) for words in zip(hints, *cues, strict=True)], dtype=object)
    groups = binned(ages, quartile_edges(ages, "age"), "age").codes.astype(np.int64)
    return Rows(np.empty((4200, 0), np.float32), labels, groups, texts, attribute=ages)


def trained(rows, *configs):
    encoder = ScratchDeepMojiParams(word_width=6, units=4)
    training = TRAINING.model_copy(update={"epochs": 3, "batch_size": 80, "protected_epochs": 5})
    compute = ComputeParams(device="cpu", workers=1)
    train, dev, test = map(rows.take, SPLITS.values())
    problem = Problem(train, dev, (2, 4), encoder=encoder)
    return train_runs(configs, problem, {"test": test}, training, 0, compute)


def test_the_perturbation_closes_the_gap_of_a_planted_tie_and_noise_does_not():
    rows, options = planted_tie(), {"epsilon": 1, "continuous": True}
    runs = trained(rows, Finetuned(), PerturbNoise(**options), PerturbWord(**options))
    test = rows.take(SPLITS["test"])
    counts = [count_table(test.labels, test.groups, r.predictions["test"], (2, 4)) for r in runs]
    plain, noisy, perturbed = map(Scores.from_counts, counts)
    assert min(plain.gap_rms, noisy.gap_rms) > 0.35
    assert perturbed.gap_rms < 0.15
    assert perturbed.accuracy > 0.72  # the hint alone gives 0.75


@pytest.mark.parametrize("site", ["word", "sentence"])
def test_the_old_are_made_to_look_younger_and_the_young_older_by_their_deviation(site):
    ages = np.random.default_rng(0).normal(size=800).astype(np.float32)
    ages[::5], ages[1] = np.nan, 40
    corpus = replace(planted_corpus(), attribute=ages)
    batch, model = padded_batch(corpus), TokenModel(corpus, 8, seed=0)
    loss = PerturbedLoss(model, Perturbation(site=site, continuous=True), 0.003, torch.Generator())
    vectors, to_sentences = loss.vectors_at_site(batch)
    delta, head_loss = loss.perturbation(batch, vectors.detach(), to_sentences)
    clean, moved = (model.protected_head(to_sentences(x))[:, 0] for x in (vectors, vectors + delta))
    values = batch.groups.nan_to_num()
    assert torch.equal((moved - clean).sign(), -values.sign())
    lengths = delta.norm(dim=-1).view(len(values), -1)[:, 0]
    torch.testing.assert_close(lengths, 0.003 * values.abs().clamp_max(3))
    torch.testing.assert_close(head_loss, ((clean - batch.groups) ** 2).nansum() / len(clean))


@pytest.mark.parametrize(
    ("attribute", "cause"),
    [(None, "only groups"), (np.ones(4200), "vary"), (np.r_[np.inf, 1:4200], "finite")],
)
def test_an_attribute_that_cannot_be_regressed_is_refused(attribute, cause):
    with pytest.raises(FairpipeError, match=cause):
        rows = replace(planted_tie(), attribute=attribute)
        TokenCorpus.of(Problem(rows, rows, (2, 4), encoder=ScratchDeepMojiParams()), True)


def test_the_entropy_variant_is_refused():
    with pytest.raises(ValidationError, match="no entropy"):
        PerturbEntropy(continuous=True)


def test_a_probe_recovers_the_share_of_variance_that_the_vectors_hold():
    random = np.random.default_rng(0)
    vectors, noise = random.normal(size=(2, 800, 4)), random.normal(size=(2, 800))

    def recovered(values):
        values[:, ::10] = np.nan
        return probe_r2(1e-6 * vectors[0], values[0], 1e-6 * vectors[1], values[1], 0)

    half = recovered(40 + 9 * (vectors[..., 0] + noise))
    assert half == pytest.approx({"linear": 0.5, "mlp": 0.5}, abs=0.07)
    bent = recovered(np.abs(vectors[..., 0]))
    assert bent["linear"] < 0.03 < 0.5 < bent["mlp"]
    assert recovered(noise) == pytest.approx({"linear": 0, "mlp": 0}, abs=0.03)
    with pytest.raises(FairpipeError, match="there are 5 and 5"):
        probe_r2(vectors[0, :5], np.ones(5), vectors[1, :5], np.ones(5), 0)


def test_quartile_edges_leave_no_bin_empty():
    assert quartile_edges(np.r_[np.nan, 1:9], "age") == [3, 5, 7]
    assert quartile_edges(np.r_[np.zeros(20), 4, 9], "children") == [4]
    with pytest.raises(FairpipeError, match="fewer than two values"):
        quartile_edges(np.array([3, 3, np.nan]), "age")
