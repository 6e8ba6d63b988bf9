"""The weights g of each cell: which signs they take, and how smooth they are."""

import math
from typing import NamedTuple

import numpy as np

from xcausal.kernels.active_set import (
    STIFFEST,
    Problem,
    new_problem,
    roughness,
    solve,
    solve_within,
)
from xcausal.kernels.jit import Floats, Integers, compiled, inner
from xcausal.kernels.linalg import dot, fill, set_scaled

#: λ for each row, at which the signs are chosen and the search begins.
START = 0.3
#: The share of the free weights that count as parameters. It gave the least error in simulations.
EFFECTIVE = 0.22


class Equations(NamedTuple):
    """Normal equations in standardised units. ``gram`` may have one cell for all."""

    gram: Floats
    cross: Floats
    #: (cell,): the centred sum of squares of y, and the number of rows.
    squares: Floats
    samples: Floats


class Demands(NamedTuple):
    #: (choice, weight): patterns of signs. Cell i may take any of the first ``choices[i]``.
    signs: Floats
    choices: Integers
    #: (cell,): λ, or NaN to choose it.
    smoothing: Floats
    #: (cell,): E₀, or NaN for none.
    limit: Floats


class Weights(NamedTuple):
    #: (cell, weight), NaN where the equations are singular.
    g: Floats
    #: (cell,): the λ used, and the pattern of signs chosen.
    smoothing: Floats
    choice: Integers


def fit_weights(equations: Equations, demands: Demands) -> Weights:
    cells, size = equations.cross.shape
    weights = Weights(np.empty((cells, size)), np.empty(cells), np.empty(cells, np.intp))
    equations = Equations._make(map(np.ascontiguousarray, equations))
    _fit(*equations, *demands, new_problem(size), *weights)
    return weights


@compiled
def _fit(
    gram: Floats,
    cross: Floats,
    squares: Floats,
    count: Floats,
    signs: Floats,
    choices: Integers,
    smoothing: Floats,
    limit: Floats,
    problem: Problem,
    g: Floats,
    used: Floats,
    chosen: Integers,
) -> None:
    size = cross.shape[1]
    for cell in range(len(cross)):
        for i in range(size if cell < len(gram) else 0):
            set_scaled(problem.gram[i], 1.0, gram[cell, i])
        set_scaled(problem.cross, 1.0, cross[cell])
        limited, automatic = limit[cell] == limit[cell], smoothing[cell] != smoothing[cell]
        start = START * count[cell] if limited or automatic else smoothing[cell]
        start = min(start, STIFFEST * count[cell])
        best, used[cell], chosen[cell] = -math.inf, np.nan, 0
        for choice in range(choices[cell]):
            _start_from(problem, signs[choice], problem.cross)
            if limited:
                weight = solve_within(problem, limit[cell], start)
            else:
                weight = start if solve(problem, start) >= 0 else np.nan
            # What the fit takes off the objective, in which a limit on roughness costs nothing.
            gain = dot(problem.cross, problem.g) + weight * roughness(problem.g) * limited
            if not gain <= best:
                best, used[cell], chosen[cell] = gain if gain == gain else math.inf, weight, choice
                set_scaled(g[cell], 1.0, problem.g)
        if automatic and not limited and used[cell] == used[cell]:
            _start_from(problem, signs[chosen[cell]], g[cell])
            set_scaled(problem.g, 1.0, g[cell])
            used[cell] = _tune(problem, start, squares[cell], count[cell])
            set_scaled(g[cell], 1.0, problem.g)
        if used[cell] != used[cell]:
            fill(g[cell], np.nan)


@inner
def _start_from(problem: Problem, signs: Floats, guess: Floats) -> None:
    for i in range(len(signs)):
        problem.signs[i], problem.free[i] = signs[i], signs[i] == 0 or signs[i] * guess[i] > 0


@inner
def _tune(problem: Problem, smoothing: float, squares: float, count: float) -> float:
    """Move λ toward σ²·(effective weights)/E, where the marginal likelihood is stationary.

    Only weights off their bound count, and less so the sparser g is: the bound already does the
    smoothing there, and more would blur a sharp delay.
    """
    size = len(problem.g)
    for _ in range(3):
        rough, free = roughness(problem.g), 0
        if rough == 0:
            break
        for i in range(size):
            free += problem.free[i]
        residual = max(squares - dot(problem.cross, problem.g) - smoothing * rough, 0.0)
        target = EFFECTIVE * free**2 / size * residual / count / rough
        # Overshooting a little saves steps, since E falls as λ grows.
        step = min(max((target / smoothing) ** 1.3, 1e-3), 1e2)
        if 0.7 < step < 1.4:
            break
        smoothing *= step
        if solve(problem, smoothing) < 0:
            return np.nan
    return smoothing
