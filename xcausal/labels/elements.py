"""The labels of a state whose variables have elements, such as regions, stations or levels."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from math import prod

import numpy as np
import xarray as xr

from xcausal.labels.grid import portable
from xcausal.labels.results import PAIR, pair_axes, text_axis
from xcausal.labels.units import units_of

Shape = dict[Hashable, int]


def element_axes(
    series: Mapping[str, xr.DataArray], over: Sequence[Hashable]
) -> dict[str, xr.Variable]:
    """``effect`` and ``cause``, in the order of the kernels: by variable, then along ``over``.

    One variable along one dimension keeps that dimension's labels. Otherwise labels are joined, as
    in ``"sst nino34"``, and their parts are coordinates such as ``cause_variable``.
    """
    shapes = {
        name: {dim: array.sizes[dim] for dim in over if dim in array.dims}
        for name, array in series.items()
    }
    owners = [name for name, shape in shapes.items() for _ in range(prod(shape.values()))]
    labels = [
        " ".join(((name,) if len(series) > 1 or not shape else ()) + parts)
        for name, shape in shapes.items()
        for parts in product(*(map(str, series[name][dim].values) for dim in shape))
    ]
    axes = pair_axes(labels, [units_of(series[name]) for name in owners])
    if not over:
        return axes
    parts = _element_coords(series, shapes)
    if len(series) > 1:
        parts["variable"] = text_axis("element", owners, "variable")
    elif len(over) == 1 and str(over[0]) in parts:
        own = parts.pop(str(over[0]))
        axes |= {dim: xr.Variable(dim, own.data, own.attrs | axes[dim].attrs) for dim in PAIR}
    for (key, part), dim in product(parts.items(), PAIR):
        axes.setdefault(f"{dim}_{key}", xr.Variable(dim, part.data, part.attrs))
    return axes


def _element_coords(
    series: Mapping[str, xr.DataArray], shapes: Mapping[str, Shape]
) -> dict[str, xr.Variable]:
    """The coordinates along the elements, end to end, blank for a variable that lacks one."""
    found: dict[str, dict[str, xr.Variable]] = {}
    for name, array in series.items():
        shape = shapes[name]
        for key in dict.fromkeys([*shape, *array.coords]):
            coord = array[key].variable
            stacked = isinstance(coord, xr.IndexVariable) and coord.dims == (key,)
            stacked = stacked and bool(coord.to_index_variable().level_names)
            if coord.ndim and set(coord.dims) <= set(shape) and not stacked:
                flat = portable(coord.to_base_variable()).set_dims(shape).data.reshape(-1)
                attrs = {k: v for k, v in coord.attrs.items() if k in ("units", "long_name")}
                found.setdefault(str(key), {})[name] = xr.Variable("element", flat, attrs)
    return {key: _end_to_end(parts, shapes) for key, parts in found.items()}


def _end_to_end(parts: Mapping[str, xr.Variable], shapes: Mapping[str, Shape]) -> xr.Variable:
    kinds = {part.dtype.kind for part in parts.values()}
    blank: object = np.nan
    if not kinds <= set("biuf") and (len(kinds) > 1 or len(parts) < len(shapes)):
        parts = {name: part.astype(str).astype(object) for name, part in parts.items()}
        blank = np.array("", object)
    pieces = [
        parts.get(name, xr.Variable("element", np.full(prod(shape.values()), blank)))
        for name, shape in shapes.items()
    ]
    return xr.Variable.concat(pieces, "element", combine_attrs="drop_conflicts")
