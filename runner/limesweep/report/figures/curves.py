"""Stability and fit against the kernel's width, the number of samples and the model's output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limesweep.analysis.grid import cost
from limesweep.analysis.table import Stability
from limesweep.records import Floats
from limesweep.report.figures.canvas import BLUE, GREY, INK, ORANGE, canvas, column, legend, spread
from limesweep.report.figures.data import FigureData
from limesweep.report.phrases import flags, option_text
from limesweep.report.verdict import reference_name

_WIDTH, _WIDTH_LABEL = "setting.kernel_multiplier", "Kernel width, as a multiple of lime's default"
_MOST_CURVES, _MOST_TICKS, _MOST_POINTS = 6, 12, 1_000


def agreement_titles(data: FigureData, lines: Sequence[Stability]) -> dict[str, str]:
    """By attribute of a line: the agreements that any of them has."""
    k, titles = data.report.k, {"jaccard": "Agreement between seeds"}
    if any(each.reference_jaccard.mean is not None for each in lines):
        titles["reference_jaccard"] = f"Agreement with the {reference_name(data.report)} top {k}"
    return titles


def width(data: FigureData) -> Figure:
    figure, panels = _agreement_panels(data)
    for key, axes in panels.items():
        for curve, colour in _coloured(data, data.by_width):
            label = f"{_samples(curve)[0]:,.0f} samples"
            _curve(axes, column(curve, _WIDTH), curve, key, colour, label, data)
        if limit := data.converged:
            _curve(axes, column(limit, _WIDTH), limit, key, INK, "converged", data, "D")
        _width_axis(axes, [*data.plane, *limit], _MOST_TICKS // len(panels))
    legend(figure, panels["jaccard"])
    return figure


def samples(data: FigureData) -> Figure:
    figure, panels = _agreement_panels(data)
    counts, widths = (
        np.unique(_samples(data.plane)),
        {each.setting.get("kernel_width") for each in data.plane},
    )
    ticks = counts[spread(len(counts), _MOST_TICKS // 2)]
    for key, axes in panels.items():
        for curve, colour in _coloured(data, data.by_samples):
            setting = curve[0].setting
            label = f"{setting.method}, width {option_text(setting.get('kernel_multiplier'))}"
            _curve(axes, _samples(curve), curve, key, colour, label, data)
        for line in [each for each in data.converged if each.setting.get("kernel_width") in widths][:1]:
            axes.axhline(column([line], f"{key}.mean")[0], color=INK, linewidth=1.2, label="converged")
        axes.set(
            xscale="log", xlabel="Samples" if data.plane[0].setting.get("num_samples") else "max_samples"
        )
        axes.set_xticks(ticks, [f"{tick:,.0f}" for tick in ticks])
        axes.set_xticks([], minor=True)
    legend(figure, panels["jaccard"])
    return figure


def heat_map(data: FigureData) -> Figure:
    plane = data.plane
    widths, across = np.unique(column(plane, _WIDTH), return_inverse=True)
    counts, up = np.unique(_samples(plane), return_inverse=True)
    figure, [axes] = canvas(min(1.2 + 0.42 * len(counts), 6))
    means = np.full((len(counts), len(widths)), np.nan)
    means[up, across] = column(plane, "jaccard.mean")
    for line, x, y in zip(plane, across, up, strict=True):
        mean, roomy = means[y, x], max(means.shape) <= 14
        if label := (f"{mean:.2f}" if roomy and mean == mean else "") + ("*" if flags(line) else ""):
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
    settings, masses = data.widths, np.maximum(np.array(data.masses, dtype=float), 1e-6)
    figure, panels = canvas(2.8, columns=1 if np.isnan(masses).all() else 2)
    widths, r2 = column(settings, _WIDTH), panels[0]
    r2.plot(widths, column(settings, "r2_mean"), "o-", color=BLUE, markersize=4)
    r2.set(ylabel="Mean R²", ylim=(min(r2.get_ylim()[0], 0), 1.03))
    for mass in panels[1:]:
        mass.plot(widths, masses, "o-", color=BLUE, markersize=4)
        mass.axhline(1, color=ORANGE, linestyle="--", linewidth=1)
        mass.set(ylabel="Median neighbour mass", yscale="log")
        mass.yaxis.set_major_formatter("{x:g}")
        mass.set_yticks([], minor=True)
    for axes in panels:
        _width_axis(axes, settings, _MOST_TICKS // 2)
    return figure


def margin(data: FigureData) -> Figure:
    figure, [axes] = canvas(3.2)
    key = "prediction" if data.report.sweep.task == "regression" else "margin"
    x, y = column(data.rows, f"row.{key}"), column(data.rows, "jaccard_mean")
    order = np.argsort(x, kind="stable")
    shown = order[spread(len(order), _MOST_POINTS)]
    axes.plot(x[shown], y[shown], "o", color=GREY, alpha=0.6, markersize=4, markeredgewidth=0, label="a row")
    if len(order) >= 8:
        quarters = ([values[part].mean() for part in np.array_split(order, 4)] for values in (x, y))
        axes.plot(*quarters, "s-", color=BLUE, label="mean of a quarter of the rows")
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
    flawed, in_use = [bool(flags(each)) for each in lines], [each is data.report.in_use for each in lines]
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
    if np.diff(np.log(widths)).min() * most_ticks * 1.5 < np.log(
        widths[-1] / widths[0]
    ):  # labels would touch
        ticks = 2 ** np.arange(np.ceil(np.log2(widths[0])), np.log2(widths[-1]) + 1e-9)
        ticks = ticks[spread(len(ticks), most_ticks)] if len(ticks) > 1 else widths[[0, -1]]
    axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.set_xticks([], minor=True)


def _samples(lines: Sequence[Stability]) -> Floats:
    return np.array([cost(each.setting) for each in lines], dtype=float)
