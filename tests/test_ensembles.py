"""Pooled runs that share a forced signal."""

import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.benchmarks.cases import forced_runs, monthly, share
from tests.benchmarks.systems import ar


@pytest.fixture
def series():
    """Two forcings that all the runs share, and two noises that they do not."""
    rng = np.random.default_rng(0)
    drawn = [monthly(ar(rng, 300, 240, 0.7)) for _ in range(18)]
    return drawn[0], drawn[1], xr.concat(drawn[2:10], "member"), xr.concat(drawn[10:], "member")


@pytest.mark.parametrize("noise_in_x", [0, 1])
def test_unrelated_forced_signals_make_no_link(series, noise_in_x):
    f, g, a, b = series
    data = {"x": f + a if noise_in_x else f, "y": g + b}
    assert (xcausal.irf(*data.values(), pool="member").p_value <= 0.05).mean() < 0.08
    for p in (
        xcausal.response(data, pool="member").link_p_value,
        xcausal.granger(data, pool="member").p_value,
    ):
        assert 0.01 < (p <= 0.05).sum() / p.count() < 0.09


def test_the_runs_still_add_power_against_a_shared_forcing(series):
    f, _, _, b = series
    y = b + 0.15 * f.shift(time=1)
    pooled, alone = xcausal.irf(f, y, pool="member"), xcausal.irf(f, y.isel(member=0))
    assert share(pooled.classification, "potentially_causal") > 0.9
    assert share(alone.classification, "potentially_causal") < 0.5


@pytest.fixture
def slowly_forced():
    rng = np.random.default_rng(1)
    return {name: forced_runs(rng, 500, 10, 200, size=0.6, memory=0.8) for name in "xy"}


def test_forced_signals_slower_than_the_noise_make_no_link(slowly_forced):
    for p in (
        xcausal.irf(*slowly_forced.values(), pool="member").p_value,
        xcausal.response(slowly_forced, pool="member").link_p_value,
        xcausal.granger(slowly_forced, pool="member").p_value,
    ):
        assert 0.01 < (p <= 0.05).sum() / p.count() < 0.08


def test_they_make_no_feedback_either(slowly_forced):
    x, y = slowly_forced.values()
    found = xcausal.irf(x, y + 0.3 * x.roll(time=2), pool="member").classification
    assert share(found, "potentially_causal") > 0.95


def test_unrelated_forced_fields_do_not_answer_a_perturbation():
    rng = np.random.default_rng(2)
    alarms = []
    for _ in range(40):
        shapes = xr.DataArray(rng.normal(size=(2, 3, 30)), dims=("field", "cell", "x"))
        a, b = (forced_runs(rng, 3, 8, 120, size=1, memory=0.8).dot(one) for one in shapes)
        field = xcausal.field_response({"a": a, "b": b}, modes=3, max_lag=4, pool="member")
        alarms.append(field.causal.perturb({"a": shapes[0, 0]}).b_p_value[1:] <= 0.05)
    assert 0.01 < np.mean(alarms) < 0.1


@pytest.mark.parametrize("padding", [{"member": range(30)}, {"time": range(400)}])
def test_empty_runs_and_steps_change_nothing(padding):
    rng = np.random.default_rng(3)
    data = xr.Dataset({name: forced_runs(rng, 20, 5, 60, size=1, memory=0.8) for name in "xy"})
    data = data.assign_coords(member=range(5), time=range(60))
    options = {"pool": "member", "max_lag": 6}
    for analyse in (
        lambda d: d.causal.irf("x", "y", **options),
        lambda d: d.causal.response(**options),
    ):
        found, wanted = analyse(data.reindex(padding)), analyse(data)
        np.testing.assert_allclose(found.p_value, wanted.p_value, rtol=1e-6)


def test_a_cell_of_short_runs_beside_one_of_long_runs_is_as_alone():
    data = forced_runs(np.random.default_rng(4), 2, 5, 300, size=1, memory=0.8)
    data[0, :, 60:] = np.nan
    together = xcausal.response(data, pool="member", max_lag=6).response
    for cell in range(2):
        alone = xcausal.response(data[cell], pool="member", max_lag=6).response
        np.testing.assert_allclose(together.isel(cell=cell), alone, atol=1e-10)
