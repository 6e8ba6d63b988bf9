"""One operand on its way from its own chunks to tiles."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import dask.array as da
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from xcausal.execution.boxes import Chunks, common, largest, merge
from xcausal.execution.files import after_reading

#: Below this, the bookkeeping for a piece of a chunk costs more than moving it.
SMALLEST_PIECE = 128 * 2**10


@dataclass(frozen=True, eq=False)
class Move:
    """An array and the chunks that it must end in."""

    array: da.Array
    target: Chunks
    core_axes: tuple[int, ...]
    #: The axis of each cell dimension, in an order that all operands share.
    cell_axes: Mapping[Hashable, int]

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

    @property
    def efficient_chunk_bytes(self) -> int:
        """The least that a chunk should hold, to have a fair piece for each of its tiles."""
        tiles = math.prod(
            math.ceil(len(self.target[axis]) / len(self.array.chunks[axis]))
            for axis in self.cell_axes.values()
        )
        return tiles * SMALLEST_PIECE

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
        array = self.array.map_blocks(after_reading, NETCDF4_PYTHON_LOCK, meta=self.array._meta)
        return replace(self, array=array)
