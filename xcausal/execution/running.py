"""Choose a scheduler and run on it, for callers that do not bring their own."""

import logging
import math
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout

import dask.config
import xarray as xr
from dask.delayed import Delayed
from dask.diagnostics import ProgressBar

from xcausal.execution.boxes import largest, regroup
from xcausal.execution.budget import SETTING, memory_budget
from xcausal.execution.files import in_pieces
from xcausal.execution.scheduler import active_client, active_scheduler

LOOPBACK = "127.0.0.1"


@contextmanager
def running_on(
    *,
    address: str | None = None,
    workers: int | None = None,
    threads: int | None = None,
    memory: str | None = None,
    temporary_directory: str | None = None,
) -> Iterator[None]:
    """Use the cluster at ``address``, or ``workers`` local processes, or else threads."""
    settings = {SETTING: memory, "num_workers": threads, "temporary-directory": temporary_directory}
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({key: v for key, v in settings.items() if v}))
        memory_budget()  # A bad size is refused before anything starts.
        if address or workers:
            from distributed import Client, LocalCluster

            cluster = address or stack.enter_context(
                LocalCluster(
                    n_workers=workers,
                    threads_per_worker=threads or 1,
                    host=LOOPBACK,
                    dashboard_address=f"{LOOPBACK}:0",
                    worker_dashboard_address=f"{LOOPBACK}:0",
                    scheduler_kwargs={"dashboard": False},
                    silence_logs=logging.ERROR,
                )
            )
            stack.enter_context(Client(cluster))
        yield


def lazily(array: xr.DataArray) -> xr.DataArray:
    """A variable that is still in its file, in chunks that suit the memory budget."""
    return array.copy(
        data=in_pieces(array.variable, active_scheduler().tile_bytes).data, deep=False
    )


def in_few_chunks(result: xr.Dataset) -> xr.Dataset:
    """Join a result's chunks. Each is a write, and on a cluster each write reopens the file."""
    shared = set.intersection(*(set(array.dims) for array in result.values()))
    chunks = {
        dim: lengths
        for dim, lengths in result.reset_coords(drop=True).chunksizes.items()
        if dim in shared
    }
    cell_bytes = result.nbytes // math.prod(result.sizes[dim] for dim in chunks) + 1
    cells = max(active_scheduler().tile_bytes // cell_bytes, largest(tuple(chunks.values())))
    joined = regroup(tuple(chunks.values()), cells)
    sides = {dim: max(lengths) for dim, lengths in zip(chunks, joined, strict=True)}
    return result.assign({name: result.variables[name].chunk(sides) for name in result.data_vars})


def run(work: Delayed, *, progress: bool) -> None:
    """Compute, with a progress bar on standard error if asked."""
    client = active_client()
    if not progress:
        work.compute()
    elif client is None:
        with ProgressBar(out=sys.stderr):
            work.compute()
    else:
        import distributed

        future = client.compute(work)
        with redirect_stdout(sys.stderr):
            distributed.progress(future, notebook=False)
            print()
        future.result()
