"""The answer of `compare`: whose reasons differ between two sweeps."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

from limesweep.analysis.changes import FEWEST_SEEDS
from limesweep.analysis.comparison import Comparison, SettingComparison
from limesweep.analysis.grid import shown_options
from limesweep.errors import InputError
from limesweep.report.answer import Answer, Excerpt, Paragraph, Part
from limesweep.report.answer_table import setting_record, tabulate
from limesweep.report.judging.changes import comparison_verdict, main_lines, over_limit
from limesweep.report.phrases import percent, row_text
from limesweep.settings import STORED_KEYS

_SETTING_COLUMNS = ("setting_id_a", "setting_id_b", *STORED_KEYS, "k")
_FIGURES = ("n_rows", "jaccard_between", "jaccard_within_a", "jaccard_within_b", "changed_share")
_HEADINGS = {"n_rows": "rows", "jaccard_within_a": "jaccard_within a", "jaccard_within_b": "jaccard_within b"}
_LISTS = ("features_a", "list_share_a", "features_b", "list_share_b")
_TOO_FEW_SEEDS = f"telling which rows changed takes {FEWEST_SEEDS} finished seeds in each sweep"
_CHANGED_ROW_COLUMNS = (
    *("row_id", "row_key", "features_a", "features_b", "jaccard_between", "prediction_a", "prediction_b"),
    *("row_id_b", *_SETTING_COLUMNS, "same_values", "list_share_a", "list_share_b"),
)


def comparison_answer(comparison: Comparison, max_changed: float | None = None) -> Answer:
    """A row for each setting of `comparison`. It passes if no `changed_share` is above `max_changed`."""
    passed = _passed(comparison, max_changed)
    measured = list(comparison.settings[0].measured)
    columns = [*_SETTING_COLUMNS, *_FIGURES, "complete", "n_reversed", *measured]
    table = tabulate(columns, map(_record, comparison.settings))
    verdict = comparison_verdict(comparison, max_changed)
    shown = [*shown_options(comparison.settings), *_FIGURES, *measured]
    excerpt = Excerpt({_HEADINGS.get(name, name): table.column(name) for name in shown})
    return Answer(table=table, shown=shown, verdict=verdict, layout=[verdict, excerpt], passed=passed)


def changed_rows_answer(comparison: Comparison, max_changed: float | None = None) -> Answer:
    """A row for each setting and changed row of `comparison`, with both lists, judged by `max_changed`."""
    if all(line.changed_share is None for line in comparison.settings):
        raise InputError(_TOO_FEW_SEEDS)
    passed = _passed(comparison, max_changed)
    verdict = comparison_verdict(comparison, max_changed)
    main = main_lines(comparison)
    layout: list[Part] = [verdict, _changed_lists(comparison, main)]
    if len(main) < len(comparison.settings):
        layout.append(["Choose another setting with --where, or add --format csv for all."])
    return Answer(
        table=tabulate(_CHANGED_ROW_COLUMNS, _changed_records(comparison)),
        shown=[*shown_options(comparison.settings), "row_id", "row_key", *_LISTS],
        verdict=verdict,
        layout=layout,
        passed=passed,
    )


def _passed(comparison: Comparison, max_changed: float | None) -> bool | None:
    if max_changed is None:
        return None
    if not isinstance(max_changed, Real) or not 0 <= max_changed <= 1:
        raise InputError(f"the most rows that may change is a share from 0 to 1, not {max_changed!r}")
    if not all(line.complete for line in comparison.settings):
        raise InputError("a limit on changed rows cannot be judged while jobs of those rows are not done")
    if any(line.changed_share is None for line in comparison.settings):
        raise InputError(_TOO_FEW_SEEDS)
    return not over_limit(comparison, max_changed)


def _changed_lists(comparison: Comparison, lines: list[SettingComparison]) -> Paragraph:
    paragraph = []
    for line in lines:
        rows = comparison.changed_rows(line)
        if rows:
            paragraph.append(f"At {line.setting}:")
        for row in rows:
            paragraph.append(row_text(row.a))
            paragraph.append(f"  A: {_list_text(row.features_a, row.list_share_a)}")
            paragraph.append(f"  B: {_list_text(row.features_b, row.list_share_b)}")
    return paragraph


def _list_text(features: tuple[str, ...], share: float) -> str:
    seeds = "" if share == 1 else f" (only {percent(share)} of seeds)"
    return f"{', '.join(features) or 'none'}{seeds}"


def _record(line: SettingComparison) -> dict[str, Any]:
    return {**vars(line), **line.measured, **setting_record(line.setting)}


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
                "same_values": row.same_values,
                "list_share_a": row.list_share_a,
                "list_share_b": row.list_share_b,
            }
