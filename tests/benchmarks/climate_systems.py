"""More kinds of paired series, with what climate data adds. The layout is that of ``SYSTEMS``."""

import numpy as np
from scipy.signal import lfilter

from tests.benchmarks.systems import (
    BOTH,
    CAUSAL,
    SPIN_UP,
    SYNC,
    ar,
    coupled,
    filtered,
    rain,
    unrelated,
)


def driven(draw, phi):
    """An AR(1) series with the given shocks."""

    def source(rng, n, steps):
        series = lfilter([1], [1, -phi], draw(rng, (n, steps + SPIN_UP)))[:, SPIN_UP:]
        return (series - series.mean()) / series.std()

    return source


def yearly(steps):
    return np.sin(np.arange(steps) * np.pi / 6)


heavy = driven(lambda rng, shape: rng.standard_t(3, shape), 0.6)
skewed = driven(lambda rng, shape: rng.gamma(0.5, size=shape), 0.5)
seasonal = driven(lambda rng, shape: rng.standard_normal(shape) * (1 + 0.8 * yearly(shape[1])), 0.6)


def lognormal(rng, n, steps):
    return np.exp(ar(rng, n, steps, 0.6))


def monsoon(rng, n, steps):
    return rng.gamma(1.0, size=(n, steps)) * np.maximum(yearly(steps), 0)


def warming(rng, n, steps):
    return ar(rng, n, steps, 0.6) + 4 * np.linspace(0, 1, steps) ** 3


def exponential_growth(rng, n, steps):
    return ar(rng, n, steps, 0.6) + np.exp(2 * np.linspace(0, 1, steps))


def noisy(rng, n, steps):
    return ar(rng, n, steps, 0.95) + ar(rng, n, steps)


def enso_like(rng, n, steps):
    return ar(rng, n, steps, 1.2, -0.28)


def measured(make, x_noise, y_noise):
    """The system seen through white noise, given as shares of each series' variance."""

    def observe(rng, n, steps):
        return tuple(
            series + share**0.5 * series.std() * rng.standard_normal(series.shape)
            for series, share in zip(make(rng, n, steps), (x_noise, y_noise), strict=True)
        )

    return observe


def trending(make):
    return lambda rng, n, steps: tuple(
        series + 4 * np.linspace(0, 1, steps) ** 2 for series in make(rng, n, steps)
    )


def with_gaps(make, share, same_steps):
    def punch(rng, n, steps):
        x, y = make(rng, n, steps)
        holes = rng.random((2, n, steps)) < share
        return np.where(holes[0], np.nan, x), np.where(holes[0 if same_steps else 1], np.nan, y)

    return punch


_past = np.arange(13)
_hump = _past * np.exp(-_past / 2)

CLIMATE_SYSTEMS = {
    "seasonal variance": unrelated(seasonal),
    "heavy tails": unrelated(heavy),
    "skewed": unrelated(skewed),
    "lognormal": unrelated(lognormal),
    "monsoon": unrelated(monsoon),
    "curved trends": unrelated(warming),
    "exponential trends": unrelated(exponential_growth),
    "noisy and persistent": unrelated(noisy),
    **{
        f"delay {lag}": (CAUSAL, filtered([lag], [1], 0.3, ar, 0.7))
        for lag in (1, 3, 6, 12, 18, 20)
    },
    "weak delay, ENSO-like": (CAUSAL, filtered([5], [1], 0.1, enso_like, noise=0.1)),
    "negative hump": (CAUSAL, filtered(_past, -_hump, 0.4, ar, 0.7)),
    "seasonal hump": (CAUSAL, filtered(_past, _hump, 0.4, seasonal)),
    "heavy-tailed hump": (CAUSAL, filtered(_past, _hump, 0.4, heavy)),
    "skewed hump": (CAUSAL, filtered(_past, _hump, 0.4, lognormal)),
    "fast runoff": (CAUSAL, filtered(_past, np.exp(-_past), 0.7, rain)),
    "hump on a curved trend": (CAUSAL, trending(filtered(_past, _hump, 0.4, ar, 0.7))),
    "noisy cause": (CAUSAL, measured(filtered(_past, _hump, 0.6, ar, 0.7), 0.2, 0)),
    "noisy effect": (CAUSAL, measured(filtered(_past, _hump, 0.6, ar, 0.7), 0, 0.5)),
    "noisy VAR": (CAUSAL, measured(coupled([[0.7, 0], [0.3, 0.7]]), 0.2, 0.2)),
    "noisy feedback": (BOTH, measured(coupled([[0.8, -0.2], [0.2, 0.8]]), 0.2, 0.2)),
    "uneven feedback": (BOTH, coupled([[0.5, 0.2], [0.4, 0.5]])),
    "same step, negative": (SYNC, filtered([0], [-1], 0.3, ar, 0.5)),
    "same step, white noise": (SYNC, filtered([0], [1], 0.5, ar, 0.9, noise=0)),
    "same step, red noise": (SYNC, filtered([0], [1], 0.5, ar, 0.2, noise=0.8)),
    "same step, skewed": (SYNC, filtered([0], [1], 0.5, skewed)),
}
