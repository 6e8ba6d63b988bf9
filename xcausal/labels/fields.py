"""Several fields in one Dataset, though their grids may differ."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations

import xarray as xr

from xcausal.labels.geography import find_labels
from xcausal.labels.grid import carried_coords

Grids = Mapping[str, Sequence[Hashable]]


def side_by_side(
    maps: Mapping[str, xr.Dataset],
) -> tuple[dict[str, xr.Variable], dict[Hashable, xr.Variable]]:
    """The variables and coordinates of one Dataset of maps for each field.

    Variables gain the field's name as a prefix. Dimensions and coordinates that differ between the
    fields gain it as a suffix.
    """
    maps = _in_one_order(maps)
    clashes = {
        key
        for one, other in combinations(maps.values(), 2)
        for key in {*one.dims, *one.coords} & {*other.dims, *other.coords}
        if not _alike(one[key].variable, other[key].variable)
    }
    variables: dict[str, xr.Variable] = {}
    coords: dict[Hashable, xr.Variable] = {}
    for name, own in maps.items():
        keys = [key for key in (*own.dims, *own.coords) if clashes & {key, *own[key].dims}]
        own = own.rename({key: f"{key}_{name}" for key in keys})
        variables |= {f"{name}_{key}": own.variables[key] for key in own.data_vars}
        coords |= own.coords.variables
    return variables, coords


def grid_coords(name: str, array: xr.DataArray, grid: Sequence[Hashable]) -> xr.Coordinates:
    """The coordinates along ``grid``, fit for a result."""
    coords = carried_coords({name: array}, grid)
    kept = array.drop_vars([key for key in array.coords if key not in coords]).coords
    stacked = {key for key in kept.xindexes if len(kept.xindexes.get_all_coords(key)) > 1}
    return kept.assign({key: coord for key, coord in coords.items() if key not in stacked})


def _in_one_order(maps: Mapping[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """Labels that differ only in their order or precision become those of the first field."""
    ordered: dict[str, xr.Dataset] = {}
    for name, own in maps.items():
        for earlier in ordered.values():
            for dim in set(own.dims) & set(own.xindexes) & set(earlier.xindexes):
                if own.sizes[dim] != earlier[dim].size or _alike(own[dim], earlier[dim]):
                    continue
                if ((places := find_labels(earlier[dim], own[dim], dim)) >= 0).all():
                    own = own.isel({dim: places}).assign_coords({dim: earlier[dim].variable})
        ordered[name] = own
    return ordered


def _alike(one: xr.Variable | xr.DataArray, other: xr.Variable | xr.DataArray) -> bool:
    """Lazy coordinates are not read: they are alike only if they are the same array."""
    if one.dims != other.dims or one.shape != other.shape:
        return False
    if one.chunks is not None or other.chunks is not None:
        return getattr(one.data, "name", 0) == getattr(other.data, "name", 1)
    return xr.Variable(one.dims, one.values).equals(xr.Variable(other.dims, other.values))
