"""The other analyses share the handling of input that is tested in depth on irf and response."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xcausal
from tests.labels.samples import assert_same, dates, pair, stamped, words
from tests.labels.test_shapes import GRIDS


def found_regions(series, **options):
    """Which cells share a region. The regions' numbers may depend on the order of the cells."""
    masks = xr.Dataset({key: xcausal.regions(one, 3, **options) for key, one in series.items()})
    return masks.map(lambda mask: mask == mask.rename({dim: f"{dim}2" for dim in mask.dims}))


OTHERS = {
    "granger": xcausal.granger,
    "dynamics": xcausal.dynamics,
    "over": partial(xcausal.response, over="lat"),
    "regions": partial(xcausal.response, regions=xr.DataArray([1, 1, 2], {"lat": [-5, 0, 5]})),
    "field_response": partial(xcausal.field_response, modes=2),
    "score": partial(xcausal.response, score="estimate"),
    "found regions": found_regions,
}
GRID = {"lat": [-5, 0, 5], "lon": [0, 5]}

DAY, FILL = pd.Timedelta(days=1), 9.969209968386869e36


def only(*names):
    return pytest.mark.parametrize("name", names)


def all_but(*names):
    return only(*(name for name in OTHERS if name not in names))


@pytest.fixture(params=OTHERS)
def name(request):
    return request.param


@pytest.fixture
def other(name):
    return lambda x, y, **options: OTHERS[name]({"x": x, "y": y}, **options)


def assert_alike(found, clean, tolerance=1e-6):
    """The same values, but for a field's own series, which keep the stamps that they came with."""
    found, clean = (
        one.drop_vars(["principal_component", "in_season"], errors="ignore")
        for one in (found, clean)
    )
    assert_same(found.compute(), clean, tolerance)


@pytest.mark.parametrize("options", [{"pool": "member"}, {"pool": "member", "season": "DJF"}])
def test_many_faults_at_once_give_the_clean_result(other, options, random_chunks, computes):
    x, y = pair(300, member=range(2), **GRID)
    rng, kept = np.random.default_rng(0), np.arange(300) % 41 != 7
    y = (100 * y).round()
    climate = 5 * x.time.dt.month + xr.DataArray(np.arange(300.0), dims="time") * x.member
    awkward_x = (x + climate).where(x.time != x.time[50], np.inf)[::-1]
    (awkward_y,) = stamped([y.astype(">i2")], dates(300, "ME", calendar="360_day"))
    found = other(awkward_x.T, random_chunks(awkward_y[kept].rename(time="T"), rng), **options)
    assert computes.count == 0
    clean = other(x.where(x.time != x.time[50]), y.where(kept[:, None, None, None]), **options)
    assert_same(found.compute(), clean, 1e-6)


@all_but("found regions")
def test_faults_in_the_stamps_are_refused(other):
    x, y = pair(**GRID)
    merged = xr.merge([x, *stamped([y], dates(240, "ME"))], join="outer")
    days = dates(240, "D")
    halves = xr.merge([*stamped([x], days), *stamped([y], days.shift(12, "h"))], join="outer")
    for series, message in [
        ((merged.x, merged.y), "interleaved"),
        ((halves.x, halves.y), "interleaved"),
        ((x, y[[0, 0, *range(1, 240)]]), "repeated"),
        ((x[:100], y[100:]), "do not overlap"),
        ((x, *stamped([y], dates(240), bounds="time_bnds")), "Dataset accessor"),
    ]:
        with pytest.raises(ValueError, match=message):
            other(*series)


def test_every_form_of_time_is_as_its_clean_twin(other):
    x, y = pair(**GRID)
    clean, months = other(x, y), dates(240)
    for form in [
        stamped([y], months[0] + pd.Timedelta(hours=730.5) * np.arange(240)),
        stamped([y], dates(240, calendar="julian")),
        stamped([y], 1980 + np.arange(240) / 12),
        stamped([y], np.arange(240), units="months since 1980-01-01"),
        [y[np.random.default_rng(0).permutation(240)]],
    ]:
        assert_alike(other(x, *form), clean)
    assert_alike(other(*stamped((x, y), dates(240, start="2255-01-01", use_cftime=True))), clean)

    bare = other(x.drop_vars("time"), y.drop_vars("time"), anomalies=False)
    days = dates(3000, "D")
    for steps in (
        np.arange(240) + 7,
        1700 + np.arange(240),
        days[days.day.isin([1, 11, 21])][:240],
    ):
        assert_alike(other(*stamped((x, y), steps), anomalies=False), bare)

    kept = months.month + months.year != 1990
    gaps = other(*(one.where(xr.DataArray(kept, dims="time")) for one in (x, y)))
    assert_alike(other(*stamped((x, y), months.where(kept))), gaps)


@all_but("found regions")
def test_series_are_paired_by_period(other):
    x, y = pair(time=dates(800, "D"), **GRID)
    leap_day = (y.time.dt.month == 2) & (y.time.dt.day == 29)
    later = y.assign_coords(time=y.time + DAY / 4).convert_calendar("noleap")
    assert_alike(other(x, later), other(x, y.where(~leap_day)))
    x, y = pair(300, **GRID)
    assert_alike(other(x[:270], y[30:]), other(x[30:270], y[30:270]))


@all_but("found regions")
def test_the_bounds_decide(name):
    x, y = pair(**GRID)
    edges = dates(241)
    model = xr.merge(stamped((x, y), edges[1:], bounds="time_bnds"), combine_attrs="override")
    model["time_bnds"] = ("time", "nbnd"), np.column_stack([edges[:-1], edges[1:]])
    model = model.assign(crs=0, source=("time", np.full(240, "model")), date=model.time.dt.year)
    assert_alike(OTHERS[name](model, season="DJF"), OTHERS[name]({"x": x, "y": y}, season="DJF"))


def test_faults_in_one_series_are_refused(other):
    x, y = pair(**GRID)
    uneven = dates(1)[0] + DAY * np.random.default_rng(0).integers(1, 40, 240).cumsum()
    for series, message in [
        (stamped((x, y), uneven), "irregular.*resample"),
        ((x, y[[0, 0, *range(1, 240)]]), "repeated.*drop_duplicates"),
    ]:
        with pytest.raises(ValueError, match=message):
            other(*series)


@all_but("found regions")
def test_lags_must_fit_the_record(name, other):
    x, y = pair(**GRID)
    option = {"dynamics": "at_lag", "granger": "order"}.get(name, "max_lag")
    with pytest.raises(ValueError, match=rf"{option}=235 is too long.*\d"):
        other(x, y, **{option: 235})
    winters = [one[one.time.dt.season == "DJF"] for one in pair(720, **GRID)]
    with pytest.raises(ValueError, match="season="):
        other(*winters, **{option: 4})


def test_a_short_record_has_a_result(name, other):
    found = other(*pair(54, **GRID))
    if name != "found regions":
        assert set(np.ravel(words(found.status))) <= {"ok", "no_logarithm"}
        assert name in ("dynamics", "granger") or found.max_lag < 20


@pytest.mark.filterwarnings("error")
def test_empty_and_constant_cells_are_alike_left_out(name, other):
    x, y = pair(**GRID)
    here = (y.lat == -5) & (y.lon == 0)
    empty = other(x, y.where(~here))
    cycle = 280 + 10 * np.cos(y.time.dt.month)
    for values, status in [(FILL, "no_data"), (-1.8, "constant"), (cycle, "constant")]:
        found = other(x, y.where(~here, values).chunk(lat=1)).compute()
        flags = "y_status" if name == "field_response" else "status"
        if "lat" in found.get(flags, x.time).dims:
            assert np.ravel(words(found[flags])).tolist() == [status] + 5 * ["ok"]
        unflagged = [key for key in found if key not in (flags, "n_samples")]
        assert_alike(found[unflagged], empty[unflagged])


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"), [(100, 101325, "f4"), (1e-6, 1e-5, "f4"), (1e-3, 1e6, "f8")]
)
def test_magnitudes_and_changing_gaps_leave_the_findings_alone(other, scale, offset, dtype):
    x, y = pair(**GRID)
    rng = np.random.default_rng(0)
    x, y = (one.where(rng.random(one.shape) > 0.02) for one in (x, y.where(y.time.dt.year != 1985)))
    stored = (offset + scale * y).astype(dtype)
    found, clean = other(x, stored), other(x, (stored.astype(float) - offset) / scale)
    unitless = ["p_value", "decay_time", "spectral_radius", "n_samples", "status", "y"]
    unitless = [key for key in unitless if key in clean]
    assert_alike(found[unitless], clean[unitless], 1e-5)


@all_but("found regions")
def test_identical_variables_are_singular(other):
    x, _ = pair(**GRID)
    assert set(np.ravel(words(other(x, 2 * x).status))) == {"singular"}


def test_a_curved_trend_and_a_daily_cycle_change_nothing(other):
    x, y = pair(time=dates(400, "6h"), **GRID)
    climate = 20 * (x.time.dt.hour == 12) + xr.DataArray(np.linspace(0, 3, 400) ** 3, dims="time")
    assert_alike(other(x + climate, y + climate), other(x, y))


@all_but("found regions")
def test_grids_are_matched_across_precision_and_order(name, other):
    x, y = pair(lat=[-5, 0, 5], lon=[0.1, 5.1])
    turned = y.assign_coords(lon=y.lon.astype("f4")).isel(lon=[1, 0])
    assert_alike(other(x, turned), other(x, y))


@all_but("field_response", "found regions")
def test_different_grids_are_refused(other):
    x, y = pair(**GRID)
    for moved in (
        y.assign_coords(lat=y.lat + 1, lon=y.lon + 1),
        y.rename(lat="latitude", lon="longitude"),
    ):
        with pytest.raises(ValueError, match=r"interp_like|rename"):
            other(x, moved)


@only("granger", "dynamics", "score", "field_response")
@pytest.mark.parametrize("grid", GRIDS)
def test_coordinates_carry_over(name, other, grid):
    x, y = GRIDS[grid]
    found = other(x.copy(data=x.chunk(time=40).data), y)[
        "y_status" if name == "field_response" else "status"
    ]
    expected = y.isel(time=0, drop=True)
    xr.testing.assert_equal(found.coords.to_dataset(), expected.coords.to_dataset())


@pytest.mark.parametrize("grid", ["curvilinear", "stations", "stacked"])
def test_any_grid_has_regions_and_a_network(grid):
    x, _ = GRIDS[grid]
    mask = x.causal.regions(2)
    xr.testing.assert_equal(mask.coords.to_dataset(), x.isel(time=0, drop=True).coords.to_dataset())
    assert x.causal.response(regions=mask).link.shape == (2, 2)
    assert x.causal.response(over=x.dims[1:]).sizes["cause"] == mask.size


@all_but("found regions")
def test_names_that_are_taken_or_misspelt_are_refused(name):
    data = xr.merge(pair(**GRID))
    with pytest.raises(ValueError, match=r"no variable 'z'\. The choices are 'x', 'y'"):
        OTHERS[name](data, ["x", "z"])
    for taken in (data.rename(y="cause"), data.expand_dims(effect=2)):
        with pytest.raises(ValueError, match=r"'(cause|effect)'.*[Rr]ename"):
            OTHERS[name](taken)


@only("granger", "dynamics", "score")
def test_a_result_too_large_for_memory_is_refused(other):
    vast = xr.DataArray(np.broadcast_to(0.0, (240, 10**5, 10**5)), dims=("time", "j", "i"))
    with pytest.raises(ValueError, match=r"would hold [\d.]+ [GT]iB"):
        other(vast, vast)


@only("granger", "dynamics")
def test_a_state_wider_than_the_record_points_to_field_response(other):
    with pytest.raises(ValueError, match="field_response"):
        other(*pair(40, site=range(30)), over="site")


@all_but("found regions")
def test_a_field_that_the_runs_share_is_as_its_copies(other):
    x, y = pair(120, member=range(2), **GRID)
    shared = x.isel(member=0, drop=True)
    copies = other(shared.broadcast_like(y), y, pool="member")
    assert_alike(other(shared.chunk(time=50), y, pool="member"), copies)


@pytest.mark.filterwarnings("error")
def test_results_round_trip(other, tmp_path):
    result = other(*pair(**GRID))
    result.to_netcdf(tmp_path / "result.nc")
    result.to_zarr(tmp_path / "result.zarr", consolidated=False)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "result.nc"), result)
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "result.zarr", consolidated=False), result)
