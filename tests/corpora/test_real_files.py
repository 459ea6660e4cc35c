"""The readers on the published files, which a mirror must hold."""

import numpy as np
import pytest

from fairpipe.corpora.moji import MojiTextParams, read_tweets
from fairpipe.downloads import fetch
from fairpipe.encoders.tokens.params import DeepMojiParams
from tests.corpora.upstream import as_corpus

pytestmark = pytest.mark.usefixtures("real_mirror")


def aae_tweets():
    params = MojiTextParams()
    return [read_tweets(fetch(params.source(name))) for name in ("aae_happy", "aae_sad")]


def assert_no_text_is_in_two_splits(corpus):
    assert len(set(zip(corpus.texts, corpus.splits, strict=True))) == len(set(corpus.texts))


def test_moji_row_counts():
    happy, sad = aae_tweets()
    assert (len(happy), len(sad)) == (73_093, 44_058)
    assert sum("\r" in tweet for tweet in happy + sad) == 2
    assert len(set(happy) & set(sad)) == 7_495


@pytest.mark.slow
def test_deepmoji_tokenises_every_aae_tweet_that_the_reader_keeps():
    from fairpipe.encoders.tokens.deepmoji import read_vocabulary, tokenise

    published = MojiTextParams().published_files()
    # The mirror has no SAE files, so the AAE ones stand in for them.
    files = {f"sae_{label}": published[f"aae_{label}"] for label in ("happy", "sad")}
    corpus = MojiTextParams(files=files).build()
    assert len(corpus) == 4 * 44_000
    vocabulary = read_vocabulary(fetch(DeepMojiParams().source("vocabulary")))
    tokens = tokenise(sorted(set(corpus.texts)), vocabulary, 150)
    placeholders = sum(text.count("_TWITTER-ENTITY_") for text in set(corpus.texts))
    unknown = np.count_nonzero(tokens.ids == 1) - 3 * placeholders
    assert 0 < unknown < 0.1 * len(tokens.ids)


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
def test_sentiment140():
    corpus = as_corpus({"kind": "sentiment140"}).build()
    assert len(set(corpus.texts)) == len(corpus) == 56_000
    # Stored features and runs are keyed on these rows.
    assert corpus.fingerprint(np.arange(len(corpus))) == "5c82ad41b38542135527b095173190ac"
