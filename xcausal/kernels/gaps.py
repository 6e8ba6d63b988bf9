"""Fill short gaps, so that one missing value does not cost every window that holds it."""

import numpy as np

from xcausal.kernels.autoregression import MAX_ORDER, find_stretches, fit_autoregression
from xcausal.kernels.jit import Floats, Integers, compiled, inner
from xcausal.kernels.linalg import dot
from xcausal.kernels.timeline import SHORT_GAP

ROUNDS, SWEEPS = 2, 8


def fill_short_gaps(values: Floats) -> Floats:
    """(…, time) anomalies with each gap of up to ``SHORT_GAP`` steps filled. The input is kept.

    A gap takes its expected value, given both sides, under the series' own autoregression. A zero
    would be a spike in a smooth series, and spikes at the same steps in two series read as a link.
    """
    if not np.isnan(values).any():
        return values
    filled = np.array(values, order="C")
    _fill(filled.reshape(-1, filled.shape[-1]))
    return filled


@compiled
def _fill(values: Floats) -> None:
    steps = values.shape[1]
    edges, holes = np.empty(steps + 2, np.intp), np.empty(steps, np.intp)
    work, filters = np.empty((2, steps)), np.empty((MAX_ORDER + 1, MAX_ORDER + 1))
    stencil = np.empty(2 * MAX_ORDER + 1)
    for s in range(len(values)):
        series = values[s]
        count = _bridge(series, edges[: find_stretches(series, edges)], holes)
        stretches = edges[: find_stretches(series, edges)]
        for _ in range(ROUNDS if count else 0):
            order = fit_autoregression(series, stretches, work, filters)
            taps = filters[order, : order + 1]
            for k in range(order + 1):
                stencil[order + k] = stencil[order - k] = dot(taps[k:], taps) / dot(taps, taps)
            stencil[order] = 0.0
            memory = -filters[1, 1] if order else 0.0
            _relax(series, holes[:count], stencil[: 2 * order + 1], memory)


@inner
def _bridge(series: Floats, edges: Integers, holes: Integers) -> int:
    """Draw a straight line across each short gap. Write the filled steps, and count them."""
    count = 0
    for e in range(1, len(edges) - 1, 2):
        before, after = edges[e] - 1, edges[e + 1]
        if after - before <= SHORT_GAP + 1:
            slope = (series[after] - series[before]) / (after - before)
            for t in range(before + 1, after):
                series[t], holes[count] = series[before] + slope * (t - before), t
                count += 1
    return count


@inner
def _relax(series: Floats, holes: Integers, stencil: Floats, memory: float) -> None:
    """Gauss-Seidel sweeps toward the values that minimise the squared prediction errors."""
    reach = len(stencil) // 2
    for _ in range(SWEEPS):
        for h in range(len(holes)):
            t, value = holes[h], np.nan
            if reach <= t < len(series) - reach:
                value = -dot(stencil, series[t - reach :])
            if value != value:
                # Beside a long gap or an end, only the nearest neighbours are sure to exist.
                value = memory / (1 + memory**2) * (series[t - 1] + series[t + 1])
            series[t] = value
