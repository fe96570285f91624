"""The answer of `compare`: whose reasons differ between two sweeps."""

from collections.abc import Iterator
from typing import Any

from limesweep.analysis.changes import FEWEST_SEEDS
from limesweep.analysis.comparison import Comparison, SettingComparison
from limesweep.analysis.grid import shown_options
from limesweep.errors import InputError
from limesweep.report.answer import Answer, Excerpt, Paragraph, Part
from limesweep.report.answer_table import setting_record, tabulate
from limesweep.report.judging.changes import comparison_verdict, main_lines
from limesweep.report.phrases import row_text
from limesweep.settings import STORED_KEYS

_SETTING_COLUMNS = ("setting_id_a", "setting_id_b", *STORED_KEYS, "k")
_FIGURES = ("n_rows", "jaccard_between", "jaccard_within_a", "jaccard_within_b", "changed_share")
_HEADINGS = {"n_rows": "rows", "jaccard_within_a": "jaccard_within a", "jaccard_within_b": "jaccard_within b"}
_CHANGED_ROW_COLUMNS = (
    *("row_id", "row_key", "features_a", "features_b", "jaccard_between", "prediction_a", "prediction_b"),
    *("row_id_b", *_SETTING_COLUMNS),
)


def comparison_answer(comparison: Comparison) -> Answer:
    """A row for each setting of `comparison`."""
    table = tabulate((*_SETTING_COLUMNS, *_FIGURES, "complete"), map(_record, comparison.settings))
    verdict = comparison_verdict(comparison)
    shown = [*shown_options(comparison.settings), *_FIGURES]
    excerpt = Excerpt({_HEADINGS.get(name, name): table.column(name) for name in shown})
    return Answer(table=table, shown=shown, verdict=verdict, layout=[verdict, excerpt])


def changed_rows_answer(comparison: Comparison) -> Answer:
    """A row for each setting and changed row of `comparison`, with both of its lists."""
    if all(line.changed_share is None for line in comparison.settings):
        raise InputError(f"telling which rows changed takes {FEWEST_SEEDS} finished seeds in each sweep")
    verdict = comparison_verdict(comparison)
    main = main_lines(comparison)
    layout: list[Part] = [verdict, _changed_lists(comparison, main)]
    if len(main) < len(comparison.settings):
        layout.append(["Choose another setting with --where, or add --format csv for all."])
    return Answer(
        table=tabulate(_CHANGED_ROW_COLUMNS, _changed_records(comparison)),
        shown=[*shown_options(comparison.settings), "row_id", "row_key", "features_a", "features_b"],
        verdict=verdict,
        layout=layout,
    )


def _changed_lists(comparison: Comparison, lines: list[SettingComparison]) -> Paragraph:
    paragraph = []
    for line in lines:
        rows = comparison.changed_rows(line)
        if rows:
            paragraph.append(f"At {line.setting}:")
        for row in rows:
            paragraph.append(row_text(row.a))
            paragraph.append(f"  A: {', '.join(row.features_a) or 'none'}")
            paragraph.append(f"  B: {', '.join(row.features_b) or 'none'}")
    return paragraph


def _record(line: SettingComparison) -> dict[str, Any]:
    return {**vars(line), **setting_record(line.setting)}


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
