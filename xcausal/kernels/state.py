"""Run an estimate about a whole state on each season and usable cell of a tile."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.cells import Results, select, stack_seasons, where_usable
from xcausal.kernels.flags import Status
from xcausal.kernels.gaps import fill_short_gaps
from xcausal.kernels.jit import Floats, Integers, Mask
from xcausal.kernels.tile import Tile, prepare, worst_status
from xcausal.kernels.timeline import Timeline

#: A regression with fewer degrees of freedom says nothing.
LEAST_DOF = 3
UNIT_ROOT = 1 - 1e-12

#: Takes a tile of usable cells, the season's rows, and which of the state's elements it holds.
Estimate = Callable[[Tile, Mask, Integers], Results]
#: Takes a result's name and the elements kept, and returns where that result's values belong.
Placement = Callable[[str, Integers], tuple[Any, ...]]


def prepare_state(blocks: Sequence[NDArray[Any]], timeline: Timeline, network: bool) -> Tile:
    """A large state may have no complete step, so a ``network`` has its short gaps filled."""
    tile = prepare(blocks, timeline, crop=not network)
    return tile._replace(values=fill_short_gaps(tile.values)) if network else tile


def by_pair(name: str, kept: Integers) -> tuple[Any, ...]:
    return ..., kept[:, None], kept


def estimate_states(
    tile: Tile, estimate: Estimate, network: bool, placement: Placement = by_pair
) -> Results:
    """(cell, season, …) results. In a ``network``, empty and constant elements leave the state."""

    def whole(part: Tile, rows: Mask, elements: Integers) -> Results:
        return where_usable(
            worst_status(part.status),
            lambda cells: estimate(part.take(partial(select, cells=cells)), rows, elements),
        )

    seasons = []
    for season, rows in enumerate(tile.rows):
        current = tile._replace(status=tile.status_in(season))
        present = current.status == Status.OK
        results = whole(current, rows, np.arange(present.shape[1]))
        seasons.append(results)
        reduced = np.flatnonzero(present.any(axis=1) & ~present.all(axis=1) & network)
        for cell in reduced:
            kept = np.flatnonzero(present[cell])
            part = tile.take(itemgetter(np.ix_([cell], kept)))
            for name, values in whole(part, rows, kept).items():
                if values.ndim == 1:
                    results[name][cell] = values[0]
                else:
                    results[name][cell][placement(name, kept)] = values[0]
    return stack_seasons(seasons)


def fit_status(singular: Mask, dof: Floats, complete: Mask) -> NDArray[np.int8]:
    """(cell,): the most basic fault of a regression on the (cell, time) ``complete`` steps."""
    status = np.zeros(len(dof), np.int8)
    status[singular] = Status.SINGULAR
    status[dof < LEAST_DOF] = Status.TOO_SHORT
    status[~complete.any(axis=1)] = Status.NO_DATA
    return status


def unit_ratio(tile: Tile) -> Floats:
    """(cell, effect, cause): what turns a standardised response into the data's units."""
    return tile.scale[:, :, None] / tile.scale[:, None, :]
