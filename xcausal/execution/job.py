"""Call a kernel on one tile in memory, a cache-sized batch of cells at a time."""

import math
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from xcausal.execution.allocator import raise_reuse_limit
from xcausal.execution.boxes import Box, boxes, cut, shape_of, split
from xcausal.execution.operands import Kernel, Output
from xcausal.execution.threads import for_each, serial_blas

BATCH_BYTES = 16 * 2**20

raise_reuse_limit()

Results = dict[str, np.ndarray]
#: An operand's dimensions as stored, and its core dimensions.
Layout = tuple[tuple[Hashable, ...], tuple[Hashable, ...]]


@dataclass(frozen=True, eq=False)
class Job:
    """A kernel and the layout of its tiles. It holds no data, so it is cheap to send."""

    kernel: Kernel
    outputs: Mapping[str, Output]
    #: The cell dimensions of the whole grid.
    cells: Mapping[Hashable, int]
    layouts: Sequence[Layout]
    cell_bytes: int

    @property
    def result_dims(self) -> tuple[Hashable, ...]:
        """The cell dimensions that the results have."""
        return tuple(self.cells)

    @property
    def cell_result_bytes(self) -> int:
        """What each cell adds to a tile's results."""
        return sum(output.nbytes for output in self.outputs.values())

    @property
    def batch_cells(self) -> int:
        return BATCH_BYTES // max(1, self.cell_bytes)

    def result_dtype(self, name: str) -> np.dtype:
        return np.dtype(self.outputs[name].dtype)

    def run(self, arrays: Sequence[np.ndarray], threads: int = 1) -> Results:
        """Results shaped (*output dims, *cell dims), from one array for each operand."""
        shape = self._tile_shape(arrays)
        views = [
            self._cells_first(array, *layout, shape)
            for array, layout in zip(arrays, self.layouts, strict=True)
        ]
        with self._blas_limit():
            return self._run(views, shape, threads)

    def finish(self, joined: dict[str, Any]) -> dict[str, Any]:
        """The final arrays, NumPy or Dask, from the tiles' results laid side by side."""
        return joined

    def _blas_limit(self) -> AbstractContextManager[None]:
        """A lone cell, such as a large network, has only BLAS to spread it over the cores."""
        return serial_blas() if math.prod(self.cells.values()) > 1 else nullcontext()

    def _call(self, views: Sequence[np.ndarray], box: Box) -> Mapping[str, np.ndarray]:
        with self._blas_limit():
            return self.kernel(*self._blocks(views, box))

    def _run(self, views: Sequence[np.ndarray], shape: tuple[int, ...], threads: int) -> Results:
        results = {
            name: np.empty(output.shape + shape, output.dtype)
            for name, output in self.outputs.items()
        }

        def fill(box: Box) -> None:
            batch = self._call(views, box)
            sides = shape_of(box)
            for name, result in results.items():
                # Casting before the transposition is faster than during it.
                values = batch[name].astype(result.dtype, copy=False)
                cell_last = values.transpose(*range(1, values.ndim), 0)
                own = self.outputs[name].shape
                result[(slice(None),) * len(own) + box] = cell_last.reshape(own + sides)

        for_each(fill, boxes(cut(shape, self.batch_cells)) if all(shape) else [], threads)
        return results

    def _tile_shape(self, arrays: Sequence[np.ndarray]) -> tuple[int, ...]:
        sizes = {
            dim: size
            for array, (dims, core) in zip(arrays, self.layouts, strict=True)
            for dim, size in zip(dims, array.shape, strict=True)
            if dim not in core
        }
        return tuple(sizes[dim] for dim in self.cells)

    def _cells_first(
        self,
        array: np.ndarray,
        dims: tuple[Hashable, ...],
        core: tuple[Hashable, ...],
        shape: tuple[int, ...],
    ) -> np.ndarray:
        """A view shaped (*cell dims, *core), or (*core) for a series that all cells share."""
        own = [dim for dim in self.cells if dim in dims and dim not in core]
        view = np.asarray(array).transpose([dims.index(dim) for dim in (*own, *core)])
        if len(own) in (0, len(shape)):
            return view
        view = view[tuple(slice(None) if dim in own else None for dim in self.cells)]
        return np.broadcast_to(view, shape + view.shape[len(shape) :])

    def _blocks(self, views: Sequence[np.ndarray], box: Box) -> Iterator[np.ndarray]:
        count = math.prod(shape_of(box))
        for view, (dims, core) in zip(views, self.layouts, strict=True):
            if len(dims) == len(core):
                yield view[None]
            else:
                yield view[box].reshape(count, *view.shape[len(box) :])


@dataclass(frozen=True, eq=False)
class SumJob(Job):
    """A job whose kernel sums over its cells. The cell dimensions in ``keep`` are not summed."""

    keep: tuple[Hashable, ...] = ()

    @property
    def result_dims(self) -> tuple[Hashable, ...]:
        return tuple(dim for dim in self.cells if dim in self.keep)

    @property
    def cell_result_bytes(self) -> int:
        summed = math.prod(size for dim, size in self.cells.items() if dim not in self.keep)
        return super().cell_result_bytes // max(1, summed)

    @property
    def batch_cells(self) -> int:
        # A batch smaller than its own result would spend its time on adding that up.
        return max(BATCH_BYTES, 2 * super().cell_result_bytes) // max(1, self.cell_bytes)

    def result_dtype(self, name: str) -> np.dtype:
        """Partial sums are held in double precision."""
        dtype = super().result_dtype(name)
        return np.promote_types(dtype, np.float64) if dtype.kind in "fc" else dtype

    def _run(self, views: Sequence[np.ndarray], shape: tuple[int, ...], threads: int) -> Results:
        """Totals shaped (*output dims, *cell dims), with length 1 along the summed dimensions."""
        kept = [dim in self.keep for dim in self.cells]
        kept_shape = tuple(size if keep else 1 for size, keep in zip(shape, kept, strict=True))
        totals = {
            name: np.zeros(output.shape + kept_shape, self.result_dtype(name))
            for name, output in self.outputs.items()
        }
        batches = self._batches(shape, kept) if all(shape) else []
        turn = threading.Condition()
        added = 0

        def add(number: int) -> None:
            nonlocal added
            box = batches[number]
            place = [side.start if keep else 0 for side, keep in zip(box, kept, strict=True)]
            terms = {}
            try:
                batch = self._call(views, box)
                terms = {name: batch[name] for name in totals}
            finally:
                # Adding in a fixed order gives the same bits on any number of threads.
                with turn:
                    turn.wait_for(lambda: added == number)
                    added += 1
                    turn.notify_all()
                    for name, term in terms.items():
                        totals[name][..., *place] += term

        for_each(add, range(len(batches)), threads)
        return totals

    def finish(self, joined: dict[str, Any]) -> dict[str, Any]:
        axes = enumerate(self.cells, -len(self.cells))
        summed = tuple(axis for axis, dim in axes if dim not in self.keep)
        return {
            name: totals.sum(summed).astype(self.outputs[name].dtype)
            for name, totals in joined.items()
        }

    def _batches(self, shape: tuple[int, ...], kept: Sequence[bool]) -> list[Box]:
        summed = [1 if keep else size for size, keep in zip(shape, kept, strict=True)]
        chunks = cut(summed, self.batch_cells)
        return boxes(
            tuple(
                split(size, 1) if keep else lengths
                for size, keep, lengths in zip(shape, kept, chunks, strict=True)
            )
        )
