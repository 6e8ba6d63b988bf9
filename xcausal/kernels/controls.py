"""What is left of a series once the controls have explained all that they can."""

from typing import NamedTuple

import numpy as np

from xcausal.kernels.jit import Floats, Integers, Mask, compiled
from xcausal.kernels.regression import (
    Regression,
    hold_fixed,
    precision,
    regress,
    residuals,
    with_columns,
)
from xcausal.kernels.tile import without_climate
from xcausal.kernels.timeline import Timeline

#: A lag of a control matters if its coefficient is this many standard errors from 0.
MATTERS = 2.0
#: Oceans and catchments remember a driver for longer than J steps. Sums of its past that decay
#: over these many steps, or in proportion for J over 20, stand in for the later lags.
MEMORIES = np.array([5, 20, 80])


class Controls(NamedTuple):
    """Each is (cell, variable, time), and may have one cell for all."""

    #: With the short gaps filled, and where that was done.
    filled: Floats
    guessed: Mask
    #: Decaying sums of each, and of what came before the record, as of J steps later.
    past: Floats


def describe_controls(observed: Floats, filled: Floats, timeline: Timeline) -> Controls:
    absent = np.isnan(filled[:, :1])
    begins = np.where(absent, np.nan, np.roll(absent, 1, axis=2) | (np.arange(absent.shape[2]) < 1))
    sources = np.ascontiguousarray(np.hstack([filled, begins]))
    sums = np.empty((len(sources), sources.shape[1] * len(MEMORIES), sources.shape[2]))
    _decaying_sums(sources, np.exp(-1 / (MEMORIES * max(1, timeline.max_lag / 20))), sums)
    # A slow sum has a trend by chance, and the series that it drove have lost theirs.
    past = np.roll(np.nan_to_num(without_climate(sums, timeline)), -timeline.max_lag, axis=2)
    return Controls(filled, np.isnan(observed) & ~np.isnan(filled), past)


def without_controls(
    series: Floats, controls: Controls, timeline: Timeline, season: Mask
) -> tuple[Floats, Integers]:
    """What the controls leave of (cell, time) series, and the parameters spent in the ``season``.

    A guess leaves part of the driver in both series, so the steps that rest on one are NaN. The
    ``season`` and the rest of the year are fitted apart, since a driver may act in one alone.
    """
    (filled, guessed, past), max_lag = controls, timeline.max_lag
    rest = np.full((max(len(series), len(filled)), series.shape[1]), np.nan)
    for steps in (season,) if season.all() else (~season, season):
        regression, coefficients = _fit(regress(filled, series, steps, max_lag, 0), past)
        left, known = residuals(regression, coefficients), regression.rows
        if guessed.any():
            known = known & ~_rests_on(guessed, regression, coefficients, left)
        np.copyto(rest, left, where=known)
    # A control with other gaps than the series has lost another climate, and brought that in.
    rest = without_climate(np.roll(rest, max_lag, axis=1)[:, None], timeline)[:, 0]
    return rest, (coefficients != 0).sum(axis=1)


def _fit(recent: Regression, past: Floats) -> tuple[Regression, Floats]:
    """The ``past`` costs power, so its coefficients are 0 unless AIC asks for it."""
    whole = with_columns(recent, past)
    short, long = (hold_fixed(each.equations, 0) for each in (recent, whole))
    left, added = long.equations.squares, past.shape[1]
    dof = whole.equations.samples - len(whole.offset)
    needed = (short.equations.squares - left) * dof > 2 * added * left
    padded = np.pad(short.of_target, ((0, 0), (0, added)))
    return whole, np.where(needed[:, None], long.of_target, padded)


@compiled
def _decaying_sums(sources: Floats, decays: Floats, sums: Floats) -> None:
    """They start afresh after a gap, so that nothing passes from one run to the next."""
    for cell in range(len(sums)):
        for row in range(sums.shape[1]):
            series, decay = sources[cell, row // len(decays)], decays[row % len(decays)]
            running = 0.0
            for t in range(len(series)):
                sums[cell, row, t] = running = decay * running + series[t]
                running = running if running == running else 0.0


def _rests_on(guessed: Mask, regression: Regression, coefficients: Floats, left: Floats) -> Mask:
    """(cell, time): the rows that hold a guess at a lag that matters."""
    gram, _, _, count = regression.equations
    noise = (left**2).sum(axis=1) / np.maximum(count - coefficients.shape[1], 1)
    matters = coefficients**2 > MATTERS**2 * noise[:, None] * np.einsum("cii->ci", precision(gram))
    rows, steps = np.zeros(left.shape, bool), left.shape[1]
    for chosen, v, i in zip(matters.T, regression.variable, regression.offset, strict=True):
        if v < guessed.shape[1]:
            rows[:, : steps - i] |= chosen[:, None] & guessed[:, v, i:]
    return rows
