"""The rows whose reasons changed between two sweeps."""

from collections import Counter
from typing import NamedTuple

from limesweep.analysis.comparison import Comparison, SettingComparison
from limesweep.report.page.tables import Cell, Table, option_columns, table
from limesweep.report.phrases import percent, row_text, setting_name

_MOST_ROWS, _MOST_FEATURES = 200, 10


class ChangeTables(NamedTuple):
    """What changed under one setting.

    Attributes:
        line: The setting's figures.
        name: Its short name.
        features: In how many of the changed rows each feature went or came.
        rows: The rows that changed most, with both lists.
    """

    line: SettingComparison
    name: str
    features: Table
    rows: Table


def changes(comparison: Comparison, line: SettingComparison) -> ChangeTables:
    """The changed rows of `line`, a setting of `comparison`."""
    rows = comparison.changed_rows(line)
    came = Counter(name for row in rows for name in row.features_b if name not in row.features_a)
    went = Counter(name for row in rows for name in row.features_a if name not in row.features_b)
    features = [
        {"feature": name, "dropped_in_rows": went[name], "added_in_rows": came[name]}
        for name, _ in (came + went).most_common(_MOST_FEATURES)
    ]
    records = [
        {
            "row": row_text(row.a),
            "Reasons of A": _reasons(row.features_a, row.list_share_a),
            "Reasons of B": _reasons(row.features_b, row.list_share_b),
            "Output of A": row.a.prediction,
            "Output of B": row.b.prediction,
        }
        for row in rows[:_MOST_ROWS]
    ]
    return ChangeTables(
        line,
        setting_name(line.setting.get, option_columns(comparison.settings)),
        table(features, ["feature", "dropped_in_rows", "added_in_rows"]),
        table(records, ["row", "Reasons of A", "Reasons of B", "Output of A", "Output of B"]),
    )


def _reasons(features: tuple[str, ...], share: float) -> Cell:
    return Cell(", ".join(features) or "none", "" if share == 1 else f"in only {percent(share)} of runs")
