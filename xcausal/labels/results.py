"""Running a kernel over a record, and labelling what it returns."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import DTypeLike, NDArray

from xcausal._version import __version__
from xcausal.execution import Output, map_tiles
from xcausal.kernels.flags import Status
from xcausal.kernels.timeline import Timeline
from xcausal.labels.grid import is_stacked
from xcausal.labels.merged import TurnCheck
from xcausal.labels.options import listing
from xcausal.labels.record import Record

#: Goes up when a saved result would be read wrongly by code written for the last one.
RESULT_FORMAT = 1
PAIR = ("effect", "cause")

Kernel = Callable[..., Mapping[str, NDArray]]


@dataclass(frozen=True)
class Quantity:
    """One variable of a result."""

    long_name: str
    #: Its dimensions in one cell and one season.
    dims: tuple[str, ...] = ()
    #: The units, or a key into the ``units`` that the analysis works out from its input.
    units: str = "1"
    flags: type[IntEnum] | None = None
    #: None for int8 flags, or for real numbers as precise as the input.
    dtype: DTypeLike | None = None

    def attrs(self, units: Mapping[str, str | None]) -> dict[str, Any]:
        attrs: dict[str, Any] = {"long_name": self.long_name}
        if (resolved := units.get(self.units, self.units)) is not None:
            attrs["units"] = resolved
        if self.flags is not None:
            attrs["flag_values"] = np.array(list(self.flags), np.int8)
            attrs["flag_meanings"] = " ".join(flag.name.lower() for flag in self.flags)
        return attrs


N_SAMPLES = Quantity("number of time steps fitted", dtype=np.int32)
STATUS = Quantity("whether the cell could be analysed", flags=Status)


def analyse(
    record: Record,
    kernel: Kernel,
    table: Mapping[str, Quantity],
    *,
    analysis: str,
    axes: Mapping[str, xr.Variable],
    units: Mapping[str, str | None] | None = None,
    attrs: Mapping[str, Any] | None = None,
    work_bytes: int = 0,
) -> xr.Dataset:
    """Run ``kernel(*blocks, timeline=...)`` in every cell, and label the variables in ``table``.

    The kernel returns (cell, season, *dims) arrays. ``work_bytes`` is what it needs for one cell
    beyond a few copies of the series and the result. See `label` for the rest.
    """
    _check_names(record, table, axes)
    seasons = {"season": len(record.season_axis)} if record.season_axis else {}
    sizes = {dim: size for axis in axes.values() for dim, size in axis.sizes.items()}
    outputs = {
        name: Output(
            seasons | {dim: sizes[dim] for dim in quantity.dims},
            np.dtype(np.int8 if quantity.flags else quantity.dtype or record.dtype),
        )
        for name, quantity in table.items()
    }
    timeline = record.timeline
    values = sum(int(np.prod(list(output.sizes.values()))) for output in outputs.values())
    samples = record.width * timeline.runs * (timeline.steps + timeline.max_lag)
    variables = map_tiles(
        _OnTimeline(kernel, timeline, tuple(table), bool(seasons), record.check),
        record.operands,
        outputs,
        cell_bytes=8 * (3 * samples + values) + work_bytes,
    )
    return label(record, variables, table, analysis=analysis, axes=axes, units=units, attrs=attrs)


def label(
    record: Record,
    variables: Mapping[str, xr.Variable],
    table: Mapping[str, Quantity],
    *,
    analysis: str,
    axes: Mapping[str, xr.Variable],
    units: Mapping[str, str | None] | None = None,
    attrs: Mapping[str, Any] | None = None,
) -> xr.Dataset:
    """A result, from computed variables and their descriptions.

    Parameters
    ----------
    analysis
        The name of the public function.
    axes
        Coordinates of the result's own dimensions.
    units
        What the keys used as units in ``table`` stand for. None leaves the attribute out.
    attrs
        The analysis' own options. Those that are None are left out.
    """
    coords: dict[Any, xr.Variable] = {**record.coords, **axes}
    if record.season_axis:
        coords["season"] = text_axis("season", record.season_axis, "season")
    for name, variable in variables.items():
        variable.attrs = table[name].attrs(units or {})
    described = {
        "Conventions": "CF-1.8",
        "analysis": analysis,
        "xcausal_version": __version__,
        "xcausal_format": RESULT_FORMAT,
        **record.attrs,
        **(attrs or {}),
    }
    stored = {key: _storable(value) for key, value in described.items() if value is not None}
    return chunked_alike(xr.Dataset(variables, whole_coordinates(coords), stored))


def chunked_alike(result: xr.Dataset) -> xr.Dataset:
    """Cut each dimension as the largest variable does, or ``result.chunks`` would raise."""
    lazy = {key: v for key, v in result.variables.items() if v.chunks is not None and v.size}
    sides: dict[Hashable, int] = {}
    # unify_chunks would cut at every variable's edges, and Zarr takes only equal chunks.
    for key in sorted(lazy, key=lambda key: (key in result.data_vars, lazy[key].size)):
        sides |= {dim: max(lengths) for dim, lengths in lazy[key].chunksizes.items()}
    cut = {
        key: v.copy(deep=False, data=v.data.rechunk([sides[d] for d in v.dims], method="tasks"))
        for key, v in lazy.items()
        if v.ndim
    }
    coords = {key: cut.pop(key) for key in result.coords if key in cut}
    return result.assign_coords(coords).assign(cut) if lazy else result


def lag_axis(record: Record, first: int = 0, last: int | None = None) -> dict[str, xr.Variable]:
    """The coordinate of lags from ``first`` to ``last``, which is ``max_lag`` by default."""
    lags = np.arange(first, (last or record.timeline.max_lag) + 1, dtype=np.int32)
    attrs = {"long_name": "lag in time steps", "units": "1", "time_step": record.attrs["time_step"]}
    return {"lag": xr.Variable("lag", lags, attrs)}


def pair_axes(names: Sequence[Any], units: Sequence[str]) -> dict[str, xr.Variable]:
    """The coordinates ``effect`` and ``cause``, and their units where these differ."""
    axes = {
        "effect": text_axis("effect", names, "variable that responds"),
        "cause": text_axis("cause", names, "variable that is perturbed"),
    }
    if len(set(units)) > 1:
        axes |= {f"{dim}_units": text_axis(dim, units, f"units of the {dim}") for dim in PAIR}
    return axes


def text_axis(dim: str, labels: Sequence[Any], long_name: str) -> xr.Variable:
    # Zarr 3 has no fixed-width strings.
    return xr.Variable(
        dim, pd.Index(labels, dtype=object, tupleize_cols=False), {"long_name": long_name}
    )


@dataclass(frozen=True)
class _OnTimeline:
    """A kernel that takes blocks alone, and has a season axis only if the result does."""

    kernel: Kernel
    timeline: Timeline
    names: tuple[str, ...]
    by_season: bool
    check: TurnCheck | None

    def __call__(self, *blocks: NDArray) -> dict[str, NDArray]:
        from xcausal.kernels.short_records import on_own_axes

        if self.check is not None:
            self.check(blocks)
        found = on_own_axes(self.kernel, blocks, self.timeline)
        return {name: found[name] if self.by_season else found[name][:, 0] for name in self.names}


def _check_names(
    record: Record, table: Mapping[str, Quantity], axes: Mapping[str, xr.Variable]
) -> None:
    taken = [*axes, *(["season"] if record.season_axis else []), *table]
    for name in (name for name in taken if name in record.cells or name in record.coords):
        raise ValueError(
            f"The input has a dimension or coordinate called {name!r}, a name that the result "
            f"needs. Rename it with .rename({name}=...), to anything but {listing(taken, 40)}."
        )


def whole_coordinates(coords: Mapping[Hashable, xr.Variable]) -> Mapping:
    """``coords``, with any stacked index made whole again."""
    stacked = {key: coord for key, coord in coords.items() if is_stacked(coord)}
    if not stacked:
        return coords
    whole = xr.Coordinates({key: coord for key, coord in coords.items() if key not in stacked})
    for key, coord in stacked.items():
        if coord.dims == (key,):
            whole = whole.assign(xr.Coordinates.from_pandas_multiindex(coord.to_index(), key))
    return whole


def _storable(value: Any) -> str | int | float:
    """An attribute that comes back from NetCDF and Zarr as it went in."""
    if isinstance(value, bool | np.bool_):
        return int(value)
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return value.item() if isinstance(value, np.generic) else value
