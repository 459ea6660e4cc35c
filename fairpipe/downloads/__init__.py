"""Getting the files that corpora and encoders are made from, and checking them."""

from fairpipe.downloads.fetching import Sourced, announce_downloads, fetch, fetch_all
from fairpipe.downloads.files import Download, pinned, sha256_of

__all__ = ["Download", "Sourced", "announce_downloads", "fetch", "fetch_all", "pinned", "sha256_of"]
