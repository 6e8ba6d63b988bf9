"""Simulated data with a known answer, as the labelled arrays that users would pass."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

import xcausal
from tests.benchmarks.systems import ar

LAGS = np.arange(-20, 21)
_past = np.maximum(LAGS, 0)
KERNELS = {
    "hump": _past * np.exp(-_past / 2),
    "wide hump": np.exp(-(((LAGS - 8) / 5) ** 2)),
    "slow decay": (LAGS >= 0) * np.exp(-_past / 8),
    "fast decay": (LAGS >= 0) * np.exp(-_past / 2),
    "pure delay": 1.0 * (LAGS == 5),
    "box": 1.0 * ((LAGS >= 2) & (LAGS <= 6)),
    "two-sided": np.exp(-abs(LAGS) / 4),
    "two humps": np.exp(-(((LAGS - 5) / 2) ** 2)) + 0.6 * np.exp(-(((LAGS + 6) / 2) ** 2)),
}


def monthly(values):
    """(cell, time) values as a field is stored: time first, with a calendar."""
    time = pd.date_range("1701", periods=values.shape[-1], freq="MS", unit="s")
    return xr.DataArray(np.ascontiguousarray(values.T), {"time": time}, ("time", "cell"))


def state(values):
    """(cell, variable, time) values as a Dataset of v0, v1, …"""
    return xr.Dataset({f"v{k}": monthly(values[:, k]) for k in range(values.shape[1])})


def irf_of(x, y, **options):
    return xcausal.irf(monthly(x), monthly(y), **options)


def share(flags, word):
    return (flags.causal.decode() == word).mean("cell").values


def convolved(rng, kernel, n, steps, explained=0.5, memory=0.7, noise=0.5):
    """x, y and the true g at ``LAGS``. x and the noise are AR(1)."""
    x = ar(rng, n, steps + 40, memory)
    signal = sliding_window_view(x, 41, axis=1)[..., ::-1] @ kernel
    scale = explained**0.5 / signal.std()
    y = scale * signal + (1 - explained) ** 0.5 * ar(rng, n, steps, noise)
    return x[:, 20:-20], y, scale * kernel


def markov(rng, matrix, n, steps, correlation=0.0):
    """(cell, variable, time) paths of a VAR(1) whose noises all share one correlation."""
    size = len(matrix)
    mixing = np.linalg.cholesky((1 - correlation) * np.eye(size) + correlation)
    path = mixing @ rng.standard_normal((steps + 200, size, n))
    for t in range(1, len(path)):
        path[t] += np.asarray(matrix) @ path[t - 1]
    return path[200:].transpose(2, 1, 0)


def powers(matrix, max_lag):
    return np.array([np.linalg.matrix_power(matrix, t) for t in range(max_lag + 1)])


def common_driver(rng, n, steps):
    """x and y, which follow z at lags 2 and 7 and share nothing else, and z."""
    z = ar(rng, n, steps + 7, 0.8)
    return z[:, 5:-2] + ar(rng, n, steps, 0.5), z[:, :-7] + ar(rng, n, steps, 0.7), z[:, 7:]


def integrated_driver(rng, n, steps, memory=0.95):
    """The same, where x and y add up z for longer than any usual ``max_lag``, with little noise."""
    z = ar(rng, n, steps + 200, 0.7)
    store = lfilter([1], [1, -memory], z)
    store /= store.std()
    x, y = (part + 0.2 * ar(rng, n, steps, 0.6) for part in (store[:, 200:], store[:, 198:-2]))
    return x, y, z[:, 200:]


def forced_runs(rng, cells, runs, steps, size, memory):
    """Runs of red noise around a signal that they share, of this size and lag-1 correlation."""
    signal = size * ar(rng, cells, steps, memory)[:, None]
    noise = ar(rng, cells * runs, steps, 0.3).reshape(cells, runs, steps)
    return xr.DataArray(signal + noise, dims=("cell", "member", "time"))
