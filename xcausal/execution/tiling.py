"""Turn any chunking into tiles of whole series, by the route that suits the scheduler."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import dask.array as da
from dask.graph_manipulation import clone

from xcausal.execution.boxes import regroup
from xcausal.execution.files import in_pieces, is_unread
from xcausal.execution.job import Job
from xcausal.execution.move import Move
from xcausal.execution.operands import Operand
from xcausal.execution.scheduler import Scheduler
from xcausal.execution.scratch import through_scratch
from xcausal.execution.shuffle import between_workers

#: Tiles differ in cost, as land is free, so each thread should get several.
TILES_TO_BALANCE = 4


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
    is_large = not scheduler.can_hold(sum(move.nbytes for move in moves if move.cell_axes))
    arrays: dict[Move, da.Array] = {}
    if scheduler.kind == "cluster":
        arrays = between_workers(moves, scheduler.tile_bytes)
    elif scheduler.kind == "threads" and is_large:
        arrays = _within_budget(dict(zip(moves, operands, strict=True)), scheduler)
    return [
        arrays[move] if move in arrays else (move.closing_files() if is_large else move).in_memory()
        for move in moves
    ]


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


def _within_budget(moves: Mapping[Move, Operand], scheduler: Scheduler) -> dict[Move, da.Array]:
    """Tiles by way of temporary storage, if going without it would break the budget."""
    lazy = [move for move, operand in moves.items() if operand.variable.chunks is not None]
    fields = [move for move in lazy if move.cell_axes and move.nbytes > scheduler.tile_bytes]
    small = {move: move.in_memory() for move in moves if move not in fields}
    shuffles = [move for move in fields if move.is_shuffle]
    held = sum(min(move.nbytes, move.tied_bytes * scheduler.threads) for move in shuffles)
    # Dask would hold all of a field until an index made from it, such as its mean, is ready.
    derived = any(
        field.array.name in array.dask.layers for field in fields for array in small.values()
    )
    if scheduler.can_hold(held) and not derived:
        return {}
    # Fields that are already in whole series go too, or they would pile up waiting for the rest.
    sources = [move.thickened(scheduler.tile_bytes).array for move in fields]
    # Chunks shared with a first pass would all be held until it ends, so they are read anew.
    sources = [
        clone(a) if moves[m].second_pass else a for m, a in zip(fields, sources, strict=True)
    ]
    tiles = through_scratch(sources, [move.target for move in fields], after=list(small.values()))
    return small | dict(zip(fields, tiles, strict=True))
