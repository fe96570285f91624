"""The figures of a report: those that show something, given what the sweep varied."""

from matplotlib.figure import Figure

from limesweep.report.figures import bars, curves, weights
from limesweep.report.figures.canvas import mark_partial
from limesweep.report.figures.data import FigureData
from limesweep.report.phrases import row_text


def draw_figures(data: FigureData) -> dict[str, Figure]:
    """Draw the figures that have something to show for `data`, by name and in the report's order."""
    report = data.report
    figures = _agreement_figures(data) if data.rows else {}
    if data.by_width:
        figures["fit"] = curves.fit(data)
    if report.lists_of(data.subject).feature_shares:
        figures["features"] = bars.features(data)
    if data.unstable and len(data.rows) > 1:
        figures["margin"] = curves.margin(data)
    if data.examined:
        titles = [f"{row_text(each.stability.row)}: {each.diagnosis.verdict}" for each in data.examined]
        figures["rows"] = weights.stored_rows(
            report.database, report.summary, report.k, data.examined, titles
        )
    counts = report.summary.counts
    if counts.done < counts.total:
        for figure in figures.values():
            mark_partial(figure)
    return figures


def _agreement_figures(data: FigureData) -> dict[str, Figure]:
    figures = {}
    if data.side_by_side:
        n_methods = len({each.setting.method for each in data.side_by_side})
        figures["methods" if n_methods > 1 else "options"] = bars.side_by_side(data)
    if data.by_width:
        figures["width"] = curves.width(data)
    # Several grids can leave a plane with so many holes that two sets of curves say more than a heat map.
    n_cells = len(data.by_width) * len(data.by_samples)
    if n_cells and 3 * len(data.plane) > 2 * n_cells + 1:
        figures["heat_map"] = curves.heat_map(data)
    elif data.by_samples:
        figures["samples"] = curves.samples(data)
    return figures
