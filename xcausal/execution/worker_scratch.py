"""The temporary file that the workers of a local cluster share.

The scheduler makes and removes it, so it outlives any worker, and a lost worker's chunks are simply
written again. It lies in Dask's scratch space, from which the next cluster clears what a killed
one left.
"""

import os
import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dask.base import tokenize
from distributed import Scheduler, SchedulerPlugin
from distributed.diskutils import WorkDir, WorkSpace

from xcausal.execution.scheduler import active_client
from xcausal.execution.scratch import require_room

PREFIX = "xcausal-shared-"
#: `dask.delayed` copies the tasks of each argument, and adds a suffix to their keys.
KEY = re.compile(PREFIX + "[0-9a-f]+")
IN_USE, DONE = "in-use", "done"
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
                "To compute it elsewhere, call xcausal again. If this is that cluster, its "
                f"scratch space {self.space} is full or cannot be written to."
            )
        if not any(folder.iterdir()):
            self._wait_for_removals()
            require_room(self.space, self.nbytes)
        return SharedFile(folder)

    def _wait_for_removals(self, seconds: float = 60) -> None:
        """The last computation's file may still take up the room."""
        deadline = time.monotonic() + seconds
        while any(self.space.glob(f"{PREFIX}*/{DONE}")) and time.monotonic() < deadline:
            time.sleep(0.02)


@dataclass(frozen=True)
class SharedFile:
    """It is stored in parts, since processes take turns to write to one file."""

    folder: Path

    def write(self, position: int, piece: memoryview) -> None:
        part, offset = divmod(position, PART_BYTES)
        with open(os.open(self.folder / str(part), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(offset)
            file.write(piece)

    def read_into(self, position: int, piece: memoryview) -> int:
        part, offset = divmod(position, PART_BYTES)
        with open(self.folder / str(part), "rb") as file:
            file.seek(offset)
            return file.readinto(piece)


class _Keeper(SchedulerPlugin):
    """Keep the file of each `WorkerScratch` for as long as a task needs its key, or a copy."""

    idempotent = True

    def __init__(self, space: Path) -> None:
        self._space = space
        self._folders: dict[str, WorkDir] = {}
        #: The keys that are needed, and the name of each one's folder.
        self._needed: dict[str, str] = {}

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        if key not in self._needed:
            if finish == "waiting" and isinstance(key, str) and (name := KEY.match(key)):
                self._hold(key, name[0])
        elif finish in ("erred", "forgotten") or (
            finish == "released" and not self._scheduler.tasks[key].waiters
        ):
            self._let_go(key)

    def restart(self, scheduler: Scheduler) -> None:
        for key in list(self._needed):
            self._let_go(key)

    async def close(self) -> None:
        self.restart(self._scheduler)

    def _hold(self, key: str, name: str) -> None:
        if name not in self._folders:
            folder = WorkSpace(str(self._space)).new_work_dir(prefix=f"{name}-")
            Path(folder.dir_path, IN_USE).mkdir()
            self._folders[name] = folder
        self._needed[key] = name

    def _let_go(self, key: str) -> None:
        name = self._needed.pop(key)
        if name not in self._needed.values():
            folder = self._folders.pop(name)
            Path(folder.dir_path, IN_USE).rename(Path(folder.dir_path, DONE))
            # Freeing gigabytes takes seconds, for which the scheduler must not stop.
            threading.Thread(target=folder.release).start()
