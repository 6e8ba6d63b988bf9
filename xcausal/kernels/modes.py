"""The response among the modes of a field."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.cells import Results
from xcausal.kernels.flags import Status
from xcausal.kernels.jit import Floats
from xcausal.kernels.moments import pair_moments
from xcausal.kernels.options import ResponseOptions
from xcausal.kernels.response import UNIT_ROOT, response_tile
from xcausal.kernels.tile import along_runs, prepare
from xcausal.kernels.timeline import Timeline


def mode_response(components: NDArray[Any], penalty: Floats, *, timeline: Timeline) -> Results:
    """The results of `response_tile` for (1, mode, run, stamp) components, and their covariance.

    The (1, mode) ``penalty`` Λ turns R(t) = C(t) C(0)⁻¹ into C(t) (C(0) + Λ)⁻¹ from lag 1 on.
    """
    options = ResponseOptions(network=True)
    results = response_tile(components, timeline=timeline, options=options)
    tile = prepare([components], timeline)
    kept = np.flatnonzero(tile.status[0] == Status.OK)
    pairs = np.ix_(kept, kept)
    series = (tile.values * tile.scale[..., None])[:, kept]
    complete = ~np.isnan(series.sum(axis=1))
    series = np.nan_to_num(series)
    results["covariance"] = np.full_like(results["degree"], np.nan)
    for season, rows in enumerate(along_runs(timeline.seasons, timeline)):
        found = {name: values[0, season, ...] for name, values in results.items()}
        if found["status"] != Status.OK:
            continue
        lags = timeline.max_lag + 1 if penalty.any() else 1
        moments = pair_moments(series, complete & rows, complete, lags)
        covariance = moments.start[0] / moments.samples[0, :, None, None]
        found["covariance"][pairs] = covariance[0]
        if penalty.any():
            damping = covariance[1:] @ np.linalg.inv(covariance[1:] + np.diag(penalty[0, kept]))
            response = found["response"][1:, kept[:, None], kept] @ damping
            found["response"][1:, kept[:, None], kept] = response
            found["spectral_radius"][...] = radius = abs(np.linalg.eigvals(response[0])).max()
            found["degree"][pairs] = np.nan
            if radius < UNIT_ROOT and timeline.seasons.all():
                found["degree"][pairs] = np.linalg.solve(
                    np.eye(len(kept)) - response[0], response[0]
                )
    return results
