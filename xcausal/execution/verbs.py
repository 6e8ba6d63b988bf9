"""The two things that an analysis can do with a kernel: map it over cells, or sum it."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import dask
import numpy as np
import xarray as xr
from dask.utils import format_bytes

from xcausal.execution.budget import machine_memory, memory_budget
from xcausal.execution.files import is_unread
from xcausal.execution.job import Job, Layout, SumJob
from xcausal.execution.operands import Kernel, Operand, Output, cell_sizes
from xcausal.execution.threads import thread_count


def map_tiles(
    kernel: Kernel, operands: Sequence[Operand], outputs: Mapping[str, Output], *, cell_bytes: int
) -> dict[str, xr.Variable]:
    """Apply a kernel to every cell: lazily if any operand is a Dask array, else on all cores.

    Parameters
    ----------
    kernel
        A picklable function of one block for each operand. A block is shaped (cell, *core), or
        (1, *core) if its operand has no cell dimensions. It has the source's dtype and any
        strides, and must not be written to. The kernel returns a mapping that holds, for each
        output, an array shaped (cell, *output dims).
    operands
        The inputs.
    outputs
        The results to keep, by name.
    cell_bytes
        The kernel's working memory for one cell, which sets the size of a batch.

    Returns
    -------
    dict of xarray.Variable
        Each has dimensions (*output dims, *cell dims).
    """
    kernel = _repeating(kernel, operands)
    job = Job(kernel, outputs, cell_sizes(operands), _layouts(operands), cell_bytes)
    return _evaluate(job, operands)


def sum_tiles(
    kernel: Kernel,
    operands: Sequence[Operand],
    outputs: Mapping[str, Output],
    *,
    cell_bytes: int,
    keep: Sequence[Hashable] = (),
) -> dict[str, xr.Variable]:
    """Add up a kernel's results over all cells.

    The arguments are those of `map_tiles`, but the kernel returns arrays shaped (*output dims),
    already summed over the cells of its batch.

    The cell dimensions in ``keep`` are not summed: the cells of a batch share one position along
    them, and each result has dimensions (*output dims, *kept dims).
    """
    kernel = _repeating(kernel, operands)
    job = SumJob(kernel, outputs, cell_sizes(operands), _layouts(operands), cell_bytes, tuple(keep))
    return _evaluate(job, operands)


def _layouts(operands: Sequence[Operand]) -> list[Layout]:
    return [(operand.variable.dims, operand.stored_core) for operand in operands]


def _repeating(kernel: Kernel, operands: Sequence[Operand]) -> Kernel:
    """Broadcast batch by batch. On the whole input that would load it, or move every copy."""
    if not any(operand.repeats for operand in operands):
        return kernel
    axes = [tuple(1 + o.core.index(dim) for dim in o.repeats) for o in operands]
    return partial(_broadcast, kernel, axes, [tuple(o.core_sizes.values()) for o in operands])


def _broadcast(
    kernel: Kernel, axes: list[tuple[int, ...]], shapes: list[tuple[int, ...]], *blocks: np.ndarray
) -> Mapping[str, Any]:
    views = [
        np.broadcast_to(np.expand_dims(block, new), (len(block), *shape)) if new else block
        for block, new, shape in zip(blocks, axes, shapes, strict=True)
    ]
    return kernel(*views)


def _evaluate(job: Job, operands: Sequence[Operand]) -> dict[str, xr.Variable]:
    variables = [operand.variable for operand in operands]
    lazy = any(variable.chunks is not None for variable in variables)
    _refuse_oversized(job, lazy)
    unread = sum(variable.nbytes for variable in variables if is_unread(variable))
    if lazy or (unread and 2 * unread > memory_budget()):
        # Importing dask.array takes longer than most calls on NumPy input.
        from xcausal.execution.graph import lazy_results

        arrays = job.finish(lazy_results(job, operands))
        if not lazy:
            (arrays,) = dask.compute(arrays)
    else:
        arrays = job.finish(job.run([variable.values for variable in variables], thread_count()))
    return {
        name: xr.Variable(
            (*job.outputs[name].sizes, *job.result_dims), array, fastpath=array.ndim > 0
        )
        for name, array in arrays.items()
    }


def _refuse_oversized(job: Job, lazy: bool) -> None:
    one_cell = sum(output.nbytes for output in job.outputs.values())
    cells = 1 if lazy else math.prod(job.cells[dim] for dim in job.result_dims)
    if one_cell * cells <= machine_memory():
        return
    fix = "Lower max_lag or use fewer variables."
    if one_cell <= machine_memory():
        fix = (
            "Lower max_lag, or chunk the input and write the lazy result with to_netcdf or to_zarr."
        )
    raise ValueError(
        f"The result would hold {format_bytes(one_cell * cells)} at once, and this machine has "
        f"{format_bytes(machine_memory())} of memory. {fix}"
    )
