"""Paired series whose true class is known.

``SYSTEMS[name]`` is ``(true class, make)``; ``make(rng, n, steps)`` returns x and y, each (n,
steps). Swapping x and y turns a causal system into an anticausal one.
"""

import numpy as np
from scipy.signal import lfilter

NONE, CAUSAL, BOTH, SYNC = (
    "noncausal",
    "potentially_causal",
    "potentially_hen_or_egg",
    "synchronous",
)
SPIN_UP = 400
PAD = 50


def ar(rng, n, steps, *phi):
    noise = rng.standard_normal((n, steps + SPIN_UP))
    series = lfilter([1], [1, *(-p for p in phi)], noise)[:, SPIN_UP:]
    return series / series.std()


def long_memory(rng, n, steps, hurst):
    """Fractional Gaussian noise, by circulant embedding."""
    k, power = np.arange(steps + 1.0), 2 * hurst
    cov = 0.5 * ((k + 1) ** power - 2 * k**power + abs(k - 1) ** power)
    spectrum = np.fft.fft(np.r_[cov, cov[-2:0:-1]]).real.clip(0)
    noise = rng.standard_normal((n, 2 * steps)) + 1j * rng.standard_normal((n, 2 * steps))
    return np.fft.fft(np.sqrt(spectrum / (2 * steps)) * noise)[:, :steps].real


def rain(rng, n, steps):
    return np.maximum(ar(rng, n, steps, 0.4) - 0.5, 0) ** 2


def walk(rng, n, steps):
    return ar(rng, n, steps).cumsum(axis=1)


def yearly_change(rng, n, steps):
    series = ar(rng, n, steps + 12, 0.8)
    return series[:, 12:] - series[:, :-12]


def running_mean(rng, n, steps):
    return lfilter(np.ones(12), [1], ar(rng, n, steps + 12, 0.3))[:, 12:]


def unrelated(source, *args):
    return NONE, lambda rng, n, steps: (source(rng, n, steps, *args), source(rng, n, steps, *args))


def filtered(lags, weights, explained, source, *args, noise=0.5):
    """y is x through an impulse response, plus AR(1) noise."""

    def make(rng, n, steps):
        x = source(rng, n, steps + 2 * PAD, *args)
        signal = sum(w * np.roll(x, lag, axis=1) for lag, w in zip(lags, weights, strict=True))[
            :, PAD:-PAD
        ]
        rest = ar(rng, n, steps, noise)
        return x[:, PAD:-PAD], explained**0.5 * signal / signal.std() + (
            1 - explained
        ) ** 0.5 * rest

    return make


def coupled(matrix, average=1):
    """A VAR(1) pair, observed as means of ``average`` steps."""

    def make(rng, n, steps):
        path = rng.standard_normal(((steps + 100) * average, 2, n))
        for t in range(1, len(path)):
            path[t] += np.asarray(matrix) @ path[t - 1]
        means = path.reshape(-1, average, 2, n).mean(axis=1)[100:]
        return means[:, 0].T, means[:, 1].T

    return make


_past, _long, _both = np.arange(13), np.arange(21), np.arange(-8, 9)
_hump = _past * np.exp(-_past / 2)

SYSTEMS = {
    "white": unrelated(ar),
    "persistent": unrelated(ar, 0.95),
    "oscillating": unrelated(ar, 1.7, -0.8),
    "long memory": unrelated(long_memory, 0.9),
    "random walks": unrelated(walk),
    "yearly changes": unrelated(yearly_change),
    "running means": unrelated(running_mean),
    "rain": unrelated(rain),
    "hump": (CAUSAL, filtered(_past, _hump, 0.5, ar, 0.7)),
    "weak hump": (CAUSAL, filtered(_past, _hump, 0.2, ar, 0.7)),
    "strong hump": (CAUSAL, filtered(_past, _hump, 0.95, ar, 0.9)),
    "slow, long memory": (CAUSAL, filtered(_long, np.exp(-_long / 8), 0.6, long_memory, 0.85)),
    "late hump": (CAUSAL, filtered(_past + 8, _hump, 0.4, ar, 0.7)),
    "runoff": (CAUSAL, filtered(_past, np.exp(-_past / 3), 0.7, rain, noise=0.8)),
    "one-way VAR": (CAUSAL, coupled([[0.7, 0], [0.3, 0.7]])),
    "time averages": (CAUSAL, coupled([[0.9, 0], [0.2, 0.95]], average=10)),
    "two-sided": (BOTH, filtered(_both, np.exp(-abs(_both) / 4), 0.6, ar, 0.5)),
    "positive feedback": (BOTH, coupled([[0.6, 0.2], [0.2, 0.6]])),
    "negative feedback": (BOTH, coupled([[0.8, -0.2], [0.2, 0.8]])),
    "same step": (SYNC, filtered([0], [1], 0.5, ar, 0.5)),
}
