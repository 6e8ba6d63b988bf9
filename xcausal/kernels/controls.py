"""What is left of a series once the controls have explained all that they can."""

import numpy as np

from xcausal.kernels.jit import Floats, Mask
from xcausal.kernels.regression import Regression, hold_fixed, precision, regress, residuals

#: A lag of a control matters if its coefficient is this many standard errors from 0.
MATTERS = 2.0


def without_controls(
    series: Floats, controls: Floats, guessed: Mask, max_lag: int, season: Mask
) -> Floats:
    """What lags 0 … J of (cell, variable, time) controls leave of (cell, time) series.

    ``guessed`` marks the controls' filled gaps. A guess leaves part of the driver in both series,
    so the steps that rest on one are NaN. The ``season`` and the rest of the year are fitted apart,
    since a driver may act in one alone.
    """
    rest = np.full((max(len(series), len(controls)), series.shape[1]), np.nan)
    for steps in (season,) if season.all() else (season, ~season):
        regression = regress(controls, series, steps, max_lag, 0)
        coefficients = hold_fixed(regression.equations, 0).of_target
        left, known = residuals(regression, coefficients), regression.rows
        if guessed.any():
            known = known & ~_rests_on(guessed, regression, coefficients, left)
        np.copyto(rest, left, where=known)
    return np.roll(rest, max_lag, axis=1)


def _rests_on(guessed: Mask, regression: Regression, coefficients: Floats, left: Floats) -> Mask:
    """(cell, time): the rows that hold a guess at a lag that matters."""
    gram, _, _, count = regression.equations
    noise = (left**2).sum(axis=1) / np.maximum(count - coefficients.shape[1], 1)
    matters = coefficients**2 > MATTERS**2 * noise[:, None] * np.einsum("cii->ci", precision(gram))
    rows, steps = np.zeros(left.shape, bool), left.shape[1]
    for chosen, v, i in zip(matters.T, regression.variable, regression.offset, strict=True):
        rows[:, : steps - i] |= chosen[:, None] & guessed[:, v, i:]
    return rows
