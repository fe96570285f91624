"""The report's figures. They use no pyplot state, and a user's text in them is never read as markup."""

from collections.abc import Sequence
from io import BytesIO
from operator import attrgetter
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limesweep.analysis.grid import cost, families
from limesweep.analysis.table import Stability
from limesweep.records import Floats
from limesweep.report.figure_data import FigureData
from limesweep.report.phrases import clipped, flags, option_text, row_text

INK, BLUE, ORANGE, GREY = "#1f2933", "#1f5f99", "#c2570c", "#9aa5b1"
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_WIDTH_LABEL = "Kernel width, as a multiple of lime's default"
_MOST_CURVES, _MOST_TICKS, _MOST_POINTS, _MOST_FEATURES = 6, 12, 1_000, 12


class NotebookFigure(Figure):
    """Shows itself in a notebook that has not imported pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


def draw_figures(data: FigureData) -> dict[str, Figure]:
    drawings = {"width": _width, "heat_map": _heat_map, "fit": _fit, "margin": _margin, "rows": _rows}
    if not data.rows:
        return {"fit": _fit(data)}
    if not data.least_stable:
        del drawings["rows"]
    return {name: draw(data) for name, draw in drawings.items()}


def _width(data: FigureData) -> Figure:
    figure, [axes] = _canvas(data, 3.9)
    curves = sorted(families(data.plane, "kernel_multiplier"), key=lambda curve: cost(curve[0].setting))
    featured = next(n for n, curve in enumerate(curves) if data.featured in curve)
    shown = sorted({*_spread(len(curves), _MOST_CURVES), featured})
    for number, shade in zip(shown, np.linspace(0.1, 0.8, len(shown))[::-1], strict=True):
        colour = colormaps["viridis"](shade) if len(shown) > 1 else BLUE
        _agreement_curve(axes, curves[number], colour, f"{cost(curves[number][0].setting):,} samples")
    _width_axis(axes, data.plane)
    _agreement_axis(axes, data)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _heat_map(data: FigureData) -> Figure:
    plane = data.plane
    widths = sorted({each.setting.kernel_multiplier or 1 for each in plane})
    samples = sorted({cost(each.setting) for each in plane})
    figure, [axes] = _canvas(data, min(1.5 + 0.42 * len(samples), 6))
    means = np.full((len(samples), len(widths)), np.nan)
    for setting, mean in zip(plane, _column(plane, "jaccard.mean"), strict=True):
        y, x = samples.index(cost(setting.setting)), widths.index(setting.setting.kernel_multiplier or 1)
        means[y, x] = mean
        roomy = len(widths) <= 14 and len(samples) <= 14
        label = (f"{mean:.2f}" if roomy and mean == mean else "") + ("*" if flags(setting) else "")
        if label:
            axes.text(x, y, label, ha="center", va="center", color="white" if mean > 0.6 else INK, size=9)
    image = axes.imshow(means, "Blues", vmin=0, vmax=1, origin="lower", aspect="auto", interpolation="none")
    figure.colorbar(image, aspect=8, pad=0.02).set_label("Mean Jaccard")
    across, up = _spread(len(widths), _MOST_TICKS), _spread(len(samples), _MOST_TICKS)
    axes.set_xticks(across, [option_text(widths[number]) for number in across])
    axes.set_yticks(up, [f"{samples[number]:,}" for number in up])
    axes.set(xlabel=_WIDTH_LABEL, ylabel="Samples")
    axes.grid(False)
    return figure


def _fit(data: FigureData) -> Figure:
    figure, (agreement, r2, mass) = _canvas(data, 3.1, columns=3)
    settings = data.widths
    widths = _column(settings, "setting.kernel_multiplier")
    _agreement_curve(agreement, settings, BLUE)
    _agreement_axis(agreement, data)
    r2.plot(widths, _column(settings, "r2_mean"), "o-", color=BLUE, markersize=4)
    r2.set(ylabel="Mean R²", ylim=(min(r2.get_ylim()[0], 0), 1.03))
    masses = np.maximum(np.array(data.masses, dtype=float), 1e-6)
    mass.plot(widths, masses, "o-", color=BLUE, markersize=4)
    mass.axhline(1, color=ORANGE, linestyle="--", linewidth=1)
    mass.set(ylabel="Median neighbour mass", yscale="log")
    for axes in (agreement, r2, mass):
        _width_axis(axes, settings, most_ticks=5)
        axes.set_xlabel("Width multiplier")
    return figure


def _margin(data: FigureData) -> Figure:
    figure, [axes] = _canvas(data, 3.4)
    key = "prediction" if data.report.sweep.task == "regression" else "margin"
    rows = sorted(data.rows, key=lambda row: getattr(row.row, key) or 0)
    x, y = _column(rows, f"row.{key}"), _column(rows, "jaccard_mean")
    shown = _spread(len(rows), _MOST_POINTS)
    axes.plot(x[shown], y[shown], "o", color=GREY, alpha=0.6, markersize=4, markeredgewidth=0, label="a row")
    if len(rows) >= 8:
        quarters = ([part.mean() for part in np.array_split(values, 4)] for values in (x, y))
        axes.plot(*quarters, "s-", color=BLUE, label="quartile means")
    axes.set_xlabel("Margin: best minus second probability" if key == "margin" else "Prediction")
    _agreement_axis(axes, data)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _rows(data: FigureData) -> Figure:
    rows = data.least_stable
    longest = min(max(len(row.evidence.features) for row in rows), _MOST_FEATURES)
    n_lines = -(-len(rows) // 2)
    figure, panels = _canvas(data, n_lines * (0.8 + 0.2 * longest), columns=2, lines=n_lines)
    for axes, row in zip(panels, rows, strict=False):
        features = row.evidence.features[-_MOST_FEATURES:]  # those that come and go are last
        for place, feature in enumerate(features):
            colour = BLUE if feature.inclusion_rate == 1 else ORANGE
            size, spread = abs(feature.weight_mean), feature.weight_sd
            axes.errorbar(size, place, xerr=spread, fmt="o", color=colour, markersize=4)
        labels = [f"{clipped(each.feature, 24)}  {each.inclusion_rate:.0%}" for each in features]
        axes.set_yticks(range(len(features)), labels, size=9, **_AS_TEXT)
        axes.set(xlim=(0, None), ylim=(len(features) - 0.5, -0.5))
        axes.locator_params("x", nbins=4)
        axes.set_title(
            f"{clipped(row_text(row.stability.row), 30)}: {row.diagnosis.verdict}",
            loc="left",
            size=10,
            **_AS_TEXT,
        )
    for unused in panels[len(rows) :]:
        unused.remove()
    figure.supxlabel("Size of the weight: mean ± standard deviation across seeds", size=10)
    return figure


def _canvas(data: FigureData, height: float, columns: int = 1, lines: int = 1) -> tuple[Figure, list[Axes]]:
    figure = NotebookFigure(figsize=(9, height), layout="constrained")
    counts = data.report.summary.counts
    if counts.done < counts.total:  # a figure may be shown without its report
        figure.suptitle("Partial results", x=0.01, ha="left", color=ORANGE, size=10, weight="bold")
    panels = list(figure.subplots(lines, columns, squeeze=False).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(color=GREY, labelsize=9)
        axes.grid(color="#e4e7eb", linewidth=0.6)
        axes.set_axisbelow(True)
    return figure, panels


def _agreement_curve(
    axes: Axes, settings: Sequence[Stability], colour: Any, label: str | None = None
) -> None:
    widths, mean = _column(settings, "setting.kernel_multiplier"), _column(settings, "jaccard.mean")
    low, high = _column(settings, "jaccard.low"), _column(settings, "jaccard.high")
    axes.fill_between(widths, low, high, color=colour, alpha=0.12, linewidth=0)
    axes.vlines(widths, low, high, color=colour, alpha=0.5, linewidth=1)
    axes.plot(widths, mean, "o-", color=colour, markersize=4.5, label=label)
    flawed = [bool(flags(setting)) for setting in settings]
    axes.plot(widths[flawed], mean[flawed], "o", color=colour, markersize=4.5, markerfacecolor="white")


def _agreement_axis(axes: Axes, data: FigureData) -> None:
    target = data.report.target
    axes.axhline(target, color=ORANGE, linestyle="--", linewidth=1, label=f"target, {target:g}")
    axes.set(ylabel=f"Mean top-{data.report.k} Jaccard", ylim=(0, 1.03))


def _width_axis(axes: Axes, settings: Sequence[Stability], most_ticks: int = _MOST_TICKS) -> None:
    widths = _column(settings, "setting.kernel_multiplier")
    axes.set(xscale="log", xlabel=_WIDTH_LABEL, xlim=(widths.min() / 1.2, widths.max() * 1.2))
    first, last = np.ceil(np.log2(widths.min() / 1.2)), np.floor(np.log2(widths.max() * 1.2))
    ticks = 2 ** np.arange(first, last + 1) if last > first else np.unique([widths.min(), widths.max()])
    ticks = ticks[:: -(-len(ticks) // most_ticks)]
    axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.set_xticks([], minor=True)


def _column(records: Sequence[object], key: str) -> Floats:
    """With NaN, which is not drawn, for a missing value."""
    return np.array([attrgetter(key)(record) for record in records], dtype=float)


def _spread(count: int, most: int) -> list[int]:
    """Evenly spaced indices."""
    return list(range(0, count, -(-count // most)))
