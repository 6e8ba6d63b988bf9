"""From a pattern to modes, through their response, and back to maps.

With P the (cell, mode) patterns and W the cells' shares of the area, a perturbation p has the
components b = (PᵀWP)⁻¹PᵀWp, and the field answers with P R(t) b. The mean of a target m answers to
a kick in the modes with aᵀR(t), where a = PᵀWm / Σ W|m|.
"""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.cells import Results
from xcausal.kernels.jit import Floats, Mask
from xcausal.kernels.mode_errors import Fit, fits, spread, two_sided_p, variance

#: A pattern is mostly outside the modes if they represent less than this share of it.
LEAST_REPRESENTED = 0.5
#: Maps are sums over modes, so they are no more precise than this share of their terms.
ROUNDING = 1e-6


class Model(NamedTuple):
    """One season of a field's response. Modes that the field lacks are NaN."""

    #: (mode, *pool, stamp), and each stamp's step and whether kicks fall on it.
    components: NDArray[Any]
    steps: NDArray[Any]
    in_season: NDArray[Any]
    #: (lag, mode, mode) and (mode, mode).
    response: NDArray[Any]
    degree: NDArray[Any]
    #: (mode,): the ridge's addition to C(0).
    penalty: NDArray[Any]

    @property
    def kept(self) -> Mask:
        return np.isfinite(self.response[0].diagonal())

    def fits(self) -> Iterator[Fit]:
        """Those of the modes that are ``kept``."""
        kept = np.flatnonzero(self.kept)
        return fits(
            self.components[kept].reshape(len(kept), -1, len(self.steps)),
            self.steps,
            self.in_season.astype(bool),
            self.response[:, kept[:, None], kept].astype(float),
            self.penalty[kept],
        )


def cases(blocks: tuple[NDArray[Any], ...]) -> Iterator[tuple[NDArray[Any], ...]]:
    """The blocks of each season and pattern in turn. A block of length 1 serves all."""
    for case in range(max(map(len, blocks))):
        yield tuple(block[case % len(block)] for block in blocks)


def stacked(results: list[Results]) -> Results:
    return {name: np.stack([one[name] for one in results]) for name in results[0]}


def overlaps(pattern: NDArray[Any], weight: NDArray[Any]) -> Results:
    """``gram`` PᵀWP, over a batch of cells."""
    pattern = np.nan_to_num(pattern.astype(float))
    return {"gram": (pattern.T * weight) @ pattern}


def project(pattern: NDArray[Any], weight: NDArray[Any], values: NDArray[Any]) -> Results:
    """``overlap`` PᵀWp, ``square`` pᵀWp and ``size`` Σ W|p|, over a batch of cells."""
    values = np.broadcast_to(np.where(np.isfinite(values), values, 0).astype(float), len(pattern))
    weighted = weight * values
    return {
        "overlap": weighted @ np.nan_to_num(pattern.astype(float)),
        "square": np.array(weighted @ values),
        "size": np.array(abs(weighted).sum()),
    }


def inverse_gram(gram: Floats) -> Floats:
    """The inverse among the modes that have a pattern, whatever their sizes."""
    length = np.sqrt(gram.diagonal())
    scale = np.divide(1, length, out=np.zeros_like(length), where=length > 0)
    return np.linalg.pinv(gram * np.outer(scale, scale), hermitian=True) * np.outer(scale, scale)


def propagate(*blocks: NDArray[Any], adjoint: bool) -> Results:
    """What `to_maps` needs, for each case, from the blocks of `Model` and then of `_propagate`."""
    split = len(Model._fields)
    return stacked([_propagate(Model(*c[:split]), adjoint, *c[split:]) for c in cases(blocks)])


def _propagate(
    model: Model, adjoint: bool, gram: Floats, overlap: Floats, square: Floats, size: Floats
) -> Results:
    """Every variable's ``gram`` is in units of its variance, and ``overlap`` and ``square`` too."""
    inverse = inverse_gram(gram)
    represented = float(overlap @ inverse @ overlap / square) if square > 0 else np.nan
    lags, modes = model.response.shape[:2]
    results: Results = {name: np.zeros((lags, modes)) for name in ("amplitude", "bias")}
    results |= {name: np.zeros((lags, modes, modes)) for name in ("steady", "plain", "loud")}
    results |= {"dof": np.full(lags, np.inf), "degree": np.zeros(modes)}
    kept = model.kept
    if not (kept.any() and square > 0):
        results = {name: values * np.nan for name, values in results.items()}
    else:
        # A map's cells are the effects of a kick, or the causes of a target's change.
        vector = (overlap / size if adjoint else inverse @ overlap)[kept]
        basis = (inverse if adjoint else np.eye(modes))[:, kept]
        degree = model.degree[np.ix_(kept, kept)]
        results["degree"] = basis @ (degree.T if adjoint else degree) @ vector
        results["amplitude"][0] = basis @ vector
        for lag, fit in enumerate(model.fits(), 1):
            fit = fit.adjoint() if adjoint else fit
            errors = spread(fit, vector[None])
            results["amplitude"][lag] = basis @ fit.response @ vector
            results["bias"][lag], results["dof"][lag] = basis @ fit.bias @ vector, errors.dof
            for name in ("steady", "plain", "loud"):
                results[name][lag] = basis @ getattr(errors, name) @ basis.T
    if kept.any() and not represented >= LEAST_REPRESENTED:
        _warn("target" if adjoint else "pattern", represented)
    return results | {"represented": np.array(represented)}


def _warn(what: str, represented: float) -> None:
    message = (
        f"The modes represent only {represented:.0%} of the {what}, and the result is about that "
        f"part alone, which lag 0 shows. Keep more modes, or use a broader and smoother {what}."
    )
    if np.isnan(represented):
        message = f"The {what} is zero in every cell that has data, so the result is NaN."
    warnings.warn(message, stacklevel=2)


def to_maps(pattern: NDArray[Any], pattern_error: NDArray[Any], *modal: Floats) -> Results:
    """Maps (cell, *case, lag) of one variable, from its part of what `propagate` gives."""
    pattern, squared_error = pattern.astype(float), pattern_error.astype(float) ** 2
    amplitude, bias, steady, plain, loud, dof, degree = (part[0] for part in modal)
    estimate = np.tensordot(pattern, amplitude, (1, -1))
    # A cell outside a mode still has a pattern by chance, and would seem to share its response.
    squares = np.tensordot(squared_error + (ROUNDING * pattern) ** 2, amplitude**2, (1, -1))
    squares += np.tensordot(pattern, bias, (1, -1)) ** 2
    for at in np.ndindex(dof.shape):
        squares[(slice(None), *at)] += variance(pattern, steady[at], plain[at], loud[at])
    error = np.sqrt(squares)
    return {
        "response": estimate,
        "standard_error": error,
        "p_value": two_sided_p(estimate, error, dof),
        "degree": np.tensordot(pattern, degree, (1, -1)),
        "degree_sum": estimate[..., 1:].sum(axis=-1),
    }
