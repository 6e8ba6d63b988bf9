"""Does the past of one series tell of the other, beyond what the other's own past does?

This is Granger's question, and Sims's: y does not drive x exactly when g is zero at negative lags.
One test of J coefficients would have little power, so single lags and smooth shapes are each tested
alone, and pooled.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from xcausal.kernels.dependence import Correlations
from xcausal.kernels.jit import Floats, Integers, compiled, inner
from xcausal.kernels.linalg import add_scaled, dot, factor, fill, total
from xcausal.kernels.tails import information, surprise
from xcausal.kernels.tile import TEST_REACH

#: The effect's own past steps that are held fixed. Whitening has dealt with the earlier ones.
OWN_PAST = 12


class Precedence(NamedTuple):
    """Each is (cell, 2), for ``FORWARD`` and ``BACKWARD``."""

    #: The weighted mean of 1/p over the shapes.
    surprise: Floats
    #: Geweke's measure for the best shape: −ln of the share of variance that it leaves.
    strength: Floats
    #: That shape's sign.
    sign: Floats
    #: The normal score of a response that dies out within a step or two.
    prompt: Floats


def precedence(moments: Correlations) -> Precedence:
    cells, _, reach = moments.cross.shape
    result = Precedence(*np.zeros((4, cells, 2)))
    shapes, overlaps, spans, weights = _shapes(reach - TEST_REACH)
    cross, variance, auto, _, repeats = moments
    _precedence(cross, variance, auto, repeats, shapes, overlaps, spans, weights, *result)
    return result


@cache
def _shapes(max_lag: int) -> tuple[Floats, Floats, Integers, Floats]:
    """Unit shapes over lags 1 … J, their autocorrelations, their spans and their weights."""
    lag = np.arange(max_lag)
    decays = [np.exp(-lag / time) * (lag < 5 * time) for time in (1, 2.5, 6)]
    centres = lag[2::2]
    bumps = [np.maximum(3.0 - abs(lag - centre), 0) for centre in centres]
    shapes = np.array([*decays, *np.eye(max_lag), *bumps])
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    groups = [(0.55, np.ones(3)), (0.3, 1 / (1 + lag)), (0.15, 1 / (1 + centres))]
    weights = np.concatenate([share * group / group.sum() for share, group in groups])
    overlaps = np.array([np.correlate(shape, shape, "full")[max_lag - 1 :] for shape in shapes])
    spans = np.array([np.flatnonzero(shape)[[0, -1]] + [0, 1] for shape in shapes])
    return shapes, overlaps, spans.astype(np.intp), weights / weights.sum()


@compiled
def _precedence(
    cross: Floats,
    variance: Floats,
    auto: Floats,
    repeats: Floats,
    shapes: Floats,
    overlaps: Floats,
    spans: Integers,
    weights: Floats,
    found: Floats,
    strength: Floats,
    sign: Floats,
    prompt: Floats,
) -> None:
    lags = shapes.shape[1]
    own = OWN_PAST
    system, projected = np.empty((own, own + lags + 1)), np.empty((lags + 1, own))
    partial, known = np.empty(lags), np.empty(own)
    for cell in range(len(cross)):
        typical = (total(variance[cell, 0]) + total(variance[cell, 1])) / (2 * variance.shape[2])
        for way in range(2):
            leading, spread = cross[cell, way], variance[cell, way, 1:]
            _project(auto[cell, 1 - way], leading, cross[cell, 1 - way], system, projected)
            unexplained = 1 - dot(projected[0], projected[0])
            for lag in range(lags):
                partial[lag] = leading[lag + 1] - dot(projected[lag + 1], projected[0])
            for s in range(len(shapes)):
                first, stop = spans[s, 0], spans[s, 1]
                fill(known, 0.0)
                covariance = local = 0.0
                for lag in range(first, stop):
                    add_scaled(known, shapes[s, lag], projected[lag + 1])
                    covariance += shapes[s, lag] * partial[lag]
                    local += shapes[s, lag] ** 2 * spread[lag]
                novel = (
                    2 * dot(overlaps[s, : stop - first], auto[cell, way]) - 1 - dot(known, known)
                )
                share = min(covariance**2 / max(novel * unexplained, 1e-9), 1 - 1e-12)
                measure = information(share)
                width = min(stop - first, repeats.shape[1])
                colour = max(1 + 2 * dot(overlaps[s, 1:width], repeats[cell, 1:]), 1.0)
                z_squared = measure * max(1 / (colour * max(local, typical, 1e-300)) - own, 1.0)
                found[cell, way] += weights[s] * surprise(z_squared)
                if s == 0:
                    prompt[cell, way] = np.copysign(np.sqrt(z_squared), covariance)
                if measure > strength[cell, way]:
                    strength[cell, way], sign[cell, way] = measure, np.copysign(1.0, covariance)


@inner
def _project(
    auto: Floats, leading: Floats, trailing: Floats, system: Floats, projected: Floats
) -> None:
    """Coordinates in an orthonormal basis of the effect's own past.

    Row 0 of ``projected`` is the effect now, and row k is the cause k steps ago.
    """
    own, width = system.shape
    for i in range(own):
        for j in range(i, own):
            system[i, j] = auto[j - i]
        system[i, own] = auto[i + 1]
        for k in range(1, width - own):
            system[i, own + k] = leading[k - i - 1] if k > i else trailing[i + 1 - k]
    factor(system, own, width, 1e-9)
    for k in range(width - own):
        for i in range(own):
            projected[k, i] = system[i, own + k]
