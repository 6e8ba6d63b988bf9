"""Laying cells out in a panel: a grid, stations, a row of cells, or a matrix of pairs."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, MultipleLocator
from numpy.typing import NDArray

from xcausal.display.plot.canvas import GUIDE, literal
from xcausal.display.reading import cell_dims
from xcausal.display.words import with_units
from xcausal.labels import PAIR
from xcausal.labels.geography import horizontal_dims, position

MOST_NAMES = 40
_DEGREE_STEPS = [*(step / 10**k for k in (4, 3, 2, 1, 0) for step in (1, 2, 5)), 10, 15, 30, 60]


class Place:
    """Cells along two dimensions that are not a map: a section, a matrix, or a plain grid."""

    is_map = False
    has_numbers = False

    def __init__(self, values: xr.DataArray, dims: list[Hashable]) -> None:
        self.values, self.dims = values, dims

    @property
    def aspect(self) -> float:
        """Width over height."""
        return 1.4

    @property
    def drop(self) -> float:
        """The inches that the labels take under a panel."""
        labels = _names(self.values[self.dims[-1]])
        return 0.55 + (0.07 * max(map(len, labels)) if _is_crowded(labels) else 0)

    def paint(self, ax: Axes, colours: NDArray, values: NDArray) -> None:
        """Give each cell its colour, an RGBA array."""
        y, x = (_numbers(self.values[dim]) for dim in self.dims)
        ax.pcolormesh(x, y, colours, shading="nearest", rasterized=x.size * y.size > 2000)

    def frame(self, ax: Axes) -> None:
        for dim, axis in zip(self.dims[::-1], (ax.xaxis, ax.yaxis), strict=False):
            _label_axis(axis, self.values[dim])


class Matrix(Place):
    """Effects down and causes across, as in the mathematics."""

    @property
    def aspect(self) -> float:
        return 1.15

    @property
    def has_numbers(self) -> bool:  # type: ignore[override]
        return self.values.sizes["cause"] <= 10

    def frame(self, ax: Axes) -> None:
        super().frame(ax)
        ax.set(xlabel="cause", ylabel="effect", ylim=(self.values.sizes["effect"] - 0.5, -0.5))
        ax.tick_params(length=0)


class Row(Place):
    """Cells along one dimension, such as catchments or latitudes. Height shows the value."""

    @property
    def aspect(self) -> float:
        return 2.2

    def paint(self, ax: Axes, colours: NDArray, values: NDArray) -> None:
        x = _numbers(self.values[self.dims[0]])
        size = np.clip(1500 / x.size, 6, 45)
        ax.scatter(x, values, size, colours, edgecolors=GUIDE, linewidths=0.5, zorder=3)
        ax.update_datalim([(x.min(), 0), (x.max(), 0)], updatey=False)
        ax.grid(axis="y", color="0.9")


class Map(Place):
    """Cells with a latitude and a longitude: a regular or curvilinear grid, or points."""

    is_map = True

    @cached_property
    def degrees(self) -> tuple[NDArray, NDArray, bool]:
        """Longitude and latitude, and whether they form a mesh that can be drawn unbroken."""
        sizes = {dim: self.values.sizes[dim] for dim in self.dims}
        angles: Any = (position(self.values, kind) for kind in ("longitude", "latitude"))
        lon, lat = (
            np.degrees(
                angle.isel({d: 0 for d in angle.dims if d not in sizes}).set_dims(sizes).data
            )
            for angle in angles
        )
        if lon.ndim == 2 and np.isfinite(lon + lat).all():
            joined = np.unwrap(np.unwrap(lon, period=360, axis=1), period=360, axis=0)
            if abs(np.diff(joined, axis=1)).max() <= 180:
                return joined, lat, True
        return _cut_at_widest_gap(lon), lat, False

    @property
    def aspect(self) -> float:
        lon, lat, _ = self.degrees
        width, height = (np.nanmax(angle) - np.nanmin(angle) + 1e-3 for angle in (lon, lat))
        return float(np.clip(width / height, 0.7, 4.5))

    @property
    def drop(self) -> float:
        return 0.36

    def paint(self, ax: Axes, colours: NDArray, values: NDArray) -> None:
        lon, lat, is_mesh = self.degrees
        if is_mesh:
            corners = _corners(lon), _corners(lat).clip(-90, 90)
            ax.pcolormesh(*corners, colours, rasterized=True, **in_degrees(ax))
            return
        many = lon.size > 2000
        ax.scatter(
            *(lon.ravel(), lat.ravel(), np.clip(3e4 / lon.size, 1, 70), colours.reshape(-1, 4)),
            edgecolors=GUIDE,
            linewidths=0 if many else 0.4,
            rasterized=many,
            **in_degrees(ax),
        )
        names = _names(self.values[self.dims[0]])
        if lon.ndim == 1 and len(names) <= 12:
            for name, x, y in zip(names, lon, lat, strict=False):
                ax.text(
                    x,
                    y,
                    f"{name}\n",
                    fontsize="x-small",
                    va="bottom",
                    ha="center",
                    **in_degrees(ax),
                )
            ax.margins(0.25)

    def frame(self, ax: Axes) -> None:
        if in_degrees(ax):
            projected: Any = ax
            small = {f"{axis}label_style": {"size": "small"} for axis in "xy"}
            projected.gridlines(
                draw_labels=["bottom", "left"],
                x_inline=False,
                y_inline=False,
                linewidth=0.3,
                **small,
            )
            return
        ax.set_box_aspect(1 / self.aspect)
        for axis, text, most in ((ax.xaxis, _east, 6.1), (ax.yaxis, _north, 4)):
            span = np.ptp(axis.get_view_interval())
            step = next((step for step in _DEGREE_STEPS if span <= most * step), 90)
            axis.set_major_locator(MultipleLocator(step))
            axis.set_major_formatter(FuncFormatter(text))
        ax.tick_params(labelsize="small")


def place_of(values: xr.DataArray) -> Place:
    """How to lay out these cells. Dimensions that the place does not use need panels."""
    cells = cell_dims(values)
    horizontal = [dim for dim in horizontal_dims(values) if dim in cells]
    angles = [position(values, kind) for kind in ("latitude", "longitude")]
    if horizontal and all(a is not None and set(a.dims) & set(horizontal) for a in angles):
        return Map(values, horizontal[-2:])
    if len(cells) > 1:
        return Place(values, [*(d for d in cells if d not in horizontal), *horizontal][-2:])
    if cells:
        return Row(values, cells)
    if set(PAIR) <= set(values.dims):
        return Matrix(values, list(PAIR))
    if along := [dim for dim in ("lag", "mode", "season", "at_lag") if dim in values.dims]:
        return Row(values, [along[0]])
    raise ValueError(f"{values.name!r} is a single number here. Print it, or use summary().")


def in_degrees(ax: Axes) -> dict[str, Any]:
    """The keyword that tells a cartopy panel that positions are in degrees."""
    if not hasattr(ax, "projection"):
        return {}
    from cartopy.crs import PlateCarree

    return {"transform": PlateCarree()}


def _corners(centres: NDArray) -> NDArray:
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (padded[1:, 1:] + padded[1:, :-1] + padded[:-1, 1:] + padded[:-1, :-1]) / 4


def _cut_at_widest_gap(lon: NDArray) -> NDArray:
    ordered = np.sort(lon[np.isfinite(lon)] % 360)
    west = ordered[np.diff(ordered, prepend=ordered[-1] - 360).argmax()]
    return (lon % 360 - west) % 360 + west


def _east(degrees: float, _: object = None) -> str:
    east = round((degrees + 180) % 360 - 180, 6)
    return f"{abs(east):g}°{'' if east % 180 == 0 else 'E' if east > 0 else 'W'}"


def _north(degrees: float, _: object = None) -> str:
    north = round(degrees, 6)
    return f"{abs(north):g}°{'' if north == 0 else 'N' if north > 0 else 'S'}"


def _is_scale(coord: xr.DataArray) -> bool:
    if coord.dtype.kind not in "iuf" or coord.name in PAIR:
        return False
    steps = np.diff(coord.values.astype(float))
    return bool((steps > 0).all() or (steps < 0).all())


def _numbers(coord: xr.DataArray) -> NDArray:
    return coord.values if _is_scale(coord) else np.arange(coord.size)


def _names(coord: xr.DataArray) -> list[str]:
    """The labels of cells that are told apart by name."""
    return [] if _is_scale(coord) else [literal(str(label)[:24]) for label in coord.values]


def _is_crowded(names: list[str]) -> bool:
    return len(names) * max(map(len, names), default=0) > 45


def _label_axis(axis: Any, coord: xr.DataArray) -> None:
    axis.set_label_text(literal(with_units(str(coord.name), coord.attrs.get("units"))))
    if names := _names(coord):
        every = -(-len(names) // MOST_NAMES)
        turned = axis.axis_name == "x" and _is_crowded(names)
        axis.set_ticks(range(0, len(names), every), names[::every], rotation=90 * turned)
    elif coord.dtype.kind in "iu":
        axis.set_major_locator(MaxNLocator("auto", integer=True))
    axis.set_tick_params(labelsize="small" if len(names) <= 20 else "x-small")
