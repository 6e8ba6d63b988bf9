"""From data and ``over``, ``regions`` and ``weights`` to a state with labelled elements."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xcausal.execution import Operand, Output, sum_tiles
from xcausal.labels import Common, Data, Dims, Record, align, choose_state
from xcausal.labels.elements import element_axes
from xcausal.labels.geography import (
    Maps,
    cell_areas,
    check_keys,
    horizontal_dims,
    map_for,
    on_grid,
)
from xcausal.labels.grid import spatial_dims
from xcausal.labels.masks import REGION, read_labels, stack_names
from xcausal.labels.options import as_names, listing
from xcausal.labels.units import units_of


@dataclass(frozen=True)
class State:
    """The series of an analysis among pairs, each with the core dimensions (*over, *pool, time)."""

    record: Record
    #: ``effect``, ``cause`` and the coordinates along them.
    axes: dict[str, xr.Variable]
    #: The dimensions whose elements are in the state. ``region`` stands for ``regions=``.
    over: tuple[str, ...]

    @property
    def is_network(self) -> bool:
        """Whether empty and constant elements should leave the state."""
        return bool(self.over)

    @property
    def has_one_unit(self) -> bool:
        return len({units_of(array) for array in self.record.series.values()}) == 1


def build_state(
    data: Data,
    variables: str | Iterable[str] | None,
    common: Common,
    *,
    over: Dims = None,
    regions: Maps = None,
    weights: Maps = None,
    **fit: Any,
) -> State:
    """Choose, average and match the series. Only a mask of labels is read.

    ``fit`` describes the regression to `align`.
    """
    series = choose_state(data, variables, common.dim)
    over = as_names("over", over)
    if regions is None and weights is not None:
        raise ValueError("weights= sets the areas in the means of regions=, which is not given.")
    if regions is None:
        record = align(series, common, over=over, **fit)
        return State(record, element_axes(record.series, over), over)

    check_keys("regions", regions, series)
    check_keys("weights", weights, series)
    masks = {name: map_for("regions", regions, name, data) for name in series}
    grids = {name: _averaged_dims(array, masks[name]) for name, array in series.items()}
    averaged = tuple(dict.fromkeys(dim for grid in grids.values() for dim in grid))
    _check_averaged(series, masks, averaged, over, common)
    _check_no_other_grid(series, grids, (*over, *common.pooled))
    by_cell: dict[str, Any] = fit | {"state_size": 1}
    cells = align(series, common, over=(*averaged, *over), **by_cell)
    means = dict(cells.series)
    for name, mask in masks.items():
        if mask is not None and grids[name]:
            areas = map_for("weights", weights, name, data)
            means[name] = _region_means(cells, name, grids[name], mask, areas, common)
    over = (REGION, *over)
    record = replace(align(means, common, over=over, **fit), dtype=cells.dtype)
    return State(record, element_axes(record.series, over), over)


def series_operand(record: Record, name: str, common: Common) -> tuple[Operand, dict[str, Any]]:
    """One variable with every cell on its own, and the ``timeline`` keyword for its kernel."""
    number = list(record.series).index(name)
    operand = record.operands[number]
    timeline = replace(record.timeline, slots=(record.timeline.slots[number],))
    return replace(operand, core=operand.core[-len(common.pooled) - 1 :]), {"timeline": timeline}


def series_bytes(record: Record) -> int:
    """The working memory for the anomalies of one cell."""
    return 24 * record.timeline.runs * (record.timeline.steps + record.timeline.max_lag)


def _averaged_dims(array: xr.DataArray, mask: xr.DataArray | None) -> list[Any]:
    """A mask along latitude alone means bands, so it takes in the longitudes too."""
    shared = set() if mask is None else set(mask.dims).intersection(array.dims)
    if shared.intersection(horizontal := horizontal_dims(array)):
        shared.update(horizontal)
    return [dim for dim in array.dims if dim in shared]


def _check_averaged(
    series: dict[str, xr.DataArray],
    masks: dict[str, xr.DataArray | None],
    averaged: tuple[Hashable, ...],
    over: tuple[str, ...],
    common: Common,
) -> None:
    dims = dict.fromkeys(dim for array in series.values() for dim in array.dims)
    if not averaged:
        given = dict.fromkeys(d for mask in masks.values() if mask is not None for d in mask.dims)
        raise ValueError(
            f"regions has the dimensions {listing(given)}, and the data has {listing(dims)}. "
            "Give them the same names with .rename()."
        )
    if both := set(averaged).intersection((*over, *common.pooled)):
        raise ValueError(f"regions averages over {listing(both)}: leave it out of over and pool.")
    if REGION in dims and REGION not in averaged:
        raise ValueError(f"regions= needs the name {REGION!r}. Rename that dimension of the data.")
    for name, array in series.items():
        if masks[name] is None and set(averaged).intersection(array.dims):
            raise ValueError(f"regions has no mask for {name!r}. Add one, or leave {name!r} out.")
        if any(np.issubdtype(array[d].dtype, np.datetime64) for d in averaged if d in array.dims):
            raise ValueError("regions must not vary in time. Pick one step with .isel().")


def _check_no_other_grid(
    series: dict[str, xr.DataArray], grids: dict[str, list[Any]], joined: tuple[str, ...]
) -> None:
    """A field that its mask misses would pass for an index, and turn the network into a map."""
    masked = [dim for name, grid in grids.items() for dim in spatial_dims(series[name], grid)]
    known = {*joined, *(dim for name in series if grids[name] for dim in series[name].dims)}
    for name, array in series.items():
        if masked and (own := spatial_dims(array, set(array.dims) - known)):
            raise ValueError(
                f"regions averages over {listing(dict.fromkeys(masked))}, and {name!r} lies along "
                f"{listing(own)}, so it would not be averaged. If the grids are the same, give "
                f"them the same names with .rename(). If not, give each variable its own mask, as "
                f"in regions={{{name!r}: mask, ...}}, or join these cells to the state with over=."
            )


def _region_means(
    record: Record,
    name: str,
    grid: Sequence[Hashable],
    mask: xr.DataArray,
    weights: xr.DataArray | None,
    common: Common,
) -> xr.DataArray:
    """The regions' mean anomalies, on the stamps of the series."""
    array = record.series[name]
    own_dims = (REGION,) if REGION in mask.dims and REGION not in array.dims else ()
    mask, names = (mask, stack_names(mask)) if own_dims else read_labels(mask)
    cells = on_grid("regions", mask, name, array, outside=0 if own_dims else -1, own_dims=own_dims)
    count = mask.sizes[REGION] if own_dims else names.sizes[REGION]
    if count >= (steps := record.timeline.runs * record.timeline.steps):
        raise ValueError(
            f"regions has {count} regions, and the record has only {steps} time steps. "
            "Use fewer regions, or field_response."
        )

    from xcausal.kernels.averages import region_sums

    operand, on_axis = series_operand(record, name, common)
    pool, time = common.pooled, str(operand.core[-1])
    sizes: dict[Any, int] = {"mean of": count, "run of": record.timeline.runs}
    by_step = Output(sizes | {time: record.timeline.steps}, np.float64)
    by_region = Output({"mean of": count}, np.float64)
    sums = sum_tiles(
        partial(region_sums, regions=count, **on_axis),
        [
            operand,
            Operand(cell_areas(name, array, grid, weights), ()),
            Operand(cells.compute() if array.chunks is None else cells, own_dims),
        ],
        {"anomaly": by_step, "area": by_step, "level": by_region, "whole_area": by_region},
        cell_bytes=series_bytes(record) + 8 * count,
        keep=[dim for dim in operand.cell_sizes if dim not in grid],
    )
    means = _ratio(sums["anomaly"], sums["area"]) + _ratio(sums["level"], sums["whole_area"])
    # Stamps outside the common period have the slot -1 and are left out again later.
    means = means.isel({time: on_axis["timeline"].slots[0]})
    means = means.unstack({"run of": {dim: operand.core_sizes[dim] for dim in pool}})
    kept = array.drop_vars([k for k, c in array.coords.items() if set(c.dims) & set(grid)]).coords
    dims = [REGION if dim == "mean of" else dim for dim in means.dims]
    return xr.DataArray(means.data, kept, dims, attrs=array.attrs).assign_coords(names)


def _ratio(total: xr.Variable, area: xr.Variable) -> xr.Variable:
    return total / area.where(area > 0)
