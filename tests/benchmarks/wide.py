"""Every analysis and option at sizes far from the usual, to show how time and memory grow.

python -m tests.benchmarks.wide [part ...]

Times are processor time on one thread. Memory is what the call allocates beyond its input and
result.
"""

import io
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import dask
import numpy as np
import xarray as xr
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import xcausal
from tests.benchmarks.report import row, run_parts


def field(
    rng, steps=720, cells=2000, variables=3, missing=0.0, land=0.0, calendar="standard", members=0
):
    """Red noise on a grid, in which v1 follows v0. Records past 2,000 steps are daily."""
    columns = max(1, int(cells**0.5))
    coords = {
        "time": xr.date_range(
            "1900", periods=steps, freq="MS" if steps < 2000 else "D", calendar=calendar
        ),
        **({"member": np.arange(members)} if members else {}),
        "lat": np.linspace(-60, 60, cells // columns),
        "lon": np.linspace(0, 300, columns),
    }
    shape = [len(values) for values in coords.values()]
    red = np.float32([1, -0.6])
    series = [
        lfilter(red[:1], red, rng.standard_normal(shape, "f4"), axis=0) for _ in range(variables)
    ]
    series[1] += 0.5 * np.roll(series[0], 2, axis=0)
    dry = rng.random(shape[-2:]) < land
    for values in series:
        values[..., dry] = np.nan
        if missing:
            values[rng.random(shape, "f4") < missing] = np.nan
    return xr.Dataset({f"v{k}": (list(coords), values) for k, values in enumerate(series)}, coords)


def measure(work):
    """Seconds, and megabytes of working memory."""
    with dask.config.set(scheduler="synchronous"), threadpool_limits(1):
        tracemalloc.start()
        result = work()
        peak = tracemalloc.get_traced_memory()[1] - getattr(result, "nbytes", 0)
        tracemalloc.stop()
        del result
        start = time.process_time()
        work()
        return time.process_time() - start, peak / 1e6


def irf(data, **options):
    return data.causal.irf("v0", "v1", **options)


ANALYSES = {
    "irf": irf,
    "response": xcausal.response,
    "granger": lambda data, max_lag=1, **options: data.causal.granger(
        order=min(max_lag, 20), **options
    ),
    "dynamics": xcausal.dynamics,
}
CASES = {
    "720 steps, 2,000 cells, 3 variables": ({}, {}),
    "100 steps": ({"steps": 100}, {}),
    "20,000 steps": ({"steps": 20_000, "cells": 200}, {}),
    "max_lag=3": ({}, {"max_lag": 3}),
    "max_lag=200, 20,000 steps": ({"steps": 20_000, "cells": 100}, {"max_lag": 200}),
    "2 variables": ({"variables": 2}, {}),
    "30 variables": ({"variables": 30, "cells": 100}, {}),
    "1 cell": ({"cells": 1}, {}),
    "500,000 cells, 120 steps": ({"cells": 500_000, "steps": 120}, {}),
    "360-day calendar": ({"calendar": "360_day"}, {}),
    "half land": ({"land": 0.5}, {}),
    "5% missing": ({"missing": 0.05}, {}),
    "one season": ({}, {"season": "DJF"}),
    "four seasons": ({}, {"season": ["DJF", "MAM", "JJA", "SON"]}),
    "10 pooled runs": ({"members": 10, "cells": 200}, {"pool": "member"}),
    "100 pooled runs of 72 steps": (
        {"members": 100, "steps": 72, "cells": 200},
        {"pool": "member"},
    ),
}


def warm_up(rng):
    for call in ANALYSES.values():
        call(field(rng, cells=16, missing=0.01))


def sizes(rng):
    warm_up(rng)
    row("µs a cell (MB)", *ANALYSES)
    for name, (layout, options) in CASES.items():
        data = field(rng, **layout)
        found = [measure(lambda c=call, d=data, o=options: c(d, **o)) for call in ANALYSES.values()]
        cells = data.lat.size * data.lon.size
        row(
            name,
            *(f"{float(f'{1e6 * t / cells:.2g}'):,g} ({megabytes:.0f})" for t, megabytes in found),
        )


def options(rng):
    warm_up(rng)
    row("irf, 720 steps", "µs a cell")
    for given, cells in (
        ({"sign": "free"}, 2000),
        ({"side": "past"}, 2000),
        ({"smoothing": 0}, 2000),
        ({"max_roughness": 1e-3}, 2000),
        ({"controls": "v2"}, 2000),
        ({"bootstrap": 200}, 196),
        ({"solver": "cvxpy"}, 49),
    ):
        data = field(rng, cells=cells)
        seconds = measure(lambda d=data, o=given: irf(d, **o))[0]
        row(given, 1e6 * seconds / (data.lat.size * data.lon.size))


def whole_fields(rng):
    def figure(result):
        result.causal.plot().savefig(io.BytesIO())

    row("seconds (MB), 720 steps", "5,000 cells", "50,000 cells")
    found = {}
    for cells in (100, 5_000, 50_000):
        data = field(rng, cells=cells, variables=2)
        result, modes = irf(data), data.causal.field_response()
        mask = (data.lat // 20 * 100 + data.lon // 50 + 400).astype(int)
        for name, work in {
            "field_response": data.causal.field_response,
            "perturb": lambda m=modes, d=data: m.causal.perturb({"v0": d.v0[0].drop_vars("time")}),
            "strength": modes.causal.strength,
            "regions": data.v0.causal.regions,
            "response(regions=)": lambda d=data, m=mask: d.v0.causal.response(regions=m),
            "fdr": result.causal.fdr,
            "summary": result.causal.summary,
            "plot": lambda r=result: figure(r),
        }.items():
            found.setdefault(name, []).append("{:.2g} ({:.0f})".format(*measure(work)))
    for name, cells in found.items():
        row(name, *cells[1:])


def command_line(rng):
    row("wall seconds, 720 steps", "100 cells", "5,000 cells", "50,000 cells")
    for arguments in (["irf", "--x", "v0", "--y", "v1"], ["response"]):
        seconds = []
        for cells in (100, 100, 5_000, 50_000):
            with tempfile.TemporaryDirectory() as folder:
                source, target = Path(folder, "in.nc"), Path(folder, "out.nc")
                field(rng, cells=cells).to_netcdf(source)
                program = [sys.executable, "-c", "from xcausal.cli import main; main()"]
                start = time.perf_counter()
                subprocess.run(
                    [*program, *arguments, source, "-o", target], check=True, capture_output=True
                )
                seconds.append(time.perf_counter() - start)
        row(arguments[0], *seconds[1:])


PARTS = [sizes, options, whole_fields, command_line]

if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The modes represent only")
    run_parts(PARTS, __doc__)
