"""Memory, time and graph size on archives that are split by time.

    python -m tests.benchmarks.archives memory [--gigabytes 3] [--compressed]
    python -m tests.benchmarks.archives cluster [--gigabytes 1] [--yearly] [--by-address]
    python -m tests.benchmarks.archives overflow [--worker-memory 1GB] [--by-address]
    python -m tests.benchmarks.archives graph

Archives are written to the temporary directory and removed. `memory` needs twice their size.
"""

import logging
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import click
import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask.utils import parse_bytes

import xcausal

DAYS = pd.date_range("2001-01-01", "2010-12-31")
COLUMNS = 360
ROUNDS = 9

by_address_option = click.option(
    "--by-address", is_flag=True, help="Connect as to a remote cluster, which shares no disk."
)


def write_archive(folder, gigabytes, compressed, yearly):
    """Ten years of daily u and v in monthly or yearly files. The size sets the number of rows."""
    rows = round(gigabytes * 1e9 / (2 * 4 * len(DAYS) * COLUMNS))
    rng = np.random.default_rng(0)
    grid = {"lat": np.linspace(-80, 80, rows), "lon": np.arange(COLUMNS)}
    packing = {"zlib": True, "complevel": 1, "chunksizes": (1, rows, COLUMNS)} if compressed else {}
    for period, days in DAYS.groupby(DAYS.strftime("%Y" if yearly else "%Y-%m")).items():
        values = rng.standard_normal((2, len(days), rows, COLUMNS), np.float32)
        fields = {name: (("time", *grid), field) for name, field in zip("uv", values, strict=True)}
        xr.Dataset(fields, {"time": days, **grid}).to_netcdf(
            folder / f"{period}.nc", encoding=dict.fromkeys(fields, packing)
        )


@contextmanager
def archive(gigabytes, compressed, yearly=False):
    with tempfile.TemporaryDirectory() as folder:
        write_archive(Path(folder), gigabytes, compressed, yearly)
        yield Path(folder)


def open_archive(folder, **options):
    return xr.open_mfdataset(sorted(folder.glob("20*.nc")), **options)


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def warm_up():
    values = np.random.default_rng(0).standard_normal((2, len(DAYS), 2), np.float32)
    fields = {name: (("time", "cell"), field) for name, field in zip("uv", values, strict=True)}
    xcausal.response(xr.Dataset(fields, {"time": DAYS}))


def write_response(folder, **options):
    xcausal.response(open_archive(folder, **options)).to_netcdf(folder / "result.nc")


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_bytes():
    """Linux's high-water mark of this process. Unlike ru_maxrss it is not inherited."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024


def on_threads(folder, budget):
    with dask.config.set({"xcausal.memory": budget}):
        wall = seconds(lambda: write_response(folder))
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return peak_bytes(), wall, usage.ru_utime + usage.ru_stime


@contextmanager
def cluster_of(workers, memory="auto", by_address=False):
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "silence_logs": logging.ERROR, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, memory_limit=memory, **local) as pool,
        Client(pool.scheduler_address if by_address else pool) as client,
    ):
        client.run(warm_up)
        yield client


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.option("--gigabytes", default=3.0)
@click.option("--budget", default="500MB")
@click.option("--compressed", is_flag=True)
def memory(gigabytes, budget, compressed):
    """Peak memory of the whole process, on threads, with the result written to disk."""
    in_new_process(warm_up)
    with archive(gigabytes, compressed) as folder:
        peak, wall, processor = in_new_process(on_threads, folder, budget)
    print(f"{gigabytes} GB, budget {budget}: peak {peak / 1e9:.2f} GB, ", end="")
    print(f"{wall:.0f} s, processor {processor:.0f} s")


@main.command()
@click.option("--gigabytes", default=1.0)
@click.option("--yearly", is_flag=True, help="Ten files rather than 120.")
@by_address_option
def cluster(gigabytes, yearly, by_address):
    """`response` against a time mean, on a compressed archive, with one worker and with two."""

    def walls(folder, workers):
        with cluster_of(workers, by_address=by_address):
            data = open_archive(folder, chunks={"time": -1})
            # The first pass over the files also opens them.
            mean = min(seconds(data.mean("time").compute) for _ in range(2))
            # Last, and once: for a moment after it, the workers keep their freed memory.
            return mean, seconds(xcausal.response(data).compute)

    with archive(gigabytes, compressed=True, yearly=yearly) as folder:
        # The median of rounds, since a shared machine changes pace.
        rounds = np.array([[walls(folder, 1), walls(folder, 2)] for _ in range(ROUNDS)])
    for workers, (mean, response) in enumerate(rounds.transpose(1, 2, 0), 1):
        print(f"{workers} worker(s): response {np.median(response):.1f} s, ", end="")
        print(f"{np.median(response / mean):.2f} times the mean")
    for name, gains in zip(("mean", "response"), (rounds[:, 0] / rounds[:, 1]).T, strict=True):
        print(f"{name}: two workers are {np.median(gains):.2f} times one ", end="")
        print(f"(rounds from {gains.min():.2f} to {gains.max():.2f})")


@main.command()
@click.option("--worker-memory", default="1GB")
@by_address_option
def overflow(worker_memory, by_address):
    """A compressed archive of three times the memory of two workers."""
    gigabytes = 3 * 2 * parse_bytes(worker_memory) / 1e9
    with (
        archive(gigabytes, compressed=True) as folder,
        cluster_of(2, worker_memory, by_address) as client,
    ):
        before = set(client.nthreads())
        wall = seconds(lambda: write_response(folder, chunks={"time": -1}))
        peaks = ", ".join(f"{peak / 1e9:.2f}" for peak in client.run(peak_bytes).values())
        lost = len(before - set(client.nthreads()))
    print(f"{gigabytes:.1f} GB: {wall:.0f} s, workers' peaks {peaks} GB, {lost} restarted")


@main.command()
def graph():
    """The call alone, on daily quarter-degree u and v in monthly chunks, on a cluster."""
    with cluster_of(2):
        for years in (10, 20, 40):
            days = pd.date_range("1981-01-01", f"{1980 + years}-12-31")
            months = tuple(days.days_in_month[days.day == 1])
            shape, dims = (len(days), 721, 1440), ("time", "lat", "lon")
            fields = {
                name: (dims, da.full(shape, value, dtype=np.float32, chunks=(months, -1, -1)))
                for value, name in enumerate("uv")
            }
            data = xr.Dataset(fields, {"time": days})
            start = time.perf_counter()
            result = xcausal.response(data)
            wall = time.perf_counter() - start
            tasks = len(result.__dask_graph__())
            print(f"{years} years, {data.nbytes / 1e9:.0f} GB: {wall:.2f} s, {tasks} tasks")


if __name__ == "__main__":
    main()
