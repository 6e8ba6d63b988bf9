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
from xcausal.kernels.linalg import (
    BLAS_SIZE,
    add_scaled,
    dot,
    entries_first,
    entries_last,
    fill,
    multiply,
    set_scaled,
    subtract_rows,
)
from xcausal.kernels.moments import PairMoments, correlate, lagged_products
from xcausal.kernels.tails import normal_score, normal_tails

#: Lags of the one-step residuals' autocorrelation.
MEMORY = 12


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


def describe_noise(series: Floats, starts: Mask, complete: Mask, step: Floats) -> Noise:
    """The residuals of (cell, variable, time) series under the one-step response ``step``."""
    cells, size, steps = series.shape
    pairs = starts[:, :-1] & complete[:, 1:]
    memory, heaviness = np.empty((cells, size, MEMORY)), np.empty((cells, size, 2))
    covariance, loudness = np.empty((cells, size, size)), np.empty((cells, size, size))
    if size < BLAS_SIZE:
        step = np.ascontiguousarray(step)
        _describe_small(series, pairs, step, covariance, memory, loudness, heaviness)
    else:
        residuals, states = np.empty((2, size, steps - 1))
        for cell, x in enumerate(series):
            np.subtract(x[:, 1:], step[cell].copy() @ x[:, :-1], out=residuals)
            residuals *= pairs[cell]
            covariance[cell] = residuals @ residuals.T
            _memory_and_squares(residuals, x, pairs[cell], states, memory[cell], heaviness[cell])
            loudness[cell] = residuals @ states.T
    return Noise(covariance, memory, loudness, heaviness, starts)


@compiled
def _describe_small(
    series: Floats,
    pairs: Mask,
    step: Floats,
    covariance: Floats,
    memory: Floats,
    loudness: Floats,
    heaviness: Floats,
) -> None:
    """What BLAS does for a large state, one cell at a time so that it stays in the cache."""
    cells, size, steps = series.shape
    residuals, states = np.empty((size, steps - 1)), np.empty((size, steps - 1))
    for cell in range(cells):
        x, paired = series[cell], pairs[cell]
        for k in range(size):
            error = residuals[k]
            set_scaled(error, 1.0, x[k, 1:])
            subtract_rows(error, step[cell, k], x, 0)
            for s in range(len(error)):
                error[s] = error[s] if paired[s] else 0.0
            for j in range(k + 1):
                covariance[cell, k, j] = covariance[cell, j, k] = dot(error, residuals[j])
        _memory_and_squares(residuals, x, paired, states, memory[cell], heaviness[cell])
        for k in range(size):
            for j in range(size):
                loudness[cell, k, j] = dot(residuals[k], states[j])


@compiled
def _memory_and_squares(
    residuals: Floats,
    series: Floats,
    pairs: Mask,
    states: Floats,
    memory: Floats,
    heaviness: Floats,
) -> None:
    """Autocorrelate the residuals and square them in place. ``states`` gets the series' squares."""
    count = 0
    for s in range(len(pairs)):
        count += pairs[s]
    for k in range(len(residuals)):
        error = residuals[k]
        correlate(error[1:], error, memory[k])
        squares, heaviness[k, 0] = _square(error, pairs, max(count, 1), error)
        set_scaled(memory[k], 1 / squares, memory[k])
        heaviness[k, 1] = _square(series[k], pairs, max(count, 1), states[k])[1]


@inner
def _square(series: Floats, rows: Mask, count: int, squares: Floats) -> tuple[float, float]:
    """Write the squares, scaled so that the dot product of two unrelated sets is 1.

    Returns their sum, and the skewness or its like for a symmetric heavy tail. The product of two
    of these is the skewness of the series' correlation.
    """
    second, third, fourth = 1e-150, 0.0, 0.0
    for s in range(len(rows)):
        value = series[s] if rows[s] else 0.0
        square = value * value
        squares[s] = square
        second, third, fourth = second + square, third + square * value, fourth + square * square
    scale = math.sqrt(count) / second
    set_scaled(squares, scale, squares)
    skewness, excess = abs(third) * scale / math.sqrt(second), fourth * scale**2 - 3
    return second, max(skewness, 0.6 * math.sqrt(max(excess, 0.0))) / math.sqrt(math.sqrt(count))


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
    r, cross = entries_first(response), entries_first(moments.cross)
    end = moments.end.transpose(2, 0, 1)
    residual = np.maximum(end - np.einsum("kjcl,kjcl->kcl", r, cross), 1e-16 * end)
    unique = np.ascontiguousarray(np.einsum("cljj->jcl", precision)) / dof
    # The autocorrelation of each cause's own part, times the share of rows that lie so far apart.
    own = np.ascontiguousarray(precision[:, 0].transpose(1, 2, 0))
    w = np.einsum("kjc,kjcl->jcl", own / np.einsum("jjc->jc", own), r)
    w *= overlap / np.maximum(overlap[:, :1], 1)
    error, p_value = entries_first(multiply(response, shortfall[:, None])), np.empty_like(r)
    _errors(
        r, entries_first(multiply(response, noise.covariance[:, None])),
        *map(np.ascontiguousarray, (shortfall, residual, unique, w, dof)),
        noise.memory, noise.loudness, noise.heaviness, error, p_value,
    )  # fmt: skip
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = cross / np.sqrt(end)[:, None]
        correlation *= 1 / np.sqrt(np.einsum("cljj->jcl", moments.start))
    results = {"standard_error": error, "p_value": p_value, "correlation": correlation}
    return {name: entries_last(values) for name, values in results.items()}


@compiled
def _errors(
    response: Floats,
    spread: Floats,
    shortfall: Floats,
    residual: Floats,
    unique: Floats,
    w: Floats,
    dof: Floats,
    memory: Floats,
    loudness: Floats,
    heaviness: Floats,
    error: Floats,
    p_value: Floats,
) -> None:
    """Stacks are (k, j, cell, lag). On entry ``error`` is R times ``shortfall``."""
    size, _, cells, lags = response.shape
    inflation, backward = np.empty((size, lags)), np.empty((size, lags))
    autocovariance = np.empty(lags)
    for cell in range(cells):
        for k in range(size):
            _inflation(
                response[k],
                spread[k],
                w,
                cell,
                memory[cell, k],
                backward,
                autocovariance,
                inflation,
            )
            for j in range(size):
                r, deviation, score = response[k, j, cell], error[k, j, cell], p_value[k, j, cell]
                loud, short = max(1.0, loudness[cell, k, j]), shortfall[cell, k, j]
                heavy = heaviness[cell, k, 0] * heaviness[cell, j, 1]
                for t in range(1, lags):
                    variance = inflation[j, t] * loud * residual[k, cell, t] * unique[j, cell, t]
                    deviation[t] = math.sqrt(variance + (deviation[t] - short) ** 2)
                for t in range(1, lags):
                    score[t] = normal_score(abs(r[t]) / deviation[t], dof[cell, t], heavy)
                for t in range(1, lags):
                    score[t] = normal_tails(score[t])
                deviation[0], score[0] = 0.0, k != j


@inner
def _inflation(
    response: Floats,
    spread: Floats,
    w: Floats,
    cell: int,
    memory: Floats,
    backward: Floats,
    autocovariance: Floats,
    inflation: Floats,
) -> None:
    """inflation[j, t] = Σ_h ρ(t, h)·w(h)[j], for one effect's rows of R and of R times the noise."""
    size, lags = inflation.shape
    for j in range(size):
        left_over = 0.0
        for t in range(lags - 1, -1, -1):
            backward[j, lags - 1 - t] = response[j, cell, t]
            left_over += memory[t - 1] * w[j, cell, t] if 0 < t <= MEMORY else 0.0
            inflation[j, t] = 2 * left_over - 1
    fill(autocovariance, 0.0)
    for t in range(1, lags):
        # The residual at lag t holds one more step of noise.
        known = autocovariance[:t]
        for m in range(size):
            add_scaled(known, spread[m, cell, t - 1], backward[m, lags - t :])
        per_variance = 2 / max(known[0], 1e-300)
        for j in range(size):
            inflation[j, t] = max(inflation[j, t] + dot(known, w[j, cell]) * per_variance, 0.25)
