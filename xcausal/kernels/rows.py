"""Masks of the steps that a fit may use. Gaps, seasons and the ends of runs all become these."""

import numpy as np

from xcausal.kernels.jit import Floats, Integers, Mask, compiled, inner


def complete_steps(values: Floats) -> Mask:
    """(cell, time): where every variable of (cell, variable, time) values has data."""
    complete = np.ones((len(values), values.shape[2]), bool)
    _strike_gaps(np.ascontiguousarray(values), complete)
    return complete


@compiled
def _strike_gaps(values: Floats, complete: Mask) -> None:
    for cell in range(len(values)):
        for v in range(values.shape[1]):
            series, steps = values[cell, v], complete[cell]
            for t in range(len(series)):
                steps[t] &= series[t] == series[t]


def zero_outside(series: Floats, rows: Mask) -> Floats:
    """(cell, variable, time) series with 0 where the (cell, time) mask is False."""
    return series if rows.all() else np.where(rows[:, None], series, 0.0)


def whole_windows(valid: Mask, width: int) -> Mask:
    """The steps of a (cell, time) mask at which ``width`` valid steps in a row begin."""
    whole = np.zeros_like(valid)
    fits = max(0, valid.shape[-1] - width + 1)
    whole[:, :fits] = True
    if not valid.all():
        gaps = np.pad((~valid).cumsum(axis=-1, dtype=np.int32), ((0, 0), (1, 0)))
        whole[:, :fits] = gaps[:, width:] == gaps[:, :fits]
    return whole


@inner
def find_edges(rows: Mask, edges: Integers) -> int:
    """Write where each stretch of True starts and stops, in turn. Return the number of edges."""
    count = 0
    for s in range(len(rows)):
        count += rows[s]
    first = 0
    while first < len(rows) and not rows[first]:
        first += 1
    leading, unbroken = rows[first : first + count], 0
    for s in range(len(leading)):
        unbroken += leading[s]
    if unbroken == count:
        edges[0], edges[1] = first, first + count
        return 2 if count else 0
    found = 0
    for s in range(first, len(rows) + 1):
        if (s < len(rows) and rows[s]) != (found % 2 == 1):
            edges[found] = s
            found += 1
    return found
