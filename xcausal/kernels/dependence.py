"""Are two series related at any lag within ±J?

If they are not, the cross-correlations of their innovations are noise. A link leaves a shape in
them, so a few shapes are tried at every lag: a spike, two smooth bumps, and what a pure delay
between these two series would leave. That last one is the most powerful test of a regression on a
lagged series.
"""

from typing import NamedTuple

import numpy as np

from xcausal.kernels.ensemble import between_runs, other_runs
from xcausal.kernels.innovations import Innovations
from xcausal.kernels.jit import Floats, compiled, inner
from xcausal.kernels.linalg import aligned, dot, set_scaled, total
from xcausal.kernels.products import correlate
from xcausal.kernels.tails import information, surprise
from xcausal.kernels.tile import LEFTOVER_LAGS, TEST_REACH
from xcausal.kernels.timeline import Timeline

#: The places in the last axis of `Evidence`.
FORWARD, BACKWARD, SAME_STEP = 0, 1, 2

_BUMP_WIDTHS = (1, 5, 15)
#: How the spike, the bumps and the delay share alpha.
_SHARES = np.array([0.2, 0.1, 0.1, 0.6])
_DELAY = 3


class Correlations(NamedTuple):
    """Of the innovations of x and y. Axis 1 is ``FORWARD`` (x first) or ``BACKWARD`` (y first)."""

    #: (cell, 2, lag): the cross-correlation, with the first series leading by ``lag``.
    cross: Floats
    #: (cell, 2, lag): its variance if the two are unrelated and white, given their sizes at each
    #: step.
    variance: Floats
    #: (cell, 2, lag): the first series' autocorrelation.
    auto: Floats
    #: (cell, shift): how cross-correlations so far apart covary, in units of ``variance``.
    coupling: Floats
    #: (cell, shift): their correlation through what pooled runs share. It is 0 for one run.
    repeats: Floats


class Evidence(NamedTuple):
    #: (cell, 3): weighted sums of 1/p. Together the weights sum to 1.
    surprise: Floats
    #: (cell, 3): the largest squared normal score.
    peak: Floats


def correlations(x: Innovations, y: Innovations, spent: Floats, timeline: Timeline) -> Correlations:
    """``spent`` is each cell's share of steps that earlier fits used up. x may serve all cells."""
    max_lag, runs = timeline.max_lag, timeline.runs
    shape = (len(spent), 2, max_lag + TEST_REACH)
    auto = np.empty((len(spent), 2, max(max_lag + 1, LEFTOVER_LAGS)))
    cross, variance, coupling = np.empty(shape), np.empty(shape), np.empty((len(spent), TEST_REACH))
    _correlations(x.values, y.values, cross, variance, auto)
    variance /= np.maximum(1 - spent - np.minimum(x.spent, y.spent), 0.05)[:, None, None]
    _bartlett(auto, coupling)
    coupling[:, 0] = np.maximum(coupling[:, 0], 1)
    repeats = np.zeros_like(coupling)
    if runs > 1:
        shared = [between_runs(s.values, auto[:, way], runs) for way, s in enumerate((x, y))]
        _bartlett(np.stack(shared, axis=1), repeats)
        repeats *= other_runs((x.values != 0) & (y.values != 0), runs)[:, None]
        design_effect = 1 + np.maximum(repeats[:, :1], 0) / coupling[:, :1]
        variance *= design_effect[..., None]
        coupling[:, 1:] = (coupling + repeats)[:, 1:] / design_effect
        repeats /= coupling[:, :1] * design_effect
    return Correlations(cross, variance, auto, coupling, repeats)


@compiled
def _correlations(x: Floats, y: Floats, cross: Floats, variance: Floats, auto: Floats) -> None:
    squares = aligned(2, x.shape[1])
    for cell in range(len(cross)):
        u, v = x[cell % len(x)], y[cell % len(y)]
        for t in range(len(u)):
            squares[0, t], squares[1, t] = u[t] ** 2, v[t] ** 2
        for way in range(2):
            first, second = (u, v) if way == FORWARD else (v, u)
            correlate(second, first, cross[cell, way])
            correlate(squares[1 - way], squares[way], variance[cell, way])
            if cell and len(x if way == FORWARD else y) == 1:
                set_scaled(auto[cell, way], 1.0, auto[0, way])
            else:
                correlate(first, first, auto[cell, way])


@compiled
def _bartlett(auto: Floats, coupling: Floats) -> None:
    """Whatever memory both series keep makes nearby cross-correlations covary."""
    unfolded = np.empty((2, 2 * LEFTOVER_LAGS - 1))
    for cell in range(len(auto)):
        for way in range(2):
            _unfold(auto[cell, way], auto[cell, way], unfolded[way])
        correlate(unfolded[0], unfolded[1], coupling[cell])


def evidence(x: Innovations, y: Innovations, moments: Correlations) -> Evidence:
    cells, _, reach = moments.cross.shape
    # Short delays are the likeliest, and the weights fall slowly enough to span them all.
    weights = 1 / (2 + np.arange(reach - TEST_REACH + 1))
    weights[0] /= 2
    result = Evidence(np.zeros((cells, 3)), np.zeros((cells, 3)))
    weights /= 2 * weights.sum()
    _evidence(moments.cross, moments.variance, moments.coupling, x.taps, y.taps, weights, *result)
    return result


@compiled
def _evidence(
    cross: Floats,
    variance: Floats,
    couplings: Floats,
    x_taps: Floats,
    y_taps: Floats,
    weights: Floats,
    found: Floats,
    peak: Floats,
) -> None:
    reach = cross.shape[2]
    two_sided, shape = np.empty((2, 2 * reach - 1)), np.empty((2, TEST_REACH))
    scores, variances, overlap = (
        np.empty(len(weights)),
        np.empty(len(weights)),
        np.empty(TEST_REACH),
    )
    delay = np.empty((2, TEST_REACH))
    for cell in range(len(cross)):
        a, b, coupling = x_taps[cell % len(x_taps)], y_taps[cell % len(y_taps)], couplings[cell]
        _draw_delay(a, b, delay[FORWARD])
        _draw_delay(b, a, delay[BACKWARD])
        reaches = dot(delay[FORWARD], delay[FORWARD]), dot(delay[BACKWARD], delay[BACKWARD])
        for way in range(2):
            _unfold(cross[cell, 1 - way], cross[cell, way], two_sided[0])
            _unfold(variance[cell, 1 - way], variance[cell, way], two_sided[1])
            typical = total(two_sided[1]) / two_sided.shape[1]
            for kind in range(len(_SHARES)):
                width, before = _draw_shape(kind, delay[way], shape[0])
                share = _SHARES[kind]
                if kind == _DELAY:
                    # A slow series in a fast one spreads over many lags, where only this shape
                    # finds it. The reverse is close to a spike.
                    share *= 2 * reaches[way] / (reaches[0] + reaches[1])
                taps, squares = shape[0, :width], shape[1, :width]
                for i in range(width):
                    squares[i] = taps[i] ** 2
                correlate(taps, taps, overlap[:width])
                colour = max(2 * dot(overlap[:width], coupling) / overlap[0] - coupling[0], 0.7)
                correlate(two_sided[0, reach - 1 - before :], taps, scores)
                correlate(two_sided[1, reach - 1 - before :], squares, variances)
                for lag in range(len(weights)):
                    # The first variance grows when outliers coincide, and the second holds when
                    # they miss each other. Skewed data needs one for each tail.
                    # A real link makes them coincide too, by 2r² for Gaussian data.
                    r_squared = min(
                        scores[lag] ** 2 * coupling[0] / (colour * overlap[0]), 1 - 1e-9
                    )
                    spread = max(
                        variances[lag] / overlap[0] - 2 * r_squared * typical, typical, 1e-300
                    )
                    z_squared = information(r_squared) * max(1 / spread - 2, 0.0) / coupling[0]
                    side = way if lag else SAME_STEP
                    found[cell, side] += share * weights[lag] * surprise(z_squared)
                    peak[cell, side] = max(peak[cell, side], z_squared)


@inner
def _unfold(negative: Floats, positive: Floats, both: Floats) -> None:
    middle = len(both) // 2
    for lag in range(middle + 1):
        both[middle - lag], both[middle + lag] = negative[lag], positive[lag]


@inner
def _draw_delay(cause: Floats, effect: Floats, shape: Floats) -> None:
    """An impulse, coloured by the inverse of the cause's filter and whitened by the effect's."""
    for i in range(len(shape)):
        shape[i] = effect[i]
        for k in range(i):
            shape[i] -= cause[i - k] * shape[k]


@inner
def _draw_shape(kind: int, delay: Floats, shape: Floats) -> tuple[int, int]:
    """Return the shape's width, and how many of its taps come before the lag that it tests."""
    if kind == _DELAY:
        set_scaled(shape, 1.0, delay)
        return len(shape), 0
    width = _BUMP_WIDTHS[kind]
    for i in range(width):
        shape[i] = min(i + 1, width - i)
    return width, width // 2
