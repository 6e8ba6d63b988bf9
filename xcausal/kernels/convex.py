"""The same problem as the native solver's, handed to cvxpy together with the user's constraints."""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from xcausal.kernels.jit import Floats
from xcausal.kernels.weights import Demands, Equations, Weights, fit_weights

# cvxpy keeps global state while it compiles a problem.
_LOCK = threading.Lock()
_TOLERANCES = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-8}


def fit_with_cvxpy(
    equations: Equations, demands: Demands, units: Floats, constraints: Callable[[Any], Any] | None
) -> Weights:
    """``units`` turns each cell's standardised g into the g that ``constraints`` sees."""
    smoothing = demands.smoothing
    if (np.isnan(smoothing) & np.isnan(demands.limit)).any():
        smoothing = fit_weights(equations, demands).smoothing
    cells, size = equations.cross.shape
    weights = Weights(np.full((cells, size), np.nan), np.full(cells, np.nan), np.zeros(cells, int))
    for cell in np.flatnonzero(np.isfinite(smoothing) | np.isfinite(demands.limit)):
        gram, rows = equations.gram[cell % len(equations.gram)], equations.samples[cell]
        best = np.inf
        for choice, signs in enumerate(demands.signs[: demands.choices[cell]]):
            with _LOCK:
                cost, g, weight = _solve(
                    gram / rows, equations.cross[cell] / rows, signs, smoothing[cell] / rows,
                    demands.limit[cell], units[cell], constraints,
                )  # fmt: skip
            if cost < best:
                best, weights.g[cell], weights.choice[cell] = cost, g, choice
                weights.smoothing[cell] = weight * rows
    return weights


def _solve(
    gram: Floats,
    cross: Floats,
    signs: Floats,
    smoothing: float,
    limit: float,
    unit: float,
    constraints: Callable[[Any], Any] | None,
) -> tuple[float, Floats, float]:
    """The objective, g and λ. The objective is infinite if there is no solution."""
    g = cp.Variable(len(cross))
    curvature = np.diff(np.eye(len(cross)), 2, axis=0)
    rules = [cp.multiply(signs, g) >= 0] if signs.any() else []
    limited = np.isfinite(limit) and len(curvature) > 0
    if limited:
        rules.append(smooth := cp.norm(curvature / limit**0.5 @ g) <= 1)
    else:
        smoothing = float(np.nan_to_num(smoothing))
        gram = gram + smoothing * curvature.T @ curvature
    if constraints is not None:
        theirs = constraints(unit * g)
        rules += [theirs] if isinstance(theirs, cp.Constraint) else list(theirs)
    objective = cp.quad_form(g, cp.psd_wrap((gram + gram.T) / 2)) - 2 * cross @ g
    problem = cp.Problem(cp.Minimize(objective), rules)
    with warnings.catch_warnings():
        # The tolerances ask for more than it can always prove, which it reports as inaccuracy.
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        try:
            problem.solve(solver=cp.CLARABEL, accept_unknown=True, **_TOLERANCES)
        except cp.SolverError:
            return np.inf, cross, np.nan
    if g.value is None:
        return np.inf, cross, np.nan
    # An interior-point method leaves dust of either sign on the bounds.
    solution = np.asarray(g.value, float)
    solution[signs * solution < 0] = 0
    weight = float(smooth.dual_value) / (2 * limit) if limited else smoothing
    return np.asarray(problem.value).item(), solution, weight
