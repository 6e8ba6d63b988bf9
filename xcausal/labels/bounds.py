"""Means that are stamped at the end of their interval, which only time bounds reveal."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import xarray as xr

from xcausal.labels.cadence import usual_step, whole_months
from xcausal.labels.calendars import month_of
from xcausal.labels.stamps import Stamps
from xcausal.labels.time_dim import time_dims

#: A DataArray cannot hold bounds, so this scalar coordinate carries what they say.
_CLOSES = "_xcausal_stamp_closes_interval_of_"


def is_note(key: Hashable) -> bool:
    return str(key).startswith(_CLOSES)


def declared_bounds(coord: xr.Variable) -> str | None:
    return coord.attrs.get("bounds", coord.encoding.get("bounds"))


def note_bounds(dataset: xr.Dataset, dim: str | None = None) -> xr.Dataset:
    """Put what the time bounds say where the variables inherit it. Lazy bounds stay lazy."""
    variables, notes = dataset.variables, {}
    for time in [dim] if dim in dataset.dims else time_dims(dataset):
        if time not in variables or not variables[time].size:
            continue
        names = declared_bounds(variables[time]), f"{time}_bnds", f"{time}_bounds", f"{time}_bound"
        bounds = next((variables[name] for name in names if name in variables), None)
        if (
            bounds is None
            or time not in bounds.dims
            or bounds.dtype.kind != dataset[time].dtype.kind
        ):
            continue
        # The last interval, because a model's first is often cut short.
        ends, stamp = bounds.isel({time: -1}).data, variables[time].values[-1:]
        if ends.shape[-1:] == (2,):
            ends = ends[(0,) * (ends.ndim - 1)]
            closes = (ends[:1] < stamp) & (ends[1:] == stamp)
            notes[f"{_CLOSES}{time}"] = xr.Variable((), closes[0])
    return dataset.assign_coords(notes) if notes else dataset


def centre(stamps: Stamps, sources: list[tuple[xr.DataArray, Hashable]]) -> Stamps | None:
    """Move stamps that close their interval into it. None if only lost bounds could tell.

    ``sources`` are the series that may tell, each with its time dimension.
    """
    if not _could_close(stamps):
        return stamps
    for array, dim in sources:
        if (note := array.coords.variables.get(f"{_CLOSES}{dim}")) is not None:
            if not note.values:
                return stamps
            # Over half a step, so that a stamp which pairs with its nearest finds the start.
            return replace(stamps, values=stamps.values - 0.51 * usual_step(stamps))
    coords = (array.coords.variables.get(dim) for array, dim in sources)
    lost = any(coord is not None and declared_bounds(coord) for coord in coords)
    return None if lost and _on_boundary(stamps) else stamps


def _could_close(stamps: Stamps) -> bool:
    """Mid-month stamps, the commonest kind with bounds, need no look at them."""
    if stamps.calendar is None:
        return False
    return whole_months(stamps) != 1 or _on_boundary(stamps)


def _on_boundary(stamps: Stamps) -> bool:
    """Whether a stamp could as well end one period as start the next."""
    last = stamps.sorted[-1:]
    if count := whole_months(stamps):
        month, passed = month_of(last, str(stamps.calendar))
        return bool(passed[0] == 0 and (count % 12 or month[0] % 12 == 0))
    steps = last[0] / min(usual_step(stamps), 1)
    return bool(np.isclose(steps, np.rint(steps), rtol=0, atol=0.02))
