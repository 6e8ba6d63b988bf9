"""Pass x through a fitted impulse response."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.cells import Results
from xcausal.kernels.gaps import fill_short_gaps
from xcausal.kernels.irf import prepare_each
from xcausal.kernels.jit import Floats
from xcausal.kernels.timeline import Timeline


def rebuild_tile(
    *blocks: NDArray[Any], timeline: Timeline, lags: Sequence[int], runs: tuple[int, ...]
) -> Results:
    """``fitted``, ``observed`` and ``residual``, as (cell, season, *runs, stamp of y).

    The blocks are x, y, the (cell, season, lag) weights and the (cell, season) intercept.
    """
    x, y = prepare_each(blocks[:2], timeline)
    weights, intercept = blocks[2:]
    cause = fill_short_gaps(x.values) * x.scale[..., None] + x.mean[..., None]
    reach, steps = timeline.max_lag, cause.shape[-1]
    padded = np.pad(cause, ((0, 0), (0, 0), (reach, reach)), constant_values=np.nan)
    shape = (max(map(len, blocks)), len(x.rows), steps)
    fitted = np.broadcast_to(np.where(x.rows, intercept[..., None], np.nan), shape).astype(float)
    for column, lag in enumerate(lags):
        fitted += weights[..., column, None] * padded[..., reach - lag : reach - lag + steps]
    observed = np.broadcast_to(y.values * y.scale[..., None] + y.mean[..., None], shape)

    def on_stamps(values: Floats) -> Floats:
        slots = timeline.slots[1]
        return np.where(slots >= 0, values.reshape(*shape[:2], *runs, -1)[..., slots], np.nan)

    fitted, observed = on_stamps(fitted), on_stamps(observed)
    return {"fitted": fitted, "observed": observed, "residual": observed - fitted}
