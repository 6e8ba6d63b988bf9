"""The temporary file that the workers of a local cluster share.

The scheduler makes and removes it, so it outlives any worker, and a lost worker's chunks are simply
written again. It lies in Dask's scratch space, from which the next cluster clears what a killed
one left.
"""

import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from dask.base import tokenize
from distributed import Scheduler, SchedulerPlugin
from distributed.diskutils import WorkDir, WorkSpace

from xcausal.execution.scheduler import active_client
from xcausal.execution.scratch import require_room
from xcausal.execution.shelf import Shelf

PREFIX = "xcausal-shared-"


def worker_scratch(space: Path, nbytes: int, content: object) -> "WorkerScratch":
    """Results that are computed together share the file if their ``content`` is the same."""
    client = active_client()
    client.register_plugin(_Keeper(space), name=f"{PREFIX}{space}")
    return WorkerScratch(PREFIX + tokenize(client.scheduler_info()["id"], content), space, nbytes)


@dataclass(frozen=True)
class WorkerScratch:
    """A folder with one file, which has a new name in each computation."""

    key: str
    space: Path
    nbytes: int

    def file(self) -> "SharedFile":
        path = next((self.space / self.key).glob("*"), None)
        if path is None:
            raise RuntimeError(
                "This result was planned for the local cluster that was active at the call. "
                "To compute it elsewhere, call xcausal again."
            )
        # The file is sparse, and only what has been written takes room.
        require_room(self.space, self.nbytes, taken=path.stat().st_blocks * 512)
        return SharedFile(path)


@dataclass(frozen=True)
class SharedFile:
    path: Path

    def write(self, shelf: Shelf, index: Sequence[int], chunk: np.ndarray) -> None:
        with self.path.open("r+b") as file:
            shelf.write(file, index, chunk)

    def read(self, shelf: Shelf, index: Sequence[int]) -> np.ndarray:
        with self.path.open("rb") as file:
            return shelf.read(file, index)


class _Keeper(SchedulerPlugin):
    """Keep a file for each task with our prefix, for as long as any other task needs that one."""

    idempotent = True

    def __init__(self, space: Path) -> None:
        self._space = space
        self._folders: dict[str, WorkDir] = {}

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        if key not in self._folders:
            if finish == "waiting" and isinstance(key, str) and key.startswith(PREFIX):
                self._create(key)
        elif finish in ("erred", "forgotten") or (
            finish == "released" and not self._scheduler.tasks[key].waiters
        ):
            self._remove(key)

    def restart(self, scheduler: Scheduler) -> None:
        for key in list(self._folders):
            self._remove(key)

    async def close(self) -> None:
        self.restart(self._scheduler)

    def _create(self, key: str) -> None:
        self._folders[key] = folder = WorkSpace(str(self._space)).new_work_dir(name=key)
        Path(folder.dir_path, uuid.uuid4().hex).touch(mode=0o600)

    def _remove(self, key: str) -> None:
        folder = self._folders.pop(key)
        # Freeing gigabytes takes seconds. That falls to the last close, so a thread does it.
        files = [path.open("rb") for path in Path(folder.dir_path).glob("*")]
        folder.release()
        for file in files:
            threading.Thread(target=file.close).start()
