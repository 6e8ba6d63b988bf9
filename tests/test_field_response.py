"""field_response: its modes, and the data that it takes."""

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from dask.callbacks import Callback
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import xcausal
from tests.fields import STEP, markov, patch_field, patch_masks, smooth_field
from xcausal.kernels import eof


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def singular_values(data, areas):
    values = ((data - data.mean("time")) * np.sqrt(areas)).values
    vectors, lengths, _ = np.linalg.svd(values.reshape(len(data), -1), full_matrices=False)
    return vectors, lengths**2 / (lengths**2).sum()


def patch_response(field, lag=1):
    """(effect, cause) among the patches."""
    maps = field.causal.perturb(patch_masks()).sst.sel(lag=lag).rename(region="cause")
    return maps.where(patch_masks()).mean(["lat", "lon"]).transpose(..., "region", "cause").values


def assert_same(one, other, tolerance=1e-7):
    xr.testing.assert_allclose(one.compute(), other.compute(), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("steps", "given"), [(200, False), (200, True), (2500, False)])
def test_modes_are_the_area_weighted_eofs(rng, steps, given):
    data = smooth_field(rng, steps)
    areas = np.cos(np.radians(data.lat)) * (1 + given * data.lon / 50)
    field = data.causal.field_response(modes=6, anomalies=False, weights=areas if given else None)
    vectors, shares = singular_values(data, areas)
    assert_allclose(field.variance_fraction, shares[:6], rtol=1e-8)
    assert_allclose(field.sst_variance_kept, shares[:6].sum(), rtol=1e-8)
    assert_allclose(abs(field.principal_component.T), abs(vectors[:, :6]) * steps**0.5, atol=1e-6)
    assert_allclose(field.sst_weight, areas / areas.sum())


def test_a_sketch_of_a_long_record_loses_little(rng, monkeypatch):
    monkeypatch.setattr(eof, "EXACT_ROWS", 100)
    monkeypatch.setattr(eof, "SKETCH_COLUMNS", 150)
    data = smooth_field(rng, 900, lat=20, lon=30)
    data += 0.3 * rng.normal(size=data.shape)
    field = data.causal.field_response(modes=8, anomalies=False)
    best = singular_values(data, np.cos(np.radians(data.lat)))[1][:8].sum()
    assert 0.995 * best < field.sst_variance_kept < best
    assert_same(data.chunk(lon=7, time=100).causal.field_response(modes=8, anomalies=False), field)


def test_default_modes_follow_the_record_and_leave_out_noise(rng):
    assert smooth_field(rng, 90).causal.field_response().sizes["mode"] == 9
    assert smooth_field(rng, 400).causal.field_response().distinct.values.tolist() == [1] * 20
    data = patch_field(rng, 600)
    chosen, asked = data.causal.field_response(), data.causal.field_response(modes=8)
    assert chosen.principal_component.notnull().all("time").sum() == 3
    assert asked.principal_component.notnull().all()
    assert asked.distinct.sum() == 3


def test_modes_beyond_the_rank_are_left_out(rng):
    field = patch_field(rng, noise=0).causal.field_response(modes=10)
    assert field.variance_fraction.values.tolist()[3:] == [0] * 7
    assert_allclose(patch_response(field), STEP, atol=0.06)


def test_ridge_is_ridge_regression(rng):
    field = smooth_field(rng).causal.field_response(modes=10, ridge=0.02)
    series = field.principal_component.values
    early, late = (part - part.mean(1, keepdims=True) for part in (series[:, :-2], series[:, 2:]))
    gram = early @ early.T + np.diag(0.02 / field.variance_fraction.values) * early.shape[1]
    assert_allclose(field.response.sel(lag=2), late @ early.T @ np.linalg.inv(gram), atol=1e-9)
    step = field.response.sel(lag=1).values
    assert_allclose(field.degree, np.linalg.inv(np.eye(10) - step) - np.eye(10), atol=1e-9)


def test_land_cycle_trend_and_units_change_nothing(rng):
    data = smooth_field(rng)
    sea = data.lon < 250
    clean = data.sel(lon=sea).causal.field_response(modes=5)
    step = xr.DataArray(np.arange(300), {"time": data.time})
    climate = 280 + data.lat * np.cos(step * np.pi / 6) + data.lon * step / 1e3
    for land, status in ((np.nan, "no_data"), (0, "constant"), (np.inf, "no_data")):
        field = xcausal.field_response({"sst": (1e-5 * (data + climate)).where(sea, land)}, modes=5)
        assert_allclose(field.response, clean.response, atol=1e-7)
        assert_allclose(field.sst_pattern.sel(lon=sea), 1e-5 * clean.sst_pattern, atol=1e-12)
        assert field.sst_pattern.sel(lon=~sea).isnull().all()
        assert (field.sst_status.causal.decode().sel(lon=~sea) == status).all()


def test_gaps_cost_little(rng):
    data = patch_field(rng)
    expected = patch_response(data.causal.field_response())
    gappy = data.where(rng.random(data.shape) > 0.05)
    gappy[700:760] = np.nan
    gappy[:900, 8, 6:9] = np.nan
    gappy[100:, 9, 8] = np.nan
    field = gappy.drop_isel(time=[5, 40]).causal.field_response()
    assert_allclose(patch_response(field), expected, atol=0.05)
    assert field.principal_component[0].isnull().sum() == 60
    assert 1930 < field.n_samples < 1940
    # Cells with half a record are not damped, and one with a scrap of it is left out.
    assert_allclose(field.sst_pattern[:3, 8, 8], field.sst_pattern[:3, 8, 9], atol=0.08)
    assert field.sst_status.causal.decode()[9, 8] == "too_short"


def test_a_field_without_data_says_so(rng):
    field = (smooth_field(rng) * np.nan).causal.field_response()
    assert field.status.causal.decode() == "no_data"
    assert field.causal.perturb(field.lat > 0).sst.isnull().all()
    assert field.causal.strength().outgoing.isnull().all()


def test_a_link_in_winter_alone(rng):
    state = rng.normal(size=(4800, 3))
    for t in range(1, len(state)):
        winter = (t - 1) % 12 in (11, 0, 1)
        state[t] += (STEP if winter else np.diag(STEP.diagonal())) @ state[t - 1]
    data = patch_field(rng, 4800, step=0 * STEP) * 0.1 + np.tensordot(state, patch_masks(), 1)
    field = data.rename("sst").causal.field_response(season=["DJF", "JJA"], max_lag=3)
    assert_allclose(patch_response(field)[:, 1, 0], [0.4, 0], atol=0.06)
    winter = data.rename("sst").causal.field_response(season="DJF", max_lag=3)
    assert_same(field.causal.strength().sel(season="DJF", drop=True), winter.causal.strength())


def test_pooled_runs_do_not_join(rng):
    runs = np.stack([markov(rng, STEP, 24) for _ in range(300)], axis=1)
    masks = patch_masks()
    data = xr.dot(xr.DataArray(runs, dims=("time", "member", "region")), masks).rename("sst")
    data += 0.2 * rng.normal(size=data.shape)
    field = data.causal.field_response(pool="member", max_lag=4)
    assert field.n_samples == 300 * 23
    assert field.principal_component.dims == ("mode", "member", "time")
    assert_allclose(patch_response(field), STEP, atol=0.04)


def test_two_grids_with_their_own_stamps(rng):
    sst = patch_field(rng, 900)
    driver = sst.where(patch_masks()[0]).mean(["lat", "lon"]).drop_vars("region")
    hgt = smooth_field(rng, 900, name="hgt") + 2 * driver.shift(time=1, fill_value=0)
    hgt = hgt.assign_coords(time=hgt.time + np.timedelta64(14, "D"))[30:].assign_attrs(units="m")
    field = xcausal.field_response({"sst": sst, "hgt": hgt}, modes={"sst": 3, "hgt": 6})
    assert field.hgt_pattern.dims == ("hgt_mode", "lat_hgt", "lon_hgt")
    answer = field.causal.perturb({"sst": patch_masks()[0]})
    assert (answer.hgt.sel(lag=0) == 0).all()
    assert abs(answer.hgt.sel(lag=1).mean() - 2) < 0.1
    assert answer.hgt.units == "m"
    assert field.causal.sensitivity({"hgt": hgt.lat < 99}).sst.units == "m K-1"
    assert set(field.causal.strength()) > {"sst_outgoing", "hgt_incoming"}


def test_one_grid_in_two_orders_is_shared(rng):
    u, v = smooth_field(rng), smooth_field(rng)
    turned = v.assign_coords(lat=v.lat.astype("f4")).sortby("lat", ascending=False)
    field = xcausal.field_response({"u": u, "v": turned}, modes=4)
    assert_same(field, xcausal.field_response({"u": u, "v": v}, modes=4), 1e-5)


def test_a_stacked_grid(rng):
    data = smooth_field(rng)
    stacked = data.stack(cell=("lat", "lon"))
    answer = stacked.causal.field_response().causal.perturb(stacked[0]).unstack("cell")
    assert_same(answer, data.causal.field_response().causal.perturb(data[0]))


def test_interleaved_stamps_are_refused(rng):
    time = xr.date_range("2000", periods=400, freq="12h")
    u, v = (smooth_field(rng, 200).assign_coords(time=time[first::2]) for first in (0, 1))
    with pytest.raises(ValueError, match="interleaved"):
        xr.Dataset({"u": u, "v": v}).causal.field_response()


def test_nothing_is_computed_and_chunks_do_not_matter(rng, computes, random_chunks):
    data = xr.Dataset({"u": smooth_field(rng), "v": smooth_field(rng).where(lambda v: v < 3)})

    def everything(data):
        field = data.causal.field_response(modes=5, max_lag=4)
        pattern = {"u": data.u.isel(time=0, drop=True)}
        answers = field.causal.perturb(pattern), field.causal.sensitivity(pattern)
        return field, *answers, field.causal.strength()

    lazy = [everything(random_chunks(data, rng)) for _ in range(2)]
    assert computes.count == 0
    for results in lazy:
        for found, expected in zip(results, everything(data), strict=True):
            assert_same(found, expected)


def test_an_archive_beyond_the_budget_on_threads_and_on_a_cluster(rng, tmp_path):
    data = smooth_field(rng, 240, lat=30, lon=60)
    for year, part in data.groupby("time.year"):
        part.to_netcdf(tmp_path / f"{year}.nc")
    expected = data.causal.field_response(modes=5)
    with xr.open_mfdataset(sorted(tmp_path.glob("*.nc"))) as archive:
        with dask.config.set({"xcausal.memory": "1 MB"}):
            assert_same(archive.causal.field_response(modes=5), expected)
        options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(**options) as cluster, Client(cluster):
            field = archive.causal.field_response(modes=5)
            assert_same(field.causal.perturb(data[0]), expected.causal.perturb(data[0]))


@pytest.mark.parametrize("cells", [slice(None), slice(1, None)])
def test_the_second_pass_does_not_hold_the_archive(cells):
    values = da.random.default_rng(0).normal(size=(60, 14400), chunks=(2, -1))
    data = xr.DataArray(values[:, cells], dims=("time", "cell"), name="sst")
    held = []

    def weigh(key, result, graph, state, worker):
        arrays = (value for value in state["cache"].values() if isinstance(value, np.ndarray))
        held.append(sum(array.nbytes for array in arrays))

    with dask.config.set({"xcausal.memory": "2 MB"}, num_workers=2), Callback(posttask=weigh):
        data.causal.field_response(modes=2).sst_pattern.compute()
    assert max(held) < data.nbytes / 2


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_field_can_be_saved_and_used(rng, tmp_path):
    sst = patch_field(rng, 240).astype("f4").convert_calendar("noleap").expand_dims(member=["a"])
    sst.encoding = {"dtype": "int16", "scale_factor": 0.5}
    data = {"sst": sst, "hgt": smooth_field(rng, 240).astype("f4")}
    field = xcausal.field_response(data, pool="member", season=["DJF", "JJA"], ridge=0.01)
    assert field.response.dtype == field.sst_pattern.dtype == np.float32
    field.to_netcdf(tmp_path / "field.nc")
    field.to_zarr(tmp_path / "field.zarr", consolidated=False)
    pattern = {"sst": patch_masks()}
    answer = field.causal.perturb(pattern)
    with xr.open_dataset(tmp_path / "field.nc") as netcdf:
        for saved in (netcdf, xr.open_zarr(tmp_path / "field.zarr", consolidated=False)):
            assert_same(saved.causal.perturb(pattern), answer, 1e-5)
            assert_same(saved.causal.strength(), field.causal.strength(), 1e-4)
            saved.causal.sensitivity(pattern).to_netcdf(tmp_path / "sensitivity.nc")
    for variable in (*field.values(), *answer.values()):
        assert {"long_name", "units"} <= set(variable.attrs)


def test_an_index_joins_the_fields(rng):
    state = markov(rng, STEP, 2000)
    sst = patch_field(rng, step=0 * STEP, noise=0.1) * 0.05
    sst += state[:, 1, None, None] * patch_masks()[1].values
    data = xr.Dataset({"sst": sst, "soi": ("time", state[:, 0])})
    answer = data.causal.field_response().causal.perturb({"soi": 1}).sel(lag=1)
    assert abs(answer.soi - 0.6) < 0.05
    assert abs(answer.sst - 0.4 * patch_masks()[1]).max() < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"modes": 0}, "modes=0"),
        ({"modes": 0.9}, "modes=0.9"),
        ({"modes": {"tos": 3}}, "key 'tos'"),
        ({"modes": 90}, "90 modes.*the most for 100 rows is 50"),
        ({"ridge": -1}, "ridge=-1"),
        ({"weights": "area"}, "'area' is not in the data"),
        ({"max_lag": 99}, "largest that fits"),
    ],
)
def test_refusals(rng, computes, options, message):
    with pytest.raises(ValueError, match=message):
        smooth_field(rng, 100).chunk().causal.field_response(**options)
    assert computes.count == 0


def test_dimensions_that_would_mislead_are_refused(rng):
    with pytest.raises(ValueError, match="pool='member'"):
        smooth_field(rng).expand_dims(member=2).causal.field_response()
    with pytest.raises(ValueError, match="needs the name 'mode'"):
        smooth_field(rng).rename(lat="mode").causal.field_response()
