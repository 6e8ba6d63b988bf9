"""Pooled runs that share a forced signal repeat each other, and are worth fewer independent ones.

If two series correlate between runs by ρ₁ and ρ₂, the variance of their product's sum over m runs
grows by the factor 1 + (m − 1)·ρ₁·ρ₂, which surveys call the design effect.
"""

import numpy as np

from xcausal.kernels.jit import Floats, Mask
from xcausal.kernels.linalg import invert


def design_effect(one: Floats, other: Floats, runs: int) -> Floats:
    """Of two centred (…, time) series of several runs, with 0 in their gaps. They broadcast."""
    return 1 + _shared(one, runs) * _shared(other, runs) / (runs - 1)


def _shared(series: Floats, runs: int) -> Floats:
    """(m − 1)·ρ, or 0 within its sampling error."""
    sums = series.reshape(*series.shape[:-1], runs, series.shape[-1] // runs).sum(axis=-2)
    squares = np.maximum(np.einsum("...t,...t->...", series, series), 1e-300)
    error = np.sqrt(2 / np.maximum((sums != 0).sum(axis=-1), 1))
    return np.fmax((sums**2).sum(axis=-1) / squares - 1 - 2 * error, 0)


def state_design_effect(series: Floats, starts: Mask, complete: Mask, runs: int) -> Floats:
    """(cell, effect, cause): of each one-step residual with the part of a cause that is its own."""
    pairs = (starts & np.roll(complete, -1, axis=1))[:, None]
    count = np.maximum(pairs.sum(axis=2, keepdims=True), 1)
    early, late = series * pairs, np.roll(series, -1, axis=2) * pairs
    for each in (early, late):
        each -= each.sum(axis=2, keepdims=True) / count * pairs
    own = np.ascontiguousarray(invert(early @ early.swapaxes(1, 2))[0]) @ early
    late -= late @ own.swapaxes(1, 2) @ early
    return design_effect(late[:, :, None], own[:, None], runs)
