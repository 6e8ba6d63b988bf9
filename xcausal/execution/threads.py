"""Share the cores between our threads and those of BLAS."""

import functools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import dask.config
from dask.local import get_sync
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

from xcausal.execution.operands import Kernel

Item = TypeVar("Item")


def thread_count() -> int:
    """As many threads as Dask's local scheduler would use."""
    if dask.config.get("scheduler", None) in ("sync", "synchronous", "single-threaded", get_sync):
        return 1
    return dask.config.get("num_workers", None) or CPU_COUNT


def for_each(work: Callable[[Item], None], items: Sequence[Item], threads: int) -> None:
    """Do the work on every item. An error or an interrupt cancels what has not started."""
    if threads == 1 or len(items) <= 1:
        for item in items:
            work(item)
        return
    with ThreadPoolExecutor(threads, thread_name_prefix="xcausal") as pool:
        list(pool.map(work, items))


class _SerialBlas:
    """Hold BLAS to one thread while any of our threads is at work."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        # Most builds have one limit for the process: the first in sets it, the last out lifts it.
        with self._lock:
            if self._holders == 0:
                self._blas = _blas_libraries(len(sys.modules))
                self._limit = _in_passing_thread(lambda: self._blas.limit(limits=1))
            self._holders += 1
        try:
            # The others have one for each thread.
            with self._blas.limit(limits=1):
                yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    _in_passing_thread(self._limit.restore_original_limits)


serial_blas = _SerialBlas()


def _in_passing_thread(action: Callable[[], Item]) -> Item:
    """threadpoolctl lets no other thread lift a limit while the thread that set it lives."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action).result()


@functools.lru_cache(maxsize=1)
def _blas_libraries(modules_imported: int) -> ThreadpoolController:
    """The search takes milliseconds, and only an import can change what it finds."""
    return ThreadpoolController().select(user_api="blas")


def on_one_thread(kernel: Kernel) -> Kernel:
    """A kernel of many small matrix steps. On a busy machine BLAS's threads slow it tenfold."""
    return functools.partial(_serially, kernel)


def _serially(kernel: Kernel, *blocks: Any) -> Any:
    with serial_blas():
        return kernel(*blocks)
