"""What each step adds to a series' own past, made fit for tests of significance."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.autoregression import (
    MAX_ORDER,
    find_stretches,
    fit_autoregression,
    prediction_errors,
)
from xcausal.kernels.corners import may_have_corners, remove_corners
from xcausal.kernels.jit import Floats, compiled, inner
from xcausal.kernels.linalg import aligned, dot, fill, set_scaled, to_unit_length, total
from xcausal.kernels.tile import along_runs
from xcausal.kernels.timeline import Timeline

#: Parts of the year that each get their own variance.
PARTS_OF_YEAR = 12
#: Innovations level off at this many standard deviations, so that no single storm makes a link.
CEILING = 4.0


class Innovations(NamedTuple):
    #: (cell, time): mean 0, a sum of squares of 1, and 0 where the series was not observed.
    values: Floats
    #: (cell, tap): the whitening filter, padded with zeros.
    taps: Floats
    #: (cell,): the share of the steps spent on the corners of the cycle.
    spent: Floats


def innovations(observed: Floats, filled: Floats, timeline: Timeline) -> Innovations:
    """Whiten (cell, time) series, even out their variance over the year, and tame their outliers.

    ``filled`` is ``observed`` with its short gaps filled.
    """
    cells = len(filled)
    values, taps = aligned(*filled.shape), np.zeros((cells, MAX_ORDER + 1))
    _innovations(observed, filled, _part_of_year(timeline), values, taps)
    spent = np.zeros(cells)
    if may_have_corners(timeline):
        # Only now, since the ceiling gives skewed data a cycle anew, and g must not pay for it.
        seen = values + 0 * observed
        by_run = seen.reshape(cells, 1, timeline.runs, seen.shape[1] // timeline.runs)
        lost = remove_corners(by_run, timeline, for_test=True)[:, 0]
        valid = ~np.isnan(seen)
        spent = lost / np.maximum(np.count_nonzero(valid, axis=1), 1)
        np.copyto(values, seen, where=valid)
        to_unit_length(values)
    return Innovations(values, taps, spent)


@lru_cache(maxsize=2)
def _part_of_year(timeline: Timeline) -> NDArray[np.uint8]:
    per_year, phase = timeline.steps_per_year, timeline.year_phase
    if not timeline.anomalies or not per_year or phase is None or timeline.steps < per_year:
        return np.empty(0, np.uint8)
    parts = np.arange(timeline.steps) % 12 if per_year == 12 else phase * PARTS_OF_YEAR
    return along_runs(parts.astype(np.uint8), timeline)


@compiled
def _innovations(
    observed: Floats, filled: Floats, part_of_year: NDArray[np.uint8], values: Floats, taps: Floats
) -> None:
    steps = filled.shape[1]
    edges, work = np.empty(steps + 2, np.intp), aligned(2, steps)
    filters, by_part = np.empty((MAX_ORDER + 1, MAX_ORDER + 1)), np.empty((3, PARTS_OF_YEAR))
    for cell in range(len(filled)):
        series, errors, seen = filled[cell], values[cell], work[0]
        stretches = edges[: find_stretches(series, edges)]
        order = fit_autoregression(series, stretches, work, filters)
        set_scaled(taps[cell, : order + 1], 1.0, filters[order])
        prediction_errors(series, stretches, filters, order, errors)
        for t in range(steps):
            valid = observed[cell, t] == observed[cell, t]
            seen[t], errors[t] = 1.0 if valid else 0.0, errors[t] if valid else 0.0
        count = total(seen)
        _even_out(errors, seen, part_of_year, by_part)
        softness = count / max(CEILING**2 * dot(errors, errors), 1e-300)
        for t in range(steps):
            errors[t] /= math.sqrt(1 + softness * errors[t] ** 2)
        mean = total(errors) / max(count, 1.0)
        for t in range(steps):
            errors[t] -= mean * seen[t]
        scale = 1 / math.sqrt(max(dot(errors, errors), 1e-300))
        for t in range(steps):
            errors[t] *= scale


@inner
def _even_out(
    errors: Floats, seen: Floats, part_of_year: NDArray[np.uint8], by_part: Floats
) -> None:
    """Standardise each part of the year, with a variance shrunk so a rainless month stays quiet.

    Gaps leave an error in the annual cycle, which whitening magnifies. The means take it out.
    """
    means, weights, counts = by_part[0], by_part[1], by_part[2]
    for i in range(3):
        fill(by_part[i], 0.0)
    for t in range(len(part_of_year)):
        part = part_of_year[t]
        means[part] += errors[t]
        weights[part] += errors[t] ** 2
        counts[part] += seen[t]
    for part in range(PARTS_OF_YEAR):
        means[part] /= max(counts[part], 1.0)
        weights[part] -= counts[part] * means[part] ** 2
    overall = max(total(weights) / max(total(counts), 1.0), 1e-300)
    for part in range(PARTS_OF_YEAR):
        variance = (weights[part] + 10 * overall) / (counts[part] + 10)
        weights[part] = 1 / math.sqrt(variance + 0.5 * overall)
    for t in range(len(part_of_year)):
        part = part_of_year[t]
        errors[t] = (errors[t] - means[part] * seen[t]) * weights[part]
