"""Turn any chunking into tiles of whole series, by the route that suits the scheduler."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import dask.array as da
from dask.delayed import Delayed

from xcausal.execution.boxes import Chunks, regroup
from xcausal.execution.copies import read_anew
from xcausal.execution.files import in_pieces, is_unread
from xcausal.execution.job import Job
from xcausal.execution.move import Move
from xcausal.execution.operands import Operand
from xcausal.execution.scheduler import Scheduler
from xcausal.execution.scratch import Scratch, through_scratch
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


def tiled(job: Job, operands: Sequence[Operand], scheduler: Scheduler) -> Tiles:
    """Each operand with its core dimensions whole, and all cut alike along the cell dimensions."""
    operands = [
        replace(operand, variable=in_pieces(operand.variable, scheduler.tile_bytes))
        if is_unread(operand.variable)
        else operand
        for operand in operands
    ]
    tiling = _tiling(job, operands, scheduler)
    moves = {_move(operand, tiling): operand for operand in operands}
    is_large = not scheduler.can_hold(sum(move.nbytes for move in moves if move.cell_axes))
    scratch = None
    if scheduler.kind == "cluster" and scheduler.shared_space is None:
        routed = between_workers(_large_shuffles(moves, scheduler), scheduler.tile_bytes)
    elif sources := _to_be_stored(moves, scheduler, is_large):
        targets = [move.target for move in sources]
        arrays = list(sources.values())
        stored, scratch = through_scratch(_scratch(arrays, targets, scheduler), arrays, targets)
        routed = dict(zip(sources, stored, strict=True))
    else:
        routed = {}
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


def _large_shuffles(moves: Iterable[Move], scheduler: Scheduler) -> list[Move]:
    """The moves that plain tasks would make slowly on a cluster."""
    return [
        m for m in moves if m.core_axes and m.is_shuffle and m.tied_bytes > scheduler.tile_bytes
    ]


def _to_be_stored(
    moves: Mapping[Move, Operand], scheduler: Scheduler, is_large: bool
) -> dict[Move, da.Array]:
    """The arrays to write to a temporary file, if the computation needs one."""
    lazy = [move for move, operand in moves.items() if operand.variable.chunks is not None]
    fields = [move for move in lazy if move.cell_axes and move.nbytes > scheduler.tile_bytes]
    # Dask would hold all of a field until an index made from it, such as its mean, is ready.
    made_from = {name for move in lazy if move not in fields for name in move.array.dask.layers}
    indexed = [move for move in fields if is_large and move.array.name in made_from]
    if scheduler.kind == "cluster":
        needed = bool(indexed or _large_shuffles(fields, scheduler))
    else:
        held = sum(min(m.nbytes, m.tied_bytes * scheduler.threads) for m in fields if m.is_shuffle)
        needed = scheduler.kind == "threads" and bool(indexed or not scheduler.can_hold(held))

    def source(move: Move) -> da.Array:
        array = move.thickened(min(scheduler.tile_bytes, move.efficient_chunk_bytes)).array
        # Shared chunks would be held until a first pass ends, or, as an index takes them in any
        # order, until the neighbours that they are joined with come. Only a cluster can spill them.
        waits = moves[move].second_pass or (move in indexed and array.chunks != move.array.chunks)
        return read_anew(array) if waits and scheduler.kind == "threads" else array

    # Fields that are already in whole series go too, or they would pile up waiting for the rest.
    return {move: source(move) for move in fields if needed}


def _scratch(
    arrays: Sequence[da.Array], targets: Sequence[Chunks], scheduler: Scheduler
) -> Scratch:
    nbytes = sum(int(array.nbytes) for array in arrays)
    if scheduler.shared_space is None:
        return thread_scratch(nbytes)
    # `distributed` is optional.
    from xcausal.execution.worker_scratch import worker_scratch

    return worker_scratch(scheduler.shared_space, nbytes, (arrays, targets))
