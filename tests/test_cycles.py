"""Cycles with corners make no link, and removing them costs other data nothing."""

import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.benchmarks.systems import ar

CELLS = 60


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def clock(steps, freq="D", calendar="standard"):
    time = xr.date_range("1980", periods=steps, freq=freq, calendar=calendar)
    return xr.DataArray(time, {"time": time}).dt


def red(rng, at, memory=0.6, cells=CELLS):
    time = at.year.time
    return xr.DataArray(ar(rng, cells, len(time), memory), {"time": time}, ("cell", "time"))


def monsoon(at):
    return ((at.dayofyear - 160) / 5).clip(0, 1) * ((270 - at.dayofyear) / 30).clip(0, 1)


def sunshine(rng, at, cells=CELLS):
    tilt = -0.41 * np.cos(2 * np.pi * (at.dayofyear + 10) / 365)
    sun = (0.78 * np.sin(tilt) - 0.62 * np.cos(tilt) * np.cos(np.pi * at.hour / 12)).clip(0)
    return (1 + 0.3 * red(rng, at, 0.7, cells)) * sun


def assert_unlinked(x, y, **options):
    assert (xcausal.irf(x, y, **options).p_value > 0.05).mean() > 0.85
    assert (xcausal.response({"x": x, "y": y}, **options).link_p_value[0, 1] > 0.05).mean() > 0.85


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_a_monsoon_is_no_link_in_decades_of_days(rng, calendar):
    at = clock(10_000, calendar=calendar)
    assert_unlinked(*(red(rng, at) + 4 * monsoon(at) for _ in "xy"))


def test_a_monsoon_is_no_link_in_short_pooled_runs(rng):
    at = clock(1095)
    runs = (xr.concat([red(rng, at) for _ in range(8)], "member") for _ in "xy")
    assert_unlinked(*(each + 4 * monsoon(at) for each in runs), pool="member")


def test_a_dry_season_is_no_link_in_daily_rain(rng):
    at = clock(14_600)
    assert_unlinked(*(red(rng, at, 0).clip(0) ** 3 * monsoon(at) for _ in "xy"))


@pytest.mark.parametrize(("hours", "days"), [(6, 2500), (1, 365), (1, 90)])
def test_sunshine_under_unrelated_clouds_is_no_link(rng, hours, days):
    at = clock(days * 24 // hours, f"{hours}h")
    assert_unlinked(*(sunshine(rng, at) for _ in "xy"))


def test_sunshine_is_no_link_in_two_years_with_days_missing(rng):
    at = clock(730 * 24, "h")
    kept = ((rng.random((CELLS, 730)) > 0.1).repeat(24, axis=1) for _ in "xy")
    assert_unlinked(*(sunshine(rng, at).where(days) for days in kept))


ANALYSES = {
    "irf": lambda ds: ds.causal.irf("x", "y", max_lag=6, bootstrap=20),
    "index": lambda ds: xcausal.irf(ds.index, ds.y, max_lag=6),
    "rebuild": lambda ds: ds.causal.irf("x", "y", max_lag=6).causal.rebuild(ds),
    "response": lambda ds: ds.causal.response(["x", "y"], max_lag=6),
    "granger": lambda ds: ds.causal.granger(["x", "y"]),
}


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
@pytest.mark.parametrize(("freq", "steps"), [("3h", 12_000), ("D", 2000)])
def test_a_short_record_among_long_ones_gives_what_it_gives_alone(rng, analysis, freq, steps):
    at = clock(steps, freq)
    x, y, index = (sunshine(rng, at, 5) + red(rng, at, cells=5) / 9 for _ in range(3))
    data = xr.Dataset({"x": x, "y": y, "index": index[0]})
    periods = [slice(0, steps), slice(0, 200), slice(300, 1100), slice(steps - 365, steps)]
    inside = np.zeros(x.shape, bool)
    for cell, period in enumerate(periods):
        inside[cell, period] = True
    data.update({name: data[name].where(inside) for name in "xy"})
    together = analysis(data)
    for cell, period in enumerate(periods):
        short = data.isel(cell=cell, time=period)
        if analysis is ANALYSES["index"]:
            alone = xcausal.irf(data.index, short.y, max_lag=6)
        else:
            alone = analysis(short)
        own = together.isel(cell=cell).isel(time=period, missing_dims="ignore")
        xr.testing.assert_allclose(own, alone, atol=1e-9)


def test_a_short_record_outside_the_season_or_of_a_few_steps_fails_alone(rng):
    at = clock(2000)
    x, y = (red(rng, at, cells=3) for _ in "xy")
    y[1, :120] = y[1, 240:] = y[2, :-5] = np.nan
    for result in (
        xcausal.irf(x, y, season="DJF"),
        xcausal.response({"x": x, "y": y}, season="DJF"),
    ):
        assert (result.status == 0).values.tolist() == [True, False, False]


@pytest.mark.parametrize("corners", [0, 8])
def test_a_cycle_and_a_gap_in_one_series_leave_the_link_its_size(rng, corners):
    at = clock(1461)
    x = red(rng, at)
    y = x.shift(time=1) + 0.3 * red(rng, at, 0) + corners * monsoon(at)
    x = x.where(at.year != 1981)
    response = xcausal.response({"x": x, "y": y}).response.sel(cause="x", effect="y", lag=1)
    assert float(response.median()) == pytest.approx(1, abs=0.03)
    g = xcausal.irf(x, y, sign="free", smoothing=0).irf.sel(lag=1)
    assert float(g.median()) == pytest.approx(1, abs=0.03)


def test_a_control_that_lacks_a_year_still_explains_the_link(rng):
    at = clock(3652)
    z = red(rng, at, 0.5)
    x, y = (z.shift(time=lag) + 0.2 * red(rng, at, 0) for lag in (1, 4))
    assert (xcausal.irf(x, y, controls=z.where(at.year != 1981)).p_value > 0.05).mean() > 0.85
