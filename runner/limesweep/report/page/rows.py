"""Tables of single rows: those that are misled, and those whose reasons move."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from limesweep.analysis.misled_rows import JudgedRow, judge_rows
from limesweep.analysis.row_weights import seed_weights
from limesweep.analysis.stability import StabilityReport
from limesweep.data.dataset import Column
from limesweep.data.own_values import value_texts
from limesweep.report.figures.data import FigureData
from limesweep.report.judging.diagnosis import reason
from limesweep.report.page.tables import Cell, Table, table
from limesweep.report.phrases import counted, row_text
from limesweep.store.queries.rows import Row
from limesweep.store.queries.slice_columns import read_explained_data
from limesweep.text import formatted

_MOST_MISLED, _MOST_WHAT_IFS = 6, 6
_FEWEST_IN_QUARTERS = 8


class MisledRows(NamedTuple):
    """The rows that one setting misleads.

    Attributes:
        n_rows: How many were measured.
        n_misled: How many of those are misled under at least one seed.
        worst: The first few of those.
        example: The first of all or, if there is none, a row whose reasons are right.
        features: That row's values, reasons and what-ifs.
    """

    n_rows: int
    n_misled: int
    worst: Table
    example: JudgedRow
    features: Table


def misled_rows(data: FigureData) -> MisledRows | None:
    """The rows that the subject of `data` misleads, or None if no row has what-ifs."""
    report = data.report
    judged = judge_rows(report.database, report.summary, data.subject.setting_id, report.slice, report.k)
    if not judged:
        return None
    misled = [each for each in judged if each.n_misled]
    records = [
        {
            "row": row_text(each.row),
            "misled_in": _runs(each.n_misled, each.n_seeds),
            "why": _why(report, each),
            "output": _output(report, each.row),
        }
        for each in misled[:_MOST_MISLED]
    ]
    worst = table(records, ["row", "misled_in", "output", "why"])
    return MisledRows(len(judged), len(misled), worst, judged[0], _example(report, judged[0]))


def unstable_rows(data: FigureData) -> Table:
    """The rows that `data` examines, each with why its reasons move."""
    records = [
        {
            "row": row_text(each.stability.row),
            "jaccard_mean": each.stability.jaccard_mean,
            "why": f"{each.diagnosis.verdict.capitalize()}: {reason(each)}",
            "output": _output(data.report, each.stability.row),
        }
        for each in data.examined
    ]
    return table(records, ["row", "jaccard_mean", "output", "why"])


def row_across_seeds(data: FigureData, row: Row) -> Table:
    """The features that any seed puts in the top k of `row`, under the subject of `data`."""
    report = data.report
    records = [
        {
            "reason": each.condition,
            "given_in": _runs(each.n_in_top, each.n_seeds),
            "weight": each.mean,
            "weight_low": min(each.weights),
            "weight_high": max(each.weights),
        }
        for each in seed_weights(report.database, report.summary, data.subject.setting_id, row, report.k)
    ]
    return table(records, ["reason", "given_in", "weight"])


def quarters(data: FigureData) -> Table | None:
    """The agreement in each quarter of the rows of `data`, by margin or, for a regression, by prediction."""
    key = "prediction" if data.report.sweep.task == "regression" else "margin"
    rows = [(getattr(each.row, key), each.jaccard_mean) for each in data.rows]
    known = sorted((each for each in rows if each[0] is not None), key=lambda each: each[0])
    if len(known) < _FEWEST_IN_QUARTERS:
        return None
    records = [
        {key: _span(quarter[:, 0].tolist()), "jaccard_mean": fmean(quarter[:, 1]), "n_rows": len(quarter)}
        for quarter in np.array_split(np.array(known), 4)
    ]
    return table(records, [key, "jaccard_mean", "n_rows"])


def _output(report: StabilityReport, row: Row) -> Cell:
    """What the model says of `row`, with the class if the rows of `report` each have their own."""
    if row.prediction is None:
        return Cell("failed")
    label = f"for {row.label}" if report.sweep.label is None and row.label else ""
    return Cell(formatted(row.prediction, "#.3g"), label)


def _runs(count: int, total: int) -> str:
    return f"{count:,} of {counted(total, 'run')}"


def _span(ascending: Sequence[float]) -> str:
    return f"{formatted(ascending[0], '.4g')} to {formatted(ascending[-1], '.4g')}"


def _why(report: StabilityReport, judged: JudgedRow) -> str:
    faults = ((judged.opposed, "points the wrong way"), (judged.missed, "is left out"))
    features = report.summary.features
    return "; ".join(f"{features[number].name} {fault}" for number, fault in faults if number is not None)


def _value(column: Column, encoded: float) -> str:
    """The spaces let a narrow line break before the value, and not inside it."""
    return f"{column.name} = {value_texts(column, [encoded])[0]}"


def _example(report: StabilityReport, judged: JudgedRow) -> Table:
    """The row's reasons in their order, and then the other features with the largest what-ifs."""
    dataset = report.database.read(read_explained_data, report.sweep.id)
    values = dataset.rows[judged.row.position]
    largest = np.argsort(-abs(judged.what_ifs), kind="stable")[:_MOST_WHAT_IFS].tolist()
    missed = [] if judged.missed is None else [judged.missed]
    ranks = {number: rank for rank, number in enumerate(judged.reasons, 1)}
    faults = {judged.opposed: "points the wrong way", judged.missed: "is the largest cause, and is left out"}
    records = []
    for number in dict.fromkeys([*judged.reasons, *missed, *largest]):
        columns = dataset.features.columns[number]
        value = ", ".join(_value(dataset.columns[n], values[n]) for n in columns)
        group = f"{report.summary.features[number].name}: " if len(columns) > 1 else ""
        rank = f"Reason {ranks[number]}: " if number in ranks else ""
        records.append(
            {
                "value": Cell(rank + group + value, faults.get(number, "")),
                "weight": judged.reasons.get(number),
                "what_if": float(judged.what_ifs[number]),
            }
        )
    return table(records, ["value", "weight", "what_if"], headings={"value": "The row's value"})
