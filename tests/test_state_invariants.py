"""What holds for every analysis of a state, beyond the linear response."""

from functools import partial

import numpy as np
import pytest
import xarray as xr

import xcausal
from xcausal import simulate

ANALYSES = {
    "conditional": partial(xcausal.granger, order=2),
    "pairwise": partial(xcausal.granger, order=2, conditional=False),
    "dynamics": xcausal.dynamics,
    "tau test": partial(xcausal.dynamics, at_lag=[1, 2]),
    "score": partial(xcausal.response, score="estimate", max_lag=3),
}
UNITLESS = {"granger", "information_flow", "p_value", "decay_time", "period", "optimal_growth"}

pytestmark = pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)


@pytest.fixture(scope="module")
def grid():
    """The first row of cells is empty, constant, singular and too short."""
    data = simulate.Particles(2, dt=0.01).run(900, grid={"lat": 2, "lon": 4})
    data["time"] = xr.date_range("1900", periods=900, freq="MS")
    data["y"] = data.y.where(np.random.default_rng(0).random(data.y.shape) > 0.02)
    data.x[:, 0, 0] = np.nan
    data.x[:, 0, 1] = -1.8
    data.x[:, 0, 2] = data.z[:, 0, 2]
    data.x[5:, 0, 3] = np.nan
    return data


def test_a_bad_cell_gets_a_status_and_leaves_the_others_alone(analysis, grid):
    result = analysis(grid)
    status = result.status.causal.decode().values.reshape(-1, 2, 4)[0].tolist()
    assert status == [["no_data", "constant", "singular", "too_short"], ["ok"] * 4]
    for values in result.isel(lat=0).values():
        assert values.dtype.kind != "f" or values.isnull().all()
    for cell in ({"lat": 1, "lon": 2}, {"lat": 0, "lon": 0}):
        xr.testing.assert_allclose(analysis(grid.isel(cell)), result.isel(cell), rtol=1e-9)


def test_any_chunking_is_lazy_and_gives_the_same(analysis, grid, random_chunks, computes):
    lazy = analysis(random_chunks(grid, np.random.default_rng(1)))
    assert computes.count == 0
    xr.testing.assert_allclose(lazy.compute(), analysis(grid), rtol=1e-9)


def test_units_and_offsets_change_nothing_without_units(analysis, grid):
    plain, other = analysis(grid), analysis(grid.assign(x=grid.x * 1e-5, y=grid.y * 50 + 1e5))
    names = list(UNITLESS & set(plain))
    xr.testing.assert_allclose(other[names], plain[names], rtol=1e-5)


def test_a_season_is_the_same_alone_or_in_a_list(analysis, grid):
    both = analysis(grid, season=["DJF", "JJA"])
    xr.testing.assert_allclose(both.sel(season="JJA", drop=True), analysis(grid, season="JJA"))


def test_float32_results_survive_netcdf(analysis, grid, tmp_path):
    result = analysis(grid.astype("float32"))
    assert {v.dtype for v in result.values() if v.dtype.kind == "f"} == {np.dtype("float32")}
    result.to_netcdf(tmp_path / "result.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "result.nc"), result)
