"""Downloading one file over HTTP. Unlike pooch, this resumes: some files have several gigabytes."""

from http import HTTPStatus
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from fairpipe.progress import progress_bar

RETRY = Retry(
    total=4,
    backoff_factor=0.5,
    status_forcelist=[429, 500, 502, 503, 504],
    raise_on_status=False,
    retry_after_max=60,  # seconds
)
_TIMEOUT_SECONDS = (15, 60)  # to connect, and between bytes


class TransferError(Exception):
    """A failed download. The message gives the cause."""


def transfer(url: str, file: Path) -> None:
    """Download to `file`, resuming at its end. Reconnects as long as that makes progress."""
    file.touch()
    with requests.Session() as session:
        session.headers["Accept-Encoding"] = "identity"  # so that ranges count the file's own bytes
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        while True:
            size = file.stat().st_size
            try:
                return _request_rest(session, url, file)
            except requests.RequestException as error:
                if file.stat().st_size <= size:
                    raise TransferError(f"the request failed ({type(error).__name__})") from error


def _request_rest(session: requests.Session, url: str, file: Path) -> None:
    start = file.stat().st_size
    headers = {"Range": f"bytes={start}-"} if start else {}
    with session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            file.write_bytes(b"")
            return _request_rest(session, url, file)
        resumes = response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
        if not resumes and response.status_code != HTTPStatus.OK:
            raise TransferError(f"the server answered {response.status_code} {response.reason}")
        length = response.headers.get("Content-Length", "")
        with (
            file.open("ab" if resumes else "wb") as handle,
            progress_bar(file.stem, int(length) if length.isdigit() else None, "B") as bar,
        ):
            for block in response.iter_content(1 << 16):
                bar.update(handle.write(block))
    return None
