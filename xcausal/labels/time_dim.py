"""Which dimension is time."""

from collections.abc import Hashable, Mapping

import cftime
import pandas as pd
import xarray as xr

from xcausal.labels.options import listing, refuse

_NAMES = {"t", "date", "dates", "datetime", "year", "years", "yr", "month", "day", "step"}


def time_dims(data: xr.Dataset | xr.DataArray) -> list[Hashable]:
    """The dimensions with the best claim to be time."""
    coords = data.coords.variables
    claims = {dim: _claim(dim, coords) for dim in data.dims}
    best = max(claims.values(), default=0)
    return [dim for dim, claim in claims.items() if claim == best and (best or len(claims) == 1)]


def find_time_dim(name: str, array: xr.DataArray, dim: str | None = None) -> Hashable:
    """The time dimension of one series: ``dim`` if the series has it."""
    found = [dim] if dim in array.dims else time_dims(array)
    if len(found) == 1:
        return found[0]
    if dim is not None:
        raise refuse("dim", dim, f"a dimension of {name!r}: {listing(array.dims)}")
    raise ValueError(
        f"Cannot tell which dimension of {name!r} is time. "
        f"Name it with dim=; the choices are {listing(found or array.dims)}."
    )


def time_coordinate(dim: Hashable, coords: Mapping[Hashable, xr.Variable]) -> Hashable | None:
    """The coordinate that dates a dimension: its own, unless only another one holds dates."""
    own = dim if dim in coords else None
    if own is not None and (_holds_dates(coords[dim]) or "units" in coords[dim].attrs):
        return own
    if not _is_named_time(dim):
        return own
    dated = [key for key, coord in coords.items() if coord.dims == (dim,) and _holds_dates(coord)]
    return dated[0] if len(dated) == 1 else own


def _claim(dim: Hashable, coords: Mapping[Hashable, xr.Variable]) -> int:
    attrs = coords[dim].attrs if dim in coords else {}
    dated = dim in coords and _holds_dates(coords[dim])
    declared = (
        str(attrs.get("axis")) == "T"
        or str(attrs.get("standard_name")) == "time"
        or " since " in str(attrs.get("units"))
    )
    if dated or declared:
        return 4 if str(dim).lower() == "time" else 3
    return 2 if str(dim).lower() == "time" else int(_is_named_time(dim))


def _is_named_time(dim: Hashable) -> bool:
    name = str(dim).lower()
    return name in _NAMES or "time" in name


def _holds_dates(coord: xr.Variable) -> bool:
    if coord.dtype.kind == "M" or isinstance(coord.dtype, pd.PeriodDtype):
        return True
    if coord.dtype.kind != "O" or coord.chunks is not None or not coord.size:
        return False
    return isinstance(coord.values.flat[0], cftime.datetime | pd.Period | pd.Timestamp)
