"""Tail probabilities, cheap enough to take hundreds in every cell."""

import math

import numpy as np

from xcausal.kernels.jit import Floats, inner

_PER_UNIT, _TABULATED = 512, 8
_TABLE = np.array([math.erfc(i / _PER_UNIT / 2**0.5) for i in range(_PER_UNIT * _TABULATED + 1)])


@inner
def normal_tails(z: float) -> float:
    """P(|Z| > |z|), to within 4e-5 of itself."""
    position = abs(z) * _PER_UNIT
    if not position < _PER_UNIT * _TABULATED:
        return math.erfc(abs(z) / math.sqrt(2))
    i = int(position)
    return _TABLE[i] + (position - i) * (_TABLE[i + 1] - _TABLE[i])


@inner
def normal_score(t: float, dof: float, heaviness: float) -> float:
    """The normal deviate with about the tail of Student's t ≥ 0, erring toward 0 far out.

    ``heaviness`` is the skewness of the statistic, or its like. As in Bernstein's inequality, it
    turns the far tail from Gaussian to exponential.
    """
    share = 1 / dof
    return (1 - 0.25 * share) * t / math.sqrt(1 + t * (0.5 * t * share + heaviness / 3))


@inner
def information(r_squared: float) -> float:
    """−ln(1 − r²). Times the degrees of freedom, it is the square of a normal score."""
    return -math.log1p(-r_squared) if r_squared > 0.01 else r_squared * (1 + r_squared / 2)


@inner
def surprise(z_squared: float) -> float:
    """1/p for a normal score. A weighted mean of these pools tests that overlap in any way."""
    return 1 / max(normal_tails(math.sqrt(z_squared)), 1e-300)


def pooled_p_value(mean_surprise: Floats) -> Floats:
    """The p-value of a weighted mean of 1/p.

    Far out it is the reciprocal, however the tests correlate. Nearer in, the tests that found
    nothing add about the logarithm of their number. The amount taken off for that gives a level of
    5% on long records of white noise.
    """
    return 1 / (1 + np.logaddexp(0, mean_surprise - 8.5))
