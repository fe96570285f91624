"""The answer of `faithfulness`: whether each setting's reasons move the model."""

from collections.abc import Sequence
from typing import Any

from limesweep.analysis.faithfulness import Faithfulness
from limesweep.analysis.grid import shown_options
from limesweep.report.answer import Answer, Excerpt
from limesweep.report.answer_table import setting_record, tabulate
from limesweep.report.phrases import counted
from limesweep.report.verdict import Finding, Verdict
from limesweep.settings import STORED_KEYS

_FIGURES = ("effect", "random_effect", "difference_low", "difference_high", "above_chance")
_COLUMNS = ("sweep", "setting_id", *STORED_KEYS, "k", "n_rows", *_FIGURES)


def faithfulness_answer(lines: Sequence[Faithfulness]) -> Answer:
    """A row for each of `lines`, and how many of them are above chance."""
    table = tabulate(_COLUMNS, map(_record, lines))
    n_above = sum(line.above_chance for line in lines)
    headline = (
        f"In {n_above:,} of {counted(len(lines), 'setting')}, "
        f"the top {lines[0].k} move the model more than random features do."
    )
    details = ["A setting that is not above chance will not be recommended."] if n_above < len(lines) else []
    verdict = Verdict([Finding(headline, details)])
    options = shown_options(lines)
    excerpt = Excerpt(
        {**table.pick(options), "rows": table.column("n_rows"), **table.pick(_FIGURES)},
        spare=["difference_high", "rows"],
    )
    return Answer(table=table, shown=[*options, *_FIGURES], verdict=verdict, layout=[excerpt, verdict])


def _record(line: Faithfulness) -> dict[str, Any]:
    return {**vars(line), **setting_record(line.setting), "above_chance": line.above_chance}
