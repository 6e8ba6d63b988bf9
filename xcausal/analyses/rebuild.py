"""The series that an impulse response predicts, and what it leaves unexplained."""

from dataclasses import replace
from functools import partial

import xarray as xr

from xcausal.execution import Operand
from xcausal.labels import Common, Quantity, Record, align, analyse, pick
from xcausal.labels.grid import carried_coords, match_grids, portable
from xcausal.labels.options import Season
from xcausal.labels.state import check_series
from xcausal.labels.time_dim import find_time_dim
from xcausal.labels.units import units_of

LONG_NAMES = {
    "fitted": "y as the impulse response predicts it from x",
    "observed": "y as the fit saw it",
    "residual": "observed less fitted y",
}


def rebuild(
    result: xr.Dataset,
    x: xr.DataArray | xr.Dataset,
    y: xr.DataArray | None = None,
    *,
    dim: str | None = None,
) -> xr.Dataset:
    """Rebuild ŷ(t) = Σ g(j) x(t − j) + μ from an `irf` result (Koutsoyiannis et al. 2022, eq. 24).

    The series are prepared as they were for the fit, so by default everything is an anomaly. With
    ``controls``, ŷ is the part that x explains, and the residual still holds their part.

    Parameters
    ----------
    result
        From `irf`, perhaps saved and reopened, or cut to some cells.
    x, y
        The series that were fitted, or others like them. ``x`` may instead be the Dataset that
        holds both.
    dim
        The time dimension. By default it is found from the coordinates.

    Returns
    -------
    xarray.Dataset
        ``fitted``, on the stamps of y if it is given and otherwise of x. It is NaN outside the
        season, and where a lag reaches a long gap or an end of x. With y also ``observed`` and
        ``residual``. It is lazy if any input is.

    Examples
    --------
    >>> import xcausal
    >>> pair = xcausal.simulate.filtered([0, 1, 2, 1], 2000, noise=0.5)
    >>> fit = pair.causal.irf("x", "y").causal.rebuild(pair)
    >>> round(float(fit.residual.std()), 1)
    0.5
    """
    common = _options_of(result, dim)
    if isinstance(x, xr.Dataset):
        x, y = pick(x, result.attrs["x"], result.attrs["y"] if y is None else y, dim=dim)
    series = {"x": x, "y": x if y is None else y}
    for name, array in series.items():
        check_series(name, array)
    if x.name == result.attrs["y"]:
        raise ValueError(f"{x.name!r} is the y of this result. Give {result.attrs['x']!r} first.")
    record = _with_weights(result, series, common)

    from xcausal.kernels.rebuild import rebuild_tile

    *pool, time = dims = tuple(map(str, record.operands[1].core))
    target = record.series["y"]
    along = carried_coords({"y": target}, [time])
    axes = {str(key): coord for key, coord in along.items() if coord.ndim}
    for name in dims:
        owner = target if name in target.dims else record.series["x"]
        axes.setdefault(name, portable(owner[name].variable))
    names = ["fitted"] if y is None else list(LONG_NAMES)
    rebuilt = analyse(
        record,
        partial(
            rebuild_tile,
            lags=result["lag"].values.tolist(),
            runs=tuple(axes[name].size for name in pool),
        ),
        {name: Quantity(LONG_NAMES[name], dims, "y") for name in names},
        analysis="rebuild",
        axes=axes,
        units={"y": units_of(result["intercept"])},
        attrs={"x": result.attrs["x"], "y": result.attrs["y"], "alpha": None},
    )
    return rebuilt.transpose(time, ...)


def _options_of(result: xr.Dataset, dim: str | None) -> Common:
    """The shared options of the fit, from the attributes that record them."""
    attrs = result.attrs
    if attrs.get("analysis") != "irf" or not {"irf", "intercept"} <= set(result.data_vars):
        raise ValueError(
            "rebuild needs a result of irf, with its attributes, 'irf' and 'intercept'."
        )
    if "lag" not in result.dims:
        raise ValueError("rebuild needs the dimension 'lag'. Select lags with a slice or a list.")
    season: Season = result["season"].values.tolist() if "season" in result else attrs.get("season")
    if isinstance(season, str) and season[0].isdigit():
        season = [int(month) for month in season.split()]
    return Common(
        max_lag=int(attrs["max_lag"]),
        dim=dim,
        anomalies=bool(attrs["anomalies"]),
        detrend=attrs["detrend"],
        season=season,
        pool=attrs["pool"].split(", ") if "pool" in attrs else None,
    )


def _with_weights(result: xr.Dataset, series: dict[str, xr.DataArray], common: Common) -> Record:
    """The record of x and y, with g and μ as two more operands on the same cells."""
    fit = {name: result[name] for name in ("irf", "intercept")}
    own = dict.fromkeys(fit, ("season", "lag"))
    times = {name: [find_time_dim(name, array, common.dim)] for name, array in series.items()}
    matched = match_grids(series | fit, times | own)
    record = align({name: matched[name] for name in series}, common, windowed=True)
    if (step := record.attrs["time_step"]) != result.attrs["time_step"]:
        raise ValueError(
            f"The result was fitted on steps of {result.attrs['time_step']}, and x has steps of "
            f"{step}. Resample x first."
        )
    operands = [
        Operand(variable.set_dims({"season": 1, **variable.sizes}), core)
        for variable, core in (
            (matched["irf"].variable, ("season", "lag")),
            (matched["intercept"].variable, ("season",)),
        )
    ]
    cells = record.cells | operands[0].cell_sizes
    return replace(
        record,
        operands=(*record.operands, *operands),
        cells=cells,
        coords=carried_coords(matched, cells),
        check=None,
    )
