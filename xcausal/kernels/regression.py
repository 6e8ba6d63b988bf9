"""The normal equations of a series on the lags of others, with some of those held fixed."""

from typing import NamedTuple

import numpy as np

from xcausal.kernels.jit import Floats, Integers, Mask, compiled
from xcausal.kernels.linalg import add_scaled, invert
from xcausal.kernels.moments import window_moments
from xcausal.kernels.products import lagged_products
from xcausal.kernels.rows import complete_steps, whole_windows
from xcausal.kernels.weights import Equations


class Regression(NamedTuple):
    """Of y(t) on (variable, lag) columns, with lags ascending. Some parts have one cell for all."""

    equations: Equations
    #: (cell, column) and (cell,): means over the rows.
    column_means: Floats
    target_mean: Floats
    #: (cell, variable, time): the predictors, with 0 in their gaps.
    predictors: Floats
    #: (cell, time): y, centred, and the rows. Both are indexed by the start of the window, t − J.
    target: Floats
    rows: Mask
    #: Where the columns lie among the (variable, offset) of a window.
    variable: Integers
    offset: Integers


def regress(predictors: Floats, y: Floats, wanted: Mask, max_lag: int, future: int) -> Regression:
    """Regress (cell, time) y on lags 0 … J of (cell, variable, time) predictors.

    The first predictor also enters at ``future`` negative lags. Rows are the ``wanted`` steps at
    which y and all those lags exist.
    """
    steps, width = y.shape[-1], max_lag + future + 1
    valid = ~np.isnan(predictors)
    windows = whole_windows(valid[:, 0], width)
    if predictors.shape[1] > 1:
        windows &= whole_windows(complete_steps(predictors[:, 1:]), max_lag + 1)
    predictors = predictors if valid.all() else np.where(valid, predictors, 0.0)
    target = np.zeros((max(len(y), len(windows)), steps))
    target[:, : steps - max_lag] = y[:, max_lag:]
    rows = windows & ~np.isnan(target) & np.roll(wanted, -max_lag)
    shared = len(predictors) == 1 and (rows == rows[:1]).all()
    count, means, gram = window_moments(predictors, rows[:1] if shared else rows, width)
    count = np.broadcast_to(count, len(rows))

    target[~rows] = 0
    target_mean = target.sum(axis=1) / np.maximum(count, 1)
    np.subtract(target, target_mean[:, None], out=target, where=rows)
    lengths = [width] + [max_lag + 1] * (predictors.shape[1] - 1)
    variable = np.repeat(np.arange(len(lengths)), lengths)
    offset = np.concatenate([np.arange(length)[::-1] for length in lengths])
    if len(lengths) == 1:
        gram = gram.reshape(-1, width * width)[:, ::-1].copy().reshape(-1, width, width)
    else:
        gram = gram[:, variable[:, None], offset[:, None], variable, offset]
    cross = lagged_products(predictors, target[:, None], width)[:, offset, variable, 0]
    equations = Equations(gram, cross, np.einsum("ct,ct->c", target, target), count)
    means = means[:, variable, offset]
    return Regression(equations, means, target_mean, predictors, target, rows, variable, offset)


def with_columns(regression: Regression, extra: Floats) -> Regression:
    """The regression with (cell, variable, time) series added, each at the start of the window."""
    (gram, cross, squares, count), rows = regression.equations, regression.rows[:, None]
    # If the cells share their Gram matrix, they share their rows.
    rows, samples = rows[: len(gram)], np.maximum(count[: len(gram), None], 1)
    means = (extra * rows).sum(axis=2) / samples
    centred = (extra - means[..., None]) * rows
    products = lagged_products(regression.predictors, centred, regression.offset.max() + 1)
    mixed = products[:, regression.offset, regression.variable]
    gram = np.block([[gram, mixed], [mixed.swapaxes(1, 2), centred @ centred.swapaxes(1, 2)]])
    cross = np.hstack([cross, (centred @ regression.target[..., None])[..., 0]])
    added = regression.predictors.shape[1] + np.arange(extra.shape[1])
    return regression._replace(
        equations=Equations(gram, cross, squares, count),
        column_means=np.hstack([regression.column_means, means]),
        predictors=np.hstack([regression.predictors, extra]),
        variable=np.concatenate([regression.variable, added]),
        offset=np.concatenate([regression.offset, 0 * added]),
    )


class Reduced(NamedTuple):
    """The equations of the leading columns, once the others have explained all that they can."""

    equations: Equations
    #: (cell, other, leading) and (cell, other): the fits of the leading columns and of y.
    of_columns: Floats
    of_target: Floats

    def coefficients(self, g: Floats) -> Floats:
        """(cell, column): g, then the other columns' best coefficients given g."""
        return np.hstack([g, self.of_target - (self.of_columns @ g[..., None])[..., 0]])


def precision(gram: Floats) -> Floats:
    """The inverse, with a trace of ridge that lets controls repeat each other."""
    ridge = 1e-10 * (gram[:, :1, :1] + 1) * np.eye(gram.shape[-1])
    return np.ascontiguousarray(invert(gram + ridge)[0])


def hold_fixed(equations: Equations, leading: int) -> Reduced:
    gram, cross, squares, count = equations
    if leading == cross.shape[1]:
        return Reduced(equations, np.empty((1, 0, leading)), cross[:, :0])
    inverse, mixed = precision(gram[:, leading:, leading:]), gram[:, leading:, :leading].copy()
    of_columns, of_target = inverse @ mixed, (inverse @ cross[:, leading:, None])[..., 0]
    reduced = Equations(
        gram[:, :leading, :leading] - mixed.swapaxes(1, 2) @ of_columns,
        cross[:, :leading] - (of_target[:, None] @ mixed)[:, 0],
        squares - (of_target * cross[:, leading:]).sum(axis=1),
        count,
    )
    return Reduced(reduced, of_columns, of_target)


def residuals(regression: Regression, coefficients: Floats) -> Floats:
    """(cell, time), indexed like ``regression.target``, with 0 outside the rows."""
    rest = regression.target + (coefficients * regression.column_means).sum(axis=1, keepdims=True)
    weights = np.ascontiguousarray(coefficients)
    _subtract_columns(rest, weights, regression.predictors, regression.variable, regression.offset)
    return rest * regression.rows


@compiled
def _subtract_columns(
    rest: Floats, weights: Floats, predictors: Floats, variable: Integers, offset: Integers
) -> None:
    for cell in range(len(rest)):
        for c in range(len(offset)):
            column = predictors[cell % len(predictors), variable[c], offset[c] :]
            add_scaled(rest[cell, : len(column)], -weights[cell, c], column)
