"""Pooled runs that share a forced signal repeat each other, and are worth fewer independent ones.

By Bartlett's formula, the variance of the sum of two series' products over m runs goes as

    Σ_h A₁(h)·A₂(h) + (m − 1)·Σ_h ρ₁(h)·ρ₂(h)

A is a series' autocorrelation within a run, and ρ its correlation between runs at the lag h. The
ratio of this to its first term is what surveys call the design effect.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.jit import Floats, Mask
from xcausal.kernels.linalg import invert, to_unit_length
from xcausal.kernels.products import lagged_products
from xcausal.kernels.tile import LEFTOVER_LAGS

#: The mean and the trend take about this many degrees of freedom, all at the lowest frequencies.
TREND_TERMS = 4


def between_runs(series: Floats, within: Floats, runs: int) -> Floats:
    """ρ as (…, lag), or 0 if at lag 0 it is within its sampling error.

    The (…, time) series have squares that sum to 1, 0 in gaps, and autocorrelation ``within``.
    """
    sums = _by_run(series, runs).sum(axis=-2)
    shared = _autocovariance(sums) - within[..., :LEFTOVER_LAGS]
    steps = np.maximum((sums != 0).sum(axis=-1, keepdims=True), 1)
    error = np.sqrt(_bartlett(within[..., None, :], within[..., None, :])[..., 0] / steps)
    others = np.maximum(other_runs(series != 0, runs), 1e-9)[..., None]
    return np.where(shared[..., :1] > 2 * error, shared, 0) / others


def other_runs(present: Mask, runs: int) -> Floats:
    """m − 1: how many other runs have data at the step of a value, on average over (…, time)."""
    members = _by_run(present, runs).sum(axis=-2)
    return (members * (members - 1)).sum(axis=-1) / np.maximum(members.sum(axis=-1), 1)


def state_design_effects(
    series: Floats, starts: Mask, complete: Mask, runs: int
) -> Iterator[Floats]:
    """(cell, effect, cause): of the regression on the state one step before, then long before.

    The first has the one-step residual for its error, and the second the effect itself.
    """
    pairs = (starts & np.roll(complete, -1, axis=1))[:, None]
    count = np.maximum(pairs.sum(axis=2, keepdims=True), 1)
    early, late = series * pairs, np.roll(series, -1, axis=2) * pairs
    for each in (early, late):
        each -= each.sum(axis=2, keepdims=True) / count * pairs
    own = np.ascontiguousarray(invert(early @ early.swapaxes(1, 2))[0]) @ early
    residuals = late - late @ own.swapaxes(1, 2) @ early
    cause_within, cause_between = _correlations(own, runs)
    others = other_runs(pairs, runs)[..., None]
    steps = np.maximum(_by_run(pairs, runs).any(axis=-2).sum(axis=-1, keepdims=True), 1)

    for errors in (residuals, late):
        within, between = _correlations(errors, runs)
        extra = np.fmax(_bartlett(between, cause_between), 0)
        # What the runs share is one record with few independent steps, and the trend took some.
        same_step = np.fmax(between[..., :1] * cause_between[:, None, :, 0], 1e-300)
        extra /= 1 - np.minimum(TREND_TERMS * extra / same_step / steps, 0.5)
        yield 1 + others * extra / np.fmax(_bartlett(within, cause_within), 1)


def independent_parts(series: Floats, rows: Mask, runs: int) -> list[tuple[float, Floats]]:
    """The runs' mean and the departures from it, of (…, time) series that are 0 outside ``rows``.

    Each comes with a weight. Bartlett's formula within a run, so weighted and summed over the
    parts, is the one above.
    """
    by_run, present = _by_run(series, runs), _by_run(rows, runs)
    members = rows.sum() / max(present.any(axis=0).sum(), 1)
    if members <= 1:
        return [(1.0, series)]
    mean = by_run.sum(axis=-2, keepdims=True) / np.maximum(present.sum(axis=0), 1) * present
    mean = mean.reshape(series.shape)
    return [(members, mean), (members / (members - 1), series - mean)]


def _by_run(series: NDArray[Any], runs: int) -> NDArray[Any]:
    return series.reshape(*series.shape[:-1], runs, series.shape[-1] // runs)


def _correlations(series: Floats, runs: int) -> tuple[Floats, Floats]:
    """Within and between the runs. The series are scaled in place."""
    within = _autocovariance(to_unit_length(series))
    return within, between_runs(series, within, runs)


def _autocovariance(series: Floats) -> Floats:
    each = series.reshape(-1, 1, series.shape[-1])
    return lagged_products(each, each, LEFTOVER_LAGS).reshape(*series.shape[:-1], LEFTOVER_LAGS)


def _bartlett(one: Floats, other: Floats) -> Floats:
    """Σ one(h)·other(h) over lags of both signs, as (…, k, j), from two (…, variable, lag)."""
    return 2 * one @ other.swapaxes(-1, -2) - one[..., :1] * other[..., None, :, 0]
