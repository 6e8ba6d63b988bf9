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
    aligned,
    dot,
    entries_first,
    entries_last,
    fill,
    multiply,
    set_scaled,
    subtract_rows,
)
from xcausal.kernels.moments import PairMoments, correlate, find_edges, lagged_products
from xcausal.kernels.tails import normal_score, normal_tails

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
    # Within its own sampling error, the noise counts as steady.
    loudness = np.maximum(loudness - count**-0.5, 1)
    lasting = np.clip(lasting, 1, loudness)
    return Noise(covariance, memory / second[:, 0, :, None], loudness, lasting, heaviness, starts)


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
        shortfall, np.ascontiguousarray(residual), unique, np.ascontiguousarray(w), dof,
        noise.memory, noise.loudness, noise.lasting, noise.heaviness, error, p_value,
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
    lasting: Floats,
    heaviness: Floats,
    error: Floats,
    p_value: Floats,
) -> None:
    """Stacks are (k, j, cell, lag). On entry ``error`` is R times ``shortfall``."""
    size, _, cells, lags = response.shape
    inflation, backward = np.empty((size, lags)), np.empty((size, lags))
    autocovariance, prompt = np.empty(lags), np.empty(lags)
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
                prompt,
                inflation,
            )
            for j in range(size):
                r, deviation, score = response[k, j, cell], error[k, j, cell], p_value[k, j, cell]
                steady, short = lasting[cell, k, j], shortfall[cell, k, j]
                passing = loudness[cell, k, j] - steady
                heavy = heaviness[cell, 0, k] * heaviness[cell, 1, j]
                for t in range(1, lags):
                    loud = steady + passing * prompt[t]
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
    prompt: Floats,
    inflation: Floats,
) -> None:
    """inflation[j, t] = Σ_h ρ(t, h)·w(h)[j], from one effect's row of R and of R·Σ.

    prompt[t] is the share of the residual at lag t that came in the first step.
    """
    size, lags = inflation.shape
    for j in range(size):
        left_over = 0.0
        for t in range(lags - 1, -1, -1):
            backward[j, lags - 1 - t] = response[j, cell, t]
            left_over += memory[t - 1] * w[j, cell, t] if 0 < t <= MEMORY else 0.0
            inflation[j, t] = 2 * left_over - 1
    fill(autocovariance, 0.0)
    earlier = 0.0
    for t in range(1, lags):
        # The residual at lag t holds one more step of noise.
        known = autocovariance[:t]
        for m in range(size):
            add_scaled(known, spread[m, cell, t - 1], backward[m, lags - t :])
        per_variance = 2 / max(known[0], 1e-300)
        prompt[t], earlier = (known[0] - earlier) * per_variance / 2, known[0]
        for j in range(size):
            inflation[j, t] = max(inflation[j, t] + dot(known, w[j, cell]) * per_variance, 0.25)
