"""Pairs of series that are joined by a known impulse response."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np
import xarray as xr

from xcausal.simulate.layout import Array, Grid, as_dataset, require_count, require_room, template


def filtered(
    weights: Sequence[float] | Array | Mapping[int, float] | xr.DataArray,
    steps: int,
    *,
    persistence: float = 0.0,
    hurst: float | None = None,
    noise: float = 1.0,
    grid: Grid | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Simulate y(t) = Σ g(j) x(t − j) + v(t) (Koutsoyiannis eq. 21).

    x is a stationary Gaussian series of unit variance, and v is white noise.

    Parameters
    ----------
    weights
        g, as a sequence from lag 0, a mapping from lag to weight, or a DataArray along ``lag``.
        Lags may be negative.
    steps
        The length of the record.
    persistence
        Short memory: x is AR(1), with this lag-1 correlation.
    hurst
        Long memory instead: x is fractional Gaussian noise, with this Hurst exponent.
    noise
        The standard deviation of v.
    grid
        Dimensions of independent copies, each with its length or its coordinate.
    seed
        The same seed gives the same x and v, whatever the values of the weights.

    Returns
    -------
    xarray.Dataset
        ``x`` and ``y``. ``time`` counts steps.

    Examples
    --------
    >>> from xcausal import simulate
    >>> pair = simulate.filtered({3: 2.0}, 100, hurst=0.8, noise=0)
    >>> float(pair.y[10] / pair.x[7])
    2.0
    """
    require_count("steps", steps)
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise is a standard deviation and cannot be {noise!r}.")
    by_lag = _by_lag(weights)
    before, after = max(0, *by_lag), -min(0, *by_lag)
    copies, length = template(grid), before + steps + after
    require_room(8, copies.size, length)

    rng = np.random.default_rng(seed)
    x = _gaussian(_autocorrelation(length, persistence, hurst), copies.size, rng)
    y = noise * rng.standard_normal((copies.size, steps))
    for lag, weight in by_lag.items():
        y += weight * x[:, before - lag : before - lag + steps]
    return as_dataset({"x": x[:, before : before + steps].copy(), "y": y}, copies)


def discrete_weights(
    g: Callable[[float], float],
    max_lag: int = 20,
    *,
    interval: float = 1.0,
    side: Literal["past", "both"] = "past",
) -> xr.DataArray:
    """The weights that a continuous impulse response has between time averages (eq. 22).

    The second difference of eq. 22 equals the integral of g under a triangle that peaks at the
    lag and reaches its two neighbours. So a causal g has weight at lag 0.

    Parameters
    ----------
    g
        The impulse response, a function of the continuous lag h.
    max_lag
        The last lag, in steps.
    interval
        D, the time over which each sample is averaged.
    side
        ``"past"`` takes g as zero for h < 0; ``"both"`` calls it there too.

    Returns
    -------
    xarray.DataArray
        The weights along ``lag``, ready for `filtered`.

    Examples
    --------
    >>> import math
    >>> from xcausal import simulate
    >>> simulate.discrete_weights(lambda h: math.exp(-h), 2).values.round(4)
    array([0.3679, 0.3996, 0.147 ])
    """
    from scipy.integrate import quad

    require_count("max_lag", max_lag, least=0)
    if side not in ("past", "both"):
        raise ValueError(f"side must be 'past' or 'both', not {side!r}.")
    if not 0 < interval < np.inf:
        raise ValueError(f"interval must be positive, not {interval!r}.")

    def half(lag: int, way: int) -> float:
        if side == "past" and lag + way < 0:
            return 0.0
        return interval * quad(lambda u: (1 - u) * g((lag + way * u) * interval), 0, 1)[0]

    lags = range(0 if side == "past" else -max_lag, max_lag + 1)
    weights = [half(lag, -1) + half(lag, 1) for lag in lags]
    return xr.DataArray(weights, {"lag": np.array(lags)}, ["lag"], name="irf")


def _by_lag(weights: object) -> dict[int, float]:
    if isinstance(weights, Mapping):
        lags, values = np.array(list(weights)), np.array(list(weights.values()), float)
    else:
        values = np.asarray(weights, float)
        labelled = isinstance(weights, xr.DataArray) and "lag" in weights.dims
        lags = weights["lag"].values if labelled else np.arange(values.size)  # type: ignore[index]
    if values.ndim != 1 or lags.dtype.kind != "i" or not values.size or np.isnan(values).any():
        raise ValueError("weights must be one impulse response: a number at each whole lag.")
    return dict(zip(lags.tolist(), values.tolist(), strict=True))


def _autocorrelation(length: int, persistence: float, hurst: float | None) -> Array:
    lags = np.arange(length + 1.0)
    if hurst is None:
        if not abs(persistence) < 1:
            raise ValueError(f"persistence must lie between -1 and 1, not {persistence!r}.")
        return persistence**lags
    if persistence:
        raise ValueError("Give persistence for short memory or hurst for long memory, not both.")
    if not 0 < hurst < 1:
        raise ValueError(f"hurst must lie between 0 and 1, not {hurst!r}.")
    return np.diff(abs(np.arange(-1.0, length + 2)) ** (2 * hurst), 2) / 2


def _gaussian(autocorrelation: Array, copies: int, rng: np.random.Generator) -> Array:
    """(copy, time) series with exactly this autocorrelation, by circulant embedding."""
    length = len(autocorrelation) - 1
    gain = np.sqrt(np.fft.hfft(autocorrelation)[: length + 1].clip(0))
    return np.fft.irfft(gain * np.fft.rfft(rng.standard_normal((copies, 2 * length))))[:, :length]
