"""Which variables of a state are linked, and whether the state is complete."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from xcausal.kernels.cells import Results
from xcausal.kernels.flags import Link
from xcausal.kernels.jit import Floats, Mask, compiled
from xcausal.kernels.linalg import dot, entries_first, log_pivots
from xcausal.kernels.moments import window_moments
from xcausal.kernels.multiplicity import lag_penalties
from xcausal.kernels.noise import Noise
from xcausal.kernels.rows import whole_windows
from xcausal.kernels.tails import normal_score, normal_tails


def classify_links(
    response: Floats, p_value: Floats, noise: Noise, dof: Floats, alpha: float
) -> Results:
    """``link``, ``link_p_value``, ``onset_lag`` and ``peak_lag``, each (cell, effect, cause)."""
    penalty = lag_penalties(response.shape[1] - 1)
    link = np.empty(noise.covariance.shape, np.int8)
    link_p_value, onset, peak = (np.empty(link.shape) for _ in range(3))
    _links(
        entries_first(response), entries_first(p_value), noise.covariance, noise.memory,
        noise.loudness, noise.heaviness, np.ascontiguousarray(dof), penalty, alpha, link,
        link_p_value, onset, peak,
    )  # fmt: skip
    return {"link": link, "link_p_value": link_p_value, "onset_lag": onset, "peak_lag": peak}


@compiled
def _links(
    response: Floats,
    p_value: Floats,
    covariance: Floats,
    memory: Floats,
    loudness: Floats,
    heaviness: Floats,
    dof: Floats,
    penalty: Floats,
    alpha: float,
    link: NDArray[np.int8],
    link_p_value: Floats,
    onset: Floats,
    peak: Floats,
) -> None:
    size, _, cells, lags = response.shape
    for cell in range(cells):
        for k in range(size):
            for j in range(size):
                least, first, largest, peak_lag = 1.0, 0, -1.0, 0
                for t in range(lags - 1, 0, -1):
                    p = p_value[k, j, cell, t] * penalty[t]
                    least, first = min(least, p), t if p <= alpha else first
                    if abs(response[k, j, cell, t]) >= largest:
                        largest, peak_lag = abs(response[k, j, cell, t]), t
                onset[cell, k, j], peak[cell, k, j] = first if first else np.nan, peak_lag
                if k == j:
                    link[cell, k, j], link_p_value[cell, k, j] = Link.UNDEFINED, np.nan
                    continue
                shared = covariance[cell, k, j] ** 2
                rest = max(covariance[cell, k, k] * covariance[cell, j, j] - shared, 1e-300)
                rest *= max(1.0, 1 + 2 * dot(memory[cell, k], memory[cell, j]))
                rest *= max(loudness[cell, k, j], loudness[cell, j, k])
                heavy = heaviness[cell, 0, k] * heaviness[cell, 0, j]
                score = normal_score(
                    math.sqrt(min(dof[cell] * shared / rest, 1e300)), dof[cell], heavy
                )
                least = min(least, normal_tails(score) * penalty[0])
                link_p_value[cell, k, j] = least
                if first:
                    link[cell, k, j] = Link.DIRECT if first == 1 else Link.INDIRECT
                else:
                    link[cell, k, j] = Link.SYNCHRONOUS if least <= alpha else Link.NONE


def markov_p_value(
    series: Floats, starts: Mask, complete: Mask, products: Floats, noise: Noise, spent: Floats
) -> Floats:
    """Does the state at s − 1 tell of the state at s + 1, given the state at s?

    Wilks' likelihood ratio of a VAR(2) against a VAR(1), with Rao's F approximation.
    """
    cells, size, _ = series.shape
    rows = whole_windows(complete, 3)
    rows[:, :-1] &= starts[:, 1:]
    count, _, gram = window_moments(series, rows, 3, products if starts is complete else None)

    gram = np.array(gram.transpose(0, 2, 1, 4, 3), order="C").reshape(cells, 3 * size, 3 * size)
    # ln of the variance of each variable at each step, given all before it. A state that holds
    # delayed copies repeats itself from step to step, and only what is new counts.
    short, long = log_pivots(gram[:, size:, size:].copy())[:, size:], log_pivots(gram)
    effects = (~np.isnan(short)).sum(axis=1)
    causes = (~np.isnan(long[:, : 2 * size])).sum(axis=1) - size
    ratio = np.maximum(np.sum(short - long[:, 2 * size :], axis=1, where=~np.isnan(short)), 0)
    ratio /= noise.loudness.mean(axis=(1, 2))
    tested = np.where(effects * causes > 0, effects * causes, np.nan)
    residual_dof = count * (1 - spent) - size - causes
    power = np.sqrt(np.maximum(tested**2 - 4, 1) / np.maximum(effects**2 + causes**2 - 5, 1))
    dof = (residual_dof - (effects - causes + 1) / 2) * power - tested / 2 + 1
    dof[residual_dof <= size] = np.nan
    return fdtrc(tested, dof, np.expm1(ratio / power) * dof / tested)
