"""Least squares with a roughness penalty and a sign for each weight, solved exactly.

    minimise gᵀ(G + λΩ)g − 2cᵀg    subject to signs[i]·g[i] ≥ 0

The method is block principal pivoting: guess which weights are off their bound, solve for those,
and move every weight that breaks an optimality condition to the other set. Where that cycles, as
for a very smooth x, Lawson and Hanson's descent takes over.
"""

import math
from typing import NamedTuple

import numpy as np

from xcausal.kernels.jit import Floats, Integers, Mask, inner
from xcausal.kernels.linalg import (
    back_substitute,
    dot,
    factor,
    fill,
    forward_substitute,
    set_scaled,
    subtract_rows,
)

#: At this λ for each row g is a straight line. Beyond it, rounding would swamp the data.
STIFFEST = 1e10


class Problem(NamedTuple):
    """One cell's problem, and room to solve it. The solver's state carries over as a warm start."""

    gram: Floats
    cross: Floats
    #: Ω, which has five diagonals.
    penalty: Floats
    #: +1, −1, or 0 for a weight without a bound.
    signs: Floats
    g: Floats
    #: The weights that are off their bound, as a mask and as a list.
    free: Mask
    members: Integers
    #: The Cholesky factor of the free weights' equations.
    root: Floats
    #: (3, weight)
    scratch: Floats


def new_problem(size: int) -> Problem:
    second_difference = np.diff(np.eye(size), 2, axis=0)
    return Problem(
        gram=np.empty((size, size)),
        cross=np.empty(size),
        penalty=second_difference.T @ second_difference,
        signs=np.empty(size),
        g=np.empty(size),
        free=np.empty(size, bool),
        members=np.empty(size, np.intp),
        root=np.empty((size, size + 1)),
        scratch=np.empty((3, size)),
    )


@inner
def roughness(g: Floats) -> float:
    result = 0.0
    for i in range(len(g) - 2):
        result += (g[i] - 2 * g[i + 1] + g[i + 2]) ** 2
    return result


@inner
def _penalty_gradient(penalty: Floats, g: Floats, i: int) -> float:
    result = 0.0
    for j in range(max(i - 2, 0), min(i + 3, len(g))):
        result += penalty[i, j] * g[j]
    return result


@inner
def solve(problem: Problem, smoothing: float) -> int:
    """Set ``problem.g``. Return the number of free weights, or −1 if they are singular."""
    gram, cross, penalty, signs, g, free, members, root, scratch = problem
    size, slack = len(g), scratch[1]
    tolerance = 1e-12 * math.sqrt(dot(cross, cross))
    fewest, patience, best = size + 1, 5, -math.inf
    fill(scratch[2], 0.0)
    for _ in range(50 * size):
        count = 0
        for i in range(size):
            members[count] = i
            count += free[i]
        for a in range(count):
            source, row, later = gram[members[a]], root[a, a:count], members[a:count]
            for b in range(len(row)):
                row[b] = source[np.uintp(later[b])]
            for b in range(min(3, len(row))):
                row[b] += smoothing * penalty[members[a], later[b]]
            root[a, count] = cross[members[a]]
        if factor(root, count, count + 1, 1e-12 * gram[0, 0] + 1e-15 * smoothing) < count:
            return -1
        solution = scratch[0, :count]
        for a in range(count):
            solution[a] = root[a, count]
        back_substitute(root, solution)
        fill(g, 0.0)
        for a in range(count):
            g[members[a]] = solution[a]

        if count < size:
            set_scaled(slack, 1.0, cross)
            subtract_rows(slack, g, gram, 0)
        broken = 0
        for i in range(size):
            if free[i]:
                breaks = signs[i] * g[i] < 0
            else:
                pull = slack[i] - smoothing * _penalty_gradient(penalty, g, i)
                slack[i], breaks = signs[i] * pull, signs[i] * pull > tolerance
            scratch[0, i] = breaks
            broken += breaks
        if broken == 0:
            return count
        if patience > 0:
            fewest, patience = (broken, 5) if broken < fewest else (fewest, patience - 1)
            for i in range(size):
                free[i] ^= scratch[0, i] > 0
        elif _advance(problem):
            # Only rounding error can stop the descent.
            if dot(cross, g) <= best:
                return count
            best, keenest = dot(cross, g), -1
            for i in range(size):
                if not free[i] and (keenest < 0 or slack[i] > slack[keenest]):
                    keenest = i
            free[keenest] = True
    return -1


@inner
def _advance(problem: Problem) -> bool:
    """Move the feasible point toward g. Return whether it got there, or bind what stopped it."""
    signs, g, free, point = problem.signs, problem.g, problem.free, problem.scratch[2]
    step, blocking = 1.0, -1
    for i in range(len(g)):
        if signs[i] * g[i] < 0 and point[i] / (point[i] - g[i]) <= step:
            step, blocking = point[i] / (point[i] - g[i]), i
    for i in range(len(g)):
        point[i] += step * (g[i] - point[i])
        if i == blocking or (signs[i] * g[i] < 0 and signs[i] * point[i] <= 0):
            point[i], free[i] = 0.0, False
    return blocking < 0


@inner
def solve_within(problem: Problem, limit: float, start: float) -> float:
    """Solve with the roughness at most ``limit``. Return the multiplier λ, or NaN if singular.

    1/√E is close to linear in λ, so Newton's method needs few steps. A bracket keeps it safe where
    the free set changes.
    """
    smoothing, low, high, tried_zero = start, 0.0, math.inf, False
    stiffest = STIFFEST * max(problem.gram[0, 0], start)
    for _ in range(200):
        smoothing = min(smoothing, stiffest)
        count = solve(problem, smoothing)
        if count < 0:
            if smoothing > 0:
                return np.nan
            smoothing = high / 100
            continue
        found = roughness(problem.g)
        if abs(found - limit) <= 1e-9 * limit or (found < limit and smoothing == 0):
            break
        low, high = (smoothing, high) if found > limit else (low, smoothing)
        if high - low <= 1e-12 * low or low >= stiffest:
            break
        pull = problem.scratch[0, :count]
        for a in range(count):
            pull[a] = _penalty_gradient(problem.penalty, problem.g, problem.members[a])
        forward_substitute(problem.root, pull)
        smoothing += (math.sqrt(found / limit) - 1) * found / dot(pull, pull)
        if not low < smoothing < high:
            if low == 0 and not tried_zero:
                smoothing, tried_zero = 0.0, True
            else:
                smoothing = max(math.sqrt(low * high), high / 100) if high < math.inf else 10 * low
    return smoothing
