"""Turn chunks into tiles through a temporary file, written once and read once."""

import errno
import itertools
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Protocol

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.utils import format_bytes
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK
from xarray.core.types import Lock

from xcausal.execution.boxes import Chunks
from xcausal.execution.files import after_reading
from xcausal.execution.shelf import ScratchFile, Shelf


class Scratch(Protocol):
    """How a task finds the file.

    It is no task itself: Dask might run that last, and hold every chunk until then.
    """

    @property
    def key(self) -> str:
        """The name of the task that holds the file once it is filled."""

    def file(self) -> ScratchFile: ...


@dataclass(frozen=True)
class StoredTile:
    """A tile that the task which needs it will read, so it never waits in memory or travels."""

    file: ScratchFile
    shelf: Shelf
    index: Sequence[int]

    def read(self) -> np.ndarray:
        return self.shelf.read(self.file, self.index)


def through_scratch(
    scratch: Scratch, arrays: Sequence[da.Array], targets: Sequence[Chunks]
) -> tuple[list[da.Array], Delayed]:
    """Rechunk each array to its target, holding only the chunks in hand.

    Returns arrays whose blocks are `StoredTile`s, and the task that holds the filled file. Whatever
    reads a tile must depend on that task, since the file goes when Dask lets go of it.
    """
    starts = itertools.accumulate((int(array.nbytes) for array in arrays), initial=0)
    shelves = [
        Shelf(start, array.dtype, array.chunks, target)
        for start, array, target in zip(starts, arrays, targets, strict=False)
    ]
    written = [
        array.map_blocks(
            _write, scratch, shelf, NETCDF4_PYTHON_LOCK, token="xcausal-write", meta=array._meta
        )
        for array, shelf in zip(arrays, shelves, strict=True)
    ]
    # `dask.delayed` would optimise these graphs apart from the rest, and read shared chunks twice.
    layer: dict[Any, Any] = {
        scratch.key: (_the_file, list(flatten([array.__dask_keys__() for array in written])))
    }
    filled = Delayed(scratch.key, HighLevelGraph.from_collections(scratch.key, layer, written))
    tiles = [
        da.map_blocks(
            _stored, filled, shelf, chunks=shelf.tiles, token="xcausal-tile", meta=array._meta
        )
        for array, shelf in zip(arrays, shelves, strict=True)
    ]
    return tiles, filled


def require_room(directory: str | PathLike[str], nbytes: int) -> None:
    if (free := shutil.disk_usage(directory).free) < nbytes:
        raise OSError(
            errno.ENOSPC,
            f"Input that is split by time needs {format_bytes(nbytes)} of temporary space, "
            f"and {directory} has {format_bytes(free)}. Point Dask's temporary-directory "
            "setting (DASK_TEMPORARY_DIRECTORY) to a larger disk.",
        )


def _write(
    chunk: np.ndarray, scratch: Scratch, shelf: Shelf, lock: Lock, block_id: Any = None
) -> ScratchFile:
    file = scratch.file()
    shelf.write(file, block_id, chunk)
    after_reading(chunk, lock)
    return file


def _the_file(written: list[ScratchFile]) -> ScratchFile:
    # A cluster may adopt a running write of a cancelled computation, whose file is gone.
    if len(set(written)) > 1:
        raise RuntimeError("This computation overlapped with a cancelled one. Run it again.")
    return written[0]


def _stored(file: ScratchFile, shelf: Shelf, block_id: Any = None) -> StoredTile:
    return StoredTile(file, shelf, block_id)
