"""How much each cell moves the rest of a field, and is moved by it.

In modes that are orthonormal over the area, with each variable in its own standard deviations, a
cell is a vector φ and a kick there becomes Rφ. The part of Rφ along φ is the kick fading in place.
The length of the rest is the root mean square of the response elsewhere, found with no sum over
cells. Rᵀ in place of R gives what the cell receives.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from xcausal.kernels.cells import Results
from xcausal.kernels.jit import Floats
from xcausal.kernels.mode_errors import Fit, quadratic, spread, variance
from xcausal.kernels.propagation import ROUNDING, Model, cases, stacked

#: The (direction, lag, mode, mode) stacks that `orthonormal_response` gives, in this order.
MATRICES = ("response", "bias", "steady", "plain", "loud", "shape")
_TINY = 1e-150


def orthonormal_response(*blocks: NDArray[Any]) -> Results:
    """What `to_strength` needs, for each season. Directions are outgoing, then incoming.

    The blocks are those of `Model`, the patterns' ``gram``, and which modes are ``distinct``.
    """
    return stacked([_orthonormal(Model(*case[:-2]), *case[-2:]) for case in cases(blocks)])


def _orthonormal(model: Model, gram: Floats, distinct: NDArray[Any]) -> Results:
    lags, modes = model.response.shape[:2]
    results = {name: np.full((2, lags - 1, modes, modes), np.nan) for name in MATRICES}
    results |= {"dof": np.full((2, lags - 1), np.nan), "basis": np.zeros((modes, modes))}
    # One cell cannot be told from its neighbours along modes of noise.
    used = np.flatnonzero(model.kept & (distinct > 0))
    if not len(used):
        return results
    root = np.linalg.cholesky(gram[np.ix_(used, used)]).T
    stretch = np.zeros((modes, modes))
    stretch[np.ix_(used, used)] = root
    results["basis"][np.ix_(used, used)] = np.linalg.inv(root)
    effects, causes = stretch[:, model.kept], results["basis"].T[:, model.kept]
    every = np.eye(modes)
    for lag, fit in enumerate(model.fits()):
        fit = fit.in_basis(effects, causes)
        for direction, side in enumerate((fit.adjoint(), fit)):
            errors = spread(side, every)
            parts = (side.response, side.bias, *errors[:3], _shape(side.adjoint()))
            for name, matrix in zip(MATRICES, parts, strict=True):
                results[name][direction, lag] = matrix
            results["dof"][direction, lag] = errors.dof
    return results


def _shape(fit: Fit) -> Floats:
    """How a cell's error is shared among the free modes: a covariance of trace 1."""
    size = np.linalg.norm(fit.fixed, axis=1)
    steady = spread(fit, np.diag(1 / np.maximum(size, _TINY))).steady
    return steady / max(np.trace(steady), _TINY)


def to_strength(
    pattern: NDArray[Any], pattern_error: NDArray[Any], *modal: Floats, alpha: float
) -> Results:
    """``outgoing``, ``incoming`` and their p-values, as (cell, *season).

    ``modal`` holds the rows of ``basis`` for this variable's modes, ``dof`` and the `MATRICES`.
    """
    basis, dof, *matrices = (part[0] for part in modal)
    size, p_value = np.empty((2, len(pattern), *dof.shape))
    for season in np.ndindex(dof.shape[:-2]):
        own = abs(basis[season]).any(axis=0)
        cells = pattern @ basis[season][:, own]
        errors = pattern_error.astype(float) ** 2 @ basis[season][:, own] ** 2
        for place in np.ndindex(dof.shape[-2:]):
            at = (*season, *place)
            found = _elsewhere(cells, errors, own, dof[at], *(matrix[at] for matrix in matrices))
            size[(slice(None), *at)], p_value[(slice(None), *at)] = found
    # Bonferroni's correction over the lags, so that an idle cell has exactly 0 but for alpha.
    p_value = np.minimum(p_value * dof.shape[-1], 1)
    total, least = np.where(p_value > alpha, 0, size).sum(axis=-1), p_value.min(axis=-1)
    absent = np.isnan(pattern[:, 0])
    total[absent] = least[absent] = np.nan
    return {
        "outgoing": total[..., 0],
        "incoming": total[..., 1],
        "outgoing_p_value": least[..., 0],
        "incoming_p_value": least[..., 1],
    }


def _elsewhere(
    cells: Floats, errors: Floats, own: NDArray[np.bool_], dof: float, *matrices: Floats
) -> tuple[Floats, Floats]:
    """The size of the response away from each cell, less its noise, and its p-value.

    ``cells`` and their squared ``errors`` are (cell, own mode). The noise is a sum of squares of
    Gaussians, and Satterthwaite's approximation gives its tail.
    """
    response, bias, steady, plain, loud, shape = matrices
    pairs = np.ix_(own, own)
    unit = cells / np.maximum(np.linalg.norm(cells, axis=1, keepdims=True), _TINY)

    def square_off_axis(matrix: Floats) -> Floats:
        moved = cells @ matrix[own]
        along = np.einsum("cm,cm->c", moved[:, own], unit)
        return (np.einsum("cm,cm->c", moved, moved) - along**2).clip(0)

    along = quadratic(unit, shape[pairs])
    total = variance(cells, steady[pairs], plain[pairs], loud[pairs])
    squares = (shape**2).sum() - 2 * quadratic(unit, (shape @ shape)[pairs]) + along**2
    # Chance in a cell's pattern borrows the response of modes that the cell has no part in.
    fading = quadratic(unit, response[pairs])[:, None]
    borrowed = (response[own] ** 2).sum(axis=1) - 2 * fading * response.diagonal()[own] + fading**2
    borrowed -= (unit @ response[pairs].T - fading * unit) ** 2
    rest = np.einsum("cm,cm->c", errors, borrowed.clip(0)) + square_off_axis(bias)
    rest += ROUNDING**2 * np.einsum("cm,cm->c", cells, cells) + _TINY

    noise = total * (1 - along).clip(0) + rest
    terms = (noise / (total * np.sqrt(squares.clip(0)) + rest)) ** 2
    square = square_off_axis(response)
    return np.sqrt((square - noise).clip(0)), fdtrc(np.maximum(terms, 1), dof, square / noise)
