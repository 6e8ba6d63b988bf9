"""Cut a grid of cells into rectangular boxes."""

import itertools
from collections.abc import Sequence

Chunks = tuple[tuple[int, ...], ...]
Box = tuple[slice, ...]


def split(length: int, longest: int) -> tuple[int, ...]:
    """The fewest nearly equal parts of ``length`` that are at most ``longest``."""
    count = max(1, -(-length // longest))
    size, longer = divmod(length, count)
    return (size + 1,) * longer + (size,) * (count - longer)


def cut(shape: Sequence[int], cells: int) -> Chunks:
    """Chunks of at most ``cells`` cells. Late axes stay whole, so a box is one run of memory."""
    chunks = []
    for length in reversed(shape):
        chunks.append(split(length, max(1, cells)))
        cells //= max(1, length)
    return tuple(reversed(chunks))


def slices(lengths: Sequence[int]) -> list[slice]:
    edges = itertools.accumulate(lengths, initial=0)
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]


def boxes(chunks: Chunks) -> list[Box]:
    return list(itertools.product(*map(slices, chunks)))


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)
