"""Charts with a line for each setting, group or feature."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limesweep.analysis.comparison import Comparison, SettingComparison
from limesweep.analysis.grid import HasSetting, varying_options
from limesweep.analysis.table import Stability
from limesweep.report.figures.canvas import BLUE, GREEN, GREY, INK, ORANGE, canvas, column, legend, name_lines
from limesweep.report.figures.curves import agreement_titles
from limesweep.report.figures.data import FigureData
from limesweep.report.phrases import clipped, option_text

_MOST_FEATURES, _NAME_WIDTH = 12, 32
_SHORT_FORMS = {"num_samples": "{:,} samples", "kernel_multiplier": "width {:.4g}", "options": "{}"}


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
    names = [
        f"{name}\n({role})" if role else name for name, role in zip(setting_names(lines), roles, strict=True)
    ]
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


def gaps(groups: Sequence[Stability]) -> Figure:
    """The interval of the gap between each of `groups` and the other rows. Each must have one."""
    figure, [axes] = canvas(0.8 + 0.3 * len(groups))
    colours = [ORANGE if each.gap and each.gap.differs else BLUE for each in groups]
    low, high = column(groups, "gap.low"), column(groups, "gap.high")
    axes.hlines(range(len(groups)), low, high, colours, linewidth=6)
    axes.axvline(0, color=INK, linewidth=1)
    name_lines(axes, [clipped(str(each.group), _NAME_WIDTH) for each in groups])
    reach = 1.15 * max(0.02, *np.abs(axes.get_xlim()))
    axes.set(xlabel="The group's Jaccard minus that of the other rows: 95% interval", xlim=(-reach, reach))
    return figure


def between_and_within(comparison: Comparison, lines: Sequence[SettingComparison]) -> Figure:
    """Bars for the agreement within and between the sweeps of `comparison`, for each of its `lines`."""
    figure, [axes] = canvas(1.1 + 0.55 * len(lines))
    names = {
        "jaccard_within_a": f"seeds of {clipped(comparison.a.sweep.name, 20)} (A)",
        "jaccard_within_b": f"seeds of {clipped(comparison.b.sweep.name, 20)} (B)",
        "jaccard_between": "A with B",
    }
    bars = {name: column(lines, key).tolist() for key, name in names.items()}
    _grouped_bars(axes, bars, [GREY, BLUE, ORANGE])
    name_lines(axes, setting_names(lines))
    axes.set(xlim=(0, 1), xlabel=f"Mean top-{comparison.k} Jaccard")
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


def setting_names(lines: Sequence[HasSetting]) -> list[str]:
    """Name each of `lines` by its method, and by what tells it from the others of that method."""
    names = []
    for line in lines:
        setting = line.setting
        alike = [each for each in lines if each.setting.method == setting.method]
        parts = [setting.method]
        for key in dict.fromkeys([*varying_options(alike), "num_samples"]):
            value = setting.get(key)
            if value is None:
                continue
            if key in _SHORT_FORMS:
                parts.append(_SHORT_FORMS[key].format(value))
            elif value != setting.default(key):
                parts.append(f"{key}={option_text(value)}")
        names.append(fill(clipped(", ".join(parts), 76), _NAME_WIDTH + 10))
    return names
