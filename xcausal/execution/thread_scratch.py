"""The temporary file of a computation on threads."""

import os
import tempfile
import threading
import uuid
import weakref
from dataclasses import dataclass
from typing import Any

import dask.config
from dask.callbacks import Callback

from xcausal.execution.scratch import require_room

#: Only the tasks' results hold a file, so it goes when Dask lets go of them.
_OPEN_FILES: "weakref.WeakValueDictionary[str, UnnamedFile]" = weakref.WeakValueDictionary()
_OPENING = threading.Lock()


def thread_scratch(nbytes: int) -> "ThreadScratch":
    _CLOSE_AFTER_ERROR.register()
    return ThreadScratch(f"xcausal-scratch-{uuid.uuid4().hex}", nbytes, os.getpid())


@dataclass(frozen=True)
class ThreadScratch:
    key: str
    nbytes: int
    caller: int

    def file(self) -> "UnnamedFile":
        if os.getpid() != self.caller:
            raise RuntimeError(
                "This result was planned for the threads of the process that asked for it. "
                "To use a cluster, create the Client first and then call xcausal again."
            )
        with _OPENING:
            file = _OPEN_FILES.get(self.key)
            if file is None or not file.close.alive:
                file = _OPEN_FILES[self.key] = UnnamedFile(self.nbytes)
            return file


class UnnamedFile:
    """It has no name, so not even a killed process leaves it behind."""

    def __init__(self, nbytes: int) -> None:
        directory = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        os.makedirs(directory, exist_ok=True)
        require_room(directory, nbytes)
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile(prefix="xcausal-", dir=directory)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def write(self, position: int, piece: memoryview) -> None:
        with self._lock:
            self._file.seek(position)
            self._file.write(piece)

    def read_into(self, position: int, piece: memoryview) -> int:
        with self._lock:
            self._file.seek(position)
            return self._file.readinto(piece)


def _close_scratch(graph: object, state: dict[str, Any], failed: bool) -> None:
    """A traceback keeps the scheduler's results alive, and a notebook keeps the traceback."""
    if failed:
        for result in state.get("cache", {}).values():
            if isinstance(result, UnnamedFile):
                result.close()


_CLOSE_AFTER_ERROR = Callback(finish=_close_scratch)
