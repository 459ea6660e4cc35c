"""Lets jobs that share a cache take turns, so that none repeats another's work."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fairpipe.progress import say


@contextmanager
def locked(path: Path, activity: str) -> Iterator[None]:
    """Hold a lock beside `path`. The system releases it if the job is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f"{path.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another job that is {activity}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
