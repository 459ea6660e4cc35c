import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from fairpipe.evaluation.metrics import Scores, count_table
from fairpipe.training.tokens.batches import Batcher
from fairpipe.training.tokens.model import TokenModel
from fairpipe.training.tokens.params import Perturbation, checkpoint_rank
from fairpipe.training.tokens.protected import protected_head
from fairpipe.training.tokens.trainer import (
    TokenJob,
    train_between_evaluations,
    train_tokens,
)
from tests.tokens.builders import CPU, ROWS, TRAINING, planted_corpus

CORPUS = planted_corpus()
PLAIN = TokenJob(ROWS["train"], ROWS["dev"], TRAINING, Perturbation(direction="none"), seed=0)


@pytest.fixture(scope="module")
def protected():
    return protected_head(CORPUS, ROWS["train"], ROWS["dev"], TRAINING, 0, CPU)


def outputs(checkpoint, split, layer="forward"):
    model = TokenModel(CORPUS, TRAINING.hidden, seed=0)
    model.load_state_dict({name: torch.tensor(one) for name, one in checkpoint.weights.items()})
    return Batcher(CORPUS, 40, CPU).apply(getattr(model, layer), ROWS[split]).numpy()


def scores(checkpoint, split):
    rows, predictions = ROWS[split], outputs(checkpoint, split).argmax(axis=1)
    counts = count_table(CORPUS.labels[rows], CORPUS.groups[rows], predictions, (2, 2))
    return Scores.from_counts(counts)


def with_training(job, **changes):
    return replace(job, training=TRAINING.model_copy(update=changes))


def test_an_epoch_holds_every_row_once_with_its_own_tokens():
    batcher = Batcher(replace(CORPUS, labels=np.arange(800)), 32, CPU)
    texts = np.split(CORPUS.tokens.ids, CORPUS.tokens.lengths.cumsum())
    seen, padding = [], 0
    for batch in batcher.shuffled(ROWS["train"], np.random.default_rng(0)):
        for row, ids, mask in zip(batch.labels.tolist(), batch.ids, batch.mask, strict=True):
            assert ids[mask].tolist() == texts[row].tolist()
            seen.append(row)
        padding += int((~batch.mask).sum())
    assert sorted(seen) == ROWS["train"].tolist()
    assert padding < 0.1 * CORPUS.tokens.lengths[ROWS["train"]].sum()


def test_results_come_back_in_the_order_of_the_rows():
    rows = np.random.default_rng(0).permutation(100)
    lengths = Batcher(CORPUS, 32, CPU).apply(lambda ids, mask: mask.sum(dim=1), rows)
    assert lengths.tolist() == CORPUS.tokens.lengths[rows].tolist()


@pytest.mark.parametrize(
    "switches",
    [{}, {"site": "sentence"}, {"direction": "entropy"}, {"direction": "noise"}],
    ids=str,
)
def test_epsilon_zero_equals_a_plain_training_loop(switches):
    batcher = Batcher(CORPUS, TRAINING.batch_size, CPU)
    training = TRAINING.model_copy(update={"epochs": 1, "max_gradient_norm": 0.1})
    model, plain = TokenModel(CORPUS, 8, seed=0), TokenModel(CORPUS, 8, seed=0)
    list(
        train_between_evaluations(
            model, batcher, replace(PLAIN, training=training, variant=Perturbation(**switches))
        )
    )

    optimiser = torch.optim.Adam(plain.parameters(), lr=0.02, fused=True)
    for batch in batcher.shuffled(ROWS["train"], np.random.default_rng(0)):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(plain(batch.ids, batch.mask), batch.labels).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 0.1)
        optimiser.step()
    for part in "encoder", "task_head":
        torch.testing.assert_close(
            getattr(model, part).state_dict(), getattr(plain, part).state_dict(), rtol=0, atol=0
        )


def test_the_pretrained_head_finds_the_group(protected):
    model = TokenModel(CORPUS, TRAINING.hidden, seed=0)
    model.protected_head.load_state_dict(protected.weights)
    guesses = model.protected_head(Batcher(CORPUS, 40, CPU).apply(model.encoder, ROWS["dev"]))
    assert (guesses.argmax(dim=1).numpy() == CORPUS.groups[ROWS["dev"]]).mean() > 0.95
    ids = torch.tensor(CORPUS.tokens.ids[: CORPUS.tokens.lengths[:400].sum()])
    word_norm = model.encoder.table(ids).tanh().norm(dim=-1).mean().item()
    assert protected.mean_norms["word"] == pytest.approx(word_norm, rel=1e-5)


def test_the_perturbation_removes_a_planted_bias_and_noise_does_not(protected):
    def trained(direction):
        job = replace(
            with_training(PLAIN, epochs=4),
            variant=Perturbation(direction=direction),
            epsilon=0.5 * protected.mean_norms["word"],
            floor=0.65,
            protected_head=protected,
        )
        return scores(train_tokens(CORPUS, job, CPU), "test")

    perturbed, noisy, plain = map(trained, ["cross_entropy", "noise", "none"])
    assert perturbed.gap_rms < 0.5 * min(noisy.gap_rms, plain.gap_rms)
    assert perturbed.accuracy > 0.65


def test_a_frozen_encoder_keeps_its_sentence_vectors(protected):
    def sentences(train_encoder):
        job = replace(
            PLAIN,
            variant=Perturbation(train_encoder=train_encoder),
            epsilon=0.1,
            protected_head=protected,
        )
        return outputs(train_tokens(CORPUS, job, CPU), "dev", "encoder")

    untrained = Batcher(CORPUS, 40, CPU).apply(TokenModel(CORPUS, 8, 0).encoder, ROWS["dev"])
    assert np.allclose(sentences(train_encoder=False), untrained, atol=1e-3)
    assert not np.allclose(sentences(train_encoder=True), untrained, atol=1e-1)


def test_checkpoints_rank_by_gap_above_the_floor_and_by_accuracy_below():
    evaluations = [(0.5, 0.0), (0.69, 0.1), (0.70, 0.2), (0.8, 0.4), (0.75, math.nan)]

    def best(floor):
        return min(
            evaluations, key=lambda entry: checkpoint_rank(Scores(entry[0], 0, entry[1], 0), floor)
        )

    assert best(0.70) == (0.70, 0.2)
    assert best(0) == (0.5, 0.0)
    assert best(0.9) == best(None) == (0.8, 0.4)


def test_the_best_checkpoint_is_the_one_that_predicts():
    run = train_tokens(CORPUS, replace(with_training(PLAIN, evaluations_per_epoch=5), floor=0), CPU)
    history = run.history
    assert [entry["epoch"] for entry in history] == pytest.approx(np.arange(1, 11) / 5)
    best = min(history, key=lambda entry: (entry["gap_rms"], -entry["accuracy"]))
    assert best["gap_rms"] < history[-1]["gap_rms"]
    assert (run.epoch, scores(run, "dev").gap_rms) == (best["epoch"], best["gap_rms"])
    np.testing.assert_allclose(run.dev_logits, outputs(run, "dev"), atol=1e-5)


def test_training_stops_when_patience_runs_out():
    run = train_tokens(CORPUS, with_training(PLAIN, epochs=50, patience=1), CPU)
    assert run.history[-1]["epoch"] == run.epoch + 1


def test_a_run_depends_on_its_seed_and_not_on_the_global_generator():
    job = replace(
        with_training(PLAIN, epochs=1),
        variant=Perturbation(direction="noise"),
        epsilon=0.2,
    )
    first = outputs(train_tokens(CORPUS, job, CPU), "test")
    torch.manual_seed(123)
    assert np.array_equal(outputs(train_tokens(CORPUS, job, CPU), "test"), first)
    other = outputs(train_tokens(CORPUS, replace(job, seed=1), CPU), "test")
    assert not np.array_equal(other, first)


def test_failed_runs_say_so():
    overflowing = replace(PLAIN, variant=Perturbation(direction="noise"), epsilon=math.inf)
    assert train_tokens(CORPUS, overflowing, CPU).status == "diverged"
    one_class = replace(CORPUS, labels=np.zeros(800, dtype=int))
    assert train_tokens(one_class, PLAIN, CPU).status == "collapsed"
