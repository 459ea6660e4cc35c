import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fairpipe.data.settings import SettingParams, resample
from fairpipe.encoders import encode
from tests.corpora.upstream import as_corpus, as_encoder


def recalls(params, reweight=False):
    """[classes, groups] on dev, of a linear model trained at stereotyping 0.8."""
    corpus = as_corpus({"kind": "generated_tweets"} | params).build()
    rows = resample(corpus, SettingParams(stereotyping=0.8, size=1.25, balanced_eval=True))
    features = encode(corpus.texts, as_encoder({"kind": "hashing", "width": 64}))
    train, dev, cells = rows["train"], rows["dev"], 2 * corpus.labels + corpus.groups
    weights = (250 / np.bincount(cells[train]))[cells[train]] if reweight else None
    model = LogisticRegression(C=3).fit(features[train], corpus.labels[train], weights)
    hits = model.predict(features[dev]) == corpus.labels[dev]
    return (np.bincount(cells[dev], hits) / np.bincount(cells[dev])).reshape(2, 2)


def test_the_planted_bias_shows_and_reweighting_removes_it():
    assert np.ptp(recalls({}), axis=1).min() > 0.25
    assert np.ptp(recalls({}, reweight=True), axis=1).max() < 0.12


def test_a_strength_of_zero_plants_nothing():
    assert np.ptp(recalls({"group_strength": 0}), axis=1).max() < 0.12
    assert recalls({"class_strength": 0}).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("kind", ["generated_tweets", "generated_biographies"])
def test_texts_are_distinct_and_follow_the_seed(kind):
    small = {"pools" if "tweets" in kind else "rows": {"train": 50, "dev": 20, "test": 20}}
    one, again, other = (as_corpus({"kind": kind, "seed": s} | small).build() for s in (0, 0, 1))
    assert len(set(one.texts)) == len(one)
    assert one.texts == again.texts != other.texts


def test_28_professions_have_empty_cells():
    corpus = as_corpus({"kind": "generated_biographies", "professions": 28}).build()
    counts = np.bincount(2 * corpus.labels + corpus.groups, minlength=56)
    assert (corpus.shape, np.flatnonzero(counts == 0).tolist()) == ((28, 2), [0, 55])
