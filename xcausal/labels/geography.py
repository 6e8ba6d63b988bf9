"""Where cells lie, how large they are, and how a map is laid on a field's grid."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from xcausal.labels.grid import carried_coords, describe_labels
from xcausal.labels.options import listing

#: Cell areas or a mask: a map, the name of one in the data, or one of these for each variable.
Maps = xr.DataArray | str | Mapping[str, xr.DataArray | str] | None

_NAMES = {
    "latitude": {"lat", "latitude", "lats", "nav_lat", "tlat", "clat", "xlat", "geolat"},
    "longitude": {"lon", "longitude", "lons", "nav_lon", "tlong", "clon", "xlong", "geolon"},
}
_UNITS = {"latitude": ("degrees_n", "degree_n"), "longitude": ("degrees_e", "degree_e")}
_ENSEMBLES = {"member", "member_id", "members", "realization", "number", "ens", "ensemble", "run"}
_ENSEMBLES |= {"model", "source_id", "ensemble_member"}
#: Covers the rounding of float32, relative to the largest label.
_TOLERANCE = 1e-6


def position(array: xr.DataArray, kind: str) -> xr.Variable | None:
    """The ``"latitude"`` or ``"longitude"`` of the cells in radians, if a coordinate tells it."""
    for key, coord in array.coords.variables.items():
        units = str(coord.attrs.get("units", "")).lower()
        named = str(key).lower() in _NAMES[kind] or coord.attrs.get("standard_name") == kind
        if coord.dtype.kind in "iuf" and (named or units.startswith(_UNITS[kind])):
            angle = coord.to_base_variable().astype(float, keep_attrs=False)
            return angle if units.startswith("rad") else angle * (np.pi / 180)
    return None


def horizontal_dims(array: xr.DataArray) -> list[Hashable]:
    angles = [position(array, kind) for kind in _NAMES]
    return [d for d in array.dims if any(a is not None and d in a.dims for a in angles)]


def check_no_ensemble(name: str, array: xr.DataArray, grid: Collection[Hashable]) -> None:
    """Independent runs, taken as parts of one grid, would seem to be places."""
    for dim in grid:
        runs = str(dim).lower() in _ENSEMBLES
        if array.sizes[dim] > 1 and (
            runs or array[dim].attrs.get("standard_name") == "realization"
        ):
            raise ValueError(
                f"{name!r} has the dimension {dim!r}, which would count as part of the grid. "
                f"Join its runs with pool={dim!r}, or pick one with .isel({dim}=0)."
            )


def map_for(option: str, maps: Maps, name: str, data: Any) -> xr.DataArray | None:
    """The map that ``option`` gives to the variable ``name`` of ``data``."""
    if isinstance(maps, Mapping):
        maps = maps.get(name)
    if isinstance(maps, str):
        source = data[name] if isinstance(data, dict) and name in data else data
        known = source.variables if isinstance(source, xr.Dataset) else source.coords
        if maps not in known:
            raise ValueError(f"{option}={maps!r} is not in the data, which has {listing(known)}.")
        maps = source[maps]
    if maps is not None and not isinstance(maps, xr.DataArray):
        raise TypeError(
            f"{option} must be a DataArray on the data's grid, the name of one, or a mapping from "
            f"variables to these, not {type(maps).__name__}."
        )
    return maps


def check_keys(option: str, maps: object, names: Collection[str]) -> None:
    for key in maps if isinstance(maps, Mapping) else ():
        if key not in names:
            raise ValueError(
                f"{option} has the key {key!r}, which is not a variable of the state. "
                f"The variables are {listing(names)}."
            )


def cell_areas(
    name: str, array: xr.DataArray, grid: Collection[Hashable], weights: xr.DataArray | None
) -> xr.Variable:
    """Areas along some of the ``grid`` dimensions: ``weights``, else cos(latitude), else 1."""
    if not grid:
        return xr.Variable((), 1.0)
    if weights is None:
        latitude = position(array, "latitude")
        areas: Any = xr.Variable((), 1.0) if latitude is None else np.cos(latitude).clip(min=0)
    else:
        if weights.chunks is None and (weights.min() < 0 or not weights.max() > 0):
            raise ValueError("weights must be cell areas: none negative, and not all zero or NaN.")
        areas = on_grid("weights", weights, name, array).fillna(0).clip(min=0).astype(float)
    # open_mfdataset repeats the areas along time.
    areas = areas.isel({dim: 0 for dim in areas.dims if dim not in grid})
    return areas.compute() if array.chunks is None else areas


def on_grid(
    what: str,
    values: xr.DataArray,
    name: str,
    array: xr.DataArray,
    *,
    outside: Any = None,
    own_dims: Collection[Hashable] = (),
) -> xr.Variable:
    """A map with its cells in the order of ``array``'s. It may cover more than the grid does.

    It may cover a part of the grid, if there is a value for the cells ``outside`` that part.
    """
    if strange := [dim for dim in values.dims if dim not in array.dims and dim not in own_dims]:
        raise ValueError(
            f"{what} has the dimensions {listing(strange)}, and {name!r} has "
            f"{listing(array.dims)}. Give them the same names with .rename()."
        )
    shared = [dim for dim in values.dims if dim not in own_dims]
    variable = values.variable.to_base_variable()
    for dim in shared:
        places = find_labels(array, values, dim)
        found = places >= 0
        # A part has no holes, unlike a coarser grid. It may run across the ends of the axis.
        part = found.sum() == values.sizes[dim] and (found != np.roll(found, 1)).sum() <= 2
        if not (found.all() or (part and found.any() and outside is not None)):
            raise ValueError(
                f"{what} and {name!r} differ along {dim!r}: {describe_labels(values, dim)} against "
                f"{describe_labels(array, dim)}. Make it on the same grid, with longitudes "
                "in the same range, or regrid it with .interp_like(..., method='nearest')."
            )
        if not np.array_equal(places, np.arange(values.sizes[dim])):
            variable = variable.isel({dim: places})
            variable = variable if found.all() else variable.where(xr.Variable(dim, found), outside)
    if unlabelled := [dim for dim in shared if dim not in array.xindexes]:
        # This compares the positions of a curvilinear grid.
        carried_coords({name: array, what: values}, unlabelled)
    return variable


def find_labels(wanted: xr.DataArray, source: xr.DataArray, dim: Hashable) -> NDArray[np.intp]:
    """The place in ``source`` of each of ``wanted``'s labels along ``dim``, or -1."""
    want, have = wanted.get_index(dim), source.get_index(dim)
    if dim not in wanted.xindexes or dim not in source.xindexes or not have.is_unique:
        return np.arange(len(want)) if len(want) == len(have) else np.full(len(want), -1)
    if not (len(have) and all(map(pd.api.types.is_numeric_dtype, (want, have)))):
        return have.get_indexer(want)
    want, have = want.astype(float), have.astype(float)
    order, tolerance = have.argsort(), _TOLERANCE * np.abs(want).max()
    places = have[order].get_indexer(want, method="nearest", tolerance=tolerance)
    return np.where(places >= 0, order[places], -1)
