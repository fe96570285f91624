"""Stability and fit against the kernel's width, the number of samples and the model's output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limesweep.analysis.grid import cost
from limesweep.analysis.table import Stability
from limesweep.methods import method_of
from limesweep.records import Floats
from limesweep.report.figures.canvas import BLUE, GREY, INK, ORANGE, canvas, column, legend, spread
from limesweep.report.figures.data import FigureData
from limesweep.report.phrases import flags, option_text, reference_top

_WIDTH, _WIDTH_LABEL = "setting.kernel_multiplier", "Kernel width, as a multiple of lime's default"
_MOST_CURVES, _MOST_TICKS, _MOST_POINTS = 6, 12, 1_000


def agreement_titles(data: FigureData, lines: Sequence[Stability]) -> dict[str, str]:
    """A panel's title in the report of `data` for each agreement that `lines` have, by its attribute."""
    titles = {"jaccard": "Agreement between seeds"}
    if any(each.reference_jaccard.mean is not None for each in lines):
        titles["reference_jaccard"] = f"Agreement with {reference_top(data.report)}"
    return titles


def width(data: FigureData) -> Figure:
    """Agreement against the kernel's width, with a curve for each sample count in `data`."""
    figure, panels = _agreement_panels(data)
    limits = data.limits
    for key, axes in panels.items():
        for curve, colour in _coloured(data, data.by_width):
            label = f"{_samples(curve)[0]:,.0f} samples"
            _curve(axes, column(curve, _WIDTH), curve, key, colour, label, data)
        if limits:
            _curve(axes, column(limits, _WIDTH), limits, key, INK, limits[0].setting.method, data, "D")
        _width_axis(axes, [*data.plane, *limits], _MOST_TICKS // len(panels))
    legend(figure, panels["jaccard"])
    return figure


def samples(data: FigureData) -> Figure:
    """Agreement against the number of samples, with a curve for each width in `data`."""
    figure, panels = _agreement_panels(data)
    counts = np.unique(_samples(data.plane))
    ticks = counts[spread(len(counts), _MOST_TICKS // 2)]
    widths = {each.setting.get("kernel_width") for each in data.plane}
    limit = next((each for each in data.limits if each.setting.get("kernel_width") in widths), None)
    samples_key = method_of(data.plane[0].setting).samples_key
    for key, axes in panels.items():
        for curve, colour in _coloured(data, data.by_samples):
            setting = curve[0].setting
            label = f"{setting.method}, width {option_text(setting.get('kernel_multiplier'))}"
            _curve(axes, _samples(curve), curve, key, colour, label, data)
        if limit:
            [mean] = column([limit], f"{key}.mean")
            axes.axhline(mean, color=INK, linewidth=1.2, label=limit.setting.method)
        axes.set(xscale="log", xlabel="Samples" if samples_key == "num_samples" else samples_key)
        axes.set_xticks(ticks, [f"{tick:,.0f}" for tick in ticks])
        axes.set_xticks([], minor=True)
    legend(figure, panels["jaccard"])
    return figure


def heat_map(data: FigureData) -> Figure:
    """The mean Jaccard at each width and sample count in `data`. A star marks a setting with a flaw."""
    plane = data.plane
    widths, across = np.unique(column(plane, _WIDTH), return_inverse=True)
    counts, up = np.unique(_samples(plane), return_inverse=True)
    figure, [axes] = canvas(min(1.2 + 0.42 * len(counts), 6))
    means = np.full((len(counts), len(widths)), np.nan)
    means[up, across] = column(plane, "jaccard.mean")
    is_roomy = max(means.shape) <= 14
    for line, x, y in zip(plane, across, up, strict=True):
        mean = means[y, x]
        label = f"{mean:.2f}" if is_roomy and not np.isnan(mean) else ""
        if flags(line):
            label += "*"
        if label:
            axes.text(x, y, label, ha="center", va="center", color="white" if mean > 0.6 else INK, size=9)
    image = axes.imshow(means, "Blues", vmin=0, vmax=1, origin="lower", aspect="auto", interpolation="none")
    figure.colorbar(image, aspect=8, pad=0.02).set_label("Mean Jaccard")
    x_ticks, y_ticks = spread(len(widths), _MOST_TICKS), spread(len(counts), _MOST_TICKS)
    axes.set_xticks(x_ticks, [f"{widths[number]:.4g}" for number in x_ticks])
    axes.set_yticks(y_ticks, [f"{counts[number]:,.0f}" for number in y_ticks])
    axes.set(xlabel=_WIDTH_LABEL, ylabel="Samples")
    axes.grid(False)
    return figure


def fit(data: FigureData) -> Figure:
    """R² and, if the method has one, the neighbour mass, against the widths in `data`."""
    settings, masses = data.widths, np.maximum(np.array(data.masses, dtype=float), 1e-6)
    has_masses = not np.isnan(masses).all()
    figure, panels = canvas(2.8, columns=2 if has_masses else 1)
    widths, r2 = column(settings, _WIDTH), panels[0]
    r2.plot(widths, column(settings, "r2_mean"), "o-", color=BLUE, markersize=4)
    r2.set(ylabel="Mean R²", ylim=(min(r2.get_ylim()[0], 0), 1.03))
    if has_masses:
        mass = panels[1]
        mass.plot(widths, masses, "o-", color=BLUE, markersize=4)
        mass.axhline(1, color=ORANGE, linestyle="--", linewidth=1)
        mass.set(ylabel="Median neighbour mass", yscale="log")
        mass.yaxis.set_major_formatter("{x:g}")
        mass.set_yticks([], minor=True)
    for axes in panels:
        _width_axis(axes, settings, _MOST_TICKS // 2)
    return figure


def margin(data: FigureData) -> Figure:
    """The agreement of each row in `data` against its margin or, for a regression, its prediction."""
    figure, [axes] = canvas(3.2)
    key = "prediction" if data.report.sweep.task == "regression" else "margin"
    x, y = column(data.rows, f"row.{key}"), column(data.rows, "jaccard_mean")
    order = np.argsort(x, kind="stable")
    shown = order[spread(len(order), _MOST_POINTS)]
    axes.plot(x[shown], y[shown], "o", color=GREY, alpha=0.6, markersize=4, markeredgewidth=0, label="a row")
    if len(order) >= 8:
        quarters = np.array_split(order, 4)
        x_means = [x[quarter].mean() for quarter in quarters]
        y_means = [y[quarter].mean() for quarter in quarters]
        axes.plot(x_means, y_means, "s-", color=BLUE, label="mean of a quarter of the rows")
    axes.set_xlabel("Margin: best minus second probability" if key == "margin" else "Prediction")
    _agreement_axis(axes, data)
    legend(figure, axes)
    return figure


def _agreement_panels(data: FigureData) -> tuple[Figure, dict[str, Axes]]:
    titles = agreement_titles(data, data.plane)
    figure, panels = canvas(3.9, columns=len(titles), sharey=True)
    _agreement_axis(panels[0], data)
    for axes, title in zip(panels, titles.values(), strict=True):
        axes.set_title(title, loc="left", size=10)
    return figure, dict(zip(titles, panels, strict=True))


def _coloured(data: FigureData, curves: list[list[Stability]]) -> list[tuple[list[Stability], Any]]:
    """A few of the curves, always with the subject's and the featured setting's, and a colour for each."""
    own = [number for number, curve in enumerate(curves) if data.subject in curve or data.featured in curve]
    shown = sorted({*spread(len(curves), _MOST_CURVES), *own})
    colours = colormaps["viridis"](np.linspace(0.8, 0.25, len(shown))) if len(shown) > 1 else [BLUE]
    return [(curves[number], colour) for number, colour in zip(shown, colours, strict=True)]


def _curve(
    axes: Axes,
    x: Floats,
    lines: Sequence[Stability],
    key: str,
    colour: Any,
    label: str,
    data: FigureData,
    marker: str = "o",
) -> None:
    mean, low, high = (column(lines, f"{key}.{part}") for part in ("mean", "low", "high"))
    axes.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
    axes.vlines(x, low, high, color=colour, alpha=0.5, linewidth=1)
    axes.plot(x, mean, f"{marker}-", color=colour, markersize=4.5, label=label)
    flawed = [bool(flags(each)) for each in lines]
    in_use = [each is data.report.in_use for each in lines]
    axes.plot(x[flawed], mean[flawed], marker, color=colour, markersize=4.5, markerfacecolor="white")
    if any(in_use):
        axes.plot(x[in_use], mean[in_use], "o", color=ORANGE, markersize=12, fillstyle="none", label="in use")


def _agreement_axis(axes: Axes, data: FigureData) -> None:
    target = data.report.target
    axes.axhline(target, color=ORANGE, linestyle="--", linewidth=1, label=f"target, {target:g}")
    axes.set(ylabel=f"Mean top-{data.report.k} Jaccard", ylim=(0, 1.04))


def _width_axis(axes: Axes, settings: Sequence[Stability], most_ticks: int) -> None:
    ticks = widths = np.unique(column(settings, _WIDTH))
    axes.set(xscale="log", xlabel=_WIDTH_LABEL, xlim=(widths[0] / 1.2, widths[-1] * 1.2))
    labels_would_touch = np.diff(np.log(widths)).min() * most_ticks * 1.5 < np.log(widths[-1] / widths[0])
    if labels_would_touch:
        ticks = 2 ** np.arange(np.ceil(np.log2(widths[0])), np.log2(widths[-1]) + 1e-9)
        ticks = ticks[spread(len(ticks), most_ticks)] if len(ticks) > 1 else widths[[0, -1]]
    axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.set_xticks([], minor=True)


def _samples(lines: Sequence[Stability]) -> Floats:
    return np.array([cost(each.setting) for each in lines], dtype=float)
