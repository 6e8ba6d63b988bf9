"""Build an archive of compressed yearly files, and map a delay in it on a local cluster.

    python examples/archive.py [FOLDER]

It needs the extra `cluster`. The archive and `delay.nc` go to a new FOLDER, by default `archive`.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from distributed import Client, LocalCluster

import xcausal  # noqa: F401

DAYS = pd.date_range("2001-01-01", "2010-12-31")
LAT, LON = np.arange(-30, 31, 2.0), np.arange(120, 280, 2.0)
#: The rain answers the index after a day in the west, and after eight in the east.
DELAY = 1 + np.arange(len(LON)) // 10


def build_archive(folder: Path) -> None:
    rng = np.random.default_rng(0)
    index = rng.standard_normal(len(DAYS), np.float32)
    xr.Dataset({"index": ("time", index)}, {"time": DAYS}).to_netcdf(folder / "index.nc")
    for year in DAYS.year.unique():
        steps = np.flatnonzero(DAYS.year == year)
        noise = rng.standard_normal((len(steps), len(LAT), len(LON)), np.float32)
        rain = index[steps[:, None, None] - DELAY] + noise
        xr.Dataset(
            {"rain": (("time", "lat", "lon"), rain)}, {"time": DAYS[steps], "lat": LAT, "lon": LON}
        ).to_netcdf(folder / f"rain_{year}.nc", encoding={"rain": {"zlib": True}})


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    build_archive(folder)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.ERROR,
        ) as cluster,
        # The client comes before the call, which plans for the scheduler that it finds.
        Client(cluster),
        xr.open_mfdataset(sorted(folder.glob("rain_*.nc"))) as archive,
    ):
        index = xr.load_dataarray(folder / "index.nc")
        result = index.causal.irf(archive.rain, max_lag=10)
        result[["classification", "delay", "gain"]].to_netcdf(folder / "delay.nc")
    found = xr.load_dataset(folder / "delay.nc").delay
    print(f"The delay is right in {float((found.round() == DELAY).mean()):.0%} of the cells.")


# Worker processes import this file, so the work must sit behind this test.
if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "archive").resolve())
