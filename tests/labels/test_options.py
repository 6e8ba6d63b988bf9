"""A bad option is refused before any data is read, by its name and its value."""

import re
import subprocess
import sys

import numpy as np
import pytest

import xcausal
from tests.labels.samples import assert_same, pair

X, Y = (array.chunk() for array in pair(member=range(2)))


def refused(call, option, value, computes):
    with pytest.raises(ValueError, match=re.escape(f"{option}={value!r}")):
        call(X, Y, **{option: value})
    assert computes.count == 0


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("max_lag", value) for value in (0, -3, 2.5, "5", True)),
        *(("alpha", value) for value in (0, 5, np.nan, "0.05", None)),
        *(("detrend", value) for value in (-1, 40, 1.5, True, "linear", "ensemble_mean")),
        *(("season", value) for value in ("winter", "J", "", [], [0, 1], 13, ["DJF", 3], [1, 1])),
        *(("pool", value) for value in ("members", "time", ["member", "member"])),
        *(("dim", value) for value in ("tiem", ["time"])),
        ("anomalies", "no"),
    ],
)
def test_shared_options(analyse, option, value, computes):
    refused(analyse, option, value, computes)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("sign", "+"),
        ("side", "future"),
        ("solver", "osqp"),
        *(("smoothing", value) for value in (-1, np.inf, "gcv", None)),
        *(("bootstrap", value) for value in (-1, True, 10**7)),
        ("max_roughness", -1),
        ("seed", -1),
        ("constraints", []),
    ],
)
def test_options_of_irf(option, value, computes):
    refused(xcausal.irf, option, value, computes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"smoothing": 1, "max_roughness": 1}, "Give one of them"),
        ({"constraints": lambda g: [g <= 1]}, "needs solver='cvxpy'"),
        ({"anomalies": False, "detrend": 2}, "has no effect"),
    ],
)
def test_options_that_conflict(options, message):
    with pytest.raises(ValueError, match=message):
        xcausal.irf(X, Y, **options)


def test_numpy_scalars_are_options_too(analyse):
    x, y = pair()
    found = analyse(x, y, max_lag=np.int8(4), detrend=np.int64(1), season=np.array([6, 7, 8]))
    assert_same(found, analyse(x, y, max_lag=4, detrend=1, season="JJA"))


def test_neither_the_import_nor_a_refusal_loads_a_heavy_library():
    script = """
import contextlib, sys, xcausal
with contextlib.suppress(ValueError):
    xcausal.datasets.pacific().causal.irf("soi", "u", max_lag=900)
print(*{"numba", "cvxpy", "matplotlib", "scipy.stats"} & set(sys.modules))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == ""
