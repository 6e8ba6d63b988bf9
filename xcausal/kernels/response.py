"""Linear responses R(t) = C(t) C(0)⁻¹: the regression of the state at s + t on the state at s."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.cells import Results
from xcausal.kernels.cycles import slow_harmonics
from xcausal.kernels.ensemble import state_design_effects
from xcausal.kernels.flags import Status
from xcausal.kernels.jit import Floats, Integers, Mask
from xcausal.kernels.linalg import invert, multiply
from xcausal.kernels.links import classify_links, markov_p_value
from xcausal.kernels.moments import pair_moments, pair_products
from xcausal.kernels.noise import daily_loudness, describe_noise
from xcausal.kernels.options import ResponseOptions
from xcausal.kernels.response_errors import response_errors
from xcausal.kernels.rows import complete_steps, zero_outside
from xcausal.kernels.score import with_score
from xcausal.kernels.state import (
    LEAST_DOF,
    UNIT_ROOT,
    estimate_states,
    fit_status,
    prepare_state,
    unit_ratio,
)
from xcausal.kernels.tile import Tile
from xcausal.kernels.timeline import Timeline

#: The results that carry the units of effect over cause.
IN_UNITS = ("response", "standard_error", "degree", "degree_sum")


def response_tile(*blocks: NDArray[Any], timeline: Timeline, options: ResponseOptions) -> Results:
    """Every variable of a response, as (cell, season, …)."""

    def estimate(tile: Tile, rows: Mask, elements: Integers) -> Results:
        results = _standardised_response(tile, rows, timeline, options)
        if not options.standardize:
            ratio = unit_ratio(tile)
            for name in IN_UNITS:
                results[name] *= ratio[:, None] if results[name].ndim == 4 else ratio
        return results

    tile = prepare_state(blocks, timeline, options.network)
    if not callable(options.score):
        return estimate_states(tile, estimate, options.network)
    # The user's density is of the whole state, around the data's own mean.
    level = prepare_state(blocks, replace(timeline, anomalies=False), options.network).mean
    return estimate_states(tile._replace(mean=level), estimate, network=False)


def _standardised_response(
    tile: Tile, rows: Mask, timeline: Timeline, options: ResponseOptions
) -> Results:
    """The results in units of the standard deviations, for a perturbation at ``rows``."""
    values, spent = tile.values, tile.spent.max(axis=1)
    size = values.shape[1]
    whole = (tile.samples == values.shape[-1]).all()
    complete = np.ones_like(values[:, 0], bool) if whole else complete_steps(values)
    series = zero_outside(values, complete)
    seasonal = not timeline.seasons.all()
    starts = complete & rows if seasonal else complete
    products = pair_products(series, starts, complete, max(timeline.max_lag, 2) + 1)
    moments = pair_moments(series, starts, complete, timeline.max_lag + 1, products)
    precision, log_determinant = invert(moments.start)
    response = multiply(moments.cross, precision)
    response[:, 0] = np.eye(size)

    dof = moments.samples * (1 - spent[:, None]) - size
    status = fit_status(np.isnan(log_determinant.sum(axis=1)), dof.min(axis=1), complete)
    response[status != Status.OK] = 0
    dof = np.maximum(dof, LEAST_DOF)

    step = np.ascontiguousarray(response[:, 1])
    noise = describe_noise(series, starts, complete, step, moments.samples[:, 1])
    if timeline.day_phase is not None and len(values):
        least = daily_loudness(values, timeline)
        noise = noise._replace(
            loudness=noise.loudness.clip(least), lasting=noise.lasting.clip(least)
        )
    if timeline.runs > 1:
        near, far = state_design_effects(series, starts, complete, timeline.runs)
        noise = noise._replace(loudness=noise.loudness * near, lasting=noise.lasting * far)
    radius = abs(np.linalg.eigvals(step)).max(axis=1)
    powers = _sum_of_powers(step, radius)
    trend = tile.spent_on_trend.max(axis=1)
    # Removing a mean and a trend takes out the slowest part of the noise, and R falls short by
    # (I - R) times this. The full first-order term would cover 98%, and more near a unit root.
    slow = powers @ noise.covariance @ powers.swapaxes(1, 2) @ precision[:, 1].copy()
    spent_on_slow = trend + slow_harmonics(timeline, radius) / tile.samples.min(axis=1)
    shortfall = 0.75 * spent_on_slow * np.clip((1 - radius) * dof[:, 1] / 20, 0, 1)
    results = response_errors(
        response, precision, moments, noise, slow * shortfall[:, None, None], trend, dof
    )
    converges = (radius < UNIT_ROOT) & (not seasonal)
    results |= {
        "degree": np.where(converges[:, None, None], powers - np.eye(size), np.nan),
        "degree_sum": np.einsum("clkj->ckj", response) - np.eye(size),
        "spectral_radius": radius,
        "markov_p_value": markov_p_value(series, starts, complete, products, noise, spent),
        "n_samples": moments.samples[:, 1].astype(np.int32),
        "status": status,
    }
    if options.score is not None:
        results |= with_score(tile, starts, status, timeline.max_lag + 1, options.score)
    links = classify_links(results["response"], results["p_value"], noise, dof[:, 1], options.alpha)
    return results | links


def _sum_of_powers(step: Floats, radius: Floats) -> Floats:
    """(I − A)⁻¹, or I where the powers of A do not converge."""
    gap: Floats = np.eye(step.shape[-1]) - step * (radius < UNIT_ROOT)[:, None, None]
    return np.asarray(np.linalg.inv(gap), float)
