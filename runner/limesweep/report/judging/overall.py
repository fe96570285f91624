"""The verdict on a sweep: whether the setting in use passes, what to use instead, and the cautions."""

from dataclasses import replace

from limesweep.analysis.robustness import stored_robustness
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.report.judging.advice import nearest_miss, recommendation
from limesweep.report.judging.cautions import (
    collapse_cautions,
    column_cautions,
    partial_notice,
    quality_cautions,
    sameness_cautions,
)
from limesweep.report.judging.evidence import obstacle
from limesweep.report.judging.in_use import judge_in_use
from limesweep.report.judging.misleading import misled_sentences
from limesweep.report.judging.robustness import main_finding
from limesweep.report.verdict import Finding, Verdict


def overall_verdict(report: StabilityReport) -> Verdict:
    """Judge the settings of `report`. The first finding is about the one in use, if there is one."""
    verdict, measured = _on_seeds(report), stored_robustness(report)
    if measured.by_setting and measured.main_setting_id != report.sweep.in_use_setting_id:
        return replace(verdict, findings=[*verdict.findings, main_finding(measured)])
    return verdict


def _on_seeds(report: StabilityReport) -> Verdict:
    partial = partial_notice(report.summary.counts)
    in_use = judge_in_use(report, report.in_use) if report.in_use else None
    findings = [in_use] if in_use else []
    featured = report.featured
    if featured is None:
        return Verdict(findings or [Finding("There are no explanations to judge yet.")], partial)

    cautions = [
        *collapse_cautions(report.settings),
        *quality_cautions(report.settings),
        *column_cautions(report),
    ]
    if why_not := obstacle(report, featured):
        if in_use is None or why_not not in in_use.details:
            findings.append(Finding(why_not, _whom_it_misleads(report, featured)))
        return Verdict(findings, partial, cautions)

    in_use_passes = in_use is not None and in_use.passed
    if report.recommended is None:
        if not in_use_passes:
            findings.append(nearest_miss(report, featured))
    elif report.recommended is not report.in_use:
        findings.append(recommendation(report, featured, in_use))
    return Verdict(findings, partial, [*sameness_cautions(report, featured), *cautions])


def _whom_it_misleads(report: StabilityReport, line: Stability) -> list[str]:
    """That takes no second seed, and so is known even where stability is not."""
    first, *rest = misled_sentences(report, line)
    return [f"At {line.setting}, {first[0].lower()}{first[1:]}", *rest]
