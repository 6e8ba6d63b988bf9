"""The two things that an analysis can do with a kernel: map it over cells, or sum it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import xarray as xr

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
    job = Job(kernel, outputs, cell_sizes(operands), _layouts(operands), cell_bytes)
    arrays = _evaluate(job, operands)
    return {name: _labelled(job, name, array) for name, array in arrays.items()}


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
    job = SumJob(kernel, outputs, cell_sizes(operands), _layouts(operands), cell_bytes, tuple(keep))
    summed = tuple(axis for axis, dim in enumerate(job.cells, -len(job.cells)) if dim not in keep)
    return {
        name: _labelled(job, name, array.sum(summed).astype(outputs[name].dtype))
        for name, array in _evaluate(job, operands).items()
    }


def _layouts(operands: Sequence[Operand]) -> list[Layout]:
    return [(operand.variable.dims, tuple(operand.core)) for operand in operands]


def _evaluate(job: Job, operands: Sequence[Operand]) -> Mapping[str, Any]:
    if any(operand.variable.chunks is not None for operand in operands):
        # Importing dask.array takes longer than most calls on NumPy input.
        from xcausal.execution.graph import lazy_results

        return lazy_results(job, operands)
    return job.run([operand.variable.values for operand in operands], thread_count())


def _labelled(job: Job, name: str, array: Any) -> xr.Variable:
    return xr.Variable((*job.outputs[name].sizes, *job.result_dims), array, fastpath=array.ndim > 0)
