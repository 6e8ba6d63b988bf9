"""The continuous-time linear model of a state: a linear inverse model."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xcausal.analyses.state import State, build_state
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
    lag_axis,
    pair_axes,
)
from xcausal.labels.geography import Maps
from xcausal.labels.lags import DEFAULT_MAX_LAG, LONGEST_LAG
from xcausal.labels.options import as_names, check_count, refuse
from xcausal.labels.results import chunked_alike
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
    over: Dims = None,
    regions: Maps = None,
    weights: Maps = None,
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
    data
        As in `response`, or a result of `field_response`. The state is then its principal
        components, with the options that made them but no ridge.
    variables, over, regions, weights, dim, anomalies, detrend, pool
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
        negative, ``status`` is ``no_logarithm``. For a field,
        ``<name>_optimal_perturbation`` is the map of each variable.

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
    commons = [Common(lag, dim, anomalies, detrend, season, pool) for lag in lags]
    if isinstance(data, xr.Dataset) and data.attrs.get("analysis") == "field_response":
        if commons[0] != Common(lags[0]) or any(
            option is not None for option in (variables, over, regions, weights)
        ):
            raise ValueError(
                "The dynamics of a field takes only at_lag and max_lag. Give the other options to "
                "field_response."
            )
        models = [_fit_field(data, lag, int(growth_lags)) for lag in lags]
    else:
        build = partial(build_state, data, variables, over=over, regions=regions, weights=weights)
        models = [_fit(build(common, lag_option="at_lag"), int(growth_lags)) for common in commons]
    if not isinstance(at_lag, Iterable):
        return models[0]
    attrs = {"long_name": "lag of the fit, in time steps", "units": "1"}
    along = xr.DataArray(np.array(lags, np.int32), dims="at_lag", name="at_lag", attrs=attrs)
    stacked = xr.concat(models, along, data_vars="all", coords="minimal", compat="override")
    del stacked.attrs["at_lag"]
    return stacked


def _fit(state: State, growth_lags: int) -> xr.Dataset:
    from xcausal.kernels.dynamics import dynamics_tile

    record = state.record
    own = units_of(next(iter(record.series.values())))
    units: dict[str, Any] = {"ratio": "1", "product": power(own, 2), "state": own}
    modes = np.arange(1, record.width + 1, dtype=np.int32)
    return analyse(
        record,
        partial(dynamics_tile, growth_lags=growth_lags, network=state.is_network),
        TABLE,
        analysis="dynamics",
        axes=state.axes
        | lag_axis(record, last=growth_lags)
        | {"mode": xr.Variable("mode", modes, {"long_name": "mode, the least damped first"})},
        units=units if state.has_one_unit else dict.fromkeys(units),
        attrs={
            "max_lag": growth_lags,
            "alpha": None,
            "over": state.over or None,
            "season_applies_to": "the time of the perturbation" if record.attrs["season"] else None,
        },
        work_bytes=8 * (24 + 2 * record.timeline.max_lag) * record.width**2,
    )


def _fit_field(field: xr.Dataset, at_lag: int, growth_lags: int) -> xr.Dataset:
    """The model among the principal components, and the maps of its optimal perturbations."""
    # Scaled to their shares of the variance, the components have the norm of the field itself.
    size = field["variance_fraction"].variable ** 0.5
    model = _fit(_components(field, size, at_lag), growth_lags)
    effect, cause = (xr.Variable(dim, size.where(size > 0).data) for dim in PAIR)
    factors = {
        "drift": cause / effect,
        "degree": cause / effect,
        "noise_covariance": 1 / (cause * effect),
        "optimal_perturbation": 1 / cause,
    }
    for name, factor in factors.items():
        model[name] = model[name].copy(data=(model[name].variable * factor).data)

    owners = field["mode_variable"].values
    for name in dict.fromkeys(owners):
        pattern, mode = field[f"{name}_pattern"], f"{name}_mode"
        amounts = model["optimal_perturbation"].isel(cause=owners == name).drop_vars("cause")
        found = amounts.fillna(0).rename(cause=mode).dot(pattern.fillna(0), dim=mode)
        known = amounts.notnull().any("cause") & pattern.notnull().any(mode)
        best = found.where(known)
        best.attrs = {"long_name": f"{name} of norm 1 that grows most", "units": units_of(pattern)}
        model[f"{name}_optimal_perturbation"] = best
    return chunked_alike(model)


def _components(field: xr.Dataset, size: xr.Variable, at_lag: int) -> State:
    """The scaled principal components, on the steps and in the seasons of the field's own fit."""
    steps, owners = field["time_index"].values, field["mode_variable"].values
    (time,) = field["time_index"].dims
    scaled = xr.DataArray(field["principal_component"].variable * size, {time: steps})
    pool = [str(dim) for dim in scaled.dims if dim not in (time, "mode")]
    record = align(
        {name: scaled.isel(mode=owners == name) for name in dict.fromkeys(owners)},
        Common(at_lag, str(time), anomalies=False, pool=pool),
        over="mode",
        lag_option="at_lag",
    )
    kicked = np.atleast_2d(field["in_season"].transpose(..., time).values)
    seasons = np.zeros((len(kicked), record.timeline.steps), bool)
    seasons[:, record.timeline.slots[0]] = kicked
    inherited = ("time_step", "anomalies", "detrend", "season")
    record = replace(
        record,
        timeline=replace(record.timeline, seasons=seasons | ("season" not in field.attrs)),
        season_axis=field["season"].values.tolist() if "season" in field.dims else [],
        attrs=record.attrs | {key: field.attrs.get(key) for key in inherited},
    )
    return State(record, pair_axes(field["mode"].values.tolist(), ["1"]), over=("mode",))
