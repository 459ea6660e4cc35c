import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from fairpipe.encoders import encode
from fairpipe.encoders.onednn import use_onednn
from fairpipe.errors import FairpipeError
from tests.corpora.upstream import as_encoder, tweets, write_tiny_bert

TEXTS = [*tweets(0, 0)[:100], "", "great " * 50]
COMMIT = "ab" * 20


@pytest.fixture
def copy(bert, tmp_path):
    return Path(shutil.copytree(bert["model"], tmp_path / "copy"))


@pytest.fixture
def hub(copy, tmp_path, monkeypatch):
    """An empty hub cache, and a stand-in for the hub that lists the files it was asked for."""
    repository = tmp_path / "hub" / "models--someone--tiny"
    sent = []

    def snapshot_download(model, revision, allow_patterns, ignore_patterns):
        if model != "someone/tiny":
            raise OSError("no such repository\nRequest id: 1")
        snapshot = repository / "snapshots" / COMMIT
        snapshot.mkdir(parents=True, exist_ok=True)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / "main").write_text(COMMIT)
        for pattern in allow_patterns:
            sent.extend(Path(shutil.copy(file, snapshot)).name for file in copy.glob(pattern))
        return str(snapshot)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    return sent


@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_batches_give_the_vectors_of_single_texts(bert, pooling):
    tokeniser = AutoTokenizer.from_pretrained(bert["model"])
    network = AutoModel.from_pretrained(bert["model"])
    expected = []
    with torch.no_grad():
        for text in TEXTS:
            inputs = tokeniser(text, truncation=True, max_length=32, return_tensors="pt")
            states = network(**inputs).last_hidden_state[0]
            expected.append(states[0] if pooling == "cls" else states.mean(dim=0))
    vectors = encode(TEXTS, as_encoder(bert | {"pooling": pooling}))
    np.testing.assert_allclose(vectors, torch.stack(expected), atol=1e-5)


def test_threads_that_share_the_batches_change_no_bit_and_are_given_back(bert, monkeypatch):
    monkeypatch.setattr("fairpipe.encoders.batching._CPU_BATCH_TOKENS", 64)
    encoder, before = as_encoder(bert).load("cpu"), torch.get_num_threads()
    vectors = []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            vectors.append(encoder.encode(TEXTS))
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    np.testing.assert_array_equal(*vectors)


@pytest.mark.parametrize("bias", [True, False])
def test_onednn_layers_compute_what_linear_layers_do(bias):
    network = torch.nn.Sequential(torch.nn.Linear(128, 24, bias=bias))
    inputs = torch.randn(70, 3, 128, generator=torch.Generator().manual_seed(0)).transpose(0, 1)
    expected = network(inputs)
    use_onednn(network)
    torch.testing.assert_close(network(inputs), expected)


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precision_is_close_and_returns_float32(bert, precision):
    full, half = (
        encode(TEXTS, as_encoder(bert | {"precision": p})) for p in ("float32", precision)
    )
    assert half.dtype == np.float32
    assert 0 < np.linalg.norm(half - full) / np.linalg.norm(full) < 0.03


def test_truncated_texts_are_counted(bert):
    encoder = as_encoder(bert | {"max_tokens": 5}).load()
    assert encoder.count_truncated(["great " * words for words in (2, 3, 4, 99)]) == 2
    assert encoder.encode([]).shape == (0, 16)


def test_the_cache_key_follows_whatever_changes_a_vector(bert, copy):
    def key(**changes):
        return as_encoder(bert | changes).cache_key("cpu")

    assert key(model=str(copy)) == key(precision="auto") == key()
    write_tiny_bert(copy, seed=1)
    others = [key(model=str(copy)), key(pooling="cls"), key(max_tokens=9), key(precision="float16")]
    others += [key(prompt="query: ")]
    others += [key(model="someone/tiny", revision=commit) for commit in (COMMIT, "cd" * 20)]
    assert len({key(), *others}) == 8


def test_auto_precision_is_half_on_a_gpu_and_a_missing_gpu_is_named(bert, monkeypatch):
    auto, half = (as_encoder(bert | {"precision": name}) for name in ("auto", "float16"))
    monkeypatch.setattr("fairpipe.hardware._automatic", lambda: "cuda")
    assert auto.cache_key("auto") == half.cache_key("auto")
    with pytest.raises(FairpipeError, match="no GPU"):
        auto.load("cuda:99")


def test_a_hub_model_is_fetched_once_weights_last_and_pinned(bert, hub):
    params = as_encoder({"kind": "transformer", "model": "someone/tiny"})
    params.fetch()
    assert hub == ["config.json", "vocab.txt", "model.safetensors"]
    assert params.named("someone/tiny").revision == COMMIT
    assert np.array_equal(encode(TEXTS, params), encode(TEXTS, as_encoder(bert)))
    assert len(hub) == 3


def test_an_unknown_model_is_one_message(hub):
    with pytest.raises(FairpipeError, match=r"someone/else.*no such repository\. Check"):
        as_encoder({"kind": "transformer", "model": "someone/else"}).fetch()


@pytest.mark.parametrize("fault", ["truncated", "no tokeniser", "more layers", "own code"])
def test_an_unusable_folder_is_one_message(copy, fault):
    config = copy / "config.json"
    if fault == "truncated":
        os.truncate(copy / "model.safetensors", 5000)
    elif fault == "no tokeniser":
        (copy / "vocab.txt").unlink()
    elif fault == "more layers":
        config.write_text(config.read_text().replace('hidden_layers": 1', 'hidden_layers": 2'))
    else:
        (copy / "own.py").write_text(f"open({str(copy / 'ran')!r}, 'w')")
        config.write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    with pytest.raises(FairpipeError, match=str(copy)):
        as_encoder({"kind": "transformer", "model": str(copy)}).load()
    assert not (copy / "ran").exists()


def test_input_embeddings_are_summed_without_special_tokens(bert):
    params = as_encoder(bert | {"kind": "input_embeddings"})
    great, love, both, empty = encode(["great", "love", "great love", ""], params)
    np.testing.assert_allclose(both, great + love, atol=1e-6)
    assert great.any()
    assert not empty.any()
    assert "stand-in for FastText" in params.label
