"""One regular time axis for several series."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from xcausal.labels.bounds import centre, declared_bounds
from xcausal.labels.cadence import Cadence, Months, candidates, usual_step, whole_months
from xcausal.labels.calendars import GREGORIAN, Counts, day_of, month_of
from xcausal.labels.merged import ADVICE
from xcausal.labels.stamps import Stamps, read_stamps
from xcausal.labels.time_dim import time_coordinate

#: Marks a missing stamp among period numbers.
NOWHERE = np.iinfo(np.int64).min // 2


@dataclass(frozen=True)
class Axis:
    cadence: Cadence
    #: Whether the steps have dates, so that seasons can be told.
    dated: bool
    #: For each series, the period of each stamp. Series with the same stamps share one array.
    periods: tuple[Counts, ...]
    #: The first and last period that all the series cover.
    first: int
    last: int
    #: The stamps of the first series, as the user knows them.
    labels: pd.Index


def shared_axis(
    series: Mapping[str, xr.DataArray], dims: Mapping[str, Hashable], *, seasonal: bool
) -> Axis:
    """Match series by period. ``seasonal`` says that the month of each step matters."""
    groups = _group_by_stamps(series, dims)
    axes = [read_stamps(names[0], series[names[0]], dims[names[0]]) for names in groups]
    for stamps in axes:
        _check_stamps(stamps, dims[stamps.name])
    if len(axes) > 1 or seasonal:
        axes = _apply_bounds(axes, [[(series[n], dims[n]) for n in names] for names in groups])
    axes = _same_kind(axes)
    fitted = _fit(axes)
    if fitted is None and all(stamps.guessed for stamps in axes):
        axes = [stamps.as_numbers() for stamps in axes]
        fitted = _fit(axes)
    if fitted is None:
        raise _misfit(axes, dims)
    cadence, sorted_periods = fitted

    late = int(np.argmax([periods[0] for periods in sorted_periods]))
    early = int(np.argmin([periods[-1] for periods in sorted_periods]))
    first, last = int(sorted_periods[late][0]), int(sorted_periods[early][-1])
    if first > last:
        raise ValueError(
            f"{axes[early].name!r} and {axes[late].name!r} do not overlap in time: one ends at "
            f"{axes[early].show(-1)} and the other starts at {axes[late].show(0)}. "
            "Give series that share a period."
        )
    by_name = {}
    for names, stamps, found in zip(groups, axes, sorted_periods, strict=True):
        periods = np.full(len(stamps.values), NOWHERE)
        periods[stamps.order] = found
        by_name.update(dict.fromkeys(names, periods))
    ordered = tuple(by_name[name] for name in series)
    return Axis(cadence, axes[0].dated, ordered, first, last, axes[0].labels)


def _group_by_stamps(
    series: Mapping[str, xr.DataArray], dims: Mapping[str, Hashable]
) -> list[list[str]]:
    """Names that share their stamps. A series without any takes those of one as long."""
    groups: list[tuple[xr.Variable | None, list[str]]] = []
    bare = []
    for name, array in series.items():
        coords = array.coords.variables
        key = time_coordinate(dims[name], coords)
        if key is None:
            bare.append(name)
        elif (same := next((n for c, n in groups if _same(c, coords[key])), None)) is not None:
            same.append(name)
        else:
            groups.append((coords[key], [name]))
    groups = groups or [(None, [bare.pop(0)])]
    lengths = {name: array.sizes[dims[name]] for name, array in series.items()}
    for name in bare:
        other = groups[0][1][0]
        if len(groups) > 1 or lengths[name] != lengths[other]:
            raise ValueError(
                f"{name!r} has no time coordinate, so its {lengths[name]} steps cannot be paired "
                f"with the {lengths[other]} of {other!r}. Give it stamps with assign_coords."
            )
        groups[0][1].append(name)
    return [names for _, names in groups]


def _same(one: xr.Variable | None, other: xr.Variable) -> bool:
    if one is other:
        return True
    if one is None or one.shape != other.shape or one.dtype != other.dtype:
        return False
    if any(one.attrs.get(key) != other.attrs.get(key) for key in ("units", "calendar")):
        return False
    if bool(declared_bounds(one)) != bool(declared_bounds(other)):
        return False
    try:
        return one.to_index().equals(other.to_index())
    except TypeError:  # cftime will not compare dates of different calendars.
        return False


def _check_stamps(stamps: Stamps, dim: Hashable) -> None:
    if len(stamps.order) < 3:
        raise ValueError(
            f"{stamps.name!r} has only {len(stamps.order)} time steps along {dim!r}. "
            "Give a longer record, or name the time dimension with dim=."
        )
    repeated = np.flatnonzero(np.diff(stamps.sorted) == 0)
    if repeated.size:
        raise ValueError(
            f"The stamp {stamps.show(repeated[0])} is repeated in {stamps.name!r} "
            f"({repeated.size} in all), as where two files overlap. "
            f"Keep one of each with .drop_duplicates({dim!r})."
        )


def _apply_bounds(
    axes: list[Stamps], sources: list[list[tuple[xr.DataArray, Hashable]]]
) -> list[Stamps]:
    files = {_file_of(*group[0]) for group in sources}
    one_file = len(files) == 1 and None not in files and len(axes) > 1
    settled = []
    for stamps, own in zip(axes, sources, strict=True):
        # Cuts of one file follow one convention, so what is known of one holds for all.
        centred = centre(stamps, [s for group in sources for s in group] if one_file else own)
        harmless = one_file or (len(axes) == 1 and not whole_months(stamps))
        if centred is None and not harmless:
            name, dim = stamps.name, own[0][1]
            raise ValueError(
                f"The stamps of {name!r}, such as {stamps.show(-1)}, could start or end their "
                "intervals, and the time bounds that would tell are missing: a DataArray cannot "
                "hold them. Call the Dataset accessor, as in ds.causal.irf(other, name), on the "
                "Dataset that has the bounds. If the stamps start their intervals, say so by "
                f"deleting the 'bounds' attribute of {dim!r}."
            )
        if centred not in (None, stamps) and not one_file:
            _refuse_borrowed_stamps(stamps, axes)
        settled.append(centred or stamps)
    return settled


def _refuse_borrowed_stamps(closing: Stamps, axes: list[Stamps]) -> None:
    """A series that has these very stamps, and no bounds, may or may not share their meaning."""
    for other in axes:
        if other is not closing and np.array_equal(other.values, closing.values):
            raise ValueError(
                f"The time bounds say that the stamps of {closing.name!r} end their intervals. "
                f"{other.name!r} has the same stamps and no bounds. If it follows the same "
                "convention, assign it to the Dataset and pass its name. If not, pass it with its "
                "own stamps, before any selection by those of the Dataset."
            )


def _file_of(array: xr.DataArray, dim: Hashable) -> str | None:
    coord = array.coords.variables.get(dim)
    return None if coord is None else coord.encoding.get("source")


def _same_kind(axes: list[Stamps]) -> list[Stamps]:
    """Make the axes comparable: all dates or all numbers, and for short steps in one calendar."""
    if all(stamps.guessed or stamps.calendar is None for stamps in axes):
        return axes if all(s.guessed for s in axes) else [s.as_numbers() for s in axes]
    first = axes[0]
    for other in axes[1:]:
        if (other.dated, other.calendar is None) != (first.dated, first.calendar is None):
            raise ValueError(
                f"The stamps of {first.name!r}, such as {first.show(0)}, cannot be matched with "
                f"those of {other.name!r}, such as {other.show(0)}. "
                "Give both dates with assign_coords."
            )
    calendars = {stamps.calendar for stamps in axes}
    if len(calendars) == 1 or any(map(whole_months, axes)):
        return axes
    if calendars <= {GREGORIAN, "standard", "noleap"}:
        return [_with_leap_days(s) if s.calendar == "noleap" else s for s in axes]
    other = next(stamps for stamps in axes if stamps.calendar != first.calendar)
    raise ValueError(
        f"The days of {first.name!r} ({first.calendar} calendar) cannot be paired with those of "
        f"{other.name!r} ({other.calendar} calendar). Take monthly means of both, or put them in "
        "one calendar with .convert_calendar()."
    )


def _with_leap_days(stamps: Stamps) -> Stamps:
    """The same dates in the Gregorian calendar, where each 29 February is a gap."""
    days = stamps.values.copy()
    days[stamps.order] = day_of(*month_of(stamps.sorted, "noleap"), GREGORIAN)
    return replace(stamps, values=days, calendar=GREGORIAN)


def _fit(axes: Sequence[Stamps]) -> tuple[Cadence, list[Counts]] | None:
    """The first cadence that all the axes follow, and the periods of their sorted stamps."""
    steps = [usual_step(stamps) for stamps in axes]
    if max(steps) > 1.2 * min(steps):
        return None
    one_calendar = len({"standard" if s.calendar == GREGORIAN else s.calendar for s in axes}) == 1
    for cadence in candidates(axes):
        if one_calendar or isinstance(cadence, Months):
            found = [p for stamps in axes if (p := cadence.periods(stamps)) is not None]
            if len(found) == len(axes):
                return cadence, found
    return None


def _misfit(axes: Sequence[Stamps], dims: Mapping[str, Hashable]) -> ValueError:
    """Say why the axes follow no one cadence."""
    steps = {}
    for stamps in axes:
        if (alone := _fit([stamps])) is None:
            return _irregular(stamps, dims[stamps.name])
        steps[stamps.name] = alone[0].label
    told = ", ".join(f"{name!r} has steps of {step}" for name, step in steps.items())
    return ValueError(
        f"The series do not share their time steps: {told}. Resample them to the same steps "
        f"first, as in .resample({dims[axes[0].name]}='MS').mean()."
    )


def _irregular(stamps: Stamps, dim: Hashable) -> ValueError:
    intervals = np.diff(stamps.sorted)
    worst = int(np.argmax(abs(np.diff(np.log(intervals)))))
    start = max(0, min(worst, len(stamps.order) - 4))
    shown = ", ".join(stamps.show(k) for k in range(start, min(start + 4, len(stamps.order))))
    return ValueError(
        f"The stamps of {stamps.name!r} are irregular: {shown}. {ADVICE} Otherwise resample to a "
        f"regular step, as in .resample({dim}='MS').mean()."
    )
