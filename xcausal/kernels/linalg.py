"""Dense linear algebra on many small matrices, where one bad matrix must not stop the others."""

import math

import numpy as np

from xcausal.kernels.jit import Floats, compiled, inner

#: From this size on, BLAS beats a compiled loop.
BLAS_SIZE = 12
#: A column is taken as a combination of the earlier ones if it keeps less than this share.
COLLINEAR = 1e-11


@inner
def dot(a: Floats, b: Floats) -> float:
    """Σ a·b over the length of ``a``."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inner
def add_scaled(target: Floats, weight: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += weight * source[i]


@inner
def set_scaled(target: Floats, weight: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = weight * source[i]


@inner
def fill(target: Floats, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@inner
def subtract_rows(target: Floats, weights: Floats, rows: Floats, first: int) -> None:
    """target -= weights @ rows[:, first:], four rows to a pass."""
    whole = len(weights) - len(weights) % 4
    for k in range(0, whole, 4):
        a, b, c, d = rows[k, first:], rows[k + 1, first:], rows[k + 2, first:], rows[k + 3, first:]
        wa, wb, wc, wd = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for i in range(len(target)):
            target[i] -= wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
    for k in range(whole, len(weights)):
        add_scaled(target, -weights[k], rows[k, first:])


@inner
def factor(matrix: Floats, size: int, width: int, floor: float) -> int:
    """Overwrite the upper triangle with U, where UᵀU is the leading block. Return the rank.

    Columns from ``size`` to ``width`` are right-hand sides b, and become U⁻ᵀb. A pivot under
    ``floor`` zeroes its row, which takes that unknown out of the problem. The lower triangle is
    scratch.
    """
    rank = 0
    for i in range(size):
        row = matrix[i]
        for k in range(i):
            row[k] = matrix[k, i]
        subtract_rows(row[i:width], row[:i], matrix, i)
        pivot = row[i]
        weight = 1 / math.sqrt(pivot) if pivot > floor else 0.0
        rank += pivot > floor
        for j in range(width - i):
            row[i + j] *= weight
    return rank


@inner
def forward_substitute(upper: Floats, vector: Floats) -> None:
    """vector = U⁻ᵀ vector."""
    for i in range(len(vector)):
        vector[i] = vector[i] / upper[i, i] if upper[i, i] > 0 else 0.0
        add_scaled(vector[i + 1 :], -vector[i], upper[i, i + 1 :])


@inner
def back_substitute(upper: Floats, vector: Floats) -> None:
    """vector = U⁻¹ vector."""
    for i in range(len(vector) - 1, -1, -1):
        rest = vector[i] - dot(vector[i + 1 :], upper[i, i + 1 :])
        vector[i] = rest / upper[i, i] if upper[i, i] > 0 else 0.0


def multiply(a: Floats, b: Floats) -> Floats:
    """a @ b for stacks shaped (cell, lag, row, column). ``b`` may have one lag for all."""
    if a.shape[-1] >= BLAS_SIZE:
        return a @ b
    product = np.empty((*a.shape[:-1], b.shape[-1]))
    _multiply(np.ascontiguousarray(a), np.ascontiguousarray(b), product)
    return product


@compiled
def _multiply(a: Floats, b: Floats, product: Floats) -> None:
    cells, lags, rows, columns = product.shape
    for cell in range(cells):
        for i in range(rows):
            for j in range(columns):
                for lag in range(lags):
                    other = min(lag, b.shape[1] - 1)
                    total = 0.0
                    for k in range(a.shape[3]):
                        total += a[cell, lag, i, k] * b[cell, other, k, j]
                    product[cell, lag, i, j] = total


def invert(matrices: Floats) -> tuple[Floats, Floats]:
    """Inverses and log determinants of a stack of covariance matrices, NaN where singular."""
    size = matrices.shape[-1]
    inverses = np.array(matrices, order="C").reshape(-1, size, size)
    log_determinants = np.empty(len(inverses))
    (_invert_large if size >= 2 * BLAS_SIZE else _invert_small)(inverses, log_determinants)
    return inverses.reshape(matrices.shape), log_determinants.reshape(matrices.shape[:-2])


def _invert_large(matrices: Floats, log_determinants: Floats) -> None:
    from scipy.linalg import lapack

    for i, matrix in enumerate(matrices):
        root, failed = lapack.dpotrf(matrix.T)
        pivots = root.diagonal() ** 2
        if failed or not (pivots > COLLINEAR * matrix.diagonal()).all():
            matrix[:] = log_determinants[i] = np.nan
            continue
        log_determinants[i] = np.log(pivots).sum()
        triangle = lapack.dpotri(root, overwrite_c=True)[0]
        np.add(triangle, triangle.T, out=matrix)
        np.fill_diagonal(matrix, triangle.diagonal())


@compiled
def _invert_small(matrices: Floats, log_determinants: Floats) -> None:
    """Gauss-Jordan elimination, with a group of matrices side by side in the vector lanes."""
    count, size, _ = matrices.shape
    lanes = 64
    work, floor = np.empty((size, size, lanes)), np.empty((size, lanes))
    weight, determinant = np.empty(lanes), np.empty(lanes)
    for first in range(0, count, lanes):
        group = matrices[first : first + lanes]
        used = len(group)
        for i in range(size):
            for j in range(size):
                for m in range(used):
                    work[i, j, m] = group[m, i, j]
            set_scaled(floor[i], COLLINEAR, work[i, i])
        fill(determinant, 1.0)
        for p in range(size):
            for m in range(used):
                pivot = work[p, p, m] if work[p, p, m] > floor[p, m] else np.nan
                determinant[m] *= pivot
                weight[m], work[p, p, m] = 1 / pivot, 1.0
            for j in range(size):
                for m in range(used):
                    work[p, j, m] *= weight[m]
            for i in range(size):
                if i != p:
                    for m in range(used):
                        weight[m], work[i, p, m] = work[i, p, m], 0.0
                    for j in range(size):
                        for m in range(used):
                            work[i, j, m] -= weight[m] * work[p, j, m]
        for m in range(used):
            log_determinants[first + m] = math.log(determinant[m])
            for i in range(size):
                for j in range(size):
                    group[m, i, j] = work[i, j, m]


def log_pivots(matrices: Floats) -> Floats:
    """ln of each variable's variance given the earlier ones, for (cell, n, n) covariance matrices.

    The matrices are overwritten. A pivot is NaN where nothing is left.
    """
    floor = COLLINEAR * np.einsum("cii->ci", matrices).max(axis=1, initial=0)
    if matrices.shape[-1] < 8 * BLAS_SIZE:
        matrices = np.ascontiguousarray(matrices)
        _factor_each(matrices, floor)
    else:
        from scipy.linalg import lapack

        for matrix in matrices:
            root, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
            np.fill_diagonal(matrix, 0 if failed else root.diagonal())
    pivots = np.einsum("cii->ci", matrices) ** 2
    return np.log(np.where(pivots > floor[:, None], pivots, np.nan))


@compiled
def _factor_each(matrices: Floats, floor: Floats) -> None:
    size = matrices.shape[1]
    for cell in range(len(matrices)):
        factor(matrices[cell], size, size, floor[cell])
