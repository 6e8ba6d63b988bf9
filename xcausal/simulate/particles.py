"""The nonlinear model: three coupled particles in an anharmonic potential."""

import math

import numpy as np

from xcausal.simulate.layout import Array
from xcausal.simulate.system import System

_SPRINGS = np.array([[1, -1, 0], [-1, 2, -1], [0, -1, 1]])


class Particles(System):
    """A chain x–y–z of overdamped particles, each in U = (1 − r) x² + r x⁴ (eqs. 23 and 24).

    Parameters
    ----------
    r
        The nonlinearity. The potential is harmonic at 0 and a double well above 1.
    k, b
        The stiffness of the springs, and the amplitude of the noise.
    interval
        The time between samples.
    dt
        The longest step of the stochastic Heun integrator.

    Examples
    --------
    >>> from xcausal import simulate
    >>> list(simulate.Particles(r=2).run(100))
    ['x', 'y', 'z']
    """

    names = ("x", "y", "z")

    def __init__(
        self, r: float, *, k: float = 1.0, b: float = 1.0, interval: float = 0.1, dt: float = 0.001
    ) -> None:
        if not (
            min(r, k) >= 0 and min(b, interval, dt) > 0 and math.isfinite(r + k + b + interval)
        ):
            raise ValueError(
                "r and k cannot be negative, and b, interval and dt must be positive: "
                f"{r=}, {k=}, {b=}, {interval=}, {dt=}."
            )
        self.r, self.k, self.b, self.interval = float(r), float(k), float(b), float(interval)
        self._substeps = math.ceil(interval / min(dt, interval) - 1e-9)

    def score(self, state: Array) -> Array:
        """The exact ∇ln p at (..., 3) states, for ``response(score=…)``."""
        slope = 2 * (1 - self.r) * state + 4 * self.r * state**3 + self.k * state @ _SPRINGS
        return -2 / self.b**2 * slope

    def _stationary(self, copies: int, rng: np.random.Generator) -> Array:
        """Draw from p ∝ exp(−2V/b²) itself, since a spin-up would not cross deep wells.

        Each particle's own density is tabulated, and the chain is drawn link by link.
        """
        heat = self.b**2 / 2

        def density(x: Array) -> Array:
            potential = (1 - self.r) * x**2 + self.r * x**4
            return np.exp((potential.min() - potential) / heat)

        distances = np.geomspace(1e-9, 1e9, 10_000)
        reach = distances[density(distances) > 1e-14][-1]
        places = np.linspace(-reach, reach, 1024)
        own = density(places)
        spring = np.exp(-self.k * (places[:, None] - places) ** 2 / (2 * heat))

        middle = _draw((own * (spring @ own) ** 2)[None], np.zeros(copies, int), rng)
        first, last = (_draw(spring * own, middle, rng) for _ in range(2))
        return places[np.stack([first, middle, last], axis=-1)][:, None]

    def _paths(self, start: Array, steps: int, rng: np.random.Generator) -> Array:
        from xcausal.kernels.trajectories import particle_paths

        dt = self.interval / self._substeps
        start = np.ascontiguousarray(start[:, 0])
        paths = particle_paths(self.r, self.k, self.b, dt, self._substeps, start, steps, rng)
        if not np.isfinite(paths[..., -1]).all():
            raise ValueError(f"The integration diverged with a step of {dt:.3g}. Use a smaller dt.")
        return paths[:, None]


def _draw(weights: Array, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One column index for each of ``rows``, with chances in proportion to that row's weights."""
    columns = np.empty_like(rows)
    for row in np.unique(rows):
        chosen = rows == row
        columns[chosen] = rng.choice(
            weights.shape[1], chosen.sum(), p=weights[row] / weights[row].sum()
        )
    return columns
