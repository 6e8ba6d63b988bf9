"""Standard errors of R(t).

The residual of the regression at lag t sums t steps of noise, so it is correlated over t − 1 steps:

    Var R(t)[k, j] = s²(t)[k] · C(0)⁻¹[j, j] / n · Σ_h ρ(t, h)[k] · w(h)[j]

Here ρ is the residual's autocorrelation, which follows from R and the noise covariance, and w is
that of the part of j that the other variables do not explain. Two terms that vanish for a Markov
system with steady noise keep the level on real data: the memory left in the one-step residuals, and
noise that is loud when the state is. The square of the bias from removing a mean and a trend is
added, so that an interval around the estimate covers the truth.
"""

import math
from typing import NamedTuple

import numpy as np

from xcausal.kernels.cells import Results
from xcausal.kernels.jit import Floats, Mask, compiled, inner
from xcausal.kernels.linalg import add_scaled, dot, fill, multiply
from xcausal.kernels.moments import PairMoments, correlate, lagged_products, zero_outside
from xcausal.kernels.tails import normal_score, normal_tails

#: Lags of the one-step residuals' autocorrelation.
MEMORY = 16


class Noise(NamedTuple):
    """The one-step residuals of a state."""

    #: (cell, k, k): sums of products.
    covariance: Floats
    #: (cell, k, lag): the autocorrelation at lags 1 … ``MEMORY``.
    memory: Floats
    #: (cell, k, j): how much more k's noise varies when j is far from its mean. 1 if it is steady.
    loudness: Floats
    #: (cell, k, 2): how far from Gaussian k's noise and k itself are. 0 for Gaussian data.
    heaviness: Floats
    #: (cell, time): where a pair of steps starts.
    starts: Mask


def describe_noise(
    series: Floats, starts: Mask, complete: Mask, step: Floats, precision: Floats
) -> Noise:
    """The residuals of (cell, variable, time) series under the one-step response ``step``."""
    pairs = starts[:, :-1] & complete[:, 1:]
    residuals = step @ series[..., :-1]
    np.subtract(series[..., 1:], residuals, out=residuals)
    residuals = zero_outside(residuals, pairs)
    unique = zero_outside(np.nan_to_num(precision) @ series[..., :-1], pairs)
    covariance = lagged_products(residuals, residuals, 1)[:, 0]
    memory = np.empty((*residuals.shape[:2], MEMORY))
    heaviness, count = np.empty((*residuals.shape[:2], 2)), pairs.sum(axis=1)
    _memory_then_squares(residuals, unique, count, memory, heaviness)
    loudness = lagged_products(residuals, unique, 1)[:, 0] * count[:, None, None]
    return Noise(covariance, memory, loudness, heaviness, starts)


@compiled
def _memory_then_squares(
    residuals: Floats, unique: Floats, count: Floats, memory: Floats, heaviness: Floats
) -> None:
    """Autocorrelate the residuals, then replace both arrays by squares that sum to 1."""
    for cell in range(len(residuals)):
        for k in range(residuals.shape[1]):
            error, state, sums = residuals[cell, k], unique[cell, k], memory[cell, k]
            correlate(error[1:], error, sums)
            per_error = 1 / max(dot(error, error), 1e-300)
            for h in range(len(sums)):
                sums[h] *= per_error
            heaviness[cell, k, 0] = _square(error, count[cell])
            heaviness[cell, k, 1] = _square(state, count[cell])


@inner
def _square(series: Floats, count: int) -> float:
    """Square in place, to a sum of 1. Return the skewness, or its like for a symmetric heavy tail.

    It is scaled so that the product of two is the skewness of their correlation.
    """
    per_square = 1 / max(dot(series, series), 1e-300)
    third = fourth = 0.0
    for s in range(len(series)):
        square = series[s] * series[s] * per_square
        third += square * series[s]
        fourth += square * square
        series[s] = square
    skewness = abs(third) * math.sqrt(count * per_square)
    return max(skewness, 0.6 * math.sqrt(max(count * fourth - 3, 0.0))) / max(count, 1) ** 0.25


def response_errors(
    response: Floats,
    precision: Floats,
    moments: PairMoments,
    noise: Noise,
    shortfall: Floats,
    dof: Floats,
) -> Results:
    """``standard_error``, ``p_value`` and ``correlation``, each (cell, lag, effect, cause).

    The bias of R is −(I − R) times the (cell, k, j) ``shortfall``.
    """
    if noise.starts.all():
        overlap = moments.samples
    else:
        starts = noise.starts[:, None].astype(float)
        overlap = lagged_products(starts, starts, response.shape[1])[:, :, 0, 0]
    spread = multiply(response, noise.covariance[:, None])
    error = multiply(response, shortfall[:, None])
    error -= shortfall[:, None]
    p_value, correlation = np.empty_like(response), np.empty_like(response)
    _errors(
        response, spread, precision, moments.start, moments.cross, moments.end,
        np.ascontiguousarray(overlap), noise.memory, noise.loudness, noise.heaviness, dof,
        error, p_value, correlation,
    )  # fmt: skip
    return {"standard_error": error, "p_value": p_value, "correlation": correlation}


@compiled
def _errors(
    response: Floats,
    spread: Floats,
    precision: Floats,
    start: Floats,
    cross: Floats,
    end: Floats,
    overlap: Floats,
    memory: Floats,
    loudness: Floats,
    heaviness: Floats,
    dof: Floats,
    error: Floats,
    p_value: Floats,
    correlation: Floats,
) -> None:
    """``error`` holds the bias on entry."""
    cells, lags, size, _ = response.shape
    persistence, inflation = np.empty((size, lags)), np.empty((size, lags))
    backward, autocovariance = np.empty((size, lags)), np.empty(lags)
    unique, per_start = np.empty((size, lags)), np.empty((size, lags))
    residual, score, bias = np.empty(lags), np.empty(lags), np.empty(lags)
    for cell in range(cells):
        _persistence(response[cell], precision[cell, 0], overlap[cell], persistence)
        for j in range(size):
            for t in range(lags):
                unique[j, t] = precision[cell, t, j, j] / dof[cell, t]
                per_start[j, t] = 1 / math.sqrt(start[cell, t, j, j])
        for k in range(size):
            _inflation(
                response[cell], spread[cell], k, persistence, memory[cell, k],
                backward, autocovariance, inflation,
            )  # fmt: skip
            for t in range(lags):
                explained = 0.0
                for j in range(size):
                    explained += response[cell, t, k, j] * cross[cell, t, k, j]
                residual[t] = max(end[cell, t, k] - explained, 1e-16 * end[cell, t, k])
                per_end = 1 / math.sqrt(end[cell, t, k])
                for j in range(size):
                    correlation[cell, t, k, j] = cross[cell, t, k, j] * per_end * per_start[j, t]
            for j in range(size):
                loud, variance = max(1.0, loudness[cell, k, j]), inflation[j]
                for t in range(lags):
                    score[t], bias[t] = response[cell, t, k, j], error[cell, t, k, j]
                heavy = heaviness[cell, k, 0] * heaviness[cell, j, 1]
                for t in range(lags):
                    variance[t] = variance[t] * loud * residual[t] * unique[j, t] + bias[t] ** 2
                    score[t] = normal_score(score[t] ** 2 / variance[t], dof[cell, t], heavy)
                    variance[t] = math.sqrt(variance[t])
                error[cell, 0, k, j], p_value[cell, 0, k, j] = 0.0, k != j
                for t in range(1, lags):
                    error[cell, t, k, j] = variance[t]
                    p_value[cell, t, k, j] = normal_tails(score[t])


@inner
def _persistence(response: Floats, precision: Floats, overlap: Floats, w: Floats) -> None:
    """w[j, h] = (C(0)⁻¹ R(h))[j, j] / C(0)⁻¹[j, j], times the share of rows that lie h apart."""
    size, lags = w.shape
    for h in range(lags):
        for j in range(size):
            w[j, h] = 0.0
        for k in range(size):
            for j in range(size):
                w[j, h] += precision[k, j] * response[h, k, j]
    for j in range(size):
        weight = 1 / (precision[j, j] * overlap[0])
        for h in range(lags):
            w[j, h] *= weight * overlap[h]


@inner
def _inflation(
    response: Floats,
    spread: Floats,
    k: int,
    w: Floats,
    memory: Floats,
    backward: Floats,
    autocovariance: Floats,
    inflation: Floats,
) -> None:
    """inflation[j, t] = Σ_h ρ(t, h)[k] · w(h)[j]. ``spread`` is R times the noise covariance."""
    size, lags = w.shape
    for j in range(size):
        left_over = 0.0
        for t in range(lags - 1, 0, -1):
            backward[j, lags - 1 - t] = response[t, k, j]
            left_over += memory[t - 1] * w[j, t] if t <= MEMORY else 0.0
            inflation[j, t] = 2 * left_over
        backward[j, lags - 1], inflation[j, 0] = response[0, k, j], 1.0
    fill(autocovariance, 0.0)
    for t in range(1, lags):
        known = autocovariance[:t]
        for m in range(size):
            add_scaled(known, spread[t - 1, k, m], backward[m, lags - t :])
        per_variance = 2 / max(known[0], 1e-300)
        for j in range(size):
            inflation[j, t] = max(inflation[j, t] + dot(known, w[j]) * per_variance - 1, 0.25)
