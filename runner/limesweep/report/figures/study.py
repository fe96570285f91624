"""The figure of one data set of a study."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from limesweep.analysis.study import Cell, StudyReport
from limesweep.analysis.table import Agreement
from limesweep.report.figures.bars import setting_names
from limesweep.report.figures.canvas import BLUE, GREEN, ORANGE, canvas, mark_partial, name_lines
from limesweep.report.phrases import clipped

MOST_LINES = 40
_NAME_WIDTH = 20


def data_set(report: StudyReport, cells: Sequence[Cell]) -> Figure:
    """The stability and the misled share of each setting in `cells`, against the limits of `report`.

    Of too many settings, each model's featured one is drawn.
    """
    rows = [(cell, each) for cell in cells for each in cell.settings]
    labels = setting_names([each for _, each in rows])
    drawn = [(cell, each, label) for (cell, each), label in zip(rows, labels, strict=True)]
    if len(drawn) > MOST_LINES:
        drawn = [(cell, each, label) for cell, each, label in drawn if each is cell.featured][:MOST_LINES]
    lines = [each.line for _, each, _ in drawn]
    colours = [GREEN if each is cell.recommended else BLUE for cell, each, _ in drawn]
    figure, panels = canvas(1 + 0.32 * len(drawn), columns=2, sharey=True)
    contents = (
        (f"Mean top-{lines[0].k} Jaccard", report.asked.target, [line.jaccard[:3] for line in lines]),
        (
            "Share of rows misled",
            report.asked.misled_limit,
            [(line.misled or Agreement())[:3] for line in lines],
        ),
    )
    for axes, (title, limit, figures) in zip(panels, contents, strict=True):
        mean, low, high = np.array(figures, float).T
        axes.hlines(range(len(lines)), low, high, colours, linewidth=1.5)
        axes.scatter(mean, range(len(lines)), 24, colours, zorder=3)
        axes.axvline(limit, color=ORANGE, linestyle="--", linewidth=1)
        axes.set(xlim=(-0.03, 1.03), xlabel=title)
        axes.tick_params(axis="y", length=0)
    name_lines(panels[0], [f"{clipped(cell.model, _NAME_WIDTH)}: {label}" for cell, _, label in drawn])
    if not all(line.complete for line in lines):
        mark_partial(figure)
    return figure
