"""Sampling errors of combinations aᵀR(t)b of the response among modes.

The errors of R's elements are correlated, so their standard errors cannot give that of a sum. The
error of R(t) is Σ_s e(s) w(s)ᵀ, with e the residual at lag t and w the regression's weight on row
s. That of aᵀR(t)b is a sum of products of two series, aᵀe and bᵀw, and its variance is the
product of their spectra, summed over frequency. With one of a and b fixed, this is a quadratic
form in the other, so one small matrix serves every cell of a map.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import stdtr

from xcausal.kernels.ensemble import TREND_TERMS, independent_parts
from xcausal.kernels.jit import Floats, Integers, Mask

#: The residual at lag t is correlated over t − 1 steps. This many more, tapered, allow for memory
#: that the modes do not hold.
MEMORY = 16
_TINY = 1e-300


class Part(NamedTuple):
    free: Floats
    fixed: Floats
    #: (frequency,): its weight in the variance, which makes up for the noise that the fit took out.
    gain: Floats


class Fit(NamedTuple):
    """The regression at one lag, seen from the modes that vary over a map.

    Its error is Σ_s free(s) fixed(s)ᵀ. The series are (mode, time), and 0 outside its rows.
    """

    #: (free mode, fixed mode)
    response: Floats
    bias: Floats
    free: Floats
    fixed: Floats
    #: (time,), by circular shift: the pairs of rows so far apart, and the weight of their products.
    pairs: Floats
    window: Floats
    #: Independent parts that add up to the two series: one, or two for pooled runs.
    parts: list[Part]

    def in_basis(self, free: Floats, fixed: Floats) -> "Fit":
        """The same fit among (n, mode) combinations of the modes on each side."""
        return self._replace(
            response=free @ self.response @ fixed.T,
            bias=free @ self.bias @ fixed.T,
            free=free @ self.free,
            fixed=fixed @ self.fixed,
            parts=[Part(free @ part.free, fixed @ part.fixed, part.gain) for part in self.parts],
        )

    def adjoint(self) -> "Fit":
        """The same fit, with the cause free and the effect fixed."""
        parts = [Part(part.fixed, part.free, part.gain) for part in self.parts]
        return Fit(
            self.response.T, self.bias.T, self.fixed, self.free, self.pairs, self.window, parts
        )


class Spread(NamedTuple):
    """The error of a response with one side fixed, as (mode, mode) matrices on the free side."""

    #: The covariance if the noise is steady.
    steady: Floats
    #: Same-step products, plain and weighted by the square of the fixed side. Their ratio tells how
    #: much louder the noise is when the state is far from its mean, as in one season of the year.
    plain: Floats
    loud: Floats
    #: The degrees of freedom of the variance.
    dof: float


def fits(
    components: Floats, steps: Integers, in_season: Mask, response: Floats, penalty: Floats
) -> Iterator[Fit]:
    """The fits at lags 1 and up, from (mode, run, stamp) components whose stamps are ``steps``."""
    modes, runs, _ = components.shape
    # The spare steps keep lags and shifts from reaching into the next run.
    stride = next_fast_len(int(steps.max()) + len(response) + MEMORY, real=True)
    series, starts = np.full((modes, runs, stride), np.nan), np.zeros((runs, stride), bool)
    series[..., steps], starts[:, steps] = components, in_season
    series = series.reshape(modes, -1)
    complete = ~np.isnan(series.sum(axis=0))
    for lag in range(1, len(response)):
        rows = starts.ravel() & complete & np.roll(complete, -lag)
        state = _centred(series, rows)
        residuals = _centred(np.roll(series, -lag, axis=1), rows) - response[lag] @ state
        gram = state @ state.T + rows.sum() * np.diag(penalty)
        weights = np.linalg.pinv(gram, hermitian=True) @ state
        yield _fit(lag, response[lag], rows, runs, state, weights, residuals)


def _centred(series: Floats, rows: Mask) -> Floats:
    mean = series[:, rows].sum(axis=1, keepdims=True) / max(rows.sum(), 1)
    return np.where(rows, series - mean, 0)


def _fit(
    lag: int,
    response: Floats,
    rows: Mask,
    runs: int,
    state: Floats,
    weights: Floats,
    residuals: Floats,
) -> Fit:
    size = len(rows)
    shift = np.minimum(np.arange(size), np.arange(size, 0, -1))
    pairs = np.rint(_products(*[rows[None].astype(float)] * 2))
    window = np.clip((lag + MEMORY - shift) / (MEMORY + 1), 0, 1) * (pairs > 0)
    split = independent_parts(np.stack([state, weights, residuals]), rows, runs)
    bias, parts = np.zeros_like(response), []
    for share, (x, w, e) in split:
        hat = _products(x, w) / np.maximum(pairs, 1) + TREND_TERMS / max(pairs[0], 1)
        leverage = share * rfft(window * hat).real
        # Noise is part of later regressors, and that biases a regression on persistent series.
        bias -= _filtered_products(e, leverage, w)
        parts.append(Part(e, w, share / (1 - leverage.clip(0, 0.8))))
    return Fit(response, bias, residuals, weights, pairs, window, parts)


def _products(a: Floats, b: Floats) -> Floats:
    """Σ a(s + h)·b(s) over s and over the rows of (n, time) arrays, made even in the shift h."""
    return irfft((rfft(a) * rfft(b).conj()).real.sum(axis=0), a.shape[1])


def _filtered_products(a: Floats, gain: Floats, b: Floats) -> Floats:
    """Σ a(s) b(s)ᵀ, with each frequency weighted by its ``gain``."""
    return a @ irfft(rfft(b) * gain, b.shape[1]).T


def spread(fit: Fit, vectors: Floats) -> Spread:
    """The error with the fixed side set to each of the (n, mode) vectors, summed over them."""
    free, fixed, count = fit.free, vectors @ fit.fixed, max(fit.pairs[0], 1)
    steady, covariance = np.zeros((len(free), len(free))), np.zeros_like(fit.window)
    for part in fit.parts:
        chosen = vectors @ part.fixed
        own = fit.window * _products(chosen, chosen) / np.maximum(fit.pairs, 1)
        steady += _filtered_products(part.free, rfft(own).real.clip(0) * part.gain, part.free)
        covariance += own
    squares = (fixed**2).sum(axis=0)
    loud = (free * squares) @ free.T * count / max(squares.sum(), _TINY)
    redundancy = max((covariance / max(covariance[0], _TINY)) ** 2 @ fit.pairs / count, 1)
    dof = max((count - len(free)) / redundancy, 3)
    return Spread(steady, free @ free.T, loud, dof)


def quadratic(vectors: Floats, matrix: Floats) -> Floats:
    """vᵀMv for each row v of (cell, mode) vectors."""
    return np.einsum("cm,cm->c", vectors @ matrix, vectors)


def variance(vectors: Floats, steady: Floats, plain: Floats, loud: Floats) -> Floats:
    """The variance of the response for each of the (cell, mode) vectors on the free side."""
    loudness = quadratic(vectors, loud) / np.maximum(quadratic(vectors, plain), _TINY)
    return np.maximum(loudness, 1) * quadratic(vectors, steady).clip(0)


def two_sided_p(estimate: Floats, error: Floats, dof: Floats) -> Floats:
    return 2 * stdtr(dof, -abs(estimate) / np.maximum(error, 1e-150))
