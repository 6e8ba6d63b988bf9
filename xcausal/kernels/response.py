"""Linear responses R(t) = C(t) C(0)⁻¹, as the regression of the state at s + t on the state at s."""

from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.cells import Results, select, stack_seasons, where_usable
from xcausal.kernels.flags import Status
from xcausal.kernels.gaps import fill_short_gaps
from xcausal.kernels.jit import Floats, Mask
from xcausal.kernels.linalg import invert, multiply
from xcausal.kernels.links import classify_links, markov_p_value
from xcausal.kernels.moments import pair_moments, zero_outside
from xcausal.kernels.options import ResponseOptions
from xcausal.kernels.response_errors import describe_noise, response_errors
from xcausal.kernels.tile import Tile, prepare, worst_status
from xcausal.kernels.timeline import Timeline

#: The results that carry the units of effect over cause.
IN_UNITS = ("response", "standard_error", "degree", "degree_sum")
#: A regression with fewer degrees of freedom says nothing.
LEAST_DOF = 3
UNIT_ROOT = 1 - 1e-12


def response_tile(*blocks: NDArray[Any], timeline: Timeline, options: ResponseOptions) -> Results:
    """Every variable of a response, as (cell, season, …)."""
    tile = prepare(blocks, timeline, crop=not options.network)
    if options.network:
        tile = tile._replace(values=fill_short_gaps(tile.values))
    estimate = _estimate_networks if options.network else _estimate_cells
    return stack_seasons([estimate(tile, rows, timeline, options) for rows in tile.rows])


def _estimate_cells(
    tile: Tile, rows: Mask, timeline: Timeline, options: ResponseOptions
) -> Results:
    def estimate(cells: Mask) -> Results:
        usable = tile.take(partial(select, cells=cells))
        results = _standardised_response(usable, rows, timeline, options.alpha)
        if not options.standardize:
            ratio = usable.scale[:, :, None] / usable.scale[:, None, :]
            for name in IN_UNITS:
                results[name] *= ratio[:, None] if results[name].ndim == 4 else ratio
        return results

    return where_usable(worst_status(tile.status), estimate)


def _estimate_networks(
    tile: Tile, rows: Mask, timeline: Timeline, options: ResponseOptions
) -> Results:
    """Leave out of each cell's state the elements that are empty or constant there."""
    estimate = partial(_estimate_cells, rows=rows, timeline=timeline, options=options)
    present = tile.status == Status.OK
    results = estimate(tile)
    for cell in np.flatnonzero(present.any(axis=1) & ~present.all(axis=1)):
        kept = np.flatnonzero(present[cell])
        for name, values in estimate(tile.take(itemgetter(np.ix_([cell], kept)))).items():
            if values.ndim == 1:
                results[name][cell] = values[0]
            else:
                results[name][cell][..., kept[:, None], kept] = values[0]
    return results


def _standardised_response(tile: Tile, rows: Mask, timeline: Timeline, alpha: float) -> Results:
    """The results in units of each variable's standard deviation, for a perturbation at ``rows``."""
    values, spent = tile.values, tile.spent.max(axis=1)
    size = values.shape[1]
    complete = ~np.isnan(values).any(axis=1)
    series = zero_outside(values, complete)
    seasonal = not timeline.seasons.all()
    starts = complete & rows if seasonal else complete
    moments = pair_moments(series, starts, complete, timeline.max_lag + 1)
    precision, log_determinant = invert(moments.start)
    response = multiply(moments.cross, precision)
    response[:, 0] = np.eye(size)

    dof = moments.count * (1 - spent[:, None]) - size
    status = np.zeros(len(values), np.int8)
    status[np.isnan(log_determinant).any(axis=1)] = Status.SINGULAR
    status[dof.min(axis=1) < LEAST_DOF] = Status.TOO_SHORT
    status[~complete.any(axis=1)] = Status.NO_DATA
    response[status != Status.OK] = 0
    dof = np.maximum(dof, LEAST_DOF)

    noise = describe_noise(series, starts, complete, response[:, 1], precision[:, 1])
    radius = abs(np.linalg.eigvals(response[:, 1])).max(axis=1)
    powers = _sum_of_powers(response[:, 1], radius)
    # Removing a mean and a trend takes out the slowest part of the noise, and R falls short by
    # (I - R) times this. Near a unit root the first-order formula overshoots.
    slow = powers @ noise.covariance @ powers.swapaxes(1, 2) @ precision[:, 1]
    shortfall = tile.spent_on_trend.max(axis=1) * np.clip((1 - radius) * dof[:, 1] / 20, 0, 1)
    results = response_errors(
        response, precision, moments, noise, slow * shortfall[:, None, None], dof
    )
    converges = (radius < UNIT_ROOT) & (not seasonal)
    return {
        "response": response,
        "degree": np.where(converges[:, None, None], powers - np.eye(size), np.nan),
        "degree_sum": np.einsum("clkj->ckj", response[:, 1:]),
        "spectral_radius": radius,
        "markov_p_value": markov_p_value(series, starts, complete, noise, spent),
        "n_samples": moments.count[:, 1].astype(np.int32),
        "status": status,
        **results,
        **classify_links(response, results["p_value"], noise, dof[:, 1], alpha),
    }


def _sum_of_powers(step: Floats, radius: Floats) -> Floats:
    """(I − A)⁻¹, or I where the powers of A do not converge."""
    return np.linalg.inv(np.eye(step.shape[-1]) - step * (radius < UNIT_ROOT)[:, None, None])
