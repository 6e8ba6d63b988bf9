"""A series that varies over the year but never within the chosen season."""

import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.benchmarks.cases import monthly
from tests.benchmarks.systems import ar

SEASONS = ["DJF", "JJA"]


@pytest.fixture
def rain():
    """Four cells, of which the first is dry every summer."""
    rain = monthly(np.exp(ar(np.random.default_rng(0), 4, 480, 0.3)))
    rain[rain.time.dt.month.isin([6, 7, 8]).values, 0] = 0
    return rain.assign_coords(cell=range(4))


@pytest.mark.parametrize("name", ["irf", "response", "granger", "dynamics"])
def test_a_dry_season_is_constant(rain, name):
    index = monthly(ar(np.random.default_rng(1), 1, 480, 0.7)).isel(cell=0)
    data = (index, rain) if name == "irf" else ({"index": index, "rain": rain},)
    status = getattr(xcausal, name)(*data, season=SEASONS).status.causal.decode()
    constant = (status == "constant").transpose("season", "cell")
    np.testing.assert_array_equal(constant, [[0, 0, 0, 0], [1, 0, 0, 0]])


def test_a_dry_element_leaves_a_network_for_that_season(rain):
    result = xcausal.response(rain, over="cell", season=SEASONS).response
    without = xcausal.response(rain[:, 1:], over="cell", season=SEASONS).response
    assert result.sel(season="DJF").notnull().all()
    summer = result.sel(season="JJA")
    assert summer.isel(cause=0).isnull().all()
    xr.testing.assert_allclose(summer[:, 1:, 1:], without.sel(season="JJA"))
