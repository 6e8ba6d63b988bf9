import itertools

import numpy as np
import pytest
import statsmodels.api as sm
import xarray as xr
from numpy.testing import assert_allclose
from statsmodels.tsa.api import VAR
from statsmodels.tsa.stattools import grangercausalitytests

import xcausal
from xcausal import simulate

PAIRS = list(itertools.permutations("xyz", 2))


@pytest.fixture
def data():
    return simulate.common_driver(0.1).run(240, seed=3) * xr.Dataset({"x": 1e-5, "y": 1, "z": 300})


def monthly(data):
    return data.assign_coords(time=xr.date_range("1980", periods=data.sizes["time"], freq="MS"))


def nested_fits(data, effect, cause, order, rows=True):
    """statsmodels' regressions with and without the cause, on the complete rows."""
    frame = data.to_dataframe()
    past = frame.shift(list(range(1, order + 1)))
    used = past.notna().all(axis=1) & frame.notna().all(axis=1) & rows
    past = sm.add_constant(((past - past.mean()) / past.std())[used])
    without = past.drop(columns=[name for name in past if name.startswith(f"{cause}_")])
    return [sm.OLS(frame[effect][used], columns).fit() for columns in (past, without)]


@pytest.mark.parametrize("order", [1, 4])
def test_pairwise_matches_statsmodels(data, order):
    result = data.causal.granger(order=order, conditional=False, anomalies=False)
    for effect, cause in PAIRS:
        pair = np.c_[data[effect] / data[effect].std(), data[cause] / data[cause].std()]
        tests = grangercausalitytests(pair, [order])[order][0]
        found = result.sel(effect=effect, cause=cause)
        assert_allclose(found.p_value, tests["ssr_ftest"][1], rtol=1e-8)
        assert_allclose(found.granger * found.n_samples, tests["lrtest"][0], rtol=1e-8)


@pytest.mark.parametrize("order", [1, 3])
def test_conditional_has_the_statistic_of_a_statsmodels_var(data, order):
    result = xcausal.granger(data, order=order, anomalies=False)
    fit = VAR((data / data.std()).to_dataframe()).fit(order)
    for effect, cause in PAIRS:
        statistic = np.expm1(result.granger.sel(effect=effect, cause=cause)) * fit.df_resid / order
        assert_allclose(statistic, fit.test_causality(effect, cause).test_statistic, rtol=1e-8)


@pytest.mark.parametrize(("order", "season"), [(1, None), (3, None), (1, "DJF"), (2, "DJF")])
def test_conditional_matches_nested_regressions_across_gaps(data, order, season):
    data = monthly(data)
    data.x[[5, 90, 91]] = data.z[150:170] = np.nan
    result = data.causal.granger(order=order, season=season, anomalies=False)
    rows = data.time.dt.month.isin([1, 2, 3]).values if season else True
    for effect, cause in PAIRS:
        full, reduced = nested_fits(data, effect, cause, order, rows)
        found = result.sel(effect=effect, cause=cause)
        assert found.n_samples == full.nobs
        assert_allclose(found.p_value, full.compare_f_test(reduced)[1], rtol=1e-8)
        assert_allclose(found.granger, np.log(reduced.ssr / full.ssr), rtol=1e-8)


def test_pairwise_flow_is_liangs_formula_for_two_series(data):
    flow = data.causal.granger(conditional=False, anomalies=False).information_flow
    for effect, cause in PAIRS:
        c = np.cov([data[effect][:-1], data[cause][:-1], np.diff(data[effect])])
        above = c[0, 0] * c[0, 1] * c[1, 2] - c[0, 1] ** 2 * c[0, 2]
        below = c[0, 0] ** 2 * c[1, 1] - c[0, 0] * c[0, 1] ** 2
        assert_allclose(flow.sel(effect=effect, cause=cause), above / below, rtol=1e-9)


@pytest.mark.parametrize("conditional", [True, False])
def test_only_the_flow_has_a_diagonal(data, conditional):
    result = data.causal.granger(conditional=conditional)
    assert (result.p_value.isnull() == np.eye(3)).all()
    assert (result.transfer_entropy.isnull() == np.eye(3)).all()
    assert (np.diag(result.information_flow) < 0).all()
    assert data.x.causal.granger(conditional=conditional).status == 0


def test_a_shared_cycle_and_trend_leave_the_level_at_alpha():
    data = monthly(simulate.Markov(0.3 * np.eye(2)).run(240, grid={"cell": 4000}))
    data += 3 * np.cos(data.time.dt.month) + xr.DataArray(np.linspace(0, 2, 240) ** 2, dims="time")
    assert 0.04 < (data.causal.granger(order=2).p_value < 0.05).sum() / 8000 < 0.065


def test_a_network_leaves_out_its_empty_elements(data):
    stations = data.assign(dry=0 * data.x)[["x", "dry", "y", "z"]].to_dataarray("station")
    network, plain = stations.causal.granger(over="station", order=2), data.causal.granger(order=2)
    assert network.p_value.sel(cause="dry").isnull().all()
    xr.testing.assert_allclose(network.sel(cause=plain.cause, effect=plain.effect), plain)


def test_a_perfect_forecast_is_significant(data):
    result = xcausal.granger({"x": data.x, "copy": data.x.shift(time=1)}, anomalies=False)
    assert result.p_value.sel(effect="copy", cause="x") < 1e-100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 0}, "order=0"),
        ({"order": 100}, "the largest that fits is order=58"),
        ({"conditional": "no"}, "True or False"),
    ],
)
def test_mistakes_are_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        data.causal.granger(**options)
