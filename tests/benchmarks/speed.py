"""xcausal beside what users would write, in one process, with the answers compared.

python -m tests.benchmarks.speed [part ...]

xcausal runs through the public call, with default options and every result variable, on float32
arrays with time first. Times are the best of several runs, in processor time on one thread unless
a row says otherwise.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import dask
import numpy as np
from threadpoolctl import threadpool_limits

import xcausal
from tests.benchmarks import baselines
from tests.benchmarks.cases import markov, monthly, state
from tests.benchmarks.report import row, run_parts
from tests.benchmarks.systems import SYSTEMS, ar

STEPS, CELLS, SAMPLE = 720, 8000, 100
CHAIN = [[0.5, 0, 0], [0.5, 0.5, 0], [0, 0.5, 0.5]]
ROUGHNESS = 1e-3


def best(work, clock=time.process_time, runs=5):
    work()
    seconds = []
    for _ in range(runs):
        start = clock()
        work()
        seconds.append(clock() - start)
    return min(seconds)


def per_cell(work, cells=CELLS):
    with dask.config.set(scheduler="synchronous"), threadpool_limits(1):
        return 1e6 * best(work) / cells


def pairs(rng, kinds, cells=CELLS):
    made = [SYSTEMS[kind][1](rng, cells // len(kinds), STEPS) for kind in kinds]
    return rng.permutation(np.concatenate(made, axis=1), axis=1).astype("f4")


def irf(rng):
    row("irf map", "µs a cell", "cvxpy loop", "ratio", "SciPy loop", "ratio")
    for name, kinds in (("linked", ["hump"]), ("unrelated", ["white"]), ("all kinds", SYSTEMS)):
        x, y = pairs(rng, list(kinds))
        fields, few = (monthly(x), monthly(y)), (x[:SAMPLE], y[:SAMPLE], 20, ROUGHNESS)
        same = {"anomalies": False, "sign": "positive", "max_roughness": ROUGHNESS}
        ours = xcausal.irf(*(field[:, :SAMPLE] for field in fields), **same).irf.T
        cells = [per_cell(lambda fields=fields: xcausal.irf(*fields))]
        for peer in (baselines.irf_cvxpy, baselines.irf_scipy):
            np.testing.assert_allclose(ours, peer(*few), atol=2e-4)
            theirs = per_cell(lambda peer=peer, few=few: peer(*few), SAMPLE)
            cells += [theirs, theirs / cells[0]]
        row(name, *cells)


def index(rng):
    series = ar(rng, 1, STEPS, 0.7)
    y = monthly((np.roll(series, 3) + ar(rng, CELLS, STEPS, 0.5)).astype("f4"))
    x = monthly(series.repeat(CELLS, axis=0).astype("f4"))
    each, once = per_cell(lambda: xcausal.irf(x, y)), per_cell(lambda: xcausal.irf(x[:, 0], y))
    row("one index, µs a cell", once, "the same in every cell", each, "ratio", each / once)


def response(rng):
    paths = markov(rng, CHAIN, CELLS, STEPS).astype("f4", order="C")
    data, few = state(paths), paths[:SAMPLE]
    same = xcausal.response(data.isel(cell=slice(SAMPLE)), max_lag=24, anomalies=False).response
    same = same.transpose("cell", ...)
    np.testing.assert_allclose(same[:, 1], baselines.response_statsmodels(few, 24)[:, 1], atol=1e-6)
    # Batched NumPy divides every lag by the covariance of the whole record.
    np.testing.assert_allclose(same[:, 1], baselines.response_numpy(few, 24)[:, 1], atol=0.05)
    ours = per_cell(lambda: xcausal.response(data, max_lag=24))
    loop = per_cell(lambda: baselines.response_statsmodels(few, 24), SAMPLE)
    batched = per_cell(lambda: baselines.response_numpy(paths, 24))
    row("response map", "µs a cell", "statsmodels loop", "ratio", "batched NumPy", "ratio")
    row("3 variables, 24 lags", ours, loop, loop / ours, batched, batched / ours)


def moments(rng):
    from xcausal.kernels.products import lagged_products

    series = rng.standard_normal((200, 3, STEPS))
    seconds = best(lambda: lagged_products(series, series, 25), runs=50)
    row("lagged products, Gflop/s", 2e-9 * 200 * 9 * 25 * STEPS / seconds)
    square = rng.standard_normal((2000, 2000))
    with threadpool_limits(1):
        row("a large matrix product, Gflop/s", 2e-9 * 2000**3 / best(lambda: square @ square))


def _in_two_processes(work):
    """Seconds that each takes while the other runs: what the machine allows, without the GIL."""
    context = multiprocessing.get_context("fork")
    together, seconds = context.Barrier(2), context.SimpleQueue()

    def run():
        work()
        together.wait()
        seconds.put(best(work, time.perf_counter, 2))

    processes = [context.Process(target=run) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return (seconds.get() + seconds.get()) / 2


def threads(rng):
    data = state(markov(rng, CHAIN, 5 * CELLS, STEPS).astype("f4"))
    calls = {
        "irf": lambda data: data.causal.irf("v0", "v1").compute(),
        "response": lambda data: data.causal.response(max_lag=24).compute(),
    }

    def wall(work, workers):
        with dask.config.set(num_workers=workers):
            return best(work, time.perf_counter, 2)

    row("two against one, wall clock", "threads, NumPy input", "Dask input", "separate processes")
    for name, call in calls.items():
        eager, lazy = partial(call, data), partial(call, data.chunk(cell=CELLS // 2))
        ratios = []
        # The median of rounds, since a shared machine changes pace.
        for _ in range(5):
            with dask.config.set(num_workers=1):
                beside = _in_two_processes(eager)
            alone = wall(eager, 1)
            ratios.append(
                [alone / wall(eager, 2), wall(lazy, 1) / wall(lazy, 2), 2 * alone / beside]
            )
        row(name, *np.median(ratios, axis=0))


def one_pair(rng):
    data = state(markov(rng, CHAIN, 1, 600)[:, :2]).isel(cell=0)
    calls = {"irf": lambda: xcausal.irf(data.v0, data.v1), "response": data.causal.response}
    for name, call in calls.items():
        row(f"one pair of 600 steps, {name}, ms", 1e3 * best(call, time.perf_counter, 50))


FIRST_RESULT = """
import time, numpy as np, xarray as xr
data = xr.Dataset({name: ("time", np.random.default_rng(k).normal(size=600))
                   for k, name in enumerate("xy")})
start = time.perf_counter()
import xcausal
data.causal.%s
print(time.perf_counter() - start)
"""


def start(rng):
    row("import and first result, wall clock", "s, compiling", "s, in a later process")
    for call in ("irf('x', 'y')", "response()"):
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", FIRST_RESULT % call]
            settings = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds = [float(subprocess.check_output(command, env=settings)) for _ in range(4)]
        row(call, seconds[0], min(seconds[1:]))


PARTS = [irf, index, response, moments, threads, one_pair, start]

if __name__ == "__main__":
    run_parts(PARTS, __doc__)
