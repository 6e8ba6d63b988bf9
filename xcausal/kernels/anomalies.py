"""Remove each series' mean, trend, annual cycle and daily cycle, in one least-squares fit."""

import math
from functools import lru_cache

import numpy as np

from xcausal.kernels.jit import Floats, Integers, compiled, inner
from xcausal.kernels.linalg import (
    add_scaled,
    aligned,
    back_substitute,
    dot,
    factor,
    fill,
    forward_substitute,
    set_scaled,
    subtract_rows,
    total,
)
from xcausal.kernels.timeline import Timeline

ANNUAL_HARMONICS = 4
#: The same as one mean for each half hour. Sunshine has corners that fewer would leave behind.
DAILY_HARMONICS = 24
#: A whole number of years of months or seasons, and of vector registers.
PERIOD = 96
#: A record counts as long, and its trend as cubic, from this many steps or years.
LONG_STEPS, LONG_YEARS = 120, 30
#: Pooled runs of this many years each have their own climate.
OWN_CLIMATE_YEARS = 10


def remove_climate(values: Floats, spans: Integers, timeline: Timeline) -> tuple[Floats, Integers]:
    """Turn (series, run, step) values into anomalies in place.

    ``spans`` is (series, 2): the first step with data, and one past the last. Returns the number of
    parameters that each series lost, and how many of them describe its mean and trend.
    """
    series, runs, steps = values.shape
    per_year = timeline.steps_per_year
    degrees = _trend_degrees(spans[:, 1] - spans[:, 0], timeline)
    if timeline.steps >= (OWN_CLIMATE_YEARS * per_year - 1e-6 if per_year else LONG_STEPS):
        fits, spans, degrees = runs, spans.repeat(runs, axis=0), degrees.repeat(runs)
    else:
        fits = 1
    ranks = np.zeros(series * fits)
    _subtract_fit(
        values.reshape(series * fits, -1, steps),
        _cycles(timeline),
        timeline.steps,
        spans,
        degrees,
        ranks,
    )
    removed = ranks.reshape(series, fits).sum(axis=1)
    if timeline.anomalies and timeline.detrend == "ensemble_mean":
        members = (~np.isnan(values)).sum(axis=1, keepdims=True)
        # A lone member is its own ensemble mean, and says nothing.
        values -= np.nansum(values, axis=1, keepdims=True) / np.where(members > 1, members, np.nan)
        removed += (members > 1).sum(axis=(1, 2))
    return removed, (degrees + 1).reshape(series, fits).sum(axis=1)


def _trend_degrees(lengths: Integers, timeline: Timeline) -> Integers:
    if not timeline.anomalies or timeline.detrend == "ensemble_mean":
        return np.zeros_like(lengths)
    if timeline.detrend != "auto":
        return np.full_like(lengths, timeline.detrend)
    long = min(LONG_STEPS, LONG_YEARS * (timeline.steps_per_year or LONG_STEPS))
    return np.where(lengths >= long, 3, 1)


@lru_cache(maxsize=2)
def _cycles(timeline: Timeline) -> Floats:
    """(column, step): the harmonics that span the annual and daily cycles.

    Where they repeat exactly, only the first `PERIOD` steps are given.
    """
    per_year, period = timeline.steps_per_year, timeline.steps
    columns: list[Floats] = []
    if timeline.anomalies and per_year and per_year > 1:
        if per_year <= 12 and per_year == round(per_year):
            # Every harmonic: the same as one mean for each month.
            columns = _harmonics(np.arange(timeline.steps) % per_year / per_year, per_year // 2)
            period = PERIOD if PERIOD % per_year == 0 else period
        elif timeline.year_phase is not None:
            resolved = math.ceil(ANNUAL_HARMONICS * min(1, timeline.steps / per_year))
            columns = _harmonics(timeline.year_phase, resolved)
    if timeline.anomalies and timeline.day_phase is not None:
        daily = _harmonics(timeline.day_phase, min(DAILY_HARMONICS, _per_day(timeline) // 2))
        # The daily cycle changes with the season.
        columns += daily + [day * year for day in daily[:4] for year in columns[:4]]
    kept = [column for column in columns if abs(column).max() > 1e-6]
    return np.ascontiguousarray(np.array(kept).reshape(len(kept), timeline.steps)[:, :period])


def _per_day(timeline: Timeline) -> int:
    return len(np.unique(np.round(np.asarray(timeline.day_phase), 6)))


def _harmonics(phase: Floats, count: float) -> list[Floats]:
    return [f(2 * np.pi * k * phase) for k in range(1, int(count) + 1) for f in (np.cos, np.sin)]


@compiled
def _subtract_fit(
    values: Floats, cycles: Floats, steps: int, spans: Integers, degrees: Integers, ranks: Floats
) -> None:
    """One fit for each series of (series, run, step) values, shared by its runs."""
    period = cycles.shape[1]
    most = 1
    for s in range(len(degrees)):
        most = max(most, degrees[s] + 1)
    most += len(cycles)
    basis, gram, weights = aligned(most, steps), np.empty((most, most)), np.empty(most)
    work = aligned(4, steps)
    counts, known_counts, weighted = work[1], work[2], work[3]
    first = stop = degree = size = rank = -1
    folded = aligned(1, period)[0]
    was_whole = False
    for s in range(len(values)):
        if spans[s, 0] >= spans[s, 1]:
            continue
        whole = values.shape[1] == 1 and not math.isnan(total(values[s, 0, :steps]))
        changed = not (whole and was_whole) and _sum_runs(values[s], work[0], counts, known_counts)
        sums, was_whole = values[s, 0, :steps] if whole else work[0], whole
        if spans[s, 0] != first or spans[s, 1] != stop or degrees[s] != degree:
            first, stop, degree, changed = spans[s, 0], spans[s, 1], degrees[s], True
            size = degree + 1 + len(cycles)
            _build_basis(basis, cycles, first, stop, degree)
        # Neighbouring series mostly share their gaps, and with them the factor.
        if changed:
            for i in range(size):
                for t in range(steps):
                    weighted[t] = counts[t] * basis[i, t]
                for j in range(i, size):
                    gram[i, j] = dot(weighted, basis[j])
            rank = factor(gram, size, size, 1e-10 * gram[0, 0])
        set_scaled(folded, 1.0, sums)
        for start in range(period, steps, period):
            add_scaled(folded[: steps - start], 1.0, sums[start:])
        for i in range(size):
            weights[i] = dot(sums, basis[i]) if i <= degree else dot(folded, cycles[i - degree - 1])
        forward_substitute(gram, weights[:size])
        back_substitute(gram, weights[:size])
        fill(folded, 0.0)
        subtract_rows(folded, weights[degree + 1 : size], cycles, 0)
        for run in range(values.shape[1]):
            series = values[s, run, :steps]
            subtract_rows(series, weights[: degree + 1], basis, 0)
            for start in range(0, steps, period):
                add_scaled(series[start : start + period], 1.0, folded)
        ranks[s] = rank


@inner
def _sum_runs(runs: Floats, sums: Floats, counts: Floats, known_counts: Floats) -> bool:
    """Sum and count the runs at each step. Return whether the counts have changed."""
    for run in range(len(runs)):
        for t in range(len(sums)):
            value = runs[run, t]
            sums[t] = (sums[t] if run else 0.0) + (value if value == value else 0.0)
            counts[t] = (counts[t] if run else 0.0) + (1.0 if value == value else 0.0)
    differences = 0
    for t in range(len(sums)):
        differences += counts[t] != known_counts[t]
        known_counts[t] = counts[t]
    return differences > 0


@inner
def _build_basis(basis: Floats, cycles: Floats, first: int, stop: int, degree: int) -> None:
    """Chebyshev polynomials over the span, then the cycles."""
    slope = 2 / max(stop - 1 - first, 1)
    for t in range(basis.shape[1]):
        position = min(max((t - first) * slope - 1, -1.0), 1.0)
        previous, current = position, 1.0
        for i in range(degree + 1):
            basis[i, t] = current
            previous, current = current, 2 * position * current - previous
    for i in range(len(cycles)):
        for start in range(0, basis.shape[1], cycles.shape[1]):
            set_scaled(basis[degree + 1 + i, start : start + cycles.shape[1]], 1.0, cycles[i])
