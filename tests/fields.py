"""Synthetic fields with a known answer."""

import numpy as np
import xarray as xr
from scipy.signal import lfilter

#: The one-step response among three patches: the first drives the second, and the third, the most
#: persistent, keeps to itself.
PATCHES = ("driver", "driven", "idle")
STEP = np.array([[0.6, 0.0, 0.0], [0.4, 0.5, 0.0], [0.0, 0.0, 0.8]])


def months(steps):
    return xr.date_range("1900-01", periods=steps, freq="MS", unit="s")


def grid(lat=12, lon=24):
    return {
        "lat": np.linspace(-55, 55, lat),
        "lon": np.linspace(0, 360, lon, endpoint=False),
    }


def red(rng, shape, memory):
    """AR(1) series of variance 1 along the first axis."""
    noise = rng.normal(size=(shape[0] + 100, *shape[1:])) * np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], noise, axis=0)[100:]


def markov(rng, step, steps):
    state = rng.normal(size=(steps + 100, len(step)))
    for t in range(1, len(state)):
        state[t] += step @ state[t - 1]
    return state[100:]


def patch_masks():
    """(region, lat, lon). The driver lies across the ends of the longitudes."""
    axes = xr.Dataset(coords=grid())
    lat, lon = axes.lat, axes.lon
    masks = [
        (abs(lat) < 20) & ((lon < 40) | (lon > 320)),
        (lat > 10) & (lon > 80) & (lon < 170),
        (lat < -10) & (lon > 190) & (lon < 280),
    ]
    return xr.concat(masks, xr.DataArray(list(PATCHES), dims="region", name="region"))


def patch_field(rng, steps=2000, step=STEP, noise=0.3, memory=0.0):
    """Three patches that follow ``step``, and noise of its own in every cell."""
    masks = patch_masks()
    values = np.tensordot(markov(rng, step, steps), masks.values, 1)
    values += noise * red(rng, values.shape, memory)
    coords = {"time": months(steps), **grid()}
    return xr.DataArray(values, coords, name="sst", attrs={"units": "K"})


def smooth_field(rng, steps=300, lat=8, lon=12, name="sst"):
    """A field with a falling spectrum of modes, each with its own memory."""
    count = 30
    series = np.stack([red(rng, (steps,), memory) for memory in np.linspace(0.9, 0.1, count)], 1)
    shapes = rng.normal(size=(count, lat, lon)) / np.arange(1, count + 1)[:, None, None]
    values = np.tensordot(series, shapes, 1) + 0.02 * rng.normal(size=(steps, lat, lon))
    coords = {"time": months(steps), **grid(lat, lon)}
    return xr.DataArray(values, coords, name=name, attrs={"units": "K"})
