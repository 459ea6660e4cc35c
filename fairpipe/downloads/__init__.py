"""Getting the files that corpora and encoders are made from, and checking them."""

from fairpipe.downloads.fetching import DownloadableParams, announce_downloads, fetch, fetch_all
from fairpipe.downloads.files import Download, pinned

__all__ = ["Download", "DownloadableParams", "announce_downloads", "fetch", "fetch_all", "pinned"]
