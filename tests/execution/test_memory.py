"""Input beyond the memory budget, on threads."""

import shutil
import tempfile
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from xarray.backends.file_manager import FILE_CACHE

import xcausal
from tests.execution.kernels import (
    along_time,
    assert_products,
    assert_read_once,
    logged,
    map_products,
    noise,
    products,
)
from xcausal.execution import Output, map_tiles
from xcausal.execution.copies import read_anew

TIGHT = {"xcausal.memory": "100kB", "num_workers": 2}


@pytest.fixture
def scratch_files(monkeypatch, tmp_path):
    """Every temporary file that gets opened in ``tmp_path / "scratch"``."""
    files, real = [], tempfile.TemporaryFile

    def spy(**options):
        file = real(**options)
        if options.get("dir") == str(tmp_path / "scratch"):
            files.append(file)
        return file

    monkeypatch.setattr(tempfile, "TemporaryFile", spy)
    with dask.config.set({"temporary-directory": str(tmp_path / "scratch")}):
        yield files


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("y_chunks", [(20, -1, -1), (-1, 2, -1), (50, 30, 30)])
def test_peak_memory_follows_the_budget(y_chunks):
    shape, dims = (1000, 60, 100), ("time", "lat", "lon")
    x = xr.DataArray(da.arange(1000.0, chunks=20)[:, None, None] + np.zeros(shape[1:]), dims=dims)
    y = xr.DataArray(da.random.default_rng(0).random(shape, chunks=y_chunks), dims=dims)
    with dask.config.set({"xcausal.memory": "20MB", "num_workers": 2}):
        assert x.nbytes + y.nbytes > 90e6
        assert peak_bytes(map_products(x, y).compute) < 20e6


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("chunks", [(20, -1, -1), (5, -1, -1), (-1, 2, -1)])
def test_an_index_made_from_the_archive_does_not_keep_it_in_memory(chunks, threads):
    values = da.random.default_rng(0).random((1000, 60, 100), chunks=chunks)
    field = xr.DataArray(values, dims=("time", "lat", "lon"))
    with dask.config.set({"xcausal.memory": "20MB", "num_workers": threads}):
        assert peak_bytes(map_products(field.mean(["lat", "lon"]), field).compute) < 20e6


@pytest.mark.parametrize(
    "prepare",
    [
        lambda x: x[3:50, ::2],
        lambda x: x[[5, 1, 40, 41]],
        lambda x: x.rechunk(13),
        lambda x: da.concatenate([x, x + 1]),
        lambda x: x - x.mean(0),
        lambda x: x.persist()[1:],
        lambda x: x.map_overlap(np.negative, depth=1),
        lambda x: x.reshape(6, 10, 8).cumsum(0),
    ],
)
def test_a_copy_shares_no_task_with_its_original(prepare):
    original = prepare(da.random.default_rng(0).random((60, 8), chunks=(10, 4)))
    copy = read_anew(original)
    assert not set(copy.dask) & set(original.dask)
    np.testing.assert_array_equal(copy.compute(), original.compute())


@pytest.mark.parametrize("write", ["compute", "to_netcdf", "to_zarr"])
@pytest.mark.parametrize(("budget", "spills"), [("1GB", 0), ("100kB", 1)])
def test_every_chunk_is_read_once_for_all_results(tmp_path, scratch_files, budget, spills, write):
    index, field = noise(1, time=120), noise(2, time=120, lat=19, lon=23)
    state = {"index": logged(index, tmp_path / "x", 120), "field": logged(field, tmp_path / "y")}
    with dask.config.set({"xcausal.memory": budget}):
        result = xcausal.response(state, max_lag=2)
    assert not list(tmp_path.iterdir())
    if write == "to_zarr":
        result.to_zarr(tmp_path / "out", consolidated=False)
        result = xr.load_dataset(tmp_path / "out", engine="zarr", consolidated=False)
    elif write == "to_netcdf":
        result.to_netcdf(tmp_path / "out")
        result = xr.load_dataset(tmp_path / "out")
    xr.testing.assert_allclose(
        result.compute(), xcausal.response({"index": index, "field": field}, max_lag=2)
    )
    assert_read_once(tmp_path / "x", 1)
    assert_read_once(tmp_path / "y", 12)
    assert [file.closed for file in scratch_files] == [True] * spills


def test_a_result_can_be_computed_twice_and_in_part(scratch_files):
    x = noise(time=120, lat=19, lon=23)
    with dask.config.set(TIGHT):
        result = map_products(x.chunk(time=7), x.astype(">f8").chunk(time=1))
    assert_products(result, x, x)
    assert_products(result.isel(lat=3), x.isel(lat=3), x.isel(lat=3))
    assert len(scratch_files) == 2


def test_a_shuffled_result_has_fewer_chunks_than_there_were_tiles():
    x = noise(time=120, lat=19, lon=23)
    with dask.config.set(TIGHT):
        result = map_products(x.chunk(time=7), x.chunk(time=7))
    fits = sum("xcausal-fit" in str(key) for key in result.__dask_graph__())
    assert 1 < result["head"].data.npartitions <= fits / 4
    assert_products(result, x, x)


def test_whole_series_need_no_temporary_file(scratch_files):
    x = noise(time=120, lat=19, lon=23)
    with dask.config.set(TIGHT):
        assert_products(map_products(x.chunk(lat=5), x.chunk(lat=5)), x, x)
    assert not scratch_files


def test_the_temporary_file_goes_while_the_traceback_lives(tmp_path, scratch_files):
    x = logged(noise(time=120, lat=19, lon=23), tmp_path / "log", good_reads=10)
    with dask.config.set(TIGHT), pytest.raises(OSError, match="damaged file") as caught:
        map_products(x, x).compute()
    assert caught.traceback
    assert [file.closed for file in scratch_files] == [True]
    assert not list((tmp_path / "scratch").iterdir())


def test_a_disk_too_small_is_refused(monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    x = noise(time=120, lat=19, lon=23).chunk(time=10)
    with dask.config.set(TIGHT), pytest.raises(OSError, match=r"needs 409.*temporary-directory"):
        map_products(x, x).compute()


@pytest.mark.parametrize("encoding", [{}, {"zlib": True, "chunksizes": (7, 40, 50)}])
def test_a_large_file_opened_without_chunks_is_not_loaded_whole(tmp_path, encoding):
    x = noise(time=1200, lat=50, lon=100).round()
    x.to_dataset(name="x").to_netcdf(tmp_path / "x.nc", encoding={"x": encoding})
    expected, results = xcausal.response({"x": x}, max_lag=1), []
    with (
        xr.open_dataset(tmp_path / "x.nc") as data,
        dask.config.set({"xcausal.memory": "6MB", "num_workers": 2}),
    ):
        peak = peak_bytes(lambda: results.append(xcausal.response(data, max_lag=1)))
    assert peak < x.nbytes / 2
    assert not results[0].chunks
    xr.testing.assert_allclose(results[0], expected)


def test_files_that_have_been_read_are_closed(tmp_path):
    x = noise(time=120, lat=19, lon=23).assign_coords(time=np.arange(120)).rename("x")
    for start in range(0, 120, 10):
        x[start : start + 10].to_netcdf(tmp_path / f"{start}.nc")
    with xr.open_mfdataset(str(tmp_path / "*.nc")) as data, dask.config.set(TIGHT):
        assert_products(map_products(data.x, data.x), *[x.drop_vars("time")] * 2)
        assert len(FILE_CACHE) <= 1
    assert xr.get_options()["file_cache_maxsize"] == FILE_CACHE.maxsize > 1


@pytest.mark.parametrize("budget", ["plenty", -1, "0MB", [1]])
def test_a_bad_budget_is_named(budget):
    x = noise(time=12, cell=3).chunk()
    with dask.config.set({"xcausal.memory": budget}), pytest.raises(ValueError, match="such as"):
        map_products(x, x)


def test_a_result_too_large_for_memory_is_refused_unless_lazy():
    x = noise(time=3, cell=10**6)
    outputs = {"head": Output({"lag": 10**7}, np.float32)}
    with pytest.raises(ValueError, match=r"36.38 TiB at once.*chunk the input"):
        map_tiles(products, along_time(x, x), outputs, cell_bytes=1)
    few = x.isel(cell=slice(10**4)).chunk()
    assert map_tiles(products, along_time(few, few), outputs, cell_bytes=1)["head"].nbytes == 4e11


@pytest.mark.parametrize("chunks", [None, {"time": 20}])
def test_a_field_that_the_runs_share_is_neither_loaded_nor_copied(tmp_path, chunks, monkeypatch):
    field, index = noise(1, time=600, lat=100, lon=100), noise(2, time=600, member=4)
    field.to_dataset(name="x").to_netcdf(tmp_path / "x.nc")
    options, results = {"pool": "member", "max_lag": 1}, []
    expected = xcausal.response({"x": field[:, :2].expand_dims(member=4), "y": index}, **options)
    monkeypatch.setattr("xcausal.execution.job.BATCH_BYTES", 2 * 2**20)
    # The temporary file has room for one copy.
    usage = shutil.disk_usage(".")._replace(free=1.5 * field.nbytes)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with (
        xr.open_dataset(tmp_path / "x.nc", chunks=chunks) as data,
        dask.config.set({"xcausal.memory": "6MB", "num_workers": 1}),
    ):
        state = {"x": data.x, "y": index}
        peak = peak_bytes(lambda: results.append(xcausal.response(state, **options).compute()))
    assert peak < 0.7 * field.nbytes
    xr.testing.assert_allclose(results[0].isel(lat=slice(2)), expected)
