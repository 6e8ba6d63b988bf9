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

import numpy as np

from xcausal.kernels.cells import Results
from xcausal.kernels.jit import Floats, compiled, inner
from xcausal.kernels.linalg import (
    add_product,
    add_scaled,
    dot,
    entries_first,
    entries_last,
    fill,
    multiply,
)
from xcausal.kernels.moments import PairMoments
from xcausal.kernels.noise import MEMORY, Noise
from xcausal.kernels.products import lagged_products
from xcausal.kernels.tails import normal_score, normal_tails


def response_errors(
    response: Floats,
    precision: Floats,
    moments: PairMoments,
    noise: Noise,
    shortfall: Floats,
    spent_on_trend: Floats,
    dof: Floats,
) -> Results:
    """R with its ``standard_error``, ``p_value`` and ``correlation``, as (cell, lag, k, j).

    The bias of R is −(I − R) times the (cell, k, j) ``shortfall``.
    """
    if noise.starts.all():
        overlap = moments.samples
    else:
        starts = noise.starts[:, None].astype(float)
        overlap = np.ascontiguousarray(lagged_products(starts, starts, dof.shape[1])[:, :, 0, 0])
    r, inverse = entries_first(response), np.ascontiguousarray(precision[:, 0])
    unique = np.ascontiguousarray(np.einsum("cljj->cjl", precision) / dof[:, None])
    spread = entries_first(multiply(response, noise.covariance[:, None]))
    error = entries_first(multiply(response, shortfall[:, None]))
    residual, correlation = np.array(moments.end.transpose(2, 0, 1), order="C"), np.empty_like(r)
    _fit_quality(
        r, entries_first(moments.start), entries_first(moments.cross), residual, correlation
    )
    p_value = np.empty_like(r)
    _errors(
        r,
        spread,
        inverse,
        unique,
        residual,
        overlap,
        dof,
        shortfall,
        spent_on_trend,
        noise,
        error,
        p_value,
    )
    results = {
        "response": r,
        "standard_error": error,
        "p_value": p_value,
        "correlation": correlation,
    }
    return {name: entries_last(values) for name, values in results.items()}


@compiled
def _fit_quality(
    response: Floats, start: Floats, cross: Floats, squares: Floats, correlation: Floats
) -> None:
    """Turn each effect's sum of ``squares`` into its residual's. Stacks are (k, j, cell, lag)."""
    size, _, cells, lags = response.shape
    per_start, per_end, explained = np.empty((size, lags)), np.empty(lags), np.empty(lags)
    for cell in range(cells):
        for j in range(size):
            for t in range(lags):
                per_start[j, t] = 1 / math.sqrt(start[j, j, cell, t])
        for k in range(size):
            end = squares[k, cell]
            for t in range(lags):
                per_end[t], explained[t] = 1 / math.sqrt(end[t]), 0.0
            for j in range(size):
                add_product(explained, response[k, j, cell], cross[k, j, cell])
                for t in range(lags):
                    correlation[k, j, cell, t] = cross[k, j, cell, t] * per_end[t] * per_start[j, t]
            for t in range(lags):
                end[t] = max(end[t] - explained[t], 1e-16 * end[t])


@compiled
def _errors(
    response: Floats,
    spread: Floats,
    inverse: Floats,
    unique: Floats,
    residual: Floats,
    overlap: Floats,
    dof: Floats,
    shortfall: Floats,
    spent_on_trend: Floats,
    noise: Noise,
    error: Floats,
    p_value: Floats,
) -> None:
    """``spread`` is R times the noise covariance, and on entry ``error`` is R times ``shortfall``.

    ``inverse`` is C(0)⁻¹, and ``unique`` its diagonal at each lag over the degrees of freedom.
    """
    size, _, cells, lags = response.shape
    w = np.empty((size, lags))
    inflation, prompt, work = np.empty((size, lags)), np.empty(lags), np.empty((size + 1, lags))
    for cell in range(cells):
        for j in range(size):
            # (C(0)⁻¹ R(h))[j, j] / C(0)⁻¹[j, j], times the share of rows that lie h apart.
            fill(w[j], 0.0)
            weight = 1 / (inverse[cell, j, j] * overlap[cell, 0])
            for k in range(size):
                add_scaled(w[j], inverse[cell, k, j] * weight, response[k, j, cell])
            for t in range(lags):
                w[j, t] *= overlap[cell, t]
        for k in range(size):
            _inflation(
                response[k], spread[k], cell, w, noise.memory[cell, k], work, inflation, prompt
            )
            for j in range(size):
                r, deviation, score = response[k, j, cell], error[k, j, cell], p_value[k, j, cell]
                steady, short = noise.lasting[cell, k, j], shortfall[cell, k, j]
                passing = noise.loudness[cell, k, j] - steady
                heavy = noise.heaviness[cell, 0, k] * noise.heaviness[cell, 1, j]
                # Two series near a random walk regress on each other by chance.
                memory = min(response[k, k, cell, 1], response[j, j, cell, 1])
                spurious = 1 + min(spent_on_trend[cell] * memory**2 / max(1 - memory, 1e-9), 0.5)
                for t in range(1, lags):
                    loud = spurious * (steady + passing * prompt[t])
                    variance = inflation[j, t] * loud * residual[k, cell, t] * unique[cell, j, t]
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
    cell: int,
    w: Floats,
    memory: Floats,
    work: Floats,
    inflation: Floats,
    prompt: Floats,
) -> None:
    """inflation[j, t] = Σ_h ρ(t, h)·w(h)[j], from one effect's row of R and of ``spread``.

    prompt[t] is the share of the residual at lag t that came in the first step.
    """
    size, lags = inflation.shape
    backward, autocovariance = work[:size], work[size]
    for j in range(size):
        left_over = 0.0
        for t in range(lags - 1, -1, -1):
            backward[j, lags - 1 - t] = response[j, cell, t]
            left_over += memory[t - 1] * w[j, t] if 0 < t <= MEMORY else 0.0
            inflation[j, t] = 2 * left_over - 1
    fill(autocovariance, 0.0)
    earlier = 0.0
    for t in range(1, lags):
        # The residual at lag t holds one more step of noise.
        known = autocovariance[:t]
        for m in range(size):
            add_scaled(known, spread[m, cell, t - 1], backward[m, lags - t :])
        per_variance = 1 / max(known[0], 1e-300)
        prompt[t], earlier = (known[0] - earlier) * per_variance, known[0]
        for j in range(size):
            inflation[j, t] = max(inflation[j, t] + 2 * dot(known, w[j]) * per_variance, 0.25)
