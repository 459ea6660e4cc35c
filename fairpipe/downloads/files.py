"""A file to download: its URL, its place in the mirror and the cache, and its checks."""

import csv
import hashlib
import zipfile
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from fairpipe.schema import Params
from fairpipe.storage import cache_folder, digest

GITHUB = "raw.githubusercontent.com"

# The first and last bytes of formats whose publishers give no hash.
_SIGNATURES: dict[str, tuple[tuple[bytes, ...], bytes]] = {
    ".npy": ((b"\x93NUMPY",), b""),
    ".parquet": ((b"PAR1",), b"PAR1"),
    ".pickle": ((b"",), b"."),
    ".bin": ((b"\x80", b"PK"), b""),
}


class Download(Params):
    """One file. Without a published hash, its format and any exact size are checked instead."""

    url: str = Field(pattern=r"^https?://[^/]+/.*[^/]$")
    size: int = Field(default=0, ge=0)  # bytes; an estimate unless `exact_size`
    exact_size: bool = False
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}$")
    git_blob: str | None = Field(default=None, pattern=r"^[0-9a-f]{40}$")

    @property
    def mirror_path(self) -> PurePosixPath:
        """`owner/repository/path` for GitHub files, and `host/path` for others."""
        url = urlsplit(self.url)
        parts = [part for part in url.path.split("/") if part not in ("", ".", "..")]
        if url.hostname == GITHUB:
            return PurePosixPath(*parts[:2], *parts[3:])
        return PurePosixPath(url.hostname or "", *parts)

    @property
    def cache_path(self) -> Path:
        return cache_folder("downloads", digest(self.url)[:16], self.mirror_path.name)

    @property
    def partial_path(self) -> Path:
        return Path(f"{self.cache_path}.partial")

    def received(self) -> int:
        """The bytes that an unfinished download has brought so far."""
        return self.partial_path.stat().st_size if self.partial_path.exists() else 0

    def fault(self, file: Path) -> str | None:
        """Why `file` is not this download, or None when it passes every check."""
        size = file.stat().st_size
        if size == 0:
            return "it is empty"
        with file.open("rb") as handle:
            head = handle.read(256)
            handle.seek(max(0, size - 4))
            tail = handle.read()
        if head.lstrip().lower().startswith((b"<!doctype html", b"<html")):
            return "it is a web page, perhaps an error or a sign-in form"
        if self.exact_size and size != self.size:
            return f"it has {size:,} bytes instead of {self.size:,}"
        if self.sha256 and sha256_of(file) != self.sha256:
            return f"its SHA-256 is {sha256_of(file)} instead of {self.sha256}"
        if self.git_blob and _git_blob_of(file) != self.git_blob:
            return f"its git blob id is {_git_blob_of(file)} instead of {self.git_blob}"
        suffix = self.mirror_path.suffix
        starts, end = _SIGNATURES.get(suffix, ((b"",), b""))
        whole = head.startswith(starts) and tail.endswith(end)
        if not whole or (suffix == ".zip" and not zipfile.is_zipfile(file)):
            return f"it is not a whole {suffix} file"
        return None


class Sourced(Params):
    """Params of something made from downloads. `files` moves any of them to another URL."""

    files: dict[str, Download] = Field(default_factory=dict)

    def published_files(self) -> dict[str, Download]:
        raise NotImplementedError

    def source(self, name: str) -> Download:
        return self.files.get(name) or self.published_files()[name]

    def downloads(self) -> list[Download]:
        return list((self.published_files() | self.files).values())

    @model_validator(mode="after")
    def _files_are_known(self) -> Self:
        known = self.published_files()
        if unknown := sorted(set(self.files) - set(known)):
            raise ValueError(f"files: {unknown[0]!r} is not one of {', '.join(known)}")
        return self


def pinned(mirror_path: str) -> Download:
    """A GitHub file whose commit, size and hash are listed in pinned.tsv."""
    return _pinned_files()[mirror_path]


def sha256_of(file: Path) -> str:
    """Remembered until the file changes."""
    status = file.stat()
    return _sha256(file, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=1024)
def _sha256(file: Path, _version: tuple[int, ...]) -> str:
    with file.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def _git_blob_of(file: Path) -> str:
    header = hashlib.sha1(f"blob {file.stat().st_size}\0".encode(), usedforsecurity=False)
    with file.open("rb") as handle:
        return hashlib.file_digest(handle, lambda: header).hexdigest()


@cache
def _pinned_files() -> dict[str, Download]:
    lines = (files("fairpipe.downloads") / "pinned.tsv").read_text(encoding="utf-8").splitlines()
    rows = csv.DictReader(lines, delimiter="\t")
    downloads = [Download.model_validate(row | {"exact_size": True}) for row in rows]
    return {str(download.mirror_path): download for download in downloads}
