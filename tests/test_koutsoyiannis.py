"""The exact values and stated facts of Koutsoyiannis et al. (2022), through the public calls."""

import numpy as np
import pytest
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

import xcausal
from tests.exact import EXACT, exact_record
from xcausal import simulate

PSI = np.diff(np.eye(11), 2, axis=0)


def noiseless(weights, **options):
    """The result whose g is exactly ``weights``."""
    pair = simulate.filtered(weights, 300, noise=0)
    return pair.causal.irf("x", "y", max_lag=5, smoothing=0, anomalies=False, **options)


@pytest.fixture(scope="module")
def pair():
    return simulate.filtered([0, 1, 2, 1], 300, persistence=0.8, noise=3) + 10


def fit(pair, **options):
    return pair.causal.irf("x", "y", max_lag=5, anomalies=False, **options)


def design(pair):
    """X and y of eq. 30, for J = 5."""
    return sliding_window_view(pair.x.values, 11)[:, ::-1], pair.y.values[5:-5]


def test_an_exponential_has_weight_at_lag_0():
    weights = simulate.discrete_weights(lambda h: np.exp(-h))
    assert_allclose(weights[:3], [0.367879, 0.399576, 0.146996], atol=5e-7, rtol=0)
    assert_allclose(weights.sum(), 1)


def test_the_free_fit_is_the_closed_form(pair):
    x, y = design(pair)
    centred = x - x.mean(axis=0)
    g = np.linalg.solve(centred.T @ centred + 40 * PSI.T @ PSI, centred.T @ y)
    result = fit(pair, sign="free", smoothing=40)
    assert_allclose(result.irf, g, atol=1e-10)
    assert_allclose(result.intercept, y.mean() - x.mean(axis=0) @ g)
    assert_allclose(result.explained_variance, 1 - np.var(y - x @ g) / np.var(y))
    assert_allclose(result.roughness, np.sum((PSI @ g) ** 2))
    assert_allclose(result.roughness_index, np.sum((PSI @ g) ** 2) / (8 * g @ g))


def test_clipping_the_free_fit_is_not_the_constrained_one(pair):
    x, y = design(pair)
    clipped = fit(pair, sign="free", smoothing=0).irf.clip(0).values
    solved = fit(pair, sign="positive", smoothing=0).irf.values
    assert solved.min() == 0
    assert np.var(y - x @ solved) < 0.99 * np.var(y - x @ clipped)


def test_smoothing_scales_as_x_squared_and_roughness_as_the_gain_squared(pair):
    limited = fit(pair, sign="positive", max_roughness=0.5)
    assert_allclose(limited.roughness, 0.5, rtol=1e-6)
    scaled = pair.assign(x=10 * pair.x, y=0.5 * pair.y)
    for same in ({"max_roughness": 0.5 / 20**2}, {"smoothing": 100 * float(limited.smoothing)}):
        assert_allclose(20 * fit(scaled, sign="positive", **same).irf, limited.irf, atol=1e-6)


@pytest.mark.parametrize(
    ("weights", "mean", "median"),
    [({0: 2}, 0, 0), ({1: 1, 2: 3}, 1.75, 1.5 + 1 / 3), ({-2: -3, 4: -1}, -0.5, -2.5 + 2 / 3)],
)
def test_mean_and_median_lag(weights, mean, median):
    result = noiseless(weights)
    assert_allclose(result.gain, sum(weights.values()))
    assert_allclose([result.mean_lag, result.median_lag], [mean, median], atol=1e-6)


def test_a_response_that_changes_sign_has_no_mean_or_median():
    result = noiseless({1: 2, 3: -1}, sign="free")
    assert result.mean_lag.isnull()
    assert result.median_lag.isnull()


def test_the_roughness_index_of_a_spike_and_of_a_line():
    assert_allclose(noiseless({2: 7}).roughness_index, 0.75)
    line = {lag: 6.0 + lag for lag in range(-5, 6)}
    assert_allclose(noiseless(line).roughness_index, 0, atol=1e-12)


def test_without_feedback_both_papers_describe_the_same_response():
    data = exact_record([[0.5, 0], [0.4, 0.5]], steps=100)
    result = data.causal.irf("x", "y", max_lag=40, smoothing=0, **EXACT)
    assert_allclose(
        result.irf, np.where(result.lag > 0, 0.4 * 0.5 ** (result.lag - 1), 0), atol=1e-9
    )
    assert_allclose([result.gain, result.mean_lag], [0.8, 2], rtol=1e-7)
    assert result.classification.causal.decode() == "potentially_causal"
    degree = data.causal.response(**EXACT).degree.sel(cause="x")
    assert_allclose(degree.sel(effect="y"), 1.6)
    assert_allclose(degree.sel(effect="y"), result.gain * (1 + degree.sel(effect="x")))


def test_feedback_puts_weight_at_negative_lags():
    data = exact_record([[0.5, 0.2], [0.4, 0.5]], steps=100)
    result = data.causal.irf("x", "y", max_lag=30, sign="free", smoothing=0, **EXACT)
    exact = [0.08613755, 0.18131294, -0.01835018, 0.37134361, 0.17641669]
    assert_allclose(result.irf.sel(lag=range(-2, 3)), exact, atol=1e-8, rtol=0)
    assert result.classification.causal.decode() == "potentially_hen_or_egg"


def test_the_larger_explained_variance_does_not_give_the_direction():
    a, noise = [[0.9, 0], [1, 0]], np.diag([1 - 0.9**2, 1])
    data = exact_record(a, noise, steps=60)
    options = {"sign": "free", "smoothing": 0, **EXACT}
    forward, backward = data.causal.irf("x", "y", **options), data.causal.irf("y", "x", **options)
    assert_allclose(forward.explained_variance, 0.5)
    assert backward.explained_variance == pytest.approx(0.78, abs=0.005)
    assert (forward.direction, backward.direction) == (1, -1)


def test_a_causal_pair_correlates_with_the_future_of_its_cause():
    result = exact_record([[0.8, 0], [1, 0]]).causal.irf("x", "y", max_lag=5, **EXACT)
    peak = (1 + 1 - 0.8**2) ** -0.5
    assert_allclose(result.cross_correlation, peak * 0.8 ** abs(result.lag - 1))
    assert result.peak_lag == 1


@pytest.fixture(scope="module")
def indices(shared_data):
    return xr.load_dataset(shared_data / "series" / "monthly_indices.nc")


def test_temperature_leads_the_yearly_change_of_co2(indices):
    both = xr.Dataset({"t": indices.uah_tlt, "co2": np.log(indices.co2_noaa)})
    change = (both - both.shift(time=12)).sel(time=slice(None, "2020-01")).dropna("time")
    result = change.causal.irf(
        "t", "co2", max_lag=20, smoothing=1000, sign="positive", anomalies=False
    )
    assert result.peak_lag == 5
    assert result.mean_lag == pytest.approx(5.8, abs=0.1)
    assert result.explained_variance == pytest.approx(0.39, abs=0.01)
    growth = result.causal.rebuild(change).fitted.mean()
    assert 1 - result.intercept / growth == pytest.approx(0.03, abs=0.005)


def test_a_linear_trend_leaves_forced_curvature(indices):
    both = indices[["gistemp", "co2_noaa"]].dropna("time")
    straight, curved = (both.causal.irf(*both, detrend=degree).gain for degree in (1, 2))
    assert straight == pytest.approx(43, abs=0.5)
    assert curved == pytest.approx(7.2, abs=0.05)


def test_a_common_driver_reads_as_a_cause_until_it_is_held_fixed():
    grid = {"grid": {"world": 100}, "persistence": 0.9, "noise": 0}
    fast, slow = (
        simulate.filtered(np.r_[np.zeros(k), 0.5, 0.3, 0.2, np.zeros(6 - k)], 500, **grid)
        for k in (1, 6)
    )
    noise = 0.3 * np.random.default_rng(1).standard_normal((2, 500, 100))
    warmth, co2 = fast.y + noise[0], slow.y + noise[1]
    assert (xcausal.irf(warmth, co2).direction == 1).mean() > 0.95
    held = xcausal.irf(warmth, co2, controls=fast.x)
    assert (held.classification.causal.decode() == "noncausal").mean() > 0.9
