"""Give a cell whose data fill only part of the axis the axis that it would have alone.

How a cycle is removed depends on the length of the record, up to a few years. A station with one
year of data in a network of twenty must be treated as one year.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.cells import Results
from xcausal.kernels.corners import SPARE_YEARS
from xcausal.kernels.cycles import has_fine_steps
from xcausal.kernels.tile import LARGEST_VALUE
from xcausal.kernels.timeline import Timeline, stamps_in_order

#: A few gaps at either end are not worth an axis of their own.
NEARLY_ALL = 0.95
#: No axis is cut to less than two windows of lags and this many steps.
SPARE_STEPS = 32

Steps = NDArray[np.intp]


def on_own_axes(
    kernel: Callable[..., Mapping[str, NDArray[Any]]],
    blocks: Sequence[NDArray[Any]],
    timeline: Timeline,
) -> Mapping[str, NDArray[Any]]:
    """``kernel(*blocks, timeline=…)``, called apart for each period that short records cover."""
    if not has_fine_steps(timeline):
        return kernel(*blocks, timeline=timeline)
    periods = _periods(blocks, timeline)
    if (periods == periods[0]).all():
        return kernel(*blocks, timeline=_between(timeline, *periods[0]))
    results: Results = {}
    for first, stop in np.unique(periods, axis=0):
        cells = (periods == (first, stop)).all(axis=1)
        own = [block if len(block) == 1 else block[cells] for block in blocks]
        for name, values in kernel(*own, timeline=_between(timeline, first, stop)).items():
            if name not in results:
                results[name] = np.empty((len(cells), *values.shape[1:]), values.dtype)
            results[name][cells] = values
    return results


def _periods(blocks: Sequence[NDArray[Any]], timeline: Timeline) -> Steps:
    """(cell, 2): the first step and one past the last, which is the whole axis for most cells."""
    steps, reach = timeline.steps, timeline.max_lag
    # Blocks beyond the slots, such as weights, do not lie along time.
    each = (_spans(block, slots) for block, slots in zip(blocks, timeline.slots, strict=False))
    spans = np.array([np.broadcast_to(own, (max(map(len, blocks)), 2)) for own in each])
    firsts, stops = spans[..., 0], spans[..., 1]
    first = np.maximum(firsts.max(axis=0) - reach, firsts.min(axis=0))
    stop = np.minimum(stops.min(axis=0) + reach, stops.max(axis=0))
    length = np.maximum(stop - first, 4 * reach + SPARE_STEPS)
    longest = min(NEARLY_ALL * steps, SPARE_YEARS * (timeline.steps_per_year or 0))
    is_short = (firsts.max(axis=0) < stops.min(axis=0)) & (length <= longest)
    first = np.minimum(first, steps - length)
    return np.where(is_short[:, None], np.stack([first, first + length], axis=1), [0, steps])


def _spans(block: NDArray[Any], slots: Steps) -> Steps:
    """(cell, 2): the first step with data and one past the last, or 0 twice if there are none."""
    stamps = stamps_in_order(slots)
    steps = slots[stamps]
    spans = np.tile([steps[0], steps[-1] + 1], (len(block), 1))
    has_ends = _has_data(block[..., stamps[[0, -1]]]).all(axis=1)
    if not has_ends.all():
        seen = _has_data(block)
        empty = ~seen.any(axis=1)
        spans[empty] = 0
        ragged = ~(has_ends | empty)
        seen = seen[ragged][:, stamps]
        spans[ragged, 0] = steps[seen.argmax(axis=1)]
        spans[ragged, 1] = steps[::-1][seen[:, ::-1].argmax(axis=1)] + 1
    return spans


def _has_data(block: NDArray[Any]) -> NDArray[np.bool_]:
    """(cell, stamp): whether any element or run has a value."""
    valid = abs(block) < np.float32(LARGEST_VALUE)
    return np.asarray(valid.any(axis=tuple(range(1, block.ndim - 1))))


@lru_cache(maxsize=2)
def _between(timeline: Timeline, first: int, stop: int) -> Timeline:
    if stop - first == timeline.steps:
        return timeline
    year, day = timeline.year_phase, timeline.day_phase
    return replace(
        timeline,
        steps=int(stop - first),
        slots=tuple(np.where((first <= s) & (s < stop), s - first, -1) for s in timeline.slots),
        seasons=timeline.seasons[:, first:stop].copy(),
        year_phase=None if year is None else year[first:stop],
        day_phase=None if day is None else day[first:stop],
    )
