"""Turn any chunking into tiles of whole series, by the route that suits the scheduler."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import dask.array as da
from dask.delayed import Delayed

from xcausal.execution.boxes import regroup
from xcausal.execution.copies import read_anew
from xcausal.execution.files import in_pieces, is_unread
from xcausal.execution.job import Job
from xcausal.execution.move import Move
from xcausal.execution.operands import Operand
from xcausal.execution.scheduler import Scheduler
from xcausal.execution.scratch import through_scratch
from xcausal.execution.shuffle import between_workers
from xcausal.execution.thread_scratch import thread_scratch

#: Tiles differ in cost, as land is free, so each thread should get several.
TILES_TO_BALANCE = 4


class Tiles(NamedTuple):
    #: One for each operand. Its blocks are arrays, or `StoredTile`s.
    arrays: list[da.Array]
    #: The task that keeps stored tiles readable.
    scratch: Delayed | None
    #: Whether the input goes through disks, and not only through memory.
    is_shuffled: bool


#: The tiles of those moves that need more than plain tasks, and the task that keeps them readable.
Routed = tuple[dict[Move, da.Array], Delayed | None]


def tiled(job: Job, operands: Sequence[Operand], scheduler: Scheduler) -> Tiles:
    """Each operand with its core dimensions whole, and all cut alike along the cell dimensions."""
    operands = [
        replace(operand, variable=in_pieces(operand.variable, scheduler.tile_bytes))
        if is_unread(operand.variable)
        else operand
        for operand in operands
    ]
    tiling = _tiling(job, operands, scheduler)
    moves = [_move(operand, tiling) for operand in operands]
    is_large = not scheduler.can_hold(sum(move.nbytes for move in moves if move.cell_axes))
    routed: dict[Move, da.Array] = {}
    scratch = None
    if scheduler.kind == "cluster":
        routed, scratch = _on_cluster(moves, scheduler)
    elif scheduler.kind == "threads" and is_large:
        routed, scratch = _within_budget(dict(zip(moves, operands, strict=True)), scheduler)
    arrays = [
        routed[move] if move in routed else (move.closing_files() if is_large else move).in_memory()
        for move in moves
    ]
    return Tiles(arrays, scratch, is_shuffled=bool(routed))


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
    cell_axes = {dim: variable.get_axis_num(dim) for dim in tiling if dim in operand.cell_sizes}
    return Move(array, target, variable.get_axis_num(operand.stored_core), cell_axes)


def _on_cluster(moves: Sequence[Move], scheduler: Scheduler) -> Routed:
    """Tiles through one file where the workers share a disk, and else over the network."""
    limit = scheduler.tile_bytes
    large = [m for m in moves if m.core_axes and m.is_shuffle and m.tied_bytes > limit]
    if not large or scheduler.shared_space is None:
        return between_workers(large, limit), None
    # `distributed` is optional.
    from xcausal.execution.worker_scratch import worker_scratch

    sources, targets = [_writable(m, scheduler) for m in large], [m.target for m in large]
    nbytes = sum(move.nbytes for move in large)
    scratch = worker_scratch(scheduler.shared_space, nbytes, (sources, targets))
    tiles, filled = through_scratch(scratch, sources, targets)
    return dict(zip(large, tiles, strict=True)), filled


def _within_budget(moves: Mapping[Move, Operand], scheduler: Scheduler) -> Routed:
    """Tiles by way of temporary storage, if going without it would break the budget."""
    lazy = [move for move, operand in moves.items() if operand.variable.chunks is not None]
    fields = [move for move in lazy if move.cell_axes and move.nbytes > scheduler.tile_bytes]
    small = {move: move.in_memory() for move in moves if move not in fields}
    shuffles = [move for move in fields if move.is_shuffle]
    held = sum(min(move.nbytes, move.tied_bytes * scheduler.threads) for move in shuffles)
    # Dask would hold all of a field until an index made from it, such as its mean, is ready.
    indexed = [f for f in fields if any(f.array.name in a.dask.layers for a in small.values())]
    if scheduler.can_hold(held) and not indexed:
        return {}, None

    def source(move: Move) -> da.Array:
        array = _writable(move, scheduler)
        # Shared chunks would be held until a first pass ends, or, as an index takes them in any
        # order, until the neighbours that they are joined with come.
        waits = moves[move].second_pass or (move in indexed and array.chunks != move.array.chunks)
        return read_anew(array) if waits else array

    # Fields that are already in whole series go too, or they would pile up waiting for the rest.
    scratch = thread_scratch(sum(move.nbytes for move in fields))
    tiles, filled = through_scratch(scratch, [*map(source, fields)], [f.target for f in fields])
    return small | dict(zip(fields, tiles, strict=True)), filled


def _writable(move: Move, scheduler: Scheduler) -> da.Array:
    return move.thickened(min(scheduler.tile_bytes, move.efficient_chunk_bytes)).array
