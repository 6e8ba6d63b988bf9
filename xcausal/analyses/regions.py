"""Contiguous regions of cells that vary together."""

from functools import partial
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from xcausal.analyses.field import grid_dims
from xcausal.analyses.state import series_bytes, series_operand
from xcausal.execution import Operand, Output, map_tiles
from xcausal.labels import Common, Detrend, Dims, Season, align, choose_state
from xcausal.labels.fields import grid_coords
from xcausal.labels.geography import Maps, cell_areas, horizontal_dims, map_for, position
from xcausal.labels.masks import REGION
from xcausal.labels.options import check_count, check_probability, is_number, listing, refuse

#: The clustering holds all the cells at once, at about 16 kB each.
MOST_CELLS = 300_000
#: Longer series are folded to this length, which keeps a correlation r within (1 − r²) · 0.05.
FEATURES = 512


def regions(
    data: xr.DataArray,
    n_regions: int | None = None,
    *,
    min_correlation: float = 0.4,
    min_area: float = 0.005,
    weights: Maps = None,
    dim: str | None = None,
    anomalies: bool = True,
    detrend: Detrend = "auto",
    season: Season = None,
    pool: Dims = None,
) -> xr.DataArray:
    """Find contiguous regions whose cells vary together, for ``response(regions=...)``.

    Cells are merged by Ward's method, neighbour with neighbour, on the correlation of their
    anomalies. Nothing is random: the same data gives the same regions. The merging holds all the
    cells at once, at about 16 kB each, outside the memory budget.

    Parameters
    ----------
    data
        One field, on a regular, curvilinear or unstructured grid. A Dask array gives a lazy mask.
    n_regions
        Divide the field into this many regions. By default there are as many as are coherent.
    min_correlation
        Without ``n_regions``, the least mean correlation among the cells of a region, and between
        its two main parts. Lower values give fewer and larger regions.
    min_area
        The least share of the field's area that a region has.
    weights
        Cell areas. The default is cos(latitude).
    dim, anomalies, detrend, pool
        As in `irf`.
    season
        The months in which cells are compared.

    Returns
    -------
    xarray.DataArray
        Labels from 0, in order of falling area. Cells in no region are NaN.

    Examples
    --------
    >>> import xcausal
    >>> mask = xcausal.regions(xcausal.datasets.pacific().u, 6)
    >>> mask.dims, int(mask.max())
    (('lat', 'lon'), 5)
    """
    common = Common(1, dim, anomalies, detrend, season, pool)
    if not isinstance(data, xr.DataArray):
        raise TypeError(f"regions takes one field as a DataArray, not {type(data).__name__}.")
    if n_regions is not None:
        check_count("n_regions", n_regions, 1)
    check_probability("min_correlation", min_correlation)
    if not (is_number(min_area) and 0 <= min_area < 1):
        raise refuse("min_area", min_area, "a share of the field's area, such as 0.005")
    if len(common.seasons) > 1:
        raise refuse("season", season, "one season")
    series = choose_state(data, None, dim)
    (name,) = series
    grid = grid_dims(name, data, common)
    sizes = {dim: data.sizes[dim] for dim in grid}
    _check_grid(name, data, sizes)
    record = align(series, common, over=tuple(grid), state_size=1)

    from xcausal.kernels.clustering import label_regions
    from xcausal.kernels.eof import unit_series

    operand, on_axis = series_operand(record, name, common)
    columns = min(FEATURES, record.timeline.runs * int(record.timeline.seasons.sum()))
    (features,) = map_tiles(
        partial(unit_series, columns=columns, **on_axis),
        [operand],
        {"series": Output({"feature of": columns}, np.float32)},
        cell_bytes=series_bytes(record),
    ).values()
    areas = cell_areas(name, data, grid, map_for("weights", weights, name, {name: data}))
    angles = [position(data, kind) for kind in ("latitude", "longitude")]
    known = [angle for angle in angles if angle is not None]
    maps = [areas, *(known if len(known) == 2 and horizontal_dims(data) else [])]
    maps = [one.isel({d: 0 for d in one.dims if d not in grid}).set_dims(sizes) for one in maps]
    (labels,) = map_tiles(
        partial(
            label_regions, n_regions=n_regions, min_correlation=min_correlation, min_area=min_area
        ),
        [Operand(features, (*grid, "feature of")), *(Operand(one, tuple(grid)) for one in maps)],
        {"labels": Output(sizes, np.float32)},  # type: ignore[arg-type]
        cell_bytes=0,
    ).values()
    attrs = {"long_name": f"coherent region of {name}", "standard_name": REGION}
    return xr.DataArray(labels.data, grid_coords(name, data, grid), labels.dims, REGION, attrs)


def _check_grid(name: str, data: xr.DataArray, sizes: dict[Any, int]) -> None:
    if not sizes:
        raise ValueError(f"{name!r} is a single series, with no grid to divide into regions.")
    horizontal = horizontal_dims(data)
    if horizontal and (extra := [d for d, n in sizes.items() if n > 1 and d not in horizontal]):
        raise ValueError(
            f"Regions lie on one map, and {name!r} also has {listing(extra)}. "
            f"Pick one with .isel({extra[0]}=0), or join independent runs with pool=."
        )
    if (cells := prod(sizes.values())) > MOST_CELLS:
        raise ValueError(
            f"{name!r} has {cells:,} cells, and regions takes at most {MOST_CELLS:,}. "
            "Average it to a coarser grid first, with .coarsen(...).mean()."
        )
