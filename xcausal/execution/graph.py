"""Build the Dask graph: one task for each tile, and one more to pick out each result."""

import operator
from collections.abc import Hashable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from xcausal.execution.allocator import reusing_memory
from xcausal.execution.job import Job, Results
from xcausal.execution.joins import joined_results
from xcausal.execution.operands import Operand
from xcausal.execution.scheduler import active_scheduler
from xcausal.execution.scratch import StoredTile
from xcausal.execution.tiling import tiled


def lazy_results(job: Job, operands: Sequence[Operand]) -> dict[str, da.Array]:
    """What ``job.run`` gives for each tile, joined into Dask arrays."""
    axes = {dim: f"cell {dim}" for dim in job.cells}
    arguments: list[Any] = []
    scheduler = active_scheduler()
    arrays, scratch, is_shuffled = tiled(job, operands, scheduler)
    for number, array in enumerate(arrays):
        dims, core = job.layouts[number]
        arguments += [array, tuple(f"core {number} {d}" if d in core else axes[d] for d in dims)]
    tiles = da.blockwise(
        _run_tile,
        tuple(axes.values()),
        # As a key of its own the job is stored once, not once a task.
        dask.delayed(job, traverse=False),
        None,
        scratch,
        None,
        *arguments,
        token="xcausal-fit",
        align_arrays=False,
        meta=np.empty((0,) * len(axes), object),
    )
    # Any part of a shuffled result reads the whole input, so small chunks would save little.
    if is_shuffled and job.result_dims == tuple(job.cells):
        tiles = joined_results(tiles, scheduler.tile_bytes // max(1, job.cell_result_bytes))
    return {name: _evenly_chunked(_pick(tiles, job, name, axes)) for name in job.outputs}


def _evenly_chunked(array: da.Array) -> da.Array:
    """Zarr takes only equal chunks, and tiles follow the input's. Mostly this changes nothing."""
    return array.rechunk(array.chunksize, method="tasks") if array.size else array


def _run_tile(job: Job, scratch: object, *blocks: Any) -> Results:
    """``scratch`` is an argument so that Dask keeps the temporary file until this is done."""
    with reusing_memory():
        return job.run([_values(block) for block in blocks])


def _values(block: Any) -> np.ndarray:
    """Dask nests a block in one list for each core dimension."""
    while isinstance(block, list):
        (block,) = block
    return block.read() if isinstance(block, StoredTile) else block


def _pick(tiles: da.Array, job: Job, name: str, axes: dict[Hashable, str]) -> da.Array:
    own = {f"own {dim}": size for dim, size in job.outputs[name].sizes.items()}
    return da.blockwise(
        operator.getitem,
        (*own, *axes.values()),
        tiles,
        tuple(axes.values()),
        name,
        None,
        token=name,
        new_axes=own,
        adjust_chunks={axis: 1 for dim, axis in axes.items() if dim not in job.result_dims},
        meta=np.empty((0,) * (len(own) + len(axes)), job.result_dtype(name)),
    )
