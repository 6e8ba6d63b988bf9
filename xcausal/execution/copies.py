"""Copy an array's tasks, so that its chunks are read again rather than held."""

import uuid
from typing import Any

import dask.array as da
from dask.base import clone_key
from dask.graph_manipulation import clone
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer


def read_anew(array: da.Array) -> da.Array:
    """The same values, from tasks that share nothing with those of ``array``."""
    seed = uuid.uuid4().hex
    copy = clone(array, seed=seed)
    new_keys = {key: clone_key(key, seed) for key in array.dask.get_all_external_keys()}
    layers = {name: _rewired(layer, new_keys) for name, layer in copy.dask.layers.items()}
    graph = HighLevelGraph(layers, copy.dask.dependencies)
    return da.Array(graph, copy.name, copy.chunks, meta=copy._meta)


def _rewired(layer: Layer, new_keys: dict[Any, Any]) -> Layer:
    """`clone` leaves the tasks of a slice or a rechunk pointing at the original's chunks."""
    if not isinstance(layer, MaterializedLayer):
        return layer
    return MaterializedLayer(
        {
            key: task.substitute(new_keys, key=key) if hasattr(task, "substitute") else task
            for key, task in layer.items()
        }
    )
