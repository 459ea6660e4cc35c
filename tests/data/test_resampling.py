import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from fairpipe.data.dataset import SPLITS, Dataset
from fairpipe.data.settings import SettingParams, resample
from fairpipe.errors import FairpipeError

# The authors' counts: happy-AAE, happy-SAE, sad-AAE, sad-SAE in train, then in dev and in test.
BALANCED = [2000] * 4
PUBLISHED = {
    "{stereotyping: 0.5, size: 1.25, balanced_eval: true}": ([25000] * 4, BALANCED),
    "{stereotyping: 0.6, size: 1.25, balanced_eval: true}": (
        [30000, 20000, 20000, 30000],
        BALANCED,
    ),
    "{stereotyping: 0.7, size: 1.25, balanced_eval: true}": (
        [35000, 15000, 15000, 35000],
        BALANCED,
    ),
    "{stereotyping: 0.8, size: 1.25, balanced_eval: true}": ([40000, 9999, 9999, 40000], BALANCED),
    "{positive: 0.7, stereotyping: 0.8, size: 1}": (
        [32000, 8000, 3429, 13715],
        [1600, 400, 172, 686],
    ),
    "{positive: 0.8, stereotyping: 0.8, size: 1}": (
        [32000, 8000, 2000, 8000],
        [1600, 400, 100, 400],
    ),
    "{positive: 0.9, stereotyping: 0.8, size: 1}": ([32000, 8000, 889, 3556], [1600, 400, 45, 178]),
    "{positive: 0.69, group_share: 0.18}": ([8781, 40000, 3945, 17971], [440, 2000, 198, 898]),
    "{positive: 0.9, stereotyping: 0.9, size: 1}": ([36000, 4000, 445, 4000], [1800, 200, 23, 200]),
    "{positive: 0.95, stereotyping: 0.95, size: 1}": (
        [38000, 2000, 106, 2001],
        [1900, 100, 6, 101],
    ),
}

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
cell_sizes = st.lists(st.lists(st.integers(1, 60), min_size=4, max_size=4), min_size=3, max_size=3)


def corpus_with(sizes, classes=2):
    """sizes: [splits, cells]"""
    cells = np.concatenate([np.repeat(np.arange(len(row)), row) for row in sizes])
    return Dataset(
        labels=cells // 2,
        groups=cells % 2,
        splits=np.repeat(SPLITS, np.sum(sizes, axis=1)),
        class_names=["sad", "happy", "other"][:classes],
        group_names=["SAE", "AAE"],
        origin="generated",
        description="",
    )


def counts(corpus, rows):
    return np.bincount(2 * corpus.labels[rows] + corpus.groups[rows], minlength=4)


@pytest.mark.parametrize("setting", PUBLISHED)
def test_the_papers_counts_within_a_row(setting):
    corpus = corpus_with([[40000] * 4, BALANCED, [2000, 1999, 2000, 1999]])
    rows = resample(corpus, SettingParams(**yaml.safe_load(setting)))
    train, held_out = PUBLISHED[setting]
    for split, expected in {"train": train, "dev": held_out, "test": held_out}.items():
        np.testing.assert_allclose(counts(corpus, rows[split])[::-1], expected, atol=1, rtol=0)


@seeded
@given(cell_sizes, st.floats(0.01, 0.99), st.floats(0.01, 0.99), st.integers(0, 2**32 - 1))
def test_any_ratio_gives_the_largest_sample_with_its_shares(sizes, positive, stereotyping, seed):
    corpus = corpus_with(sizes)
    setting = SettingParams(positive=positive, stereotyping=stereotyping, seed=seed)
    rows = resample(corpus, setting)
    leaning = np.array([stereotyping, 1 - stereotyping])
    shares = np.concatenate([(1 - positive) * leaning, positive * leaning[::-1]])
    for split, available in zip(SPLITS, sizes, strict=True):
        assert (corpus.splits[rows[split]] == split).all()
        assert (np.diff(rows[split]) > 0).all()
        drawn = counts(corpus, rows[split])
        assert drawn.min() >= 1
        assert (drawn == available).any()
        # Some total puts every cell within a row of its share.
        assert ((drawn - 1) / shares).max() <= ((drawn + 1e-5) / shares).min()
        assert np.array_equal(rows[split], resample(corpus, setting)[split])
    assert np.array_equal(rows["pool"], np.flatnonzero(corpus.splits == "test"))


@seeded
@given(cell_sizes, st.floats(0, 1), st.floats(0, 1))
def test_balanced_evaluation_rows_are_the_same_at_every_ratio(sizes, first, second):
    corpus = corpus_with(sizes)
    one, other = (
        resample(corpus, SettingParams(stereotyping=ratio, balanced_eval=True))
        for ratio in (first, second)
    )
    assert "pool" not in one
    for split, available in zip(SPLITS[1:], sizes[1:], strict=True):
        assert np.array_equal(one[split], other[split])
        assert (counts(corpus, one[split]) == min(available)).all()


@seeded
@given(cell_sizes, st.floats(0.01, 1))
def test_a_smaller_sample_is_part_of_a_larger(sizes, size):
    corpus = corpus_with(sizes)
    small, large = (resample(corpus, SettingParams(stereotyping=0.7, size=s)) for s in (size, 1))
    assert set(small["train"]) <= set(large["train"])


def test_the_seed_changes_the_rows():
    corpus = corpus_with([[50] * 4] * 3)
    one, other = (resample(corpus, SettingParams(stereotyping=0.8, seed=s)) for s in (1, 2))
    assert set(one["train"]) != set(other["train"])


def test_a_short_cell_is_named():
    with pytest.raises(FairpipeError, match=r"sad / SAE is short.* 45 train rows.* has 40"):
        resample(corpus_with([[40] * 4] * 3), SettingParams(stereotyping=0.9, size=1.25))
    with pytest.raises(FairpipeError, match=r"happy / SAE is short.* dev rows.* has 0"):
        resample(corpus_with([[9] * 4, [9, 9, 0, 9], [9] * 4]), SettingParams(positive=0.6))


def test_more_classes_allow_only_the_natural_splits():
    corpus = corpus_with([[1] * 6] * 3, classes=3)
    rows = resample(corpus, SettingParams())
    assert {split: len(ids) for split, ids in rows.items()} == dict.fromkeys(SPLITS, 6)
    with pytest.raises(FairpipeError, match="2 classes"):
        resample(corpus, SettingParams(positive=0.5))


@pytest.mark.parametrize(
    "fields",
    [
        {"positive": 1},
        {"stereotyping": 1.1},
        {"size": 1},
        {"stereotyping": 0.5, "group_share": 0.5},
    ],
)
def test_impossible_settings_are_refused(fields):
    with pytest.raises(ValidationError):
        SettingParams(**fields)
