"""What the scheduler that is active at the call offers."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import dask.base
import dask.local
import dask.threaded
from dask.system import CPU_COUNT

from xcausal.execution.budget import memory_budget
from xcausal.execution.threads import thread_count

LARGEST_TILE = 64 * 2**20
#: A thread holds a few tiles at once: one being decoded, its copy, one waiting, and results.
TILES_A_THREAD = 8


@dataclass(frozen=True)
class Scheduler:
    kind: Literal["threads", "cluster", "other"]
    #: The bytes that one process may use, and the threads that share them.
    budget: int
    threads: int
    #: The threads of all processes.
    total_threads: int
    #: Dask's scratch space, if every worker that the cluster can ever have sees the same one.
    shared_space: Path | None = None

    @property
    def tile_bytes(self) -> int:
        return max(1, min(LARGEST_TILE, self.budget // (TILES_A_THREAD * self.threads)))

    def can_hold(self, nbytes: int) -> bool:
        """Whether this much data can be rearranged in memory, which takes a copy."""
        return 2 * nbytes <= self.budget


def active_client() -> Any:
    """The ``distributed.Client`` that a computation would go to, or None."""
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


def active_scheduler() -> Scheduler:
    client = active_client()
    if client is None:
        shares_memory = dask.base.get_scheduler() in (None, dask.threaded.get, dask.local.get_sync)
        threads = thread_count()
        return Scheduler("threads" if shares_memory else "other", memory_budget(), threads, threads)
    # A cluster that scales on demand may have no workers yet.
    info = client.scheduler_info()
    workers = info.get("workers", {}).values()
    memory = min((worker["memory_limit"] or 0 for worker in workers), default=0)
    threads = max((worker["nthreads"] for worker in workers), default=1)
    total = info.get("total_threads") or CPU_COUNT
    spaces = (Path(worker["local_directory"]).parent for worker in workers)
    space = next(spaces, None) if _stays_on_this_machine(client) else None
    return Scheduler("cluster", memory_budget(memory), threads, total, space)


def _stays_on_this_machine(client: Any) -> bool:
    from distributed import LocalCluster

    # Windows cannot remove a file that is open.
    if os.name != "posix" or client.asynchronous or not isinstance(client.cluster, LocalCluster):
        return False
    return bool(client.cluster.scheduler_address.startswith(("tcp://127.0.0.1:", "inproc://")))
