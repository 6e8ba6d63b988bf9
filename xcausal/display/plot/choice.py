"""Which picture suits a result."""

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xcausal.display.plot.canvas import Canvas
from xcausal.display.plot.curves import dynamics_curves, irf_curves, rebuilt_curves, response_curves
from xcausal.display.plot.fields import field_maps, region_map
from xcausal.display.plot.graph import graphs
from xcausal.display.plot.layers import draw_layers
from xcausal.display.plot.variables import layers_of
from xcausal.display.reading import (
    FIELD_ANALYSES,
    VERDICTS,
    a_few_lags,
    analysis_of,
    cell_dims,
    has_all_lags,
    load,
)
from xcausal.display.words import heading
from xcausal.labels import PAIR
from xcausal.labels.options import check_choice

#: Larger networks are drawn as a matrix.
MOST_NODES = 20
#: Up to this many variables, each pair's curve is still easy to read.
MOST_IN_GRID = 4

_OVERVIEW = ["classification", "delay", "gain", "explained_variance"]
_DRAWINGS = {
    "irf": {"curves": irf_curves},
    "response": {"curves": response_curves, "graph": graphs},
    "granger": {"graph": graphs},
    "dynamics": {"curves": dynamics_curves},
    "rebuild": {"curves": rebuilt_curves},
}


def draw(result: xr.Dataset | xr.DataArray, kind: str | None, canvas: Canvas) -> Figure:
    if isinstance(result, xr.DataArray):
        return canvas.finish(region_map(result, canvas), "")
    analysis = analysis_of(result)
    if analysis in FIELD_ANALYSES:
        return canvas.finish(field_maps(result, kind, canvas), heading(result))
    drawings = _DRAWINGS[analysis]
    if kind is not None:
        check_choice("kind", kind, [*drawings, *map(str, result.data_vars)])
    kinds = [kind] if kind else _usual_kinds(result, analysis, canvas.is_one_panel)
    if kinds[0] in drawings:
        axes = drawings[kinds[0]](result, canvas)
    else:
        axes = _variables(result, kinds, canvas)
    return canvas.finish(axes, heading(result))


def _usual_kinds(result: xr.Dataset, analysis: str, one_panel: bool) -> list[str]:
    if analysis == "irf":
        return _OVERVIEW[: 1 if one_panel else None] if cell_dims(result) else ["curves"]
    size = max(result.sizes.get("cause", 1), result.sizes.get("effect", 1))
    if analysis in ("granger", "rebuild"):
        return ["granger" if analysis == "granger" else "curves"]
    if analysis == "dynamics":
        return ["drift" if cell_dims(result) else "curves"]
    if cell_dims(result) or "lag" not in result.dims:
        return ["response"]
    if size > MOST_NODES:
        return ["link"]
    is_network = size > MOST_IN_GRID or "over" in result.attrs or one_panel
    is_square = result.sizes.get("cause") == result.sizes.get("effect")
    return ["graph" if is_network and is_square and size > 1 else "curves"]


def _variables(result: xr.Dataset, names: list[str], canvas: Canvas) -> list[Axes]:
    by_pair = "cause" in result.coords
    if has_all_lags(result) and {"lag", *PAIR} <= set(result.get(names[0], result).coords):
        result = result.sel(lag=1)
    if cell_dims(result.get(names[0], result)):
        result = a_few_lags(result, int(result.attrs["analysis"] == "dynamics"))
    result = load(result, names, [*VERDICTS, "status"])
    layers = [layer for name in names for layer in layers_of(result, name)]
    columns = result.sizes.get("cause", 2)
    # Without the diagonal, each row of pairs is one shorter.
    if by_pair and len(layers) < columns * result.sizes.get("effect", 1):
        columns = max(columns - 1, 2)
    return draw_layers(layers, canvas, columns if columns > 1 else 2)
