"""The answer of `faithfulness`: whether each setting's reasons move the model, and whom they mislead."""

from collections.abc import Sequence
from typing import Any

from limesweep.analysis.faithfulness import Faithfulness
from limesweep.analysis.grid import shown_options
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.report.answer import Answer, Excerpt
from limesweep.report.answer_table import setting_record, tabulate
from limesweep.report.answers.stability import MISLED_COLUMNS, misled_record
from limesweep.report.judging.misleading import misled_text
from limesweep.report.phrases import counted
from limesweep.report.verdict import Finding, Verdict
from limesweep.settings import STORED_KEYS

_FIGURES = ("effect", "random_effect", "difference_low", "difference_high", "above_chance")
_COLUMNS = ("sweep", "setting_id", *STORED_KEYS, "k", "n_rows", *_FIGURES, *MISLED_COLUMNS)


def faithfulness_answer(report: StabilityReport, lines: Sequence[Faithfulness]) -> Answer:
    """A row for each of `lines`, with the share of rows that its setting misleads in `report`."""
    by_id = {each.setting_id: each for each in report.settings}
    judged = [by_id[line.setting_id] for line in lines]
    table = tabulate(_COLUMNS, map(_record, lines, judged))
    n_above = sum(line.above_chance for line in lines)
    headline = (
        f"In {n_above:,} of {counted(len(lines), 'setting')}, "
        f"the top {lines[0].k} move the model more than random features do."
    )
    details = ["A setting that is not above chance will not be recommended."] if n_above < len(lines) else []
    verdict = Verdict([Finding(headline, details), _misled(report, judged)])
    options, figures = shown_options(lines), [*_FIGURES, "misled_share"]
    excerpt = Excerpt(
        {**table.pick(options), "rows": table.column("n_rows"), **table.pick(figures)},
        spare=["difference_high", "rows", "difference_low"],
    )
    return Answer(table=table, shown=[*options, *figures], verdict=verdict, layout=[excerpt, verdict])


def _record(line: Faithfulness, judged: Stability) -> dict[str, Any]:
    record = {**vars(line), **setting_record(line.setting), "above_chance": line.above_chance}
    return record | misled_record(judged.misled)


def _misled(report: StabilityReport, lines: Sequence[Stability]) -> Finding:
    known = [(line.misled, line.setting) for line in lines if line.misled]
    if not known:
        return Finding("How many rows are misled could not be measured.")
    least, setting = min(known, key=lambda each: each[0].share)
    n_within = sum(misled.share <= report.misled_limit for misled, _ in known)
    best = "The best is" if len(known) > 1 else "The setting is"
    return Finding(
        f"In {n_within:,} of {counted(len(known), 'setting')}, few enough rows are misled.",
        [f"{best} {setting}: {misled_text(least, report.misled_limit, report.k, setting)}."],
    )
