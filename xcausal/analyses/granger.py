"""How much one variable's past improves the forecast of another."""

from collections.abc import Iterable
from functools import partial

import xarray as xr

from xcausal.analyses.state import build_state
from xcausal.labels import (
    N_SAMPLES,
    PAIR,
    STATUS,
    Common,
    Data,
    Detrend,
    Dims,
    Quantity,
    Season,
    analyse,
)
from xcausal.labels.geography import Maps
from xcausal.labels.options import check_count, check_switch

#: Their Gram matrix and its copies take about 1 GB for one cell.
MAX_COLUMNS = 4000

TABLE = {
    "granger": Quantity("log ratio of forecast error variance without and with the cause", PAIR),
    "transfer_entropy": Quantity("Gaussian transfer entropy, in nats", PAIR),
    "information_flow": Quantity("Liang's information flow, in nats per time step", PAIR),
    "p_value": Quantity("p-value of Granger causality", PAIR),
    "n_samples": N_SAMPLES,
    "status": STATUS,
}


def granger(
    data: Data,
    variables: str | Iterable[str] | None = None,
    *,
    over: Dims = None,
    regions: Maps = None,
    weights: Maps = None,
    order: int = 1,
    conditional: bool = True,
    dim: str | None = None,
    anomalies: bool = True,
    detrend: Detrend = "auto",
    season: Season = None,
    pool: Dims = None,
    alpha: float = 0.05,
) -> xr.Dataset:
    """Measure how much each variable's past improves the forecast of each other one.

    Granger causality is ln(Δ₁/Δ₂), where Δ is the variance of a linear forecast's error without
    and with the cause (Baldovin, Cecconi and Vulpiani 2020, eq. 11). For Gaussian data transfer
    entropy is half of it. Liang's flow from j to k is C[k, j] / C[k, k] · (R(1) − I)[k, j].
    Unlike `response`, all three depend on how noisy each variable is.

    Parameters
    ----------
    data, variables, over, regions, weights, dim, anomalies, detrend, pool
        As in `response`.
    order
        The past steps of each variable that a forecast uses. Liang's flow always uses one.
    conditional
        Whether the past of all other variables is in both forecasts. False takes each pair alone,
        so that a common driver reads as a link.
    season
        The months of the latest past step, as in `response`.
    alpha
        The level that summaries and plots take as significant.

    Returns
    -------
    xarray.Dataset
        ``granger``, ``transfer_entropy``, ``information_flow`` and ``p_value`` by effect and
        cause. The p-value is that of the usual F test. On the diagonal only the flow is defined:
        it is the variable's own contribution. ``status`` says why a cell is NaN.

    Examples
    --------
    >>> import xcausal
    >>> data = xcausal.simulate.common_driver().run(5000)
    >>> [
    ...     bool(xcausal.granger(data, conditional=held).p_value.sel(cause="y", effect="z") < 0.01)
    ...     for held in (False, True)
    ... ]
    [True, False]
    """
    check_count("order", order, 1)
    check_switch("conditional", conditional)
    common = Common(order, dim, anomalies, detrend, season, pool, alpha)
    state = build_state(
        data,
        variables,
        common,
        over=over,
        regions=regions,
        weights=weights,
        state_size=None if conditional else 2,
        autoregressive=True,
        lag_option="order",
    )
    record = state.record
    columns = record.width * (int(order) + 1)
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"{record.width} series at order={order} make {columns} lagged series, and the limit "
            f"is {MAX_COLUMNS}. Lower the order, or use fewer series."
        )

    from xcausal.kernels.granger import granger_tile

    return analyse(
        record,
        partial(granger_tile, conditional=bool(conditional), network=state.is_network),
        TABLE,
        analysis="granger",
        axes=state.axes,
        attrs={
            "season_applies_to": "the latest past step" if common.seasons else None,
            "conditional": conditional,
            "over": state.over or None,
        },
        work_bytes=8 * 8 * columns**2,
    )
