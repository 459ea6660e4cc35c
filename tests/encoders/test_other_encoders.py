import numpy as np
import pytest

from fairpipe.encoders import encode
from fairpipe.encoders.tokens.params import DeepMojiParams
from fairpipe.errors import FairpipeError
from tests.corpora.jobs import job
from tests.corpora.upstream import as_encoder, tweets

HASHING = as_encoder({"kind": "hashing"})
VECTORS = {"Nurse": [1, 0], "nurse": [0, 2], "unk": [10, 10], "unused": [5, 5]}


def test_hashing_needs_no_heavy_import_and_is_the_same_in_every_process():
    code = """
import sys
from fairpipe.encoders import encode
from fairpipe.encoders.hashing import HashingParams
print(encode(["a few words"], HashingParams()).nonzero()[1].tolist())
print({"torch", "transformers", "sklearn", "pyarrow", "requests"} & set(sys.modules))
"""
    with job(code) as process:
        columns, heavy = process.communicate()[0].splitlines()
    assert columns == str(encode(["a few words"], HASHING).nonzero()[1].tolist())
    assert heavy == "set()"


@pytest.mark.parametrize(
    ("text", "words"), [("Café, CAFE\u0301", 2), ("我很高兴", 4), ("नमस्ते दुनिया", 2), (" ", 0)]
)
def test_hashing_finds_words_in_any_script(text, words):
    (vector,) = encode([text], HASHING)
    assert np.count_nonzero(vector) == words
    assert np.linalg.norm(vector) == pytest.approx(min(words, 1))


def test_hashing_reads_the_end_of_a_long_text():
    assert not np.array_equal(*encode(["a " * 5000 + end for end in ("yes", "no")], HASHING))


def test_only_ngrams_see_word_order():
    texts = ["dog bites man", "man bites dog"]
    assert np.array_equal(*encode(texts, HASHING))
    assert not np.array_equal(*encode(texts, as_encoder({"kind": "hashing", "ngrams": 2})))


def test_given_features_cannot_come_from_text():
    with pytest.raises(FairpipeError, match="cannot encode text"):
        encode(["text"], as_encoder({"kind": "given"}))


def test_fasttext_sums_cased_words_with_unk_for_the_rest(upstream):
    params = upstream.fasttext(VECTORS)
    texts = ["Nurse nurse nurse", "NURSE Nurse", ""]
    assert encode(texts, as_encoder(params)).tolist() == [[1, 4], [11, 10], [0, 0]]
    assert encode(texts, as_encoder(params | {"pooling": "mean"}))[1].tolist() == [5.5, 5]
    streaming = as_encoder(params).load()
    assert [streaming.encode([word])[0, 1] for word in ("nurse", "new", "nurse")] == [2, 10, 2]


def test_fasttext_of_another_width_is_refused(upstream):
    with pytest.raises(FairpipeError, match="its vectors are 2-d"):
        encode(["nurse"], as_encoder(upstream.fasttext(VECTORS) | {"width": 300}))


def test_frozen_deepmoji_is_the_trainable_one_before_training(upstream, server):
    import torch

    params, texts = upstream.deepmoji(), tweets(1, 1)[:6]
    as_encoder(params).fetch()
    server.stop()
    vectors = encode(texts, as_encoder(params))
    for text, vector in zip(texts, vectors, strict=True):
        tokens, network = DeepMojiParams(**params).load([text])
        ids = torch.from_numpy(tokens.ids).long()[None]
        np.testing.assert_allclose(vector, network(ids, ids >= 0)[0].detach(), atol=1e-6)
    half = encode(texts, as_encoder(params | {"precision": "bfloat16"}))
    np.testing.assert_allclose(half, vectors, atol=0.03)
    short = as_encoder(params | {"max_tokens": 2})
    assert np.array_equal(*encode(["great love", "great love best"], short))
