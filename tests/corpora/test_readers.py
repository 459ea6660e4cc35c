import os
import pickle
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from fairpipe.data.dataset import SPLITS
from fairpipe.data.splitting import drop_duplicate_texts, note_duplicate_texts
from fairpipe.errors import FairpipeError
from tests.corpora.upstream import POOLS, as_corpus, biographies, tweets, twitteraae_line

KINDS = [
    "moji_features",
    "moji_text",
    "twitteraae",
    "bios",
    "sentiment140",
    "find_surgeon_nurse",
    "claq_professions",
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_corpus_is_rebuilt_alike_without_the_network(upstream, server, kind):
    params = as_corpus(getattr(upstream, kind)())
    assert as_corpus(params.model_dump(mode="json")) == params
    corpus = params.build()
    assert {server.url(name) for name, _ in server.requests} == {
        download.url for download in params.downloads()
    }
    server.stop()
    again, rows = params.build(), np.arange(len(corpus))
    assert again.fingerprint(rows) == corpus.fingerprint(rows)
    assert again.splits.tolist() == corpus.splits.tolist()
    assert (again.shape, again.notes) == (corpus.shape, corpus.notes)
    assert set(corpus.splits) == set(SPLITS)


def test_a_fingerprint_follows_the_content_of_its_rows_only():
    corpus = as_corpus({"kind": "generated_tweets", "pools": POOLS}).build()
    rows = np.arange(10)
    key = corpus.fingerprint(rows)
    assert replace(corpus, texts=[*corpus.texts[:-1], "new"]).fingerprint(rows) == key
    assert replace(corpus, texts=["new", *corpus.texts[1:]]).fingerprint(rows) != key
    assert replace(corpus, labels=1 - corpus.labels).fingerprint(rows) != key
    assert replace(corpus, groups=1 - corpus.groups).fingerprint(rows) != key


def test_repeats_are_counted_or_dropped_from_the_earlier_split():
    corpus = as_corpus({"kind": "generated_tweets", "pools": POOLS}).build()
    corpus = replace(corpus, texts=[corpus.texts[-1], *corpus.texts[1:]])
    assert note_duplicate_texts(corpus).notes == [
        "1 of 160 test texts and 0 of 160 dev texts also occur in training."
    ]
    assert drop_duplicate_texts(corpus).texts == corpus.texts[1:]


@pytest.mark.parametrize("kind", ["moji_text", "twitteraae"])
def test_tweets_keep_their_cells(upstream, kind):
    corpus = as_corpus(getattr(upstream, kind)()).build()
    assert (corpus.class_names, corpus.group_names) == (["sad", "happy"], ["SAE", "AAE"])
    for label, group in np.ndindex(2, 2):
        rows = np.flatnonzero((corpus.labels == label) & (corpus.groups == group))
        assert len(rows) == sum(POOLS.values())
        assert all(corpus.texts[row].startswith(tuple(tweets(label, group))) for row in rows)
        assert not corpus.texts[rows[0]].startswith(tweets(label, group)[0])  # shuffled


def test_moji_text_keeps_the_first_tweets_of_each_file(upstream):
    params = upstream.moji_text()
    lines = "".join(f"tweet {number}\n" for number in range(90_000)).encode()
    params["files"]["aae_sad"] = upstream.publish("long", lines)
    texts = as_corpus(params).build().texts
    numbers = [int(text.split()[1]) for text in texts if text.startswith("tweet ")]
    assert len(numbers) == sum(POOLS.values())
    assert 40_000 < max(numbers) < 44_000


def test_moji_features_keep_their_cells_and_allow_one_missing_row(upstream):
    corpus = as_corpus(upstream.moji_features()).build()
    assert np.corrcoef(corpus.features[:, 0], corpus.labels)[0, 1] > 0.6
    assert np.corrcoef(corpus.features[:, 1], corpus.groups)[0, 1] > 0.6
    assert np.bincount(corpus.groups[corpus.splits == "test"]).tolist() == [80, 78]
    for split in SPLITS:  # each has rows from all over the files
        assert corpus.features[corpus.splits == split, 2].mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("moji_features", {"width": 2304}, "shape"),
        ("moji_features", {"pools": POOLS | {"train": 90}}, "shape"),
        ("moji_text", {"pools": POOLS | {"train": 90}}, "sad / SAE has 160 rows"),
        ("bios", {"rows": None}, "560 biographies instead of 255,710"),
        ("bios", {"source": "labhc"}, "not a Bias in Bios file"),
    ],
)
def test_files_of_another_shape_are_refused(upstream, kind, change, cause):
    with pytest.raises(FairpipeError, match=cause):
        as_corpus(getattr(upstream, kind)() | change).build()


@pytest.mark.parametrize("kind", ["moji_features", "twitteraae", "bios", "find_surgeon_nurse"])
def test_a_file_that_is_cut_short_is_refused_by_its_reader(upstream, kind):
    params = getattr(upstream, kind)()
    name = next(iter(params["files"]))
    content = as_corpus(params).path(name).read_bytes()
    params["files"][name] = upstream.publish("short", content[: len(content) // 2])
    with pytest.raises(FairpipeError, match=r"short.*Replace"):
        as_corpus(params).build()


def test_both_sources_of_biographies_give_the_same_rows(upstream):
    one, other = (as_corpus(upstream.bios(source)).build() for source in ("nullspace", "labhc"))
    rows = np.arange(len(one))
    assert one.fingerprint(rows) == other.fingerprint(rows)
    assert (one.shape, one.texts[0]) == ((28, 2), biographies("train")[0][0])


def test_two_professions_are_numbered_in_their_given_order(upstream):
    corpus = as_corpus(upstream.bios() | {"professions": ["nurse", "surgeon"]}).build()
    rows = [row for split in SPLITS for row in biographies(split)]
    expected = [(text, label == 25, group) for text, label, group in rows if label in (13, 25)]
    assert list(zip(corpus.texts, corpus.labels, corpus.groups, strict=True)) == expected


@pytest.mark.parametrize(
    "params",
    [
        {"kind": "bios", "professions": ["nurse", "wizard"]},
        {"kind": "bios", "professions": ["nurse", "nurse"]},
        {"kind": "moji_text", "files": {"aae_glad": {"url": "http://127.0.0.1/a"}}},
    ],
)
def test_unknown_names_are_refused(params):
    with pytest.raises(ValidationError):
        as_corpus(params)


def test_a_pickle_cannot_run_code(upstream, tmp_path):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    params = upstream.bios()
    params["files"]["train"] = upstream.publish("train.pickle", pickle.dumps([Planted()]))
    with pytest.raises(FairpipeError, match="could run code"):
        as_corpus(params).build()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("cleaned", "expected"),
    [
        (False, [("one", 1, 1), ("two", 1, 0), ("two", 1, 0), ("both", 1, 1), ("both", 0, 1)]),
        (True, [("one", 1, 1), ("two", 1, 0), ("crying", 0, 1)]),
    ],
)
def test_the_twitteraae_filter(upstream, server, capsys, cleaned, expected):
    lines = [
        twitteraae_line("one @friend\tit's fine!! :) 💯\ud83d"),
        twitteraae_line("two markers here 😂😂 :D", aa="null", white=0.81),
        twitteraae_line("both kinds here :) :("),
        twitteraae_line("crying face only 😭"),
        twitteraae_line("said twice over :)"),
        twitteraae_line("said twice over :)", aa=0.1),
        twitteraae_line("no clear dialect :)", aa=0.8),
        twitteraae_line("no marker at all"),
        twitteraae_line("too short :)"),
        twitteraae_line("@a @b @c :)"),
        "a broken line",
    ]
    params = as_corpus(upstream.twitteraae(lines) | {"cleaned": cleaned})
    rows = params.filter(server.folder / "TwitterAAE-full-v1.zip")
    assert [(text.split()[0], label, group) for text, label, group in rows] == expected
    assert rows[0][0] == "one _TWITTER-ENTITY_ it's fine !!"
    assert "left out: 1." in capsys.readouterr().err


def test_the_dialect_filter_runs_once_and_again_if_its_result_is_damaged(upstream, cache, capsys):
    params = upstream.sentiment140()
    first = as_corpus(params).build()
    assert np.mean(["zesh" in text for text in first.texts], where=first.groups == 1) > 0.6
    as_corpus(params | {"seed": 2}).build()
    assert capsys.readouterr().err.count("Inferring") == 1
    os.truncate(next(cache.glob("filtered/*.parquet")), 100)
    assert as_corpus(params).build().texts == first.texts
    assert "Inferring" in capsys.readouterr().err
