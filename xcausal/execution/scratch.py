"""Turn chunks into tiles through a temporary file, written once and read once."""

import errno
import itertools
import math
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.callbacks import Callback
from dask.utils import format_bytes
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from xcausal.execution.boxes import Box, Chunks, shape_of, slices
from xcausal.execution.files import close_idle_files


def through_scratch(
    arrays: Sequence[da.Array], targets: Sequence[Chunks], after: Sequence[da.Array]
) -> list[da.Array]:
    """Rechunk each array to its target, holding only the chunks in hand. For threads alone.

    No tile is read back until every array is written and those in ``after`` are computed.
    """
    starts = [0, *itertools.accumulate(int(array.nbytes) for array in arrays)]
    shelves = [
        Shelf(start, array.dtype, array.chunks, target)
        for start, array, target in zip(starts, arrays, targets, strict=False)
    ]
    _CLOSE_AFTER_ERROR.register()
    scratch = dask.delayed(Scratch, pure=False)(shelves, starts[-1], os.getpid())
    written = sum(
        array.map_blocks(
            _write,
            scratch,
            number,
            chunks=(1,) * array.ndim,
            token="xcausal-write",
            meta=np.empty((0,) * array.ndim, int),
        ).sum()
        for number, array in enumerate(arrays)
    )
    ready = written + sum(da.count_nonzero(array) for array in after)
    return [
        da.map_blocks(
            _read, scratch, number, ready, chunks=target, token="xcausal-read", meta=array._meta
        )
        for number, (array, target) in enumerate(zip(arrays, targets, strict=True))
    ]


@dataclass(eq=False)
class Shelf:
    """Where one array lies in the file: tile after tile, and in each a piece of every chunk."""

    start: int
    dtype: np.dtype
    chunks: Chunks
    tiles: Chunks

    def pieces_of_chunk(self, index: Sequence[int]) -> list[tuple[int, Box]]:
        """The file position of each piece of a chunk, and its place in the chunk."""
        chunk = _box(self.chunks, index)
        return [self._piece(chunk, tile, chunk) for tile in _touching(self.tiles, chunk)]

    def pieces_of_tile(self, index: Sequence[int]) -> list[tuple[int, Box]]:
        """The file position of each piece of a tile, and its place in the tile."""
        tile = _box(self.tiles, index)
        return [self._piece(chunk, tile, tile) for chunk in _touching(self.chunks, tile)]

    def _piece(self, chunk: Box, tile: Box, frame: Box) -> tuple[int, Box]:
        piece = tuple(
            slice(max(one.start, other.start), min(one.stop, other.stop))
            for one, other in zip(chunk, tile, strict=True)
        )
        before = _elements_before(tile, [sum(lengths) for lengths in self.tiles])
        before += _elements_before(_within(piece, tile), shape_of(tile))
        return self.start + before * self.dtype.itemsize, _within(piece, frame)


class Scratch:
    """The temporary file. It has no name, so not even a killed process leaves it behind.

    It is a task's result: each computation gets its own, and it goes when Dask lets go of it.
    """

    def __init__(self, shelves: Sequence[Shelf], nbytes: int, caller: int) -> None:
        if os.getpid() != caller:
            raise RuntimeError(
                "This result was planned for the threads of the process that asked for it. "
                "To use a cluster, create the Client first and then call xcausal again."
            )
        directory = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        os.makedirs(directory, exist_ok=True)
        if (free := shutil.disk_usage(directory).free) < nbytes:
            raise OSError(
                errno.ENOSPC,
                f"Input beyond the memory budget needs {format_bytes(nbytes)} of temporary space, "
                f"and {directory} has {format_bytes(free)}. Point Dask's temporary-directory "
                "setting (DASK_TEMPORARY_DIRECTORY) to a larger disk.",
            )
        self._shelves = shelves
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile(prefix="xcausal-", dir=directory)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def write(self, number: int, index: Sequence[int], chunk: np.ndarray) -> None:
        shelf = self._shelves[number]
        for position, place in shelf.pieces_of_chunk(index):
            piece = np.ascontiguousarray(chunk[place], shelf.dtype)
            with self._lock:
                self._file.seek(position)
                self._file.write(piece.data)

    def read(self, number: int, index: Sequence[int]) -> np.ndarray:
        shelf = self._shelves[number]
        tile = np.empty(shape_of(_box(shelf.tiles, index)), shelf.dtype)
        for position, place in shelf.pieces_of_tile(index):
            target = tile[place]
            piece = target if target.flags.c_contiguous else np.empty(target.shape, shelf.dtype)
            with self._lock:
                self._file.seek(position)
                self._file.readinto(piece.data)
            if piece is not target:
                target[...] = piece
        return tile


def _write(chunk: np.ndarray, scratch: Scratch, number: int, block_id: Any = None) -> np.ndarray:
    scratch.write(number, block_id, chunk)
    close_idle_files(NETCDF4_PYTHON_LOCK)
    return np.ones((1,) * chunk.ndim, int)


def _read(scratch: Scratch, number: int, ready: int, block_id: Any = None) -> np.ndarray:
    return scratch.read(number, block_id)


def _close_scratch(graph: object, state: dict[str, Any], failed: bool) -> None:
    """A traceback keeps the scheduler's results alive, and a notebook keeps the traceback."""
    if failed:
        for result in state.get("cache", {}).values():
            if isinstance(result, Scratch):
                result.close()


_CLOSE_AFTER_ERROR = Callback(finish=_close_scratch)


def _box(chunks: Chunks, index: Sequence[int]) -> Box:
    return tuple(slices(lengths)[at] for lengths, at in zip(chunks, index, strict=True))


def _touching(chunks: Chunks, box: Box) -> list[Box]:
    """The boxes of a chunking that share an element with ``box``."""
    sides = (
        [
            part
            for part in slices(lengths)
            if max(part.start, side.start) < min(part.stop, side.stop)
        ]
        for lengths, side in zip(chunks, box, strict=True)
    )
    return list(itertools.product(*sides))


def _within(box: Box, frame: Box) -> Box:
    return tuple(
        slice(side.start - origin.start, side.stop - origin.start)
        for side, origin in zip(box, frame, strict=True)
    )


def _elements_before(box: Box, shape: Sequence[int]) -> int:
    """How much of ``shape`` is taken by the boxes that precede this one in row-major order."""
    sides = shape_of(box)
    return sum(
        math.prod(sides[:axis]) * side.start * math.prod(shape[axis + 1 :])
        for axis, side in enumerate(box)
    )
