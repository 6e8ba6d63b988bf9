import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import xcausal
from xcausal import simulate


@pytest.fixture(scope="module")
def sample():
    """The index covers more time than the winds, and both have gaps."""
    data = xcausal.datasets.pacific().astype(float).isel(lat=[3, 4], lon=[4, 6, 9])
    data.soi[[100, 101, *range(200, 210)]] = data.u[50:60] = np.nan
    return data.soi + 2, data.u[40:-5]


def explained(fit, dims):
    return 1 - fit.residual.var(dims) / fit.observed.where(fit.fitted.notnull()).var(dims)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"anomalies": False},
        {"side": "past", "detrend": 1},
        {"season": [12, 1, 2], "max_lag": 4},
        {"season": ["DJF", "JJA"], "max_lag": 4},
        {"pool": ["lat", "lon"]},
    ],
    ids=str,
)
def test_the_residual_is_that_of_the_saved_fit(sample, options, tmp_path):
    xcausal.irf(*sample, **options).to_netcdf(tmp_path / "irf.nc")
    result = xr.load_dataset(tmp_path / "irf.nc")
    fit = result.causal.rebuild(*sample)
    rows = ["time", *options.get("pool", [])]
    assert_allclose(fit.residual.count(rows), result.n_samples)
    assert_allclose(fit.residual.mean(rows), 0, atol=1e-10)
    assert_allclose(explained(fit, rows), result.explained_variance, atol=1e-10)
    assert fit.time.equals(sample[1].time)
    assert fit.fitted.units == "m s-1"


def test_x_alone_gives_the_convolution():
    pair = simulate.filtered({-1: 1, 2: 3}, 200, noise=0) + 5
    result = pair.causal.irf("x", "y", max_lag=3, anomalies=False, smoothing=0)
    other = simulate.filtered({-1: 1, 2: 3}, 60, noise=0, seed=1) + 5
    fit = xcausal.rebuild(result, other.x)
    assert list(fit) == ["fitted"]
    assert_allclose(fit.fitted[3:-3], other.y[3:-3], atol=1e-6)
    assert fit.fitted[[0, 2, -3]].isnull().all()


def test_an_index_alone_gives_the_whole_map():
    data = xcausal.datasets.pacific().isel(lat=[3, 4], lon=[4, 6])
    result = data.causal.irf("soi", "u")
    xr.testing.assert_allclose(
        result.causal.rebuild(data.soi).fitted, result.causal.rebuild(data).fitted
    )


def test_order_and_chunks_do_not_matter(sample, random_chunks, computes):
    x, y = sample
    result = xcausal.irf(x, y, season=["DJF", "JJA"], max_lag=4)
    fit, turned = result.causal.rebuild(x, y), y[::-1, ::-1]
    lazy = result.causal.rebuild(x, random_chunks(turned, np.random.default_rng(0)))
    assert computes.count == 0
    xr.testing.assert_allclose(lazy.sortby(["time", "lat"]), fit)
    cell = {"lat": 0, "lon": 180}
    one = result.sel(**cell, season="JJA").causal.rebuild(x, y.sel(cell))
    xr.testing.assert_allclose(one, fit.sel(**cell, season="JJA"))


def test_mistakes_are_named(sample):
    x, y = sample
    result = xcausal.irf(x, y)
    with pytest.raises(ValueError, match="'u' is the y of this result"):
        result.causal.rebuild(y, x)
    with pytest.raises(ValueError, match="needs a result of irf"):
        xcausal.response(x).causal.rebuild(x)
    with pytest.raises(ValueError, match="Resample x first"):
        result.causal.rebuild(x.resample(time="QS").mean())
    with pytest.raises(ValueError, match="lon"):
        result.causal.rebuild(x, y.isel(lon=[0, 1]))
