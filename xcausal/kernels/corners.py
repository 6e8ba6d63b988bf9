"""What a few harmonics leave of a cycle with corners, such as a monsoon or a thaw.

Years of daily data would show that remnant as a link. A mean for each step of the year removes it,
but takes a share of the weather too. So it is taken only where the remnant can be seen, and then
from all the variables of a cell alike.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.anomalies import by_climate
from xcausal.kernels.cycles import has_fine_steps, times_of_day
from xcausal.kernels.jit import Floats, Mask, compiled, inner
from xcausal.kernels.linalg import add_scaled, fill, set_scaled, total
from xcausal.kernels.timeline import Timeline

#: The remnant is sought in the means of half months, and counts from this normal score on.
HALF_MONTHS, VISIBLE = 24, 2.0
#: With fewer years, the means would take nearly everything.
LEAST_YEARS = 1.9
#: With more, they cost a test little power.
SPARE_YEARS = 3.5


class Bins(NamedTuple):
    """(step,) numbers, of the same time of day."""

    #: In the same day of any year, and in the same half month of the same year.
    of_year: NDArray[np.uintp]
    of_record: NDArray[np.uintp]
    #: (year, half month, time of day)
    record_shape: tuple[int, int, int]


def may_have_corners(timeline: Timeline) -> bool:
    daily = timeline.day_phase is not None
    return has_fine_steps(timeline) and (daily or _years(timeline) >= LEAST_YEARS)


def _years(timeline: Timeline) -> float:
    return timeline.steps / (timeline.steps_per_year or 1)


def remove_corners(
    values: Floats, timeline: Timeline, *, together: bool = False, for_test: bool = False
) -> Floats:
    """Change (cell, variable, run, step) anomalies in place, and return the means that each lost.

    With ``together``, the means are over the steps that all the variables have. ``for_test`` says
    that no estimate is at stake, so a long record loses them whether it needs to or not.
    """
    lost = np.zeros(values.shape[:2])
    if not may_have_corners(timeline):
        return lost
    bins, years = _bins(timeline), _years(timeline)
    for cells, climates in by_climate(values, timeline):
        if years < LEAST_YEARS:
            lost[cells] = _remove_daily_corners(climates, bins, together)
            continue
        chosen: Mask = np.ones((len(climates), climates.shape[2]), bool)
        if not (for_test and years > SPARE_YEARS):
            chosen &= _repeats_yearly(climates, bins).any(axis=1)
        lost[cells] = _remove_means(climates, bins.of_year, chosen, together)
        if timeline.day_phase is not None:
            # Gaps may leave too few years for the means, though the axis has enough.
            steps = np.count_nonzero(~np.isnan(climates), axis=-1).max(axis=(2, 3)).min(axis=1)
            scarce = (steps < SPARE_YEARS * timeline.steps / years) & ~lost[cells].any(axis=1)
            if scarce.any():
                part = climates[scarce]
                lost[cells[scarce]] = _remove_daily_corners(part, bins, together)
                climates[scarce] = part
    return lost


def _remove_daily_corners(values: Floats, bins: Bins, together: bool) -> Floats:
    """With no other year to go by, each half month gets its own daily cycle, as sunrise moves."""
    years, halves, hours = bins.record_shape
    means, counts = bin_means(values, bins.of_record, years * halves * hours)
    by_hour = (*means.shape[:-1], years * halves, hours)
    means, seen = means.reshape(by_hour), counts.reshape(by_hour) > 0
    level = means.sum(axis=-1) / np.maximum(seen.sum(axis=-1), 1)
    cycle = (means - level[..., None]) * seen
    alike = cycle[..., 1:, :] * cycle[..., :-1, :]
    # The hours of a day err together, so it takes more than the usual score.
    visible = alike.sum(axis=(-2, -1)) > 2 * VISIBLE * np.sqrt((alike**2).sum(axis=(-2, -1)))
    lost = _remove_means(values, bins.of_record, visible.any(axis=1), together)
    # The level is weather, and goes back.
    half_month = bins.of_record // np.uintp(hours)
    values[..., : len(half_month)] += (level * (lost > 0)[..., None, None])[..., None, half_month]
    return lost


def _remove_means(values: Floats, bins: NDArray[np.uintp], chosen: Mask, together: bool) -> Floats:
    lost = np.zeros(values.shape[:2])
    _subtract_means(values, bins, int(bins.max()) + 1, chosen, together, lost)
    return lost


@compiled
def _subtract_means(
    values: Floats, bins: NDArray[np.uintp], size: int, chosen: Mask, together: bool, lost: Floats
) -> None:
    """From the ``chosen`` (cell, climate) of (cell, variable, climate, run, step) values."""
    cells, variables, climates, runs, steps = values.shape
    means, counts = np.empty(size), np.empty(size)
    gaps, known = np.zeros((runs, steps)), np.empty(steps)
    for cell in range(cells):
        for climate in range(climates):
            if not chosen[cell, climate]:
                continue
            for run in range(runs if together else 0):
                fill(gaps[run], 0.0)
                for v in range(variables):
                    add_scaled(gaps[run], 0.0, values[cell, v, climate, run])
            for v in range(variables):
                fill(means, 0.0)
                fill(counts, 0.0)
                for run in range(runs):
                    set_scaled(known, 1.0, values[cell, v, climate, run])
                    add_scaled(known, 1.0, gaps[run])
                    _add_to_bins(known, bins, means, counts)
                used = 0
                for i in range(size):
                    used += counts[i] > 0
                    means[i] /= max(counts[i], 1.0)
                if total(counts) >= LEAST_YEARS * used:
                    lost[cell, v] += used
                    for run in range(runs):
                        series = values[cell, v, climate, run]
                        for t in range(len(bins)):
                            series[t] -= means[bins[t]]


@lru_cache(maxsize=2)
def _bins(timeline: Timeline) -> Bins:
    phase, hour = np.asarray(timeline.year_phase), times_of_day(timeline)
    hours = hour.max() + 1
    days = round((timeline.steps_per_year or 0) / hours)
    position = phase * days - (0 if timeline.day_phase is None else timeline.day_phase)
    # In common years all stamps lie at one place within their days, and rounding must keep them.
    place = np.angle(np.exp(2j * np.pi * position).sum()) / (2 * np.pi)
    day = np.rint(position - place).astype(np.intp) % days
    half_month = (phase * HALF_MONTHS).astype(np.intp)
    year = np.cumsum(np.diff(half_month, prepend=0) < 0)
    shape = (year[-1] + 1, HALF_MONTHS, hours)
    of_record = np.ravel_multi_index((year, half_month, hour), shape)
    return Bins((day * hours + hour).astype(np.uintp), of_record.astype(np.uintp), shape)


def _repeats_yearly(values: Floats, bins: Bins) -> Mask:
    """Whether the changes between half months agree from year to year, at any time of day."""
    years, halves, hours = bins.record_shape
    means, counts = bin_means(values, bins.of_record, years * halves * hours)
    seen = (counts > 0) & np.roll(counts > 0, hours, axis=-1)
    seen[..., :hours] = False
    change = (means - np.roll(means, hours, axis=-1)) * seen
    by_year = (*means.shape[:-1], years, halves, hours)
    n, sums, squares = (a.reshape(by_year).sum(axis=-3) for a in (seen, change, change**2))
    common = sums**2 / np.maximum(n, 1) * (n > 1)
    noise = (squares - common) / np.maximum(n - 1, 1) * (n > 1)
    # Neighbouring changes share a mean, which adds up to half to the variance.
    variance = 1.5 * (2 * noise**2 * n / (n + 1)).sum(axis=-2)
    return np.any((common - noise).sum(axis=-2) > VISIBLE * np.sqrt(variance), axis=-1)


def bin_means(values: Floats, bins: NDArray[np.uintp], size: int) -> tuple[Floats, Floats]:
    """(…, bin) means and counts of (…, run, step) values. An empty bin has the mean 0."""
    series = np.ascontiguousarray(values).reshape(-1, *values.shape[-2:])
    sums, counts = np.zeros((2, len(series), size))
    _add_up(series, bins, sums, counts)
    shape = (*values.shape[:-2], size)
    return (sums / np.maximum(counts, 1)).reshape(shape), counts.reshape(shape)


@compiled
def _add_up(values: Floats, bins: NDArray[np.uintp], sums: Floats, counts: Floats) -> None:
    for s in range(len(values)):
        for run in range(values.shape[1]):
            _add_to_bins(values[s, run], bins, sums[s], counts[s])


@inner
def _add_to_bins(series: Floats, bins: NDArray[np.uintp], sums: Floats, counts: Floats) -> None:
    for t in range(len(bins)):
        seen = series[t] == series[t]
        sums[bins[t]] += series[t] if seen else 0.0
        counts[bins[t]] += seen
