"""The causal class of a pair of series. Every step treats x and y alike."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from xcausal.kernels.cells import Results, select
from xcausal.kernels.dependence import (
    BACKWARD,
    FORWARD,
    SAME_STEP,
    Evidence,
    correlations,
    evidence,
)
from xcausal.kernels.flags import Classification
from xcausal.kernels.gaps import fill_short_gaps
from xcausal.kernels.innovations import Innovations, innovations
from xcausal.kernels.jit import Floats, Mask, compiled
from xcausal.kernels.linalg import add_scaled, fill, to_unit_length
from xcausal.kernels.precedence import Precedence, precedence
from xcausal.kernels.tails import pooled_p_value
from xcausal.kernels.timeline import Timeline

#: Averaging and noise leak a little of any link to the other side, and a long record would detect
#: it. A side counts only if it has this share of the strength of the rest.
MATERIAL = 0.06
#: The share of alpha for a feedback, once the principal direction is known.
FEEDBACK_SHARE = 0.2
#: The share of alpha for finding a lag in what may be a same-step link.
LAG_SHARE = 0.5


class Series(NamedTuple):
    """(cell, time) anomalies, which may have one cell for all."""

    observed: Floats
    #: With the short gaps filled.
    filled: Floats
    white: Innovations

    def take(self, cells: Mask) -> "Series":
        pick = partial(select, cells=cells)
        return Series(pick(self.observed), pick(self.filled), Innovations(*map(pick, self.white)))


class Setting(NamedTuple):
    timeline: Timeline
    alpha: float
    #: (time,): the steps of y that the class is about.
    rows: Mask


def whitened(observed: Floats, filled: Floats, timeline: Timeline) -> Series:
    return Series(observed, filled, innovations(observed, filled, timeline))


def classify(x: Series, y: Series, spent: Floats, setting: Setting) -> Results:
    """``classification``, ``direction`` and the three p-values.

    ``spent`` is each cell's share of steps that went into anomalies and controls.
    """
    alpha, y_white = setting.alpha, _within(y.white, setting.rows)
    moments = correlations(x.white, y_white, spent, setting.timeline)
    found = evidence(x.white, y_white, moments)
    p_value = pooled_p_value(found.surprise.sum(axis=1))
    dependent = p_value <= alpha

    # After a gap, a series is surprised by what its same-step partner has already shown, and seems
    # to follow it. So for the direction of such a link, both get the same gaps.
    competes = dependent & _same_step_competes(found, alpha)
    if (lone := _lone_gaps(x, y, competes)).any():
        x, y = (_with_gaps(each, lone, setting.timeline) for each in (x, y))
        moments = correlations(x.white, _within(y.white, setting.rows), spent, setting.timeline)

    order = precedence(moments)
    same_step = moments.cross[:, FORWARD, 0]
    p_side, leads = _leading_sides(order, same_step, moments.variance[:, FORWARD, 0], alpha)
    leads &= dependent[:, None]
    one_step_may_do = competes & ~leads.all(axis=1)

    def lagged(way: int, cells: Mask) -> tuple[Floats, Mask]:
        return _beyond_same_step(x.take(cells), y.take(cells), way, spent[cells], setting)

    _check_against_same_step(lagged, one_step_may_do, leads, p_side, LAG_SHARE * alpha)
    # Too weak for the test of precedence, and not at lag 0: the side that showed the dependence.
    faint = dependent & ~one_step_may_do & ~leads.any(axis=1)
    sides = found.surprise[faint, :SAME_STEP]
    leads[faint] = sides > sides[:, ::-1]
    p_side[faint] = np.where(leads[faint], p_value[faint, None], p_side[faint])

    forward, backward = leads.T
    classes = np.array(
        [
            [Classification.SYNCHRONOUS, Classification.POTENTIALLY_ANTICAUSAL],
            [Classification.POTENTIALLY_CAUSAL, Classification.POTENTIALLY_HEN_OR_EGG],
        ],
        np.int8,
    )[forward.astype(int), backward.astype(int)]
    classes[~dependent] = Classification.NONCAUSAL
    weight = np.where(leads, order.strength + 1, 0)
    return {
        "classification": classes,
        "direction": np.sign(weight[:, FORWARD] - weight[:, BACKWARD]).astype(np.int8),
        "p_value": p_value,
        "p_forward": p_side[:, FORWARD],
        "p_backward": p_side[:, BACKWARD],
    }


def _lone_gaps(x: Series, y: Series, cells: Mask) -> Mask:
    """(cell, time): where, in these cells, one series was filled and the other observed."""
    lone = np.zeros((1, 1), bool)
    for one, other in ((x, y), (y, x)):
        if not np.may_share_memory(one.filled, one.observed):
            guessed = np.isnan(one.observed) & ~np.isnan(one.filled)
            lone = lone | (guessed & ~np.isnan(other.observed) & cells[:, None])
    return lone


def _with_gaps(series: Series, gaps: Mask, timeline: Timeline) -> Series:
    observed = np.where(gaps, np.nan, series.observed)
    return whitened(observed, fill_short_gaps(observed), timeline)


def _within(white: Innovations, rows: Mask) -> Innovations:
    if rows.all():
        return white
    return white._replace(values=to_unit_length(white.values * rows))


def _leading_sides(
    order: Precedence, same_step: Floats, variance: Floats, alpha: float
) -> tuple[Floats, Mask]:
    """(cell, 2): each side's p-value, and whether the side counts."""
    p_side = pooled_p_value(order.surprise)
    instant = -np.log1p(-np.minimum(same_step**2, 1 - 1e-12))
    share = order.strength / (order.strength[:, ::-1] + instant[:, None] / 2 + 1e-300)
    principal = (p_side <= alpha) & (share >= MATERIAL) & (order.surprise > order.surprise[:, ::-1])
    clear = (p_side <= FEEDBACK_SHARE * alpha) & (share >= MATERIAL)
    # A response that runs up to lag 0 is expected to carry on past it, with the same sign. That
    # one shape is tested alone. What averaging leaks has the opposite sign.
    sign = np.sign(same_step)[:, None]
    reaches_zero = (same_step**2 > 9 * variance)[:, None] & (order.sign[:, ::-1] == sign)
    p_carries_on = np.where(reaches_zero & clear[:, ::-1], ndtr(-order.prompt * sign), 1)
    carries_on = (p_carries_on <= alpha) & (share >= MATERIAL / 2)
    return np.where(carries_on, np.minimum(p_side, p_carries_on), p_side), (
        principal | clear | carries_on
    )


def _same_step_competes(found: Evidence, alpha: float) -> Mask:
    """Whether lag 0 alone might explain the dependence. If it does, no lag can far outscore it."""
    at_zero = found.peak[:, SAME_STEP]
    significant = 2 * ndtr(-np.sqrt(at_zero)) <= alpha
    return significant & (found.peak[:, :SAME_STEP].max(axis=1) < 1.3 * at_zero + 10)


def _check_against_same_step(
    lagged: Callable[[int, Mask], tuple[Floats, Mask]],
    cells: Mask,
    leads: Mask,
    p_side: Floats,
    alpha: float,
) -> None:
    """Revise ``leads`` and ``p_side`` by asking whether g has any weight beyond lag 0.

    Precedence can mislead both ways. If y = x + noise, x's past helps to predict y although g is a
    spike at 0. If g decays from lag 0, y's own past can stand in for x's; then the reverse fit
    alternates in sign, and the direction whose weights keep their sign is the plausible one.
    """
    undecided = cells & ~leads.any(axis=1)
    p_lagged, keeps_sign = np.ones(leads.shape), np.zeros(leads.shape, bool)
    for way in (FORWARD, BACKWARD):
        tested = undecided | (cells & leads[:, way])
        if tested.any():
            p_lagged[tested, way], keeps_sign[tested, way] = lagged(way, tested)
    claimed = cells[:, None] & leads
    p_side[claimed] = np.maximum(p_side, p_lagged)[claimed]
    leads[claimed] = p_lagged[claimed] <= alpha
    p_both = np.broadcast_to(p_lagged.max(axis=1, keepdims=True), leads.shape)
    decays = undecided[:, None] & (p_both <= alpha) & keeps_sign & ~keeps_sign[:, ::-1]
    leads[decays], p_side[decays] = True, p_both[decays]


def _beyond_same_step(
    x: Series, y: Series, way: int, spent: Floats, setting: Setting
) -> tuple[Floats, Mask]:
    """Test the effect, less its same-step regression on the cause, against the cause's past.

    Returns the p-value, and whether the first lags have the sign of that regression.
    """
    cause, effect = (x, y) if way == FORWARD else (y, x)
    slope = np.empty(len(spent))
    _whitened_slope(cause.filled, effect.filled, effect.white.taps, setting.rows, slope)
    observed, filled = (effect[i] - slope[:, None] * cause[i] for i in (0, 1))
    rest = _within(innovations(observed, filled, setting.timeline), setting.rows)
    moments = correlations(cause.white, rest, spent, setting.timeline)
    p_value = pooled_p_value(2 * evidence(cause.white, rest, moments).surprise[:, FORWARD])
    # An exact copy leaves only rounding error.
    p_value[~(np.fmax.reduce(abs(filled), axis=1) > 1e-5)] = 1
    return p_value, slope * (moments.cross[:, FORWARD, 1:3] @ [1, 0.5]) > 0


@compiled
def _whitened_slope(cause: Floats, effect: Floats, taps: Floats, rows: Mask, slope: Floats) -> None:
    """The slope of effect on cause, once both have passed the effect's whitening filter."""
    steps = cause.shape[1]
    a, b = np.empty(steps), np.empty(steps)
    for cell in range(len(slope)):
        x, y, filter_ = cause[cell % len(cause)], effect[cell % len(effect)], taps[cell % len(taps)]
        order = len(filter_) - 1
        while filter_[order] == 0:
            order -= 1
        fill(a, 0.0)
        fill(b, 0.0)
        for i in range(order + 1):
            add_scaled(a[order:], filter_[i], x[order - i :])
            add_scaled(b[order:], filter_[i], y[order - i :])
        product = square = 0.0
        for t in range(steps):
            valid = rows[t] & (a[t] == a[t]) & (b[t] == b[t])
            product += a[t] * b[t] if valid else 0.0
            square += a[t] * a[t] if valid else 0.0
        slope[cell] = product / max(square, 1e-300)
