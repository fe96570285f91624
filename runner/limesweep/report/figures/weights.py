"""Explanations as bar charts of signed weights, with error bars."""

from collections.abc import Sequence
from statistics import stdev
from textwrap import wrap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limesweep.analysis.inspection import Inspection, RowVerdict
from limesweep.analysis.row_weights import SeedWeights, seed_weights
from limesweep.errors import InputError
from limesweep.report.figures.canvas import AS_TEXT, BLUE, INK, ORANGE, canvas, column, name_lines
from limesweep.report.phrases import clipped, prediction_text, row_text, scale_text
from limesweep.store.db.connection import Database
from limesweep.store.queries.rows import Row
from limesweep.store.queries.summary import SweepSummary, read_summary
from limesweep.text import formatted

if TYPE_CHECKING:
    import pandas as pd

_MOST_PANELS, _MOST_BARS, _MOST_SETTINGS = 12, 30, 4
_KEYS = ("sweep", "setting_id", "seed", "row_id")  # of one explanation, in the rankings view


class _Bar(NamedTuple):
    name: str
    weight: float | None
    error: float | None
    sure: bool  # otherwise it is drawn pale
    dots: Sequence[float] = ()  # single weights, where their mean is not known


class _Panel(NamedTuple):
    title: str
    bars: list[_Bar]
    scale: str | None


def plot(reasons: "pd.DataFrame") -> Figure:
    """Draw a bar chart for each explanation in `reasons`: what `Explainer.explain` returns, or `rankings`.

    Error bars are 95% intervals, where the method has standard errors. A pale bar's rank is not settled.
    """
    if not {"row_id", "feature", "weight"} <= set(getattr(reasons, "columns", ())):
        raise InputError("plot takes what Explainer.explain returns, or rows of the rankings view.")
    keys = [key for key in _KEYS if key in reasons and (key == "row_id" or reasons[key].nunique() > 1)]
    explanations = reasons.groupby(keys, sort=False)
    if not 1 <= explanations.ngroups <= _MOST_PANELS:
        raise InputError(
            f"plot draws 1 to {_MOST_PANELS} explanations, and got {explanations.ngroups:,}. "
            "Choose some, as in reasons[reasons.row_id == 0]."
        )
    panels = [_explanation_panel(entries, keys[:-1]) for _, entries in explanations]
    with_errors = any(bar.error is not None for panel in panels for bar in panel.bars)
    return _draw(panels, "Weight, with its 95% interval" if with_errors else "Weight")


def inspected_row(database: Database, inspection: Inspection) -> Figure:
    """Draw the row of `inspection` from `database`, under a few settings or else the usual one."""
    shown = inspection.verdicts if len(inspection.verdicts) <= _MOST_SETTINGS else [inspection.usual]
    titles = [f"{each.setting}: {each.diagnosis.verdict}" for each in shown]
    figure = stored_rows(
        database, database.read(read_summary, inspection.sweep), inspection.k, shown, titles, 1
    )
    partial = "" if all(each.complete for each in shown) else "Partial results. "
    title = f"{partial}{row_text(inspection.row)}: {prediction_text(inspection.row)}"
    figure.suptitle(clipped(title, 100), size=11, **AS_TEXT)
    return figure


def stored_rows(
    database: Database,
    summary: SweepSummary,
    k: int,
    rows: Sequence[RowVerdict],
    titles: Sequence[str],
    n_columns: int = 2,
) -> Figure:
    """Draw the features that any seed puts in the top k. Those that come and go are pale, and say how often.

    Args:
        database: The sweep's database.
        summary: The sweep's plan.
        k: How many of each list's features count as its top.
        rows: The rows, each under one setting, which get a panel each.
        titles: The title of each panel.
        n_columns: How many panels stand side by side.
    """
    panels = []
    for row, title in zip(rows, titles, strict=True):
        features = seed_weights(database, summary, row.setting_id, row.stability.row, k)
        panels.append(_Panel(title, [_seeds_bar(each) for each in features], row.setting.get("scale")))
    label = "Weight: mean ± standard deviation over the seeds"
    if any(bar.dots for panel in panels for bar in panel.bars):
        label += ", or single weights where only some seeds list a feature"
    return _draw(panels, label, n_columns)


def _seeds_bar(feature: SeedWeights) -> _Bar:
    sure = feature.n_in_top == feature.n_seeds
    name = feature.condition if sure else f"{feature.condition} ({feature.n_in_top} of {feature.n_seeds})"
    if feature.mean is None:
        return _Bar(name, None, None, sure, feature.weights)
    return _Bar(name, feature.mean, stdev(feature.weights) if feature.n_seeds > 1 else None, sure)


def _explanation_panel(explanation: "pd.DataFrame", keys: Sequence[str]) -> _Panel:
    """The panel of one explanation, whose title has the `keys` that tell it from others of its row."""
    if "rank" in explanation:
        explanation = explanation.sort_values("rank")
    entries = explanation.astype(object).where(explanation.notna(), None).to_dict("records")
    first = entries[0]
    row_key = first.get("row_key")  # an explainer's has the index's own type
    title = row_text(Row(0, first["row_id"], None if row_key is None else str(row_key), None, None, None))
    title += "".join(f", {key} {first[key]}" for key in keys)
    if first.get("prediction") is not None:
        output = "prediction" if first.get("label") is None else f"P({first['label']})"
        title += f": {output} = {formatted(first['prediction'], '.3g')}"
    return _Panel(title, [_entry_bar(entry) for entry in entries], first.get("scale"))


def _entry_bar(entry: dict[Any, Any]) -> _Bar:
    std_error, settled = entry.get("std_error"), entry.get("settled")
    return _Bar(
        name=str(entry.get("condition") or entry["feature"]),
        weight=entry["weight"],
        error=None if std_error is None else 1.96 * std_error,
        sure=settled is None or bool(settled),
    )


def _draw(panels: Sequence[_Panel], label: str, n_columns: int = 2) -> Figure:
    n_columns = min(len(panels), n_columns)
    slots = []  # for each line of panels, how many bars it has room for
    for start in range(0, len(panels), n_columns):
        longest = max(len(panel.bars) for panel in panels[start : start + n_columns])
        slots.append(min(max(longest, 1), _MOST_BARS))
    around = 1.0 if any(panel.scale for panel in panels) else 0.7  # inches for a panel's words
    height = 0.3 + around * len(slots) + 0.19 * sum(slots)
    figure, all_axes = canvas(height, n_columns, len(slots), height_ratios=slots)
    for number, panel in enumerate(panels):
        _draw_panel(all_axes[number], panel, slots[number // n_columns], n_columns)
    for unused in all_axes[len(panels) :]:
        unused.remove()
    figure.supxlabel(label, size=10)
    return figure


def _draw_panel(axes: Axes, panel: _Panel, n_slots: int, n_columns: int) -> None:
    bars = panel.bars[:n_slots]
    weights, errors = column(bars, "weight"), column(bars, "error")
    colours = [(ORANGE if (each.weight or 0) > 0 else BLUE, 0.9 if each.sure else 0.4) for each in bars]
    axes.barh(range(len(bars)), weights, 0.65, color=colours)
    if not np.isnan(errors).all():
        axes.errorbar(weights, range(len(bars)), xerr=errors, fmt="none", ecolor=INK, elinewidth=1, capsize=2)
    for place, bar in enumerate(bars):
        if bar.dots:
            axes.plot(bar.dots, [place] * len(bar.dots), "o", color=INK, markersize=4, fillstyle="none")
    axes.axvline(0, color=INK, linewidth=0.8)
    name_lines(axes, [clipped(each.name, 72 // n_columns) for each in bars], n_slots)
    axes.locator_params("x", nbins=8 // n_columns)
    axes.set_title(clipped(panel.title, 100 // n_columns), size=9.5, x=1, ha="right", **AS_TEXT)
    notes = wrap(scale_text(panel.scale), 90 // n_columns, break_on_hyphens=False)
    if not bars:
        notes = ["no entries"]
    elif len(panel.bars) > n_slots:
        notes.insert(0, f"and {len(panel.bars) - n_slots:,} more")
    axes.set_xlabel("\n".join(notes), size=9)
