"""Lagged second moments, on which every fit rests.

No lag matrix is built. One row of dot products costs O(T·K), and everything else follows from
what enters and leaves at the edges of each unbroken stretch of rows. Series hold 0 in their gaps.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from xcausal.kernels.jit import Floats, Integers, Mask, compiled, inner
from xcausal.kernels.linalg import BLAS_SIZE, add_scaled, dot, fill, set_scaled

#: From this many variables and lags on, Fourier transforms beat a matrix product for each lag,
#: if the record is long enough to cut into many pieces.
FOURIER_SIZE, FOURIER_LAGS = 128, 10


@inner
def correlate(late: Floats, early: Floats, sums: Floats) -> None:
    """sums[k] = Σ late[s + k]·early[s], over every s that both series have."""
    lags = len(sums)
    done = 0
    # Eight lags share each pass over the data. The last pass may repeat a few.
    while lags >= 8 and lags - done > 2:
        k = min(done, lags - 8)
        ahead = late[k:]
        shared = max(0, min(len(early), len(ahead) - 7))
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
        for s in range(shared):
            value = early[s]
            s0 += value * ahead[s]
            s1 += value * ahead[s + 1]
            s2 += value * ahead[s + 2]
            s3 += value * ahead[s + 3]
            s4 += value * ahead[s + 4]
            s5 += value * ahead[s + 5]
            s6 += value * ahead[s + 6]
            s7 += value * ahead[s + 7]
        block = sums[k : k + 8]
        block[0], block[1], block[2], block[3] = s0, s1, s2, s3
        block[4], block[5], block[6], block[7] = s4, s5, s6, s7
        for s in range(shared, min(len(early), len(ahead))):
            add_scaled(block[: len(ahead) - s], early[s], ahead[s:])
        done = k + 8
    for k in range(done, lags):
        sums[k] = dot(late[k : k + len(early)], early)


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
    products = np.empty((max(len(late), len(early)), lags, late.shape[1], early.shape[1]))
    if min(products.shape[2:]) < BLAS_SIZE:
        _lagged_products(np.ascontiguousarray(late), np.ascontiguousarray(early), products)
        return products
    if min(products.shape[2:]) >= FOURIER_SIZE and FOURIER_LAGS <= lags <= early.shape[-1] / 80:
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
    cells, lags, effects, causes = products.shape
    sums = np.empty(lags)
    for cell in range(cells):
        for k in range(effects):
            for j in range(causes):
                correlate(late[cell % len(late), k], early[cell % len(early), j], sums)
                for lag in range(lags):
                    products[cell, lag, k, j] = sums[lag]


def complete_steps(values: Floats) -> Mask:
    """(cell, time): where every variable of (cell, variable, time) values has data."""
    return np.asarray(~np.isnan(values).any(axis=1))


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


def pair_moments(series: Floats, starts: Mask, ends: Mask, lags: int) -> PairMoments:
    """Moments of (cell, variable, time) series for lags 0 … ``lags`` − 1.

    A pair counts if s is in ``starts`` and s + lag in ``ends``: (cell, time) masks, the first
    within the second. ``series`` is 0 outside ``ends``.
    """
    early = series if starts is ends else zero_outside(series, starts)
    cross = lagged_products(series, early, lags)
    moments = PairMoments(
        np.empty(cross.shape[:2]), np.empty_like(cross), cross, np.empty(cross.shape[:3])
    )
    _slide_pairs(series, starts, ends, *moments)
    return moments


@compiled
def _slide_pairs(
    series: Floats,
    starts: Mask,
    ends: Mask,
    count: Floats,
    start: Floats,
    cross: Floats,
    end: Floats,
) -> None:
    cells, size, steps = series.shape
    start_edges, end_edges = np.empty(steps + 2, np.intp), np.empty(steps + 2, np.intp)
    start_sum, end_sum, end_squares = np.empty(size), np.empty(size), np.empty(size)
    state, squares = np.empty(size), np.empty((size, size))
    for cell in range(cells):
        x = series[cell]
        start_count = find_edges(starts[cell], start_edges)
        end_count = find_edges(ends[cell], end_edges)
        pairs = 0.0
        fill(start_sum, 0.0)
        for e in range(0, start_count, 2):
            pairs += start_edges[e + 1] - start_edges[e]
            for k in range(size):
                start_sum[k] += total(x[k, start_edges[e] : start_edges[e + 1]])
        for k in range(size):
            end_sum[k], end_squares[k] = start_sum[k], cross[cell, 0, k, k]
            for j in range(size):
                squares[k, j] = cross[cell, 0, k, j]
        for lag in range(count.shape[1]):
            for e in range(end_count if lag else 0):
                s, sign = end_edges[e] - lag, 1 - 2 * (e % 2)
                if s >= 0 and starts[cell, s]:
                    pairs += sign
                    for k in range(size):
                        state[k] = x[k, s]
                    for k in range(size):
                        start_sum[k] += sign * state[k]
                        for j in range(size):
                            squares[k, j] += sign * state[k] * state[j]
            for e in range(start_count if lag else 0):
                s, sign = start_edges[e] + lag - 1, 2 * (e % 2) - 1
                for k in range(size if s < steps else 0):
                    end_sum[k] += sign * x[k, s]
                    end_squares[k] += sign * x[k, s] ** 2
            count[cell, lag], share = pairs, 1 / max(pairs, 1.0)
            for k in range(size):
                start_mean, end_mean = start_sum[k] * share, end_sum[k] * share
                end[cell, lag, k] = end_squares[k] - end_mean * end_sum[k]
                for j in range(size):
                    start[cell, lag, k, j] = squares[k, j] - start_mean * start_sum[j]
                    cross[cell, lag, k, j] -= end_mean * start_sum[j]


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


def window_moments(series: Floats, rows: Mask, width: int) -> WindowMoments:
    """The Gram matrix of windows of (cell, variable, time) series, which may have one cell for all.

    ``rows`` is (cell, time), True where a window begins. No window may pass the end.
    """
    cells, size = len(rows), series.shape[1]
    first_row = lagged_products(series, zero_outside(series, rows), width)
    moments = WindowMoments(
        np.empty(cells), np.empty((cells, size, width)), np.empty((cells, size, width, size, width))
    )
    _slide_windows(series, rows, first_row, *moments)
    return moments


@compiled
def _slide_windows(
    series: Floats, rows: Mask, first_row: Floats, count: Floats, mean: Floats, gram: Floats
) -> None:
    cells, size, width = mean.shape
    edges = np.empty(rows.shape[1] + 2, np.intp)
    for cell in range(cells):
        x, means = series[cell % len(series)], mean[cell]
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
                for j in range(width):
                    gram[cell, v, 0, w, j] = first_row[cell, j, w, v]
                for i in range(1, width):
                    gram[cell, v, i, w, 0] = first_row[cell, i, v, w]
                    row = gram[cell, v, i, w, 1:]
                    set_scaled(row, 1.0, gram[cell, v, i - 1, w])
                    for e in range(found):
                        weight = (2 * (e % 2) - 1) * x[v, edges[e] + i - 1]
                        add_scaled(row, weight, x[w, edges[e] :])
                for i in range(width):
                    add_scaled(gram[cell, v, i, w], -used * means[v, i], means[w])
