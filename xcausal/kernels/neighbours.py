"""Which cells of a grid touch. Cells are numbered in C order; pairs are (2, pair) arrays."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

Pairs = NDArray[np.intp]
Points = NDArray[np.float64]

#: A step this many times longer than the steps on both sides of it is a cut in the grid.
_CUT = 3.0
#: Two edges of a grid are joined where they are at most this many steps apart.
_SEAM = 1.5
#: The neighbours of a cell in an unstructured mesh, as in a mesh of hexagons.
_MESH_NEIGHBOURS = 6
#: Distances under this share of the Earth's radius (60 m) are rounding, as along a pole row.
_SAME_PLACE = 1e-5


def on_sphere(latitude: Points, longitude: Points) -> Points:
    """Unit vectors (..., 3) from radians. They know no date line."""
    ring = np.cos(latitude)
    return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)], axis=-1)


def neighbours(shape: tuple[int, ...], points: Points | None) -> Pairs:
    """Pairs of cells that touch. ``points`` is (*shape, 3), or None if positions are unknown."""
    cells = np.arange(np.prod(shape)).reshape(shape)
    if points is not None and len(shape) == 1:
        return _nearest(points)
    pairs = []
    for axis in np.flatnonzero(np.array(shape) > 1):
        along = np.moveaxis(cells, axis, 0)
        if points is None:
            pairs.append(_pairs(along[:-1], along[1:], True))
        else:
            pairs.extend(_along_axis(along, np.moveaxis(points, axis, 0)))
    return np.concatenate([np.empty((2, 0), np.intp), *pairs], axis=1)


def _along_axis(cells: NDArray[np.intp], points: Points) -> list[Pairs]:
    """Successive cells along the first axis, and those that meet across its two ends."""
    steps = _distance(points[:-1], points[1:])
    beside = np.pad(steps, [(1, 1)] + [(0, 0)] * (steps.ndim - 1), mode="reflect")
    # Positions are often missing over land: then the indices decide.
    cut = steps > _CUT * np.maximum(beside[:-2], beside[2:]) + _SAME_PLACE
    wraps = _distance(points[0], points[-1]) <= _SEAM * np.minimum(steps[0], steps[-1])
    pairs = [_pairs(cells[:-1], cells[1:], ~cut), _pairs(cells[0], cells[-1], wraps)]
    for end in (0, -1):
        # A tripolar ocean grid folds its last row onto itself.
        folds = _distance(points[end], points[end, ::-1]) <= _SEAM * steps[end]
        if folds.mean() > 0.5:
            pairs.append(_pairs(cells[end], cells[end, ::-1], folds))
    return pairs


def _nearest(points: Points) -> Pairs:
    placed = np.flatnonzero(np.isfinite(points).all(axis=1))
    count = min(_MESH_NEIGHBOURS + 1, len(placed))
    distance, nearest = KDTree(points[placed]).query(points[placed], range(1, count + 1))
    # A cell on a coast has few true neighbours, and must not reach across the land for more.
    near = distance <= _CUT * np.median(distance[nearest, min(2, count - 1)], axis=1, keepdims=True)
    return _pairs(np.broadcast_to(placed[:, None], nearest.shape), placed[nearest], near)


def _distance(a: Points, b: Points) -> Points:
    return np.linalg.norm(a - b, axis=-1)


def _pairs(a: NDArray[np.intp], b: NDArray[np.intp], keep: NDArray[np.bool_] | bool) -> Pairs:
    keep = keep & (a != b)
    return np.stack([a[keep], b[keep]])
