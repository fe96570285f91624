"""The answer of `recommend`: the setting to use, with the evidence for it."""

from dataclasses import dataclass, replace
from typing import Any

from limesweep.analysis.question import refuse_trivial
from limesweep.analysis.stability import FEWEST_SEEDS, StabilityReport
from limesweep.analysis.table import Stability
from limesweep.errors import InputError
from limesweep.report.answer_table import tabulate
from limesweep.report.answers.stability import FIRST_COLUMNS, MISLED_COLUMNS, stability_record
from limesweep.report.calls import calls, captioned
from limesweep.report.decision import Decision
from limesweep.report.judging.overall import overall_verdict
from limesweep.settings import TRAILING_KEYS

_COLUMNS = (
    *FIRST_COLUMNS,
    *("unanimous_share", "between_rows_jaccard", "lime_call", *TRAILING_KEYS, "explainer_call"),
    *MISLED_COLUMNS,
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Recommendation(Decision):
    """An answer that is true if a setting qualifies.

    Attributes:
        setting: That setting's row of the stability table, with `unanimous_share`, `between_rows_jaccard`,
            `lime_call` and `explainer_call`. None if no setting qualifies.
        nearest_miss: In that case, the same for the setting that comes nearest, if any has explanations.
    """

    setting: dict[str, Any] | None
    nearest_miss: dict[str, Any] | None


def recommendation_answer(report: StabilityReport) -> Recommendation:
    """One row for the setting that `report` recommends, or no rows if none qualifies."""
    refuse_trivial(report.sweep, report.k)
    n_seeds = report.summary.n_paired_seeds
    if n_seeds < FEWEST_SEEDS and all(line.uses_seed for line in report.settings):
        raise InputError(
            f"a recommendation needs {FEWEST_SEEDS} seeds in pairs, and this sweep has {n_seeds}. "
            "Raise `seeds` and run the sweep again"
        )
    featured = _row(report, report.featured) if report.featured else None
    setting = featured if report.recommended else None
    verdict = replace(overall_verdict(report), code=captioned(setting or {}))
    return Recommendation(
        table=tabulate(_COLUMNS, [setting] if setting else []),
        verdict=verdict,
        layout=[verdict],
        passed=setting is not None,
        setting=setting,
        nearest_miss=None if setting else featured,
    )


def _row(report: StabilityReport, line: Stability) -> dict[str, Any]:
    lists = report.lists_of(line)
    record = {
        **stability_record(line),
        "unanimous_share": lists.unanimous_share,
        "between_rows_jaccard": lists.between_rows_jaccard,
        **calls(report, line),
    }
    return tabulate(_COLUMNS, [record]).records()[0]
