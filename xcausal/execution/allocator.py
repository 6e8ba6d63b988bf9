"""Let a batch reuse the memory that the last one freed.

Otherwise glibc hands it back, and every batch faults its pages in anew, at up to half the time.
"""

import ctypes
import functools
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil

#: glibc keeps no block of 32 MiB or more.
LARGEST_KEPT = 31 * 2**20
IDLE_SECONDS = 1.0
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_DEFAULT_MMAP_THRESHOLD = 128 * 2**10


def raise_reuse_limit() -> None:
    """glibc keeps up to twice the largest block that it has seen freed, so show it one."""
    np.empty(LARGEST_KEPT, np.uint8)


class _ReusingMemory:
    """Lift the low fixed limit that Dask gives its workers, while our tasks keep coming.

    The limit lets Dask trust a worker's size, so it returns, and the memory goes back, after a
    short pause. That pause also covers the reading of the next chunk, which is not our task.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._last_use = 0.0
        self._is_lifted = False

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self._holders += 1
            if not self._is_lifted and (trim := _fixed_trim_threshold()) is not None:
                self._is_lifted = True
                _set_limits(LARGEST_KEPT, 2 * LARGEST_KEPT)
                threading.Thread(target=self._restore_when_idle, args=[trim], daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                self._last_use = time.monotonic()

    def _restore_when_idle(self, trim: int) -> None:
        while True:
            time.sleep(IDLE_SECONDS)
            with self._lock:
                if not self._holders and time.monotonic() > self._last_use + IDLE_SECONDS:
                    self._is_lifted = False
                    _set_limits(_DEFAULT_MMAP_THRESHOLD, trim)
                    ctypes.CDLL(None).malloc_trim(0)
                    return


reusing_memory = _ReusingMemory()


def _set_limits(largest_block: int, free_bytes: int) -> None:
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, largest_block)
    libc.mallopt(_M_TRIM_THRESHOLD, free_bytes)


@functools.cache
def _fixed_trim_threshold() -> int | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    # What the process started with. A cluster also sets it in its parent, where it has no effect.
    setting = psutil.Process().environ().get("MALLOC_TRIM_THRESHOLD_", "")
    return int(setting) if setting.isdecimal() else None
