"""The continuous-time model dx/dt = −F x + B ξ that has the observed response at one lag."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.cells import Results
from xcausal.kernels.flags import DynamicsStatus, Status
from xcausal.kernels.jit import Floats, Integers, Mask
from xcausal.kernels.linalg import invert
from xcausal.kernels.moments import pair_moments
from xcausal.kernels.rows import zero_outside
from xcausal.kernels.state import (
    UNIT_ROOT,
    by_pair,
    estimate_states,
    fit_status,
    prepare_state,
    unit_ratio,
)
from xcausal.kernels.tile import Tile
from xcausal.kernels.timeline import Timeline

#: Eigenvectors that are worse conditioned than this cost the noise covariance too many digits.
NEARLY_DEFECTIVE = 1e3
#: An eigenvalue this near to zero or to the negative axis has no logarithm worth the name.
BRANCH_CUT = 1e-7


def dynamics_tile(
    *blocks: NDArray[Any], timeline: Timeline, growth_lags: int, network: bool
) -> Results:
    """Every variable of the model fitted at the lag ``max_lag``, as (cell, season, …)."""
    sizes = [block[:1].size // (timeline.runs * block.shape[-1]) for block in blocks]
    owners = np.repeat(np.arange(len(blocks)), sizes)
    estimate = partial(_estimate, timeline=timeline, growth_lags=growth_lags, owners=owners)
    tile = prepare_state(blocks, timeline, network)
    return estimate_states(tile, estimate, network, _placement)


def _placement(name: str, kept: Integers) -> tuple[Any, ...]:
    modes = (slice(len(kept)),)
    return {
        "decay_time": modes,
        "period": modes,
        "optimal_growth": (...,),
        "optimal_perturbation": (..., kept),
    }.get(name, by_pair(name, kept))


def _estimate(
    tile: Tile,
    rows: Mask,
    elements: Integers,
    timeline: Timeline,
    growth_lags: int,
    owners: Integers,
) -> Results:
    lag, identity = timeline.max_lag, np.eye(len(elements))
    response, residual, count, status = _regress(tile, rows, lag)
    # Failed cells get a harmless stand-in, since one bad matrix would stop the whole batch.
    response[status != Status.OK], residual[status != Status.OK] = identity / 2, identity
    values, vectors = (part.astype(complex) for part in np.linalg.eig(response))
    on_cut = ((values.real < BRANCH_CUT) & (abs(values.imag) < BRANCH_CUT)).any(axis=1)
    status[on_cut] = DynamicsStatus.NO_LOGARITHM
    values[on_cut], vectors[on_cut] = 0.5, identity

    rates = -np.log(values) / lag
    drift, step, noise = _generator(response, residual, rates, vectors, lag)
    decays = (abs(values).max(axis=1) < UNIT_ROOT) & timeline.seasons.all()
    degree = np.full_like(drift, np.nan)
    degree[decays] = np.linalg.inv(drift[decays])

    # Each variable counts alike in the norm, and within one the elements keep their sizes.
    same = owners[elements, None] == owners[elements]
    unit = np.sqrt(tile.scale**2 @ same)
    growth, perturbation = _optimal_growth(step, tile.scale / unit, growth_lags)
    rates = np.sort(rates.real + 1j * abs(rates.imag), axis=1)
    with np.errstate(divide="ignore"):
        decay_time, period = 1 / rates.real, 2 * np.pi / rates.imag
    return {
        "drift": drift * unit_ratio(tile),
        "degree": degree * unit_ratio(tile),
        "noise_covariance": noise * tile.scale[:, :, None] * tile.scale[:, None, :],
        "decay_time": decay_time,
        "period": period,
        "optimal_growth": growth,
        "optimal_perturbation": perturbation * unit[:, None],
        "n_samples": count.astype(np.int32),
        "status": status,
    }


def _regress(tile: Tile, rows: Mask, lag: int) -> tuple[Floats, Floats, Floats, NDArray[np.int8]]:
    """R(lag), the covariance of what it leaves unexplained, the number of pairs, and the status."""
    complete = np.all(~np.isnan(tile.values), axis=1)
    series, starts = zero_outside(tile.values, complete), complete & rows
    count, start, cross, _ = (
        part[:, lag] for part in pair_moments(series, starts, complete, lag + 1)
    )
    precision, log_determinant = invert(start)
    response = cross @ precision

    ends = zero_outside(series[..., lag:], starts[:, :-lag])
    sums, share = ends.sum(axis=2, keepdims=True), 1 / np.maximum(count, 1)[:, None, None]
    end = ends @ ends.swapaxes(1, 2) - sums * sums.swapaxes(1, 2) * share
    dof = count * (1 - tile.spent.max(axis=1)) - series.shape[1]
    status = fit_status(np.isnan(log_determinant), dof, complete)
    return response, (end - response @ cross.swapaxes(1, 2)) * share, count, status


def _generator(
    response: Floats, residual: Floats, rates: NDArray[Any], vectors: NDArray[Any], lag: int
) -> tuple[Floats, Floats, Floats]:
    """F = −ln R / lag, exp(−F), and the Q for which ∫ exp(−Fs) Q exp(−Fᵀs) ds is ``residual``."""
    defective = np.linalg.cond(vectors) > NEARLY_DEFECTIVE
    vectors = np.where(defective[:, None, None], np.eye(rates.shape[1]), vectors)
    inverse = np.linalg.inv(vectors)
    drift, step = (((vectors * f[:, None]) @ inverse).real for f in (rates, np.exp(-rates)))
    joint = rates[:, :, None] + rates[:, None, :]
    joint[joint == 0] = 1e-100
    by_mode = inverse @ residual @ inverse.swapaxes(1, 2) * joint / -np.expm1(-lag * joint)
    noise = (vectors @ by_mode @ vectors.swapaxes(1, 2)).real
    for cell in np.flatnonzero(defective):
        drift[cell], step[cell], noise[cell] = _by_schur(response[cell], residual[cell], lag)
    return drift, step, noise


def _by_schur(response: Floats, residual: Floats, lag: int) -> tuple[Floats, Floats, Floats]:
    """The same for one matrix whose modes nearly coincide, as in a chain of equal time scales."""
    from scipy.linalg import expm, logm, solve_discrete_lyapunov

    drift = -logm(response).real / lag
    values = np.linalg.eigvals(response)
    # A neutral mode has no stationary covariance to balance the noise against.
    flux = np.full_like(drift, np.nan)
    if abs(np.outer(values, values) - 1).min() > BRANCH_CUT:
        flux = drift @ solve_discrete_lyapunov(response, residual, method="bilinear")
    return drift, expm(-drift), flux + flux.T


def _optimal_growth(step: Floats, weights: Floats, lags: int) -> tuple[Floats, Floats]:
    """The largest gain of Σ (weight·x)² at each lag, and the unit weight·x that attains it."""
    cells, size = weights.shape
    step = step * weights[:, :, None] / weights[:, None, :]
    growth, best = np.ones((cells, lags + 1)), np.full((cells, lags + 1, size), np.nan)
    power, gain = np.broadcast_to(np.eye(size), step.shape), np.ones(cells)
    for lag in range(1, lags + 1):
        power = step @ power
        values, vectors = np.linalg.eigh(power.swapaxes(1, 2) @ power)
        # Powers are kept at size 1, so that an unstable cell cannot overflow in the batch.
        power /= np.sqrt(values[:, -1, None, None])
        with np.errstate(over="ignore"):
            growth[:, lag] = gain = gain * values[:, -1]
        leading = vectors[..., -1]
        largest = np.take_along_axis(leading, abs(leading).argmax(axis=1)[:, None], axis=1)
        best[:, lag] = leading * np.sign(largest)
    return growth, best
