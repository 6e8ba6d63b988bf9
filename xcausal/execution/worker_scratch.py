"""The temporary file that the workers of a local cluster share.

The scheduler makes and removes it, so it outlives any worker, and a lost worker's chunks are simply
written again. It lies in Dask's scratch space, from which the next cluster clears what a killed
one left.
"""

import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dask.base import tokenize
from distributed import Scheduler, SchedulerPlugin
from distributed.diskutils import WorkDir, WorkSpace

from xcausal.execution.scheduler import active_client
from xcausal.execution.scratch import require_room

PREFIX = "xcausal-shared-"
IN_USE = "in-use"
PART_BYTES = 64 * 2**20


def worker_scratch(space: Path, nbytes: int, content: object) -> "WorkerScratch":
    """Results that are computed together share the file if their ``content`` is the same."""
    client = active_client()
    client.register_plugin(_Keeper(space), name=f"{PREFIX}{space}")
    return WorkerScratch(PREFIX + tokenize(client.scheduler_info()["id"], content), space, nbytes)


@dataclass(frozen=True)
class WorkerScratch:
    key: str
    space: Path
    nbytes: int

    def file(self) -> "SharedFile":
        folder = next(self.space.glob(f"{self.key}-*/{IN_USE}"), None)
        if folder is None:
            raise RuntimeError(
                "This result was planned for the local cluster that was active at the call. "
                "To compute it elsewhere, call xcausal again."
            )
        if not any(folder.iterdir()):
            require_room(self.space, self.nbytes)
        return SharedFile(folder)


@dataclass(frozen=True)
class SharedFile:
    """It is stored in parts, since processes take turns to write to one file."""

    folder: Path

    def write(self, position: int, piece: memoryview) -> None:
        part, offset = divmod(position, PART_BYTES)
        with open(os.open(self.folder / str(part), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(offset)
            file.write(piece)

    def read_into(self, position: int, piece: memoryview) -> None:
        part, offset = divmod(position, PART_BYTES)
        with open(self.folder / str(part), "rb") as file:
            file.seek(offset)
            file.readinto(piece)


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
        self._folders[key] = folder = WorkSpace(str(self._space)).new_work_dir(prefix=f"{key}-")
        Path(folder.dir_path, IN_USE).mkdir()

    def _remove(self, key: str) -> None:
        folder = self._folders.pop(key)
        Path(folder.dir_path, IN_USE).rename(Path(folder.dir_path, "done"))
        # Freeing gigabytes takes seconds, for which the scheduler must not stop.
        threading.Thread(target=folder.release).start()
