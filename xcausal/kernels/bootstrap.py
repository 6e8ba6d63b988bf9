"""Bounds for g, its gain and its lags, by a wild bootstrap of blocks of residuals.

Each resample flips the sign of whole blocks of about √n steps. That keeps the residuals' memory,
their seasonal variance and their gaps in place. The flips come from the seed alone, so all cells
share them.
"""

import math
from collections.abc import Callable

import numpy as np

from xcausal.kernels.cells import Results
from xcausal.kernels.jit import Floats
from xcausal.kernels.options import IrfOptions
from xcausal.kernels.products import lagged_products
from xcausal.kernels.regression import Reduced, Regression, residuals

BOUNDED = ("irf", "gain", "mean_lag", "median_lag", "delay")
#: Resamples grow from a fit with this share of the smoothing, so that they show what it flattens.
PILOT_SMOOTHING = 1e-4


def bounds(
    regression: Regression,
    reduced: Reduced,
    g: Floats,
    results: Results,
    refit: Callable[[int, Floats, float], tuple[Floats, Results]],
    options: IrfOptions,
) -> Results:
    """``refit(cell, cross, share)`` fits and describes (resample, lag) right-hand sides."""
    rest = residuals(regression, reduced.coefficients(g))
    found = {
        f"{name}_{end}": np.full_like(results[name], np.nan)
        for name in BOUNDED
        for end in ("lower", "upper")
    }
    gram, cross, _, count = reduced.equations

    def reaches(cell: int, pilot_cross: Floats, noise: Floats) -> Results:
        pilot, known = refit(cell, pilot_cross[None], PILOT_SMOOTHING)
        _, resampled = refit(cell, _of(gram, cell) @ pilot[0] + noise, 1.0)
        return {name: _reach(resampled[name] - known[name], options.alpha) for name in BOUNDED}

    for cell in np.flatnonzero(np.isfinite(g).all(axis=1)).tolist():
        scores = _block_scores(regression, cell, rest[cell])
        size = g.shape[1]
        scores = scores[:, :size] - scores[:, size:] @ _of(reduced.of_columns, cell)
        # The penalty leaves the residuals a share of the signal, and the fit has drawn them in.
        used = scores.any(axis=1)
        scores[used] -= scores.sum(axis=0) / max(used.sum(), 1)
        fitted = len(regression.offset) - (g[cell] == 0).sum()
        scores *= math.sqrt(count[cell] / max(count[cell] - fitted, 1))
        flips = np.random.default_rng(options.seed).choice(
            [-1.0, 1.0], (len(scores), options.bootstrap)
        )
        noise = flips.T @ scores
        detailed = reaches(cell, cross[cell], noise)
        # The signs turn noise into weight only where the true g is 0, which a fit hides.
        clear = abs(results["irf"][cell]) > detailed["irf"]
        sparse = reaches(cell, _of(gram, cell) @ (g[cell] * clear), noise)
        for name in BOUNDED:
            reach = np.fmax(detailed[name], sparse[name])
            found[f"{name}_lower"][cell] = results[name][cell] - reach
            found[f"{name}_upper"][cell] = results[name][cell] + reach
    return found


def _of(array: Floats, cell: int) -> Floats:
    return array[cell % len(array)]


def _block_scores(regression: Regression, cell: int, rest: Floats) -> Floats:
    """(block, column): each block's part of Xᵀ times the residuals."""
    rows, width = np.flatnonzero(regression.rows[cell]), regression.offset.max() + 1
    first, stop, length = rows[0], rows[-1] + 1, math.isqrt(len(rows))
    blocks = -(-(stop - first) // length)
    spare = blocks * length - (stop - first)
    parts = np.pad(rest[first:stop], (0, spare)).reshape(blocks, 1, length)
    series = np.pad(_of(regression.predictors, cell)[:, first:], ((0, 0), (0, spare + width)))
    reach = series[:, length * np.arange(blocks)[:, None] + np.arange(length + width)]
    products = lagged_products(reach.swapaxes(0, 1), parts, width)
    centring = parts.sum(axis=2) * _of(regression.column_means, cell)
    return products[:, regression.offset, regression.variable, 0] - centring


def _reach(errors: Floats, alpha: float) -> Floats:
    """The farther of the errors' two quantiles, since the constraints bias them to one side."""
    defined = errors[np.isfinite(errors).reshape(len(errors), -1).all(axis=1)]
    if 2 * len(defined) < len(errors):
        return errors[0] * np.nan
    return abs(np.quantile(defined, [alpha / 2, 1 - alpha / 2], axis=0)).max(axis=0)
