"""The figures of a report: those that show something, given what the sweep varied."""

from collections.abc import Callable

from matplotlib.figure import Figure

from limesweep.report.figures import bars, curves, weights
from limesweep.report.figures.canvas import mark_partial
from limesweep.report.figures.data import FigureData
from limesweep.report.phrases import row_text


def draw_figures(data: FigureData) -> dict[str, Figure]:
    n_methods = len({each.setting.method for each in data.side_by_side})
    widths, samples = data.by_width, data.by_samples
    # Several grids can leave a plane with so many holes that two curves say more.
    filled = widths and samples and 3 * len(data.plane) > 2 * len(widths) * len(samples) + 1
    drawings: dict[str, tuple[object, Callable[[FigureData], Figure]]] = {
        "methods" if n_methods > 1 else "options": (data.side_by_side and data.rows, bars.side_by_side),
        "width": (widths and data.rows, curves.width),
        "samples": (samples and data.rows and not filled, curves.samples),
        "heat_map": (filled and data.rows, curves.heat_map),
        "fit": (widths, curves.fit),
        "features": (data.report.lists_of(data.subject).feature_shares, bars.features),
        "margin": (data.unstable and len(data.rows) > 1, curves.margin),
        "rows": (data.examined, _rows),
    }
    figures = {name: draw(data) for name, (wanted, draw) in drawings.items() if wanted}
    counts = data.report.summary.counts
    for figure in figures.values() if counts.done < counts.total else ():
        mark_partial(figure)
    return figures


def _rows(data: FigureData) -> Figure:
    titles = [f"{row_text(each.stability.row)}: {each.diagnosis.verdict}" for each in data.examined]
    return weights.stored_rows(data.report.database, data.examined, titles)
