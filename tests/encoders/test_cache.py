import os

import numpy as np
import pytest

from fairpipe.encoders import encode
from tests.corpora.jobs import job
from tests.encoders.counting import TEXTS, CountingParams

PARAMS = CountingParams()
ENCODE = """
import sys
import numpy as np
from fairpipe.encoders import encode
from tests.encoders.counting import TEXTS, CountingParams
np.save(sys.argv[2], encode(TEXTS, CountingParams(pause_after=2, resume=sys.argv[1])))
"""


@pytest.fixture
def expected(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("FAIRPIPE_CACHE", str(tmp_path / "another cache"))
        vectors = encode(TEXTS, PARAMS)
    CountingParams.encoded.clear()
    return vectors


def test_rows_keep_their_order_and_a_text_is_encoded_once(expected):
    vectors = encode(TEXTS + TEXTS[:5], PARAMS)
    assert vectors[:, 0].tolist() == [*range(3000), *range(5)]
    assert np.array_equal(encode(TEXTS[::-1], PARAMS), expected[::-1])
    assert sorted(CountingParams.encoded) == sorted(TEXTS)


def test_a_random_half_of_cached_texts_needs_no_encoder(expected, monkeypatch):
    encode(TEXTS, PARAMS)
    monkeypatch.setattr(CountingParams, "load", None)
    half = np.random.default_rng(0).permutation(len(TEXTS))[:1500]
    assert np.array_equal(encode([TEXTS[row] for row in half], PARAMS), expected[half])


def test_overlapping_jobs_encode_no_text_twice(expected):
    for rows in (range(0, 3000, 2), range(0, 3000, 3), range(3000)):
        assert encode([TEXTS[row] for row in rows], PARAMS)[:, 0].tolist() == list(rows)
    assert sorted(CountingParams.encoded) == sorted(TEXTS)


@pytest.mark.parametrize("damage", ["emptied", "truncated", "bit flipped"])
def test_a_damaged_file_is_redone(expected, cache, damage):
    encode(TEXTS, PARAMS)
    file = max(cache.rglob("*.npz"), key=os.path.getsize)
    content = bytearray(file.read_bytes())
    half = len(content) // 2
    content[half] ^= 1
    file.write_bytes({"emptied": b"", "truncated": content[:half], "bit flipped": content}[damage])
    CountingParams.encoded.clear()
    assert np.array_equal(encode(TEXTS, PARAMS), expected)
    assert 0 < len(CountingParams.encoded) < len(TEXTS)


def test_a_killed_job_resumes_to_the_same_bits(expected, tmp_path):
    with job(ENCODE, tmp_path / "never", tmp_path / "out.npy") as process:
        assert process.stdout.readline() == "paused\n"
    assert np.array_equal(encode(TEXTS, PARAMS), expected)
    assert 0 < len(CountingParams.encoded) < len(TEXTS)


def test_a_second_job_waits_and_repeats_nothing(expected, tmp_path, monkeypatch):
    monkeypatch.setattr("fairpipe.downloads.locking.say", lambda _: (tmp_path / "resume").touch())
    with job(ENCODE, tmp_path / "resume", tmp_path / "out.npy") as process:
        assert process.stdout.readline() == "paused\n"
        assert np.array_equal(encode(TEXTS, PARAMS), expected)
        assert process.wait() == 0
    assert np.array_equal(np.load(tmp_path / "out.npy"), expected)
    assert CountingParams.encoded == []
