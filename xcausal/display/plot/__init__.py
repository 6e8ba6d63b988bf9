"""Pictures of results. Matplotlib is imported when the first one is drawn."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import xarray as xr

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(
    result: xr.Dataset | xr.DataArray,
    kind: str | None = None,
    *,
    ax: Any = None,
    projection: Any = None,
    significant_only: bool = True,
    **style: Any,
) -> Figure:
    """Draw a result: maps for a grid, curves for one cell, and a graph for a network.

    Seasons, levels and other extra dimensions get a panel or a line each. To draw fewer, or other
    lags, select them first with ``.sel``. A lazy result is computed once, and only what is drawn.

    Parameters
    ----------
    result
        The result of any analysis, or the mask that `regions` makes.
    kind
        The name of one of the result's variables, such as ``"delay"`` or ``"link"``, for a map or
        an effect × cause matrix of it. ``"curves"`` draws against the lag, and ``"graph"`` draws
        the links of a `response` or `granger` as arrows.
    ax
        The axes to draw in, one for each panel. A single one gets the main panel. By default a new
        figure is made.
    projection
        A cartopy projection for new maps. Nothing is downloaded: add coastlines yourself.
    significant_only
        Leave cells white where the finding could be chance. Cells without data are always grey.
    **style
        ``cmap``, ``vmin`` or ``vmax``, to replace the colour scale of maps and matrices.

    Returns
    -------
    matplotlib.figure.Figure
        Its ``axes`` are the panels, row by row. Colour bars are not among them.

    Examples
    --------
    >>> import xcausal
    >>> figure = xcausal.datasets.pacific().causal.irf("soi", "u").causal.plot()
    >>> [ax.get_title("left") for ax in figure.axes]
    ['Class', 'Delay', 'Gain', 'Explained variance']
    """
    if find_spec("matplotlib") is None:
        raise ImportError("Plots need Matplotlib. Install it with: pip install matplotlib")
    if unknown := set(style) - {"cmap", "vmin", "vmax"}:
        raise TypeError(
            f"plot takes no option {min(unknown)!r}. Select from the result with .sel() first, "
            "and style the figure that plot returns."
        )

    from xcausal.display.plot.canvas import Canvas
    from xcausal.display.plot.choice import draw

    return draw(result, kind, Canvas(ax, projection, significant_only, style))
