"""The answer of `check`: whether the setting in use may ship."""

from collections.abc import Mapping
from dataclasses import dataclass

from limesweep.report.answer_table import setting_record, tabulate
from limesweep.report.answers.stability import MISLED_COLUMNS, misled_record
from limesweep.report.decision import Decision
from limesweep.report.judging.checks import CheckResult
from limesweep.report.verdict import Verdict
from limesweep.settings import STORED_KEYS

_COLUMNS = (
    *("sweep", "setting_id", *STORED_KEYS, "k", "passed", "stable", "verified", "faithful"),
    *("jaccard_mean", "jaccard_low", "jaccard_high", "checked", "differences"),
    *("n_rows", "effect", "random_effect", "difference_low", "difference_high"),
    *MISLED_COLUMNS,
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Check(Decision):
    """An answer that is true if the setting meets all three conditions.

    Attributes:
        stable: Whether it qualifies, as `recommend` demands.
        verified: Whether its stored explanations came out the same when they were computed again.
        faithful: Whether its reasons mislead few enough rows, and move the model more than random ones.
        findings: The evidence for each, under a caption that says whether it holds.
    """

    stable: bool
    verified: bool
    faithful: bool
    findings: Mapping[str, str]


def check_answer(result: CheckResult) -> Check:
    """One row, with the figures of `result`."""
    finding = result.finding
    record = {
        **vars(result),
        **setting_record(result.setting),
        **misled_record(result.misled),
        "passed": finding.passed,
        "stable": result.stable,
        "verified": result.verified,
        "faithful": result.faithful,
        "jaccard_mean": result.jaccard.mean,
        "jaccard_low": result.jaccard.low,
        "jaccard_high": result.jaccard.high,
    }
    verdict = Verdict([finding])
    return Check(
        table=tabulate(_COLUMNS, [record]),
        verdict=verdict,
        layout=[verdict],
        passed=finding.passed,
        stable=result.stable,
        verified=result.verified,
        faithful=result.faithful,
        findings=finding.facts,
    )
