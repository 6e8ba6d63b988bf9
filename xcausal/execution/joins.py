"""Join the results of neighbouring tiles, so that there are fewer to pick out and to write."""

import operator
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.utils import deepmap

from xcausal.execution.boxes import boxes, cut, largest, slices
from xcausal.execution.job import Results

#: One cell of a lazy result cannot be had without fitting this many tiles.
MOST_TILES = 8


def joined_results(tiles: da.Array, most_cells: int) -> da.Array:
    """Each block of ``tiles`` is the `Results` of one tile, and each one returned that of a few."""
    count = min(MOST_TILES, most_cells // max(1, largest(tiles.chunks)))
    if count < 2:
        return tiles
    groups = cut(tiles.numblocks, count)
    keys = np.empty(tiles.numblocks, object)
    for index in np.ndindex(keys.shape):
        keys[index] = (tiles.name, *index)
    name = f"xcausal-join-{tokenize(tiles, count)}"
    layer: dict[Any, Any] = {
        (name, *index): (_join, keys[box].tolist())
        for index, box in zip(np.ndindex(*map(len, groups)), boxes(groups), strict=True)
    }
    chunks = tuple(
        tuple(sum(lengths[span]) for span in slices(counts))
        for lengths, counts in zip(tiles.chunks, groups, strict=True)
    )
    graph = HighLevelGraph.from_collections(name, layer, [tiles])  # type: ignore[list-item]
    return da.Array(graph, name, chunks, meta=tiles._meta)


def _join(grid: list[Any]) -> Results:
    """``grid`` is nested once for each cell dimension, and those are the results' last."""
    names = next(flatten(grid))
    return {name: np.block(deepmap(operator.itemgetter(name), grid)) for name in names}
