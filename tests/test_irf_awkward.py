"""Classes and delays where gaps, seasons and controls meet."""

import numpy as np
import pytest
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import nnls

import xcausal
from tests.benchmarks.cases import irf_of, monthly, share
from tests.benchmarks.systems import ar

CELLS, STEPS = 200, 600


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def noises(rng):
    return [monthly(ar(rng, CELLS, STEPS, memory)) for memory in (0.7, 0.3, 0.7)]


def gappy(rng, series, missing):
    return series.where(rng.random(series.shape) > missing)


@pytest.mark.parametrize(("in_pair", "in_control"), [(0.3, 0), (0, 0.05), (0, 0.2)])
def test_a_control_works_across_gaps(rng, noises, in_pair, in_control):
    a, b, z = noises
    kept = rng.random(z.shape) > in_pair
    x, y = (a + 2 * z.shift(time=1)).where(kept), (b + 2 * z.shift(time=3)).where(kept)
    control = gappy(rng, z, in_control)
    assert share(xcausal.irf(x, y, controls=control).classification, "noncausal") > 0.91
    linked = xcausal.irf(x, y + a.shift(time=2), controls=control)
    assert share(linked.classification, "potentially_causal") > 0.9


def test_a_control_that_acts_in_one_season_is_held_fixed_in_it(noises):
    a, b, z = noises
    winter = z.time.dt.month.isin([11, 12, 1, 2])
    x, y = a + 2 * z * winter, b + 2 * z.shift(time=1) * winter
    result = xcausal.irf(x, y, controls=z, season="DJF")
    assert share(result.classification, "noncausal") > 0.92
    linked = xcausal.irf(x, y + a.shift(time=2), controls=z, season="DJF")
    assert share(linked.classification, "potentially_causal") > 0.9


@pytest.mark.filterwarnings("error")
def test_a_control_that_shares_no_step_with_a_cell_gives_no_warning(noises):
    x, y, z = (series.isel(cell=0) for series in noises)
    early = np.arange(STEPS) < STEPS // 2
    assert xcausal.irf(x.where(early), y, controls=z.where(~early)).classification == 0


@pytest.mark.parametrize("missing_in_y", [0, 0.2])
def test_gaps_give_a_same_step_link_no_direction(rng, noises, missing_in_y):
    x, noise, _ = noises
    x, y = gappy(rng, x, 0.2), gappy(rng, x + 0.3 * noise, missing_in_y)
    result = xcausal.irf(x, y)
    assert share(result.classification, "synchronous") > 0.93
    np.testing.assert_allclose(xcausal.irf(y, x).p_forward, result.p_backward, atol=1e-9)
    alone = xcausal.irf(x.isel(cell=7), y.isel(cell=7))
    xr.testing.assert_allclose(alone, result.isel(cell=7))


def test_quarters_merged_with_months_get_no_class(noises):
    x, noise, _ = noises
    merged = xr.Dataset({"x": x, "y": (x + noise).resample(time="QS").mean()})
    for pair in (("x", "y"), ("y", "x")):
        assert share(merged.causal.irf(*pair).status, "too_short") == 1
    for analysis in (lambda data: data.causal.irf("x", "y"), xcausal.response):
        with pytest.raises(ValueError, match=r"'y' has a value only every 3 steps.*Resample"):
            analysis(merged.isel(cell=0))


def test_a_side_that_was_not_fitted_has_no_delay(noises):
    y, noise, _ = noises
    result = xcausal.irf(y.shift(time=2) + noise, y, side="past")
    assert (result.direction == -1).all()
    assert result.delay.isnull().all()


def test_a_side_without_weight_still_has_a_delay(rng):
    x, noise = rng.standard_normal((2, CELLS, STEPS))
    result = irf_of(x, noise - np.roll(x, 2, axis=1), max_lag=2, sign="positive")
    weightless = (result.gain_forward == 0) & (result.direction == 1)
    assert weightless.sum() > 20
    assert (result.delay[weightless] == 2).all()


@pytest.mark.parametrize("option", [{"smoothing": 10}, {"max_roughness": 0.01}])
def test_overwhelming_smoothing_gives_a_straight_line(noises, option):
    x, noise, _ = (series.isel(cell=slice(20)) for series in noises)
    y = x.shift(time=2) + noise
    line = xcausal.irf(x, y, smoothing=1e11, sign="free").irf
    result = xcausal.irf(1e-30 * x, y, sign="free", **option)
    np.testing.assert_allclose(1e-30 * result.irf, line, atol=1e-3 * float(line.max()))


def test_the_default_lag_survives_a_swap(noises):
    x, y, _ = (series.isel(cell=0, time=slice(200)) for series in noises)
    x = x.drop_isel(time=[*range(40, 46), *range(90, 96), *range(150, 156)])
    assert xcausal.irf(x, y).max_lag == xcausal.irf(y, x).max_lag


@pytest.mark.parametrize("max_lag", [20, 60])
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_sinusoid_reaches_the_optimum(rng, max_lag, noise):
    x = np.sin(0.37 * np.arange(900)) + noise * rng.standard_normal(900)
    y = np.sin(0.37 * np.arange(900) - 1)
    options = {"max_lag": max_lag, "smoothing": 10, "sign": "positive", "anomalies": False}
    g = irf_of(x[None], y[None], **options).irf.values[:, 0]
    lagged = sliding_window_view(x, len(g))[:, ::-1]
    design = np.vstack([lagged - lagged.mean(axis=0), 10**0.5 * np.diff(np.eye(len(g)), 2, axis=0)])
    target = np.pad(y[max_lag:-max_lag] - y[max_lag:-max_lag].mean(), (0, len(g) - 2))
    assert g.min() >= 0
    assert np.linalg.norm(design @ g - target) <= 1.0001 * nnls(design, target, maxiter=10**5)[1]
