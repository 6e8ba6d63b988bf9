"""Area-weighted means over regions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from xcausal.kernels.cells import Results
from xcausal.kernels.flags import Status
from xcausal.kernels.tile import prepare, without_joins
from xcausal.kernels.timeline import Timeline


def region_sums(
    block: NDArray[Any], area: NDArray[Any], mask: NDArray[Any], *, regions: int, timeline: Timeline
) -> Results:
    """Sums over the cells of a (cell, run, stamp) block, for each region.

    ``mask`` is (cell,) region numbers or (cell, region) fractions. ``anomaly`` and ``area`` are
    (region, run, step), over the cells that have a value at that step. Each cell loses its own
    climate first, or the mean would jump whenever a cold cell went missing.
    """
    member = mask[:, None] == np.arange(regions) if mask.ndim == 1 else np.nan_to_num(mask)
    weight = np.broadcast_to(member * area[:, None], (len(block), regions))
    inside = weight.any(axis=1)
    sums = {
        name: np.zeros((regions, timeline.runs, timeline.steps)) for name in ("anomaly", "area")
    }
    if not inside.any():
        return sums | {"level": np.zeros(regions), "whole_area": np.zeros(regions)}
    # The means lose any corners later, all alike.
    tile = prepare([block if inside.all() else block[inside]], timeline, corners=False)
    usable = tile.status[:, 0] == Status.OK
    weights = csr_array(weight[inside][usable].T)
    values = without_joins(tile.values[usable, 0], timeline) * tile.scale[usable]
    valid = ~np.isnan(values)
    sums["anomaly"].reshape(regions, -1)[:] = weights @ np.where(valid, values, 0)
    sums["area"].reshape(regions, -1)[:] = weights @ valid
    return sums | {"level": weights @ tile.mean[usable, 0], "whole_area": weights.sum(axis=1)}
