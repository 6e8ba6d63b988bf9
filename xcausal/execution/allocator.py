"""Let a batch reuse the memory that the last one freed.

Otherwise glibc hands it back, and every batch faults its pages in anew, at up to half the time.
"""

import ctypes
import functools
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil

#: glibc keeps no block of 32 MiB or more.
LARGEST_KEPT = 31 * 2**20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_DEFAULT_MMAP_THRESHOLD = 128 * 2**10


def raise_reuse_limit() -> None:
    """glibc keeps up to twice the largest block that it has seen freed, so show it one."""
    np.empty(LARGEST_KEPT, np.uint8)


class _ReusingMemory:
    """Lift, while any tile is at work, the low fixed limit that Dask gives its workers.

    Dask sets it so that it can trust a worker's size, so the memory goes back afterwards.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        trim = _fixed_trim_threshold()
        if trim is None:
            yield
            return
        libc = ctypes.CDLL(None)
        with self._lock:
            self._holders += 1
            libc.mallopt(_M_MMAP_THRESHOLD, LARGEST_KEPT)
            libc.mallopt(_M_TRIM_THRESHOLD, 2 * LARGEST_KEPT)
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    libc.mallopt(_M_MMAP_THRESHOLD, _DEFAULT_MMAP_THRESHOLD)
                    libc.mallopt(_M_TRIM_THRESHOLD, trim)
                    libc.malloc_trim(0)


reusing_memory = _ReusingMemory()


@functools.cache
def _fixed_trim_threshold() -> int | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    # What the process started with. A cluster also sets it in its parent, where it has no effect.
    setting = psutil.Process().environ().get("MALLOC_TRIM_THRESHOLD_", "")
    return int(setting) if setting.isdecimal() else None
