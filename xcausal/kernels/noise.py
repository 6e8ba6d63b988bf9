"""The one-step residuals of a state: their covariance, their memory, and how they vary in size."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from xcausal.kernels.corners import bin_means
from xcausal.kernels.cycles import times_of_day
from xcausal.kernels.jit import Floats, Mask, compiled
from xcausal.kernels.linalg import BLAS_SIZE, aligned, dot, fill, set_scaled, subtract_rows
from xcausal.kernels.products import correlate
from xcausal.kernels.rows import find_edges
from xcausal.kernels.timeline import Timeline

#: Lags of the one-step residuals' autocorrelation.
MEMORY = 12
#: Loudness that is still there after this many steps, a year of months, is taken to last.
LASTING = 12


class Noise(NamedTuple):
    """The one-step residuals of a state."""

    #: (cell, k, k): sums of products.
    covariance: Floats
    #: (cell, k, lag): the autocorrelation at lags 1 … ``MEMORY``.
    memory: Floats
    #: (cell, k, j): how much more k's noise varies when j is far from its mean. 1 if it is steady.
    loudness: Floats
    #: (cell, k, j): the part of it that lasts, as seasonal variance does.
    lasting: Floats
    #: (cell, 2, k): how far from Gaussian k's noise and k itself are. 0 for Gaussian data.
    heaviness: Floats
    #: (cell, time): where a pair of steps starts.
    starts: Mask


def describe_noise(
    series: Floats, starts: Mask, complete: Mask, step: Floats, samples: Floats
) -> Noise:
    """The residuals of (cell, variable, time) series under the one-step response ``step``."""
    cells, size, steps = series.shape
    pairs = starts & np.roll(complete, -1, axis=1)
    pairs[:, -1] = False
    memory, powers = np.empty((cells, size, MEMORY)), np.empty((cells, 2, size, 3))
    covariance, volumes = np.empty((cells, size, size)), np.empty((2, cells, size, size))
    if size < BLAS_SIZE:
        _sum_small(series, pairs, step, covariance, memory, powers, volumes)
    else:
        states = np.empty((size, steps))
        for cell, x in enumerate(series):
            residuals = -step[cell] @ x
            residuals[:, :-1] += x[:, 1:]
            residuals *= pairs[cell]
            covariance[cell] = residuals @ residuals.T
            _memory_and_squares(residuals, x, pairs[cell], states, memory[cell], powers[cell])
            volumes[0, cell] = residuals @ states.T
            volumes[1, cell] = residuals[:, LASTING:] @ states[:, :-LASTING].T
    count = np.maximum(samples, 1)[:, None, None]
    second, third, fourth = powers.transpose(3, 0, 1, 2)
    loudness, lasting = volumes * count / (second[:, 0, :, None] * second[:, 1, None, :])
    # The skewness, or its like for a symmetric heavy tail, scaled so that the product of two is the
    # skewness of the correlation of the two series.
    skewness, excess = abs(third) / second * np.sqrt(count / second), count * fourth / second**2 - 3
    heaviness = np.maximum(skewness, 0.6 * np.sqrt(np.maximum(excess, 0))) / count**0.25
    heaviness = np.ascontiguousarray(heaviness)
    # Within its own sampling error, the noise counts as steady.
    loudness = np.maximum(loudness - count**-0.5, 1)
    lasting = np.clip(lasting, 1, loudness)
    return Noise(covariance, memory / second[:, 0, :, None], loudness, lasting, heaviness, starts)


def daily_loudness(values: Floats, timeline: Timeline) -> Floats:
    """(cell, k, j): the most that a daily cycle of variance can add, as for sunshine.

    It peaks at the lags that join the loudest hours of two (cell, variable, time) series.
    """
    hour = times_of_day(timeline)
    month = 0 if timeline.year_phase is None else (12 * timeline.year_phase).astype(np.intp)
    hours, by_run = hour.max() + 1, (*values.shape[:2], timeline.runs, -1)
    bins = (month * hours + hour).astype(np.uintp)
    power, counts = bin_means((values**2).reshape(by_run), bins, 12 * hours)
    weighted = power * counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    by_hour = power.reshape(*values.shape[:2], 12, hours)
    shifted = (np.roll(by_hour, shift, axis=3).reshape(power.shape) for shift in range(hours))
    return reduce(np.maximum, (each @ weighted.swapaxes(1, 2) for each in shifted))


@compiled
def _sum_small(
    series: Floats,
    pairs: Mask,
    step: Floats,
    covariance: Floats,
    memory: Floats,
    powers: Floats,
    volumes: Floats,
) -> None:
    """What BLAS does for a large state, one cell at a time so that it stays in the cache."""
    cells, size, steps = series.shape
    residuals, states = aligned(size, steps), aligned(size, steps)
    edges = np.empty(steps + 2, np.intp)
    for cell in range(cells):
        x, found = series[cell], find_edges(pairs[cell], edges)
        for k in range(size):
            error = residuals[k]
            set_scaled(error[:-1], 1.0, x[k, 1:])
            subtract_rows(error, step[cell, k], x, 0)
            for e in range(0, found + 1, 2):
                fill(error[edges[e - 1] if e else 0 : edges[e] if e < found else steps], 0.0)
            for j in range(k + 1):
                covariance[cell, k, j] = covariance[cell, j, k] = dot(error, residuals[j])
        _memory_and_squares(residuals, x, pairs[cell], states, memory[cell], powers[cell])
        for k in range(size):
            for j in range(size):
                volumes[0, cell, k, j] = dot(residuals[k], states[j])
                volumes[1, cell, k, j] = dot(residuals[k, LASTING:], states[j])


@compiled
def _memory_and_squares(
    residuals: Floats, series: Floats, pairs: Mask, states: Floats, memory: Floats, powers: Floats
) -> None:
    """Autocorrelate the residuals and square them in place. ``states`` gets the series' squares.

    ``powers`` gets the sums of the second, third and fourth powers of both.
    """
    for k in range(len(residuals)):
        error, x, state = residuals[k], series[k], states[k]
        correlate(error[1:], error, memory[k])
        e2 = x2 = 1e-150
        e3 = e4 = x3 = x4 = 0.0
        for s in range(len(pairs)):
            e, value = error[s], x[s] * pairs[s]
            error[s], state[s] = e * e, value * value
            e2, e3, e4 = e2 + e * e, e3 + e * e * e, e4 + (e * e) ** 2
            x2, x3, x4 = x2 + value * value, x3 + value * value * value, x4 + (value * value) ** 2
        powers[0, k, 0], powers[0, k, 1], powers[0, k, 2] = e2, e3, e4
        powers[1, k, 0], powers[1, k, 1], powers[1, k, 2] = x2, x3, x4
