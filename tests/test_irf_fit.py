"""The fit of `irf` against references that build the lag matrix."""

import cvxpy as cp
import numpy as np
import pytest
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

import xcausal
from tests.benchmarks import baselines
from tests.benchmarks.cases import KERNELS, LAGS, convolved, irf_of, monthly
from tests.benchmarks.systems import SYSTEMS, ar

J = 20
AS_PRINTED = {"anomalies": False, "max_lag": J}


@pytest.fixture
def pair():
    return SYSTEMS["hump"][1](np.random.default_rng(0), 4, 400)


def assert_close(found, expected, share_of_peak):
    peak = abs(expected).max(axis=-1, keepdims=True)
    np.testing.assert_allclose(
        np.asarray(found) / peak, expected / peak, atol=share_of_peak, rtol=0
    )


def lag_matrix(x, future=J):
    """Rows for t = J … T − future − 1, columns for lags −future … J."""
    return sliding_window_view(x, J + future + 1)[:, ::-1]


def penalised(design, target, smoothing, size):
    """Coefficients and intercept, with the first ``size`` coefficients smoothed."""
    rough = np.zeros((size - 2, design.shape[1] + 1))
    rough[:, :size] = smoothing**0.5 * np.diff(np.eye(size), 2, axis=0)
    stacked = np.r_[np.c_[design, np.ones(len(design))], rough]
    return np.linalg.lstsq(stacked, np.r_[target, np.zeros(size - 2)])[0]


@pytest.mark.parametrize("smoothing", [0, 10, 1e4])
@pytest.mark.parametrize(("side", "future"), [("both", J), ("past", 0)])
def test_the_free_fit_is_the_closed_form(pair, smoothing, side, future):
    x, y = 3 * pair[0] + 7, pair[1] - 2
    result = irf_of(x, y, sign="free", smoothing=smoothing, side=side, **AS_PRINTED).isel(cell=1)
    design, target = lag_matrix(x[1], future), y[1, J : y.shape[1] - future]
    *g, intercept = penalised(design, target, smoothing, J + future + 1)
    assert_close(result.irf, np.array(g), 1e-9)
    assert result.intercept == pytest.approx(intercept, abs=1e-8)
    assert result.explained_variance == pytest.approx(
        1 - (target - design @ g).var() / target.var()
    )
    assert result.n_samples == len(target)
    correlation = np.corrcoef(design.T, target)[-1, :-1]
    np.testing.assert_allclose(result.cross_correlation, correlation, atol=1e-12)
    assert result.peak_lag == result.lag[abs(correlation).argmax()]


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e-5, 1e-5), (1e5, 1e-7), (1e-9, 1e4)])
@pytest.mark.parametrize("limit", [1e-4, 1e-2, 10])
@pytest.mark.parametrize("solver", ["native", "cvxpy"])
def test_the_constrained_fit_agrees_with_cvxpy_at_any_scale(pair, x_unit, y_unit, limit, solver):
    x, y = pair
    ratio = y_unit / x_unit
    options = {"sign": "positive", "max_roughness": limit * ratio**2, "solver": solver}
    result = irf_of(x * x_unit, y * y_unit, **options, **AS_PRINTED)
    assert_close(result.irf.T / ratio, baselines.irf_cvxpy(x, y, J, limit), 1e-4)


@pytest.mark.parametrize("kind", list(SYSTEMS))
def test_the_solver_is_exact_on_every_kind(kind):
    x, y = SYSTEMS[kind][1](np.random.default_rng(1), 5, 200)
    psi = baselines.second_difference(J)
    for smoothing in (0, 1, 1e5):
        found = irf_of(x, y, sign="positive", smoothing=smoothing, **AS_PRINTED).irf.T
        equations = [baselines.normal_equations(a, b, J) for a, b in zip(x, y, strict=True)]
        expected = [baselines.penalised(*cell, smoothing * psi.T @ psi) for cell in equations]
        np.testing.assert_allclose(found, expected, atol=1e-8)


def test_the_reported_smoothing_gives_the_same_fit(pair):
    x, y = (series[:1] for series in pair)
    for options in ({}, {"max_roughness": 1e-3}):
        first = irf_of(100 * x, 100 * y, **options)
        again = irf_of(100 * x, 100 * y, smoothing=first.smoothing.item())
        assert_close(again.irf.T, first.irf.T.values, 1e-8)


def test_the_sign_follows_the_response(pair):
    one_way = irf_of(*pair).classification.causal.decode().values == "potentially_causal"
    assert one_way.any()
    x, y = (series[one_way] for series in pair)
    positive = irf_of(x, y, sign="positive").irf
    np.testing.assert_allclose(irf_of(x, y).irf, positive, atol=1e-12)
    np.testing.assert_allclose(irf_of(x, -y).irf, -positive, atol=1e-12)
    np.testing.assert_allclose(irf_of(x, -y, sign="negative").irf, -positive, atol=1e-12)


def test_a_negative_feedback_has_a_sign_for_each_side():
    result = irf_of(*SYSTEMS["negative feedback"][1](np.random.default_rng(2), 10, 600))
    assert (result.gain_forward > 0).all()
    assert (result.gain_backward < 0).all()
    assert result.mean_lag.isnull().all()
    assert (np.sign(result.delay) == result.direction).all()


def test_the_class_does_not_depend_on_the_fit():
    x, y = SYSTEMS["two-sided"][1](np.random.default_rng(3), 12, 200)
    expected = irf_of(x, y, max_lag=10).classification
    for options in ({"sign": "negative"}, {"side": "past"}, {"smoothing": 0}, {"solver": "cvxpy"}):
        assert (irf_of(x, y, max_lag=10, **options).classification == expected).all()


def test_cvxpy_takes_constraints_in_the_data_s_units_and_stays_lazy(pair, computes):
    x, y = monthly(pair[0]), 1e3 * monthly(pair[1])
    lazy = xcausal.irf(
        x.chunk(cell=2), y, solver="cvxpy", constraints=lambda g: [cp.sum(g) == 500, g[:J] == 0]
    )
    assert computes.count == 0
    result = lazy.compute()
    np.testing.assert_allclose(result.gain, 500, rtol=1e-6)
    np.testing.assert_allclose(result.gain_backward, 0, atol=1e-5)


def test_constraints_that_cannot_hold_set_the_status(pair):
    result = irf_of(*pair, sign="positive", solver="cvxpy", constraints=lambda g: [g <= -1])
    assert (result.status.causal.decode() == "singular").all()


def test_controls_enter_the_regression_at_past_lags(pair):
    x, y = pair
    z = ar(np.random.default_rng(4), 4, 400, 0.5) + 0.5 * x + 3
    y = y + np.roll(z, 2, axis=1)
    result = irf_of(x, y, controls=monthly(z), sign="free", smoothing=5, **AS_PRINTED).isel(cell=2)
    design = np.c_[lag_matrix(x[2]), lag_matrix(z[2])[:, J:]]
    expected = penalised(design, y[2, J:-J], 5, 2 * J + 1)
    assert_close(result.irf, expected[: 2 * J + 1], 1e-7)
    assert result.intercept == pytest.approx(expected[-1], abs=1e-6)


def test_rows_are_dropped_where_y_is_missing_or_a_window_reaches_a_long_gap(pair):
    x, y = (series.copy() for series in pair)
    x[:, 100:110], y[:, [200, 250, 251]] = np.nan, np.nan
    result = irf_of(x, y, sign="free", smoothing=0, **AS_PRINTED).isel(cell=0)
    design, target = lag_matrix(x[0]), y[0, J:-J]
    rows = np.isfinite(design.sum(axis=1) + target)
    assert result.n_samples == rows.sum()
    assert_close(result.irf, penalised(design[rows], target[rows], 0, 2 * J + 1)[:-1], 1e-9)


def test_short_gaps_in_x_cost_no_rows(pair):
    x, y = pair
    holes = np.where(np.arange(400) % 20 == 7, np.nan, x)
    whole, gappy = irf_of(x, y), irf_of(holes, y)
    assert (gappy.n_samples == whole.n_samples).all()
    assert_close(gappy.irf.T, whole.irf.T.values, 0.3)


def test_a_response_without_noise_is_recovered_by_default():
    x, y, g = convolved(np.random.default_rng(5), KERNELS["box"], 2, 300, explained=1)
    assert_close(irf_of(x, y, anomalies=False).irf.T, np.array([g, g]), 1e-5)


@pytest.mark.parametrize("kernel", ["wide hump", "pure delay", "two-sided"])
def test_automatic_smoothing_is_near_the_best_in_hindsight(kernel):
    x, y, g = convolved(np.random.default_rng(6), KERNELS[kernel], 40, 600)

    def error(smoothing):
        return np.linalg.norm(irf_of(x, y, smoothing=smoothing).irf.T - g, axis=1).mean()

    assert error("auto") < 1.4 * min(error(10.0**power) for power in range(-1, 6))


def test_bootstrap_bounds_cover_the_truth():
    x, y, g = convolved(np.random.default_rng(7), KERNELS["hump"], 60, 600, noise=0.8)
    result = irf_of(x, y, bootstrap=100)
    assert ((g >= result.irf_lower.T) & (g <= result.irf_upper.T)).mean() > 0.9
    assert ((result.gain_lower <= g.sum()) & (g.sum() <= result.gain_upper)).mean() > 0.8
    assert (result.irf_lower.sel(lag=LAGS[g.argmax()]) > 0).all()


def test_bootstrap_bounds_of_unrelated_series_hold_a_gain_of_zero():
    result = irf_of(*np.random.default_rng(7).normal(size=(2, 100, 600)), bootstrap=50)
    assert ((result.gain_lower <= 0) & (result.gain_upper >= 0)).mean() > 0.9


def test_bootstrap_bounds_ignore_empty_steps_around_the_record():
    rng = np.random.default_rng(7)
    x, y = (xr.DataArray(row, {"time": range(100, 300)}) for row in rng.normal(size=(2, 200)))
    y, options = y + x.roll(time=2), {"bootstrap": 30, "max_lag": 5}
    padded = xcausal.irf(*(each.reindex(time=range(2000)) for each in (x, y)), **options)
    np.testing.assert_allclose(padded.irf_upper, xcausal.irf(x, y, **options).irf_upper, atol=1e-8)


def test_bootstrap_bounds_depend_on_the_seed_alone(pair):
    x, y = map(monthly, pair)
    upper = xcausal.irf(x, y, bootstrap=30).irf_upper
    chunked = xcausal.irf(x.chunk(cell=1), y.chunk(time=70), bootstrap=30).irf_upper
    np.testing.assert_allclose(chunked, upper, atol=1e-12)
    assert not np.allclose(xcausal.irf(x, y, bootstrap=30, seed=1).irf_upper, upper)
