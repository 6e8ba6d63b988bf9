"""Contiguous regions of cells that vary together, cut from Ward's tree on the grid's graph."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import ward_tree

from xcausal.kernels.neighbours import Pairs, neighbours, on_sphere


@dataclass(eq=False)
class Cluster:
    """A node of the tree. Each cell is a unit vector, so that dot products are correlations."""

    size: int
    area: float
    #: The sum of squared distances from the cells to their mean.
    scatter: float = 0.0
    halves: tuple["Cluster", ...] = ()
    cell: int = -1

    @property
    def total_correlation(self) -> float:
        """Summed over all ordered pairs of cells: the squared length of the cells' sum."""
        return self.size * (self.size - self.scatter)

    @property
    def merge_cost(self) -> float:
        return self.scatter - sum(half.scatter for half in self.halves)

    @property
    def coherence(self) -> float:
        """The mean correlation among all its cells or, if lower, between its two halves.

        The second keeps a large region from swallowing a small, unrelated one.
        """
        if not self.halves:
            return 1.0
        a, b = self.halves
        within = (self.total_correlation - self.size) / (self.size * (self.size - 1))
        across = self.total_correlation - a.total_correlation - b.total_correlation
        return min(within, across / (2 * a.size * b.size))

    def cells(self) -> list[int]:
        found, pending = [], [self]
        while pending:
            cluster = pending.pop()
            pending.extend(cluster.halves)
            if not cluster.halves:
                found.append(cluster.cell)
        return found


def label_regions(
    series: NDArray[np.floating], area: NDArray[np.float64], *angles: NDArray[Any], **options: Any
) -> dict[str, NDArray[np.float64]]:
    """``labels`` (1, *grid) from (1, *grid, feature) series, and any latitudes and longitudes."""
    shape = tuple(size for size in area.shape if size > 1) or (1,)
    points = on_sphere(*angles).reshape(*shape, 3) if angles else None
    pairs = neighbours(shape, points)
    labels = find_regions(series.reshape(area.size, -1), area.ravel(), pairs, **options)
    return {"labels": labels.reshape(area.shape)}


def find_regions(
    series: NDArray[np.floating],
    area: NDArray[np.float64],
    pairs: Pairs,
    *,
    n_regions: int | None,
    min_correlation: float,
    min_area: float,
) -> NDArray[np.float64]:
    """Label the cells of a (cell, feature) array from 0, largest region first; NaN for the rest."""
    length = np.linalg.norm(series, axis=1)
    valid = np.flatnonzero(length > 0)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(series),) * 2).tocsr()
    smallest = min_area * area[valid].sum()
    trees = [
        _tree(series[cells] / length[cells, None], area, cells, graph[cells][:, cells])
        for cells in _connected_pieces(graph, valid)
    ]
    if n_regions is None:
        regions = _coherent(trees, min_correlation, smallest)
    else:
        regions = _best_splits(trees, n_regions, smallest)
    labels = np.full(len(series), np.nan)
    # Ties go by position, so that rounding cannot renumber regions of equal area.
    members = sorted(
        (region.cells() for region in regions),
        key=lambda cells: (-np.float32(area[cells].sum()), min(cells)),
    )
    for label, cells in enumerate(members):
        labels[cells] = label
    return labels


def _connected_pieces(graph: csr_array, valid: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """Separate seas or islands. Given them together, Ward's method would build bridges."""
    if not len(valid):
        return []
    _, piece = connected_components(graph[valid][:, valid], directed=False)
    return np.split(valid[np.argsort(piece, kind="stable")], np.cumsum(np.bincount(piece))[:-1])


def _tree(
    series: NDArray[np.floating],
    area: NDArray[np.float64],
    cells: NDArray[np.intp],
    graph: csr_array,
) -> Cluster:
    nodes = [Cluster(1, area[cell], cell=cell) for cell in cells]
    if len(cells) > 1:
        merges, *_, distances = ward_tree(series, connectivity=graph, return_distance=True)
        for (left, right), distance in zip(merges, distances, strict=True):
            a, b = nodes[left], nodes[right]
            scatter = a.scatter + b.scatter + distance**2 / 2
            nodes.append(Cluster(a.size + b.size, a.area + b.area, scatter, (a, b)))
    return nodes[-1]


def _coherent(trees: list[Cluster], min_correlation: float, smallest: float) -> list[Cluster]:
    """The largest clusters that are coherent. A lone cell is coherent with nothing."""
    regions, pending = [], list(trees)
    while pending:
        cluster = pending.pop()
        if cluster.area < smallest or not cluster.halves:
            continue
        if cluster.coherence >= min_correlation:
            regions.append(cluster)
        else:
            pending.extend(cluster.halves)
    return regions


def _best_splits(trees: list[Cluster], count: int, smallest: float) -> list[Cluster]:
    """Undo the costliest merges until there are ``count`` clusters that are large enough."""
    heap: list[tuple[float, int, Cluster]] = []
    order = iter(range(2 * sum(tree.size for tree in trees)))

    def offer(clusters: list[Cluster]) -> None:
        for cluster in clusters:
            heapq.heappush(heap, (-cluster.merge_cost, next(order), cluster))

    def large(clusters: list[Cluster] | tuple[Cluster, ...]) -> list[Cluster]:
        return [cluster for cluster in clusters if cluster.area >= smallest]

    offer(sorted(large(trees), key=lambda tree: -tree.area)[:count])
    final: list[Cluster] = []
    while heap and len(heap) + len(final) < count:
        cluster = heapq.heappop(heap)[-1]
        if halves := large(cluster.halves):
            offer(halves)
        else:
            final.append(cluster)
    return final + [entry[-1] for entry in heap]
