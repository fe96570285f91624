"""What all figures share."""

from collections.abc import Sequence
from io import BytesIO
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
    """Shows itself in a notebook that has not imported pyplot."""

    def _repr_png_(self) -> bytes:
        with quietly():  # about characters that the font lacks
            self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


def canvas(height: float, columns: int = 1, lines: int = 1, **layout: Any) -> tuple[Figure, list[Axes]]:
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
    """For a chart with a line for each name, the first at the top. `count` leaves room for more."""
    axes.set_yticks(range(len(names)), names, size=9, **AS_TEXT)
    axes.set_ylim((count or len(names)) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")


def legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    found = figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    for text in found.get_texts():
        text.set(**AS_TEXT)


def mark_partial(figure: Figure) -> None:
    """A figure may be shown without its report."""
    figure.suptitle("Partial results", x=0.01, ha="left", color=ORANGE, size=10, weight="bold")


def column(records: Sequence[object], key: str) -> Floats:
    """With NaN, which is not drawn, for a missing value."""
    return np.array([attrgetter(key)(record) for record in records], dtype=float)


def spread(count: int, most: int) -> list[int]:
    """Evenly spaced indices."""
    return list(range(0, count, -(-count // most)))
