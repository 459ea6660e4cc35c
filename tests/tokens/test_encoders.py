import io
from pathlib import Path

import numpy as np
import pytest
import torch
from pydantic import TypeAdapter

from fairpipe.corpora.generated import GeneratedBiographiesParams
from fairpipe.encoders.tokens import TokenEncoderParams
from fairpipe.encoders.tokens.deepmoji_words import read_vocabulary
from fairpipe.encoders.tokens.params import TrainableTransformerParams
from fairpipe.errors import FairpipeError
from fairpipe.methods.perturb_tokens import Finetuned, InlpFinetuned, PerturbWord, _predictor
from fairpipe.search.cache_keys import encoder_key
from fairpipe.search.runner import train_runs
from fairpipe.training.problem import Problem, Rows
from fairpipe.training.tokens.batches import Batcher, TokenCorpus
from fairpipe.training.tokens.model import PerturbedLoss, TokenModel
from fairpipe.training.tokens.params import Perturbation, TokenTrainingParams
from fairpipe.training.workers import ComputeParams
from tests.corpora.upstream import WORDS, as_encoder
from tests.own_data.tiny_encoders import with_recipe
from tests.problems import saved_and_loaded
from tests.tokens.builders import CPU
from tests.tokens.test_lstm import numpy_deepmoji

as_token_encoder = TypeAdapter(TokenEncoderParams).validate_python
TEXTS = ["great love best zesh", "worst", "awful unheardof nowt miss tired yon"]
ROWS = np.arange(len(TEXTS))


def loaded(params, texts=TEXTS):
    tokens, encoder = as_token_encoder(params).load(texts)
    codes = np.arange(len(texts)) % 2
    return TokenCorpus(tokens, codes, codes, (2, 2), encoder)


def sentence_vectors(corpus, batch_size=8):
    return Batcher(corpus, batch_size, CPU).apply(TokenModel(corpus, 4, seed=0).encoder, ROWS)


@pytest.fixture(params=["transformer", "scratch", "published", "contextual", "static", "fasttext"])
def any_encoder(request, bert, upstream):
    birnn = {"kind": "birnn", "units": 3}
    return {
        "transformer": bert,
        "scratch": {"kind": "deepmoji_scratch"},
        "published": upstream.deepmoji(),
        "contextual": birnn | {"vectors": bert},
        "static": birnn | {"vectors": bert | {"kind": "input_embeddings"}},
        "fasttext": birnn | {"vectors": upstream.fasttext()},
    }[request.param]


def test_every_encoder_ignores_padding_and_can_be_perturbed(any_encoder):
    corpus = loaded(any_encoder)
    together = sentence_vectors(corpus)
    assert together.shape == (len(TEXTS), corpus.encoder.width)
    torch.testing.assert_close(together, sentence_vectors(corpus, batch_size=1))

    (batch,) = Batcher(corpus, 8, CPU).shuffled(ROWS, np.random.default_rng(0))
    loss = PerturbedLoss(TokenModel(corpus, 4, seed=0), Perturbation(), 0.3, torch.Generator())
    words, to_sentences = loss.vectors_at_site(batch)
    delta, _ = loss.perturbation(batch, words.detach(), to_sentences)
    torch.testing.assert_close(delta.norm(dim=-1), 0.3 * batch.mask)


def test_a_saved_predictor_gives_the_models_logits_whatever_texts_come_with_them(any_encoder):
    corpus = loaded(any_encoder)
    model = TokenModel(corpus, 4, seed=0)
    with torch.no_grad():
        model.encoder.table.weight.mul_(-2)  # as if trained
    expected = Batcher(corpus, 8, CPU).apply(model, ROWS).numpy()
    weights = {name: weight.numpy() for name, weight in model.state_dict().items()}
    encoder = as_token_encoder(any_encoder)
    saved = saved_and_loaded(_predictor(encoder, weights, corpus.tokens.vocabulary))
    logits = saved.logits(["glad quib", TEXTS[2], TEXTS[0]])
    np.testing.assert_allclose(logits[1:], expected[[2, 0]], atol=1e-5)
    assert np.isfinite(logits[0]).all()


def key_of(params):
    return encoder_key(as_token_encoder(params), np.array(TEXTS, dtype=object))


def test_loading_twice_gives_the_same_key(any_encoder):
    assert key_of(any_encoder) == key_of(any_encoder)


def test_pooling_is_part_of_the_key(bert):
    assert key_of(bert) != key_of(bert | {"pooling": "cls"})


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_a_transformer_with_its_table_cut_down_equals_the_frozen_one(bert, pooling):
    params = bert | {"pooling": pooling}
    corpus = loaded(params)
    assert len(corpus.encoder.network.get_input_embeddings().weight) == 13 < len(WORDS)
    frozen = as_encoder(params).load("cpu").encode(TEXTS)
    np.testing.assert_allclose(sentence_vectors(corpus), frozen, atol=1e-5)


@pytest.mark.parametrize("pooling", ["mean", "cls", "max", "lasttoken"])
def test_fine_tuning_starts_from_the_vectors_of_the_declared_recipe(bert, tmp_path, pooling):
    folder = with_recipe(bert["model"], tmp_path / "private-name" / "model", pooling)
    params = TrainableTransformerParams.named(str(folder)).with_model_defaults()
    texts = [*TEXTS, "love " * 50]
    expected = as_encoder({"kind": "transformer", "model": str(folder)}).with_model_defaults()
    expected = expected.load("cpu").encode(texts)
    corpus = loaded(params, texts)
    model = TokenModel(corpus, 4, seed=0)
    in_training = Batcher(corpus, 8, CPU).apply(model.encoder, np.arange(4))
    np.testing.assert_allclose(in_training, expected, atol=1e-5)

    weights = {name: weight.numpy() for name, weight in model.state_dict().items()}
    predictor = _predictor(params, weights, corpus.tokens.vocabulary)
    assert not any(b"private-name" in array.tobytes() for array in predictor.packed().values())
    saved = saved_and_loaded(predictor)
    np.testing.assert_allclose(saved.sentence_vectors(texts), expected, atol=1e-5)


def test_long_texts_are_cut_to_the_limit(bert):
    text = ["love " * 200]
    assert loaded(bert, text).tokens.lengths == 32  # the model's own
    assert loaded(bert | {"max_tokens": 5}, text).tokens.lengths == 5
    assert loaded({"kind": "deepmoji_scratch"}, text).tokens.lengths == 150


def test_an_empty_text_is_refused():
    with pytest.raises(FairpipeError, match=r"text 1 .* has no tokens"):
        loaded({"kind": "deepmoji_scratch"}, ["fine", " "])


def test_published_weights_land_where_they_belong(upstream):
    params = upstream.deepmoji()
    state = torch.load(as_token_encoder(params).path("weights"), weights_only=True)
    weights = {name: weight.numpy() for name, weight in state.items()}
    weights["table.weight"] = weights["embed.weight"]
    weights["attention"] = weights["attention_layer.attention_vector"]
    ids = [
        [6 + WORDS.index(word) if word in WORDS else 1 for word in text.split()] for text in TEXTS
    ]
    expected = [numpy_deepmoji(text, weights) for text in ids]
    np.testing.assert_allclose(sentence_vectors(loaded(params)), expected, atol=1e-5)


class TouchesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def with_weights(upstream, change):
    params = upstream.deepmoji()
    state = torch.load(upstream.server.folder / "pytorch_model.bin", weights_only=True)
    torch.save(change(state), content := io.BytesIO())
    params["files"]["weights"] = upstream.publish("changed.bin", content.getvalue())
    return params


def test_weights_that_would_run_code_are_refused(upstream, tmp_path):
    params = with_weights(upstream, lambda state: state | {"x": TouchesAFile(tmp_path / "ran")})
    with pytest.raises(FairpipeError, match="more than tensors"):
        loaded(params)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda state: {name: state[name] for name in state if name != "lstm_1.bias_hh_l0_reverse"},
        lambda state: state | {"embed.weight": state["embed.weight"][:-1]},
        lambda state: state | {"attention_layer.attention_vector": torch.zeros(3)},
        lambda state: [1, 2],
    ],
)
def test_other_weights_are_refused(upstream, change):
    with pytest.raises(FairpipeError, match="does not hold DeepMoji's weights"):
        loaded(with_weights(upstream, change))


@pytest.mark.parametrize("content", ["{", "[]", '{"a": 0}', '{"CUSTOM_UNKNOWN": 7}'])
def test_another_vocabulary_is_refused(tmp_path, content):
    (tmp_path / "vocabulary.json").write_text(content)
    with pytest.raises(FairpipeError, match="not DeepMoji's vocabulary"):
        read_vocabulary(tmp_path / "vocabulary.json")


def test_the_birnn_learns_28_professions(bert):
    rows = {"train": 560, "dev": 280, "test": 56}
    corpus = GeneratedBiographiesParams(professions=28, rows=rows, class_strength=1).build()
    data = Rows(None, corpus.labels, corpus.groups, np.array(corpus.texts, object))
    train, dev, test = (data.take(corpus.row_ids[split]) for split in rows)
    encoder = {"kind": "birnn", "vectors": bert | {"kind": "input_embeddings"}, "units": 2}
    problem = Problem(train, dev, corpus.shape, encoder=as_token_encoder(encoder))
    rates = {"learning_rate": 0.1, "encoder_learning_rate": 0.1}
    training = TokenTrainingParams(epochs=3, batch_size=56, hidden=0, protected_epochs=1, **rates)
    configs = [Finetuned(), PerturbWord(epochs=4), InlpFinetuned(directions=1)]
    runs = train_runs(configs, problem, {"test": test}, training, 0, ComputeParams(workers=1))
    assert [len(run.details["history"]) for run in runs[:2]] == [3, 4]
    for run in runs:
        assert (run.predictions["test"] == test.labels).mean() > 0.8
