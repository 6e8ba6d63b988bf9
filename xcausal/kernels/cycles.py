"""The annual and daily cycles: their harmonics, and what a few harmonics leave behind."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.jit import Floats, compiled
from xcausal.kernels.linalg import fill
from xcausal.kernels.timeline import Timeline

ANNUAL_HARMONICS = 4
#: The same as one mean for each half hour. Sunshine has corners that fewer would leave behind.
DAILY_HARMONICS = 24
#: A whole number of years of months or seasons, and of vector registers.
PERIOD = 96
#: The Gregorian calendar repeats after four years, in most centuries.
LEAP_CYCLE_YEARS = 1461 / 365.2425
#: With more years of data than this, a series can spare a mean for each step of the year.
YEARS_FOR_MEANS = 3.5


@lru_cache(maxsize=2)
def harmonics(timeline: Timeline) -> Floats:
    """(column, step). Where they repeat exactly, only the first period is given."""
    per_year = timeline.steps_per_year or 0
    columns: list[Floats] = []
    if timeline.anomalies and per_year > 1:
        if per_year <= 12 and per_year == round(per_year):
            # Every harmonic: the same as one mean for each month.
            columns = _waves(np.arange(timeline.steps) % per_year / per_year, per_year // 2)
        elif timeline.year_phase is not None:
            resolved = math.ceil(ANNUAL_HARMONICS * min(1, timeline.steps / per_year))
            columns = _waves(timeline.year_phase, resolved)
    if timeline.anomalies and timeline.day_phase is not None:
        daily = _waves(timeline.day_phase, min(DAILY_HARMONICS, _per_day(timeline) // 2))
        # The daily cycle changes with the season.
        columns += daily + [day * year for day in daily[:4] for year in columns[:4]]
    kept = [column for column in columns if abs(column).max() > 1e-6]
    cycles = np.array(kept).reshape(len(kept), timeline.steps)
    for period in (PERIOD, round(per_year), round(per_year * LEAP_CYCLE_YEARS)):
        if period >= PERIOD and (abs(cycles[:, period:] - cycles[:, :-period]) < 1e-9).all():
            return np.ascontiguousarray(cycles[:, :period])
    return cycles


def _per_day(timeline: Timeline) -> int:
    return len(np.unique(np.round(np.asarray(timeline.day_phase), 6)))


def _waves(phase: Floats, count: float) -> list[Floats]:
    return [f(2 * np.pi * k * phase) for k in range(1, int(count) + 1) for f in (np.cos, np.sin)]


def slow_harmonics(timeline: Timeline, memory: Floats) -> Floats:
    """How many of the harmonics bias a regression as the terms of a trend do.

    It is for red noise with each lag-1 correlation in ``memory``. To daily weather the annual cycle
    is as slow as a trend, but a mean for each step of the year takes from all frequencies alike.
    """
    if not _has_fine_steps(timeline) or _has_years_for_means(timeline):
        return np.zeros_like(memory)
    cycles, r = harmonics(timeline), memory.clip(0, 0.999)[:, None]
    turn = np.einsum("it,it->i", cycles[:, 1:], cycles[:, :-1]) / (cycles**2).sum(axis=1)
    return ((1 - r) * (turn - r) / (1 - 2 * r * turn + r**2)).sum(axis=1).clip(0)


def _has_fine_steps(timeline: Timeline) -> bool:
    known = timeline.anomalies and timeline.year_phase is not None
    return known and (timeline.steps_per_year or 0) > 12


def _has_years_for_means(timeline: Timeline) -> bool:
    return timeline.steps > YEARS_FOR_MEANS * (timeline.steps_per_year or 0)


def remove_step_means(values: Floats, timeline: Timeline) -> Floats:
    """Take a mean for each step of the year from (series, run, step) values, in place.

    A monsoon or a thaw has corners that the harmonics miss, and decades of days would show them as
    a link. Returns the number of means that each series lost.
    """
    lost = np.zeros(len(values))
    if _has_fine_steps(timeline) and _has_years_for_means(timeline):
        parts = round(timeline.steps_per_year or 0)
        # Stamps mostly lie at the start or the middle of a part, and rounding must not move them.
        part = (np.asarray(timeline.year_phase) * parts + 0.25).astype(np.uintp) % np.uintp(parts)
        _subtract_means(values, part, parts, lost)
    return lost


@compiled
def _subtract_means(values: Floats, part: NDArray[np.uintp], parts: int, lost: Floats) -> None:
    sums, counts = np.empty(parts), np.empty(parts)
    for s in range(len(values)):
        fill(sums, 0.0)
        fill(counts, 0.0)
        for run in range(values.shape[1]):
            series = values[s, run]
            for t in range(len(part)):
                seen = series[t] == series[t]
                sums[part[t]] += series[t] if seen else 0.0
                counts[part[t]] += seen
        used, samples = 0, 0.0
        for i in range(parts):
            used, samples = used + (counts[i] > 0), samples + counts[i]
            sums[i] /= max(counts[i], 1.0)
        if samples > YEARS_FOR_MEANS * used * values.shape[1]:
            lost[s] = used
            for run in range(values.shape[1]):
                series = values[s, run]
                for t in range(len(part)):
                    series[t] -= sums[part[t]]
