"""The one way that a file gets onto this machine: the mirror, the cache, then the URL."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

from fairpipe.downloads.files import Download, sha256_of
from fairpipe.downloads.locking import locked
from fairpipe.errors import FairpipeError
from fairpipe.progress import say
from fairpipe.storage import cache_folder, folder_from_environment, is_disk_full, write_text


def fetch(download: Download) -> Path:
    """The path of a checked copy of the file."""
    if mirrored := _in_mirror(download):
        if fault := download.fault(mirrored):
            raise FairpipeError(
                f"the mirror's {mirrored} is not {download.url}: {fault}. "
                "Replace it, or remove it to download the file."
            )
        return mirrored
    if not _is_cached(download):
        with locked(download.cache_path, f"downloading {download.url}"):
            if not _is_cached(download):
                _download(download)
    return download.cache_path


def fetch_all(downloads: Iterable[Download]) -> dict[str, str]:
    """Fetch every file, and give each URL's SHA-256 so that a pipeline can record it."""
    return {download.url: sha256_of(fetch(download)) for download in downloads}


def announce_downloads(downloads: Iterable[Download]) -> None:
    """Say how much is still to download, and refuse if the cache's disk cannot hold it."""
    missing = [
        download
        for download in dict.fromkeys(downloads)
        if not _in_mirror(download) and not download.cache_path.exists()
    ]
    if not missing:
        return
    needed = sum(max(0, download.size - download.received()) for download in missing)
    folder = cache_folder("downloads")
    folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free
    wanted, available = (tqdm.format_sizeof(size, "B") for size in (needed, free))
    if needed > free:
        raise FairpipeError(
            f"the downloads need about {wanted}, but {folder} has {available} free. "
            "Free some space, or set FAIRPIPE_CACHE to a folder on a larger disk."
        )
    count = "1 file" if len(missing) == 1 else f"{len(missing)} files"
    say(f"To download: {count}, about {wanted}, into {folder} ({available} free).")


def _in_mirror(download: Download) -> Path | None:
    mirror = folder_from_environment("FAIRPIPE_MIRROR")
    if mirror is None:
        return None
    if not mirror.is_dir():
        raise FairpipeError(f"FAIRPIPE_MIRROR is {mirror}, which is not a folder.")
    file = mirror / download.mirror_path
    return file if file.is_file() else None


def _recorded_hash_file(download: Download) -> Path:
    """The hash recorded on arrival shows later damage, even where no hash is published."""
    return Path(f"{download.cache_path}.sha256")


def _is_cached(download: Download) -> bool:
    file = download.cache_path
    try:
        unchanged = _recorded_hash_file(download).read_bytes() == sha256_of(file).encode()
        return unchanged and download.fault(file) is None
    except FileNotFoundError:
        return False


def _download(download: Download) -> None:
    from fairpipe.downloads.transfer import TransferError, transfer  # requests is slow to import

    try:
        file = transfer(download)
    except TransferError as error:
        mirror = folder_from_environment("FAIRPIPE_MIRROR") or Path("$FAIRPIPE_MIRROR")
        raise FairpipeError(
            f"cannot download {download.url}: {error}. Run again later, or get the file "
            f"another way and put it at {mirror / download.mirror_path}"
        ) from error
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise FairpipeError(
            f"no space left to download {download.url} into {download.cache_path.parent}. Free "
            "some and run again: the download resumes. FAIRPIPE_CACHE moves the cache."
        ) from error
    write_text(_recorded_hash_file(download), sha256_of(file))
    file.replace(download.cache_path)
