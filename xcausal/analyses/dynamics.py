"""The continuous-time linear model of a state: a linear inverse model."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xcausal.kernels.flags import DynamicsStatus
from xcausal.labels import (
    N_SAMPLES,
    PAIR,
    Common,
    Data,
    Detrend,
    Dims,
    Quantity,
    Season,
    align,
    analyse,
    choose_state,
    lag_axis,
    pair_axes,
)
from xcausal.labels.lags import DEFAULT_MAX_LAG, LONGEST_LAG
from xcausal.labels.options import as_names, check_count, refuse
from xcausal.labels.units import power, units_of

TABLE = {
    "drift": Quantity("F in dx/dt = -F x + noise, per time step", PAIR, "ratio"),
    "degree": Quantity("response integrated over all time, in time steps", PAIR, "ratio"),
    "noise_covariance": Quantity("covariance of the noise, per time step", PAIR, "product"),
    "decay_time": Quantity("e-folding time of the mode, in time steps", ("mode",)),
    "period": Quantity("period of the mode, in time steps", ("mode",)),
    "optimal_growth": Quantity("largest possible growth of the squared norm", ("lag",)),
    "optimal_perturbation": Quantity("state of norm 1 that grows most", ("lag", "cause"), "state"),
    "n_samples": N_SAMPLES,
    "status": Quantity("whether the cell could be analysed", flags=DynamicsStatus),
}


def dynamics(
    data: Data,
    variables: str | Iterable[str] | None = None,
    *,
    at_lag: int | Iterable[int] = 1,
    max_lag: int | None = None,
    dim: str | None = None,
    anomalies: bool = True,
    detrend: Detrend = "auto",
    season: Season = None,
    pool: Dims = None,
) -> xr.Dataset:
    """Fit dx/dt = −F x + noise in every cell: a linear inverse model.

    F = −ln R(τ) / τ, with the matrix logarithm of the response at one lag τ (Baldovin, Cecconi
    and Vulpiani 2020, eq. 21). Time is counted in steps. The operator that is often called L is −F.

    Parameters
    ----------
    data, variables, dim, anomalies, detrend, pool
        As in `response`.
    at_lag
        τ. Several lags add an ``at_lag`` dimension, for the tau test: if the model holds, the
        results do not depend on it. τ must be under half of the shortest period.
    max_lag
        The longest lag of the optimal growth. By default 20.
    season
        The months in which the pairs of steps start. The model is then that of one season held
        for ever, and ``degree`` is NaN.

    Returns
    -------
    xarray.Dataset
        ``drift`` (F), ``degree`` (F⁻¹, NaN unless every mode decays) and ``noise_covariance`` by
        effect and cause. ``decay_time`` and ``period`` by mode, the least damped first: an
        oscillation is two modes, any other mode has an infinite period, and a growing one has a
        negative decay time. ``optimal_growth`` and ``optimal_perturbation`` by lag, in a norm that
        divides each variable by its total variance. Where R(τ) has an eigenvalue that is zero or
        negative, ``status`` is ``no_logarithm``.

    Examples
    --------
    >>> import xcausal
    >>> data = xcausal.simulate.Langevin([[0.1, -0.3], [0.3, 0.1]]).run(50_000)
    >>> model = xcausal.dynamics(data).isel(mode=0)
    >>> round(float(model.decay_time)), round(float(model.period))
    (10, 21)
    """
    lags = as_names("at_lag", at_lag)
    if not lags:
        raise refuse("at_lag", at_lag, "a lag, or a list of lags")
    for lag in lags:
        check_count("at_lag", lag, 1)
    growth_lags = DEFAULT_MAX_LAG if max_lag is None else max_lag
    check_count("max_lag", growth_lags, 1, LONGEST_LAG)
    state = choose_state(data, variables, dim)
    models = [
        _fit(state, Common(lag, dim, anomalies, detrend, season, pool), int(growth_lags))
        for lag in lags
    ]
    if not isinstance(at_lag, Iterable):
        return models[0]
    attrs = {"long_name": "lag of the fit, in time steps", "units": "1"}
    along = xr.DataArray(np.array(lags, np.int32), dims="at_lag", name="at_lag", attrs=attrs)
    stacked = xr.concat(models, along, data_vars="all", coords="minimal", compat="override")
    del stacked.attrs["at_lag"]
    return stacked


def _fit(state: dict[str, xr.DataArray], common: Common, growth_lags: int) -> xr.Dataset:
    record = align(state, common, lag_option="at_lag")

    from xcausal.kernels.dynamics import dynamics_tile

    units = [units_of(array) for array in record.series.values()]
    shared: Any = {"ratio": "1", "product": power(units[0], 2), "state": units[0]}
    modes = np.arange(1, record.width + 1, dtype=np.int32)
    return analyse(
        record,
        partial(dynamics_tile, growth_lags=growth_lags, network=False),
        TABLE,
        analysis="dynamics",
        axes=pair_axes(list(record.series), units)
        | lag_axis(record, last=growth_lags)
        | {"mode": xr.Variable("mode", modes, {"long_name": "mode, the least damped first"})},
        units=shared if len(set(units)) == 1 else dict.fromkeys(shared),
        attrs={
            "max_lag": growth_lags,
            "alpha": None,
            "season_applies_to": "the time of the perturbation" if common.seasons else None,
        },
        work_bytes=8 * (24 + 2 * record.timeline.max_lag) * record.width**2,
    )
