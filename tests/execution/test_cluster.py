"""A real cluster of processes on the loopback interface."""

import logging
import os
import pickle
import subprocess
import sys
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


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.ERROR,
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client, dask.config.set({"xcausal.memory": "400kB"}):
        yield client


def shuffles(result):
    return sum("shuffle-barrier" in str(key) for key in result.__dask_graph__())


@pytest.mark.usefixtures("client")
def test_each_chunk_is_read_once_in_one_shuffle(tmp_path):
    state = {
        "index": noise(0, time=120),
        "u": noise(1, time=120, lat=19, lon=23),
        "v": noise(2, time=120, lon=23, lat=19).astype(float),
    }
    lazy = {name: logged(array, tmp_path / name) for name, array in state.items()}
    with dask.config.set({"xcausal.memory": "1.5MB"}):
        result = xcausal.response(lazy, max_lag=2)[["response", "link", "status"]]
    assert shuffles(result) == 1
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


def test_a_worker_that_dies_midway_changes_nothing(client, tmp_path):
    x = noise(time=120, lat=19, lon=23).copy()
    x[0, 9, 0] = 99

    def fatal_once(block):
        if (block == 99).any() and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return {"total": block.sum(-1, dtype=float)}

    lazy = along_time(x.chunk(time=10))
    result = xr.Dataset(map_tiles(fatal_once, lazy, {"total": Output({}, float)}, cell_bytes=1))
    assert shuffles(result) == 1
    np.testing.assert_allclose(result["total"].values, x.astype(float).sum("time"))
    assert (tmp_path / "died").exists()
    client.wait_for_workers(2)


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
