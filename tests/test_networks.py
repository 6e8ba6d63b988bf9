"""response(over=...) and response(regions=...)."""

import numpy as np
import pytest
import regionmask
import xarray as xr
from numpy.testing import assert_allclose

import xcausal
from tests.fields import PATCHES, STEP, markov, months, patch_field, patch_masks, red, smooth_field
from xcausal.kernels.products import FOURIER_SIZE, lagged_products


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def stations(rng):
    coords = {"time": months(1500), "station": list(PATCHES), "height": ("station", [5, 6, 7.0])}
    return xr.DataArray(markov(rng, STEP, 1500), coords, ("time", "station"), "rain")


def regression(values, lag):
    """The response of (time, element) values, by least squares."""
    design = np.c_[values[:-lag], np.ones(len(values) - lag)]
    return np.linalg.lstsq(design, values[lag:])[0][:-1].T


def label_mask():
    masks = patch_masks()
    return masks.argmax("region").where(masks.any("region"))


def test_elements_are_labelled_and_equal_variables(stations):
    network = stations.causal.response(over="station")
    assert network.cause.values.tolist() == list(PATCHES)
    assert network.effect_height.values.tolist() == [5, 6, 7]
    assert network.link.causal.decode().sel(cause="driver", effect="driven") == "direct"
    variables = stations.drop_vars("height").to_dataset("station").causal.response()
    for name in variables:
        assert_allclose(network[name], variables[name], atol=1e-10)


def test_other_dimensions_broadcast(rng):
    data = smooth_field(rng, lat=3, lon=4)
    whole = data.causal.response(over="lat")
    assert whole.response.dims == ("lag", "effect", "cause", "lon")
    xr.testing.assert_allclose(whole.isel(lon=2), data.isel(lon=2).causal.response(over="lat"))


def test_several_variables_and_dimensions_keep_their_order(rng):
    field = smooth_field(rng, lat=2, lon=2).transpose("lon", "time", "lat")
    index = xr.DataArray(red(rng, (300,), 0.5), {"time": field.time}, attrs={"units": "Pa"})
    result = xcausal.response({"soi": index, "sst": field}, over=["lat", "lon"], anomalies=False)
    assert result.cause.values.tolist()[:3] == ["soi", "sst -55.0 0.0", "sst -55.0 180.0"]
    assert result.cause_units.values.tolist() == ["Pa", "K", "K", "K", "K"]
    assert_allclose(result.effect_lon, [np.nan, 0, 180, 0, 180])
    values = np.c_[index, field.transpose("time", "lat", "lon").values.reshape(300, 4)]
    assert_allclose(result.response.sel(lag=2), regression(values, 2), atol=1e-9)


def test_a_stacked_index_labels_the_elements(rng, tmp_path):
    field = smooth_field(rng, lat=2, lon=2)
    result = field.stack(cell=("lat", "lon")).causal.response(over="cell")
    assert_allclose(result.response, field.causal.response(over=["lat", "lon"]).response)
    assert result.cause_lat.values.tolist() == [-55, -55, 55, 55]
    result.to_netcdf(tmp_path / "network.nc")


def test_empty_and_constant_elements_leave_the_state(stations):
    dead = stations.isel(station=[0, 1]).assign_coords(station=["empty", "flat"]) * [np.nan, 0]
    result = xr.concat([dead, stations], "station").causal.response(over="station")
    assert result.response.sel(cause=["empty", "flat"]).isnull().all()
    alive = result.response.sel(cause=list(PATCHES), effect=list(PATCHES))
    assert_allclose(alive, stations.causal.response(over="station").response, atol=1e-10)


def test_a_large_network_with_no_complete_step(rng):
    step = 0.5 * np.eye(150) + 0.3 * np.eye(150, k=-1)
    values = markov(rng, step, 4000)
    whole = xr.DataArray(values, dims=("time", "cell"))
    exact = whole.causal.response(over="cell", anomalies=False, max_lag=12)
    assert_allclose(exact.response.sel(lag=12), regression(values, 12), atol=1e-9)
    gappy = whole.where(rng.random(whole.shape) > 0.05)
    assert gappy.notnull().all("cell").sum() < 10
    result = gappy.causal.response(over="cell", max_lag=2)
    assert result.n_samples > 3900
    assert abs(np.diagonal(result.response.sel(lag=1), -1).mean() - 0.3) < 0.03


@pytest.mark.parametrize(("late", "early"), [(1000, 1000), (1000, 990), (985, 1003)])
def test_products_of_many_series_equal_plain_sums(rng, late, early):
    a, b = rng.normal(size=(2, FOURIER_SIZE + 3, late)), rng.normal(size=(1, FOURIER_SIZE, early))
    found = lagged_products(a, b, 12)
    for lag in (0, 5, 11):
        count = min(early, late - lag)
        assert_allclose(found[:, lag], a[..., lag : lag + count] @ b[0, :, :count].T, atol=1e-10)


def test_too_many_elements_point_to_field_response(rng):
    with pytest.raises(ValueError, match=r"96 elements.*field_response"):
        smooth_field(rng, steps=60).causal.response(over=["lat", "lon"])


@pytest.mark.parametrize("given", [False, True])
def test_regions_are_weighted_means(rng, given):
    data = smooth_field(rng, lat=12, lon=24)
    areas = np.cos(np.radians(data.lat)) * (1 + data.lon / 100 * given)
    means = data.weighted(areas * patch_masks()).mean(["lat", "lon"])
    expected = means.causal.response(over="region")
    for mask in (label_mask(), patch_masks(), label_mask().fillna(-1).astype(int)):
        result = data.causal.response(regions=mask, weights=areas if given else None)
        for name in expected:
            assert_allclose(result[name], expected[name], atol=1e-9)


def test_regionmask_names_are_kept(rng):
    data = smooth_field(rng, lat=24, lon=48)
    regions = regionmask.defined_regions.giorgi[["AUS", "AMZ", "SAH"]]
    flat, stack = (data.causal.response(regions=m(data)) for m in (regions.mask, regions.mask_3D))
    assert flat.cause.values.tolist() == stack.cause.values.tolist() == ["AUS", "AMZ", "SAH"]
    assert stack.cause_names.sel(cause="AUS") == "Australia"
    assert_allclose(flat.response, stack.response, atol=1e-10)


def test_masks_are_matched_to_the_grid(rng):
    data, mask = smooth_field(rng, lat=12, lon=24), label_mask()
    expected = data.causal.response(regions=mask)
    single = mask.assign_coords(lat=mask.lat.astype("f4"))
    for form in (single.sortby("lat", ascending=False).T, mask.sel(lon=slice(0, 350))):
        xr.testing.assert_allclose(data.causal.response(regions=form), expected)
    named = data.to_dataset().assign(basin=mask).causal.response(regions="basin")
    xr.testing.assert_allclose(named, expected)
    with pytest.raises(ValueError, match="differ along 'lon'"):
        data.causal.response(regions=mask.isel(lon=slice(0, None, 2)))


def test_a_changing_mask_of_data_makes_no_jumps(rng):
    data = patch_field(rng, 1200)
    climate = 30 * rng.normal(size=data.shape[1:])
    late = (np.arange(1200) > 500)[:, None, None] | (rng.random(data.shape[1:]) > 0.4)
    result = (data + climate).where(late).causal.response(regions=patch_masks())
    assert abs(result.response.sel(lag=1) - STEP).max() < 0.08


def test_regions_of_two_grids_with_an_index_and_pooled_runs(rng, computes, random_chunks):
    sst = xr.concat([patch_field(rng, 240) for _ in range(3)], "member")
    hgt = xr.concat([smooth_field(rng, 260, name="hgt") for _ in range(3)], "member")
    data = {"sst": sst, "hgt": hgt.isel(time=slice(None, None, -1)), "soi": hgt[0, :, 0, 0]}
    masks = {"sst": patch_masks(), "hgt": xr.where(hgt.lat > 0, "north", "south")}
    options = {"pool": "member", "season": ["DJF", "JJA"], "max_lag": 3}
    lazy = {name: random_chunks(array, rng) for name, array in data.items()}
    result = xcausal.response(lazy, regions=masks, **options)
    assert computes.count == 0
    assert result.cause.values.tolist()[2:] == ["sst idle", "hgt north", "hgt south", "soi"]

    area = np.cos(np.radians(hgt.lat))
    halves = xr.concat([hgt.lat > 0, hgt.lat < 0], "region")
    means = data | {
        "sst": sst.weighted(np.cos(np.radians(sst.lat)) * patch_masks()).mean(["lat", "lon"]),
        "hgt": hgt.weighted(area * halves).mean(["lat", "lon"]),
    }
    expected = xcausal.response(means, over="region", **options)
    assert_allclose(result.response, expected.response, atol=1e-9)


def test_regions_with_levels(rng):
    data = xr.concat([patch_field(rng, 300) for _ in range(2)], "level").astype("f4")
    apart = data.causal.response(regions=patch_masks())
    assert apart.response.dtype == np.float32
    xr.testing.assert_allclose(apart.isel(level=1), data[1].causal.response(regions=patch_masks()))
    joint = data.causal.response(regions=patch_masks(), over="level")
    assert joint.cause.values.tolist()[:2] == ["driver 0", "driver 1"]


def test_a_network_survives_saving(rng, tmp_path):
    data = xr.Dataset({"sst": patch_field(rng, 200), "soi": ("time", red(rng, (200,), 0.5))})
    result = data.causal.response(regions=patch_masks())
    result.to_netcdf(tmp_path / "network.nc")
    result.to_zarr(tmp_path / "network.zarr", consolidated=False)
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "network.nc"), result)
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "network.zarr", consolidated=False), result)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"over": "level"}, ValueError, "over='level'"),
        ({"weights": label_mask()}, ValueError, "regions=, which is not given"),
        ({"regions": label_mask().values}, TypeError, "regions must be a DataArray"),
        ({"regions": "basin"}, ValueError, "'basin' is not in the data"),
        ({"regions": {"tos": label_mask()}}, ValueError, "key 'tos'"),
        ({"regions": label_mask() / 3}, ValueError, "whole numbers"),
        ({"regions": label_mask() * np.nan}, ValueError, "no region"),
        ({"regions": label_mask().rename(lat="y", lon="x")}, ValueError, "rename"),
        ({"regions": label_mask().rename(lon="x")}, ValueError, "rename"),
        ({"regions": label_mask().expand_dims(time=months(100))}, ValueError, "vary in time"),
        ({"regions": label_mask(), "over": "lat"}, ValueError, "averages over 'lat'"),
        ({"regions": label_mask(), "weights": -label_mask()}, ValueError, "none negative"),
        ({"regions": label_mask().fillna(1).cumsum()}, ValueError, "fewer regions"),
    ],
)
def test_refusals(rng, options, error, message):
    with pytest.raises(error, match=message):
        patch_field(rng, 100).causal.response(**options)


def test_a_field_that_the_mask_misses_is_refused():
    data, names = xcausal.datasets.pacific(), {"lat": "latitude", "lon": "longitude"}
    mask = (data.lon > 200).astype(int).broadcast_like(data.lat)
    state = {"a": data.u, "b": data.v.rename(names), "soi": data.soi}
    for regions in (mask, {"a": mask}):
        with pytest.raises(ValueError, match=r"'b' lies along 'latitude', 'longitude'.*rename"):
            xcausal.response(state, regions=regions)
    network = xcausal.response(state, regions={"a": mask, "b": mask.rename(names)})
    assert network.link.shape == (5, 5)
    state["b"] = state["b"].isel(latitude=0, longitude=[0, 1], drop=True)
    assert xcausal.response(state, regions=mask, over="longitude").link.shape == (5, 5)
