"""`--encoder` gives the vectors that the model's authors declared, or says why it cannot."""

import json
import shutil
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub.errors import GatedRepoError
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from fairpipe import FairClassifier
from fairpipe.encoders.recipe import Recipe, declared_recipe
from fairpipe.encoders.transformer import TransformerParams
from fairpipe.errors import FairpipeError
from tests.corpora.upstream import as_encoder, tweets

TEXTS = [*tweets(0, 0)[:20], "great", "great " * 50]
PROMPT = {"prompts": {"query": "love great "}, "default_prompt_name": "query"}
RECIPES = {
    "mean": lambda: ([modules.Pooling(16, "mean"), modules.Normalize()], {}),
    "cls": lambda: ([modules.Pooling(16, "cls")], {}),
    "last token": lambda: ([modules.Pooling(16, "lasttoken")], {}),
    "prompt": lambda: ([modules.Pooling(16, "mean")], PROMPT),
    "unpooled prompt": lambda: ([modules.Pooling(16, "mean", include_prompt=False)], PROMPT),
    "truncated": lambda: ([modules.Pooling(16, "mean")], {"truncate_dim": 5}),
    "dense": lambda: ([modules.Pooling(16, "cls"), modules.Dense(16, 8), modules.Normalize()], {}),
}


def declared(bert, folder, recipe):
    steps, options = RECIPES[recipe]()
    first = modules.Transformer(bert["model"], max_seq_length=20)
    SentenceTransformer(modules=[first, *steps], device="cpu", **options).save(
        str(folder), create_model_card=False
    )
    return str(folder)


def params_of(name):
    return TransformerParams.named(str(name)).with_model_defaults()


def vectors(folder):
    return params_of(folder).load("cpu").encode(TEXTS)


def other_family(bert, folder, network):
    network.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(bert["model"]).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("recipe", RECIPES)
def test_vectors_are_those_of_sentence_transformers(bert, tmp_path, recipe):
    folder = declared(bert, tmp_path / "model", recipe)
    expected = SentenceTransformer(folder, device="cpu").encode(TEXTS)
    np.testing.assert_allclose(vectors(folder), expected, atol=1e-5)


def test_the_recipe_and_the_params_say_what_is_really_used(bert, tmp_path):
    folder = declared(bert, tmp_path / "model", "prompt")
    assert declared_recipe(TransformerParams(model=folder)) == Recipe(
        "mean", "love great ", False, 20
    )
    assert params_of(folder).max_tokens == 20
    assert declared_recipe(as_encoder(bert)) is None
    assert params_of(bert["model"]).max_tokens == 32


def test_the_card_states_the_length_that_the_encoder_reads(bert, tmp_path):
    cells = [(label, group) for label in (0, 1) for group in (0, 1)]
    rows = [(text, *cell) for cell in cells for text in tweets(*cell)[:30]]
    texts, labels, groups = map(list, zip(*rows, strict=True))
    model = FairClassifier(encoder=declared(bert, tmp_path / "encoder", "mean"), method="vanilla")
    model.fit(texts, labels, sensitive_features=groups).save(tmp_path / "model")
    assert "max_tokens 20," in (tmp_path / "model" / "card.md").read_text(encoding="utf-8")


def test_params_saved_in_format_2_give_the_same_vectors(bert, tmp_path):
    folder = declared(bert, tmp_path / "model", "unpooled prompt")
    saved = TransformerParams(model=folder, pooling="declared", max_tokens=8192).load("cpu")
    np.testing.assert_array_equal(saved.encode(TEXTS), vectors(folder))


def test_a_copy_of_e5_gets_its_prompt_by_its_name_or_as_a_note_advises(bert, tmp_path, capsys):
    named, renamed = (declared(bert, tmp_path / name, "mean") for name in ("e5-base-v2", "mine"))
    expected = SentenceTransformer(named, device="cpu").encode(TEXTS, prompt="query: ")
    np.testing.assert_allclose(vectors(named), expected, atol=1e-5)
    transformers.logging.enable_progress_bar()
    capsys.readouterr()
    assert params_of(renamed).prompt is None
    [note] = capsys.readouterr().err.splitlines()
    assert "mine declares no prompt" in note

    prompt = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    Path(renamed, "config_sentence_transformers.json").write_text(json.dumps(prompt))
    np.testing.assert_allclose(vectors(renamed), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "limit"), [("bert", 18), ("roberta", 16), ("xlm-roberta", 16), ("mpnet", 16)]
)
def test_the_length_limit_leaves_out_reserved_positions(bert, tmp_path, family, limit):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        family, vocab_size=500, intermediate_size=16, max_position_embeddings=18, **sizes
    )
    params = params_of(other_family(bert, tmp_path, transformers.AutoModel.from_config(config)))
    assert params.max_tokens == limit
    assert params.load("cpu").encode(["great " * 50]).shape == (1, 16)


def test_params_that_name_no_pooling_keep_their_mean(bert, tmp_path):
    stored = as_encoder(bert | {"model": declared(bert, tmp_path / "model", "dense")})
    expected = as_encoder(bert).load("cpu").encode(TEXTS[:-1])
    np.testing.assert_allclose(stored.load("cpu").encode(TEXTS[:-1]), expected, atol=1e-6)


def test_a_changed_dense_layer_changes_the_key(bert, tmp_path):
    folders = (declared(bert, tmp_path / name, "dense") for name in "ab")
    assert len({params_of(folder).cache_key("cpu") for folder in folders}) == 2


@pytest.mark.parametrize(
    ("listing", "cause"),
    [
        ([{"type": "theirs.Module", "path": ""}], "declares the modules theirs.Module"),
        (1, "cannot read"),
    ],
)
def test_a_recipe_that_cannot_be_followed_is_refused(bert, tmp_path, listing, cause):
    folder = Path(shutil.copytree(bert["model"], tmp_path / "model"))
    (folder / "modules.json").write_text(json.dumps(listing))
    with pytest.raises(FairpipeError, match=cause):
        vectors(folder)


@pytest.mark.parametrize(
    ("family", "sizes"),
    [
        ("xlnet", {"d_model": 16, "n_layer": 1, "n_head": 2, "d_inner": 16}),
        ("t5", {"d_model": 16, "num_layers": 1, "num_heads": 2, "d_kv": 8, "d_ff": 16}),
        ("gpt2", {"n_embd": 16, "n_layer": 1, "n_head": 2}),
    ],
)
def test_a_model_without_a_recipe_is_mean_pooled(bert, tmp_path, family, sizes):
    config = transformers.AutoConfig.for_model(family, vocab_size=500, **sizes)
    network = transformers.AutoModel.from_config(config).eval()
    found = vectors(other_family(bert, tmp_path, network))

    tokeniser = transformers.AutoTokenizer.from_pretrained(tmp_path)
    encoder = network.encoder if family == "t5" else network
    with torch.no_grad():
        for text, vector in zip(TEXTS, found, strict=True):
            states = encoder(input_ids=torch.tensor([tokeniser.encode(text)])).last_hidden_state
            np.testing.assert_allclose(vector, states[0].mean(dim=0), atol=1e-4)


def test_dpr_is_refused(bert, tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    network = transformers.DPRQuestionEncoder(transformers.DPRConfig(vocab_size=500, **sizes))
    with pytest.raises(FairpipeError, match="gives no vectors for a text's tokens"):
        vectors(other_family(bert, tmp_path, network))


def test_a_gated_model_says_to_log_in(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise GatedRepoError("401", response=MagicMock(headers={}))

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    with pytest.raises(FairpipeError, match=r"gated.*hf auth login"):
        params_of("someone/gated")
