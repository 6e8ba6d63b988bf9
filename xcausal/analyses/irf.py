"""The impulse response function between two series (Koutsoyiannis et al. 2022)."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import xarray as xr

from xcausal.kernels.flags import Classification
from xcausal.kernels.options import IrfOptions, Side, Sign, Solver
from xcausal.labels import (
    N_SAMPLES,
    STATUS,
    Common,
    Detrend,
    Dims,
    Quantity,
    Season,
    align,
    analyse,
    lag_axis,
)
from xcausal.labels.options import check_choice, check_count, is_number, refuse
from xcausal.labels.units import power, ratio, units_of

MAX_BOOTSTRAP = 10_000

TABLE = {
    "irf": Quantity("impulse response of y to x", ("lag",), "y/x"),
    "gain": Quantity("sum of the impulse response", units="y/x"),
    "intercept": Quantity("intercept of the fit", units="y"),
    "explained_variance": Quantity("share of the variance of y explained"),
    "mean_lag": Quantity("mean lag of the impulse response, in time steps"),
    "median_lag": Quantity("median lag of the impulse response, in time steps"),
    "peak_lag": Quantity("lag of the largest cross-correlation, in time steps"),
    "delay": Quantity("delay of y after x, in time steps"),
    "gain_forward": Quantity("sum of the impulse response from lag 0 on", units="y/x"),
    "gain_backward": Quantity("sum of the impulse response at negative lags", units="y/x"),
    "cross_correlation": Quantity("correlation of y(t + lag) with x(t)", ("lag",)),
    "roughness": Quantity("sum of squared second differences of the response", units="(y/x)^2"),
    "roughness_index": Quantity("standardised roughness of the impulse response"),
    "smoothing": Quantity("weight of the roughness in the fit", units="x^2"),
    "classification": Quantity("causal class of x and y", flags=Classification),
    "direction": Quantity("principal direction: 1 for x to y, -1 for y to x", dtype=np.int8),
    "p_value": Quantity("p-value of any dependence"),
    "p_forward": Quantity("p-value of x driving y"),
    "p_backward": Quantity("p-value of y driving x"),
    "n_samples": N_SAMPLES,
    "status": STATUS,
}
BOUNDS = {
    f"{name}_{end}": replace(TABLE[name], long_name=f"{end} bound on the {TABLE[name].long_name}")
    for name in ("irf", "gain", "mean_lag", "median_lag", "delay")
    for end in ("lower", "upper")
}


def irf(
    x: xr.DataArray,
    y: xr.DataArray,
    *,
    max_lag: int | None = None,
    dim: str | None = None,
    anomalies: bool = True,
    detrend: Detrend = "auto",
    season: Season = None,
    pool: Dims = None,
    alpha: float = 0.05,
    sign: Sign = "auto",
    smoothing: float | Literal["auto"] = "auto",
    max_roughness: float | None = None,
    side: Side = "both",
    controls: xr.DataArray | Iterable[xr.DataArray] = (),
    bootstrap: int = 0,
    seed: int = 0,
    solver: Solver = "native",
    constraints: Callable[[Any], Any] | None = None,
) -> xr.Dataset:
    """Fit y(t) = Σ g(j) x(t − j) + μ in every cell, and say which series leads.

    A positive lag means that x leads y. The method is that of Koutsoyiannis, Onof, Christofides
    and Kundzewicz (2022), with significance tests to decide the class.

    Parameters
    ----------
    x, y
        The supposed cause and effect. They are matched by period in time, and their other
        dimensions broadcast. Dask arrays give a lazy result.
    max_lag
        The longest lag, in time steps. By default 20, or less on a short record.
    dim
        The time dimension. By default it is found from the coordinates.
    anomalies
        Remove each series' mean, trend, and annual and daily cycle. False removes the mean alone.
    detrend
        The degree of the trend, or ``"ensemble_mean"`` with ``pool``. By default cubic on a long
        record and linear on a short one.
    season
        The months of y to fit, as ``"DJF"`` or ``[12, 1, 2]``. Lagged values of x may lie outside
        them. A list of names adds a ``season`` dimension.
    pool
        Dimensions of independent runs, such as ``"member"``, that give one estimate together.
    alpha
        The chance that unrelated series get any class but ``noncausal``.
    sign
        The sign that g must have. ``"auto"`` picks one in each cell, and ``"free"`` sets none.
    smoothing
        The weight λ of the roughness of g, in the data's units. ``"auto"`` picks it in each cell.
    max_roughness
        A limit on the roughness of g, instead of ``smoothing``.
    side
        ``"past"`` fits lags from 0 on only.
    controls
        Suspected common drivers, which are held fixed at lags 0 to ``max_lag``. The class also
        allows for an effect that dies away more slowly than that.
    bootstrap, seed
        The number of resamples for bounds on g, the gain and the lags, and their random seed.
    solver, constraints
        ``"cvxpy"`` solves the same problem with cvxpy. It accepts ``constraints``, a function that
        takes g and returns a list of cvxpy constraints.

    Returns
    -------
    xarray.Dataset
        ``irf`` by lag, and in each cell ``classification``, ``delay``, ``gain``,
        ``explained_variance``, ``p_value`` and more. ``status`` says why a cell is NaN.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xcausal
    >>> noise = np.random.default_rng(0).normal(size=(2, 600))
    >>> x = xr.DataArray(noise[0], dims="time")
    >>> y = 2 * x.shift(time=3) + noise[1]
    >>> result = xcausal.irf(x, y)
    >>> result.classification.causal.decode().item(), int(result.peak_lag)
    ('potentially_causal', 3)
    """
    common = Common(max_lag, dim, anomalies, detrend, season, pool, alpha)
    automatic = isinstance(smoothing, str) and smoothing == "auto"
    options = IrfOptions(
        alpha=float(alpha),
        sign=sign,
        smoothing=None if automatic else _amount("smoothing", smoothing, "'auto' or "),
        max_roughness=None if max_roughness is None else _amount("max_roughness", max_roughness),
        side=side,
        solver=solver,
        constraints=constraints,
        bootstrap=bootstrap,
        seed=seed,
    )
    _check(options)
    roles = {"x": x, "y": y} | {f"control {k}": c for k, c in enumerate(as_series(controls), 1)}
    names = _names(roles)
    record = align(dict(zip(names, roles.values(), strict=True)), common, windowed=True)

    from xcausal.kernels.irf import irf_tile

    lags = record.timeline.max_lag
    gain = ratio(units_of(y), units_of(x))
    return analyse(
        record,
        partial(irf_tile, options=options),
        TABLE | BOUNDS if bootstrap else TABLE,
        analysis="irf",
        axes=lag_axis(record, first=-lags if side == "both" else 0),
        units={
            "y": units_of(y),
            "y/x": gain,
            "(y/x)^2": power(gain, 2),
            "x^2": power(units_of(x), 2),
        },
        attrs={
            "x": names[0],
            "y": names[1],
            "controls": names[2:] or None,
            "lag_convention": "a positive lag means that x leads y",
            "season_applies_to": "the time of y" if common.seasons else None,
            "sign": sign,
            "smoothing": smoothing if max_roughness is None else None,
            "max_roughness": max_roughness,
            "side": side,
            "solver": solver,
            "constraints": "given" if constraints else None,
            "bootstrap": bootstrap,
            "seed": seed if bootstrap else None,
        },
    )


def as_series(controls: Any) -> list[Any]:
    """One control or several, as a list."""
    if isinstance(controls, Mapping):
        return list(controls.values())
    if (
        isinstance(controls, str)
        or hasattr(controls, "shape")
        or not isinstance(controls, Iterable)
    ):
        return [] if controls is None else [controls]
    return list(controls)


def _names(roles: Mapping[str, xr.DataArray]) -> list[str]:
    """The series' own names, with their roles added where that is needed to tell them apart."""
    own = [getattr(array, "name", None) for array in roles.values()]
    names = [role if name is None else str(name) for role, name in zip(roles, own, strict=True)]
    return [
        name if names.count(name) == 1 else f"{name} ({role})"
        for role, name in zip(roles, names, strict=True)
    ]


def _amount(option: str, value: Any, other: str = "") -> float:
    if not (is_number(value) and value >= 0):
        raise refuse(option, value, f"{other}a number of at least 0")
    return float(value)


def _check(options: IrfOptions) -> None:
    check_choice("sign", options.sign, get_args(Sign))
    check_choice("side", options.side, get_args(Side))
    check_choice("solver", options.solver, get_args(Solver))
    check_count("bootstrap", options.bootstrap, 0, MAX_BOOTSTRAP)
    check_count("seed", options.seed, 0, 2**63 - 1)
    if options.max_roughness == 0:
        raise refuse("max_roughness", 0, "a number above 0")
    if options.smoothing is not None and options.max_roughness is not None:
        raise ValueError(
            f"smoothing={options.smoothing} and max_roughness={options.max_roughness} both set "
            "how smooth the response is. Give one of them."
        )
    if options.constraints is None:
        return
    if not callable(options.constraints):
        raise refuse("constraints", options.constraints, "a function such as lambda g: [g <= 1]")
    if options.solver != "cvxpy":
        raise ValueError(f"constraints= needs solver='cvxpy', not solver={options.solver!r}.")
