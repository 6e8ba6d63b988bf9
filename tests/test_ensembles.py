"""Pooled runs that share a forced signal."""

import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.benchmarks.cases import monthly, share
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
