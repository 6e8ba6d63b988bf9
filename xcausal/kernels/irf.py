"""The impulse response y(t) = Σ g(j) x(t − j) + μ of every cell in a tile."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.bootstrap import bounds
from xcausal.kernels.cells import Results, select, stack_seasons, where_usable
from xcausal.kernels.classify import Series, Setting, classify, whitened
from xcausal.kernels.controls import describe_controls, without_controls
from xcausal.kernels.flags import Classification, Status
from xcausal.kernels.gaps import fill_short_gaps
from xcausal.kernels.jit import Floats, Integers, Mask
from xcausal.kernels.lags import describe, strongest_lag
from xcausal.kernels.options import IrfOptions
from xcausal.kernels.regression import Regression, hold_fixed, regress
from xcausal.kernels.tile import (
    Tile,
    common_span,
    cropped,
    place,
    standardise,
    worst_status,
)
from xcausal.kernels.timeline import Timeline
from xcausal.kernels.weights import Demands, Equations, Weights, fit_weights

#: Rows that a fit must have beyond its parameters.
SPARE_ROWS = 3


def irf_tile(*blocks: NDArray[Any], timeline: Timeline, options: IrfOptions) -> Results:
    """Every variable of an impulse response, as (cell, season, …), from x, y and the controls."""
    tiles = prepare_each(blocks, timeline)

    def estimate(cells: Mask, rows: Mask) -> Results:
        usable = [tile.take(partial(select, cells=cells)) for tile in tiles]
        return _estimate(usable, rows, timeline, options)

    def within(season: int, rows: Mask) -> Results:
        x, y, *controls = tiles
        each = [x.status, y.status_in(season), *(tile.status for tile in controls)]
        return where_usable(worst_status(_side_by_side(each)), partial(estimate, rows=rows))

    return stack_seasons([within(season, rows) for season, rows in enumerate(tiles[0].rows)])


def prepare_each(blocks: tuple[NDArray[Any], ...], timeline: Timeline) -> list[Tile]:
    """A tile for each block, cut to J steps around the common period. An index stays one cell."""
    placed = [
        place([b], [slots], timeline) for b, slots in zip(blocks, timeline.slots, strict=True)
    ]
    span = common_span(_side_by_side([series.spans for series in placed]), timeline.max_lag)
    return [standardise(cropped(series, span), timeline) for series in placed]


def _side_by_side(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    """Join (cell, variable, …) arrays along the variables."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(np.broadcast_arrays(*arrays), axis=1)


def _estimate(tiles: list[Tile], rows: Mask, timeline: Timeline, options: IrfOptions) -> Results:
    x, y, *controls = tiles
    max_lag = timeline.max_lag
    lags = np.arange(-max_lag if options.side == "both" else 0, max_lag + 1)
    filled = [fill_short_gaps(tile.values) for tile in tiles]
    target, spent = y.values[:, 0], np.maximum(x.spent, y.spent)[:, 0]
    pair = [(tile.values[:, 0], full[:, 0]) for tile, full in zip((x, y), filled, strict=False)]
    rests: list[Floats] = []
    if controls:
        observed = _side_by_side([tile.values for tile in controls])
        held = describe_controls(observed, _side_by_side(filled[2:]), timeline)
        x_rest, x_columns = without_controls(x.values[:, 0], held, timeline, np.ones_like(rows))
        y_rest, y_columns = without_controls(y.values[:, 0], held, timeline, rows)
        rests, columns = [x_rest, y_rest], np.maximum(x_columns, y_columns)
        pair = [(rest, fill_short_gaps(rest)) for rest in rests]
        in_season = np.maximum((~np.isnan(target) & rows).sum(axis=1), 1)
        spent = spent + columns / np.minimum(x.samples[:, 0], in_season)
        target = np.where(np.isnan(y_rest), np.nan, target)

    regression = regress(_side_by_side([filled[0], *filled[2:]]), target, rows, max_lag, -lags[0])
    count = regression.equations.samples
    spent, status = np.broadcast_to(spent, len(count)), np.zeros(len(count), np.int8)
    for rest in rests:
        status[:] = np.where(np.fmax.reduce(abs(rest), axis=1) > 1e-5, status, Status.SINGULAR)
    status[count * (1 - spent) < len(lags) + SPARE_ROWS] = Status.TOO_SHORT
    for tile in tiles:
        status[:] = np.where(_mostly_isolated(tile), Status.TOO_SHORT, status)
    status[_never_together(x, y, count)] = Status.NO_DATA

    series: list[Series] = [whitened(seen, full, timeline) for seen, full in pair]
    setting = Setting(timeline, options.alpha, rows)
    results = classify(series[0], series[1], spent, setting)
    results |= _fit(regression, tiles, lags, results, status == Status.OK, options)
    status[(status == Status.OK) & np.isnan(results["gain"])] = Status.SINGULAR
    return results | {"n_samples": count.astype(np.int32), "status": status}


def _mostly_isolated(tile: Tile) -> Mask:
    """Values that hardly ever have a neighbour do not show how a series moves from step to step."""
    sparse = tile.samples[:, 0] < 0.6 * tile.values.shape[-1]
    seen = ~np.isnan(tile.values[sparse, 0])
    sparse[sparse] = 10 * (seen[:, 1:] & seen[:, :-1]).sum(axis=1) < seen.sum(axis=1)
    return sparse


def _never_together(x: Tile, y: Tile, count: Floats) -> Mask:
    apart = count == 0
    if apart.any():
        apart &= np.isnan(x.values + y.values).all(axis=(1, 2))
    return apart


def _fit(
    regression: Regression,
    tiles: list[Tile],
    lags: Integers,
    verdict: Results,
    usable: Mask,
    options: IrfOptions,
) -> Results:
    """Everything that follows from g, in the data's units."""
    x, y, *controls = tiles
    classes, direction = verdict["classification"], verdict["direction"]
    reduced = hold_fixed(regression.equations, len(lags))
    gram, cross, squares, count = reduced.equations
    x_scale, y_scale = (np.broadcast_to(tile.scale[:, 0], len(count)) for tile in (x, y))
    units = y_scale / x_scale
    demands = _demands(lags, classes, x_scale, units, options)
    demands.choices[~usable] = 0
    weights = _solve(reduced.equations, demands, units, options)
    g = weights.g
    results = describe(g * units[:, None], lags, classes, direction)

    explained = (g * (2 * cross - (gram @ g[..., None])[..., 0])).sum(axis=1)
    level = _side_by_side([tile.mean / tile.scale for tile in (x, *controls)])
    means = regression.column_means + level[:, regression.variable]
    offset = regression.target_mean - (reduced.coefficients(g) * means).sum(axis=1)
    correlation = _cross_correlation(regression.equations, len(lags))
    # The sign that fits best overall may leave the principal side without weight.
    unplaced = np.isnan(results["delay"]) & (direction != 0)
    results["delay"][unplaced] = strongest_lag(correlation[unplaced], lags, direction[unplaced])
    results |= {
        "intercept": y.mean[:, 0] + y_scale * offset,
        "explained_variance": explained / np.where(squares > 0, squares, np.nan),
        "smoothing": weights.smoothing * x_scale**2,
        "cross_correlation": correlation,
        "peak_lag": lags[abs(correlation).argmax(axis=1)].astype(float),
    }
    if not options.bootstrap:
        return results

    def refit(cell: int, resampled: Floats, share: float) -> tuple[Floats, Results]:
        """With the cell's own signs, and a share of its smoothing."""
        each = np.full(len(resampled), cell)
        equations = Equations(gram[cell % len(gram)][None], resampled, squares[each], count[each])
        signs = demands.signs[weights.choice[cell]][None]
        smoothing = share * weights.smoothing[each]
        same = Demands(signs, np.ones_like(each), smoothing, demands.limit[each])
        found = _solve(equations, same, units[each], options).g
        return found, describe(found * units[cell], lags, classes[each], direction[each])

    results |= bounds(regression, reduced, g, results, refit, options)
    signs = demands.signs[weights.choice]
    for name in ("irf_lower", "irf_upper"):
        results[name][signs * results[name] < 0] = 0
    # Where the test could not rule out g = 0, neither may the bounds.
    unlinked = classes == Classification.NONCAUSAL
    for name in ("irf", "gain"):
        for end, toward_zero in (("lower", np.minimum), ("upper", np.maximum)):
            results[f"{name}_{end}"][unlinked] = toward_zero(results[f"{name}_{end}"][unlinked], 0)
    return results


def _demands(
    lags: Integers, classes: NDArray[np.int8], x_scale: Floats, units: Floats, options: IrfOptions
) -> Demands:
    """The options, for standardised data: λ scales as x², and E₀ as (y/x)²."""
    ones, sides = np.ones(len(lags)), np.where(lags < 0, -1.0, 1.0)
    patterns = {
        "positive": [ones],
        "negative": [-ones],
        "free": [0 * ones],
        "auto": [ones, -ones, sides, -sides] if lags[0] < 0 else [ones, -ones],
    }[options.sign]
    feedback = classes == Classification.POTENTIALLY_HEN_OR_EGG
    smoothing, limit = (
        np.nan if value is None else value for value in (options.smoothing, options.max_roughness)
    )
    choices = np.minimum(np.where(feedback, 4, 2), len(patterns))
    return Demands(np.array(patterns), choices, smoothing / x_scale**2, limit / units**2)


def _solve(equations: Equations, demands: Demands, units: Floats, options: IrfOptions) -> Weights:
    if options.solver == "native":
        return fit_weights(equations, demands)
    from xcausal.kernels.convex import fit_with_cvxpy

    return fit_with_cvxpy(equations, demands, units, options.constraints)


def _cross_correlation(equations: Equations, size: int) -> Floats:
    squares = np.einsum("cii->ci", equations.gram)[:, :size] * equations.squares[:, None]
    return equations.cross[:, :size] / np.sqrt(np.where(squares > 0, squares, np.nan))
