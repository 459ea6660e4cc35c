"""Downloading one file over HTTP, resuming where an earlier attempt stopped.

The retry loop is ours because urllib3's `Retry` and pooch cannot resume a broken transfer.
"""

import time
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from fairpipe.downloads.files import Download
from fairpipe.progress import progress_bar, say

ATTEMPTS = 5  # in a row that bring no new bytes
FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 900
_TIMEOUT_SECONDS = (15, 60)  # to connect, and between bytes
_BLOCK_BYTES = 1 << 16
_CAUSES = {
    requests.exceptions.SSLError: "the secure connection failed; check certificates and any proxy",
    requests.Timeout: "the host does not answer",
    requests.ConnectionError: "the host does not answer",
    requests.exceptions.ChunkedEncodingError: "the connection keeps dropping",
}


class TransferError(Exception):
    """The message is the cause."""


class _TemporaryError(TransferError):
    """Trying again may help, after the pause that the server asks for."""

    def __init__(self, cause: str, retry_after: str = "0") -> None:
        super().__init__(cause)
        self.pause = 0.0
        with suppress(InvalidHeader):
            self.pause = Retry().parse_retry_after(retry_after)


def transfer(download: Download) -> Path:
    """Complete and check the download's partial file. Retries while attempts bring new bytes."""
    furthest, failures = download.received(), 0
    while True:
        try:
            return _attempt(download)
        except _TemporaryError as error:
            failures = 0 if download.received() > furthest else failures + 1
            furthest = max(furthest, download.received())
            if failures >= ATTEMPTS or error.pause > _LONGEST_PAUSE_SECONDS:
                raise
            if error.pause > 5:
                say(f"{download.url}: the server asks to wait {error.pause:.0f} s")
            time.sleep(max(error.pause, FIRST_PAUSE_SECONDS * 2**failures))


def _attempt(download: Download) -> Path:
    try:
        resumed = _request_the_rest(download)
    except requests.RequestException as error:
        causes = (cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
        raise _TemporaryError(next(causes, str(error))) from error
    if fault := download.fault(download.partial_path):
        download.partial_path.unlink()
        # The bytes kept from an earlier attempt may have been the bad ones.
        failure = _TemporaryError if resumed else TransferError
        raise failure(f"the server sent something else ({fault})")
    return download.partial_path


def _request_the_rest(download: Download) -> bool:
    """Returns whether bytes from an earlier attempt were kept."""
    start = download.received()
    headers = {"Accept-Encoding": "identity"}  # so that ranges count the file's own bytes
    if start:
        headers["Range"] = f"bytes={start}-"
    with requests.get(
        download.url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS
    ) as response:
        status, byte_range = response.status_code, response.headers.get("Content-Range", "")
        answer = f"the server answered {status} {response.reason}"
        if status == HTTPStatus.OK:
            start = 0
        elif status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
            raise _TemporaryError(answer, response.headers.get("Retry-After", "0"))
        elif status not in (HTTPStatus.PARTIAL_CONTENT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            raise TransferError(answer)
        elif start and byte_range == f"bytes */{start}":  # the file is already whole
            return True
        elif not byte_range.startswith(f"bytes {start}-"):
            download.partial_path.unlink(missing_ok=True)
            raise _TemporaryError(answer)
        length = response.headers.get("Content-Length", "")
        total = int(length) if length.isdigit() else None
        with (
            download.partial_path.open("ab" if start else "wb") as file,
            progress_bar(download.cache_path.name, total, "B") as bar,
        ):
            for block in response.iter_content(_BLOCK_BYTES):
                bar.update(file.write(block))
    return start > 0
