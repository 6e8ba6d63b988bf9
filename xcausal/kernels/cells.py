"""Gather the estimates made for some cells and seasons into the results of a whole tile."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.flags import Status
from xcausal.kernels.jit import Mask

Results = dict[str, NDArray[Any]]


def blank(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """What a cell without a result holds: NaN, or 0 for flags and counts."""
    return np.full(shape, np.nan if dtype.kind == "f" else 0, dtype)


def select(array: NDArray[Any], cells: Mask) -> NDArray[Any]:
    """The chosen cells, with no copy if that is all. An array of one cell for all stays so."""
    return array if cells.all() or (len(array) == 1 and cells.any()) else array[cells[: len(array)]]


def where_usable(status: NDArray[np.int8], estimate: Callable[[Mask], Results]) -> Results:
    """Run ``estimate`` on the cells whose status is OK, and leave the rest blank.

    The estimate's own ``status`` may fail further cells, which then keep only ``n_samples``.
    """
    usable = status == Status.OK
    results = estimate(usable)
    failed = results["status"] != Status.OK
    if failed.any():
        for name, values in results.items():
            if name not in ("status", "n_samples"):
                values[failed] = blank((), values.dtype)
    if usable.all():
        return results
    for name, values in results.items():
        results[name] = blank((len(status), *values.shape[1:]), values.dtype)
        results[name][usable] = values
    results["status"][~usable] = status[~usable]
    return results


def stack_seasons(seasons: Sequence[Results]) -> Results:
    """(cell, season, …) results from one set of (cell, …) results for each season."""
    if len(seasons) == 1:
        return {name: values[:, None] for name, values in seasons[0].items()}
    return {name: np.stack([part[name] for part in seasons], axis=1) for name in seasons[0]}
