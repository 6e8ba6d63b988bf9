"""What a kernel takes and what it gives."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

Kernel = Callable[..., Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Operand:
    """An input, of which the kernel sees the ``core`` dimensions whole and in this order.

    The other dimensions count cells, and broadcast by name among the operands.
    """

    variable: xr.Variable
    core: tuple[Hashable, ...]
    #: Whether an earlier pass, on which this one waits, reads the same data.
    second_pass: bool = False
    #: The core dimensions that the variable lacks. Each block is broadcast along them.
    repeats: Mapping[Hashable, int] = field(default_factory=dict)

    @property
    def core_sizes(self) -> dict[Hashable, int]:
        sizes = {**self.variable.sizes, **self.repeats}
        return {dim: sizes[dim] for dim in self.core}

    @property
    def stored_core(self) -> tuple[Hashable, ...]:
        return tuple(dim for dim in self.core if dim not in self.repeats)

    @property
    def cell_sizes(self) -> dict[Hashable, int]:
        return {dim: size for dim, size in self.variable.sizes.items() if dim not in self.core}

    @property
    def series_bytes(self) -> int:
        """The size of one cell's input."""
        sizes = self.variable.sizes
        return math.prod(sizes[dim] for dim in self.stored_core) * self.variable.dtype.itemsize


@dataclass(frozen=True)
class Output:
    """The dimensions and type of one cell's result."""

    sizes: Mapping[str, int]
    dtype: DTypeLike

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


def cell_sizes(operands: Sequence[Operand]) -> dict[Hashable, int]:
    """All cell dimensions, in the order of the fullest operand so that its cells stay adjacent."""
    sizes: dict[Hashable, int] = {}
    for own in sorted((operand.cell_sizes for operand in operands), key=len, reverse=True):
        for dim, size in own.items():
            if sizes.setdefault(dim, size) != size:
                raise ValueError(
                    f"Dimension {dim!r} has length {sizes[dim]} in one input and {size} in "
                    "another. Put the inputs on one grid first."
                )
    return sizes
