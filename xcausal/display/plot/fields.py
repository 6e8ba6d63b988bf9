"""Maps of a whole field: its modes, its answer to a perturbation, its strength and its regions."""

from functools import partial
from itertools import product

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray

from xcausal.display.plot.canvas import LINES, NO_DATA, YELLOW, Canvas, literal
from xcausal.display.plot.layers import AMOUNTS, SIGNED, Layer, draw_layers
from xcausal.display.plot.places import Map, in_degrees
from xcausal.display.reading import a_few_lags, check_regions, field_names, load
from xcausal.display.words import duration, with_units
from xcausal.labels.masks import read_labels
from xcausal.labels.options import check_choice

MODES_SHOWN = 3
_REGION_COLOURS = (*LINES[:-1], YELLOW, "#7f6bb3", "#8c6d31")


def field_maps(result: xr.Dataset, kind: str | None, canvas: Canvas) -> list[Axes]:
    analysis, names = result.attrs["analysis"], field_names(result)
    if analysis == "field_response":
        maps = [
            str(k) for k in result if str(k).endswith(("_pattern", "_pattern_error", "_weight"))
        ]
        wanted = [f"{name}_pattern" for name in names]
        if result.sizes.get("mode") == sum(result.sizes.get(f"{name}_mode", 0) for name in names):
            result = result.isel({f"{name}_mode": slice(MODES_SHOWN) for name in names})
    else:
        maps = [str(key) for key in result if key not in ("status", "represented")]
        # At lag 0 the sensitivity is only the target itself.
        wanted, result = names, a_few_lags(result, int(analysis == "sensitivity"))
    if kind is not None:
        check_choice("kind", kind, maps)
        wanted = [kind]
    # An index among the fields has no map.
    lone = {"lag", "season", *(f"{name}_mode" for name in names)}
    wanted = [
        name for name in wanted if name not in result or set(result[name].dims) - lone
    ] or wanted
    wanted = wanted[:1] if canvas.is_one_panel else wanted
    result = load(
        result, wanted, [f"{n}_{end}" for n in wanted for end in ("p_value", "significant")]
    )
    return draw_layers([_layer(result, name) for name in wanted], canvas)


def _layer(result: xr.Dataset, name: str) -> Layer:
    values, analysis = result[name], result.attrs["analysis"]
    label = with_units(values.attrs.get("long_name", name), values.attrs.get("units"))
    significant = None
    if analysis == "strength":
        significant = None if name.endswith("p_value") else values > 0
    elif f"{name}_significant" in result:
        significant = result[f"{name}_significant"] | (result["lag"] == 0)
    elif f"{name}_p_value" in result:
        significant = ~(result[f"{name}_p_value"] > result.attrs["alpha"])
    is_amount = analysis == "strength" or name.endswith(("error", "p_value", "weight"))
    title = name
    if analysis == "field_response" and name.endswith("_pattern"):
        title = name.removesuffix("_pattern")
        mode = f"{title}_mode"
        values = values.rename({mode: "mode"}) if mode in values.dims else values
    return Layer(
        values,
        title,
        label,
        AMOUNTS if is_amount else SIGNED,
        significant,
        duration=partial(duration, result),
    )


def region_map(mask: xr.DataArray, canvas: Canvas) -> list[Axes]:
    """Regions in a few colours, each with its name on it."""
    check_regions(mask, f"plot({mask.name!r})")
    codes, names = read_labels(mask.compute())
    labels = names["region"].values
    classes = {code: ("", colour) for code, colour in enumerate(_colours(codes.values))}
    title = "Regions" if mask.attrs.get("long_name") is None else mask.attrs["long_name"]
    title = title.replace("coherent region", "Coherent regions")
    layer = Layer(codes, title, classes=classes | {-1: ("in no region", NO_DATA)})
    axes = draw_layers([layer], canvas)
    if isinstance(layer.place, Map) and len(axes) == 1:
        lon, lat, _ = layer.place.degrees
        grid = codes.squeeze().transpose(*layer.place.dims).values
        size = "small" if len(labels) <= 20 else "xx-small"
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0}
        for code, label in enumerate(labels):
            x, y = lon[grid == code], lat[grid == code]
            # The region's own cell nearest its centre, since the centre may lie outside it.
            middle = np.nanargmin(np.hypot(x - np.nanmean(x), y - np.nanmean(y)))
            options = {"ha": "center", "va": "center", "bbox": box, **in_degrees(axes[0])}
            axes[0].text(x[middle], y[middle], literal(label), fontsize=size, **options)
    return axes


def _colours(codes: NDArray) -> list[str]:
    """For each region the least used colour that none of its neighbours has."""
    count = codes.max() + 1
    # The last row and column take the cells in no region.
    touches = np.zeros((count + 1, count + 1), bool)
    for axis, shift in product(range(codes.ndim), (1, -1)):
        touches[codes, np.roll(codes, shift, axis)] = True
    chosen: list[str] = []
    for code in range(count):
        near = {chosen[other] for other in np.flatnonzero(touches[code, :code])}
        costs = {colour: (colour in near, chosen.count(colour)) for colour in _REGION_COLOURS}
        chosen.append(min(costs, key=costs.__getitem__))
    return chosen
