"""Autoregressions of series with gaps, by Burg's method.

Unlike the Yule-Walker equations it takes no zeros for data at the edges, so it also whitens very
smooth series and short runs.
"""

import math

import numpy as np

from xcausal.kernels.jit import Floats, Integers, inner
from xcausal.kernels.linalg import add_scaled, dot, fill, set_scaled

#: Enough for two annual cycles of monthly data.
MAX_ORDER = 26
#: The search ends when this many more lags, a year of months and one, have brought nothing.
PATIENCE = 13


@inner
def find_stretches(series: Floats, edges: Integers) -> int:
    """Write where each stretch without NaN starts and stops. Return the number of edges."""
    gaps = 0
    for t in range(len(series)):
        gaps += series[t] != series[t]
    if gaps == 0:
        edges[0], edges[1] = 0, len(series)
        return 2
    found = 0
    for t in range(len(series) + 1):
        if (t < len(series) and series[t] == series[t]) != (found % 2 == 1):
            edges[found] = t
            found += 1
    return found


@inner
def fit_autoregression(series: Floats, edges: Integers, work: Floats, filters: Floats) -> int:
    """Return the order that AIC picks.

    Row p of ``filters`` becomes the error filter 1, a₁ … a_p of order p. ``work`` is (2, time).
    """
    forward, backward = work[0], work[1]
    set_scaled(forward, 1.0, series)
    set_scaled(backward, 1.0, series)
    samples, energy = 0, 0.0
    for e in range(0, len(edges), 2):
        stretch = series[edges[e] : edges[e + 1]]
        samples += len(stretch)
        energy += 2 * dot(stretch, stretch)
    filters[0, 0], floor = 1.0, 1e-10 * energy
    order, criterion, best = 0, 0.0, 0.0
    for p in range(1, MAX_ORDER + 1):
        pairs, product = 0, 0.0
        for e in range(0, len(edges), 2):
            start, stop = edges[e], edges[e + 1]
            if stop - start >= p:
                energy -= forward[start + p - 1] ** 2 + backward[stop - p] ** 2
                product += dot(forward[start + p : stop], backward[start:stop])
                pairs += stop - start - p
        if pairs < 5 * p or not energy > floor:
            break
        reflection = min(max(-2 * product / energy, -0.9999999), 0.9999999)
        for e in range(0, len(edges), 2):
            late, early = forward[edges[e] + p : edges[e + 1]], backward[edges[e] :]
            for t in range(len(late)):
                late[t], early[t] = late[t] + reflection * early[t], early[t] + reflection * late[t]
        energy *= 1 - reflection**2
        filters[p, 0], filters[p, p] = 1.0, reflection
        for i in range(1, p):
            filters[p, i] = filters[p - 1, i] + reflection * filters[p - 1, p - i]
        criterion += pairs * math.log(1 - reflection**2) + 2
        if criterion < best:
            order, best = p, criterion
        elif p >= order + PATIENCE:
            break
    return order


@inner
def prediction_errors(
    series: Floats, edges: Integers, filters: Floats, order: int, errors: Floats
) -> None:
    """What each step adds to its past, with NaN in the gaps.

    The first steps of a stretch use the past that they have, and are scaled to match the rest.
    """
    fill(errors, np.nan)
    for e in range(0, len(edges), 2):
        stretch, target = series[edges[e] : edges[e + 1]], errors[edges[e] : edges[e + 1]]
        weight = 1.0
        for t in range(order - 1, -1, -1):
            weight *= math.sqrt(1 - filters[t + 1, t + 1] ** 2)
            if t < len(stretch):
                error = 0.0
                for i in range(t + 1):
                    error += filters[t, i] * stretch[t - i]
                target[t] = weight * error
        rest = target[order:]
        set_scaled(rest, 1.0, stretch[order:])
        for i in range(1, order + 1):
            add_scaled(rest, filters[order, i], stretch[order - i :])
