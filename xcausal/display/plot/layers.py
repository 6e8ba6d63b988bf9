"""One variable in colour, over as many panels as its extra dimensions need."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from xcausal.display.plot.canvas import (
    CHANCE,
    GUIDE,
    NO_DATA,
    Canvas,
    beneath,
    check_count,
    legend_beneath,
    literal,
    name_panel,
)
from xcausal.display.plot.places import Place, Row, place_of
from xcausal.display.reading import parts
from xcausal.display.words import where

SIGNED, LAGS, AMOUNTS = "RdBu_r", "RdYlBu_r", "viridis_r"
#: The height of a key, in inches.
KEY = 0.6


@dataclass
class Layer:
    values: xr.DataArray
    title: str
    #: The text of the colour bar.
    label: str = ""
    cmap: str = SIGNED
    #: Where the values are more than chance.
    significant: xr.DataArray | None = None
    #: Where there was data. By default, where there is a value.
    present: xr.DataArray | None = None
    #: The name and colour of each code, for values that are classes.
    classes: Mapping[int, tuple[str, Any]] = field(default_factory=dict)
    #: The end of the colour scale, if the values should not set it.
    top: float | None = None
    #: Words for a lag, for the names of panels.
    duration: Callable[[float], str] = str

    @cached_property
    def place(self) -> Place:
        return place_of(self.values)

    @property
    def has_data(self) -> xr.DataArray:
        return self.values.notnull() if self.present is None else self.present

    @property
    def facets(self) -> list[Hashable]:
        sizes = self.values.sizes
        return [dim for dim in sizes if dim not in self.place.dims and sizes[dim] > 1]

    @property
    def count(self) -> int:
        return prod(self.values.sizes[dim] for dim in self.facets)


def draw_layers(layers: Sequence[Layer], canvas: Canvas, columns: int = 2) -> list[Axes]:
    """Layers go side by side, each with its panels in a stack. A lone layer fills rows instead."""
    counts = [layer.count for layer in layers]
    check_count(sum(counts), [dim for layer in layers for dim in layer.facets] or ["cause"])
    rows, aspects = max(counts), np.array([layer.place.aspect for layer in layers])
    if len(layers) == 1:
        columns = 1 if aspects[0] > 1.8 and rows <= 4 else min(rows, 3 if rows != 4 else 4)
        spots = [list(range(rows))]
    else:
        columns = len(layers) if rows > 1 and len(layers) <= 4 else min(columns, len(layers))
        tops = [k // columns * rows * columns + k % columns for k in range(len(layers))]
        spots = [[top + columns * k for k in range(n)] for top, n in zip(tops, counts, strict=True)]
    aspects = aspects if len(layers) == columns else np.full(columns, aspects.min())
    widest = np.clip(3.4 * aspects.max() ** 0.5, 3.6, 6)
    widest *= 1.3 if sum(counts) == 1 else 0.85 if columns > 2 else 1
    height = widest / aspects.max()
    margin = max(layer.place.drop for layer in layers) + 0.3
    key = KEY - 0.25 * all(layer.classes for layer in layers)
    keyed = key / rows if len(layers) > 1 or rows == 1 else 0
    widths = (np.maximum(height * aspects, 2.4) + 0.5).tolist()
    axes = canvas.panels(
        max(map(max, spots)) + 1,
        widths,
        height + margin + keyed,
        below=0 if keyed else key,
        maps=all(layer.place.is_map for layer in layers),
    )
    for layer, own in zip(layers, spots, strict=True):
        # The key goes under the middle of the last row.
        last_row = [spot for spot in own if spot // columns == own[-1] // columns]
        _draw_layer(layer, [axes[k] for k in own], axes[last_row[(len(last_row) - 1) // 2]], canvas)
    for unused in set(range(len(axes))).difference(*spots):
        axes[unused].set_axis_off()
    if not any(layer.classes for layer in layers):
        masked = canvas.significant_only and any(one.significant is not None for one in layers)
        notes = ["White: not significant."] * masked
        notes += ["Grey: no value."] * any(not layer.has_data.all() for layer in layers)
        canvas.footnote(axes, "  ".join(notes))
    return axes


def _draw_layer(layer: Layer, axes: Sequence[Axes], keyed: Axes, canvas: Canvas) -> None:
    values, present = layer.values, layer.has_data
    shown = values.notnull() & present
    if canvas.significant_only and layer.significant is not None:
        shown = shown & layer.significant
    cells = xr.Dataset({"value": values.variable, "present": present.variable}, values.coords)
    cells = cells.assign(shown=shown.variable).broadcast_like(values)
    cells = cells.squeeze([d for d in cells.dims if d not in (*layer.facets, *layer.place.dims)])
    scale, beyond = _scale(layer, values.where(shown).values, canvas.style)
    for ax, part in zip(axes, parts(cells, layer.facets), strict=True):
        value, seen, has_data = (
            part[name].transpose(*layer.place.dims).values for name in ("value", "shown", "present")
        )
        colours = _class_colours(layer, value) if layer.classes else scale.to_rgba(value)
        colours[~seen] = to_rgba(CHANCE)
        colours[~has_data] = to_rgba(NO_DATA)
        layer.place.paint(ax, colours, value)
        layer.place.frame(ax)
        if isinstance(layer.place, Row) and layer.classes:
            ax.set(yticks=[], ylim=(min(layer.classes) - 0.5, max(layer.classes) + 0.5))
        if layer.place.has_numbers and not layer.classes:
            _write_numbers(ax, value, colours)
        name_panel(ax, ", ".join(filter(None, [layer.title, _facet_name(layer, part)])))
    if layer.classes:
        _class_key(layer, keyed)
    else:
        _colour_bar(layer, keyed, scale, beyond)


def _facet_name(layer: Layer, part: xr.Dataset) -> str:
    name = where(part, [dim for dim in layer.facets if dim != "lag"])
    if "lag" not in part.coords or part["lag"].ndim:
        return name
    return ", ".join(filter(None, [name, f"lag {layer.duration(part['lag'].item())}"]))


def _scale(layer: Layer, shown: NDArray, style: Mapping[str, Any]) -> tuple[ScalarMappable, str]:
    """The colour scale, and the ends that values pass. A few outliers do not set its range."""
    finite = shown[np.isfinite(shown)].astype(float)
    sizes = abs(finite[finite != 0])
    top = layer.top or (sizes.max() if sizes.size else 1.0)
    if sizes.size > 30 and not layer.top:
        usual = np.quantile(sizes, 0.9 if layer.cmap == LAGS else 0.97)
        top = min(top, 1.3 * usual)
    is_amount = layer.cmap == AMOUNTS and not (finite < 0).any()
    cmap = SIGNED if layer.cmap == AMOUNTS and not is_amount else layer.cmap
    high = style.get("vmax", max(top, 1) if layer.cmap == LAGS else top)
    low = style.get("vmin", 0 if is_amount else -high)
    ends = (finite < low).any() + 2 * (finite > high).any()
    scale = ScalarMappable(Normalize(low, high), style.get("cmap", cmap))
    return scale, ("neither", "min", "max", "both")[ends]


def _class_colours(layer: Layer, codes: NDArray) -> NDArray:
    known = np.array(sorted(layer.classes))
    palette = ListedColormap([layer.classes[code][1] for code in known])
    return palette(np.searchsorted(known, codes))


def _class_key(layer: Layer, ax: Axes) -> None:
    named = {
        name: Patch(facecolor=colour, edgecolor=GUIDE, linewidth=0.5)
        for name, colour in layer.classes.values()
        if name
    }
    if named:
        legend_beneath(ax, named, layer.place.drop, 3 if max(map(len, named)) <= 20 else 2)


def _colour_bar(layer: Layer, ax: Axes, scale: ScalarMappable, beyond: str) -> None:
    box = (0.12, -layer.place.drop - 0.11, 0.76, 0.11)
    bar = ax.figure.colorbar(
        scale,
        cax=ax.inset_axes(box, transform=beneath(ax)),
        orientation="horizontal",
        extend=beyond,
        ticks=MaxNLocator(6, steps=[1, 2, 5, 10]),
    )
    label = layer.label if len(layer.label) <= 50 else layer.label.replace(" (", "\n(", 1)
    bar.set_label(literal(label), fontsize="small")
    bar.ax.tick_params(labelsize="small")


def _write_numbers(ax: Axes, values: NDArray, colours: NDArray) -> None:
    is_dark = colours[..., :3] @ [0.3, 0.6, 0.1] < 0.5
    for row, column in np.argwhere(np.isfinite(values)):
        value = values[row, column]
        ax.text(
            *(column, row, f"{value:.2g}" if len(values) <= 5 else f"{value:.2f}"[:5]),
            color="white" if is_dark[row, column] else "black",
            fontsize="small" if len(values) <= 5 else "xx-small",
            ha="center",
            va="center",
        )
