"""Dense linear algebra on many small matrices, where one bad matrix must not stop the others."""

import math

import numpy as np

from xcausal.kernels.jit import Floats, compiled, inlined, inner

#: From this size on, BLAS beats a compiled loop.
BLAS_SIZE = 12
#: A column is taken as a combination of the earlier ones if it keeps less than this share.
COLLINEAR = 1e-11


@compiled
def aligned(rows: int, columns: int) -> Floats:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    spare = np.empty(rows * columns + 7)
    first = -np.intp(spare.ctypes.data) % 64 // 8
    return spare[first : first + rows * columns].reshape(rows, columns)


@inlined
def dot(a: Floats, b: Floats) -> float:
    """Σ a·b over the length of ``a``."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def total(series: Floats) -> float:
    result = 0.0
    for s in range(len(series)):
        result += series[s]
    return result


@inlined
def add_scaled(target: Floats, weight: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += weight * source[i]


@inlined
def add_product(target: Floats, a: Floats, b: Floats) -> None:
    for i in range(len(target)):
        target[i] += a[i] * b[i]


@inlined
def set_scaled(target: Floats, weight: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = weight * source[i]


@inlined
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
    if whole < len(weights):
        # The last pass repeats a row with no weight.
        second, third = min(whole + 1, len(weights) - 1), len(weights) - 1
        a, b, c = rows[whole, first:], rows[second, first:], rows[third, first:]
        wa, wb, wc = (
            weights[whole],
            weights[second] * (second > whole),
            weights[third] * (third > second),
        )
        for i in range(len(target)):
            target[i] -= wa * a[i] + wb * b[i] + wc * c[i]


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


def to_unit_length(series: Floats) -> Floats:
    """Scale (…, time) series in place, so that their squares sum to 1. Zeros stay zeros."""
    series /= np.sqrt(np.maximum(np.einsum("...t,...t->...", series, series), 1e-300))[..., None]
    return series


def entries_first(stack: Floats) -> Floats:
    """(…, row, column) matrices as a contiguous (row, column, …) array.

    Stacks of small matrices are kept in this order, so that arithmetic on them runs along the stack
    in vector registers. It is a copy only for a stack that is not.
    """
    moved = stack.transpose(-2, -1, *range(stack.ndim - 2))
    if stack.shape[-1] < BLAS_SIZE or not stack.flags.c_contiguous or not stack.size:
        return np.ascontiguousarray(moved)
    entries, array = len(moved) * stack.shape[-1], np.empty(moved.shape)
    _transpose(stack.reshape(-1, entries), array.reshape(entries, -1))
    return array


@compiled
def _transpose(wide: Floats, tall: Floats) -> None:
    """In blocks that stay in the cache, which NumPy's copy does not use."""
    for first in range(0, len(tall), 128):
        for row in range(len(wide)):
            source, target = wide[row, first : first + 128], tall[first : first + 128]
            for column in range(len(source)):
                target[column, row] = source[column]


def entries_last(array: Floats) -> Floats:
    """The view that undoes `entries_first`."""
    return array.transpose(*range(2, array.ndim), 0, 1)


def multiply(a: Floats, b: Floats) -> Floats:
    """a @ b, for stacks shaped (cell, lag, row, column). ``b`` may have one lag for all."""
    if a.shape[-1] >= BLAS_SIZE:
        return np.ascontiguousarray(a) @ np.ascontiguousarray(b)
    product = np.empty((a.shape[2], b.shape[3], *a.shape[:2]))
    _multiply(entries_first(a), entries_first(b), product)
    return entries_last(product)


@compiled
def _multiply(a: Floats, b: Floats, product: Floats) -> None:
    rows, columns, cells, _ = product.shape
    for cell in range(cells):
        for i in range(rows):
            for j in range(columns):
                fill(product[i, j, cell], 0.0)
                for k in range(len(b)):
                    if b.shape[3] == 1:
                        add_scaled(product[i, j, cell], b[k, j, cell, 0], a[i, k, cell])
                    else:
                        add_product(product[i, j, cell], b[k, j, cell], a[i, k, cell])


def invert(matrices: Floats) -> tuple[Floats, Floats]:
    """Inverses and log determinants of a stack of covariance matrices, NaN where singular."""
    size = matrices.shape[-1]
    if size < 2 * BLAS_SIZE:
        return _invert_small(matrices)
    inverses = np.array(matrices, order="C").reshape(-1, size, size)
    log_determinants = np.empty(len(inverses))
    _invert_large(inverses, log_determinants)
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


def _invert_small(matrices: Floats) -> tuple[Floats, Floats]:
    work = np.array(matrices.transpose(-2, -1, *range(matrices.ndim - 2)), order="C")
    determinants = np.ones(work.shape[2:])
    _eliminate(work.reshape(len(work), len(work), -1), determinants.reshape(-1))
    return entries_last(work), np.log(determinants)


@compiled
def _eliminate(work: Floats, determinants: Floats) -> None:
    """Gauss-Jordan inversion of (row, column, matrix) in place, 128 matrices at a time."""
    size, _, count = work.shape
    floor, weights = np.empty((size, 128)), np.empty(128)
    for first in range(0, count, 128):
        stop = min(first + 128, count)
        weight, determinant = weights[: stop - first], determinants[first:stop]
        for p in range(size):
            set_scaled(floor[p, : stop - first], COLLINEAR, work[p, p, first:stop])
        for p in range(size):
            pivots = work[p, p, first:stop]
            for m in range(len(weight)):
                pivot = pivots[m] if pivots[m] > floor[p, m] else np.nan
                determinant[m] *= pivot
                weight[m], pivots[m] = 1 / pivot, 1.0
            for j in range(size):
                entry = work[p, j, first:stop]
                for m in range(len(weight)):
                    entry[m] *= weight[m]
            for i in range(size):
                if i != p:
                    set_scaled(weight, -1.0, work[i, p, first:stop])
                    fill(work[i, p, first:stop], 0.0)
                    for j in range(size):
                        add_product(work[i, j, first:stop], weight, work[p, j, first:stop])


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
