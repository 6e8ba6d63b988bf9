"""A real cluster of processes on the loopback interface."""

import logging
import math
import os
import pickle
import platform
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import xcausal
from tests.execution.kernels import (
    SIZES,
    along_time,
    assert_products,
    assert_read_once,
    chunk_at_random,
    logged,
    map_products,
    noise,
    sum_gram,
)
from xcausal.execution import Output, map_tiles

#: The two routes, by the names of the tasks at which they wait for all chunks.
SHARED_FILE, PEER_TO_PEER = "xcausal-shared", "shuffle-barrier"
with_shared_file = pytest.mark.parametrize("route", [SHARED_FILE])


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def cluster(space):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        local_directory=space,
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.ERROR,
    ) as cluster:
        yield cluster


@pytest.fixture(params=[SHARED_FILE, PEER_TO_PEER])
def route(request):
    return request.param


@pytest.fixture
def client(cluster, route):
    """A cluster that is known by its address alone may span machines."""
    target = cluster if route == SHARED_FILE else cluster.scheduler_address
    with Client(target) as client, dask.config.set({"xcausal.memory": "400kB"}):
        yield client


def shuffles(*results):
    """The route of each shuffle that these results need."""
    keys = {str(key) for result in results for key in result.__dask_graph__()}
    return [route for key in keys for route in (SHARED_FILE, PEER_TO_PEER) if route in key]


def shared_files(space):
    return list(space.glob(f"*/{SHARED_FILE}*"))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.usefixtures("client")
def test_each_chunk_is_read_once_in_one_shuffle(tmp_path, route):
    state = {
        "index": noise(0, time=120),
        "u": noise(1, time=120, lat=19, lon=23),
        "v": noise(2, time=120, lon=23, lat=19).astype(float),
    }
    lazy = {name: logged(array, tmp_path / name) for name, array in state.items()}
    with dask.config.set({"xcausal.memory": "1.5MB"}):
        result = xcausal.response(lazy, max_lag=2)[["response", "link", "status"]]
    assert shuffles(result) == [route]
    result.to_netcdf(tmp_path / "out.nc")
    expected = xcausal.response(state, max_lag=2)[list(result)]
    xr.testing.assert_allclose(xr.load_dataset(tmp_path / "out.nc"), expected)
    for name in state:
        assert_read_once(tmp_path / name, 12)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("seed", range(2))
def test_any_chunking_gives_the_same_map_and_sum(seed):
    rng = np.random.default_rng(seed)
    x, y = noise(1, **SIZES), noise(2, **SIZES).astype(float).T
    if seed % 2:
        y = y.isel(member=0)
    with dask.config.set({"xcausal.memory": "32kB"}):
        lazy_x, lazy_y = chunk_at_random(x, rng), chunk_at_random(y, rng)
        assert_products(map_products(lazy_x, lazy_y), x, y)
        xr.testing.assert_allclose(sum_gram(lazy_x, ["lat"]).compute(), sum_gram(x, ["lat"]))


def test_a_worker_that_dies_midway_changes_nothing(client, tmp_path, route):
    x = noise(time=120, lat=19, lon=23).copy()
    x[0, 9, 0] = 99

    def fatal_once(block):
        if (block == 99).any() and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return {"total": block.sum(-1, dtype=float)}

    lazy = along_time(x.chunk(time=10))
    result = xr.Dataset(map_tiles(fatal_once, lazy, {"total": Output({}, float)}, cell_bytes=1))
    assert shuffles(result) == [route]
    np.testing.assert_allclose(result["total"].values, x.astype(float).sum("time"))
    assert (tmp_path / "died").exists()
    client.wait_for_workers(2)


def test_a_worker_that_dies_while_reading_changes_nothing(client, tmp_path):
    x = noise(time=1200, lat=19, lon=23)

    def fatal_once(block, block_id=None):
        if block_id[0] == 7 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    lazy = x.copy(data=x.chunk(time=100).data.map_blocks(fatal_once, meta=x.values[:0]))
    with dask.config.set({"xcausal.memory": "2MB"}):
        assert_products(map_products(lazy, lazy), x, x)
    assert (tmp_path / "died").exists()
    client.wait_for_workers(2)


@with_shared_file
@pytest.mark.usefixtures("client")
def test_a_result_can_be_computed_twice_and_in_part_and_leaves_no_file(space):
    x = noise(time=120, lat=19, lon=23)
    result = map_products(x.chunk(time=7), x.chunk(time=1))
    assert_products(result, x, x)
    assert_products(result.isel(lat=3, lon=[4]), *[x.isel(lat=3, lon=[4])] * 2)
    kept = result.persist()
    assert_products(kept, x, x)
    wait_until(lambda: not shared_files(space))


@with_shared_file
@pytest.mark.usefixtures("client")
def test_results_of_the_same_input_share_a_file():
    x = noise(time=120, lat=19, lon=23)
    first, second = (map_products(x.chunk(time=7), x.chunk(time=7)) for _ in range(2))
    assert shuffles(first, second) == [SHARED_FILE]
    for result in dask.compute(first, second):
        assert_products(result, x, x)


@with_shared_file
@pytest.mark.usefixtures("client")
def test_parts_of_a_result_can_be_passed_to_delayed(space):
    x = noise(time=120, lat=19, lon=23)
    head = map_products(x.chunk(time=7), x.chunk(time=7))["head"]
    parts = dask.compute(*(dask.delayed(np.asarray)(head[lag]) for lag in range(3)))
    np.testing.assert_array_equal(parts, head.values)
    wait_until(lambda: not shared_files(space))


@with_shared_file
@pytest.mark.usefixtures("client")
def test_whole_series_wait_on_disk_for_an_index_made_from_them():
    x = noise(time=120, lat=19, lon=230)
    lazy = x.chunk(lat=1)
    result = map_products(lazy.mean(["lat", "lon"]), lazy)
    assert shuffles(result) == [SHARED_FILE]
    xr.testing.assert_allclose(result, map_products(x.mean(["lat", "lon"]), x), atol=1e-5)


def test_workers_of_several_threads_read_compressed_files(tmp_path):
    x = noise(time=1200, lat=40, lon=50).assign_coords(time=np.arange(1200)).rename("x")
    for start in range(0, 1200, 20):
        x[start : start + 20].to_netcdf(tmp_path / f"{start}.nc", encoding={"x": {"zlib": True}})
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=4, **local) as cluster,
        Client(cluster) as client,
        dask.config.set({"xcausal.memory": "8MB"}),
        xr.open_mfdataset(str(tmp_path / "*.nc"), chunks={"time": 20}) as data,
    ):
        workers = set(client.nthreads())
        for _ in range(3):
            assert_products(map_products(data.x, data.x), *[x.drop_vars("time")] * 2)
        assert set(client.nthreads()) == workers


@with_shared_file
@pytest.mark.usefixtures("client")
def test_the_shared_file_goes_after_an_error(space, tmp_path):
    x = logged(noise(time=120, lat=19, lon=23), tmp_path / "log", good_reads=10)
    with pytest.raises(OSError, match="damaged file") as caught:
        map_products(x, x).compute()
    wait_until(lambda: not shared_files(space))
    assert caught.traceback


@with_shared_file
def test_the_shared_file_is_private_and_goes_when_cancelled(client, space, tmp_path):
    def held_up(block):
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return {"total": block.sum(-1, dtype=float)}

    x = noise(time=120, lat=19, lon=23)
    outputs = {"total": Output({}, float)}
    total = map_tiles(held_up, along_time(x.chunk(time=10)), outputs, cell_bytes=1)["total"].data
    future = client.compute(total)
    try:
        wait_until(lambda: [p.stat().st_size for p in space.glob("*/xcausal*/*/*")] == [x.nbytes])
        assert [path.stat().st_mode & 0o077 for path in space.glob("*/xcausal*/*/*")] == [0]
        future.cancel()
        wait_until(lambda: not shared_files(space))
    finally:
        (tmp_path / "go").touch()


@with_shared_file
@pytest.mark.usefixtures("client")
def test_a_shared_disk_too_small_is_refused(space):
    side = math.isqrt(shutil.disk_usage(space).free // 400) + 1000
    values = da.broadcast_to(da.zeros(1, np.float32), (100, side, side), chunks=(50, -1, -1))
    x = xr.DataArray(values, dims=("time", "lat", "lon"))
    with pytest.MonkeyPatch.context() as patch, dask.config.set({"xcausal.memory": "1PB"}):
        # Few tiles, so that the graph is small.
        patch.setattr("xcausal.execution.scheduler.LARGEST_TILE", x.nbytes // 4)
        result = map_products(x, x).isel(lat=0, lon=0)
    with pytest.raises(OSError, match=r"temporary space.*temporary-directory"):
        result.compute()


@with_shared_file
@pytest.mark.usefixtures("client")
def test_a_plan_for_a_local_cluster_says_so_on_threads():
    x = noise(time=120, lat=19, lon=23).chunk(time=10)
    with pytest.raises(RuntimeError, match="planned for the local cluster"):
        map_products(x, x).compute(scheduler="threads")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="The limits are glibc's.")
@with_shared_file
def test_workers_reuse_memory_during_a_fit_and_not_for_long_after(client):
    def faults_on_reuse():
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        # Several at once, since one might fit in a hole of the heap.
        for _ in range(4):
            blocks = [np.ones(2**18) for _ in range(16)]
            del blocks
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    def kernel(block):
        return {"faults": np.full(len(block), faults_on_reuse())}

    one_round = 16 * 2**21 // resource.getpagesize()
    x = along_time(noise(time=3, cell=1).chunk())
    faults = map_tiles(kernel, x, {"faults": Output({}, int)}, cell_bytes=1)["faults"]
    assert faults.values.item() < 1.5 * one_round
    wait_until(lambda: min(client.run(faults_on_reuse).values()) > 2 * one_round)


def test_a_plan_for_threads_says_so_on_a_cluster(client):
    x = noise(time=120, lat=19, lon=23).chunk(time=10)
    with dask.config.set(scheduler="threads"):
        result = map_products(x, x)
    with pytest.raises(RuntimeError, match="create the Client first"):
        result.compute()


def quarter_degree(years):
    days = pd.date_range("1981-01-01", f"{1980 + years}-12-31")
    chunks = (tuple(days.days_in_month[days.day == 1]), -1, -1)
    shape = (len(days), 721, 1440)
    fields = {
        name: (("time", "lat", "lon"), da.full(shape, k, dtype="f4", chunks=chunks))
        for k, name in enumerate("uv")
    }
    return xr.Dataset(fields, {"time": days})


@pytest.mark.usefixtures("client")
def test_the_graph_grows_with_the_data_and_holds_none_of_it():
    with dask.config.set({"xcausal.memory": "2GB"}):
        small, large = (xcausal.response(quarter_degree(n)).__dask_graph__() for n in (10, 40))
        assert len(pickle.dumps(large)) < 2e6
        assert len(large) < 4.5 * len(small)
        assert len(large) < 60_000


def test_the_archive_example_finds_its_delays(tmp_path):
    root = Path(__file__).parents[2]
    printed = subprocess.check_output(
        [sys.executable, root / "examples" / "archive.py", tmp_path / "archive"],
        env=os.environ | {"PYTHONPATH": str(root)},
        text=True,
    )
    assert "right in 100% of the cells" in printed
