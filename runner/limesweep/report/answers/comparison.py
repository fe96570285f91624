"""The answer of `compare`: whose reasons differ between two sweeps."""

from collections.abc import Iterator
from typing import Any

from limesweep.analysis.changes import FEWEST_SEEDS
from limesweep.analysis.comparison import Comparison, SettingComparison
from limesweep.errors import InputError
from limesweep.report.answer_table import AnswerTable, setting_record, tabulate
from limesweep.settings import STORED_KEYS

_SETTING_COLUMNS = ("setting_id_a", "setting_id_b", *STORED_KEYS, "k")
_FIGURES = ("n_rows", "jaccard_between", "jaccard_within_a", "jaccard_within_b", "changed_share")
_CHANGED_ROW_COLUMNS = (
    *("row_id", "row_key", "features_a", "features_b", "jaccard_between", "prediction_a", "prediction_b"),
    *("row_id_b", *_SETTING_COLUMNS),
)


def comparison_table(comparison: Comparison) -> AnswerTable:
    """A row for each setting of `comparison`."""
    return tabulate((*_SETTING_COLUMNS, *_FIGURES, "complete"), map(_record, comparison.settings))


def changed_table(comparison: Comparison) -> AnswerTable:
    """A row for each setting and changed row of `comparison`."""
    if all(line.changed_share is None for line in comparison.settings):
        raise InputError(f"telling which rows changed takes {FEWEST_SEEDS} finished seeds in each sweep")
    return tabulate(_CHANGED_ROW_COLUMNS, _changed_records(comparison))


def _record(line: SettingComparison) -> dict[str, Any]:
    return {
        "setting_id_a": line.setting_id_a,
        "setting_id_b": line.setting_id_b,
        **setting_record(line.setting),
        "k": line.k,
        "n_rows": line.n_rows,
        "jaccard_between": line.jaccard_between,
        "jaccard_within_a": line.jaccard_within_a,
        "jaccard_within_b": line.jaccard_within_b,
        "changed_share": line.changed_share,
        "complete": line.complete,
    }


def _changed_records(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for line in comparison.settings:
        of_setting = _record(line)
        for row in comparison.changed_rows(line):
            yield {
                **of_setting,
                "row_id": row.a.row_id,
                "row_key": row.a.row_key,
                "features_a": ", ".join(row.features_a),
                "features_b": ", ".join(row.features_b),
                "jaccard_between": row.jaccard_between,
                "prediction_a": row.a.prediction,
                "prediction_b": row.b.prediction,
                "row_id_b": row.b.row_id,
            }
