"""Lay an array out in a file, so that it can be written by chunks and read by tiles."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from xcausal.execution.boxes import Box, Chunks, shape_of, slices


class ScratchFile(Hashable, Protocol):
    """The temporary storage of one computation. Each piece is read just as it was written."""

    def write(self, position: int, piece: memoryview) -> None: ...

    def read_into(self, position: int, piece: memoryview) -> int:
        """Return the number of bytes that were there."""


@dataclass(eq=False)
class Shelf:
    """Where one array lies in the file: tile after tile, and in each a piece of every chunk."""

    start: int
    dtype: np.dtype
    chunks: Chunks
    tiles: Chunks

    def write(self, file: ScratchFile, index: Sequence[int], chunk: np.ndarray) -> None:
        box = _box(self.chunks, index)
        for tile in _touching(self.tiles, box):
            position, place = self._piece(box, tile)
            piece = np.ascontiguousarray(chunk[_within(place, box)], self.dtype)
            file.write(position, piece.data)

    def read(self, file: ScratchFile, index: Sequence[int]) -> np.ndarray:
        box = _box(self.tiles, index)
        tile = np.empty(shape_of(box), self.dtype)
        for chunk in _touching(self.chunks, box):
            position, place = self._piece(chunk, box)
            target = tile[_within(place, box)]
            piece = target if target.flags.c_contiguous else np.empty(target.shape, self.dtype)
            if file.read_into(position, piece.data) < piece.nbytes:
                raise OSError("The temporary file was cut short during the computation.")
            if piece is not target:
                target[...] = piece
        return tile

    def _piece(self, chunk: Box, tile: Box) -> tuple[int, Box]:
        """The file position of what a chunk and a tile share, and its place in the array."""
        piece = tuple(
            slice(max(one.start, other.start), min(one.stop, other.stop))
            for one, other in zip(chunk, tile, strict=True)
        )
        before = _elements_before(tile, [sum(lengths) for lengths in self.tiles])
        before += _elements_before(_within(piece, tile), shape_of(tile))
        return self.start + before * self.dtype.itemsize, piece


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
