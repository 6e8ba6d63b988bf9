"""Choosing the series that an analysis is about."""

from collections.abc import Hashable, Iterable, Mapping
from difflib import get_close_matches

import xarray as xr

from xcausal.labels.bounds import declared_bounds, note_bounds
from xcausal.labels.options import as_names, listing, refuse
from xcausal.labels.time_dim import time_dims

Data = xr.Dataset | xr.DataArray | Mapping[str, xr.DataArray]

RESERVED = ("lag", "cause", "effect")
_DATE_HELPERS = {
    *("date", "datesec", "time", "year", "month", "day", "hour", "minute", "second", "doy"),
    *("dayofyear", "decimal_year", "decimal_date", "yyyymm", "yyyymmdd", "mcdate", "mcsec"),
    *("mdcur", "mscur", "ndcur", "nscur", "nstep", "nsteph", "average_dt", "time_step"),
}
_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset")
_BOUNDS_ENDINGS = ("_bnds", "_bounds", "_bound")


def choose_state(
    data: Data, variables: str | Iterable[str] | None = None, dim: str | None = None
) -> dict[str, xr.DataArray]:
    """The series named, or else every numeric variable along time that is not about time itself."""
    if isinstance(data, xr.DataArray):
        data = {"data" if data.name is None else str(data.name): data}
    if not isinstance(data, Mapping):
        raise TypeError(
            "data must be a Dataset, a DataArray or a mapping of names to DataArrays, not "
            f"{type(data).__name__}. A pandas object converts with .to_xarray()."
        )
    names = as_names("variables", variables)
    if variables is None:
        names = tuple(_measurements(data, dim) if isinstance(data, xr.Dataset) else data)
    if not names:
        raise refuse("variables", variables, f"at least one of {listing(data)}")
    for name in set(names).intersection(RESERVED):
        raise ValueError(
            f"A variable is called {name!r}, and results keep {listing(RESERVED)} for their own "
            f"dimensions. Rename it with .rename({name}=...); the variables are {listing(data)}."
        )
    return dict(zip(map(str, names), pick(data, *names, dim=dim), strict=True))


def pick(
    data: Mapping, *series: Hashable | xr.DataArray, dim: str | None = None
) -> list[xr.DataArray]:
    """Look names up, keeping what a Dataset's time bounds say. Anything else passes through."""
    if isinstance(data, xr.Dataset):
        data = note_bounds(data, dim)
    return [_look_up(data, one) if isinstance(one, Hashable) else one for one in series]


def check_series(name: str, array: object) -> None:
    if not isinstance(array, xr.DataArray):
        raise TypeError(
            f"{name} must be a DataArray, not {type(array).__name__}. A pandas Series converts "
            "with .to_xarray(), and a Dataset's variables are named in ds.causal.irf('x', 'y')."
        )
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{name!r} holds {array.dtype} values, not real numbers. "
            "Leave it out, or convert it with .astype(float)."
        )


def unpacked(array: xr.DataArray) -> xr.DataArray:
    """Apply the fill value and the packing of a file that was opened without decoding."""
    if array.attrs.keys().isdisjoint(_PACKING):
        return array
    raw = xr.Dataset({"raw": array.variable})
    decoded = xr.decode_cf(raw, decode_times=False, decode_timedelta=False, decode_coords=False)
    return decoded["raw"].assign_coords(array.coords).rename(array.name)


def _look_up(data: Mapping, name: Hashable) -> xr.DataArray:
    if name in data:
        return data[name]
    close = get_close_matches(str(name), [str(key) for key in data], n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"There is no variable {name!r}.{hint} The choices are {listing(data)}.")


def _measurements(dataset: xr.Dataset, dim: str | None) -> list[Hashable]:
    if dim is not None and dim not in dataset.dims:
        raise refuse("dim", dim, f"one of {listing(dataset.dims)}")
    times = {dim} if dim is not None else set(time_dims(dataset))
    if not times:
        raise ValueError(
            "Cannot tell which dimension is time. "
            f"Name it with dim=; the choices are {listing(dataset.dims)}."
        )
    variables = dataset.variables
    described = _described_by(variables.values())
    names = [
        name
        for name in dataset.data_vars
        if times.intersection(variables[name].dims)
        and variables[name].dtype.kind in "biuf"
        and name not in described
        and not _is_helper(str(name), variables[name])
    ]
    if not names:
        raise ValueError(
            f"No numeric variable lies along {listing(times)}. The variables are "
            f"{listing(dataset.data_vars)}; name the time dimension with dim=."
        )
    return names


def _described_by(variables: Iterable[xr.Variable]) -> set[str]:
    """Bounds, cell areas and projections, which open_mfdataset repeats along time."""
    names = set()
    for variable in variables:
        names.add(str(declared_bounds(variable)))
        for key in ("cell_measures", "grid_mapping", "climatology"):
            names.update(str(variable.attrs.get(key, "")).split())
    return names - {"area:", "volume:"}


def _is_helper(name: str, variable: xr.Variable) -> bool:
    attrs = variable.attrs
    return (
        (variable.ndim == 1 and name.lower() in _DATE_HELPERS)
        or name.endswith(_BOUNDS_ENDINGS)
        or name in ("crs", "spatial_ref")
        or "grid_mapping_name" in attrs
        or str(attrs.get("standard_name")) == "cell_area"
        or " since " in str(attrs.get("units"))
        or str(attrs.get("units")).upper().startswith("YYYY")
    )
