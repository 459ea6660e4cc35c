import hashlib
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from fairpipe.downloads import Download, announce_downloads, fetch, fetch_all, pinned, transfer
from fairpipe.errors import FairpipeError
from tests.corpora.jobs import job, wait_until

CONTENT = hashlib.shake_128(b"any").digest(1 << 19)
HALF = len(CONTENT) // 2
ATTEMPTS = 1 + transfer.RETRY.total
FETCH = """
import sys
from fairpipe.downloads import Download, fetch
fetch(Download.model_validate_json(sys.argv[1]))
"""


def partial_of(download):
    return Path(f"{download.cache_path}.partial")


@pytest.fixture
def download(upstream):
    return Download(**upstream.publish("file", CONTENT, hashed=True))


@pytest.fixture
def mirrored(download, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRPIPE_MIRROR", str(tmp_path))
    file = tmp_path / "127.0.0.1" / "file"
    file.parent.mkdir()
    return file


def test_a_fetched_file_is_then_there_offline(server, download):
    assert fetch_all([download]) == {download.url: download.sha256}
    server.stop()
    assert fetch(download).read_bytes() == CONTENT


def test_a_dropped_connection_resumes(server, download):
    server.faults["file"] = ["drop"]
    assert fetch(download).read_bytes() == CONTENT
    assert server.requests == [("file", None), ("file", f"bytes={HALF}-")]


@pytest.mark.parametrize(
    "faults",
    [["drop", "no-ranges"], [503, 429], ["drop", 416]],
    ids=str,
)
def test_passing_faults_are_overcome(server, download, faults):
    server.faults["file"] = list(faults)
    assert fetch(download).read_bytes() == CONTENT
    assert not server.faults["file"]


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ([404], "404"),
        (["html"], "web page"),
        (["corrupt"], "SHA-256"),
        ([503] * ATTEMPTS, "503"),
        (["drop", *[503] * ATTEMPTS], "503"),
        (["drop", "corrupt"], "SHA-256"),
    ],
)
def test_a_failure_names_the_url_and_the_place_in_the_mirror(
    server, download, mirrored, faults, cause
):
    server.faults["file"] = list(faults)
    with pytest.raises(FairpipeError, match=cause) as failure:
        fetch(download)
    assert download.url in str(failure.value)
    assert str(mirrored) in str(failure.value)
    assert len(server.requests) == len(faults)
    assert not download.cache_path.exists()
    assert fetch(download).read_bytes() == CONTENT


def test_a_download_goes_on_while_it_gets_further(server, download):
    server.faults["file"] = ["drop"] * 2 + [503] * 4 + ["drop"] + [503] * 4
    assert fetch(download).read_bytes() == CONTENT
    assert len(server.requests) == 12


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("86400", 60)])
def test_retry_after_is_obeyed_up_to_a_minute(server, download, monkeypatch, header, seconds):
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    server.faults["file"] = [(429, header)]
    assert fetch(download).read_bytes() == CONTENT
    assert pauses == [seconds]


def test_a_partial_file_that_is_too_long_is_fetched_again(upstream):
    download = Download(**upstream.publish("file", CONTENT))
    download.cache_path.parent.mkdir(parents=True)
    partial_of(download).write_bytes(CONTENT + b"more")
    assert fetch(download).read_bytes() == CONTENT


def test_a_dead_host_is_one_message(server, download):
    server.stop()
    with pytest.raises(FairpipeError, match=r"ConnectionError.*FAIRPIPE_MIRROR/127.0.0.1/file"):
        fetch(download)


@pytest.mark.parametrize(
    ("name", "content", "checks", "cause"),
    [
        ("a.npy", b"\n<html>busy</html>", {}, "web page"),
        ("a", b"", {}, "empty"),
        ("a", b"four", {"size": 5, "exact_size": True}, "4 bytes instead of 5"),
        ("a", b"four", {"git_blob": "0" * 40}, "git blob id"),
    ],
)
def test_files_without_a_sha256_are_checked_too(upstream, name, content, checks, cause):
    with pytest.raises(FairpipeError, match=cause):
        fetch(Download(**upstream.publish(name, content) | checks))


def test_a_damaged_cached_file_is_fetched_again_even_without_a_published_hash(upstream):
    download = Download(**upstream.publish("file", CONTENT))
    fetch(download).write_bytes(CONTENT[:HALF])
    assert fetch(download).read_bytes() == CONTENT


def test_the_mirror_comes_first_and_is_checked(server, download, mirrored):
    mirrored.write_bytes(CONTENT)
    assert fetch(download) == mirrored
    mirrored.write_bytes(CONTENT[:HALF])
    with pytest.raises(FairpipeError, match=r"the mirror's .* SHA-256"):
        fetch(download)
    assert server.requests == []


def test_a_mistyped_mirror_is_refused(download, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRPIPE_MIRROR", str(tmp_path / "absent"))
    with pytest.raises(FairpipeError, match="FAIRPIPE_MIRROR"):
        fetch(download)


def test_mirror_paths_drop_the_commit_and_the_query():
    path = "huggingface/torchMoji/model/vocabulary.json"
    assert str(pinned(path).mirror_path) == path
    assert str(Download(url="https://a.example/b/c.bin?dl=1").mirror_path) == "a.example/b/c.bin"


def test_only_missing_files_are_announced(download, capsys):
    announce_downloads([download, download])
    assert "1 file(s), about 524kB" in capsys.readouterr().err
    fetch(download)
    announce_downloads([download])
    assert capsys.readouterr().err == ""


def test_a_small_disk_is_refused_before_any_download(download, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(FairpipeError, match=r"524kB.*1.00kB free.*FAIRPIPE_CACHE"):
        announce_downloads([download])


def test_a_killed_download_resumes(server, download):
    server.faults["file"] = ["stall"]
    partial = partial_of(download)
    with job(FETCH, download.model_dump_json()) as process:
        wait_until(lambda: partial.exists() and partial.stat().st_size == HALF, process)
    assert not download.cache_path.exists()
    assert fetch(download).read_bytes() == CONTENT
    assert server.requests[-1] == ("file", f"bytes={HALF}-")


def test_two_jobs_download_once(server, download, monkeypatch):
    server.faults["file"] = ["stall"]
    # The first job gets the rest of the file only once this one says that it is waiting.
    monkeypatch.setattr("fairpipe.downloads.locking.say", lambda _: server.release.set())
    with job(FETCH, download.model_dump_json()) as process:
        wait_until(partial_of(download).exists, process)
        assert fetch(download).read_bytes() == CONTENT
        assert process.wait() == 0
    assert len(server.requests) == 1
