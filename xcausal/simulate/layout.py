"""How simulated series are laid out as a Dataset."""

import math
from collections.abc import Mapping
from numbers import Integral

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
#: Dimensions of independent copies, each with its length or its coordinate.
Grid = Mapping[str, int | ArrayLike]

#: Simulations are held in memory, so a slip of a few zeros is refused.
MAX_BYTES = 8 * 2**30


def require_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_room(*sizes: int) -> None:
    needed = 8 * math.prod(sizes)
    if needed > MAX_BYTES:
        raise ValueError(
            f"This simulation needs {needed / 2**30:,.0f} GiB, and the limit is "
            f"{MAX_BYTES // 2**30} GiB. Run it in parts, each with its own seed."
        )


def template(grid: Grid | None) -> xr.DataArray:
    """An array with the grid's dimensions and coordinates, which takes no memory."""
    coords = {}
    for dim, labels in (grid or {}).items():
        if np.ndim(labels) == 0:
            require_count(f"grid[{dim!r}]", labels)
        coords[dim] = np.arange(labels) if isinstance(labels, Integral) else labels
    shape = [np.size(labels) for labels in coords.values()]
    return xr.DataArray(np.broadcast_to(0.0, shape), coords, list(coords))


def as_dataset(series: Mapping[str, Array], *grids: xr.DataArray) -> xr.Dataset:
    """Label (..., time) arrays, whose leading axes run over ``grids``, and put time first."""
    dims = [dim for grid in grids for dim in grid.dims]
    if len({*dims, "time"}) <= len(dims):
        raise ValueError(f"The dimensions {['time', *dims]} repeat a name. Rename one in grid.")
    shape = [size for grid in grids for size in grid.shape]
    data = xr.Dataset(
        {
            name: ([*dims, "time"], values.reshape(*shape, -1), {"units": "1"})
            for name, values in series.items()
        },
        {name: coord.variable for grid in grids for name, coord in grid.coords.items()},
    )
    return data.assign_coords(time=np.arange(data.sizes["time"])).transpose("time", ...)
