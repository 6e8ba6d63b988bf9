import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.labels.samples import assert_same, dates, pair, words


def winter_link(time, **cells):
    """y follows x by one step, but only when y is in December to February."""
    x, noise = pair(time=time, linked=False, **cells)
    return x, (noise + x.shift(time=1, fill_value=0) * (x.time.dt.season == "DJF")).rename("y")


@pytest.mark.parametrize(
    ("series", "pool"),
    [
        (winter_link(dates(1200)), None),
        (winter_link(dates(3000, "D", calendar="360_day")), None),
        (winter_link(dates(48), member=range(40)), "member"),
    ],
)
def test_a_winter_link_shows_in_winter_only(series, pool):
    x, y = series
    options = {"season": ["DJF", "JJA"], "pool": pool, "max_lag": 4, "alpha": 0.01}
    found = xcausal.irf(x, y, **options)
    assert words(found.classification) == ["potentially_causal", "noncausal"]
    assert found.irf.sel(season="DJF", lag=1) == pytest.approx(1, abs=0.2)
    links = xcausal.response({"x": x, "y": y}, **options).link.sel(cause="x", effect="y")
    assert words(links) == ["direct", "none"]


def test_the_season_is_that_of_y_or_of_the_kick():
    x, y = winter_link(dates(2400))
    at_lag_one = {"lag": 1, "cause": "x", "effect": "y"}
    kicks = [xcausal.response({"x": x, "y": y}, season=month) for month in (11, 2)]
    assert kicks[0].response.sel(at_lag_one) > 0.8 > 0.2 > kicks[1].response.sel(at_lag_one)
    fits = [xcausal.irf(x, y, season=month, max_lag=3) for month in (11, 2)]
    assert fits[0].irf.sel(lag=1) < 0.2 < 0.7 < fits[1].irf.sel(lag=1)
    assert kicks[0].season_applies_to == "the time of the perturbation"
    assert fits[0].season_applies_to == "the time of y"


def test_only_a_list_of_names_adds_a_dimension(analyse):
    series = pair(480)
    winter, both = analyse(*series, season="DJF"), analyse(*series, season=["JJAS", "DJF"])
    assert "season" not in winter.dims
    assert_same(analyse(*series, season=[12, 1, 2]), winter)
    assert_same(both.sel(season="DJF"), winter)
    assert analyse(*series, season=["DJF"]).sizes["season"] == 1


def test_a_season_needs_steps_in_it(analyse):
    x, y = pair(time=dates(100, "D"))
    with pytest.raises(ValueError, match=r"'JJA' holds no step.*\[1, 2, 3, 4\]"):
        analyse(x, y, season="JJA")
    with pytest.raises(ValueError, match="needs steps of three months or less"):
        analyse(*pair(time=dates(100, "YS")), season="JJA")


def test_many_short_members_recover_a_var_matrix():
    matrix = np.array([[0.7, 0.0], [0.3, 0.5]])
    path = np.random.default_rng(0).normal(size=(74, 400, 2))
    for step in range(1, 74):
        path[step] += path[step - 1] @ matrix.T
    runs = xr.DataArray(path[50:], {"time": dates(24), "k": ["a", "b"]}, ("time", "member", "k"))
    found = runs.to_dataset("k").causal.response(pool="member")
    np.testing.assert_allclose(found.response.sel(lag=1), matrix, atol=0.025)
    assert found.n_samples == 400 * 23


def test_each_long_run_loses_its_own_climate(analyse):
    x, y = pair(member=range(6))
    own = xr.DataArray(np.arange(6.0), dims="member")
    climate = own * (10 + x.time.dt.month % 5 + xr.DataArray(np.arange(240) / 50, dims="time"))
    assert_same(analyse(x + climate, y - climate, pool="member"), analyse(x, y, pool="member"))


def test_the_ensemble_mean_takes_out_any_shared_forcing(analyse):
    x, y = pair(member=range(6))
    forcing = 10 * pair(seed=1)[0]
    options = {"pool": "member", "detrend": "ensemble_mean"}
    assert_same(analyse(x + forcing, y + forcing, **options), analyse(x, y, **options))
    with pytest.raises(ValueError, match="would leave nothing of 'x'"):
        analyse(forcing, y, **options)


@pytest.mark.parametrize("pool", [None, "member"])
def test_the_layout_and_order_of_members_do_not_matter(analyse, pool):
    x, y = pair(member=range(4), lat=[0, 1])
    turned = y.transpose("member", "lat", "time")[::-1]
    assert_same(analyse(x, turned, pool=pool), analyse(x, y, pool=pool))


def test_no_lag_crosses_from_one_run_to_the_next(analyse):
    x, y = pair(60, model=range(2), member=range(3))
    order = {"member": [2, 0, 1], "model": [1, 0]}
    pooled = analyse(x, y, pool=["model", "member"])
    assert_same(analyse(x.isel(order), y.isel(order), pool=["member", "model"]), pooled)


def test_a_forcing_is_shared_by_the_runs(analyse):
    x, y = pair(member=range(3))
    forcing = x.isel(member=0, drop=True)
    copies = forcing.broadcast_like(y)
    assert_same(analyse(forcing, y, pool="member"), analyse(copies, y, pool="member"))
