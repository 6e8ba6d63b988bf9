"""A network of 1,000 series of 10,000 steps at 20 lags, against the bare matrix products.

Run with ``python -m tests.benchmarks.network``. The target is at most 2× their time.
"""

import time

import numpy as np
import xarray as xr

import xcausal
from tests.fields import red

SERIES, STEPS, LAGS, REPEATS = 1000, 10_000, 20, 3


def products(values):
    """The lagged covariances C(0) … C(20) in float64, and nothing else."""
    return [values[:, lag:] @ values[:, : STEPS - lag].T for lag in range(LAGS + 1)]


def timed(work):
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - processor


def main():
    values = np.ascontiguousarray(red(np.random.default_rng(0), (STEPS, SERIES), 0.6).T)
    data = xr.DataArray(values, dims=("station", "time"))
    xcausal.response(data[:100, :1000], over="station")  # Compile.
    contenders = {
        "bare products": lambda: products(values),
        "response": lambda: xcausal.response(data, over="station", max_lag=LAGS),
    }
    rounds = [[timed(work) for work in contenders.values()] for _ in range(REPEATS)]
    best = np.min(rounds, axis=0)
    for name, (wall, processor) in zip(contenders, best, strict=True):
        print(f"{name:14} {wall:6.2f} s  ({processor:.2f} s of processor time)")
    wall, processor = best[1] / best[0]
    print(f"{'ratio':14} {wall:6.2f}×   ({processor:.2f}×), best of {REPEATS}; the target is 2×")


if __name__ == "__main__":
    main()
