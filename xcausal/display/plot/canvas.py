"""The figure, its panels, and the keys beneath them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation, Transform, blended_transform_factory

MOST_PANELS = 64

# From the palette of Okabe and Ito, which stays distinct in every common colour blindness.
BLUE, RED, GREEN, PINK = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
ORANGE, SKY, YELLOW = "#e69f00", "#56b4e9", "#f0e442"
LINES = (BLUE, RED, GREEN, PINK, ORANGE, SKY, "black")
NO_DATA, CHANCE, GUIDE = "#b8b8b8", "white", "#555555"


@dataclass(frozen=True)
class Canvas:
    """Where and how the user wants a picture."""

    ax: Any
    projection: Any
    significant_only: bool
    style: Mapping[str, Any]

    @property
    def is_one_panel(self) -> bool:
        return self.ax is not None and np.size(self.ax) == 1

    def panels(
        self,
        count: int,
        widths: Sequence[float],
        height: float,
        *,
        below: float = 0.0,
        maps: bool = False,
    ) -> list[Axes]:
        """``count`` axes, row by row, with sizes in inches and ``below`` more under them all."""
        if self.ax is not None:
            if np.size(self.ax) != count:
                raise ValueError(
                    f"This picture has {count} panels, and ax= gives {np.size(self.ax)}. "
                    "Give one for each, or draw less: pick with kind= and .sel()."
                )
            return list(np.ravel(self.ax))
        rows = -(-count // len(widths))
        inches = (max(sum(widths), 5), rows * height + below + 0.4)
        figure = plt.figure(figsize=inches)
        figure.set_layout_engine("constrained", w_pad=0.09, h_pad=0.05)
        grid = figure.add_gridspec(rows, len(widths), width_ratios=widths)
        projection = self.projection if maps else None
        return [figure.add_subplot(grid[k], projection=projection) for k in range(count)]

    def legend(self, axes: Sequence[Axes], entries: Mapping[str, Artist], columns: int) -> None:
        """One key for all the panels."""
        if self.ax is not None:
            legend_beneath(axes[-1], entries, 0.55 * axes[-1].axison, 3)
            return
        axes[0].figure.legend(
            list(entries.values()),
            [literal(label) for label in entries],
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            fontsize="small",
        )

    def footnote(self, axes: Sequence[Axes], text: str) -> None:
        if self.ax is None and text:
            axes[0].figure.supxlabel(text, color=GUIDE, fontsize="small")

    def finish(self, axes: Sequence[Axes], title: str) -> Figure:
        figure: Any = axes[0].figure.figure
        if self.ax is None and title:
            figure.suptitle(literal(fill(title, int(10 * figure.get_figwidth()))))
        return figure


def check_count(count: int, dims: Sequence[Any], most: int = MOST_PANELS) -> None:
    if count > most:
        raise ValueError(
            f"This would draw {count} panels or lines, along {', '.join(map(str, dims))}, and the "
            f"limit is {most}. Select some first, as in .isel({dims[0]}=0)."
        )


def literal(text: object) -> str:
    """Text that Matplotlib shows as typed, and does not read as mathematics."""
    return str(text).replace("$", r"\$")


def name_panel(ax: Axes, title: str) -> None:
    ax.set_title(literal(title), loc="left", fontsize="medium")


def beneath(ax: Axes) -> Transform:
    """x as a share of the panel's width, and y in inches from its lower edge."""
    panel: Any = ax.transAxes
    inches = ax.figure.dpi_scale_trans + ScaledTranslation(0, 0, panel)
    return blended_transform_factory(ax.transAxes, inches)


def legend_beneath(ax: Axes, entries: Mapping[str, Artist], drop: float, columns: int) -> None:
    ax.legend(
        list(entries.values()),
        [literal(label) for label in entries],
        loc="upper center",
        bbox_to_anchor=(0.5, -drop),
        bbox_transform=beneath(ax),
        ncols=columns,
        borderaxespad=0,
        borderpad=0,
        columnspacing=1.2,
        handlelength=1.6,
        frameon=False,
        fontsize="small",
    )
