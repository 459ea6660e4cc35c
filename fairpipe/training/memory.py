"""Keeping freed memory in a worker process, for the next training step to use.

glibc hands large blocks back to the system as soon as they are freed. A step frees its gradients
and activations, so the next would pay a page fault for every 4 KB of them.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_MEGABYTE = 2**20


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """The settings outlast the block, so use it only in a process that fairpipe started."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for megabytes in (32, 256):  # an old glibc ignores the second
        libc.mallopt(_M_MMAP_THRESHOLD, megabytes * _MEGABYTE)
    libc.mallopt(_M_TRIM_THRESHOLD, 1024 * _MEGABYTE)
    try:
        yield
    finally:
        libc.malloc_trim(0)  # or loky takes the kept memory for a leak, and replaces the worker
