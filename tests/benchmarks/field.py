"""A global 1° field of 1,000 months, against xeofs' EOF and a regression in NumPy.

Run with ``python -m tests.benchmarks.field``, after ``pip install xeofs``. Each row is a process of
its own, whose peak memory includes the input. Both contenders keep 20 modes and end with the maps
of the response to one box at 20 lags. xcausal also removes the annual cycle and the trend, and
gives errors. The targets are 2 GB and half of xeofs' time, and a minute for the regions of 30,000
cells.
"""

import time
import warnings

import numpy as np
import xarray as xr

import xcausal
from tests.benchmarks.archives import in_new_process, peak_bytes
from tests.fields import months, red

MONTHS, MODES, LAGS = 1000, 20, 20


def globe(degrees, steps=MONTHS):
    """Sixty waves with memory, and noise. It is float32 and has no land, which would be free."""
    rng = np.random.default_rng(0)
    lat, lon = np.arange(-90 + degrees / 2, 90, degrees), np.arange(0, 360, degrees)
    waves = [
        np.outer(np.cos(np.radians(n * lat) + a), np.cos(np.radians(m * lon) + b)) / (n + m + 1)
        for (n, m), (a, b) in zip(np.ndindex(10, 6), rng.uniform(0, 7, (60, 2)), strict=True)
    ]
    values = np.tensordot(np.float32(red(rng, (steps, 60), 0.8)), np.float32(waves), 1)
    for month in values:
        month += 0.3 * rng.standard_normal(month.shape, np.float32)
    return xr.DataArray(values, {"time": months(steps), "lat": lat, "lon": lon}, name="sst")


def box(data):
    return (abs(data.lat) < 40) & (data.lon > 120) & (data.lon < 280)


def with_xcausal(data):
    return data.causal.field_response(modes=MODES, max_lag=LAGS).causal.perturb(box(data))


def with_xeofs(data):
    from xeofs.single import EOF

    warnings.simplefilter("ignore", FutureWarning)
    model = EOF(n_modes=MODES, use_coslat=True, random_state=0).fit(data, dim="time")
    scores, patterns = model.scores().values, model.components().values
    root = np.sqrt(np.cos(np.radians(data.lat.values)))[:, None]
    kick = np.tensordot(patterns, box(data).values * root, 2)
    answers = [
        kick @ np.linalg.lstsq(scores[:, : scores.shape[1] - lag].T, scores[:, lag:].T)[0]
        for lag in range(LAGS + 1)
    ]
    return np.tensordot(answers, patterns, 1) / root


def strength(data):
    return data.causal.field_response(modes=MODES, max_lag=LAGS).causal.strength()


def measure(work, degrees):
    """Cells, seconds, processor seconds and peak GB, after a small run that compiles."""
    work(globe(10, 300))
    data = globe(degrees)
    wall, processor = time.perf_counter(), time.process_time()
    work(data)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    return data[0].size, wall, processor, peak_bytes() / 1e9


def main():
    rows = [
        ("xeofs and NumPy", with_xeofs, 1),
        ("field_response, perturb", with_xcausal, 1),
        ("field_response, perturb", with_xcausal, 2),
        ("field_response, perturb", with_xcausal, 0.5),
        ("field_response, strength", strength, 1),
        ("regions", xcausal.regions, 1.44),
    ]
    print(f"{'':25} {'cells':>8} {'seconds':>8} {'processor':>10} {'peak GB':>8}")
    times = []
    for name, work, degrees in rows:
        cells, wall, processor, peak = in_new_process(measure, work, degrees)
        print(f"{name:25} {cells:8,} {wall:8.2f} {processor:10.2f} {peak:8.2f}", flush=True)
        times.append(np.array([wall, processor]))
    wall, processor = times[0] / times[1]
    print(f"xcausal is {wall:.1f}× as fast as xeofs ({processor:.1f}× in processor time)")


if __name__ == "__main__":
    main()
