import numpy as np
import pytest

from fairpipe.corpora.dialect import DialectModel
from fairpipe.corpora.sentiment140 import Sentiment140Params, tokenise
from fairpipe.downloads import fetch

WORDS = list("abcdef")
MODEL = DialectModel(
    {word: index for index, word in enumerate(WORDS)},
    np.random.RandomState(0).dirichlet(np.ones(4), len(WORDS)),
)


def one_word_at_a_time(tweet):
    likelihoods = MODEL.likelihoods[[WORDS.index(word) for word in tweet]]
    memberships = likelihoods.copy()
    for _ in range(4):
        for word, likelihood in enumerate(likelihoods):
            updated = likelihood * (1 + np.delete(memberships, word, axis=0).sum(axis=0))
            memberships[word] = updated / updated.sum()
    return memberships.mean(axis=0)


def test_batched_inference_matches_the_plain_update():
    random = np.random.RandomState(1)
    tweets = [list(random.choice(WORDS, random.randint(1, 7))) for _ in range(40)]
    np.testing.assert_allclose(MODEL.shares(tweets), [one_word_at_a_time(t) for t in tweets])


def test_a_fifth_of_the_words_must_be_known():
    enough, too_few, empty = MODEL.shares([list("a????"), list("a?????"), []])
    np.testing.assert_allclose(enough, MODEL.likelihoods[0])
    assert np.isnan([too_few, empty]).all()


def test_the_published_model_gives_its_authors_examples(real_mirror):
    params = Sentiment140Params()
    model = DialectModel.read(fetch(params.source("counts")), fetch(params.source("vocabulary")))
    hello, slang = model.shares([["hello", "there"], ["af"] * 3])
    assert hello == pytest.approx([0.1660, 0.2745, 0.2289, 0.3306], abs=1e-4)
    assert slang == pytest.approx([0.8429, 0.1321, 0.0001, 0.0248], abs=1e-4)


def test_tweets_lose_placeholders_and_escapes():
    assert tokenise("USER Can't &amp; WON'T!!! URL users") == [
        "can't",
        "&",
        "won't",
        "!!!",
        "users",
    ]
