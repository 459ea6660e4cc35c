"""A file to download: its URL, its paths in the mirror and the cache, and its checksums."""

import csv
import hashlib
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from pydantic import Field

from fairpipe.schema import Params
from fairpipe.storage import cache_folder, digest, sha256_of


class Download(Params):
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
        if url.hostname == "raw.githubusercontent.com":
            return PurePosixPath(*parts[:2], *parts[3:])
        return PurePosixPath(url.hostname or "", *parts)

    @property
    def cache_path(self) -> Path:
        return cache_folder("downloads", digest(self.url)[:16], self.mirror_path.name)

    def mismatch(self, file: Path) -> str | None:
        """Why `file` is not this download, or None. The format is checked later, on reading."""
        size = file.stat().st_size
        with file.open("rb") as handle:
            start = handle.read(256).lstrip().lower()
        if size == 0:
            return "it is empty"
        if start.startswith((b"<!doctype html", b"<html")):
            return "it is a web page, perhaps an error or a sign-in form"
        if self.exact_size and size != self.size:
            return f"it has {size:,} bytes instead of {self.size:,}"
        if self.sha256 and sha256_of(file) != self.sha256:
            return f"its SHA-256 is {sha256_of(file)} instead of {self.sha256}"
        if self.git_blob:
            blob = hashlib.sha1(b"blob %d\0" % size + file.read_bytes(), usedforsecurity=False)
            if blob.hexdigest() != self.git_blob:
                return f"its git blob id is {blob.hexdigest()} instead of {self.git_blob}"
        return None


def pinned(mirror_path: str) -> Download:
    """A GitHub file whose commit, size and hash are listed in pinned.tsv."""
    return _pinned_files()[mirror_path]


@cache
def _pinned_files() -> dict[str, Download]:
    with Path(__file__).with_name("pinned.tsv").open(encoding="utf-8") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t"))
    downloads = [Download.model_validate(row | {"exact_size": True}) for row in rows]
    return {str(download.mirror_path): download for download in downloads}
