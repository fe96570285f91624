"""The cheapest setting that meets a target, with the evidence for it."""

from dataclasses import dataclass
from typing import Any

from limesweep.analysis.question import refuse_trivial
from limesweep.analysis.stability import FEWEST_SEEDS, StabilityReport
from limesweep.errors import InputError
from limesweep.report.answers.stability import FIRST_COLUMNS, stability_record
from limesweep.report.calls import calls, captioned
from limesweep.report.notebook import card
from limesweep.report.verdict import Verdict, verdict
from limesweep.settings import TRAILING_KEYS

RECOMMENDATION_COLUMNS = (
    *(*FIRST_COLUMNS, "unanimous_share", "between_rows_jaccard", "lime_call"),
    *(*TRAILING_KEYS, "explainer_call"),
)


@dataclass(frozen=True, repr=False)
class Recommendation:
    """True if a setting qualifies.

    At most one of `setting` and `nearest_miss` is set. Each is a row of the stability table, with
    `unanimous_share`, `between_rows_jaccard`, `lime_call` and `explainer_call`.
    """

    setting: dict[str, Any] | None
    nearest_miss: dict[str, Any] | None
    _verdict: Verdict

    @property
    def sentences(self) -> list[str]:
        return self._verdict.sentences

    @property
    def _calls(self) -> dict[str, str]:
        return captioned(self.setting or {})

    def __bool__(self) -> bool:
        return self.setting is not None

    def __repr__(self) -> str:
        code = [f"# {name}:\n{code.rstrip()}" for name, code in self._calls.items()]
        return "\n\n".join([repr(self._verdict), *code])

    def _repr_html_(self) -> str:
        return self._verdict._repr_html_() + "".join(
            card(name, code=[code]) for name, code in self._calls.items()
        )


def recommend(report: StabilityReport) -> Recommendation:
    refuse_trivial(report.sweep, report.k)
    if (n_seeds := report.summary.n_paired_seeds) < FEWEST_SEEDS:
        raise InputError(
            f"a recommendation needs {FEWEST_SEEDS} seeds in pairs, and this sweep has {n_seeds}. "
            "Raise `seeds` and run the sweep again"
        )
    row = None
    if line := report.featured:
        values = stability_record(line) | vars(report.lists) | calls(report, line)._asdict()
        row = {name: values[name] for name in RECOMMENDATION_COLUMNS}
    setting, nearest_miss = (row, None) if report.recommended else (None, row)
    return Recommendation(setting, nearest_miss, verdict(report))
