"""The whole grid as one state, reduced to its leading modes."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from xcausal.analyses.response import TABLE as RESPONSE
from xcausal.analyses.state import series_bytes, series_operand
from xcausal.execution import Operand, Output, map_tiles, on_one_thread, sum_tiles
from xcausal.kernels.timeline import Timeline, stamps_in_order
from xcausal.labels import (
    PAIR,
    STATUS,
    Common,
    Data,
    Detrend,
    Dims,
    Quantity,
    Record,
    Season,
    align,
    analyse,
    choose_state,
    lag_axis,
    pair_axes,
)
from xcausal.labels.fields import grid_coords, side_by_side
from xcausal.labels.geography import Maps, cell_areas, check_keys, check_no_ensemble, map_for
from xcausal.labels.grid import portable
from xcausal.labels.merged import TurnCheck, turn_check
from xcausal.labels.modal import ridge_penalty
from xcausal.labels.options import check_count, is_number, listing, refuse
from xcausal.labels.results import chunked_alike, text_axis, whole_coordinates
from xcausal.labels.state import check_series
from xcausal.labels.time_dim import find_time_dim
from xcausal.labels.units import power, units_of

Modes = int | Mapping[str, int] | None

#: By default a variable keeps this many modes, or fewer to leave each ``ROWS_PER_MODE`` rows.
DEFAULT_MODES, ROWS_PER_MODE = 20, 10
MOST_MODES = 1000

AMONG_MODES = {
    name: replace(RESPONSE[name], units="1")
    for name in ("response", "degree", "spectral_radius", "markov_p_value", "n_samples", "status")
} | {"covariance": Quantity("covariance of the principal components", PAIR)}

BY_MODE = {
    "variance_fraction": Quantity("the mode's share of its variable's variance"),
    "distinct": Quantity("1 if the mode stands out from the noise"),
}

#: Each variable has these, with its name as a prefix.
MAPS = {
    "pattern": Quantity("anomaly for one standard deviation of the mode", units="own"),
    "pattern_error": Quantity("standard error of the pattern", units="own"),
    "weight": Quantity("the cell's share of the area that has data"),
    "status": STATUS,
    "variance": Quantity("area mean of the anomalies' variance", units="squared"),
    "variance_kept": Quantity("share of the variance that the modes hold"),
}


def field_response(
    data: Data,
    variables: str | Iterable[str] | None = None,
    *,
    modes: Modes = None,
    ridge: float = 0.0,
    weights: Maps = None,
    max_lag: int | None = None,
    dim: str | None = None,
    anomalies: bool = True,
    detrend: Detrend = "auto",
    season: Season = None,
    pool: Dims = None,
    alpha: float = 0.05,
) -> xr.Dataset:
    """Estimate the linear response of whole fields, for `perturb`, `sensitivity` and `strength`.

    A field has more cells than time steps, so R(t) = C(t) C(0)⁻¹ is estimated among its leading
    area-weighted EOFs. Each variable has its own, so a kick in one spares the others at lag 0.

    Parameters
    ----------
    data, variables
        As in `response`, but the variables may be on different grids. Every dimension except time
        and ``pool`` is part of the grid. Dask arrays give a lazy result.
    modes
        The EOFs to keep of each variable: one number, or one for each name. The default is 20, or
        fewer to leave 10 rows of the regression for each mode. Of these it leaves out any that
        does not stand out from the noise: its component is NaN, and its pattern 0.
    ridge
        A share of each variable's variance that is added to that of its modes in C(0). It halves
        the response to a mode that holds this share, and hardly touches much larger ones.
    weights
        Cell areas: a DataArray, its name, or one for each variable. The default is cos(latitude).
    max_lag, dim, anomalies, detrend, season, pool
        As in `response`. The EOFs are those of the whole year.
    alpha
        The chance that a cell without influence gets any `strength`.

    Returns
    -------
    xarray.Dataset
        ``<name>_pattern`` and ``<name>_variance_kept`` for each variable, ``principal_component``,
        and the ``response`` among the modes. It can be saved, reopened and used.

    Examples
    --------
    >>> import xcausal
    >>> field = xcausal.field_response(xcausal.datasets.pacific(), ["u", "v"], modes=10)
    >>> field.u_pattern.sizes["u_mode"], bool(field.u_variance_kept > 0.5)
    (10, True)
    """
    common = Common(max_lag, dim, anomalies, detrend, season, pool, alpha)
    if not (is_number(ridge) and 0 <= ridge <= 1):
        raise refuse("ridge", ridge, "a share of the variance from 0 to 1, such as 0.01")
    series = choose_state(data, variables, dim)
    check_keys("weights", weights, series)
    grids = {name: grid_dims(name, array, common) for name, array in series.items()}
    over = tuple(dict.fromkeys(dim for grid in grids.values() for dim in grid))
    record = align(series, common, over=over, state_size=1)
    cells = {name: prod(series[name].sizes[dim] for dim in grid) for name, grid in grids.items()}
    counts = _mode_counts(modes, cells, record)
    record = align(series, common, over=over, state_size=sum(counts.values()))

    maps, reduced = {}, []
    for name, array in record.series.items():
        areas = cell_areas(name, array, grids[name], map_for("weights", weights, name, data))
        automatic = modes is None or (isinstance(modes, Mapping) and name not in modes)
        reduced.append(_leading_modes(record, name, areas, counts[name], automatic, common))
        maps[name] = _maps(record, name, areas, reduced[-1]["components"], common)
    joined = {key: xr.Variable.concat([one[key] for one in reduced], "mode") for key in reduced[0]}
    penalty = ridge_penalty(ridge, joined["variance_fraction"])
    among_modes = _among_modes(record, joined["components"], penalty, counts, common)
    for key, quantity in BY_MODE.items():
        among_modes[key] = ("mode", joined[key].data, quantity.attrs({}))
    variables_, coords = side_by_side(maps)
    _check_names(among_modes, [*variables_, *coords, *over, *series])
    result = among_modes.assign_coords(whole_coordinates(coords)).assign(variables_)
    return chunked_alike(result).assign_attrs(ridge=float(ridge))


def grid_dims(name: str, array: xr.DataArray, common: Common) -> list[Any]:
    """Every dimension but time and ``pool``."""
    check_series(name, array)
    time = find_time_dim(name, array, common.dim)
    grid = [dim for dim in array.dims if dim != time and dim not in common.pooled]
    check_no_ensemble(name, array, grid)
    return grid


def _mode_counts(modes: Modes, cells: Mapping[str, int], record: Record) -> dict[str, int]:
    timeline = record.timeline
    stamped = np.logical_and.reduce([np.isin(range(timeline.steps), s) for s in timeline.slots])
    rows = timeline.runs * int((timeline.seasons & stamped).sum(axis=1).min())
    fields = sum(count > 1 for count in cells.values())
    default = min(DEFAULT_MODES, max(1, rows // (ROWS_PER_MODE * max(1, fields))))
    if not isinstance(modes, Mapping):
        modes = {} if modes is None else dict.fromkeys(cells, modes)
    check_keys("modes", modes, cells)
    for count in modes.values():
        check_count("modes", count, 1)
    counts = {name: min(int(modes.get(name, default)), size) for name, size in cells.items()}
    if (total := sum(counts.values())) > (most := min(MOST_MODES, max(rows // 2, len(cells)))):
        raise ValueError(
            f"modes asks for {total} modes in all, and the most for {rows} rows is {most}. "
            f"The default here is modes={default}."
        )
    return counts


def _leading_modes(
    record: Record, name: str, areas: xr.Variable, modes: int, drop_noise: bool, common: Common
) -> dict[str, xr.Variable]:
    """``components`` (mode, row), where a row is a step of a run, and `BY_MODE`."""
    from xcausal.kernels.eof import principal_components, sketch_columns, time_products

    operand, on_axis = series_operand(record, name, common)
    rows = record.timeline.runs * record.timeline.steps
    columns = sketch_columns(rows, prod(operand.cell_sizes.values()), modes)
    sums = sum_tiles(
        partial(time_products, columns=columns, **on_axis),
        [operand, Operand(areas, ())],
        {
            "products": Output({"row": rows, "column": columns}, np.float64),
            "trace": Output({}, np.float64),
            "coverage": Output({"row": rows}, np.float64),
            "mean": Output({"row": rows}, np.float64),
        },
        cell_bytes=series_bytes(record),
    )
    return map_tiles(
        on_one_thread(partial(principal_components, modes=modes, drop_noise=drop_noise)),
        [Operand(total, total.dims) for total in sums.values()],
        {
            "components": Output({"mode": modes, "row": rows}, np.float64),
            "variance_fraction": Output({"mode": modes}, record.dtype),
            "distinct": Output({"mode": modes}, np.int8),
        },
        cell_bytes=0,
    )


def _maps(
    record: Record, name: str, areas: xr.Variable, components: xr.Variable, common: Common
) -> xr.Dataset:
    from xcausal.kernels.eof import patterns

    operand, on_axis = series_operand(record, name, common)
    mode, array = f"{name}_mode", record.series[name]
    by_mode = Output({mode: components.sizes["mode"]}, record.dtype)
    found = map_tiles(
        partial(patterns, **on_axis),
        [replace(operand, second_pass=True), Operand(components, components.dims)],
        {
            "pattern": by_mode,
            "error": by_mode,
            "variance": Output({}, np.float64),
            "status": Output({}, np.int8),
        },
        cell_bytes=series_bytes(record),
    )
    area = found["variance"].notnull() * areas
    weight = area / area.sum().where(area.sum() > 0)
    variance = (weight * found["variance"]).sum(min_count=1)
    kept = (weight * found["pattern"].astype(float) ** 2).sum(min_count=1) / variance
    maps = {"pattern": found["pattern"], "pattern_error": found["error"], "status": found["status"]}
    for key, values in {"weight": weight, "variance": variance, "variance_kept": kept}.items():
        maps[key] = values.astype(record.dtype)
    units = {"own": units_of(array), "squared": power(units_of(array), 2)}
    for key, values in maps.items():
        values.attrs = MAPS[key].attrs(units)
    numbers = np.arange(1, components.sizes["mode"] + 1, dtype=np.int32)
    axis = xr.Variable(mode, numbers, {"long_name": f"mode of {name}", "units": "1"})
    return xr.Dataset(maps, grid_coords(name, array, list(operand.cell_sizes)).assign({mode: axis}))


def _among_modes(
    record: Record,
    components: xr.Variable,
    penalty: xr.Variable,
    counts: Mapping[str, int],
    common: Common,
) -> xr.Dataset:
    """The regression among the modes, and the series that it was fitted on."""
    # The components take the stamps of the first variable, in order.
    timeline, first = record.timeline, next(iter(record.series.values()))
    *pool, time = core = record.operands[0].core[-len(common.pooled) - 1 :]
    slots = timeline.slots[0]
    stamps = stamps_in_order(slots)
    sizes = {dim: record.operands[0].core_sizes[dim] for dim in pool}
    components = components.unstack(row=sizes | {time: timeline.steps}).isel({time: slots[stamps]})

    owners = [name for name, count in counts.items() for _ in range(count)]
    labels = [f"{name} {number + 1}" for name, count in counts.items() for number in range(count)]
    modal = replace(
        record,
        operands=(Operand(components, ("mode", *core)), Operand(penalty, ("mode",))),
        timeline=replace(timeline, slots=(slots[stamps],)),
        coords={},
        width=len(labels),
        check=None,
    )
    stamped = xr.Dataset(coords=first.coords).isel({time: stamps}, missing_dims="ignore")
    stamp_labels = first.get_index(time)[stamps]
    check = turn_check(list(counts), modal.timeline.slots * len(counts), stamp_labels)
    result = analyse(
        modal,
        partial(_fit_modes, check=record.check and check, counts=tuple(counts.values())),
        AMONG_MODES,
        analysis="field_response",
        axes=lag_axis(record) | pair_axes(labels, ["1"]),
        attrs={"season_applies_to": "the time of the perturbation" if common.seasons else None},
    )
    season = ["season"] if record.season_axis else []
    kicked = timeline.seasons[:, slots[stamps]].astype(np.int8)
    coords: dict[Any, Any] = {
        **_run_coords(stamped, core),
        "mode": text_axis("mode", labels, "variable and number of the mode"),
        "mode_variable": text_axis("mode", owners, "variable of the mode"),
        "time_index": (time, slots[stamps].astype(np.int32), _about("steps from the first stamp")),
    }
    series = components.astype(record.dtype)
    series.attrs = _about("principal component, in standard deviations")
    return result.assign_coords(coords).assign(
        principal_component=series,
        in_season=((*season, time), kicked if season else kicked[0], _about("1 at a kick's steps")),
    )


def _fit_modes(
    *blocks: np.ndarray, timeline: Timeline, check: TurnCheck | None, counts: tuple[int, ...]
) -> dict[str, np.ndarray]:
    from xcausal.kernels.modes import mode_response

    if check is not None:
        check(np.split(blocks[0], np.cumsum(counts[:-1]), axis=1))
    return mode_response(*blocks, timeline=timeline)


def _run_coords(array: xr.Dataset, dims: tuple[Hashable, ...]) -> dict[Hashable, xr.Variable]:
    coords = {}
    for dim in dims:
        if dim in array.coords and not array[dim].variable.to_index_variable().level_names:
            coords[dim] = portable(array[dim].variable)
            # Stamps that xarray could not decode would stop it from opening the result.
            if " since " in str(coords[dim].attrs.get("units")):
                coords[dim].attrs["comment"] = coords[dim].attrs.pop("units")
    return coords


def _about(long_name: str) -> dict[str, Any]:
    return Quantity(long_name).attrs({})


def _check_names(among_modes: xr.Dataset, names: Iterable[Hashable]) -> None:
    taken = [*among_modes.variables, *among_modes.dims]
    for name in (name for name in names if name in taken):
        raise ValueError(
            f"The result needs the name {name!r}, which the input takes. Rename that variable or "
            f"coordinate with .rename(), to anything but {listing(taken, 40)}."
        )
