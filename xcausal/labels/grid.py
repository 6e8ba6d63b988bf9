"""Matching series on the dimensions other than time, and the coordinates that carry over."""

from collections.abc import Collection, Hashable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from xcausal.labels.bounds import is_note
from xcausal.labels.options import listing

_PLACES = {"lat", "latitude", "lon", "longitude", "nav_lat", "nav_lon", "tlat", "tlong"}
_GRID_DIMS = _PLACES | {"x", "y", "i", "j", "rlat", "rlon", "nlat", "nlon", "cell", "ncol"}
#: Covers the rounding of float32, relative to the largest label.
_TOLERANCE = 1e-6
_REAL = set("iuf")
_REGRID = "Put them on one grid first, with .interp_like() or .sel(), or use field_response."


def match_grids(
    series: Mapping[str, xr.DataArray], apart: Mapping[str, Collection[Hashable]]
) -> dict[str, xr.DataArray]:
    """Put shared dimensions in one order. ``apart`` names each series' other dimensions."""
    owners: dict[Hashable, str] = {}
    matched: dict[str, xr.DataArray] = {}
    layouts: dict[frozenset[Hashable], str] = {}
    # The largest series sets the order, so that a field is never shuffled to suit an index.
    for name in sorted(series, key=lambda name: -series[name].ndim):
        array = series[name]
        dims = [dim for dim in array.dims if dim not in apart[name]]
        for dim in dims:
            owner = owners.setdefault(dim, name)
            if owner != name:
                array = _match(dim, name, array, owner, matched[owner])
                if dim not in matched[owner].coords and dim in array.coords:
                    owners[dim] = name
        matched[name] = array
        layouts.setdefault(frozenset(dims), name)
    for (dims_a, a), (dims_b, b) in combinations(layouts.items(), 2):
        own_a, own_b = (
            spatial_dims(series[a], dims_a - dims_b),
            spatial_dims(series[b], dims_b - dims_a),
        )
        if own_a and own_b:
            raise ValueError(
                f"{a!r} has the dimensions {listing(own_a)} and {b!r} has {listing(own_b)}, so "
                "every cell of one grid would meet every cell of the other. If they are the same "
                f"grid, give them the same names with .rename(). {_REGRID}"
            )
    return {name: matched[name] for name in series}


def carried_coords(
    series: Mapping[str, xr.DataArray], cell_dims: Collection[Hashable]
) -> dict[Hashable, xr.Variable]:
    """The coordinates of the cells, without their encoding. Those that conflict are dropped."""
    found: dict[Hashable, dict[int, tuple[str, xr.Variable]]] = {}
    for name, array in series.items():
        for key, coord in array.coords.variables.items():
            if all(dim in cell_dims for dim in coord.dims) and not is_note(key):
                found.setdefault(key, {}).setdefault(id(coord), (name, coord))
    coords = {}
    for key, versions in found.items():
        most = max(coord.ndim for _, coord in versions.values())
        if key in cell_dims and not most:
            continue
        (name, coord), *others = (item for item in versions.values() if item[1].ndim == most)
        kept: xr.Variable | None = coord
        for other_name, other in others:
            if kept is not None and coord.dims != (key,):
                kept = _reconcile(key, kept, other, (name, other_name))
        if kept is not None:
            coords[key] = portable(kept)
    return coords


def is_stacked(coord: xr.Variable) -> bool:
    """Whether a coordinate is a stacked index or one of its levels."""
    return isinstance(coord, xr.IndexVariable) and bool(coord.level_names)


def portable(coord: xr.Variable) -> xr.Variable:
    """A coordinate that refers to nothing in its source, and that any format can store."""
    if is_stacked(coord):
        return coord
    clean = coord.astype(object) if coord.dtype.kind == "U" else coord.copy(deep=False)
    clean.attrs = {key: value for key, value in coord.attrs.items() if key != "bounds"}
    clean.encoding = {}
    return clean


def _match(
    dim: Hashable, name: str, array: xr.DataArray, owner: str, reference: xr.DataArray
) -> xr.DataArray:
    ours, theirs = array.coords.variables.get(dim), reference.coords.variables.get(dim)
    if array.sizes[dim] == reference.sizes[dim]:
        if ours is theirs or ours is None or theirs is None:
            return array
        have, want = ours.to_index(), theirs.to_index()
        if _agree(have, want):
            return array
        if str(dim).lower() in ("lon", "longitude") and {have.dtype.kind, want.dtype.kind} <= _REAL:
            have, want = (pd.Index(np.asarray(labels, float) % 360) for labels in (have, want))
        if _agree(have[::-1], want):
            return array.isel({dim: slice(None, None, -1)})
        order = have.argsort()[want.argsort().argsort()]
        if _agree(have[order], want):
            return array.isel({dim: order})
    raise ValueError(
        f"{owner!r} and {name!r} differ along {dim!r}: {describe_labels(reference, dim)} against "
        f"{describe_labels(array, dim)}. {_REGRID}"
    )


def describe_labels(array: xr.DataArray, dim: Hashable) -> str:
    labels = array.get_index(dim)
    return f"{len(labels)} labels" + (f" from {labels[0]} to {labels[-1]}" if len(labels) else "")


def _agree(one: pd.Index | NDArray, other: pd.Index | NDArray) -> bool:
    one, other = np.asarray(one), np.asarray(other)
    kinds = {one.dtype.kind, other.dtype.kind}
    if "f" not in kinds or not kinds <= _REAL:
        return bool(np.array_equal(one, other))
    tolerance = _TOLERANCE * np.abs(one).max(where=np.isfinite(one), initial=0)
    return bool(np.allclose(one, other, rtol=0, atol=tolerance, equal_nan=True))


def _is_place(key: Hashable, coord: xr.Variable) -> bool:
    return (
        str(key).lower() in _PLACES
        or str(coord.attrs.get("units")).startswith(("degrees_", "degree_"))
        or str(coord.attrs.get("axis")) in ("X", "Y")
    )


def spatial_dims(array: xr.DataArray, dims: Collection[Hashable]) -> list[Hashable]:
    """Those of ``dims`` that span a grid."""
    coords = array.coords.variables
    placed = {dim for key, coord in coords.items() if _is_place(key, coord) for dim in coord.dims}
    return [
        dim
        for dim, size in array.sizes.items()
        if dim in dims and size > 1 and (dim in placed or str(dim).lower() in _GRID_DIMS)
    ]


def _reconcile(
    key: Hashable, one: xr.Variable, other: xr.Variable, names: tuple[str, str]
) -> xr.Variable | None:
    """What two series' versions of a coordinate come to. Only positions have to agree."""
    if set(one.dims) != set(other.dims):
        return None
    other = other.transpose(*one.dims)
    lazy = one.chunks is not None or other.chunks is not None
    if lazy and getattr(one.data, "name", 0) == getattr(other.data, "name", 1):
        return one
    if not (one.ndim and _is_place(key, one)):
        return one if not lazy and _agree(one.values, other.values) else None
    # Lazy positions are compared when they are computed, along with the result.
    return xr.apply_ufunc(
        _same_places,
        one.to_base_variable(),
        other.to_base_variable(),
        kwargs={"message": f"{listing(names)} are on different grids: {key!r} differs. {_REGRID}"},
        dask="parallelized",
        output_dtypes=[one.dtype],
        keep_attrs="override",
    )


def _same_places(one: NDArray, other: NDArray, message: str) -> NDArray:
    # A fixed tolerance, so that the verdict is the same under any chunking.
    if not np.allclose(one, other, rtol=_TOLERANCE, atol=360 * _TOLERANCE, equal_nan=True):
        raise ValueError(message)
    return one
