"""Processor time a cell of ``granger`` and of statsmodels: ``python -m tests.benchmarks.granger``.

Three variables, 720 monthly steps, all six ordered pairs. xcausal's time is that of the whole
default call, anomalies included; statsmodels is given the series as they are.
"""

import itertools
import time

import numpy as np
import xarray as xr
from statsmodels.tsa.api import VAR

from xcausal import simulate

STEPS, CELLS, BASELINE_CELLS = 720, 10_000, 200
PAIRS = list(itertools.permutations(range(3), 2))


def conditional_loop(cells, order):
    """One VAR a cell, and a test for each pair."""
    fits = (VAR(cell).fit(order) for cell in cells)
    return [[fit.test_causality(k, j).pvalue for k, j in PAIRS] for fit in fits]


def pairwise_loop(cells, order):
    """One VAR for each unordered pair, tested both ways."""
    pairs = itertools.combinations(range(3), 2)
    fits = (VAR(cell[:, pair]).fit(order) for pair in pairs for cell in cells)
    return [[fit.test_causality(k, 1 - k).pvalue for k in (0, 1)] for fit in fits]


def seconds(call, *args, **options):
    """The best of three, so that compiling does not count."""
    times = []
    for _ in range(3):
        start = time.process_time()
        call(*args, **options)
        times.append(time.process_time() - start)
    return min(times)


def main():
    data = simulate.common_driver(0.04).run(STEPS, grid={"cell": CELLS})
    data = data.map(lambda series: series.copy(data=np.ascontiguousarray(series)))
    data["time"] = xr.date_range("1960", periods=STEPS, freq="MS")
    cells = data.to_dataarray().transpose("cell", "time", "variable").values[:BASELINE_CELLS].copy()
    print("| Test | Order | xcausal, µs | statsmodels, µs | Ratio |\n|---|---|---|---|---|")
    for conditional, order in itertools.product((True, False), (1, 4, 12)):
        ours = seconds(data.causal.granger, order=order, conditional=conditional) / CELLS
        theirs = seconds(conditional_loop if conditional else pairwise_loop, cells, order)
        theirs /= BASELINE_CELLS
        name = "conditional" if conditional else "pairwise"
        print(f"| {name} | {order} | {ours * 1e6:.0f} | {theirs * 1e6:.0f} | {theirs / ours:.0f} |")


if __name__ == "__main__":
    main()
