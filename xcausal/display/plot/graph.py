"""A network as a directed graph."""

from math import prod
from textwrap import fill

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from numpy.typing import NDArray

from xcausal.display.links import Edge, edges, lag_span, load_links
from xcausal.display.plot.canvas import (
    BLUE,
    GUIDE,
    NO_DATA,
    RED,
    Canvas,
    check_count,
    literal,
    name_panel,
)
from xcausal.display.reading import VARIANTS, cell_dims, parts
from xcausal.display.words import step_name, where

MOST_GRAPHS, MOST_LABELS = 12, 45
#: How far an arrow bows, so that a link and its reverse lie apart.
_BEND = 0.12
_DASHES = {"direct": "-", "indirect": "--", "synchronous": ":"}


def graphs(result: xr.Dataset, canvas: Canvas) -> list[Axes]:
    """One graph for each season."""
    dims = [*cell_dims(result), *(dim for dim in VARIANTS if dim in result.dims)]
    check_count(count := prod(result.sizes[dim] for dim in dims), dims, MOST_GRAPHS)
    result = load_links(result)
    nodes = list(dict.fromkeys([*result.cause.values, *result.effect.values]))
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(nodes)) - (len(nodes) == 2) / 2) / len(nodes)
    spots = dict(zip(nodes, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    side = float(np.clip(3.4 + 0.3 * len(nodes), 5, 9))
    axes = canvas.panels(count, [side] * int(np.ceil(count**0.5)), side, below=0.2)
    for ax, part in zip(axes, parts(result, dims), strict=True):
        _draw_graph(ax, spots, edges(part))
        name_panel(ax, where(part, dims))
    if "link" in result:
        key = {
            "raises": Line2D([], [], color=RED),
            "lowers": Line2D([], [], color=BLUE),
            **{kind: Line2D([], [], color=GUIDE, ls=dashes) for kind, dashes in _DASHES.items()},
        }
        canvas.legend(axes, key, 5)
        if any(len(ax.texts) > len(nodes) for ax in axes):
            note = f"Numbers are the significant lags, in {step_name(result)}."
            axes[-1].text(0, -1.27, note, color=GUIDE, fontsize="small", ha="center", va="top")
    return axes


def _draw_graph(ax: Axes, spots: dict[object, NDArray], found: list[Edge]) -> None:
    for node, spot in spots.items():
        ax.scatter(spot[:1], spot[1:], 170, "white", edgecolors="black", zorder=4)
        ax.annotate(
            literal(fill(str(node), 18)),
            tuple(spot),
            tuple(11 * spot),
            textcoords="offset points",
            ha=("right", "center", "left")[1 + int(np.sign(round(spot[0], 1)))],
            va=("top", "center", "bottom")[1 + int(np.sign(round(spot[1], 1)))],
        )
    labelled = sum(edge.kind != "synchronous" for edge in found) <= MOST_LABELS
    taken = list(spots.values())
    for edge in found:
        start, end = spots[edge.cause], spots[edge.effect]
        if edge.kind == "synchronous":
            ax.plot(*np.transpose([start, end]), ":", color=NO_DATA, linewidth=1.2, zorder=1)
        else:
            _draw_arrow(ax, start, end, edge, taken if labelled else None)
    ax.set(xlim=(-1.35, 1.35), ylim=(-1.42, 1.22), aspect="equal")
    ax.set_axis_off()


def _draw_arrow(
    ax: Axes, start: NDArray, end: NDArray, edge: Edge, taken: list[NDArray] | None
) -> None:
    """Its label goes where it is furthest from the spots ``taken``, and joins them."""
    colour = GUIDE if np.isnan(edge.sign) else RED if edge.sign > 0 else BLUE
    arrow = FancyArrowPatch(
        *(tuple(start), tuple(end)),
        arrowstyle="-|>",
        connectionstyle=f"arc3,rad={_BEND}",
        color=colour,
        linestyle=_DASHES[edge.kind],
        linewidth=1.7 if edge.kind == "direct" else 1,
        mutation_scale=14,
        shrinkA=8,
        shrinkB=8,
        zorder=2,
    )
    ax.add_patch(arrow)
    if taken is not None and (text := lag_span(edge)):
        chord, t = end - start, np.array([[0.5], [0.4], [0.6], [0.3], [0.7], [0.22], [0.78]])
        curve = start + t * chord + 2 * t * (1 - t) * _BEND * np.array([chord[1], -chord[0]])
        room = np.linalg.norm(curve[:, None] - np.array(taken), axis=2).min(axis=1)
        taken.append(curve[np.minimum(room, 0.3).argmax()])
        x, y = taken[-1]
        box = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0}
        ax.text(x, y, text, color=colour, fontsize="small", ha="center", va="center", bbox=box)
