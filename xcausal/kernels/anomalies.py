"""Remove each series' mean, trend, annual cycle and daily cycle, by least squares."""

import math
from collections.abc import Iterator

import numpy as np

from xcausal.kernels.cycles import harmonics
from xcausal.kernels.jit import Floats, Integers, Mask, compiled, inner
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

#: A record counts as long, and its trend as cubic, from this many steps or years.
LONG_STEPS, LONG_YEARS = 120, 30
#: Pooled runs of this many years each have their own climate.
OWN_CLIMATE_YEARS = 10


def remove_climate(values: Floats, spans: Integers, timeline: Timeline) -> tuple[Floats, Floats]:
    """Turn (cell, variable, run, step) values into anomalies in place.

    ``spans`` is (cell, variable, 2): the first step with data, and one past the last. Returns the
    number of parameters that each series lost, and how many of them describe its mean and trend.
    """
    removed, trend = np.zeros((2, *values.shape[:2]))
    for cells, climates in by_climate(values, timeline):
        each = spans[cells].reshape(-1, 2).repeat(climates.shape[2], axis=0)
        degrees, ranks = _trend_degrees(each[:, 1] - each[:, 0], timeline), np.zeros(len(each))
        series = climates.reshape(-1, *climates.shape[3:])
        _subtract_fit(series, harmonics(timeline), timeline.steps, each, degrees, ranks)
        removed[cells] = ranks.reshape(climates.shape[:3]).sum(axis=2)
        trend[cells] = np.minimum(degrees + 1, ranks).reshape(climates.shape[:3]).sum(axis=2)
    if timeline.anomalies and timeline.detrend == "ensemble_mean":
        members = (~np.isnan(values)).sum(axis=2, keepdims=True)
        # A lone member is its own ensemble mean, and says nothing.
        values -= np.nansum(values, axis=2, keepdims=True) / np.where(members > 1, members, np.nan)
        removed += (members > 1).sum(axis=(2, 3))
    return removed, trend


def by_climate(values: Floats, timeline: Timeline) -> Iterator[tuple[Integers, Floats]]:
    """Some cells of (cell, variable, run, step) values at a time, to be changed in place.

    Each comes as its numbers and a (cell, variable, climate, run, step) array: long runs have a
    climate each, and short ones share one.
    """
    own = _has_long_runs(values, timeline)
    for cells, climates in ((own, timeline.runs), (~own, 1)):
        if cells.any():
            part = values if cells.all() else values[cells]
            yield np.flatnonzero(cells), part.reshape(*part.shape[:2], climates, -1, part.shape[-1])
            if part is not values:
                values[cells] = part


def _has_long_runs(values: Floats, timeline: Timeline) -> Mask:
    """(cell,): whether at least half of the runs with data are long. The axis may be far longer."""
    per_year = timeline.steps_per_year
    long = OWN_CLIMATE_YEARS * per_year - 1 if per_year else LONG_STEPS - 1
    if timeline.runs == 1 or timeline.steps <= long:
        return np.zeros(len(values), bool)
    seen = ~np.isnan(values)
    present = seen.any(axis=-1)
    lengths = seen.shape[-1] - seen[..., ::-1].argmax(axis=-1) - seen.argmax(axis=-1)
    return np.asarray(2 * (present & (lengths > long)).sum(axis=(1, 2)) >= present.sum(axis=(1, 2)))


def _trend_degrees(lengths: Integers, timeline: Timeline) -> Integers:
    if not timeline.anomalies or timeline.detrend == "ensemble_mean":
        return np.zeros_like(lengths)
    if timeline.detrend != "auto":
        return np.full_like(lengths, timeline.detrend)
    long = min(LONG_STEPS, LONG_YEARS * (timeline.steps_per_year or LONG_STEPS))
    return np.where(lengths >= long, 3, 1)


@compiled
def _subtract_fit(
    values: Floats, cycles: Floats, steps: int, spans: Integers, degrees: Integers, ranks: Floats
) -> None:
    """One fit for each series of (series, run, step) values, shared by its runs."""
    period = cycles.shape[1]
    most = 1
    for s in range(len(degrees)):
        most = max(most, degrees[s] + 1)
    trend, work = aligned(most, steps), aligned(4, steps)
    most += len(cycles)
    gram, weights = np.empty((most, most)), np.empty(most)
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
            _build_trend(trend[: degree + 1], first, stop)
            size = degree + 1 + len(cycles)
        # Neighbouring series mostly share their gaps, and with them the factor.
        if changed:
            for i in range(degree + 1):
                _set_product(weighted, counts, trend[i])
                _project(weighted, trend[: degree + 1], cycles, folded, gram[i])
            _fold(counts, folded)
            for i in range(len(cycles)):
                _set_product(weighted[:period], folded, cycles[i])
                for j in range(i, len(cycles)):
                    gram[degree + 1 + i, degree + 1 + j] = dot(cycles[j], weighted)
            rank = factor(gram, size, size, 1e-10 * gram[0, 0])
        _project(sums, trend[: degree + 1], cycles, folded, weights)
        forward_substitute(gram, weights[:size])
        back_substitute(gram, weights[:size])
        fill(folded, 0.0)
        subtract_rows(folded, weights[degree + 1 : size], cycles, 0)
        for run in range(values.shape[1]):
            series = values[s, run, :steps]
            subtract_rows(series, weights[: degree + 1], trend, 0)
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
def _build_trend(trend: Floats, first: int, stop: int) -> None:
    """Chebyshev polynomials over the span."""
    slope = 2 / max(stop - 1 - first, 1)
    for t in range(trend.shape[1]):
        position = min(max((t - first) * slope - 1, -1.0), 1.0)
        previous, current = position, 1.0
        for i in range(len(trend)):
            trend[i, t] = current
            previous, current = current, 2 * position * current - previous


@inner
def _project(series: Floats, trend: Floats, cycles: Floats, folded: Floats, sums: Floats) -> None:
    """The series' products with the rows of ``trend``, then with those of ``cycles``."""
    for i in range(len(trend)):
        sums[i] = dot(series, trend[i])
    _fold(series, folded)
    for i in range(len(cycles)):
        sums[len(trend) + i] = dot(folded, cycles[i])


@inner
def _fold(series: Floats, folded: Floats) -> None:
    """Add up the periods of the series."""
    set_scaled(folded, 1.0, series)
    for start in range(len(folded), len(series), len(folded)):
        add_scaled(folded[: len(series) - start], 1.0, series[start:])


@inner
def _set_product(target: Floats, a: Floats, b: Floats) -> None:
    for t in range(len(target)):
        target[t] = a[t] * b[t]
