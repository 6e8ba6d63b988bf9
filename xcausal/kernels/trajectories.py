"""Paths of the model systems. Each starts at ``start`` and is shaped (..., variable, time)."""

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.jit import compiled

Array = NDArray[np.float64]


@compiled
def linear_paths(a: Array, b: Array, start: Array, steps: int, rng: np.random.Generator) -> Array:
    """x(t+1) = A x(t) + B η(t), for (cell, n, n) matrices and a (copy, cell, n) start."""
    copies, cells, size = start.shape
    paths = np.zeros((copies, cells, size, steps))
    for copy in range(copies):
        for cell in range(cells):
            x = paths[copy, cell]
            for k in range(size):
                x[k, 0] = start[copy, cell, k]
            for t in range(1, steps):
                for j in range(size):
                    noise = rng.standard_normal()
                    for k in range(size):
                        x[k, t] += a[cell, k, j] * x[j, t - 1] + b[cell, k, j] * noise
    return paths


@compiled
def _forces(x: float, y: float, z: float, r: float, k: float) -> tuple[float, float, float]:
    return (
        -2 * (1 - r) * x - 4 * r * x**3 - k * (x - y),
        -2 * (1 - r) * y - 4 * r * y**3 - k * (y - x) - k * (y - z),
        -2 * (1 - r) * z - 4 * r * z**3 - k * (z - y),
    )


@compiled
def particle_paths(
    r: float,
    k: float,
    b: float,
    dt: float,
    substeps: int,
    start: Array,
    steps: int,
    rng: np.random.Generator,
) -> Array:
    """Stochastic Heun from a (copy, 3) start, sampled once in ``substeps``."""
    paths = np.empty((len(start), 3, steps))
    spread = b * np.sqrt(dt)
    for copy in range(len(start)):
        x, y, z = start[copy, 0], start[copy, 1], start[copy, 2]
        for t in range(steps):
            for _ in range(substeps if t else 0):
                fx, fy, fz = _forces(x, y, z, r, k)
                x += dt * fx + spread * rng.standard_normal()
                y += dt * fy + spread * rng.standard_normal()
                z += dt * fz + spread * rng.standard_normal()
                gx, gy, gz = _forces(x, y, z, r, k)
                x += dt / 2 * (gx - fx)
                y += dt / 2 * (gy - fy)
                z += dt / 2 * (gz - fz)
            paths[copy, 0, t], paths[copy, 1, t], paths[copy, 2, t] = x, y, z
    return paths
