"""Which setting to use or, if none qualifies, what to try next."""

from limesweep.analysis.grid import cost, gap_from_defaults, width_gap
from limesweep.analysis.stability import FEWEST_SEEDS, Objection, StabilityReport
from limesweep.analysis.table import Stability
from limesweep.methods import limit_method, method_of
from limesweep.report.judging.evidence import (
    evidence,
    objections_text,
    reference_sentence,
    stability_sentence,
)
from limesweep.report.judging.misleading import misled_advice
from limesweep.report.phrases import agreement_text, joined, percent, reference_top
from limesweep.report.verdict import Finding

_CURED_BY_LIMIT = {Objection.UNSTABLE, Objection.MISSES_TRUTH, Objection.STARVED}
_HOPELESS = {*_CURED_BY_LIMIT, Objection.EMPTY, Objection.TOO_WIDE}


def recommendation(report: StabilityReport, line: Stability, in_use: Finding | None) -> Finding:
    """Present the recommended setting.

    Args:
        report: What is known about the sweep.
        line: The setting that it recommends.
        in_use: What has been said of the setting in use, if there is one.
    """
    if in_use is None:
        opening = "Recommended"
    elif in_use.passed:
        opening = "Also qualifies"
    elif report.misleads(line) and report.in_use and not report.objections(report.in_use):
        opening = "Also stable"
    else:
        opening = "Recommended instead"
    details = [
        stability_sentence(report, line),
        *evidence(report, line),
        *_defaults(report),
        *_cheaper(report, line),
        *_passed_over(report),
        *_limit_advice(report),
    ]
    headline = f"{opening}: {line.setting}"
    if report.misleads(line):
        return Finding(f"{headline}, but it misleads too many rows.", [*details, misled_advice(report)])
    return Finding(
        f"{headline}, which is stable{' and misleads few rows' if line.misled else ''}.", details, passed=True
    )


def nearest_miss(report: StabilityReport, line: Stability) -> Finding:
    """Say that no setting of `report` qualifies, how near `line` comes, and what to try."""
    n_seeds = report.summary.n_paired_seeds
    if Objection.FEW_SEEDS in report.objections(line):
        headline = f"No setting can be recommended on {n_seeds} paired seeds: that takes {FEWEST_SEEDS}."
    else:
        headline = f"No setting qualifies for {_goal(report)}."
    details = []
    if line is not report.in_use:
        objections = [each for each in report.objections(line) if each != Objection.FEW_SEEDS]
        which = "The only one" if len(report.settings) == 1 else "The nearest miss"
        agreement = "which is exact" if line.is_exact else f"at {agreement_text(line.jaccard)}"
        miss = f"{which} is {line.setting}, {agreement}. {objections_text(objections)}"
        details = [miss.rstrip(), *evidence(report, line), *_defaults(report)]
    details += [*_remedy(report, line), *_limit_advice(report)]
    if report.misleads(line):
        details.append(misled_advice(report))
    return Finding(headline, details, passed=False)


def _goal(report: StabilityReport) -> str:
    return f"a top-{report.k} Jaccard of {report.target:g}"


def _sampling_lines(report: StabilityReport) -> list[Stability]:
    """The settings of methods that tend to another as their samples grow."""
    return [line for line in report.settings if limit_method(line.setting.method)]


def _cheaper(report: StabilityReport, recommended: Stability) -> list[str]:
    """Why the cheapest setting whose mean reaches the target is not the recommended one."""
    if recommended.is_exact:
        return []
    told_of = (report.in_use, report.stable_but_wrong)
    lines = [
        line
        for line in report.settings
        if cost(line.setting) < cost(recommended.setting)
        and (line.jaccard.mean or 0) >= report.target
        and line not in told_of
    ]
    if not lines:
        return []
    line = min(lines, key=lambda each: (cost(each.setting), width_gap(each.setting)))
    objections = report.objections(line)
    if Objection.UNSTABLE in objections:
        why = f"Part of that interval is under {report.target:g}."
    elif Objection.MISSES_TRUTH in objections:
        why = f"It misses {reference_top(report)} too often."
    elif objections:
        why = objections_text(objections)
    elif line.misled and report.misleads(line):
        why = f"It misleads {percent(line.misled.share)} of rows."
    else:
        return []  # it comes last for the reason that `_passed_over` gives
    return [f"Cheaper, but passed over: {line.setting}, at {agreement_text(line.jaccard)}. {why}"]


def _passed_over(report: StabilityReport) -> list[str]:
    """Why settings that the table shows as stable are not recommended."""
    wrong = report.stable_but_wrong
    if wrong is None:
        return []
    sentences = []
    if wrong is not report.in_use:
        sentences.append(f"Stable, but passed over: {wrong.setting}. {reference_sentence(report, wrong)}")
    if any(not report.objections(line) and report.is_unchecked(line) for line in report.settings):
        name = wrong.setting.method.capitalize()
        sentences.append(f"{name} may miss its limit at its other stable settings too, so they come last.")
    return sentences


def _defaults(report: StabilityReport) -> list[str]:
    """How lime's defaults do, if the sweep has them and the verdict has no other setting to start from."""
    usual = min(report.settings, key=lambda line: gap_from_defaults(line.setting))
    if any(gap_from_defaults(usual.setting)) or usual.jaccard.mean is None:
        return []
    if usual is report.featured or report.in_use:
        return []
    clauses = [f"give {agreement_text(usual.jaccard)}"]
    if usual.misled:
        clauses.append(f"mislead {percent(usual.misled.share)} of rows")
    share = report.reference_share(usual)
    if share is not None:
        clauses.append(f"find {reference_top(report)} in {percent(share)} of explanations")
    return [f"Lime's defaults {joined(clauses)}."]


def _remedy(report: StabilityReport, line: Stability) -> list[str]:
    """What might make the nearest miss qualify."""
    objections, method = report.objections(line), method_of(line.setting)
    if Objection.FEW_SEEDS in objections or Objection.INCOMPLETE in objections:
        return []
    if any(report.objections(each) == [Objection.TOO_WIDE] for each in report.settings):
        return ["A kernel wider than lime's default would qualify with --allow-wider, but is less local."]
    if Objection.NOT_FAITHFUL in objections:
        return ["The model may turn on features that act together. Try a narrower kernel, or another method."]
    if Objection.SHORT_LISTS in objections:
        return ["Raise num_features, or choose a smaller k."]
    if Objection.UNSTABLE not in objections or Objection.MISSES_TRUTH in objections:
        return []
    if (line.jaccard.mean or 0) >= report.target:
        ends_at_k = line.setting.usual_length(report.sweep.n_features) <= report.k
        longer = ", or raise num_features above k" if ends_at_k else ""
        return [f"Its mean is at the target, but its interval is too wide. Add seeds{longer}."]
    if method.has_std_errors:
        return [
            f"Features tie at that rank, or {method.samples_key} is too low: "
            "`limesweep inspect ROW` tells which."
        ]
    return []


def _limit_advice(report: StabilityReport) -> list[str]:
    """Suggest a sampling method's limit, if the sweep lacks it and noise spoils all of its settings."""
    if any(method_of(setting).limit_of for setting in report.summary.settings.values()):
        return []
    lines = _sampling_lines(report)
    objections = [set(report.objections(line)) for line in lines]
    # A setting whose only fault lies elsewhere, as in an unfinished run, shows that the method may do.
    all_hopeless = all(each & _HOPELESS for each in objections)
    if not all_hopeless or not any(each & _CURED_BY_LIMIT for each in objections):
        return []
    name = lines[0].setting.method
    return [
        f'Add method = "{limit_method(name)}" to the grid and run it again: it gives the explanation that '
        f"{name} tends to as its samples grow, without {name}'s noise."
    ]
