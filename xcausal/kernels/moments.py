"""Lagged second moments, on which every fit rests.

No lag matrix is built. One row of dot products costs O(T·K), and everything else follows from
what enters and leaves at the edges of each unbroken stretch of rows. Series hold 0 in their gaps.
"""

from typing import NamedTuple

import numpy as np

from xcausal.kernels.jit import Floats, Mask, compiled, inner
from xcausal.kernels.linalg import (
    add_product,
    add_scaled,
    entries_first,
    entries_last,
    fill,
    set_scaled,
    total,
)
from xcausal.kernels.products import lagged_products
from xcausal.kernels.rows import find_edges, zero_outside


class PairMoments(NamedTuple):
    """Centred sums over the pairs of steps (s, s + lag). Each starts with the axes (cell, lag)."""

    samples: Floats
    #: (…, j, j): of the state at s.
    start: Floats
    #: (…, k, j): of k at s + lag with j at s.
    cross: Floats
    #: (…, k): the squares of the state at s + lag.
    end: Floats


def pair_moments(
    series: Floats, starts: Mask, ends: Mask, lags: int, products: Floats | None = None
) -> PairMoments:
    """Moments of (cell, variable, time) series for lags 0 … ``lags`` − 1.

    A pair counts if s is in ``starts`` and s + lag in ``ends``: (cell, time) masks, the first
    within the second. ``series`` is 0 outside ``ends``. Pass its `pair_products` if they are known.
    """
    if products is None:
        products = pair_products(series, starts, ends, lags)
    raw = entries_first(products[:, :lags])
    count, end = np.empty(raw.shape[2:]), np.empty(raw.shape[1:])
    start, cross = np.empty_like(raw), np.empty_like(raw)
    _slide_pairs(series, starts, ends, raw, count, start, cross, end)
    return PairMoments(count, entries_last(start), entries_last(cross), end.transpose(1, 2, 0))


def pair_products(series: Floats, starts: Mask, ends: Mask, lags: int) -> Floats:
    return lagged_products(series, series if starts is ends else zero_outside(series, starts), lags)


@compiled
def _slide_pairs(
    series: Floats,
    starts: Mask,
    ends: Mask,
    raw: Floats,
    count: Floats,
    start: Floats,
    cross: Floats,
    end: Floats,
) -> None:
    """From lag to lag, a step enters or leaves the pairs at each edge of a stretch."""
    cells, size, steps = series.shape
    lags = count.shape[1]
    edges, signs, weighted = np.empty(steps + 2, np.intp), np.empty(lags), np.empty(lags)
    state, start_sum, end_sum = (
        np.empty((size, lags)),
        np.empty((size, lags)),
        np.empty((size, lags)),
    )
    less_start, less_end = np.empty(lags), np.empty(lags)
    for cell in range(cells):
        x, pairs = series[cell], count[cell]
        # Each array first holds its value at lag 0, then its changes.
        fill(pairs, 0.0)
        found = find_edges(starts[cell], edges)
        for k in range(size):
            fill(start_sum[k], 0.0)
            fill(end_sum[k], 0.0)
            fill(end[k, cell], 0.0)
            for j in range(size):
                fill(start[k, j, cell], 0.0)
                start[k, j, cell, 0] = raw[k, j, cell, 0]
            for e in range(found):
                sign, passed = 2.0 * (e % 2) - 1, x[k, edges[e] : edges[e] + lags - 1]
                for i in range(len(passed)):
                    end_sum[k, i + 1] += sign * passed[i]
                    end[k, cell, i + 1] += sign * passed[i] ** 2
                if e % 2:
                    start_sum[k, 0] += total(x[k, edges[e - 1] : edges[e]])
                    pairs[0] += edges[e] - edges[e - 1] if k == 0 else 0
            end_sum[k, 0], end[k, cell, 0] = start_sum[k, 0], raw[k, k, cell, 0]
        for e in range(find_edges(ends[cell], edges)):
            reach = min(lags, edges[e] + 1)
            signs[0] = 0.0
            for lag in range(1, reach):
                signs[lag] = (1.0 - 2 * (e % 2)) * starts[cell, edges[e] - lag]
            add_scaled(pairs[:reach], 1.0, signs)
            for k in range(size):
                state[k, 0] = 0.0
                for lag in range(1, reach):
                    state[k, lag] = x[k, edges[e] - lag]
            for k in range(size if reach > 1 else 0):
                for lag in range(reach):
                    weighted[lag] = signs[lag] * state[k, lag]
                add_scaled(start_sum[k, :reach], 1.0, weighted)
                for j in range(size):
                    add_product(start[k, j, cell, :reach], weighted, state[j])
        _accumulate(pairs)
        for k in range(size):
            _accumulate(start_sum[k])
            _accumulate(end_sum[k])
            _accumulate(end[k, cell])
        for k in range(size):
            for lag in range(lags):
                share = -1 / max(pairs[lag], 1.0)
                less_start[lag], less_end[lag] = share * start_sum[k, lag], share * end_sum[k, lag]
            add_product(end[k, cell], less_end, end_sum[k])
            for j in range(size):
                _accumulate(start[k, j, cell])
                add_product(start[k, j, cell], less_start, start_sum[j])
                set_scaled(cross[k, j, cell], 1.0, raw[k, j, cell])
                add_product(cross[k, j, cell], less_end, start_sum[j])


@inner
def _accumulate(changes: Floats) -> None:
    running = 0.0
    for i in range(len(changes)):
        running += changes[i]
        changes[i] = running


class WindowMoments(NamedTuple):
    """Moments of the columns series[v, s + i] over the rows s, for offsets i within a window."""

    #: (cell,)
    samples: Floats
    #: (cell, variable, offset)
    mean: Floats
    #: (cell, variable, offset, variable, offset), centred.
    gram: Floats


def window_moments(
    series: Floats, rows: Mask, width: int, products: Floats | None = None
) -> WindowMoments:
    """The Gram matrix of windows of (cell, variable, time) series, which may have one cell for all.

    ``rows`` is (cell, time), True where a window begins. No window may pass the end. Pass
    the series' `pair_products` if they are known: without gaps they save a pass over the data.
    """
    cells, size = len(rows), series.shape[1]
    fits = max(0, series.shape[-1] - width + 1)
    if rows[:, :fits].all():
        whole = lagged_products(series, series, width) if products is None else products[:, :width]
        first_row = whole - lagged_products(series[..., fits:], series[..., fits:], width)
    else:
        first_row = lagged_products(series, zero_outside(series, rows), width)
    moments = WindowMoments(
        np.empty(cells), np.empty((cells, size, width)), np.empty((cells, size, width, size, width))
    )
    _slide_windows(series, rows, entries_first(first_row), *moments)
    return moments


@compiled
def _slide_windows(
    series: Floats, rows: Mask, first_row: Floats, count: Floats, mean: Floats, gram: Floats
) -> None:
    cells, size, width = mean.shape
    edges, diagonals = np.empty(rows.shape[1] + 2, np.intp), np.empty(2 * width - 1)
    for cell in range(cells):
        x, means, source = series[cell % len(series)], mean[cell], cell % first_row.shape[2]
        found = find_edges(rows[cell], edges)
        used = 0
        for e in range(found):
            used += edges[e] * (2 * (e % 2) - 1)
        count[cell], share = used, 1 / max(used, 1)
        for v in range(size):
            fill(means[v], 0.0)
            for e in range(0, found, 2):
                running = total(x[v, edges[e] : edges[e + 1]])
                means[v, 0] += running * share
                for i in range(width - 1):
                    running += x[v, edges[e + 1] + i] - x[v, edges[e] + i]
                    means[v, i + 1] += running * share
        for v in range(size):
            for w in range(size):
                # Row i is the part of ``diagonals`` that begins at width - 1 - i.
                for i in range(width):
                    diagonals[width - 1 - i] = first_row[v, w, source, i]
                    diagonals[width - 1 + i] = first_row[w, v, source, i]
                for i in range(width):
                    row, centred = diagonals[width - 1 - i :], gram[cell, v, i, w]
                    for j in range(width):
                        centred[j] = row[j] - used * means[v, i] * means[w, j]
                    for e in range(0, found if i < width - 1 else 0, 2):
                        leaves, enters = x[w, edges[e] :], x[w, edges[e + 1] :]
                        left, entered = x[v, edges[e] + i], x[v, edges[e + 1] + i]
                        for j in range(width - 1):
                            row[j] += entered * enters[j] - left * leaves[j]
