"""The colours, axes and legends that all figures share."""

from collections.abc import Sequence
from io import BytesIO
from math import ceil
from operator import attrgetter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limesweep.errors import quietly
from limesweep.records import Floats

INK, BLUE, ORANGE, GREEN, GREY = "#1f2933", "#1f5f99", "#c2570c", "#1b7048", "#9aa5b1"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


class NotebookFigure(Figure):
    """A figure that shows itself in a notebook that has not imported pyplot."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        with quietly():  # about characters that the font lacks
            self.savefig(image, format="png")
        return image.getvalue()


def canvas(height: float, columns: int = 1, lines: int = 1, **layout: Any) -> tuple[Figure, list[Axes]]:
    """Make a figure and its empty panels, line by line.

    Args:
        height: The figure's height in inches.
        columns: How many panels stand side by side.
        lines: How many stand above each other.
        **layout: Further arguments of matplotlib's `subplots`.
    """
    figure = NotebookFigure(figsize=(9, height), layout="constrained")
    panels = list(figure.subplots(lines, columns, squeeze=False, **layout).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(color=GREY, labelsize=9)
        axes.grid(color="#e4e7eb", linewidth=0.6)
        axes.set_axisbelow(True)
    return figure, panels


def name_lines(axes: Axes, names: Sequence[str], count: int | None = None) -> None:
    """Label a chart that has a line for each name.

    Args:
        axes: The chart.
        names: The names, from the top down.
        count: How many lines to leave room for, if more than there are names.
    """
    axes.set_yticks(range(len(names)), names, size=9, **AS_TEXT)
    axes.set_ylim((count or len(names)) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")


def legend(figure: Figure, axes: Axes) -> None:
    """Put the legend of `axes` under the whole `figure`."""
    handles, labels = axes.get_legend_handles_labels()
    found = figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    for text in found.get_texts():
        text.set(**AS_TEXT)


def mark_partial(figure: Figure) -> None:
    """Say on `figure` that its sweep is not finished, since it may be shown without its report."""
    figure.suptitle("Partial results", x=0.01, ha="left", color=ORANGE, size=10, weight="bold")


def column(records: Sequence[object], key: str) -> Floats:
    """The dotted attribute `key` of each of `records`. None becomes NaN, which is not drawn."""
    return np.array([attrgetter(key)(record) for record in records], dtype=float)


def spread(count: int, most: int) -> list[int]:
    """At `most` so many evenly spaced indices below `count`."""
    return list(range(0, count, ceil(count / most)))
