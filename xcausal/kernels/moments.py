"""Lagged second moments, on which every fit rests.

No lag matrix is built. One row of dot products costs O(T·K), and everything else follows from
what enters and leaves at the edges of each unbroken stretch of rows. Series hold 0 in their gaps.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from xcausal.kernels.jit import Floats, Integers, Mask, compiled, inner
from xcausal.kernels.linalg import (
    BLAS_SIZE,
    add_product,
    add_scaled,
    dot,
    entries_first,
    entries_last,
    fill,
    set_scaled,
)

#: From this many variables and lags on, Fourier transforms beat a matrix product for each lag,
#: if the record is long enough to cut into many pieces.
FOURIER_SIZE, FOURIER_LAGS = 128, 10


@inner
def correlate(late: Floats, early: Floats, sums: Floats) -> None:
    """sums[k] = Σ late[s + k]·early[s], over every s that both series have."""
    done = 0
    while len(sums) - done > 4 and min(len(early), len(late) - done) > 100:
        _correlate_twelve(late[done:], early, sums[done : done + 12])
        done += 12
    for k in range(done, len(sums)):
        sums[k] = dot(late[k : k + len(early)], early)


@inner
def _correlate_twelve(late: Floats, early: Floats, sums: Floats) -> None:
    """Four shifts of one series against three of the other: twelve lags for seven loads."""
    shared = min(len(early) - 8, len(late) - 11) // 8 * 8
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = 0.0
    for s in range(shared):
        x0, x1, x2, x3 = late[s + 8], late[s + 9], late[s + 10], late[s + 11]
        a, b, c = early[s + 8], early[s + 4], early[s]
        a0, a1, a2, a3 = a0 + a * x0, a1 + a * x1, a2 + a * x2, a3 + a * x3
        b0, b1, b2, b3 = b0 + b * x0, b1 + b * x1, b2 + b * x2, b3 + b * x3
        c0, c1, c2, c3 = c0 + c * x0, c1 + c * x1, c2 + c * x2, c3 + c * x3
    inside = (a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3)
    for k in range(len(sums)):
        first = 8 - k // 4 * 4
        rest = early[first + shared : len(late) - k]
        sums[k] = inside[k] + dot(early[:first], late[k:]) + dot(rest, late[first + shared + k :])


@inner
def total(series: Floats) -> float:
    result = 0.0
    for s in range(len(series)):
        result += series[s]
    return result


@inner
def find_edges(rows: Mask, edges: Integers) -> int:
    """Write where each stretch of True starts and stops, in turn. Return the number of edges."""
    count = 0
    for s in range(len(rows)):
        count += rows[s]
    first = 0
    while first < len(rows) and not rows[first]:
        first += 1
    leading, unbroken = rows[first : first + count], 0
    for s in range(len(leading)):
        unbroken += leading[s]
    if unbroken == count:
        edges[0], edges[1] = first, first + count
        return 2 if count else 0
    found = 0
    for s in range(first, len(rows) + 1):
        if (s < len(rows) and rows[s]) != (found % 2 == 1):
            edges[found] = s
            found += 1
    return found


def lagged_products(late: Floats, early: Floats, lags: int) -> Floats:
    """Σ late[k, s + lag]·early[j, s] as (cell, lag, k, j), from two (cell, variable, time) arrays.

    Either may have one cell for all.
    """
    cells, effects, causes = max(len(late), len(early)), late.shape[1], early.shape[1]
    if min(effects, causes) < BLAS_SIZE:
        products = np.empty((effects, causes, cells, lags))
        _lagged_products(np.ascontiguousarray(late), np.ascontiguousarray(early), products)
        return entries_last(products)
    products = np.empty((cells, lags, effects, causes))
    if min(effects, causes) >= FOURIER_SIZE and FOURIER_LAGS <= lags <= early.shape[-1] / 80:
        for cell, result in enumerate(products):
            _products_by_frequency(late[cell % len(late)], early[cell % len(early)], result)
        return products
    for lag in range(lags):
        ahead = late[..., lag : lag + early.shape[-1]]
        np.matmul(ahead, early[..., : ahead.shape[-1]].swapaxes(1, 2), out=products[:, lag])
    return products


def _products_by_frequency(late: Floats, early: Floats, products: Floats) -> None:
    """One cell's (lag, k, j) products, for the work of about three lags however many there are.

    Time is cut into short pieces. The transform of a piece turns its correlation at every lag into
    one product at each frequency, and summing those over the pieces is a matrix product.
    """
    lags = len(products)
    width = 4 * lags
    piece = width - lags + 1
    pieces = -(-early.shape[1] // piece)

    def spectra(series: Floats, length: int) -> NDArray[np.complex128]:
        """(frequency, variable, piece), of the ``length`` steps from the start of each piece."""
        padded = np.zeros((len(series), pieces * piece + lags - 1))
        padded[:, : series.shape[1]] = series[:, : padded.shape[1]]
        windows = sliding_window_view(padded, length, axis=1)[:, : pieces * piece : piece]
        return np.ascontiguousarray(np.fft.rfft(windows, width).transpose(2, 0, 1))

    ahead, behind = spectra(late, width), spectra(early, piece).view(float).swapaxes(1, 2)
    # Seen as pairs of reals, a·b gives the real part of a·conj(b), and (−i·a)·b its imaginary part.
    unit = np.eye(len(ahead))
    inverse = np.fft.irfft(np.concatenate([unit, 1j * unit]), width)[:, :lags].T
    for first in range(0, len(late), FOURIER_SIZE):
        some = ahead[:, first : first + FOURIER_SIZE]
        parts = np.stack([some, -1j * some]).view(float) @ behind
        flat = inverse @ parts.reshape(inverse.shape[1], -1)
        products[:, first : first + FOURIER_SIZE] = flat.reshape(lags, -1, len(early))


@compiled
def _lagged_products(late: Floats, early: Floats, products: Floats) -> None:
    effects, causes, cells, _ = products.shape
    for cell in range(cells):
        for k in range(effects):
            for j in range(causes):
                a, b = late[cell % len(late), k], early[cell % len(early), j]
                correlate(a, b, products[k, j, cell])


def complete_steps(values: Floats) -> Mask:
    """(cell, time): where every variable of (cell, variable, time) values has data."""
    complete = np.ones((len(values), values.shape[2]), bool)
    _strike_gaps(np.ascontiguousarray(values), complete)
    return complete


@compiled
def _strike_gaps(values: Floats, complete: Mask) -> None:
    for cell in range(len(values)):
        for v in range(values.shape[1]):
            series, steps = values[cell, v], complete[cell]
            for t in range(len(series)):
                steps[t] &= series[t] == series[t]


def zero_outside(series: Floats, rows: Mask) -> Floats:
    """(cell, variable, time) series with 0 where the (cell, time) mask is False."""
    return series if rows.all() else np.where(rows[:, None], series, 0.0)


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


def whole_windows(valid: Mask, width: int) -> Mask:
    """The steps of a (cell, time) mask at which ``width`` valid steps in a row begin."""
    whole = np.zeros_like(valid)
    fits = max(0, valid.shape[-1] - width + 1)
    whole[:, :fits] = True
    if not valid.all():
        gaps = np.pad((~valid).cumsum(axis=-1, dtype=np.int32), ((0, 0), (1, 0)))
        whole[:, :fits] = gaps[:, width:] == gaps[:, :fits]
    return whole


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
