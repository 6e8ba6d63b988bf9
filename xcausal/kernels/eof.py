"""Area-weighted EOFs from two passes over the cells, with no cells × cells matrix.

With X the (cell, row) anomalies times √area, the first pass sums G = XᵀX over tiles. Its
eigenvectors are the principal components, and the second pass regresses each cell on them.

On a long record G is too large, and the first pass sums GΩ instead, for a fixed, thin, random Ω.
That gives the exact EOFs of the part of X in the span of XΩ (Nyström's method), which is all of X
if there are fewer cells than columns. Neither sum depends on how the cells are cut into tiles.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse import csr_array

from xcausal.kernels.cells import Results, blank, select
from xcausal.kernels.flags import Status
from xcausal.kernels.gaps import fill_short_gaps
from xcausal.kernels.jit import Floats, Mask
from xcausal.kernels.tile import prepare, without_joins
from xcausal.kernels.timeline import Timeline

#: G is summed whole up to this many rows.
EXACT_ROWS = 2048
#: Beyond that, Ω has this many columns, or fewer to keep GΩ within ``SKETCH_BYTES``.
SKETCH_COLUMNS, SKETCH_BYTES = 1024, 2**26
#: A mode with less than this share of the first one's variance is rounding error.
NEGLIGIBLE = 1e-10
#: A step is a gap if it has less than this share of the area that the fullest step has.
LEAST_COVERAGE = 0.5
#: A cell gets no pattern if it has values at less than this share of the steps.
LEAST_PRESENCE = 0.2
#: In the first pass a cell counts by this power of that share. Otherwise the zeros in long gaps
#: would form modes of their own, and those would damp the response of the cells that have them.
PRESENCE_POWER = 8


class Anomalies(NamedTuple):
    """The usable cells of a batch."""

    #: (cell of the batch,)
    status: NDArray[np.int8]
    #: (cell, row): standardised, with short gaps filled and 0 in the long ones.
    values: Floats
    #: (cell, row): where there was a value, and where there is one now. None without gaps.
    observed: Mask | None
    known: Mask | None
    #: (cell,)
    scale: Floats

    @property
    def usable(self) -> Mask:
        return self.status == Status.OK


def field_anomalies(block: NDArray[Any], timeline: Timeline) -> Anomalies:
    tile = prepare([block], timeline)
    status = tile.status[:, 0]
    usable = status == Status.OK
    values, scale = select(tile.values[:, 0], usable), tile.scale[usable, 0]
    if (tile.samples[usable] == timeline.runs * timeline.steps).all():
        return Anomalies(status, without_joins(values, timeline), None, None, scale)
    observed = ~np.isnan(without_joins(values, timeline))
    values = without_joins(fill_short_gaps(values), timeline)
    known = ~np.isnan(values)
    return Anomalies(status, np.where(known, values, 0), observed, known, scale)


def sketch_columns(rows: int, cells: int, modes: int) -> int:
    """The columns of Ω. As many as the rows means that Ω is the identity."""
    enough = 2 * cells + 16
    if rows <= min(EXACT_ROWS, 2 * enough):
        return rows
    affordable = min(SKETCH_COLUMNS, SKETCH_BYTES // (8 * rows))
    return min(rows, enough, max(affordable, 4 * modes + 64))


def sketch(values: Floats, columns: int) -> Floats:
    """values·Ω: each row of time is added, with a random sign, to one of the ``columns``."""
    rows = values.shape[1]
    return values if columns == rows else values @ _omega(rows, columns)


@lru_cache(maxsize=4)
def _omega(rows: int, columns: int) -> csr_array:
    random = np.random.default_rng(0)
    places = np.arange(rows), random.permutation(rows) % columns
    return csr_array((random.choice([-1.0, 1.0], rows), places), shape=(rows, columns))


def time_products(
    block: NDArray[Any], area: Floats, *, columns: int, timeline: Timeline
) -> Results:
    """The first pass: ``products`` GΩ, ``trace``, and each row's ``coverage`` and ``mean``."""
    cells = field_anomalies(block, timeline)
    area = np.broadcast_to(area, len(block))[cells.usable]
    if cells.known is not None:
        area = area * cells.known.mean(axis=1) ** PRESENCE_POWER
    mean, weighted = area @ cells.values, cells.values
    weighted *= (cells.scale * np.sqrt(area))[:, None]
    whole = np.full(weighted.shape[1], area.sum())
    return {
        "products": weighted.T @ sketch(weighted, columns),
        "trace": np.array(np.vdot(weighted, weighted)),
        "coverage": whole if cells.observed is None else area @ cells.observed,
        "mean": mean,
    }


def principal_components(
    products: Floats, trace: Floats, coverage: Floats, mean: Floats, *, modes: int, drop_noise: bool
) -> Results:
    """``components`` (1, mode, row) of variance 1, each rising with the field's ``mean``.

    They are NaN at gaps, and for modes beyond the rank of the field. ``variance_fraction`` is each
    one's share, and ``distinct`` says whether it stands out from the noise.
    """
    components = np.full((modes, coverage.shape[1]), np.nan)
    fraction, distinct = np.zeros((2, modes))
    if trace[0] > 0:
        covered = coverage[0] >= LEAST_COVERAGE * coverage.max()
        # Leaving out rows spoils orthogonality, and this restores it.
        scores = _scores(products[0], _looked_at(modes))[covered]
        vectors, lengths, _ = np.linalg.svd(scores, full_matrices=False)
        variances = lengths[lengths**2 > NEGLIGIBLE * lengths[0] ** 2] ** 2
        above_noise = _above_noise(variances, modes)
        count = above_noise if drop_noise else min(modes, len(variances))
        vectors = vectors[:, :count] * np.where(mean[0, covered] @ vectors[:, :count] < 0, -1, 1)
        components[:count, covered] = vectors.T * np.sqrt(len(vectors))
        fraction[:count], distinct[:above_noise] = variances[:count] / trace[0], 1
    found = {"components": components, "variance_fraction": fraction, "distinct": distinct}
    return {name: values[None] for name, values in found.items()}


def _looked_at(modes: int) -> int:
    """How far down the spectrum the noise floor is read."""
    return max(2 * modes, 20)


def _above_noise(variances: Floats, modes: int) -> int:
    """The leading modes, up to ``modes``, that have twice the variance of the last looked at.

    Independent noise in each cell gives a flat spectrum, and a field's own structure a falling
    one. All count if the field has no more, or if none stands out.
    """
    if len(variances) <= modes:
        return len(variances)
    return int(np.count_nonzero(variances[:modes] >= 2 * variances[-1])) or modes


def _scores(products: Floats, modes: int) -> Floats:
    """(row, mode): the field's projections on its leading EOFs."""
    rows, columns = products.shape
    if rows == columns:
        variances, vectors = _leading(products, modes)
        return vectors * np.sqrt(variances.clip(0))
    variances, vectors = eigh(sketch(products.T, columns))
    kept = variances > 1e-3 * NEGLIGIBLE * variances[-1]
    root = products @ (vectors[:, kept] / np.sqrt(variances[kept]))
    return root @ _leading(root.T @ root, modes)[1]


def _leading(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    return eigh(matrix, subset_by_index=(max(0, len(matrix) - count), len(matrix) - 1))


def patterns(block: NDArray[Any], components: Floats, *, timeline: Timeline) -> Results:
    """The second pass: each cell's regression on the (1, mode, row) components.

    Returns ``pattern`` and its ``error`` (cell, mode), the cell's ``variance`` and its ``status``.
    """
    cells = field_anomalies(block, timeline)
    covered = ~np.isnan(components[0]).all(axis=0)
    basis, values = np.nan_to_num(components[0]), cells.values
    if not covered.all():
        values *= covered
    pattern = values @ basis.T / max(covered.sum(), 1)
    count = np.full(len(values), covered.sum())
    if cells.known is not None:
        known = cells.known & covered
        count = known.sum(axis=1)
        _refit_gappy_cells(pattern, basis, known, covered)
    squares = np.einsum("ct,ct->c", values, values)
    residuals = values
    residuals -= pattern @ basis
    if cells.known is not None:
        residuals *= cells.known
    error = _pattern_error(residuals, basis, count)

    status = cells.status.copy()
    status[cells.usable] = np.where(np.isnan(pattern[:, 0]), Status.TOO_SHORT, Status.OK)
    scale = cells.scale[:, None]
    variance = np.where(np.isnan(pattern[:, 0]), np.nan, squares / np.maximum(count, 1))
    found = {
        "pattern": pattern * scale,
        "error": error * scale,
        "variance": variance * cells.scale**2,
    }
    results: Results = {"status": status}
    for name, part in found.items():
        results[name] = blank((len(block), *part.shape[1:]), part.dtype)
        results[name][cells.usable] = part
    return results


def _refit_gappy_cells(pattern: Floats, basis: Floats, known: Mask, covered: Mask) -> None:
    """Fit cells with long gaps on the steps that they have. Zeros there would damp them."""
    modes, rows = len(basis), covered.sum()
    count = known.sum(axis=1)
    too_few = (count < rows) & (count < max(LEAST_PRESENCE * rows, modes + 3))
    pattern[too_few] = np.nan
    for cell in np.flatnonzero((count < rows) & ~too_few):
        missing = basis[:, covered & ~known[cell]]
        gram = np.eye(modes) * (1 + 1e-9) - missing @ missing.T / rows
        pattern[cell] = np.linalg.solve(gram, pattern[cell])


def _pattern_error(residuals: Floats, basis: Floats, count: NDArray[np.intp]) -> Floats:
    """(cell, mode) standard errors, with residuals and components taken as red noise."""

    def squares_and_memory(series: Floats) -> tuple[Floats, Floats]:
        squares = np.einsum("ct,ct->c", series, series)
        lagged = np.einsum("ct,ct->c", series[:, 1:], series[:, :-1])
        return squares, lagged / np.maximum(squares, 1e-300)

    squares, memory = squares_and_memory(residuals)
    shared = np.outer(memory, squares_and_memory(basis)[1]).clip(0, 0.99)
    variance = squares / np.maximum((count - len(basis)) * count, 1)
    return np.sqrt(variance[:, None] * (1 + shared) / (1 - shared))


def unit_series(block: NDArray[Any], *, columns: int, timeline: Timeline) -> Results:
    """``series`` (cell, column), whose cosines are the correlations. 0 for unusable cells."""
    cells = field_anomalies(block, timeline)
    in_season = cells.values.compress(np.tile(timeline.seasons[0], timeline.runs), axis=1)
    series = np.zeros((len(block), columns))
    series[cells.usable] = sketch(in_season, columns)
    return {"series": series}
