"""Grids, names and what belongs in a state."""

import dask.array
import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.labels.samples import assert_same, dates, pair

LAT, LON = np.array([-10.1, 0.3, 10.7]), np.array([100.1, 200.2])


def test_only_measurements_enter_the_state():
    x, y = pair(lat=LAT)
    time = x.time.assign_attrs(bounds="edges")
    dataset = xr.Dataset({"x": x, "y": y.assign_attrs(cell_measures="area: size")}).assign(
        edges=(("time", "two"), np.zeros((240, 2))),
        lat_bnds=(("time", "lat", "two"), np.zeros((240, 3, 2))),
        crs=("time", np.zeros(240, int)),
        size=xr.ones_like(x),
        area=("lat", np.ones(3)),
        source=("time", np.full(240, "model")),
        written=time.variable,
        date=100 * time.dt.year + time.dt.month,
    )
    assert_same(
        dataset.assign_coords(time=time).causal.response(), dataset[["x", "y"]].causal.response()
    )
    assert dataset.causal.response(["y", "date"]).cause.values.tolist() == ["y", "date"]
    assert dataset.causal.response("y").cause.values.tolist() == ["y"]


def curvilinear(shift=0):
    lat = ("j", "i"), shift + np.arange(6.0).reshape(2, 3), {"units": "degrees_north"}
    return [array.assign_coords(lat=lat) for array in pair(j=range(2), i=range(3))]


GRIDS = {
    "curvilinear": curvilinear(),
    "stations": [a.assign_coords(lat=("site", LAT)) for a in pair(site=["Apia", "Nadi", "Suva"])],
    "levels": pair(level=[850, 500], lat=LAT[::-1]),
    "stacked": [array.stack(cell=["lat", "lon"]) for array in pair(lat=LAT, lon=LON)],
}


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("lazy", [False, True])
def test_coordinates_carry_over(analyse, grid, lazy):
    x, y = (array.chunk() if lazy else array for array in GRIDS[grid])
    found = analyse(x, y).status
    expected = y.isel(time=0, drop=True)
    xr.testing.assert_identical(found.coords.to_dataset(), expected.coords.to_dataset())
    assert found.dims == expected.dims
    assert set(found.xindexes) == set(expected.xindexes)


def test_an_index_cut_from_a_field_does_not_disturb_its_coordinates(analyse):
    x, y = pair(lat=LAT, lon=LON)
    found = analyse(x[:, 0, 0].assign_coords(height=2), y.assign_coords(height=10))
    np.testing.assert_array_equal(found.lat, LAT)
    assert "height" not in found.coords


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
def test_labels_are_matched_across_precision_and_order(analyse, order):
    x, y = pair(lat=LAT, site=["a", "b", "c"])
    other = y.assign_coords(lat=LAT.astype("f4")).isel(lat=order, site=order)
    assert_same(analyse(x, other), analyse(x, y))


def test_longitudes_are_matched_across_their_conventions(analyse):
    x, y = pair(lon=[0, 90, 180, 270])
    signed = y.assign_coords(lon=[0, 90, -180, -90]).sortby("lon")
    assert_same(analyse(x, signed), analyse(x, y))


def test_a_variable_that_does_not_vary_in_time_is_refused(analyse):
    x, _ = pair(lat=LAT)
    with pytest.raises(ValueError, match="Give series that all vary in time"):
        analyse(x, x.mean("time").rename("y"))


def test_dimensions_that_are_no_grid_broadcast(analyse):
    found = analyse(pair(index=["soi", "pdo"])[0], pair(lat=LAT)[1])
    assert found.status.sizes == {"index": 2, "lat": 3}


def test_different_grids_are_refused(analyse):
    x, y = pair(lat=LAT, lon=LON)
    with pytest.raises(ValueError, match=r"differ along 'lat'.*interp_like"):
        analyse(x, y.assign_coords(lat=LAT + 0.01))
    with pytest.raises(ValueError, match=r"3 labels from -10.1 to 10.7 against 2 labels"):
        analyse(x, y[:, :2])
    with pytest.raises(ValueError, match=r"'latitude', 'longitude'.*rename"):
        analyse(x, y.rename(lat="latitude", lon="longitude"))
    with pytest.raises(ValueError, match="different grids: 'lat' differs"):
        analyse(curvilinear()[0], curvilinear(shift=1)[1])


def test_lazy_positions_are_compared_when_computed(analyse, computes):
    x = curvilinear()[0].chunk(j=1)
    same, other = (analyse(x, curvilinear(shift)[1].chunk(i=2)) for shift in (0, 1))
    assert computes.count == 0
    xr.testing.assert_identical(same.lat.compute(), x.lat.compute())
    with pytest.raises(ValueError, match="different grids"):
        other.compute()


def test_an_empty_selection_is_refused(analyse):
    x, y = (array.sel(lat=slice(20, -20)) for array in pair(lat=LAT))
    with pytest.raises(ValueError, match="'lat' is empty"):
        analyse(x, y)


@pytest.mark.parametrize("name", ["lag", "status"])
def test_a_dimension_with_a_name_that_the_result_needs_is_refused(analyse, name):
    with pytest.raises(ValueError, match=rf"called '{name}'.*rename"):
        analyse(*pair(**{name: range(2)}))


@pytest.mark.parametrize("name", ["lag", "cause", "effect"])
def test_a_state_with_a_reserved_name_is_refused(name):
    x, y = pair()
    with pytest.raises(ValueError, match=rf"called '{name}'.*the variables are 'x', '{name}'"):
        xr.Dataset({"x": x, name: y}).causal.response()


def test_a_misspelt_name_lists_the_choices():
    dataset = xr.merge(pair()).rename(x="nino34")
    message = "no variable 'nino'. Did you mean 'nino34'. The choices are 'nino34', 'y'"
    with pytest.raises(ValueError, match=message):
        dataset.causal.irf("nino", "y")
    with pytest.raises(ValueError, match=message):
        dataset.causal.response(["nino", "y"])


def test_the_accessors_call_the_functions():
    x, y = pair()
    z = pair(seed=1)[0].rename("z")
    dataset, expected = xr.merge([x, y, z]), xcausal.irf(x, y, controls=[z])
    xr.testing.assert_identical(dataset.causal.irf("x", "y", controls="z"), expected)
    xr.testing.assert_identical(dataset.causal.irf(x, "y", controls=[z]), expected)
    xr.testing.assert_identical(x.causal.irf(y, controls=z), expected)
    xr.testing.assert_identical(x.causal.response(), dataset.causal.response("x"))


def test_a_result_too_large_for_memory_is_refused(analyse):
    vast = xr.DataArray(np.broadcast_to(0.0, (240, 10**5, 10**5)), dims=("time", "j", "i"))
    with pytest.raises(ValueError, match=r"would hold [\d.]+ TiB"):
        analyse(vast, vast)


def test_a_state_wider_than_the_record_points_to_field_response(computes):
    field = xr.DataArray(dask.array.zeros((240, 50, 50)), {"time": dates(240)}, ("time", "j", "i"))
    with pytest.raises(ValueError, match=r"2500 elements.*240 time steps.*field_response"):
        field.causal.response(over=["j", "i"])
    assert computes.count == 0
