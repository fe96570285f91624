"""Whether the setting in use passes."""

from limesweep.analysis.robustness import stored_figures
from limesweep.analysis.stability import Objection, StabilityReport
from limesweep.analysis.table import Stability
from limesweep.report.judging.checks import latest_check
from limesweep.report.judging.evidence import (
    TOO_EARLY,
    evidence,
    objections_text,
    obstacle,
    stability_sentence,
)
from limesweep.report.judging.misleading import misled_advice, misled_sentences
from limesweep.report.judging.robustness import robustness_finding
from limesweep.report.verdict import Finding

_OUTCOMES = {True: "passes", False: "fails", None: "cannot be judged yet"}


def judge_in_use(report: StabilityReport, line: Stability) -> Finding:
    """`line`, the setting in use, passes if it qualifies in `report`, misleads few rows and reproduces."""
    figures = stored_figures(report).get(line.setting_id)
    robustness = robustness_finding(report, figures, "this setting").sentences if figures else []
    if why_not := obstacle(report, line):
        misled = misled_sentences(report, line) if line.n_explanations else []
        return Finding(
            f"The setting in use cannot be judged: {line.setting}.", [why_not, *misled, *robustness]
        )
    objections = report.objections(line)
    details = [stability_sentence(report, line)]
    if faults := objections_text(objections):
        details.append(faults)
    details += evidence(report, line)

    latest = latest_check(report)
    if latest and latest.check.setting_id == line.setting_id and latest.check.differences:
        details.insert(0, "The latest check could not reproduce its stored explanations.")
        passed: bool | None = False
    else:
        if line.setting_id not in report.faithfulness and not objections:
            details.append("Whether it is more faithful than chance is not known: `limesweep check` tells.")
        if line is report.recommended and report.misleads(line):
            details.append(misled_advice(report))
        elif line is report.recommended and len(report.settings) > 1:
            details.append("It is also the recommended setting.")
        passed = None if _may_yet_pass(report, line) else not objections and not report.misleads(line)
    return Finding(
        f"The setting in use {_OUTCOMES[passed]}: {line.setting}.", [*details, *robustness], passed
    )


def _may_yet_pass(report: StabilityReport, line: Stability) -> bool:
    """Whether more seeds or the remaining jobs could remove every objection."""
    objections = set(report.objections(line)) - {Objection.UNSTABLE}
    may_reach = (line.jaccard.high or 1) >= report.target
    return may_reach and bool(objections) and objections <= TOO_EARLY
