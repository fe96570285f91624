"""Charts with a line for each setting or feature."""

from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limesweep.analysis.grid import varying_options
from limesweep.report.figures.canvas import BLUE, GREEN, INK, ORANGE, canvas, column, legend, name_lines
from limesweep.report.figures.curves import agreement_titles
from limesweep.report.figures.data import FigureData
from limesweep.report.phrases import clipped, setting_name

_MOST_FEATURES, _NAME_WIDTH = 12, 32


def side_by_side(data: FigureData) -> Figure:
    """Bars for the agreement of each setting that `data` compares, with their intervals."""
    lines = data.side_by_side
    titles = agreement_titles(data, lines)
    roles = [data.role(each) for each in lines]
    colours = [_role_colour(role) for role in roles]
    figure, panels = canvas(0.9 + 0.46 * len(lines), columns=len(titles), sharey=True)
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        mean, low, high = (column(lines, f"{key}.{part}") for part in ("mean", "low", "high"))
        axes.barh(range(len(lines)), mean, 0.6, color=colours, alpha=0.85)
        axes.hlines(range(len(lines)), low, high, color=INK, linewidth=1.2)
        for place in np.flatnonzero(~np.isnan(mean)).tolist():
            axes.text(1.02, place, f"{mean[place]:.2f}", va="center", size=9)
        axes.set(xlim=(0, 1.13), xticks=np.linspace(0, 1, 6), xlabel=f"Mean top-{data.report.k} Jaccard")
        axes.set_title(title, loc="left", size=10)
        axes.tick_params(axis="y", length=0, gridOn=False)
    panels[0].axvline(data.report.target, color=ORANGE, linestyle="--", linewidth=1)
    options = varying_options(lines)
    names = [fill(clipped(setting_name(each.setting.get, options), 76), _NAME_WIDTH + 10) for each in lines]
    names = [f"{name}\n({role})" if role else name for name, role in zip(names, roles, strict=True)]
    name_lines(panels[0], names)
    return figure


def features(data: FigureData) -> Figure:
    """Bars for how often each feature is among the reasons, under the main settings of `data`."""
    report = data.report
    lines = [data.subject]
    if report.recommended and report.recommended is not data.subject:
        lines.append(report.recommended)
    shares = [report.lists_of(each).feature_shares for each in lines]
    ranked = sorted({n for own in shares for n in own}, key=lambda n: -max(own.get(n, 0) for own in shares))
    shown = ranked[:_MOST_FEATURES]
    figure, [axes] = canvas(0.9 + (0.12 + 0.1 * len(lines)) * len(shown))
    bars = {data.role(line): [own.get(n, 0) for n in shown] for line, own in zip(lines, shares, strict=True)}
    _grouped_bars(axes, bars, [ORANGE, GREEN] if len(lines) > 1 else [BLUE])
    name_lines(axes, [clipped(report.summary.features[n].name, _NAME_WIDTH) for n in shown])
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.set_xlabel(f"Share of explanations that have the feature in their top {report.k}")
    if len(lines) > 1:
        legend(figure, axes)
    return figure


def _grouped_bars(axes: Axes, bars: dict[str, list[float]], colours: list[str]) -> None:
    height = 0.75 / len(bars)
    for number, ((label, values), colour) in enumerate(zip(bars.items(), colours, strict=True)):
        places = np.arange(len(values)) + (number - (len(bars) - 1) / 2) * height
        axes.barh(places, values, height, color=colour, alpha=0.85, label=label)


def _role_colour(role: str) -> str:
    if "in use" in role:
        return ORANGE
    return GREEN if role else BLUE
