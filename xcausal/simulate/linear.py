"""Linear Markov systems, in discrete and in continuous time."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from xcausal.simulate.layout import Array
from xcausal.simulate.system import System

_MATRIX = ("effect", "cause")


class Markov(System):
    """x(t+1) = A x(t) + B η(t), with independent standard normal η (eq. 4).

    Parameters
    ----------
    a
        The square matrix A: ``a[k, j]`` is the effect of j on k. A DataArray has the dimensions
        ``effect`` and ``cause``, and any others give each cell of a grid its own system.
    b
        The matrix B, given in the same way, or a number for a multiple of the identity.
    names
        The variables. By default the labels of ``effect``; otherwise x, y, z or x1, x2, ….

    Examples
    --------
    >>> from xcausal import simulate
    >>> list(simulate.Markov([[0.5, 0.0], [0.4, 0.5]], names=["rain", "flow"]).run(1000))
    ['rain', 'flow']
    """

    def __init__(
        self, a: ArrayLike, b: ArrayLike = 1.0, *, names: Sequence[str] | None = None
    ) -> None:
        from scipy.linalg import solve_discrete_lyapunov

        self._step, noise = self._read(a, b, names)
        radius = abs(np.linalg.eigvals(self._step)).max()
        if radius >= 1:
            raise ValueError(
                f"The spectral radius of A is {radius:.4g}. A stationary system needs less than 1."
            )
        covariance = np.array(list(map(solve_discrete_lyapunov, self._step, noise)))
        self._noise, self._spread = _root(noise), _root(covariance)

    def _read(self, a: ArrayLike, b: ArrayLike, names: Sequence[str] | None) -> tuple[Array, Array]:
        """Set the names and the cells; return A and BBᵀ, each (cell, n, n)."""
        matrix = _labelled(a, "The system's matrix")
        size = matrix.sizes["effect"]
        if matrix.sizes["cause"] != size:
            raise ValueError(f"The system's matrix must be square, not {matrix.shape[-2:]}.")
        mixing = _labelled(np.multiply(b, np.eye(size)) if np.ndim(b) == 0 else b, "B")
        if mixing.sizes["effect"] != size:
            raise ValueError(f"B must have {size} rows, not {mixing.sizes['effect']}.")

        if names is None and "effect" in matrix.coords:
            names = [str(label) for label in matrix.effect.values]
        elif names is None:
            names = "xyz"[:size] if size <= 3 else [f"x{k + 1}" for k in range(size)]
        if len(names) != size or len(set(names)) != size:
            raise ValueError(f"names must be {size} different names, not {names!r}.")
        self.names = tuple(names)

        matrix, mixing = xr.align(matrix, mixing, join="exact", exclude=["cause"])
        matrix, mixing = xr.broadcast(matrix, mixing, exclude=_MATRIX)
        self._cells = matrix.isel(effect=0, cause=0, drop=True)
        self._cells = self._cells.drop_vars([k for k, v in matrix.coords.items() if not v.dims])
        first, second = (
            m.transpose(*self._cells.dims, *_MATRIX).values.reshape(self._cells.size, size, -1)
            for m in (matrix, mixing)
        )
        return np.array(first, order="C"), second @ second.swapaxes(1, 2)

    def _stationary(self, copies: int, rng: np.random.Generator) -> Array:
        draws = rng.standard_normal((copies, *self._spread.shape[:2], 1))
        return (self._spread @ draws)[..., 0]

    def _paths(self, start: Array, steps: int, rng: np.random.Generator) -> Array:
        from xcausal.kernels.trajectories import linear_paths

        return linear_paths(self._step, self._noise, start, steps, rng)


class Langevin(Markov):
    """dx/dt = −F x + B ξ, with white noise ξ (eq. 21), sampled without discretisation error.

    Parameters
    ----------
    drift, b, names
        F, B and the variables, given as for `Markov`.
    interval
        The time between samples. Analyses work per step, so they see the drift ``interval`` × F.

    Examples
    --------
    >>> from xcausal import simulate
    >>> simulate.Langevin([[1.0, 0.0], [-1.0, 2.0]], interval=0.1).run(1000).sizes["time"]
    1000
    """

    def __init__(
        self,
        drift: ArrayLike,
        b: ArrayLike = 1.0,
        *,
        interval: float = 1.0,
        names: Sequence[str] | None = None,
    ) -> None:
        from scipy.linalg import expm, solve_continuous_lyapunov

        if not 0 < interval < np.inf:
            raise ValueError(f"interval must be positive, not {interval!r}.")
        rates, noise = self._read(drift, b, names)
        slowest = np.linalg.eigvals(rates).real.min()
        if slowest <= 0:
            raise ValueError(
                f"An eigenvalue of F has the real part {slowest:.4g}. A stationary system needs "
                "them all positive: mind the minus sign in dx/dt = −F x."
            )
        covariance = np.array(list(map(solve_continuous_lyapunov, rates, noise)))
        self._step = np.ascontiguousarray(expm(-interval * rates))
        self._noise = _root(covariance - self._step @ covariance @ self._step.swapaxes(1, 2))
        self._spread = _root(covariance)


def one_way_pair(d1: float = 1.0, d2: float = 1.0) -> Markov:
    """The model of eq. 8, in which x2 drives x1.

    The noise variances ``d1`` and ``d2`` change its Granger causality but not its response.

    Examples
    --------
    >>> from xcausal import simulate
    >>> simulate.one_way_pair(d2=10).names
    ('x1', 'x2')
    """
    if min(d1, d2) < 0:
        raise ValueError(f"d1 and d2 are variances and cannot be negative: {d1!r}, {d2!r}.")
    a = np.sqrt(0.5) * np.array([[1, 1], [0, 1]])
    return Markov(a, np.diag(np.sqrt([d1, d2])), names=["x1", "x2"])


def common_driver(epsilon: float = 0.0, *, a: float = 0.5, b: float = 1.0) -> Markov:
    """The model of eq. 17, in which x drives both y and z.

    y and z correlate, but y reaches z only through its feedback ``epsilon`` on x.

    Examples
    --------
    >>> from xcausal import simulate
    >>> simulate.common_driver(epsilon=0.02).names
    ('x', 'y', 'z')
    """
    return Markov([[a, epsilon, 0], [a, a, 0], [a, 0, a]], b)


def _labelled(matrix: ArrayLike, name: str) -> xr.DataArray:
    if not isinstance(matrix, xr.DataArray) and np.ndim(matrix) == 2:
        matrix = xr.DataArray(matrix, dims=_MATRIX)
    if not isinstance(matrix, xr.DataArray) or not set(_MATRIX) <= set(matrix.dims):
        raise ValueError(
            f"{name} must be a 2-D array, or a DataArray with the dimensions 'effect' and 'cause'."
        )
    labelled = matrix.transpose(..., *_MATRIX).astype(float).compute()
    if not np.isfinite(labelled).all():
        raise ValueError(f"{name} has missing or infinite entries. Fill them, or drop their cells.")
    return labelled


def _root(covariance: Array) -> Array:
    """A square root that exists for singular noise too, and is accurate in any units."""
    scale = np.sqrt(np.einsum("cii->ci", covariance).clip(1e-300))[:, :, None]
    values, vectors = np.linalg.eigh(covariance / scale / scale.swapaxes(1, 2))
    return scale * (vectors * np.sqrt(values.clip(0))[:, None]) @ vectors.swapaxes(1, 2)
