"""The cache folder, content hashes, and atomic writes."""

import errno
import hashlib
import json
import os
import platform
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from platformdirs import user_cache_path

from fairpipe.errors import FairpipeError

_ACCESS_LIST = "system.posix_acl_access"


def folder_from_environment(variable: str) -> Path | None:
    """The folder that a variable names. Relative paths use DVC_ROOT, not a queued run's copy."""
    value = os.environ.get(variable)
    if not value:
        return None
    return (Path(os.environ.get("DVC_ROOT", ".")) / Path(value).expanduser()).resolve()


def cache_folder(*parts: str) -> Path:
    root = folder_from_environment("FAIRPIPE_CACHE") or user_cache_path("fairpipe")
    return root.joinpath(*parts)


def sha256_of(file: Path) -> str:
    """The file's SHA-256. It is computed again only if the file has changed."""
    status = file.stat()
    return _sha256(file, (status.st_ino, status.st_size, status.st_ctime_ns))


@cache
def _sha256(file: Path, _version: tuple[int, ...]) -> str:
    with file.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def digest(*parts: object, length: int = 32) -> str:
    """A hash of arrays and JSON values."""
    summary = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            summary.update(f"{part.dtype.str}{part.shape}".encode())
            summary.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            summary.update(json.dumps(part, sort_keys=True).encode())
        summary.update(b"\0")
    return summary.hexdigest()[:length]


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to. If the block finishes, it replaces `path` and keeps its mode."""
    with _private_folder_beside(path) as private:
        # The name keeps the suffix, from which numpy and matplotlib take the format.
        new = private / path.name
        yield new
        _flush(new)
        _copy_permissions(path, new)
        new.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder. It replaces `path` if the block finishes.

    The folder and its files keep their permissions. A file with a new name gets those of the most
    private old file.
    """
    with _private_folder_beside(path) as private:
        new, old = private / "new", private / "old"
        new.mkdir()
        yield new
        files = (file for file in path.glob("*") if file.is_file())
        most_private = min(files, key=lambda file: file.stat().st_mode & 0o077, default=path)
        for inner in new.rglob("*"):
            replaced = path / inner.relative_to(new)
            if inner.is_file():
                _flush(inner)
                replaced = replaced if replaced.exists() else most_private
            _copy_permissions(replaced, inner)
        _copy_permissions(path, new)
        try:
            if path.exists():
                path.rename(old)
            new.rename(path)
        finally:
            if old.exists() and not path.exists():  # stopped between the two renames
                old.rename(path)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False, ensure_ascii=False) + "\n")


@contextmanager
def _private_folder_beside(path: Path) -> Iterator[Path]:
    """Yield an owner-only temporary folder, so that nobody else can read a half-written output."""
    # Include the host: a process id is valid only there, and a cluster's hosts may share a cache.
    prefix = f".partial-{digest(platform.node(), path.name, length=12)}-"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(
            prefix=f"{prefix}{os.getpid()}-", dir=path.parent, ignore_cleanup_errors=True
        ) as folder:
            yield Path(folder)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise FairpipeError(
            f"no space left to write {path}. Free some and run again: finished work is kept. "
            "FAIRPIPE_CACHE moves the cache to another disk."
        ) from error
    # Remove killed writers' folders only after success: one may hold the only copy of the old data.
    for leftover in path.parent.glob(f"{prefix}*"):
        if _has_ended(int(leftover.name.split("-")[2])):
            shutil.rmtree(leftover, ignore_errors=True)


def _copy_permissions(old: Path, new: Path) -> None:
    """Copy the mode, the owner, the group and any access control list from `old` to `new`."""
    if not old.exists() or old.is_dir() != new.is_dir():
        return
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if os.name == "posix":
        with suppress(OSError):  # only root may change a file's owner
            os.chown(new, status.st_uid, -1)
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
        if new.stat().st_gid != status.st_gid:
            mode &= ~stat.S_IRWXG  # another group must not gain the old group's rights
    with suppress(OSError, AttributeError):  # most files, and most systems, have no such list
        os.setxattr(new, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
    with suppress(OSError):  # some network and FAT file systems have no modes
        new.chmod(mode)


def _has_ended(process: int) -> bool:
    if os.name != "posix":  # on Windows, any signal would end the process
        return False
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _flush(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())
