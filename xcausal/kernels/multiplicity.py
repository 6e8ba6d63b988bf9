"""Allowing for many tests: among the lags of one pair, and across a map. Free of numba."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

#: How lag 1, the later lags and the same step share alpha.
DIRECT_SHARE, INDIRECT_SHARE, SYNCHRONOUS_SHARE = 0.5, 0.3, 0.2


@cache
def lag_penalties(max_lag: int) -> NDArray[np.float64]:
    """(lag,): the factors on a pair's p-values that let its tests share alpha."""
    # Short paths are the likeliest, so early lags get most of the share.
    later = 1 / np.arange(1, max_lag)
    shares = np.r_[SYNCHRONOUS_SHARE, DIRECT_SHARE, INDIRECT_SHARE * later / later.sum()]
    return shares.sum() / shares


def discovery_threshold(p_values: NDArray, q: float, axes: int) -> NDArray[np.float64]:
    """Benjamini and Hochberg's threshold for the family in the last ``axes`` axes.

    It is q·k/n for the largest k at which the k-th smallest of n p-values is no larger, and 0 if
    there is no such k. NaN is no test.
    """
    ranked = np.sort(p_values.reshape(*p_values.shape[: p_values.ndim - axes], -1), axis=-1)
    tests = (~np.isnan(ranked)).sum(axis=-1, keepdims=True)
    limits = q * np.arange(1, ranked.shape[-1] + 1) / np.maximum(tests, 1)
    return limits.max(axis=-1, where=ranked <= limits, initial=0.0)
