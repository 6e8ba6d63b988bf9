"""The numbers that describe an impulse response: its gains, its lags and its roughness."""

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.cells import Results
from xcausal.kernels.flags import Classification
from xcausal.kernels.jit import Floats, Integers


def describe(
    g: Floats, lags: Integers, classes: NDArray[np.int8], direction: NDArray[np.int8]
) -> Results:
    """The results that follow from (cell, lag) weights, in the units of the weights."""
    gain, roughness = g.sum(axis=1), (np.diff(g, 2) ** 2).sum(axis=1)
    one_signed = (g.max(axis=1) > 0) != (g.min(axis=1) < 0)
    return {
        "irf": g,
        "gain": gain,
        "gain_forward": g[:, lags >= 0].sum(axis=1),
        "gain_backward": g[:, lags < 0].sum(axis=1),
        "mean_lag": (g * lags).sum(axis=1) / np.where(one_signed, gain, np.nan),
        "median_lag": np.where(one_signed, _median(abs(g), lags), np.nan),
        "delay": _delay(g, lags, classes, direction),
        "roughness": roughness,
        "roughness_index": roughness / np.where(g.any(axis=1), 8 * (g * g).sum(axis=1), np.nan),
    }


def _median(weights: Floats, lags: Integers) -> Floats:
    """The lag that halves nonnegative weights, each spread evenly over its step."""
    running = weights.cumsum(axis=1)
    half = running[:, -1] / 2
    crossing = np.arange(len(weights)), (running >= half[:, None]).argmax(axis=1)
    excess = (running[crossing] - half) / np.where(half > 0, weights[crossing], np.nan)
    return lags[crossing[1]] + 0.5 - excess


def _delay(
    g: Floats, lags: Integers, classes: NDArray[np.int8], direction: NDArray[np.int8]
) -> Floats:
    """The median of the weights on the principal side that have that side's overall sign."""
    # With feedback, lag 0 has the sign of the forward side.
    nearest = (classes == Classification.POTENTIALLY_HEN_OR_EGG) & (direction < 0)
    side = g * (lags * direction[:, None] >= nearest[:, None])
    delay = _median(np.maximum(side * np.sign(side.sum(axis=1, keepdims=True)), 0), lags)
    delay[(direction == 0) | ((direction < 0) & (lags[0] == 0))] = np.nan
    delay[classes == Classification.SYNCHRONOUS] = 0
    return delay


def strongest_lag(correlation: Floats, lags: Integers, direction: NDArray[np.int8]) -> Floats:
    """The lag of the largest correlation on the principal side, or NaN if that was not fitted."""
    size = np.nan_to_num(abs(correlation)) * (lags * direction[:, None] > 0)
    return np.where(size.any(axis=1), lags[size.argmax(axis=1)], np.nan)
