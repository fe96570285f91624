"""Explanations as bar charts of signed weights, with error bars."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from limesweep.analysis.inspection import Inspection, RowVerdict
from limesweep.errors import InputError
from limesweep.report.figures.canvas import AS_TEXT, BLUE, INK, ORANGE, canvas, column, name_lines
from limesweep.report.phrases import clipped, percent, prediction_text, row_text
from limesweep.store.db.connection import Database
from limesweep.store.queries.rows import Row, read_conditions
from limesweep.text import formatted

if TYPE_CHECKING:
    import pandas as pd

MOST_PANELS, MOST_BARS, _MOST_SETTINGS = 12, 30, 4
_KEYS = ("sweep", "setting_id", "seed", "row_id")  # of one explanation, in the rankings view
_SPREAD = "mean ± standard deviation over the seeds"


class Bar(NamedTuple):
    name: str
    weight: float
    error: float | None
    sure: bool


class Panel(NamedTuple):
    title: str
    bars: list[Bar]


def plot(reasons: "pd.DataFrame") -> Figure:
    """A bar chart for each explanation in what `Explainer.explain` returns, or in rows of `rankings`.

    Error bars are 95% intervals, where the method has standard errors. A pale bar's rank is not settled.
    """
    if not {"row_id", "feature", "weight"} <= set(getattr(reasons, "columns", ())):
        raise InputError("plot takes what Explainer.explain returns, or rows of the rankings view.")
    keys = [key for key in _KEYS if key in reasons and (key == "row_id" or reasons[key].nunique() > 1)]
    explanations = reasons.groupby(keys, sort=False)
    if not 1 <= explanations.ngroups <= MOST_PANELS:
        raise InputError(
            f"plot draws 1 to {MOST_PANELS} explanations, and got {explanations.ngroups:,}. "
            "Choose some, as in reasons[reasons.row_id == 0]."
        )
    panels = []
    for _, own in explanations:
        own = own.sort_values("rank") if "rank" in own else own
        entries = own.astype(object).where(own.notna(), None).to_dict("records")
        first = entries[0]
        title = row_text(Row(0, first["row_id"], first.get("row_key"), None, None, None))
        title += "".join(f", {key} {first[key]}" for key in keys[:-1])
        if (prediction := first.get("prediction")) is not None:
            output = "prediction" if first.get("label") is None else f"P({first['label']})"
            title += f": {output} = {formatted(prediction, '.3g')}"
        bars = [
            Bar(
                str(each.get("condition") or each["feature"]),
                each["weight"],
                each.get("std_error") and 1.96 * each["std_error"],
                each.get("settled") not in (False, 0),
            )
            for each in entries
        ]
        panels.append(Panel(title, bars))
    with_errors = any(bar.error is not None for panel in panels for bar in panel.bars)
    return _draw(panels, "Weight, with its 95% interval" if with_errors else "Weight")


def inspected_row(database: Database, inspection: Inspection) -> Figure:
    shown = inspection.verdicts if len(inspection.verdicts) <= _MOST_SETTINGS else [inspection.usual]
    figure = stored_rows(database, shown, [f"{each.setting}: {each.diagnosis.verdict}" for each in shown], 1)
    partial = "" if all(each.complete for each in shown) else "Partial results. "
    title = f"{partial}{row_text(inspection.row)}: {prediction_text(inspection.row)}"
    figure.suptitle(clipped(title, 100), size=11, **AS_TEXT)
    return figure


def stored_rows(
    database: Database, rows: Sequence[RowVerdict], titles: Sequence[str], n_columns: int = 2
) -> Figure:
    """The features that any seed puts in the top k. Those that come and go are pale, and say how often."""
    panels = []
    for row, title in zip(rows, titles, strict=True):
        conditions = database.read(read_conditions, row.setting_id, row.stability.row)
        bars = [
            Bar(
                conditions.get(each.feature, each.feature)
                + (f" ({percent(each.inclusion_rate)})" if each.inclusion_rate < 1 else ""),
                each.weight_mean,
                each.weight_sd,
                each.inclusion_rate == 1,
            )
            for each in row.evidence.features
        ]
        panels.append(Panel(title, bars))
    return _draw(panels, f"Weight: {_SPREAD}", n_columns)


def _draw(panels: Sequence[Panel], label: str, n_columns: int = 2) -> Figure:
    n_columns, lengths = min(len(panels), n_columns), [len(each.bars) for each in panels]
    slots = [min(max(1, *lengths[at : at + n_columns]), MOST_BARS) for at in range(0, len(panels), n_columns)]
    height = 0.3 + 0.7 * len(slots) + 0.19 * sum(slots)
    figure, all_axes = canvas(height, n_columns, len(slots), height_ratios=slots)
    for axes, (title, bars), longest in zip(
        all_axes, panels, np.repeat(slots, n_columns).tolist(), strict=False
    ):
        left_out, bars = len(bars) - longest, bars[:longest]
        weights, errors = column(bars, "weight"), np.nan_to_num(column(bars, "error"))
        colours = [(ORANGE if each.weight > 0 else BLUE, 0.9 if each.sure else 0.4) for each in bars]
        axes.barh(range(len(bars)), weights, 0.65, color=colours)
        if errors.any():
            axes.errorbar(
                weights, range(len(bars)), xerr=errors, fmt="none", ecolor=INK, elinewidth=1, capsize=2
            )
        axes.axvline(0, color=INK, linewidth=0.8)
        name_lines(axes, [clipped(each.name, 72 // n_columns) for each in bars], longest)
        axes.locator_params("x", nbins=8 // n_columns)
        axes.set_title(clipped(title, 100 // n_columns), size=9.5, **AS_TEXT)
        axes.set_xlabel(f"and {left_out:,} more" if left_out > 0 else "" if bars else "no entries", size=9)
    for unused in all_axes[len(panels) :]:
        unused.remove()
    figure.supxlabel(label, size=10)
    return figure
