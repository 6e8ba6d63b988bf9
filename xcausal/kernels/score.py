"""The general fluctuation-response relation, R(t) = −⟨x(t) s(x(0))ᵀ⟩ with the score s = ∇ln p.

A true score has −⟨x sᵀ⟩ = I. Dividing by the sample's own value of that product,

    R(t) = cov(x(t), s) cov(x(0), s)⁻¹,

makes R(0) exact and cancels most of the sampling error. A linear score gives C(t) C(0)⁻¹ itself.

An estimated score is the polynomial that is nearest to the true one in the mean square, which
integration by parts finds without knowing p (score matching). All sums are kept by block of time:
leaving out one block after another picks the polynomial's degree and gives the standard errors.
"""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from xcausal.kernels.cells import Results
from xcausal.kernels.flags import Status
from xcausal.kernels.jit import Floats, Integers, Mask
from xcausal.kernels.linalg import invert
from xcausal.kernels.options import Score
from xcausal.kernels.tile import Tile

MAX_DEGREE, MAX_TERMS, ROWS_PER_TERM = 5, 130, 50
FEWEST_BLOCKS, MOST_BLOCKS = 8, 64
#: A block spans this many times the longest lag, so that blocks are nearly independent.
BLOCK_LAGS = 5

#: Takes steps, and returns the (step, term) values there of functions of the state. The first is 1.
Terms = Callable[[Integers], Floats]


def with_score(
    tile: Tile, starts: Mask, status: NDArray[np.int8], lags: int, score: Score
) -> Results:
    """The standardised results that replace the linear ones, at lags 0 … ``lags`` − 1.

    A cell is singular if the score is not finite there, or does not span the state.
    """
    cells, size, _ = tile.values.shape
    response, error, p_value = np.zeros((3, cells, lags, size, size))
    for cell in np.flatnonzero(status == Status.OK):
        state, steps = np.ascontiguousarray(tile.values[cell].T), np.flatnonzero(starts[cell])
        count = min(len(steps) / (BLOCK_LAGS * lags), len(steps) ** 0.5 / 2, MOST_BLOCKS)
        blocks = np.array_split(steps, min(len(steps), max(int(count), FEWEST_BLOCKS)))
        if callable(score):
            terms, weights = _given(score, state, tile.scale[cell], tile.mean[cell])
        else:
            terms, weights = _matched(state, blocks)
        sums = np.array([_lagged_sums(state, block, terms(block), lags) for block in blocks])
        estimates = _solve(_jackknife(sums), weights)
        response[cell] = estimates[0]
        error[cell] = np.sqrt((len(blocks) - 1) * estimates[1:].var(axis=0))
        statistic = abs(response[cell]) / np.maximum(error[cell], 1e-100)
        p_value[cell] = 2 * stdtr(len(blocks) - 1, -statistic)
    failed = np.isnan(error).any(axis=(1, 2, 3))
    response[failed] = 0
    response[:, 0], error[:, 0], p_value[:, 0] = np.eye(size), 0, 1 - np.eye(size)
    return {
        "response": response,
        "standard_error": error,
        "p_value": p_value,
        "degree_sum": response[:, 1:].sum(axis=1),
        "spectral_radius": abs(np.linalg.eigvals(response[:, 1])).max(axis=1),
        "status": np.where(failed, np.int8(Status.SINGULAR), status),
        # Both rest on linear dynamics.
        "degree": np.full((cells, size, size), np.nan),
        "markov_p_value": np.full(cells, np.nan),
    }


def _jackknife(sums: Floats) -> Floats:
    """From (block, …) sums: the total, and then the total without each block in turn."""
    total = sums.sum(axis=0)
    return np.concatenate([total[None], total - sums])


def _lagged_sums(state: Floats, steps: Integers, terms: Floats, lags: int) -> Floats:
    """(lag, row, term): Σ [1, x(s), x(s + lag)] times the terms at s, over the complete pairs."""
    earlier = np.c_[np.ones(len(steps)), state[steps]].T
    whole, sums = earlier @ terms, []
    for lag in range(lags):
        later = state.take(steps + lag, axis=0, mode="clip")
        lost = np.flatnonzero((steps + lag >= len(state)) | np.isnan(later @ np.ones(len(later.T))))
        later[lost] = 0
        sums.append(np.r_[whole - earlier[:, lost] @ terms[lost], later.T @ terms])
    return np.array(sums)


def _solve(sums: Floats, weights: Floats) -> Floats:
    """(sample, lag, effect, cause) responses, where the score is terms @ weights."""
    means = sums[..., :1, :] / np.maximum(sums[..., :1, :1], 1)
    covariance = (sums[..., 1:, :] - sums[..., 1:, :1] * means) @ weights[:, None]
    earlier, later = np.split(covariance, 2, axis=-2)
    # Through the normal equations, since `invert` survives a singular matrix.
    turned = earlier.swapaxes(-2, -1)
    return later @ turned @ invert(earlier @ turned)[0]


def _given(
    score: Callable[[Floats], Floats], state: Floats, scale: Floats, mean: Floats
) -> tuple[Terms, Floats]:
    def terms(steps: Integers) -> Floats:
        values = np.asarray(score(state[steps] * scale + mean), float)
        if values.shape != (len(steps), len(scale)):
            raise ValueError(
                f"score was given (sample, variable) states of shape {(len(steps), len(scale))} "
                f"and returned shape {values.shape}. It must return ∇ln p, in the same shape."
            )
        return np.c_[np.ones(len(steps)), np.where(np.isfinite(values), values * scale, np.nan)]

    return terms, np.eye(len(scale) + 1)[None, :, 1:]


def _matched(state: Floats, blocks: list[Integers]) -> tuple[Terms, Floats]:
    """Monomials of the whitened state, and their (sample, term, variable) weights in the score."""
    sample, size = state[np.concatenate(blocks)], state.shape[1]
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T)))
    white = (state - sample.mean(axis=0)) @ (axes / np.sqrt(variances))

    most = min(MAX_TERMS, len(sample) / ROWS_PER_TERM)
    degrees = [d for d in range(1, MAX_DEGREE + 1) if d == 1 or math.comb(size + d, d) <= most]
    factors = [
        f for d in range(degrees[-1] + 1) for f in combinations_with_replacement(range(size), d)
    ]
    position = {f: term for term, f in enumerate(factors)}

    def monomials(steps: Integers, count: int) -> Floats:
        values, at = np.ones((count, len(steps))), white[steps].T.copy()
        for term, f in enumerate(factors[1:count], 1):
            values[term] = values[position[f[:-1]]] * at[f[-1]]
        return values.T

    gram = np.array([(v := monomials(block, len(factors))).T @ v for block in blocks])
    # Each derivative of a monomial is a lower one, whose sum is in the Gram matrix's first row.
    slopes = np.zeros((len(blocks), len(factors), size))
    for term, f in enumerate(factors):
        for k, variable in enumerate(f):
            slopes[:, term, variable] += gram[:, 0, position[f[:k] + f[k + 1 :]]]

    fits, losses = [], []
    for count in (math.comb(size + d, d) for d in degrees):
        products, gradients = gram[:, :count, :count], slopes[:, :count]
        fits.append(-invert(_jackknife(products))[0] @ _jackknife(gradients))
        unseen = fits[-1][1:]
        losses.append((unseen * (products @ unseen / 2 + gradients)).sum(axis=(1, 2)))
    weights = fits[_simplest_adequate(np.array(losses))]
    return lambda steps: monomials(steps, weights.shape[1]), weights


def _simplest_adequate(losses: Floats) -> int:
    """The first of (model, block) losses that is within a standard error of the best."""
    excess = losses - losses[np.nan_to_num(losses.sum(axis=1), nan=np.inf).argmin()]
    error = excess.std(axis=1, ddof=1) / losses.shape[1] ** 0.5
    return int(np.argmax(excess.mean(axis=1) <= error))
