"""From raw blocks to a tile of standardised anomalies on a regular axis."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.anomalies import remove_climate
from xcausal.kernels.corners import remove_corners
from xcausal.kernels.flags import Status
from xcausal.kernels.jit import Floats, Integers, Mask, compiled
from xcausal.kernels.linalg import aligned
from xcausal.kernels.timeline import Timeline

#: netCDF's default fill, 9.97e36, and anything beyond it marks a gap.
LARGEST_VALUE = 9.9e36
#: Tests of significance look this many steps past ``max_lag``.
TEST_REACH = 16
#: Lags of the innovations' own autocorrelation that enter the variances of those tests.
LEFTOVER_LAGS = 38


class Tile(NamedTuple):
    #: (cell, variable, time): mean 0 and variance 1, with NaN for gaps and between runs.
    #: A variable whose status is not OK is all NaN.
    values: Floats
    #: (cell, variable): the standard deviation of the anomalies, in the data's units.
    scale: Floats
    #: (cell, variable): the mean of the data, or 0 once they are anomalies.
    mean: Floats
    #: (cell, variable)
    status: NDArray[np.int8]
    #: (season, time): the steps that each estimate is about.
    rows: Mask
    #: (cell, variable): the steps with data, and the share of them spent on removing the climate.
    samples: Floats
    spent: Floats
    #: (cell, variable): the part of ``spent`` that went to the mean and the trend.
    spent_on_trend: Floats
    #: (cell, variable, season): whether the data never change in it, as rain in a dry season.
    flat: Mask

    def take(self, pick: Callable[[NDArray[Any]], NDArray[Any]]) -> "Tile":
        """The tile that ``pick`` makes of each (cell, variable, …) field."""
        return self._replace(**{n: pick(a) for n, a in self._asdict().items() if n != "rows"})

    def status_in(self, season: int) -> NDArray[np.int8]:
        """A flat season's anomalies are only what the other seasons' trend and cycle left there."""
        flat = self.flat[..., season] & (self.status == Status.OK)
        return np.where(flat, np.int8(Status.CONSTANT), self.status)


class Placed(NamedTuple):
    """Series on the regular axis, less an offset that keeps later sums precise."""

    #: (cell, variable, run, step), with spare steps of NaN after each of several runs.
    values: Floats
    #: (cell, variable, 2): the first step with data, and one past the last.
    spans: Integers
    #: (cell, variable)
    offset: Floats
    #: (cell, variable): variation below this is rounding error.
    resolution: Floats


def prepare(
    blocks: Sequence[NDArray[Any]], timeline: Timeline, *, crop: bool = False, corners: bool = True
) -> Tile:
    """The tile of all the series in ``blocks``, each block shaped (cell, …, run, stamp).

    With ``crop``, a cell keeps only the period that all its variables cover. Without
    ``corners``, it keeps what the harmonics leave of its cycle.
    """
    placed = place(blocks, timeline.slots, timeline)
    if crop:
        placed = cropped(placed, common_span(placed.spans))
    return standardise(
        placed, timeline, partial(remove_corners, together=crop) if corners else None
    )


def along_runs(per_step: NDArray[Any], timeline: Timeline) -> NDArray[Any]:
    """Lay (…, step) values along the time axis of a tile, with 0 between the runs."""
    if timeline.runs == 1:
        return np.ascontiguousarray(per_step)
    padded = np.zeros((*per_step.shape[:-1], _stride(timeline)), per_step.dtype)
    padded[..., : timeline.steps] = per_step
    return np.tile(padded, timeline.runs)


def without_joins(values: Floats, timeline: Timeline) -> Floats:
    """(…, time) values of a tile as (…, run · step), without the spare steps between the runs."""
    outer = values.shape[:-1]
    by_run = values.reshape(*outer, timeline.runs, _stride(timeline))
    return by_run[..., : timeline.steps].reshape(*outer, timeline.runs * timeline.steps)


def _stride(timeline: Timeline) -> int:
    between = max(timeline.max_lag + TEST_REACH, LEFTOVER_LAGS)
    return timeline.steps + (between if timeline.runs > 1 else 0)


def place(blocks: Sequence[NDArray[Any]], slots: Sequence[Integers], timeline: Timeline) -> Placed:
    """Put each block's stamps in their ``slots``. A block of one cell serves all."""
    cells, runs = max(len(block) for block in blocks), timeline.runs
    blocks = [block.reshape(len(block), -1, runs, block.shape[-1]) for block in blocks]
    sizes = [block.shape[1] for block in blocks]
    shape, stride = (cells, sum(sizes)), _stride(timeline)
    values = aligned(cells * sum(sizes) * runs, stride).reshape(*shape, runs, stride)
    for block, slot, stop in zip(blocks, slots, np.cumsum(sizes), strict=True):
        known = block if block.dtype in (np.float32, np.float64) else block.astype(float)
        each = np.broadcast_to(known, (cells, *known.shape[1:]))
        _gather(each, slot, values, stop - block.shape[1])
    spans, offset, peak = np.empty((*shape, 2), np.intp), np.empty(shape), np.empty(shape)
    _survey(values, spans, offset, peak)
    return Placed(values, spans, offset, peak * np.repeat([_precision(b) for b in blocks], sizes))


@compiled
def _gather(block: NDArray[Any], slots: Integers, values: Floats, first: int) -> None:
    """Fields are stored with time first, so a cache line of steps is read across all the cells."""
    stamps = np.empty(values.shape[3], np.intp)
    for step in range(len(stamps)):
        stamps[step] = -1
    for stamp in range(len(slots)):
        if slots[stamp] >= 0:
            stamps[slots[stamp]] = stamp
    for element in range(block.shape[1]):
        for run in range(block.shape[2]):
            for start in range(0, len(stamps), 8):
                some = stamps[start : start + 8]
                for cell in range(len(values)):
                    source, target = (
                        block[cell, element, run],
                        values[cell, first + element, run, start:],
                    )
                    for step in range(len(some)):
                        target[step] = source[np.uintp(some[step])] if some[step] >= 0 else np.nan


def _precision(block: NDArray[Any]) -> float:
    """The share of a value that rounding may have changed, in its type or in the fit."""
    return max(1e-12, float(np.finfo(block.dtype).eps) if block.dtype.kind == "f" else 0)


@compiled
def _survey(values: Floats, spans: Integers, offset: Floats, peak: Floats) -> None:
    """Mark impossible values as gaps, and find each series' span, offset and size."""
    cells, size, runs, steps = values.shape
    for cell in range(cells):
        for v in range(size):
            first, stop, origin, squares, count = steps, 0, np.nan, 0.0, 0
            for run in range(runs):
                series = values[cell, v, run]
                start, end = 0, steps
                while start < steps and not abs(series[start]) < LARGEST_VALUE:
                    start += 1
                while end > start and not abs(series[end - 1]) < LARGEST_VALUE:
                    end -= 1
                if start < end:
                    first, stop = min(first, start), max(stop, end)
                    origin = series[start] if origin != origin else origin
                for t in range(steps):
                    valid = abs(series[t]) < LARGEST_VALUE
                    count += valid
                    squares += series[t] ** 2 if valid else 0.0
                    series[t] = series[t] - origin if valid else np.nan
            spans[cell, v, 0], spans[cell, v, 1] = first, stop
            offset[cell, v], peak[cell, v] = origin, 2 * math.sqrt(squares / max(count, 1))


def common_span(spans: Integers, margin: int = 0) -> Integers:
    """(cell, 2): the period that all the variables of (cell, variable, 2) spans cover."""
    return np.stack([spans[..., 0].max(axis=1) - margin, spans[..., 1].min(axis=1) + margin], -1)


def cropped(placed: Placed, span: Integers) -> Placed:
    """The series within each cell's ``span``, so that all lose their trend over the same period."""
    first, stop = span[:, None, 0], span[:, None, 1]
    spans = np.stack(
        [np.maximum(placed.spans[..., 0], first), np.minimum(placed.spans[..., 1], stop)], axis=-1
    )
    cut = ((spans != placed.spans).any(axis=-1) & (first < stop)).any(axis=1)
    if not cut.any():
        return placed
    values, offset, resolution = (
        part if len(part) == len(span) else part.repeat(len(span), axis=0)
        for part in (placed.values, placed.offset, placed.resolution)
    )
    step = np.arange(values.shape[-1])
    outside = (step < first[cut]) | (step >= stop[cut])
    values[cut] = np.where(outside[:, None, None], np.nan, values[cut])
    return Placed(values, np.where(cut[:, None, None], spans, placed.spans), offset, resolution)


def standardise(
    placed: Placed,
    timeline: Timeline,
    remove_more: Callable[[Floats, Timeline], Floats] | None = None,
) -> Tile:
    """Remove the climate and the units. The placed values are overwritten."""
    cells, size, runs, stride = placed.values.shape
    count, mean, scale = (np.empty((cells, size)) for _ in range(3))
    values, level = placed.values.reshape(cells, size, runs * stride), np.zeros((cells, size))
    rows = along_runs(timeline.seasons, timeline)
    flat = np.zeros((cells, size, len(rows)), bool)
    for season, inside in enumerate(() if timeline.seasons.all() else rows):
        some = values[..., inside]
        highest, lowest = (f.reduce(some, axis=-1, initial=np.nan) for f in (np.fmax, np.fmin))
        flat[..., season] = highest - lowest <= placed.resolution
    if not timeline.anomalies:
        _normalise(values, count, mean, scale, False)
        level = mean + placed.offset
    removed, trend = remove_climate(placed.values, placed.spans, timeline)
    if remove_more is not None:
        removed += remove_more(placed.values, timeline)
    _normalise(values, count, mean, scale, True)
    status = np.zeros((cells, size), np.int8)
    status[scale <= placed.resolution] = Status.CONSTANT
    status[count <= removed + 1] = Status.TOO_SHORT
    status[count == 0] = Status.NO_DATA
    scale[status != Status.OK] = values[status != Status.OK] = np.nan
    steps = np.maximum(count, 1)
    return Tile(values, scale, level, status, rows, count, removed / steps, trend / steps, flat)


def without_climate(values: Floats, timeline: Timeline) -> Floats:
    """The anomalies of (cell, variable, time) series that were made from a tile, in their place."""
    by_run = values.reshape(*values.shape[:2], timeline.runs, _stride(timeline))
    spans = np.empty((*values.shape[:2], 2), np.intp)
    _survey(by_run, spans, *np.empty((2, *values.shape[:2])))
    remove_climate(by_run, spans, timeline)
    return values


@compiled
def _normalise(
    values: Floats, count: Floats, mean: Floats, root_mean_square: Floats, divide: bool
) -> None:
    for cell in range(len(values)):
        for v in range(values.shape[1]):
            series = values[cell, v]
            found, first, second = 0, 0.0, 0.0
            for t in range(len(series)):
                value = series[t] if series[t] == series[t] else 0.0
                found += series[t] == series[t]
                first += value
                second += value * value
            count[cell, v], mean[cell, v] = found, first / max(found, 1)
            root_mean_square[cell, v] = math.sqrt(second / max(found, 1))
            weight = 1 / root_mean_square[cell, v]
            for t in range(len(series) if divide else 0):
                series[t] *= weight


def worst_status(status: NDArray[np.int8]) -> NDArray[np.int8]:
    """(cell,): the most basic fault among the variables of a (cell, variable) status."""
    faults = np.where(status == Status.OK, len(Status), status).min(axis=1)
    return (faults % len(Status)).astype(np.int8)
