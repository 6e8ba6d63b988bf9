"""Turn any chunking into tiles of whole series, by the route that suits the scheduler."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import dask.array as da
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from xcausal.execution.boxes import Chunks, common, largest, merge, regroup
from xcausal.execution.files import closing_idle_files, in_pieces, is_unread
from xcausal.execution.job import Job
from xcausal.execution.operands import Operand
from xcausal.execution.scheduler import Scheduler
from xcausal.execution.scratch import through_scratch

#: Tiles differ in cost, as land is free, so each thread should get several.
TILES_TO_BALANCE = 4


@dataclass(frozen=True, eq=False)
class Move:
    """An array and the chunks that it must end in."""

    array: da.Array
    target: Chunks
    core_axes: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return int(self.array.nbytes)

    @property
    def tied_bytes(self) -> int:
        """The most data that has to be read before any of it can be let go."""
        return largest(common(self.array.chunks, self.target)) * self.array.itemsize

    @property
    def is_shuffle(self) -> bool:
        """Whether many chunks feed many tiles, rather than one feeding many or many one."""
        widest = max(largest(self.array.chunks), largest(self.target))
        return self.tied_bytes > widest * self.array.itemsize

    def in_memory(self) -> da.Array:
        return self.array.rechunk(self.target, method="tasks")

    def thickened(self, chunk_bytes: int) -> "Move":
        """Join thin chunks, such as single steps, lest each send a crumb to every tile."""
        chunks = list(self.array.chunks)
        for axis in self.core_axes:
            room = chunk_bytes // (largest(tuple(chunks)) * self.array.itemsize)
            chunks[axis] = merge(chunks[axis], max(chunks[axis]) * room)
        return replace(self, array=self.array.rechunk(tuple(chunks), method="tasks"))

    def closing_files(self) -> "Move":
        array = self.array.map_blocks(
            closing_idle_files, NETCDF4_PYTHON_LOCK, meta=self.array._meta
        )
        return replace(self, array=array)


def tiled(job: Job, operands: Sequence[Operand], scheduler: Scheduler) -> list[da.Array]:
    """Each operand with its core dimensions whole, and all cut alike along the cell dimensions."""
    operands = [
        replace(operand, variable=in_pieces(operand.variable, scheduler.tile_bytes))
        if is_unread(operand.variable)
        else operand
        for operand in operands
    ]
    tiling = _tiling(job, operands, scheduler)
    moves = [_move(operand, tiling) for operand in operands]
    shuffles = [move for move in moves if move.is_shuffle]
    arrays: dict[Move, da.Array] = {}
    if scheduler.kind == "cluster":
        arrays = _between_workers(shuffles, scheduler)
    elif scheduler.kind == "threads":
        arrays = _beyond_memory(shuffles, scheduler)
    for move in moves:
        if move not in arrays:
            is_large = not scheduler.can_hold(move.nbytes * len(moves))
            arrays[move] = (move.closing_files() if is_large else move).in_memory()
    return [arrays[move] for move in moves]


def _tiling(
    job: Job, operands: Sequence[Operand], scheduler: Scheduler
) -> dict[Hashable, tuple[int, ...]]:
    """The tiles' chunks along each cell dimension. They follow the largest operand's own."""
    cell_bytes = job.cell_result_bytes + sum(o.series_bytes for o in operands if o.cell_sizes)
    fit = scheduler.tile_bytes // max(1, cell_bytes)
    share = math.prod(job.cells.values()) // (TILES_TO_BALANCE * scheduler.total_threads) + 1
    chunks: dict[Hashable, tuple[int, ...]] = {dim: (size,) for dim, size in job.cells.items()}
    for operand in sorted(operands, key=lambda operand: operand.variable.nbytes):
        own = operand.variable.chunksizes
        chunks.update({dim: own[dim] for dim in operand.cell_sizes if dim in own})
    cells = max(1, min(fit, max(share, job.batch_cells)))
    return dict(zip(chunks, regroup(tuple(chunks.values()), cells), strict=True))


def _move(operand: Operand, tiling: dict[Hashable, tuple[int, ...]]) -> Move:
    variable = operand.variable
    target = tuple(
        (size,) if dim in operand.core else tiling[dim] for dim, size in variable.sizes.items()
    )
    if variable.chunks is None:
        # Without a name Dask would hash all the values.
        array = da.from_array(variable.values, target, name=False)
    else:
        array = variable.data
    return Move(array, target, variable.get_axis_num(operand.core))


def _beyond_memory(shuffles: Sequence[Move], scheduler: Scheduler) -> dict[Move, da.Array]:
    held = sum(min(move.nbytes, move.tied_bytes * scheduler.threads) for move in shuffles)
    if scheduler.can_hold(held):
        return {}
    arrays = [move.thickened(scheduler.tile_bytes).array for move in shuffles]
    tiles = through_scratch(arrays, [move.target for move in shuffles])
    return dict(zip(shuffles, tiles, strict=True))


def _between_workers(shuffles: Sequence[Move], scheduler: Scheduler) -> dict[Move, da.Array]:
    return {
        move: move.thickened(scheduler.tile_bytes)
        .closing_files()
        .array.rechunk(move.target, method="p2p")
        for move in shuffles
        if move.tied_bytes > scheduler.tile_bytes
    }
