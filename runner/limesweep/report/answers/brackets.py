"""The answer of `locate`: between which widths stability collapses."""

from collections.abc import Sequence
from typing import Any

from limesweep.analysis.brackets import Bracket
from limesweep.analysis.grid import OTHER_OPTIONS, SAMPLE_KEYS, varying_options
from limesweep.report.answer import Answer, Excerpt
from limesweep.report.answer_table import setting_record, tabulate
from limesweep.report.phrases import counted
from limesweep.report.verdict import Verdict
from limesweep.settings import LEADING_KEYS, TRAILING_KEYS, WIDTH_KEYS

_OTHER_KEYS = [key for key in LEADING_KEYS if key not in (*WIDTH_KEYS, "num_samples")]
_ENDS = ("multiplier_low", "multiplier_high", "width_low", "width_high", "jaccard_at_low", "jaccard_at_high")
_COLUMNS = ("sweep", *_OTHER_KEYS, "num_samples", "k", *_ENDS, "crossing", "n_crossings", *TRAILING_KEYS)


def brackets_answer(brackets: Sequence[Bracket], target: float) -> Answer:
    """A row for each of `brackets`. It fails if the mean Jaccard crosses `target` in none of them."""
    table = tabulate(_COLUMNS, map(_record, brackets))
    error = None
    if all(bracket.ends is None for bracket in brackets):
        error = (
            f"the mean Jaccard crosses {target:g} between no two measured widths. "
            "Add narrower or wider ones to the grid, or change --jaccard"
        )
    verdict = Verdict(cautions=_cautions(brackets), error=error)
    options = varying_options(brackets, (*OTHER_OPTIONS, *SAMPLE_KEYS))
    if not options:
        options = [key for key in SAMPLE_KEYS if brackets[0].setting.get(key)]
    shown = [*options, "multiplier_low", "multiplier_high", "jaccard_at_low", "jaccard_at_high", "crossing"]
    excerpt = Excerpt({name.replace("_at_", "_at "): table.column(name) for name in shown})
    return Answer(table=table, shown=shown, verdict=verdict, layout=[excerpt, verdict], passed=error is None)


def _cautions(brackets: Sequence[Bracket]) -> list[str]:
    cautions = []
    if several := sum(len(bracket.crossings) > 1 for bracket in brackets):
        cautions.append(
            f"In {counted(several, 'line')}, narrower kernels cross the target too: see `limesweep report`."
        )
    if alone := [bracket for bracket in brackets if len(bracket.widths) == 1]:
        others = f" and for {counted(len(alone) - 1, 'other')}" if len(alone) > 1 else ""
        cautions.append(
            f"Only one width is known for {alone[0].setting}{others}. Add a narrower one to the grid."
        )
    return cautions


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
