"""Results against the lag, or against time."""

from collections.abc import Hashable
from math import prod
from statistics import NormalDist

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from xcausal.display.plot.canvas import (
    BLUE,
    GUIDE,
    LINES,
    NO_DATA,
    RED,
    Canvas,
    check_count,
    literal,
    name_panel,
)
from xcausal.display.reading import VARIANTS, cell_dims, load, parts
from xcausal.display.words import (
    class_names,
    duration,
    flag_names,
    pair_units,
    step_name,
    where,
    with_units,
)
from xcausal.labels import PAIR

MOST_CURVES = 24


def irf_curves(result: xr.Dataset, canvas: Canvas) -> list[Axes]:
    """One panel for each cell and season."""
    dims = _extra_dims(result, MOST_CURVES)
    lags = {"mean_lag": "--", "median_lag": ":", "delay": "-."}
    result = load(result, ["irf", "classification", *lags], ["irf_lower", "irf_upper"])
    cells = [cell.squeeze() for cell in parts(result, dims)]
    columns = int(np.ceil(len(cells) ** 0.5))
    axes = canvas.panels(len(cells), *(([6.4], 3.8) if columns == 1 else ([4.6] * columns, 3)))
    x, y = result.attrs["x"], result.attrs["y"]
    for ax, cell in zip(axes, cells, strict=True):
        verdict = class_names(result)[int(cell.classification.fillna(0))]
        name_panel(ax, ": ".join(filter(None, [where(cell, dims), verdict])))
        ax.plot(cell.lag, cell.irf, color=BLUE, marker="o" if cell.lag.size < 90 else "", ms=3)
        if "irf_lower" in cell:
            band = cell.lag, cell.irf_lower, cell.irf_upper
            ax.fill_between(*band, color=BLUE, alpha=0.2, lw=0, label=f"{_level(result)} band")
        # Where the curve changes sign it has no mean or median, but its principal side does.
        for name in ("mean_lag", "median_lag") if cell.mean_lag.notnull() else ("delay",):
            if np.isfinite(lag := float(cell[name])):
                label = f"{name.replace('_', ' ')} {duration(result, lag)}"
                ax.axvline(lag, color=RED, linestyle=lags[name], linewidth=1.2, label=label)
        _frame(ax, result, with_units("impulse response", result.irf.attrs.get("units")))
        ax.axvline(0, color=GUIDE, linewidth=0.6)
        _name_sides(ax, f"← {y} leads" if cell.lag[0] < 0 else "", f"{x} leads →")
        if ax.get_legend_handles_labels()[0]:
            ax.legend(fontsize="small", frameon=False)
    return axes


def response_curves(result: xr.Dataset, canvas: Canvas) -> list[Axes]:
    """Effects down and causes across, with one line for each season."""
    dims = _extra_dims(result, len(LINES))
    check_count(prod(result.sizes.get(dim, 1) for dim in PAIR), PAIR)
    result = load(result, ["response"], ["standard_error", "link"])
    pairs, columns = list(parts(result, PAIR)), result.sizes["cause"]
    size = ([5.5], 3.5) if len(pairs) == 1 else ([3.4] * columns, 2.3)
    axes = canvas.panels(len(pairs), *size, below=0.5)
    key: dict[str, Artist] = {}
    reach = NormalDist().inv_cdf(1 - result.attrs.get("alpha", 0.05) / 2)
    for ax, pair in zip(axes, pairs, strict=True):
        for colour, part in zip(LINES, parts(pair, dims), strict=False):
            part = part.squeeze()
            (key[where(part, dims)],) = ax.plot(part.lag, part.response, color=colour)
            if "standard_error" in part:
                error = reach * part.standard_error
                bounds = part.response - error, part.response + error
                ax.fill_between(part.lag, *bounds, color=colour, alpha=0.2, linewidth=0)
        title = f"{pair.cause.item()} → {pair.effect.item()}"
        if "link" in pair and not dims and pair.link.item() > 0:
            title += f": {flag_names(pair.link)[pair.link.item()]}".replace("none", "no link")
        name_panel(ax, title)
        _frame(ax, result, with_units("response", pair_units(pair.response)))
    for ax in axes[:-columns]:
        ax.set_xlabel("")
    if "standard_error" in result:
        key[f"{_level(result)} band"] = Patch(color=GUIDE if dims else BLUE, alpha=0.2, linewidth=0)
    key.pop("", None)
    if key:
        canvas.legend(axes, key, 5)
    return axes


def dynamics_curves(result: xr.Dataset, canvas: Canvas) -> list[Axes]:
    """The optimal growth and the modes, with one colour for each season or lag of the fit."""
    dims = _extra_dims(result, len(LINES))
    result = load(result, ["optimal_growth", "decay_time", "period"])
    axes = canvas.panels(1 if canvas.is_one_panel else 2, [4.6, 4.6], 3.3)
    step, key = step_name(result), {}
    for colour, part in zip(LINES, parts(result, dims), strict=False):
        growth = part.optimal_growth.squeeze()
        (key[literal(where(part, dims))],) = axes[0].plot(part.lag, growth, color=colour)
        for ax in axes[1:]:
            ax.scatter(1 / part.period, part.decay_time, facecolors="none", edgecolors=colour)
    _frame(axes[0], result, "growth of the squared norm")
    axes[0].axhline(1, color=GUIDE, linewidth=0.6, linestyle="--")
    name_panel(axes[0], "Optimal growth")
    if dims:
        axes[0].legend(key.values(), key, fontsize="small", frameon=False)
    for ax in axes[1:]:
        name_panel(ax, "Modes")
        ax.axhline(0, color=GUIDE, linewidth=0.6)
        ax.spines[["top", "right"]].set_visible(False)
        per = result.attrs["time_step"].removeprefix("1 ")
        ax.set(xlabel=f"frequency (cycles per {per})", ylabel=f"decay time ({step})")
    return axes


def rebuilt_curves(result: xr.Dataset, canvas: Canvas) -> list[Axes]:
    """The fitted series over the observed one, with one panel for each cell."""
    time, *dims = result["fitted"].dims
    if (count := prod(result.sizes[dim] for dim in dims)) > len(LINES):
        first = ", ".join(f"{dim}=0" for dim in dims)
        raise ValueError(
            f"A rebuild is drawn against time, for up to {len(LINES)} series, and this one has "
            f"{count:,}. Select one with .isel({first}).causal.plot(), or map one step with "
            f".isel({time}={result.sizes[time] // 2}).causal.plot('fitted')."
        )
    result, axes = load(result, ["fitted"], ["observed"]), canvas.panels(count, [8], 2.6)
    stamps = result[time]
    if isinstance(result.get_index(time), xr.CFTimeIndex):
        stamps = stamps.dt.decimal_year
    label = literal(with_units(result.attrs["y"], result["fitted"].attrs.get("units")))
    for ax, cell in zip(axes, parts(result, dims), strict=True):
        lines = {
            name: ax.plot(stamps, cell[name], color=colour, linewidth=1)[0]
            for name, colour in (("observed", NO_DATA), ("fitted", BLUE))
            if name in cell
        }
        name_panel(ax, where(cell, dims))
        ax.set_ylabel(label)
        ax.spines[["top", "right"]].set_visible(False)
    canvas.legend(axes, lines, 2)
    return axes


def _extra_dims(result: xr.Dataset, most: int) -> list[Hashable]:
    if "lag" not in result.dims:
        raise ValueError("Curves need all the lags. Draw them before you select one.")
    dims = [*cell_dims(result), *(dim for dim in VARIANTS if dim in result.dims)]
    check_count(prod(result.sizes[dim] for dim in dims), dims, most)
    return dims


def _level(result: xr.Dataset) -> str:
    return f"{100 * (1 - result.attrs.get('alpha', 0.05)):g}%"


def _frame(ax: Axes, result: xr.Dataset, ylabel: str) -> None:
    ax.axhline(0, color=GUIDE, linewidth=0.6)
    ax.set(xlabel=f"lag ({step_name(result)})", ylabel=literal(ylabel))
    ax.set_xlim(int(result.lag.min()) - 0.3, int(result.lag.max()) + 0.3)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize="small")


def _name_sides(ax: Axes, left: str, right: str) -> None:
    for text, x, align in ((left, 0, "left"), (right, 1, "right")):
        ax.annotate(
            *(literal(text), (x, 0), (0, -21)),
            xycoords="axes fraction",
            textcoords="offset points",
            color=GUIDE,
            fontsize="small",
            ha=align,
            va="top",
        )
