"""Granger causality, Gaussian transfer entropy and Liang's information flow."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from xcausal.kernels.cells import Results
from xcausal.kernels.ensemble import state_design_effects
from xcausal.kernels.jit import Floats, Integers, Mask
from xcausal.kernels.linalg import COLLINEAR, invert
from xcausal.kernels.moments import window_moments
from xcausal.kernels.rows import whole_windows, zero_outside
from xcausal.kernels.state import LEAST_DOF, estimate_states, fit_status, prepare_state
from xcausal.kernels.tile import Tile
from xcausal.kernels.timeline import Timeline


def granger_tile(
    *blocks: NDArray[Any], timeline: Timeline, conditional: bool, network: bool
) -> Results:
    """Every variable of a Granger analysis, as (cell, season, …). The order is ``max_lag``."""
    estimate = partial(_estimate, timeline=timeline, conditional=conditional)
    return estimate_states(prepare_state(blocks, timeline, network), estimate, network)


def _estimate(
    tile: Tile, rows: Mask, elements: Integers, timeline: Timeline, conditional: bool
) -> Results:
    size, order = len(elements), timeline.max_lag
    complete = np.all(~np.isnan(tile.values), axis=1)
    windows = whole_windows(complete, order + 1)
    # The season is that of the cause's latest value, as for a response at lag 1.
    windows &= np.roll(rows, 1 - order)
    series = zero_outside(tile.values, complete)
    count, _, gram = window_moments(series, windows, order + 1)
    causality, flow = (_given_the_rest if conditional else _pair_by_pair)(gram)

    # The intercept takes one row, and the cycle and trend take their share.
    climate = (tile.spent - 1 / tile.samples).max(axis=1)
    dof = count * (1 - climate) - 1 - order * (size if conditional else min(size, 2))
    status = fit_status(np.isnan((causality + flow).sum(axis=(1, 2))), dof, complete)
    dof = np.maximum(dof, LEAST_DOF)[:, None, None]
    causality[:, np.eye(size, dtype=bool)] = np.nan
    statistic = np.expm1(causality) * dof / order
    if timeline.runs > 1:
        statistic /= next(state_design_effects(series, complete & rows, complete, timeline.runs))
    return {
        "granger": causality,
        "transfer_entropy": causality / 2,
        "information_flow": flow,
        "p_value": fdtrc(order, dof, statistic),
        "n_samples": count.astype(np.int32),
        "status": status,
    }


def _given_the_rest(gram: Floats) -> tuple[Floats, Floats]:
    """Causality and flow as (…, effect, cause), from a (…, variable, offset)² Gram matrix.

    The last offset is the present. Leaving out a cause's coefficients β adds βᵀP⁻¹β to the
    residual squares, where P is their block of the inverse Gram matrix, so one fit serves all.
    """
    *cells, size, width = gram.shape[:-2]
    order = width - 1
    precision = invert(gram[..., :-1, :, :-1].reshape(*cells, size * order, size * order))[0]
    cross = gram[..., -1, :, :-1].reshape(*cells, size, size * order)
    weights = cross @ precision
    total = np.einsum("...kk->...k", gram[..., -1, :, -1])
    residual = np.maximum(total - (weights * cross).sum(axis=-1), COLLINEAR * total)

    own = np.einsum("...jajb->...jab", precision.reshape(*cells, size, order, size, order))
    by_cause = weights.reshape(*cells, size, size, order).swapaxes(-3, -2)
    added = (by_cause @ invert(own)[0] * by_cause).sum(axis=-1).swapaxes(-2, -1)

    covariance = gram[..., -2, :, -2]
    change = gram[..., -1, :, -2] @ invert(covariance)[0] - np.eye(size)
    with np.errstate(invalid="ignore", divide="ignore"):
        flow = covariance / np.einsum("...kk->...k", covariance)[..., None] * change
        return np.log1p(added / residual[..., None]), flow


def _pair_by_pair(gram: Floats) -> tuple[Floats, Floats]:
    """The same with each pair as the whole state, and on the diagonal each variable alone."""
    cells, size = gram.shape[:2]
    by_variables = gram.swapaxes(2, 3)
    causality, flow = np.zeros((2, cells, size, size))
    for states in (np.transpose(np.triu_indices(size, 1)), np.arange(size)[:, None]):
        k, j = states[:, :, None], states[:, None, :]
        causality[:, k, j], flow[:, k, j] = _given_the_rest(by_variables[:, k, j].swapaxes(3, 4))
    return causality, flow
