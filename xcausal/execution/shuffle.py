"""Turn chunks into tiles on a cluster, by Dask's peer-to-peer rechunk."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import partial

import dask.array as da
import numpy as np

from xcausal.execution.boxes import slices
from xcausal.execution.move import Move


def between_workers(moves: Sequence[Move], chunk_bytes: int) -> dict[Move, da.Array]:
    """The tiles of each move.

    Arrays on one grid travel end to end as one. Shuffled apart, the first to arrive would be
    unpacked whole into the workers' memory, to wait there for the others.
    """
    groups: dict[Hashable, list[Move]] = defaultdict(list)
    for move in moves:
        runs = tuple(move.array.shape[axis] for axis in move.core_axes[:-1])
        groups[runs, tuple(move.cell_axes)].append(move)
    return {
        move: tiles
        for group in groups.values()
        for move, tiles in zip(group, _shuffle_together(group, chunk_bytes), strict=True)
    }


def _shuffle_together(moves: Sequence[Move], chunk_bytes: int) -> list[da.Array]:
    orders = [
        (move.core_axes[-1], *move.core_axes[:-1], *move.cell_axes.values()) for move in moves
    ]
    arrays = [
        move.thickened(chunk_bytes).closing_files().array.transpose(order)
        for move, order in zip(moves, orders, strict=True)
    ]
    others = tuple(moves[0].target[axis] for axis in orders[0][1:])
    joined = da.concatenate(arrays).rechunk(
        (-1, *others), block_size_limit=chunk_bytes, method="p2p"
    )
    steps = slices([len(array) for array in arrays])
    return [
        da.blockwise(
            partial(_take_back, steps=own, order=order, dtype=array.dtype),
            tuple(sorted(order)),
            joined,
            order,
            adjust_chunks={order[0]: len(array)},
            meta=array._meta,
        )
        for array, own, order in zip(arrays, steps, orders, strict=True)
    ]


def _take_back(tile: np.ndarray, steps: slice, order: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """One array's part of a joint tile, with its own type and order of axes."""
    return tile[steps].astype(dtype, copy=False).transpose(np.argsort(order))
