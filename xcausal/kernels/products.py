"""Sums of lagged products: by a compiled loop, BLAS or Fourier transforms, as the state grows."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from xcausal.kernels.jit import Floats, compiled, inner
from xcausal.kernels.linalg import BLAS_SIZE, dot, entries_last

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
