"""Small linked series, and one way to put a pair through any analysis."""

import numpy as np
import xarray as xr
from scipy.signal import lfilter

import xcausal


def dates(steps, freq="MS", start="1980-01-01", calendar="standard", **options):
    return xr.date_range(start, periods=steps, freq=freq, calendar=calendar, **options)


def red(rng, shape, memory=0.5):
    """AR(1) noise along the first axis."""
    return lfilter([1], [1, -memory], rng.normal(size=shape), axis=0)


def pair(steps=240, time=None, seed=0, linked=True, **cells):
    """x, and y which follows it by two steps. ``cells`` gives other dimensions their labels."""
    rng = np.random.default_rng(seed)
    time = dates(steps) if time is None else time
    shape = (len(time) + 2, *map(len, cells.values()))
    x, noise = red(rng, shape), red(rng, shape)
    coords = {"time": time, **{dim: list(labels) for dim, labels in cells.items()}}
    return (
        xr.DataArray(x[2:], coords, list(coords), name="x"),
        xr.DataArray(linked * x[:-2] + noise[2:], coords, list(coords), name="y"),
    )


def stamped(series, time, **attrs):
    """The same values under other stamps."""
    return [array.assign_coords(time=("time", time, attrs)) for array in series]


ANALYSES = {
    "irf": xcausal.irf,
    "response": lambda x, y, **options: xcausal.response({"x": x, "y": y}, **options),
}


def words(flags):
    return np.asarray(flags.causal.decode()).tolist()


def assert_same(found, expected, tolerance=1e-7):
    """The same values in every variable, whatever the labels and the order of dimensions."""
    assert list(found) == list(expected)
    for name, want in expected.compute().items():
        size = np.abs(want.values).max(where=np.isfinite(want.values), initial=0)
        size = max(size, 1) if name == "intercept" else size  # Anomalies can make it exactly 0.
        np.testing.assert_allclose(
            found[name].transpose(*want.dims), want, tolerance, tolerance * size, err_msg=name
        )
