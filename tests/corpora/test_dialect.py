import numpy as np
import pytest

from fairpipe.corpora.dialect import dialect_shares
from fairpipe.corpora.sentiment140 import PLACEHOLDERS, Sentiment140Params
from fairpipe.corpora.tweets import tokenise

WORDS = list("abcdef")
COUNTS = np.random.RandomState(0).randint(100, size=(len(WORDS), 4))


@pytest.fixture
def model(tmp_path):
    np.savetxt(tmp_path / "counts", COUNTS)
    (tmp_path / "vocabulary").write_text("".join(f"1\t{word}\n" for word in WORDS))
    return tmp_path / "counts", tmp_path / "vocabulary"


def one_word_at_a_time(tweet):
    likelihoods = ((COUNTS + 1) / COUNTS.sum(axis=0))[[WORDS.index(word) for word in tweet.split()]]
    memberships = likelihoods / likelihoods.sum(axis=1, keepdims=True)
    for _ in range(4):
        for word, likelihood in enumerate(likelihoods):
            updated = likelihood * (1 + np.delete(memberships, word, axis=0).sum(axis=0))
            memberships[word] = updated / updated.sum()
    return memberships.mean(axis=0)


def test_batched_inference_matches_the_plain_update(model):
    random = np.random.RandomState(1)
    tweets = [" ".join(random.choice(WORDS, random.randint(1, 7))) for _ in range(40)]
    expected = [one_word_at_a_time(tweet) for tweet in tweets]
    np.testing.assert_allclose(dialect_shares(tweets, *model), expected)


def test_a_fifth_of_the_words_must_be_known(model):
    enough, too_few, empty = dialect_shares(["a ? ? ? ?", "a ? ? ? ? ?", ""], *model)
    np.testing.assert_allclose(enough, one_word_at_a_time("a"))
    assert np.isnan([too_few, empty]).all()


def test_the_published_model_gives_its_authors_examples(real_mirror):
    files = map(Sentiment140Params().path, ["counts", "vocabulary"])
    hello, slang = dialect_shares(["hello there", "af af af"], *files)
    assert hello == pytest.approx([0.1660, 0.2745, 0.2289, 0.3306], abs=1e-4)
    assert slang == pytest.approx([0.8429, 0.1321, 0.0001, 0.0248], abs=1e-4)


def test_tweets_lose_placeholders_and_escapes():
    tokens = tokenise("USER Can't &amp; WON'T!!! URL users", PLACEHOLDERS)
    assert tokens == ["can't", "&", "won't", "!!!", "users"]
