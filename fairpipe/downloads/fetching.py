"""Finding a file: in the mirror (the folder FAIRPIPE_MIRROR), then the cache, then at its URL."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator
from tqdm import tqdm

from fairpipe.downloads.files import Download
from fairpipe.downloads.locking import locked
from fairpipe.errors import FairpipeError, as_user_error
from fairpipe.progress import say
from fairpipe.schema import Params
from fairpipe.storage import cache_folder, folder_from_environment, sha256_of, write_text


class DownloadableParams(Params):
    """Params of a corpus or encoder that needs downloads. `files` overrides their URLs."""

    files: dict[str, Download] = Field(default_factory=dict)

    def published_files(self) -> dict[str, Download]:
        raise NotImplementedError

    def downloads(self) -> list[Download]:
        return list((self.published_files() | self.files).values())

    def path(self, name: str) -> Path:
        """The path of a verified copy of the named file, which is downloaded if necessary."""
        return fetch(self.files.get(name) or self.published_files()[name])

    @model_validator(mode="after")
    def _files_are_known(self) -> Self:
        known = self.published_files()
        if unknown := sorted(set(self.files) - set(known)):
            raise ValueError(f"files: {unknown[0]!r} is not one of {', '.join(known)}")
        return self


def fetch(download: Download) -> Path:
    """The path of a verified copy of the file, which is downloaded if necessary."""
    if mirrored := _in_mirror(download):
        if mismatch := download.mismatch(mirrored):
            raise FairpipeError(
                f"the mirror's {mirrored} is not {download.url}: {mismatch}. "
                "Replace it, or remove it to download the file."
            )
        return mirrored
    if not _is_cached(download):
        with locked(download.cache_path, f"downloading {download.url}"):
            if not _is_cached(download):
                _download(download)
    return download.cache_path


def fetch_all(downloads: Iterable[Download]) -> dict[str, str]:
    """Fetch every file, and return their SHA-256 by URL."""
    return {download.url: sha256_of(fetch(download)) for download in downloads}


def announce_downloads(downloads: Iterable[Download]) -> None:
    """Say how much is still to download, and refuse if the cache's disk cannot hold it."""
    missing = {file for file in downloads if not (_in_mirror(file) or file.cache_path.exists())}
    if not missing:
        return
    folder = cache_folder("downloads")
    folder.mkdir(parents=True, exist_ok=True)
    size, free = sum(file.size for file in missing), shutil.disk_usage(folder).free
    summary = (
        f"{len(missing)} file(s), about {tqdm.format_sizeof(size, 'B')}, into {folder}, "
        f"which has {tqdm.format_sizeof(free, 'B')} free"
    )
    if size > free + sum(file.stat().st_size for file in folder.glob("*/*.partial")):
        raise FairpipeError(
            f"cannot download {summary}. Free some space, or set FAIRPIPE_CACHE to a larger disk."
        )
    say(f"To download: {summary}.")


def _in_mirror(download: Download) -> Path | None:
    mirror = folder_from_environment("FAIRPIPE_MIRROR")
    if mirror is None:
        return None
    if not mirror.is_dir():
        raise FairpipeError(f"FAIRPIPE_MIRROR is {mirror}, which is not a folder.")
    file = mirror / download.mirror_path
    return file if file.is_file() else None


def _is_cached(download: Download) -> bool:
    """Whether the cached file matches the hash saved at download, and any published checks."""
    file = download.cache_path
    try:
        is_unchanged = Path(f"{file}.sha256").read_bytes() == sha256_of(file).encode()
    except FileNotFoundError:
        return False
    return is_unchanged and not download.mismatch(file)


def _download(download: Download) -> None:
    from fairpipe.downloads.transfer import TransferError, transfer  # requests is slow to import

    file, partial = download.cache_path, Path(f"{download.cache_path}.partial")
    mirror = folder_from_environment("FAIRPIPE_MIRROR") or Path("$FAIRPIPE_MIRROR")
    advice = f"Run again later, or put a copy of the file at {mirror / download.mirror_path}"
    with as_user_error(f"cannot download {download.url}", advice, TransferError):
        transfer(download.url, partial)
        if mismatch := download.mismatch(partial):
            partial.unlink()
            raise TransferError(f"the server sent something else ({mismatch})")
    write_text(Path(f"{file}.sha256"), sha256_of(partial))
    partial.replace(file)
