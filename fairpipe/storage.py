"""The cache folder, content keys, and writes that either finish or leave nothing behind."""

import errno
import hashlib
import json
import os
import platform
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from fairpipe.errors import FairpipeError

# A process number means something only on its own host, and a cluster's hosts share a cache.
_SCRATCH = f".partial-{hashlib.sha256(platform.node().encode()).hexdigest()[:6]}-"


def folder_from_environment(variable: str) -> Path | None:
    """A queued DVC experiment runs in a copy, so relative paths start from the real checkout."""
    value = os.environ.get(variable)
    if not value:
        return None
    return (Path(os.environ.get("DVC_ROOT", ".")) / Path(value).expanduser()).resolve()


def cache_folder(*parts: str) -> Path:
    root = folder_from_environment("FAIRPIPE_CACHE") or user_cache_path("fairpipe")
    return root.joinpath(*parts)


def digest(*parts: object) -> str:
    """A key for arrays and JSON values, by content."""
    summary = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            summary.update(f"{part.dtype.str}{part.shape}".encode())
            summary.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            summary.update(json.dumps(part, sort_keys=True).encode())
        summary.update(b"\0")
    return summary.hexdigest()[:32]


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path; it becomes `path` only if the block finishes."""
    with _scratch_beside(path) as scratch:
        yield scratch
        _flush(scratch)
        scratch.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty scratch folder; it replaces `path` only if the block finishes."""
    with _scratch_beside(path) as scratch, _scratch_beside(path) as replaced:
        scratch.mkdir()
        yield scratch
        for file in scratch.rglob("*"):
            if file.is_file():
                _flush(file)
        try:
            if path.exists():
                path.rename(replaced)
            scratch.rename(path)
        finally:
            if replaced.exists() and not path.exists():  # stopped between the two renames
                replaced.rename(path)


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False, ensure_ascii=False) + "\n")


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    # The name keeps the suffix, from which numpy and matplotlib take the format.
    scratch = path.with_name(f"{_SCRATCH}{os.getpid()}-{uuid.uuid4().hex[:6]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        _remove_leftovers(path)
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise FairpipeError(
            f"no space left to write {path}. Free some and run again: finished work is kept. "
            "FAIRPIPE_CACHE moves the cache to another disk."
        ) from error
    finally:
        _remove(scratch)


def _remove_leftovers(path: Path) -> None:
    """Those of killed writers of `path`. Only now: one may hold the last copy of an old folder."""
    for leftover in path.parent.glob(f"{_SCRATCH}*"):
        writer, _, name = leftover.name.removeprefix(_SCRATCH).split("-", 2)
        if name == path.name and _has_ended(int(writer)):
            _remove(leftover)


def _has_ended(process: int) -> bool:
    if os.name != "posix":  # Windows has no harmless signal
        return False
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


def _flush(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())
