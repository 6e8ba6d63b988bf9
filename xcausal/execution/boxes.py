"""Cut a grid of cells into rectangular boxes."""

import itertools
import math
from collections.abc import Sequence

Chunks = tuple[tuple[int, ...], ...]
Box = tuple[slice, ...]


def split(length: int, longest: int) -> tuple[int, ...]:
    """The fewest parts that are at most ``longest``. They are equal, but for a shorter last."""
    if length <= longest:
        return (length,)
    size = math.ceil(length / math.ceil(length / longest))
    whole, rest = divmod(length, size)
    return (size,) * whole + (rest,) * bool(rest)


def cut(shape: Sequence[int], cells: int) -> Chunks:
    """Chunks of at most ``cells`` cells. Late axes stay whole, so a box is one run of memory."""
    chunks = []
    for length in reversed(shape):
        chunks.append(split(length, max(1, cells)))
        cells //= max(1, length)
    return tuple(reversed(chunks))


def merge(lengths: Sequence[int], longest: int) -> tuple[int, ...]:
    """Join neighbouring parts while they stay within ``longest``."""
    merged = [lengths[0]]
    for length in lengths[1:]:
        if merged[-1] + length <= longest:
            merged[-1] += length
        else:
            merged.append(length)
    return tuple(merged)


def largest(chunks: Chunks) -> int:
    """The number of cells in the largest box."""
    return math.prod(map(max, chunks))


def regroup(chunks: Chunks, cells: int) -> Chunks:
    """Chunks of up to ``cells`` cells, made only by splitting these or only by joining them."""
    if largest(chunks) > cells:
        sides = map(max, cut([max(lengths) for lengths in chunks], cells))
        return tuple(
            tuple(part for length in lengths for part in split(length, max(1, side)))
            for lengths, side in zip(chunks, sides, strict=True)
        )
    joined = list(chunks)
    for axis in reversed(range(len(chunks))):
        room = cells // max(1, largest(tuple(joined)))
        joined[axis] = merge(chunks[axis], max(chunks[axis]) * room)
    return tuple(joined)


def common(first: Chunks, second: Chunks) -> Chunks:
    """The finest chunks that hold whole boxes of both: what a change between them ties together."""
    shared = (
        sorted({0, *itertools.accumulate(one)} & {0, *itertools.accumulate(other)})
        for one, other in zip(first, second, strict=True)
    )
    return tuple(
        tuple(stop - start for start, stop in itertools.pairwise(edges)) or (0,) for edges in shared
    )


def slices(lengths: Sequence[int]) -> list[slice]:
    edges = itertools.accumulate(lengths, initial=0)
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]


def boxes(chunks: Chunks) -> list[Box]:
    return list(itertools.product(*map(slices, chunks)))


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)
