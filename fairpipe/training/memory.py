"""Keeping freed memory in a worker process, for the next training step to use.

glibc hands large blocks back to the system as soon as they are freed. A step frees its gradients
and activations, so the next would pay a page fault for every 4 KB of them.
"""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_MEGABYTE = 2**20


@cache
def keep_freed_memory() -> None:
    """This cannot be undone, so call it only in a process that fairpipe started."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for megabytes in (32, 256):  # an old glibc ignores the second
            mallopt(_M_MMAP_THRESHOLD, megabytes * _MEGABYTE)
        mallopt(_M_TRIM_THRESHOLD, 1024 * _MEGABYTE)
