"""Named series, matched in time and space and ready for a kernel."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from xcausal.execution import Operand
from xcausal.kernels.timeline import Timeline
from xcausal.labels.axis import Axis, shared_axis
from xcausal.labels.grid import carried_coords, match_grids
from xcausal.labels.merged import ADVICE, TurnCheck, turn_check
from xcausal.labels.options import Common, Dims, as_names, listing, refuse
from xcausal.labels.state import check_series, unpacked
from xcausal.labels.time_dim import find_time_dim
from xcausal.labels.timing import build_timeline


@dataclass(frozen=True)
class Record:
    #: The series, with their cells in one order. Time is as it came.
    series: dict[str, xr.DataArray]
    #: One for each series, with the core dimensions (*over, *pool, time).
    operands: tuple[Operand, ...]
    timeline: Timeline
    #: The dimensions that broadcast, and their coordinates.
    cells: dict[Hashable, int]
    coords: dict[Any, xr.Variable]
    #: The labels of the ``season`` dimension. Empty if the result has none.
    season_axis: list[str]
    #: The shared options and the time step.
    attrs: dict[str, Any]
    #: The type of the result's real numbers.
    dtype: np.dtype
    #: The number of series in one cell, counting each element along ``over``.
    width: int
    #: A check of the blocks, for a fault that the stamps alone cannot rule out.
    check: TurnCheck | None


def align(
    series: Mapping[str, xr.DataArray],
    common: Common,
    *,
    over: Dims = None,
    windowed: bool = False,
    state_size: int | None = None,
    autoregressive: bool = False,
    lag_option: str = "max_lag",
) -> Record:
    """Match series in time and space, reading none of their values.

    Parameters
    ----------
    over
        Dimensions that the kernel sees whole. Each series keeps those that it has, in this order,
        with its own labels: they are not matched, so grids may differ along them.
    windowed
        Whether a row is a step of the second series with the others at lags ±``max_lag`` around it,
        as in ``irf``. Otherwise it is the whole state at two steps.
    state_size
        The regressors in a row, if they are not the series and their elements along ``over``.
    autoregressive
        Whether a row holds those regressors at every lag up to ``max_lag``.
    lag_option
        What messages call ``common.max_lag``.
    """
    for name, array in series.items():
        check_series(name, array)
    series = {name: unpacked(array) for name, array in series.items()}
    time = _time_dims(series, common.dim)
    over, pool = as_names("over", over), common.pooled
    _check_core_dims(series, time, over, pool)
    axis = shared_axis(series, time, seasonal=bool(common.seasons))
    series = match_grids(series, {name: (time[name], *over) for name in series})

    sizes = {
        dim: size
        for name in sorted(series, key=lambda name: -series[name].ndim)
        for dim, size in series[name].sizes.items()
        if dim != time[name] and dim not in over
    }
    runs = {dim: sizes.pop(dim) for dim in pool}
    if common.detrend == "ensemble_mean":
        _check_ensemble(series, runs)
    width = sum(prod(array.sizes.get(dim, 1) for dim in over) for array in series.values())
    if over and state_size is None:
        _check_width(over, width, prod(runs.values()) * (axis.last - axis.first + 1))
    timeline = build_timeline(
        axis,
        common,
        runs=prod(runs.values()),
        windowed=windowed,
        state_size=width if state_size is None else state_size,
        autoregressive=autoregressive,
        lag_option=lag_option,
    )
    indices = [name for name, array in series.items() if sizes.keys().isdisjoint(array.dims)]
    check = turn_check(list(series), timeline.slots, axis.labels, indices)
    if check is not None and any(array.chunks is not None for array in series.values()):
        _refuse_twice_monthly(axis, check)
    single = all(array.dtype.kind == "f" and array.dtype.itemsize <= 4 for array in series.values())
    return Record(
        series=series,
        operands=tuple(_operand(array, over, runs, time[name]) for name, array in series.items()),
        timeline=timeline,
        cells=sizes,
        coords=carried_coords(series, sizes),
        season_axis=common.season_axis,
        attrs={
            "time_step": axis.cadence.label,
            lag_option: timeline.max_lag,
            "anomalies": common.anomalies,
            "detrend": common.detrend,
            "season": ", ".join(common.seasons) or None,
            "pool": pool or None,
            "alpha": common.alpha,
        },
        dtype=np.dtype(np.float32 if single else np.float64),
        width=width,
        check=check,
    )


def _time_dims(series: Mapping[str, xr.DataArray], dim: str | None) -> dict[str, Hashable]:
    known = dict.fromkeys(own for array in series.values() for own in array.dims)
    if dim is not None and dim not in known:
        raise refuse("dim", dim, f"one of {listing(known)}")
    time = {name: find_time_dim(name, array, dim) for name, array in series.items()}
    times = set(time.values())
    for name, array in series.items():
        for clash in times.intersection(array.dims) - {time[name]}:
            other = next(other for other in series if time[other] == clash)
            raise ValueError(
                f"{name!r} has its time along {time[name]!r}, and {other!r} lacks that or has it "
                f"along {time[other]!r}, another dimension of {name!r}. Give series that all vary "
                "in time, and name that dimension with dim=."
            )
    return time


def _check_core_dims(
    series: Mapping[str, xr.DataArray],
    time: Mapping[str, Hashable],
    over: tuple[str, ...],
    pool: tuple[str, ...],
) -> None:
    free = {dim: size for n, a in series.items() for dim, size in a.sizes.items() if dim != time[n]}
    for dim in (dim for dim, size in free.items() if not size):
        raise ValueError(
            f"The dimension {dim!r} is empty. If you selected a slice of it, check that the slice "
            "runs the same way as the coordinate."
        )
    for option, dims in (("pool", pool), ("over", over)):
        for dim in dims:
            if dim not in free:
                raise refuse(option, dim, f"a dimension other than time; there are {listing(free)}")
            del free[dim]


def _check_ensemble(series: Mapping[str, xr.DataArray], runs: Mapping[str, int]) -> None:
    for name, array in series.items():
        if prod(array.sizes.get(dim, 1) for dim in runs) < 2:
            raise ValueError(
                f"detrend='ensemble_mean' would leave nothing of {name!r}, which has one run along "
                f"{listing(runs)}. Use detrend='auto'."
            )


def _check_width(over: tuple[str, ...], width: int, steps: int) -> None:
    if width >= steps:
        raise ValueError(
            f"over={list(over)} makes a state of {width} elements, and the record has only {steps} "
            "time steps. Use field_response, which reduces a grid to its leading modes, or average "
            "with regions=."
        )


def _refuse_twice_monthly(axis: Axis, check: TurnCheck) -> None:
    """Such stamps mostly come from a merge, and lazy values would show it only when computed."""
    if round(axis.cadence.per_year or 0) == 24 and axis.labels.dtype.kind not in "iuf":
        raise ValueError(
            f"There are two stamps a month, such as {check.shown}. {ADVICE} If the data really "
            "are twice-monthly, .load() them or stamp them in decimal years."
        )


def _operand(
    array: xr.DataArray, over: tuple[str, ...], runs: dict[str, int], time: Any
) -> Operand:
    core = (*(dim for dim in over if dim in array.dims), *runs, time)
    # All the runs may share a series, such as a forcing.
    shared: dict[Hashable, int] = {dim: n for dim, n in runs.items() if dim not in array.dims}
    return Operand(array.variable.to_base_variable(), core, repeats=shared)
