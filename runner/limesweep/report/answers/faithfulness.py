"""The answer of `faithfulness`: whether each setting's reasons move the model."""

from collections.abc import Sequence
from typing import Any

from limesweep.analysis.faithfulness import Faithfulness
from limesweep.report.answer_table import AnswerTable, setting_record, tabulate
from limesweep.settings import STORED_KEYS

_FIGURES = ("n_rows", "effect", "random_effect", "difference_low", "difference_high", "above_chance")


def faithfulness_table(lines: Sequence[Faithfulness]) -> AnswerTable:
    """A row for each of `lines`."""
    return tabulate(("sweep", "setting_id", *STORED_KEYS, "k", *_FIGURES), map(_record, lines))


def _record(line: Faithfulness) -> dict[str, Any]:
    return {
        "sweep": line.sweep,
        "setting_id": line.setting_id,
        **setting_record(line.setting),
        "k": line.k,
        "n_rows": line.n_rows,
        "effect": line.effect,
        "random_effect": line.random_effect,
        "difference_low": line.difference_low,
        "difference_high": line.difference_high,
        "above_chance": line.above_chance,
    }
