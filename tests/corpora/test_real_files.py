"""The readers on the published files, which a mirror must hold."""

import numpy as np
import pytest

from fairpipe.corpora.moji import MojiTextParams, read_tweets
from fairpipe.encoders.tokens.deepmoji_words import read_vocabulary, word_ids
from fairpipe.encoders.tokens.params import DeepMojiParams
from tests.corpora.upstream import as_corpus

pytestmark = pytest.mark.usefixtures("real_mirror")


def aae_tweets():
    params = MojiTextParams()
    return [read_tweets(params.path(name)) for name in ("aae_happy", "aae_sad")]


def assert_no_text_is_in_two_splits(corpus):
    assert len(set(zip(corpus.texts, corpus.splits, strict=True))) == len(set(corpus.texts))


def test_moji_row_counts():
    happy, sad = aae_tweets()
    assert (len(happy), len(sad)) == (73_093, 44_058)
    assert sum("\r" in tweet for tweet in happy + sad) == 2
    assert len(set(happy) & set(sad)) == 7_495


@pytest.mark.slow
def test_deepmojis_vocabulary_covers_the_aae_tweets_that_the_reader_keeps():
    vocabulary = read_vocabulary(DeepMojiParams().path("vocabulary"))
    placeholders = word_ids("_TWITTER-ENTITY_ @you http://a.org 12\nthe", vocabulary)
    assert placeholders == [1, 1, 1, 2, 3, 4, 5, 10]

    published = MojiTextParams().published_files()
    # The mirror has no SAE files, so the AAE ones stand in for them.
    files = {f"sae_{label}": published[f"aae_{label}"] for label in ("happy", "sad")}
    corpus = MojiTextParams(files=files).build()
    assert len(corpus) == 4 * 44_000
    tweets = [word_ids(text, vocabulary) for text in set(corpus.texts)]
    assert all(tweets)
    mentions = sum(text.count("_TWITTER-ENTITY_") for text in set(corpus.texts))
    unknown = sum(ids.count(1) for ids in tweets) - 3 * mentions
    assert 0 < unknown < 0.1 * sum(map(len, tweets))


def test_surgeons_and_nurses():
    corpus = as_corpus({"kind": "find_surgeon_nurse"}).build()
    test = corpus.splits == "test"
    assert (corpus.class_names, corpus.group_names) == (["nurse", "surgeon"], ["male", "female"])
    assert (test.sum(), (test & (corpus.labels == 0) & (corpus.groups == 0)).sum()) == (1278, 49)
    assert_no_text_is_in_two_splits(corpus)


def test_professions():
    corpus = as_corpus({"kind": "claq_professions"}).build()
    assert (corpus.shape, np.sum(corpus.splits == "test")) == ((28, 2), 2000)
    assert corpus.groups[corpus.labels == corpus.class_names.index("nurse")].all()
    assert_no_text_is_in_two_splits(corpus)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "rows", "fingerprint"),
    [
        ("sentiment140", 56_000, "5c82ad41b38542135527b095173190ac"),
        ("find_surgeon_nurse", 6_385, "6ad551c567d48b5445172de70c020b96"),
        ("claq_professions", 12_998, "eca459c2f60584e572dbdb8b29aa9ff4"),
        ("davidson", 24_229, "ebac85b8a7c763fd44f012ebc62758a3"),
        ("happy", 26_914, "6dac8313c2de4cd365440db76eba38f6"),
        ("happy_age", 26_917, "7641c581cb2e1cf5be084c8eba8a5681"),
    ],
)
def test_the_rows_are_those_that_the_records_were_trained_on(kind, rows, fingerprint):
    corpus = as_corpus({"kind": kind}).build()
    assert (len(corpus), corpus.fingerprint(np.arange(len(corpus)))) == (rows, fingerprint)
    assert_no_text_is_in_two_splits(corpus)
