"""The annual and daily cycles as harmonics."""

import math
from functools import lru_cache

import numpy as np

from xcausal.kernels.jit import Floats, Integers
from xcausal.kernels.timeline import Timeline

ANNUAL_HARMONICS = 4
#: The same as one mean for each half hour. Sunshine has corners that fewer would leave behind.
DAILY_HARMONICS = 24
#: A whole number of years of months or seasons, and of vector registers.
PERIOD = 96
#: The Gregorian calendar repeats after four years, in most centuries.
LEAP_CYCLE_YEARS = 1461 / 365.2425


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
        daily = _waves(
            timeline.day_phase, min(DAILY_HARMONICS, (times_of_day(timeline).max() + 1) // 2)
        )
        # The daily cycle changes with the season. A few months follow that in more detail.
        changing = daily[: 16 if per_year / 24 < timeline.steps <= per_year / 2 else 4]
        columns += daily + [day * year for day in changing for year in columns[:4]]
    kept = [column for column in columns if abs(column).max() > 1e-6]
    cycles = np.array(kept).reshape(len(kept), timeline.steps)
    for period in (PERIOD, round(per_year), round(per_year * LEAP_CYCLE_YEARS)):
        if period >= PERIOD and (abs(cycles[:, period:] - cycles[:, :-period]) < 1e-9).all():
            return np.ascontiguousarray(cycles[:, :period])
    return cycles


@lru_cache(maxsize=2)
def times_of_day(timeline: Timeline) -> Integers:
    """(step,): the number of each step's time of day, which is 0 unless the steps are sub-daily."""
    if timeline.day_phase is None:
        return np.zeros(timeline.steps, np.intp)
    return np.unique(timeline.day_phase.round(6), return_inverse=True)[1]


def _waves(phase: Floats, count: float) -> list[Floats]:
    return [f(2 * np.pi * k * phase) for k in range(1, int(count) + 1) for f in (np.cos, np.sin)]


def slow_harmonics(timeline: Timeline, memory: Floats) -> Floats:
    """How many of the harmonics bias a regression as the terms of a trend do.

    It is for red noise with each lag-1 correlation in ``memory``. To daily weather the annual cycle
    is as slow as a trend.
    """
    if not has_fine_steps(timeline):
        return np.zeros_like(memory)
    cycles, r = harmonics(timeline), memory.clip(0, 0.999)[:, None]
    turn = np.einsum("it,it->i", cycles[:, 1:], cycles[:, :-1]) / (cycles**2).sum(axis=1)
    return ((1 - r) * (turn - r) / (1 - 2 * r * turn + r**2)).sum(axis=1).clip(0)


def has_fine_steps(timeline: Timeline) -> bool:
    known = timeline.anomalies and timeline.year_phase is not None
    return known and (timeline.steps_per_year or 0) > 12
