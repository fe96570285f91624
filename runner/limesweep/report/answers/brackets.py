"""The answer of `locate`: between which widths stability collapses."""

from collections.abc import Sequence
from typing import Any

from limesweep.analysis.brackets import Bracket
from limesweep.report.answer_table import AnswerTable, setting_record, tabulate
from limesweep.settings import LEADING_KEYS, TRAILING_KEYS, WIDTH_KEYS

_OTHER_KEYS = [key for key in LEADING_KEYS if key not in (*WIDTH_KEYS, "num_samples")]
_ENDS = ("multiplier_low", "multiplier_high", "width_low", "width_high", "jaccard_at_low", "jaccard_at_high")
_COLUMNS = ("sweep", *_OTHER_KEYS, "num_samples", "k", *_ENDS, "crossing", "n_crossings", *TRAILING_KEYS)


def brackets_table(brackets: Sequence[Bracket]) -> AnswerTable:
    """A row for each of `brackets`."""
    return tabulate(_COLUMNS, map(_record, brackets))


def _record(bracket: Bracket) -> dict[str, Any]:
    record = {
        "sweep": bracket.widths[0].sweep,
        **setting_record(bracket.setting),
        "k": bracket.widths[0].k,
        **dict.fromkeys(_ENDS),
        "crossing": bracket.crossing,
        "n_crossings": len(bracket.crossings),
    }
    if bracket.ends:
        for side, end in zip(("low", "high"), bracket.ends, strict=True):
            record[f"multiplier_{side}"] = end.setting.get("kernel_multiplier")
            record[f"width_{side}"] = end.setting.get("kernel_width")
            record[f"jaccard_at_{side}"] = end.jaccard.mean
    return record
